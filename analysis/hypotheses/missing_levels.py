"""Finds planned conditions and levels without data. A test that omits them would test a different claim."""

from collections.abc import Collection, Iterator

import pandas as pd

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measures.evaluator import MeasureEvaluator
from wuglab.protocols import Stage
from wuglab.protocols.design_index import TAG_SUFFIX, FilterMapping, get_tag, intersect_filters
from wuglab.protocols.models.filters import create_filter
from wuglab.protocols.models.measures import Measure
from wuglab.protocols.models.predictions import Prediction
from wuglab.protocols.models.room_phases import RoomPhase


def find_empty_conditions(evaluator: MeasureEvaluator, prediction: Prediction, rows: pd.DataFrame) -> list[str]:
    """Return the conditions of `prediction` in which no included subject has begun the measure's phases.

    `rows` are the subjects' values that the prediction's test received.
    """
    log = evaluator.log
    design_index = evaluator.design_index
    empty_conditions = set()
    for _, name, where in design_index.list_contrast_terms(prediction):
        measure = evaluator.analysis_plan.resolve_measure(name)[0]
        for condition in _select_conditions(log, measure, where):
            phases = design_index.get_measure_phases(measure, condition)
            if not phases or (rows["condition"] == condition).any():
                continue
            if not any(blocks["phase"].isin(phases).any() for blocks in _iterate_blocks(log, measure, condition)):
                empty_conditions.add(condition)
    return sorted(empty_conditions)


def has_missing_level(log: StudyLog, measure: Measure, where: FilterMapping, key: str, levels: Collection[str]) -> bool:
    """Return whether the protocol plans a level of `key` that no subject reached.

    Args:
        log: The log, without excluded subjects.
        measure: The prediction's measure.
        where: The prediction's filters.
        key: A factor, or a within-subject column such as `phase`, a tag or a binding.
        levels: The labels of `key` that occur in the data.
    """
    design_index = log.design_index
    conditions = _select_conditions(log, measure, where)
    if design_index.is_between_subjects(key):
        factor = design_index.get_factor(key) or ""
        return len({design_index.conditions[name].levels.get(factor, name) for name in conditions}) > len(levels)
    filters = design_index.get_within_subject_filters(intersect_filters(measure.where, where))
    for condition in conditions:
        for stage in design_index.get_measure_stages(measure, [condition]):
            planned_levels = set(_list_planned_levels(stage, measure, filters, key, levels))
            if all(_is_observed(level, levels) for level in planned_levels):
                continue
            # A completed stage presented its levels, unless a staircase ended before the harder ones.
            has_staircase = isinstance(stage.phase, RoomPhase) and stage.phase.staircase is not None
            if has_staircase or not any(
                _is_completed(stage, rows) for rows in _iterate_blocks(log, measure, condition)
            ):
                return True
    return False


def _select_conditions(log: StudyLog, measure: Measure, where: FilterMapping) -> list[str]:
    measured_conditions = log.design_index.select_conditions(measure.where)
    return [name for name in log.design_index.select_conditions(where) if name in measured_conditions]


def _iterate_blocks(log: StudyLog, measure: Measure, condition: str) -> Iterator[pd.DataFrame]:
    """Yield the table of blocks of each included subject in `condition`."""
    for subject in log.select_subjects(measure):
        if log.subject_conditions[subject] == condition:
            yield log.get_history(subject).blocks


def _is_observed(level: str, levels: Collection[str]) -> bool:
    return any(map(create_filter(level).matches, levels))


def _is_completed(stage: Stage, blocks: pd.DataFrame) -> bool:
    completed_blocks = blocks[(blocks["phase"] == stage.phase.name) & blocks["outcome"].notna()]
    return any(stage.tags.items() <= tags.items() for tags in completed_blocks["tags"])


def _list_planned_levels(
    stage: Stage, measure: Measure, filters: FilterMapping, key: str, levels: Collection[str]
) -> Iterator[str]:
    """Yield the labels of `key` that the protocol lists for `stage` and that pass `filters`."""
    stage_columns = stage.tags | {"phase": stage.phase.name}
    cells = []
    for name in stage.phase.trial_weights if measure.reads_items else ():
        trial_type = stage.trials[name]
        literal_tags = {tag: value for tag, value in trial_type.tags.items() if "$" not in value and "{" not in value}
        columns = stage_columns | literal_tags | {"trial_type": name}
        cells.append(columns)
        binding = key.removesuffix(TAG_SUFFIX)
        entries = _expand_literal_sets(stage, trial_type.each.get(binding, []))
        # Entries of which none was observed may be names of built-in or sampled sets.
        if any(_is_observed(entry, levels) for entry in entries):
            cells += [columns | {binding: entry} for entry in entries]
    for columns in cells or [stage_columns]:
        labels = {name: label for name in filters if (label := get_tag(columns, name)) is not None}
        level = get_tag(columns, key)
        if level is not None and all(filters[name].matches(label) for name, label in labels.items()):
            yield level


def _expand_literal_sets(stage: Stage, entries: list[str]) -> list[str]:
    """Replace each name of a plain list of labels by those labels, and drop references to the stage's other sets."""
    labels = []
    for entry in entries:
        spec = stage.sets.get(entry.partition(".")[0])
        if spec is None:
            labels.append(entry)
        elif entry in stage.sets and spec.first is None and not spec.where and not spec.without:
            labels += [item for item in spec.items or [] if isinstance(item, str)]
    return labels
