"""Checks that the subjects of an earlier run mean the same in the study that enrols them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from wuglab.common.errors import InputError
from wuglab.db.reader import find_matching_subject, get_metadata, open_database
from wuglab.engine.design.item_sets import SetItem, SetResolver
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.design.subject_assignment import SubjectAssignment
from wuglab.engine.tasks.task import TASKS
from wuglab.protocols import Condition, Stage
from wuglab.subjects.registry import get_subject_spec, is_custom_kind

_TRANSFER_HINT = "To test transfer, set subjects.enrol.transfer: true."


def validate_enrolment(
    resources: StudyResources, condition: Condition, assignments: Sequence[SubjectAssignment]
) -> None:
    """Raise an InputError for the first of `assignments` that is incompatible with the subject that it enrols."""
    enrol = condition.subjects.enrol
    assert enrol
    with open_database(resources.document.protocol_directory / enrol.run) as log:
        designs = dict(log.execute("SELECT condition, design FROM conditions"))
        earlier_seed = int(get_metadata(log, "protocol").get("seed") or 1)
        for assignment in assignments:
            earlier = find_matching_subject(log, Path(enrol.run), enrol.condition, condition.name, assignment.replicate)
            earlier_condition = Condition.model_validate_json(designs[earlier["condition"]])
            source = f"subject {earlier['subject']} of {enrol.run}"
            errors = list(_compare_settings(resources, assignment, earlier, source))
            if not enrol.transfer:
                errors += _compare_worlds(resources, condition, earlier_condition, source)
                draws = _read_set_draws(log, earlier["subject"])
                errors += _compare_sets(
                    resources, condition, assignment, earlier_condition, earlier_seed, draws, source
                )
            if errors:
                raise InputError("\n".join(map(str, errors)))


def _compare_settings(
    resources: StudyResources, assignment: SubjectAssignment, earlier: Mapping[str, Any], source: str
) -> Iterator[InputError]:
    if assignment.kind != earlier["kind"] and not (is_custom_kind(assignment.kind) or is_custom_kind(earlier["kind"])):
        message = f"{source} is of kind {earlier['kind']}, not {assignment.kind}. Use its kind."
        yield resources.document.create_error(("subjects", "kind"), message)
        return
    if assignment.kind != earlier["kind"]:
        return
    spec = get_subject_spec(assignment.kind)
    expected = spec.get_weight_settings(json.loads(earlier["settings"]))
    for name, value in spec.get_weight_settings(assignment.settings).items():
        if expected.get(name, value) != value:
            message = f"{source} was trained with {name}: {expected[name]}, not {value}. Use the value that it had."
            yield resources.document.create_error(("subjects", name), message)


def _compare_worlds(
    resources: StudyResources, condition: Condition, earlier: Condition, source: str
) -> Iterator[InputError]:
    learned_tasks = {stage.phase.task for stage in earlier.timeline.list_stages() if stage.phase.is_learning}
    current_tasks = {stage.phase.task for stage in condition.timeline.list_stages(include_probes=True)}
    keys = {key for name in learned_tasks & current_tasks for key in TASKS[name].list_transfer_settings()}
    for key in sorted(keys):
        expected = getattr(earlier.world, key)
        if getattr(condition.world, key) != expected:
            message = f"{source} was trained with {key}: {expected}. Use that value. {_TRANSFER_HINT}"
            yield resources.document.create_error(("world", key), message)


def _read_set_draws(log: Connection, subject: int) -> dict[str, dict[int, list[SetItem]]]:
    """Return the items of each logged draw of each of `subject`'s sets."""
    draws: dict[str, dict[int, list[SetItem]]] = {}
    query = "SELECT set_name, draw, fields FROM assignments WHERE subject = ? ORDER BY rank"
    for name, draw, fields in log.execute(query, (subject,)):
        draws.setdefault(name, {}).setdefault(draw, []).append(json.loads(fields))
    return draws


def _compare_sets(
    resources: StudyResources,
    condition: Condition,
    assignment: SubjectAssignment,
    earlier: Condition,
    earlier_seed: int,
    draws: Mapping[str, Mapping[int, list[SetItem]]],
    source: str,
) -> Iterator[InputError]:
    """Yield an error for each set whose items changed through the seed or a file. A rewritten set is deliberate."""
    earlier_stages = earlier.timeline.list_stages(include_probes=True)
    for stage in condition.timeline.list_stages(include_probes=True):
        sets = resources.create_set_resolver(condition, stage, assignment.replicate)
        earlier_seed_sets = SetResolver(
            sets.document,
            sets.specs,
            sets.built_in_sets,
            sets.read_table,
            sets.read_directory,
            earlier_seed,
            sets.replicate,
            sets.block_key,
        )
        expected_items = _draw_sets(earlier_seed_sets)
        is_rewritten = _has_rewritten_set(stage, earlier_stages)
        for name, items in _draw_sets(sets).items():
            set_name = name.partition(".")[0]
            if name not in draws or stage.sets[set_name].redraw == "block":
                continue
            if any(_are_same_items(items, logged) for logged in draws[name].values()):
                continue
            if not _are_same_items(items, expected_items.get(name, items)):
                remedy = f"Use that run's seed: {earlier_seed}."
            elif is_rewritten or len(draws[name]) > 1:
                continue
            else:
                remedy = "Restore the table that it used."
            logged = next(iter(draws[name].values()))
            message = f"{source} had {name} = {_format_items(logged)}, and here it would have {_format_items(items)}."
            yield resources.document.create_error(("sets", set_name), f"{message} {remedy} {_TRANSFER_HINT}")


def _has_rewritten_set(stage: Stage, earlier_stages: Sequence[Stage]) -> bool:
    for name, spec in stage.sets.items():
        earlier_specs = [other.sets[name].model_dump() for other in earlier_stages if name in other.sets]
        if earlier_specs and spec.model_dump() not in earlier_specs:
            return True
    return False


def _draw_sets(sets: SetResolver) -> dict[str, list[SetItem]]:
    for name in sets.specs:
        with suppress(InputError):  # stage validation reports a set that cannot be drawn
            sets.find_set(name, InputError)
    return sets.resolved_sets


def _are_same_items(first: Sequence[SetItem], second: Sequence[SetItem]) -> bool:
    """Compare two sets without regard to order, on the fields that every item of both has."""
    if len(first) != len(second) or not first:
        return len(first) == len(second)
    fields = sorted(set(first[0]).intersection(*first, *second))
    if len(fields) > 1:
        fields.remove("name")  # it may be all the fields joined, and so change with an added column
    first_rows, second_rows = (sorted([item[key] for key in fields] for item in items) for items in (first, second))
    return first_rows == second_rows


def _format_items(items: Sequence[SetItem]) -> str:
    names = sorted(item["name"] for item in items)
    return f"[{', '.join(names[:6])}{', ...' * (len(names) > 6)}]"
