"""Tests each prediction and decides its verdict."""

from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

import numpy as np
import pandas as pd

from wuglab.analysis.data.display_names import DisplayNames
from wuglab.analysis.hypotheses.missing_levels import find_empty_conditions, has_missing_level
from wuglab.analysis.measures.evaluator import MeasureEvaluator
from wuglab.analysis.stats.contrasts import align_chance_levels, has_censored_times
from wuglab.analysis.stats.inference import NO_DATA_RESULT, adjust_p_values_holm, run_equivalence_test
from wuglab.analysis.stats.item_inference import (
    estimate_correlation,
    estimate_factorial_effect,
    estimate_weighted_contrast,
)
from wuglab.analysis.stats.result import InferenceResult
from wuglab.common.text_formatting import format_list
from wuglab.protocols.design_index import FilterMapping
from wuglab.protocols.models.predictions import ALPHA, Prediction
from wuglab.protocols.pairing import can_pair

DIRECTIONS = {"greater_than": 1, "increases_with": 1, "less_than": -1, "decreases_with": -1}


class Verdict(StrEnum):
    SUPPORTED = "supported"
    CONTRADICTED = "contradicted"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True)
class PredictionResult:
    """A prediction with its test and verdict."""

    prediction: Prediction
    result: InferenceResult
    estimand: str
    """A description of the estimated quantity."""
    rows: pd.DataFrame
    """The subjects' values that the test was given."""
    sql: str
    p_holm: float = np.nan
    verdict: Verdict = Verdict.INCONCLUSIVE
    reason: str = ""
    is_blocked: bool = False
    """Whether the verdict is inconclusive regardless of the test's result."""


def evaluate_predictions(evaluator: MeasureEvaluator, training_table: pd.DataFrame) -> list[PredictionResult]:
    """Test the plan's predictions. A prediction that cannot be tested still counts in Holm's correction.

    Args:
        evaluator: The analysis plan and the log, without excluded subjects.
        training_table: `TrainingCheck.table`.
    """
    tests = [_test_prediction(evaluator, prediction) for prediction in evaluator.analysis_plan.predictions]
    if not tests:
        return []
    results = []
    for tested, p_holm in zip(tests, adjust_p_values_holm([tested.result.p for tested in tests])):
        blocking_reason = _describe_empty_conditions(evaluator, tested)
        if not blocking_reason and tested.prediction.needs_learning:
            blocking_reason = _describe_learning_failure(evaluator, tested, training_table)
        if blocking_reason:
            results.append(replace(tested, p_holm=p_holm, reason=blocking_reason, is_blocked=True))
        else:
            verdict, reason = decide_verdict(tested.prediction, tested.result, p_holm, tested.rows)
            results.append(replace(tested, p_holm=p_holm, verdict=verdict, reason=reason))
    return results


def decide_verdict(
    prediction: Prediction, result: InferenceResult, p_holm: float, rows: pd.DataFrame
) -> tuple[Verdict, str]:
    """Return the verdict and its reason, given the test's `result`, its adjusted p value and its input `rows`."""
    if np.isnan(p_holm):
        return Verdict.INCONCLUSIVE, "It could not be tested."
    direction = DIRECTIONS.get(prediction.relation, 0)
    # A restricted mean understates a difference, so with censored times the interval excludes nothing.
    origin = np.nan if has_censored_times(rows) else result.reference
    low = result.low - origin
    high = result.high - origin
    if prediction.within and (low > prediction.within or high < -prediction.within):
        return Verdict.CONTRADICTED, "The interval lies outside the margin of equivalence."
    if p_holm < ALPHA and direction and result.direction != direction:
        return Verdict.CONTRADICTED, "The reverse is significant."
    min_effect = prediction.smallest_effect
    if min_effect and (direction < 0 or high < min_effect) and (direction > 0 or low > -min_effect):
        return Verdict.CONTRADICTED, f"The interval excludes the smallest effect of interest, {min_effect:g}."
    if p_holm < ALPHA:
        return Verdict.SUPPORTED, ""
    correction = " after Holm's correction" if result.p < ALPHA else ""
    return Verdict.INCONCLUSIVE, f"The test was not significant{correction}."


def _describe_empty_conditions(evaluator: MeasureEvaluator, tested: PredictionResult) -> str:
    """Return a sentence that names the conditions which the test omitted for lack of data, or an empty string."""
    if np.isnan(tested.result.p):
        return ""
    conditions = find_empty_conditions(evaluator, tested.prediction, tested.rows)
    names = map(DisplayNames(evaluator.log).format_condition, conditions)
    return f"No subject has data in {', '.join(names)}." if conditions else ""


def _describe_learning_failure(
    evaluator: MeasureEvaluator, tested: PredictionResult, training_table: pd.DataFrame
) -> str:
    """Return a sentence that names the conditions in which too few subjects learned, or an empty string."""
    rows = tested.rows
    if evaluator.analysis_plan.resolve_measure(tested.prediction.measure)[0].measures_learning:
        # Omitting the subjects without a value would bias their condition towards fast learning.
        groups = rows["value"].notna().groupby([rows["condition"], rows["subject"]]).all().groupby("condition")
        description = "Too few subjects have a value"
    else:
        is_excluded = training_table["subject"].isin(evaluator.log.excluded_subjects)
        included = training_table[training_table["condition"].isin(rows["condition"]) & ~is_excluded]
        groups = included["learned"].astype(bool).groupby(included["condition"])
        description = "Too few subjects learned their training task"
    min_fraction = evaluator.analysis_plan.learned.share - 1e-12
    format_condition = DisplayNames(evaluator.log).format_condition
    failures = [
        f"{passed.sum()} of {len(passed)} in {format_condition(str(name))}"
        for name, passed in groups
        if passed.mean() < min_fraction
    ]
    return f"{description}: {', '.join(failures)}." if failures else ""


def _test_prediction(evaluator: MeasureEvaluator, prediction: Prediction) -> PredictionResult:
    design_index = evaluator.design_index
    if prediction.varied_keys:
        return _test_trend_or_effect(evaluator, prediction)
    terms = design_index.list_contrast_terms(prediction)
    if prediction.correlated_with:
        between_filters = {
            key: match for key, match in prediction.where.items() if design_index.is_between_subjects(key)
        }
        terms.append((1, prediction.correlated_with, between_filters))
    term_values = [evaluator.get_subject_values(name, where) for _, name, where in terms]
    rows = pd.concat(
        [values.table.assign(cell=cell) for cell, (values, _) in enumerate(term_values)], ignore_index=True
    )
    sql = ";\n\n".join(dict.fromkeys(sql for _, sql in term_values))
    names = [
        _describe_term(evaluator, name, values.label, where)
        for (_, name, where), (values, _) in zip(terms, term_values)
    ]
    paired = _is_paired(evaluator, prediction, rows)
    if prediction.correlated_with:
        result = estimate_correlation(rows, paired)
        return PredictionResult(prediction, result, f"the correlation of {names[0]} with {names[1]}", rows, sql)
    if "event" in rows:
        rows["event"] = rows["event"].ne(False)
    table = rows
    bounds = term_values[0][0].bounds
    weights = [weight for weight, _, _ in terms]
    reference = prediction.reference if isinstance(prediction.reference, float) else 0.0
    if prediction.reference == "chance":
        table, reference, bounds = align_chance_levels(rows, bounds)
    test = partial(estimate_weighted_contrast, table, weights, paired=paired, bounds=bounds)
    result = test(reference)
    if np.isnan(reference) and result.n:
        result = replace(result, note="This measure has no chance level. Compare it with a number.")
    elif prediction.within and has_censored_times(rows):
        result = InferenceResult(result.n, note="Censored times cannot be shown to be equivalent.")
    elif weights != [1] and has_censored_times(rows) and (reference or abs(sum(weights)) > 1e-9):
        note = "Censoring shortens the means, so only a difference against 0 can be tested."
        result = InferenceResult(result.n, note=note)
    elif prediction.within:
        result = run_equivalence_test(test, reference, prediction.within)
    if prediction.contrast:
        estimand = "the contrast " + " ".join(f"{weight:+g} × {name}" for weight, name in zip(weights, names))
    elif len(terms) == 2:
        selection = DisplayNames(evaluator.log).describe_selection(terms[1][2]) or "overall"
        estimand = f"the mean {names[0]} minus that {selection}"
    else:
        estimand = f"the {'median' if has_censored_times(rows) else 'mean'} {names[0]}"
    return PredictionResult(prediction, result, estimand, rows, sql)


def _describe_term(evaluator: MeasureEvaluator, reference: str, label: str, where: FilterMapping) -> str:
    """Return a noun phrase for the measure or part `reference`, whose axis label is `label`, in the cells `where`."""
    names = DisplayNames(evaluator.log)
    return (
        f"{names.format_quantity(reference, label, evaluator.analysis_plan)} {names.describe_selection(where)}".strip()
    )


def _is_paired(evaluator: MeasureEvaluator, prediction: Prediction, rows: pd.DataFrame) -> bool:
    return prediction.paired and can_pair(evaluator.design_index, rows["condition"].unique())


def _test_trend_or_effect(evaluator: MeasureEvaluator, prediction: Prediction) -> PredictionResult:
    """Test a linear trend over one key, or the main effect or interaction of `depends_on`."""
    keys = prediction.varied_keys
    measure = evaluator.analysis_plan.resolve_measure(prediction.measure)[0]
    values, sql = evaluator.get_subject_values(prediction.measure, prediction.where, keys)
    rows = values.table
    levels = [evaluator.sort_levels(measure, key, rows[key]) for key in keys]
    name = _describe_term(evaluator, prediction.measure, values.label, prediction.where)
    names = DisplayNames(evaluator.log)
    level_names = [names.rename_levels(pd.DataFrame({key: labels}))[key].tolist() for key, labels in zip(keys, levels)]
    counts = [len(labels) for labels in levels]
    paired = _is_paired(evaluator, prediction, rows)
    if prediction.depends_on:
        effect = "effect" if len(keys) == 1 else "interaction"
        estimand = f"the {effect} of {format_list(map(names.format_key, keys))} on {name}"
        if set(counts) == {2}:
            estimand += f", as {' by '.join(' minus '.join(labels) for labels in level_names)},"
    else:
        estimand = f"the slope of {name} for each step of {names.format_key(keys[0])}"
        if levels[0]:
            estimand += f" ({', '.join(level_names[0])})"
    if min(counts) < 2 or any(
        has_missing_level(evaluator.log, measure, prediction.where, key, labels) for key, labels in zip(keys, levels)
    ):
        result = replace(NO_DATA_RESULT, note="Some levels have no data.") if len(rows) else NO_DATA_RESULT
        return PredictionResult(prediction, result, estimand, rows, sql)
    codes = [pd.Categorical(rows[key], labels).codes for key, labels in zip(keys, levels)]
    rows = rows.assign(cell=np.ravel_multi_index(codes, counts))
    steps = np.arange(counts[0]) - (counts[0] - 1) / 2
    if prediction.depends_on:
        result = estimate_factorial_effect(rows, counts, paired, values.bounds)
    else:
        result = estimate_weighted_contrast(rows, (steps / (steps @ steps)).tolist(), 0, paired, values.bounds)
    return PredictionResult(prediction, result, estimand, rows, sql)
