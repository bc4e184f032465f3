"""Applies an analysis plan to a log: the training check, exclusions, measures and predictions."""

from functools import cached_property

import numpy as np
import pandas as pd

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.hypotheses.default_measures import add_default_measures
from wuglab.analysis.hypotheses.group_summaries import summarise_cell
from wuglab.analysis.hypotheses.inclusion_criteria import (
    compute_accuracy_by_subject,
    evaluate_training_check,
    find_excluded_subjects,
)
from wuglab.analysis.hypotheses.prediction_tests import PredictionResult, evaluate_predictions
from wuglab.analysis.measures.evaluator import MeasureEvaluator
from wuglab.analysis.stats.result import InferenceResult
from wuglab.protocols.design_index import describe_filters
from wuglab.protocols.models.analysis import AnalysisPlan
from wuglab.protocols.models.filters import create_filter
from wuglab.protocols.models.measures import Measure


class StudyAnalysis:
    """The results of `analysis_plan` on `log`. Measures and predictions are evaluated on first use.

    Args:
        log: The log, with all its subjects.
        analysis_plan: The measures, predictions, training check and exclusion rules.
        added_measure_names: The measures of a plan that was written after the run. None for the protocol's plan.
    """

    def __init__(
        self, log: StudyLog, analysis_plan: AnalysisPlan, added_measure_names: list[str] | None = None
    ) -> None:
        self.analysis_plan = analysis_plan
        self.added_measure_names = added_measure_names
        self._unfiltered_evaluator = MeasureEvaluator(log, analysis_plan)
        self.training_check = evaluate_training_check(self._unfiltered_evaluator)
        self.excluded_subjects = find_excluded_subjects(self._unfiltered_evaluator, self.training_check.table)
        self.log = log.exclude_subjects(self.excluded_subjects)
        self.evaluator = self._unfiltered_evaluator
        if self.excluded_subjects:
            self.evaluator = MeasureEvaluator(self.log, analysis_plan)

    @property
    def is_exploratory(self) -> bool:
        return self.added_measure_names is not None

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """The measures to report, by name."""
        declared = {name: entry.measure for name, entry in self.analysis_plan.analysis.items()}
        if self.added_measure_names is not None:
            return {name: declared[name] for name in self.added_measure_names}
        return add_default_measures(self.log, declared)

    @cached_property
    def prediction_results(self) -> list[PredictionResult]:
        return evaluate_predictions(self.evaluator, self.training_check.table)

    def compute_subject_accuracy(self) -> tuple[pd.DataFrame, str]:
        """Return the accuracy of all subjects, including excluded ones, by phase and trial type; and the SQL."""
        return compute_accuracy_by_subject(self._unfiltered_evaluator)

    def compare_published_values(self) -> tuple[pd.DataFrame, str]:
        """Return one row for each published value, with this study's estimate and interval; and the SQL."""
        design_index = self.log.design_index
        rows = []
        queries: dict[str, None] = {}
        for published in self.analysis_plan.published:
            measure, part = self.analysis_plan.resolve_measure(published.measure)
            for where, value in design_index.list_published_values(published):
                # A measure with required keys, such as attention by layer, has a row for each level of those keys.
                keys = [key for key in measure.get_required_keys(part) if key not in where]
                values, sql = self.evaluator.get_subject_values(published.measure, where, keys)
                queries[sql] = None
                cells = values.table.groupby(keys) if keys and len(values.table) else [((), values.table)]
                for labels, cell in cells:
                    result = summarise_cell(cell, values.bounds, design_index) if len(cell) else InferenceResult()
                    cell_filters = where | {key: create_filter(label) for key, label in zip(keys, labels)}
                    row = [published.measure, describe_filters(cell_filters), published.source]
                    row += [np.nan if value is None else value, published.says]
                    rows.append([*row, result.estimate, result.low, result.high, result.n])
        columns = ["measure", "where", "source", "published", "says", "estimate", "low", "high", "n"]
        return pd.DataFrame(rows, columns=columns), ";\n\n".join(queries)
