"""The items and settings of a study's subjects, against which its analyses are checked."""

from collections.abc import Iterator, Sequence
from functools import partial

from wuglab.common.errors import InputError, suggest_name
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.design.subject_assignment import SubjectAssignment
from wuglab.engine.sampling.bindings import Bindings, get_binding_tags
from wuglab.protocols import Condition, Stage, Study
from wuglab.protocols.item_selection import ItemInventory, ItemRow
from wuglab.protocols.models.filters import parse_label
from wuglab.protocols.models.measures import Setting
from wuglab.subjects.registry import SUBJECT_SPECS

_MAX_REPLICATE_COUNT = 100
_MAX_ITEM_COUNT = 100_000  # after this many, no further replicate is listed


def create_inventory(resources: StudyResources) -> ItemInventory:
    """Return the study's inventory. Items are drawn lazily, replicate by replicate."""
    catalogue = resources.catalogue
    labels = {attribute: list(names) for attribute, names in catalogue.labels.items()}
    return ItemInventory(
        partial(_list_items, resources), labels | {"category": sorted(set(catalogue.categories.values()))}
    )


def _list_items(resources: StudyResources, condition: Condition, stage: Stage) -> Iterator[ItemRow | None]:
    item_count = 0
    for replicate in range(condition.subjects.per_condition):
        if replicate == _MAX_REPLICATE_COUNT or item_count > _MAX_ITEM_COUNT:
            yield None
            return
        try:
            for item in _list_replicate_items(resources, condition, stage, replicate):
                item_count += 1
                yield item
        except InputError:  # stage validation reports it
            yield None
            return
    if stage.is_in_probe and any(spec.redraw == "block" for spec in stage.sets.values()):
        yield None


def _list_replicate_items(
    resources: StudyResources, condition: Condition, stage: Stage, replicate: int
) -> Iterator[ItemRow]:
    sets = resources.create_set_resolver(condition, stage, replicate)
    for name, trial_type in stage.trials.items():
        if not stage.phase.trial_weights.get(name):
            continue
        bindings = Bindings(name, trial_type, sets, resources.catalogue)
        main_step = trial_type.main_step
        for row in bindings.rows:
            substitute = partial(bindings.substitute_bindings, row, create_error=InputError)
            columns = get_binding_tags(row) | {key: substitute(text) for key, text in trial_type.tags.items()}
            columns |= {"trial_type": name, "instruction": " ".join(substitute(main_step.say).split())}
            yield ItemRow(columns, has_answer=bool(trial_type.sequence or substitute(main_step.correct or "")))


def find_unknown_settings(study: Study, assignments: Sequence[SubjectAssignment]) -> Iterator[InputError]:
    """Yield an error for each `setting` measure that names no numeric setting of any of `assignments`."""
    # A user's kind has defaults that cannot be known without importing it.
    entries = study.protocol.analysis
    measures = {name: entry.measure for name, entry in entries.items() if isinstance(entry.measure, Setting)}
    if not measures or not assignments or any(assignment.kind not in SUBJECT_SPECS for assignment in assignments):
        return
    numeric_names = {
        key
        for assignment in assignments
        for key, value in assignment.settings.items()
        if isinstance(value, str | int | float) and isinstance(parse_label(value), float)
    }
    for name, measure in measures.items():
        if measure.name not in numeric_names and "replaced_subjects" not in study.protocol.variables:
            message = f'no numeric setting named "{measure.name}". {suggest_name(measure.name, sorted(numeric_names))}'
            yield study.document.create_error(("analysis", name, "setting", "name"), message)
