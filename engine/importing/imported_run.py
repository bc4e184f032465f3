"""Writes imported responses as a run. The log gets each trial's item, choice and time, and no scene."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from hashlib import sha256
from pathlib import Path
from secrets import token_urlsafe
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from wuglab.common.errors import InputError, suggest_name
from wuglab.common.text_formatting import format_count
from wuglab.db.schema import block_log, response_log, trial_log
from wuglab.db.writer import LogWriter
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.execution.run_directory import initialise_imported_directory
from wuglab.engine.importing.item_matching import ItemMatcher
from wuglab.engine.importing.response_tables import ImportOptions, ResponseRow, normalise_label, read_response_rows
from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.shared_scenes import describe_varying_set
from wuglab.engine.sampling.trial_sampler import TrialItem
from wuglab.engine.tasks.log_buffer import LogBuffer
from wuglab.engine.tasks.room.log_rows import log_items
from wuglab.engine.validation.validator import ValidatedStudy, load_and_validate_study
from wuglab.engine.web.identifier_store import IdentifierStore
from wuglab.protocols import Condition
from wuglab.protocols.models.room_phases import RoomPhase

_MAX_LISTED_ROW_COUNT = 10


class _MatchedTrial(NamedTuple):
    item_index: int
    choice: int
    """The index among the item's options or keys; -1 for no response."""
    milliseconds: int | None


@dataclass(frozen=True)
class _Participant:
    identifier: str
    plan: PhasePlan
    trials: list[_MatchedTrial]


def import_run(
    protocol: str | Path,
    table_paths: Sequence[Path],
    run_directory: Path,
    options: ImportOptions,
    size: str | None,
    overrides: dict[str, Any],
) -> None:
    """Create `run_directory` from the tables at `table_paths`, or raise InputError and write nothing.

    Args:
        protocol: A protocol file, or a bundled study's name.
        table_paths: Tables with one row for each trial, in the order of presentation.
        run_directory: A new or empty directory.
        options: Describes the tables' columns.
        size: One of the protocol's sizes.
        overrides: Protocol overrides by dotted path.
    """
    if run_directory.is_file() or (run_directory.is_dir() and any(run_directory.iterdir())):
        raise InputError(f"{run_directory}: this is not an empty directory. Give --out a new one.")
    rows = read_response_rows(table_paths, options)
    condition_sizes = Counter(condition for condition, _ in {(row.condition, row.participant) for row in rows})
    overrides = overrides | {"subjects.per_condition": max(condition_sizes.values())}
    validated_study = load_and_validate_study(protocol, size=size, subjects="human", overrides=overrides)
    participants = _match_rows(validated_study.resources, rows, options)
    # A table's file name often holds its participant's identifier, so the log has only the checksum.
    checksums = [sha256(path.read_bytes()).hexdigest() for path in table_paths]
    run_directory.parent.mkdir(parents=True, exist_ok=True)
    run_directory.mkdir(exist_ok=True)
    # The staging directory is a sibling, so that the logged relative path of the protocol stays valid.
    with TemporaryDirectory(prefix=".wuglab-", dir=run_directory.resolve().parent) as staging:
        _write_log(validated_study, participants, Path(staging), {"tables": checksums, "options": asdict(options)})
        for path in sorted(Path(staging).iterdir(), key=Path.is_file):
            path.move_into(run_directory)


def _create_plan(resources: StudyResources, condition: Condition, phase_name: str | None) -> PhasePlan:
    """Return the plan of the phase that the responses belong to, or raise InputError if its items are not known."""
    stages = [stage for stage in condition.timeline.list_stages() if stage.phase.trial_weights]
    stages = [stage for stage in stages if isinstance(stage.phase, RoomPhase)]
    names = list(dict.fromkeys(stage.phase.name for stage in stages))
    if phase_name is None and len(names) != 1:
        raise InputError(f"--phase: name the point or navigate phase of these responses. {suggest_name('', names)}")
    selected_stages = [stage for stage in stages if phase_name in (None, stage.phase.name)]
    if not selected_stages:
        hint = suggest_name(phase_name or "", names)
        raise InputError(f'--phase: "{condition.name}" has no phase of trials named "{phase_name}". {hint}')
    stage = selected_stages[0]
    plan = PhasePlan(resources, condition, stage, resources.create_set_resolver(condition, stage, 0))
    create_error = plan.get_error_factory()
    if len(selected_stages) > 1:
        raise create_error("a repeated or looped phase cannot be imported. Write it as one phase.")
    if message := describe_varying_set(plan):
        raise create_error(f"the items that these participants had are not known, because {message}")
    for item in plan.items:
        if sum(bool(step.choices) for step in item.list_steps()) > 1 or item.is_sequence:
            raise create_error(
                f'"{item.trial_type}" has several responses a trial, and a row holds one. Import another phase.'
            )
    return plan


def _get_condition_name(row: ResponseRow, names: list[str]) -> str:
    if row.condition is None and len(names) > 1:
        raise InputError(f"--condition-column: name the column that holds one of {', '.join(names)}.")
    if row.condition is not None and row.condition not in names:
        raise InputError(f'{row.location}: no condition named "{row.condition}". {suggest_name(row.condition, names)}')
    return row.condition or names[0]


def _match_rows(resources: StudyResources, rows: list[ResponseRow], options: ImportOptions) -> list[_Participant]:
    """Return the participants in order of first appearance, or raise an InputError that names the unmatched rows."""
    conditions = {condition.name: condition for condition in resources.study.conditions}
    plans: dict[str, PhasePlan] = {}
    matchers: dict[str, ItemMatcher] = {}
    participants: dict[str, _Participant] = {}
    errors = []
    for row in rows:
        name = _get_condition_name(row, list(conditions))
        if name not in plans:
            plans[name] = _create_plan(resources, conditions[name], options.phase)
            matchers[name] = ItemMatcher(plans[name].items, options.match)
        participant = participants.setdefault(row.participant, _Participant(row.participant, plans[name], []))
        if participant.plan is not plans[name]:
            raise InputError(
                f'{row.location}: participant "{row.participant}" is in both "{participant.plan.condition.name}" and '
                f'"{name}". Conditions are between subjects, so give each person one identifier and one condition.'
            )
        try:
            participant.trials.append(_match_row(row, matchers[name], plans[name].items))
        except InputError as error:
            errors.append(f"{row.location}: {error}")
    if errors:
        listed_errors = errors[:_MAX_LISTED_ROW_COUNT]
        summary = f"{format_count(len(errors), 'row')} of {len(rows):,} did not match, and nothing was imported."
        if len(errors) > len(listed_errors):
            summary += f" The first {len(listed_errors)} are above."
        raise InputError("\n".join([*listed_errors, f"{summary} To leave out rows that are not trials, use --where."]))
    return list(participants.values())


def _match_row(row: ResponseRow, matcher: ItemMatcher, items: list[TrialItem]) -> _MatchedTrial:
    item_indices = matcher.find_items(row.item_cells)
    if not item_indices:
        example = matcher.format_cells(matcher.example_texts)
        raise InputError(f"no item has {matcher.format_cells(row.item_cells)}. --match expects, for one, {example}.")
    if len(item_indices) > 1:
        cells = matcher.format_cells(row.item_cells)
        raise InputError(f"{len(item_indices)} items have {cells}. Add a --match that tells them apart.")
    if row.response is None:
        return _MatchedTrial(item_indices[0], -1, None)
    item = items[item_indices[0]]
    choices = item.labels or item.object_names[: item.option_count]
    labels = list(map(normalise_label, choices))
    if normalise_label(row.response) not in labels:
        raise InputError(
            f'the response "{row.response:.80}" is not an option or key. {suggest_name(row.response, choices)} '
            "Translate it with --recode, or declare it with --no-response."
        )
    return _MatchedTrial(item_indices[0], labels.index(normalise_label(row.response)), row.milliseconds)


def _write_log(
    validated_study: ValidatedStudy, participants: list[_Participant], run_directory: Path, record: dict[str, Any]
) -> None:
    unassigned = list(validated_study.assignments)
    assignments = []
    for participant in participants:
        condition_name = participant.plan.condition.name
        assignment = next((entry for entry in unassigned if entry.condition == condition_name), None)
        if assignment is None:
            message = f'"{condition_name}" has more participants than its per_condition. Raise that.'
            raise validated_study.resources.document.create_error(("subjects", "per_condition"), message)
        unassigned.remove(assignment)
        assignments.append(replace(assignment, settings={}))
    initialise_imported_directory(validated_study, assignments, run_directory, record)
    identifier_store = IdentifierStore(run_directory)
    writer = LogWriter(run_directory)
    for assignment, participant in zip(assignments, participants):
        # The token is discarded, since an imported participant has no session.
        identifier_store.add_participant(assignment.subject, participant.identifier, token_urlsafe())
        log_buffer = LogBuffer(assignment.subject)
        _log_participant(log_buffer, participant)
        writer.upsert_rows(log_buffer.rows)
        writer.set_subject_status(assignment.subject, "complete")


def _log_participant(log_buffer: LogBuffer, participant: _Participant) -> None:
    """Buffer the participant's items, block and trials. Every column that the tables do not determine is NULL."""
    plan = participant.plan
    log_items(log_buffer, plan.items)
    block = dict.fromkeys(block_log.columns.keys()) | {
        "subject": log_buffer.subject,
        "block": 1,
        "phase": plan.phase.name,
        "task": plan.phase.task,
        "learning": plan.phase.is_learning,
        "probe": False,
        "tags": plan.stage.tags,
        "trained_before": 0,
        "trials": len(participant.trials),
        "outcome": "count",
    }
    log_buffer.add_rows("block_log", [block])
    defaults = dict.fromkeys(trial_log.columns.keys()) | {"subject": log_buffer.subject, "block": 1, "side": -1}
    rows = []
    response_rows = []
    for serial, trial in enumerate(participant.trials):
        item = plan.items[trial.item_index]
        row = {
            "trial": serial + 1,
            "serial": serial,
            "item": trial.item_index,
            "trained": serial if plan.phase.is_learning else 0,
            "choice": -1 if trial.choice < 0 else item.choice_offset + trial.choice,
            "correct": -1 if item.answer < 0 else int(trial.choice == item.answer),
            "milliseconds": -1 if trial.milliseconds is None else trial.milliseconds,
        }
        rows.append(defaults | row)
        if item.steps:
            response_row = dict.fromkeys(response_log.columns.keys()) | {
                "subject": log_buffer.subject,
                "trial": row["trial"],
                "step": next(index for index, step in enumerate(item.steps) if step.is_main),
                "choice": trial.choice,
                "answer": item.answer,
                "milliseconds": row["milliseconds"],
            }
            response_rows.append(response_row)
    log_buffer.add_rows("response_log", response_rows)
    log_buffer.add_rows("trial_log", rows)
