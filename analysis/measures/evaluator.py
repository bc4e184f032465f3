"""Evaluates the measures of an analysis plan for any selection, and caches the results."""

from dataclasses import replace

import pandas as pd

from wuglab.analysis.data.columns import format_label
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measure_result import MeasureResult, SubjectValues
from wuglab.analysis.measures.dispatch import compute_measure
from wuglab.analysis.stats.influence import FROZEN_COLUMN
from wuglab.protocols.design_index import TAG_SUFFIX, FilterMapping, intersect_filters, sort_labels
from wuglab.protocols.models.analysis import AnalysisPlan
from wuglab.protocols.models.filters import parse_label
from wuglab.protocols.models.measures import Measure


class MeasureEvaluator:
    """Computes measures from `log`. Names such as `curve.rate` are resolved in `analysis_plan`."""

    def __init__(self, log: StudyLog, analysis_plan: AnalysisPlan) -> None:
        self.log = log
        self.design_index = log.design_index
        self.analysis_plan = analysis_plan
        self._results: dict[tuple[type[Measure], str], MeasureResult] = {}

    def evaluate_measure(
        self, measure: Measure, where: FilterMapping | None = None, by: list[str] | None = None
    ) -> MeasureResult:
        """Return the result of `measure`.

        Args:
            measure: The measure's settings.
            where: Filters in addition to `measure.where`. Between-subject keys are ignored, so that `at: common`
                resolves to the same probe for every selection.
            by: Replaces `measure.by` unless None. Between-subject keys are ignored.
        """
        keys = [key for key in (measure.by if by is None else by) if not self.design_index.is_between_subjects(key)]
        filters = intersect_filters(measure.where, self.design_index.get_within_subject_filters(where or {}))
        measure = measure.model_copy(update={"where": filters, "by": keys})
        cache_key = (type(measure), repr(measure))
        if cache_key not in self._results:
            self._results[cache_key] = compute_measure(self.log, measure, self.analysis_plan)
        return self._results[cache_key]

    def get_subject_values(
        self, name: str, where: FilterMapping, by: list[str] | None = None
    ) -> tuple[SubjectValues, str]:
        """Return one row for each subject and `by` cell, and the measure's SQL.

        Args:
            name: A measure or one of its parts, such as `bias` or `curve.rate`.
            where: Selects conditions and trials.
            by: The factors and columns to keep as keys. Any other key of the part is averaged over.
        """
        by = by or []
        measure, part = self.analysis_plan.resolve_measure(name)
        within_keys = [key for key in by if not self.design_index.is_between_subjects(key)]
        result = self.evaluate_measure(measure, where, within_keys)
        values = result.parts[part]
        table = self.add_design_columns(values.table, [*by, *values.by])
        table = table[table["condition"].isin(self.design_index.select_conditions(where))]
        if table.duplicated(["subject", *within_keys]).any():
            numeric_columns = [column for column in ("value", "chance") if column in table]
            group_keys = list(dict.fromkeys(["subject", "condition", "replicate", *by]))
            group_keys += [FROZEN_COLUMN] if FROZEN_COLUMN in table else []
            table = table.groupby(group_keys)[numeric_columns].mean().reset_index()
        return replace(values, table=table), result.sql

    def add_design_columns(self, table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
        """Return `table` with the `condition` and `replicate` of each `subject`, and each of `keys` as labels."""
        table = table.drop(columns=["condition", "replicate"], errors="ignore")
        table.insert(1, "condition", table["subject"].map(self.log.subject_conditions))
        table.insert(2, "replicate", table["subject"].map(self.log.subjects["replicate"]))
        if self.log.frozen_conditions:
            table[FROZEN_COLUMN] = table["condition"].isin(self.log.frozen_conditions)
        for key in dict.fromkeys(keys):
            if factor := self.design_index.get_factor(key):
                levels = {name: condition.levels[factor] for name, condition in self.design_index.conditions.items()}
                table[key] = table["condition"].map(levels)
            else:
                table[key] = table[key].map(format_label)
        return table.astype({"value": float}) if "value" in table else table

    def sort_levels(self, measure: Measure, key: str, labels: pd.Series) -> list[str]:
        """Return the distinct `labels` of the factor or column `key`, in the protocol's order."""
        labels = labels.dropna()
        if self.design_index.is_between_subjects(key):
            factor = self.design_index.get_factor(key)
            order = self.design_index.factors[factor] if factor else list(self.design_index.conditions)
            return sort_labels(labels, order)
        order = self.design_index.get_measure_columns(measure).get(key.removesuffix(TAG_SUFFIX))
        if order is None and not all(isinstance(parse_label(label), float) for label in labels.unique()):
            order = self._list_declared_values(measure, key)
        return sort_labels(labels, order)

    def _list_declared_values(self, measure: Measure, key: str) -> list[str] | None:
        """Return the values of a binding, field or tag in the order of the items, unless that order is random."""
        if key == "instruction" or not measure.reads_items:
            return None
        stages = self.design_index.get_measure_stages(measure)
        if any(spec.shuffle or spec.split or spec.nonsense for stage in stages for spec in stage.sets.values()):
            # Other bindings may be sampled while this one is a literal list.
            binding = key.removesuffix(TAG_SUFFIX)
            trial_types = [trial_type for stage in stages for trial_type in stage.trials.values()]
            return [entry for trial_type in trial_types for entry in trial_type.each.get(binding, [])]
        trial_type_names = {name for stage in stages for name in stage.phase.trial_weights}
        values: dict[str, None] = {}
        for subject in self.log.select_subjects(measure):
            history = self.log.get_history(subject)
            is_measured = history.items["trial_type"].isin(trial_type_names).to_numpy()
            values |= dict.fromkeys(history.get_label_column("items", key)[is_measured].dropna())
        return list(values)
