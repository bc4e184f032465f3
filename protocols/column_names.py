"""The names that an analysis refers to, and their conflicts with logged columns, report columns and one another.

`check` refuses a reference that has two readings. Where a name is clear but a table has its own column of that name,
and in a stored run that predates the check, the report adds a suffix that says what the name stands for.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from wuglab.protocols.design_index import FACTOR_SUFFIX, TAG_SUFFIX, DesignIndex, FilterMapping
from wuglab.protocols.models.analysis import AnalysisPlan
from wuglab.protocols.models.conditions import Condition, Stage
from wuglab.protocols.models.filters import parse_label
from wuglab.protocols.models.measures import Measure, WordKnowledgeMeasure
from wuglab.protocols.models.predictions import COMPARISONS, Prediction
from wuglab.protocols.models.trials import TrialType

SUBJECT_COLUMNS = {"subject", "replicate", "value", "chance", "event", "note"}
"""The columns of the table that has a value for each subject."""
REPORT_COLUMNS = SUBJECT_COLUMNS | {
    "trials", "responded", "clock", "subjects", "estimate", "low", "high", "sd", "median", "test", "statistic", "df",
    "df2", "p", "effect", "effect_size", "selection", "missing", "censored", "part", "cell", "held", "run",
}  # fmt: skip


@dataclass(frozen=True)
class Definition:
    """One definition of a name in a stage."""

    role: Literal["loop variable", "binding", "tag"]
    values: list[str]
    """As written, with variables filled in."""
    trial_type: tuple[str, TrialType] | None = None


def _list_definitions(stage: Stage, measure: Measure, name: str) -> Iterator[Definition]:
    if name in stage.tags:
        yield Definition("loop variable", [stage.tags[name]])
    for type_name, trial_type in stage.trials.items():
        if not measure.reads_items or type_name not in stage.phase.trial_weights:
            continue
        tag = trial_type.tags.get(name)
        # A tag that is derived from the binding of its own name replaces it on purpose.
        is_derived = tag is not None and any(f"{sigil}{name}" in tag for sigil in "${")
        if name in trial_type.each and not is_derived:
            yield Definition("binding", trial_type.each[name], (type_name, trial_type))
        if tag is not None:
            yield Definition("tag", [tag], (type_name, trial_type))


def _list_measured_stages(design: DesignIndex, measure: Measure) -> Iterator[tuple[Condition, Stage]]:
    for name in design.select_conditions(measure.where):
        for stage in design.get_measure_stages(measure, [name]):
            leader_stages = design.get_measure_stages(measure, design.conditions) if stage.phase.yoke_source else []
            yield from ((design.conditions[name], source_stage) for source_stage in [stage, *leader_stages])


def _equals_logged_column(name: str, definition: Definition, condition: Condition, stage: Stage) -> bool:
    """Whether a definition always has the logged value, as with `for_each: {task: ...}` and `task: $task`."""
    logged: dict[str, Any] = {
        "phase": stage.phase.name,
        "task": stage.phase.task,
        "learning": stage.phase.is_learning,
        "condition": condition.name,
    }
    if definition.trial_type:
        type_name, trial_type = definition.trial_type
        if name == "instruction" and definition.role == "binding":
            return trial_type.main_step.say in ("{instruction}", "$instruction")
        logged |= {"trial_type": type_name, "instruction": trial_type.main_step.say}
    elif name == "trial_type" and len(stage.phase.trial_weights) == 1:
        logged["trial_type"] = next(iter(stage.phase.trial_weights))
    return name in logged and [parse_label(value) for value in definition.values] == [parse_label(logged[name])]


def _find_logged_conflict(design: DesignIndex, measure: Measure, name: str) -> Definition | None:
    """Return a definition of `name` that the logged column of that name would replace."""
    item_columns = ("trial_type", "instruction") if measure.reads_items else ()
    if name in design.factors or name not in (*measure.logged_columns, *item_columns, "condition"):
        return None
    for condition, stage in _list_measured_stages(design, measure):
        for definition in _list_definitions(stage, measure, name):
            if not _equals_logged_column(name, definition, condition, stage):
                return definition
    return None


def describe_conflict(design: DesignIndex, measure: Measure, name: str) -> str | None:
    """Return an error message if `name` stands for two different values in the phases that `measure` reads."""
    if definition := _find_logged_conflict(design, measure, name):
        return f'"{name}" is both a {definition.role} and a logged column. Rename the {definition.role}.'
    for condition, stage in _list_measured_stages(design, measure):
        definitions = list(_list_definitions(stage, measure, name))
        for index, definition in enumerate(definitions):
            differs_from_level = name in design.factors and definition.values != [condition.levels[name]]
            # The stages of a yoke's leader belong to another condition, and are not compared with this level.
            if differs_from_level and stage in condition.timeline.list_stages(include_probes=True):
                return f'"{name}" is both a factor and a {definition.role} with other values. Rename one.'
            for other in definitions[:index]:
                overlaps = other.trial_type in (None, definition.trial_type)
                if overlaps and other.values != definition.values:
                    return f'"{name}" is both a {other.role} and a {definition.role} with other values. Rename one.'
    return None


def qualify_names[T: AnalysisPlan](analyses: T, design: DesignIndex) -> T:
    """Return `analyses` with a suffix on each name that a logged column or a report column would replace."""

    def qualify_key(name: str, measure: Measure, is_grouping: bool = True) -> str:
        if name in design.factors:
            is_reserved = name in REPORT_COLUMNS or name in measure.result_columns
            is_reserved |= name == "condition" and len(design.factors) > 1
            return name + FACTOR_SUFFIX if is_reserved and is_grouping else name
        is_reserved = is_grouping and (name in REPORT_COLUMNS or name in measure.result_columns)
        # In `where`, a bare condition or level is held under "condition".
        if is_reserved or ((is_grouping or name != "condition") and _find_logged_conflict(design, measure, name)):
            return name + TAG_SUFFIX
        return name

    def qualify_where(where: FilterMapping, measure: Measure) -> FilterMapping:
        return {qualify_key(name, measure, is_grouping=False): value_filter for name, value_filter in where.items()}

    def qualify_measure(measure: Measure) -> Measure:
        update: dict[str, Any] = {
            "by": [qualify_key(name, measure) for name in measure.by],
            "where": qualify_where(measure.where, measure),
        }
        if isinstance(measure, WordKnowledgeMeasure):
            update["word"] = qualify_key(measure.word, measure)
        return _copy_with_changes(measure, update)

    def qualify_reference(reference: Any, default_measure: str | None = None) -> Any:
        """Qualify a prediction, a term of a contrast, an exclusion, a published value or the training check."""
        name = reference.measure or default_measure
        if not name or name.partition(".")[0] not in analyses.analysis:
            return reference
        measure = analyses.resolve_measure(name)[0]
        update: dict[str, Any] = {"where": qualify_where(reference.where, measure)}
        if isinstance(reference, Prediction):
            update["contrast"] = [qualify_reference(term, name) for term in reference.contrast]
            keys = [qualify_key(key, measure) for key in reference.varied_keys]
            if reference.relation not in COMPARISONS:
                update[reference.relation] = keys if reference.depends_on else keys[0]
            elif isinstance(reference.reference, dict):
                update[reference.relation] = qualify_where(reference.reference, measure)
        for axis in "rows", "columns":
            if key := getattr(reference, axis, None):
                update[axis] = qualify_key(key, measure, is_grouping=False)
        return _copy_with_changes(reference, update)

    update: dict[str, Any] = {"learned": qualify_reference(analyses.learned)}
    update["analysis"] = {
        name: _copy_with_changes(analysis, {"measure": qualify_measure(analysis.measure)})
        for name, analysis in analyses.analysis.items()
    }
    for section in "predictions", "exclude", "published":
        update[section] = [qualify_reference(reference) for reference in getattr(analyses, section)]
    return _copy_with_changes(analyses, update)


def _copy_with_changes(model: Any, update: dict[str, Any]) -> Any:
    """Leave unchanged fields out, so that `model_fields_set` still says what the user wrote."""
    return model.model_copy(update={key: value for key, value in update.items() if value != getattr(model, key)})
