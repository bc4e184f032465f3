"""Describes the statistical methods that a report's results used, and no others."""

from collections.abc import Iterable, Sequence

import pandas as pd

from wuglab.analysis.hypotheses.prediction_tests import PredictionResult
from wuglab.analysis.hypotheses.study_analysis import StudyAnalysis
from wuglab.analysis.report_model import ReportSection
from wuglab.analysis.stats.contrasts import INCOMPLETE_REPLICATES, has_censored_times
from wuglab.analysis.stats.inference import Bounds, is_constant
from wuglab.analysis.stats.result import InferenceMethod

METHOD_SENTENCES = {
    InferenceMethod.KORN_GRAUBARD: (
        "A mean on a bounded scale had the interval of Korn and Graubard (1998), and any test inverted that interval."
    ),
    InferenceMethod.LOG_MEAN_T: (
        "A mean on a positive scale had a t interval, and any test, on its logarithm (McCullagh & Nelder, 1989)."
    ),
    InferenceMethod.T: "A mean on an unbounded scale, or a pooled mean, had Student's t interval and test.",
    InferenceMethod.PAIRED_T: (
        "Values from one subject, or from the subjects of one replicate, were compared by paired t tests. Their "
        "effect size, dz, is the mean difference over its standard deviation."
    ),
    InferenceMethod.WELCH_T: "Independent groups were compared by the t test of Welch (1947).",
    InferenceMethod.JACKKNIFE_T: "Incomplete replicates were retained by a delete-one jackknife over replicates.",
    InferenceMethod.ITEM_T: (
        "A frozen model has no variance across subjects, so its intervals and tests treated the items as the random "
        "sample, and apply only to that model."
    ),
    InferenceMethod.MIN_F_T: (
        "Where subjects and items were both treated as random, their variances were combined as in the min F′ of "
        "Clark (1973), which is reported as t for a contrast."
    ),
    InferenceMethod.F: (
        "F tests used the degrees of freedom of Box (1954), which for repeated measures are the Greenhouse-Geisser "
        "correction."
    ),
    InferenceMethod.SPEARMAN: (
        "Correlations across subjects were Spearman's, with a permutation test and an interval after Bonett and Wright "
        "(2000) whose critical value came from the same permutations."
    ),
    InferenceMethod.SIGN: "A sign test was used for a median, or where the subjects did not vary.",
    InferenceMethod.EXACT: "Two groups within which no subject differed were compared by an exact permutation test.",
}
"""The sentence that is printed if a result used the method."""
_CONTRAST_METHODS = (InferenceMethod.PAIRED_T, InferenceMethod.WELCH_T, InferenceMethod.JACKKNIFE_T)
_ITEM_NOTE_PHRASES = {InferenceMethod.ITEM_T: "only to the frozen models", InferenceMethod.MIN_F_T: "min F′"}
_EQUIVALENCE_PREFIX = "two one-sided "


def describe_statistics(analyses: Sequence[StudyAnalysis], sections: Iterable[ReportSection]) -> list[str]:
    """Return the paragraphs on inference for `analyses`, whose results are the tables of `sections`."""
    tables = [table.rows for section in sections for table in section.tables]
    tested = [(analysis, result) for analysis in analyses for result in analysis.prediction_results]
    test_names = _collect_values(tables, "test")
    methods = {name.removeprefix(_EQUIVALENCE_PREFIX) for name in test_names}
    results = [analysis.evaluator.evaluate_measure(m) for analysis in analyses for m in analysis.measures.values()]
    parts = [values for result in results for values in result.parts.values() if values.table["value"].notna().any()]
    has_intervals = any(table["low"].notna().any() for table in tables if "low" in table)
    if has_intervals:
        methods |= {_select_interval_method(values.bounds) for values in parts if "event" not in values.table}
        methods |= {_select_interval_method(result.time_series.bounds) for result in results if result.time_series}
    notes = " ".join(_collect_values(tables, "note"))
    item_methods = {method for method, phrase in _ITEM_NOTE_PHRASES.items() if phrase in notes}
    methods |= item_methods
    if INCOMPLETE_REPLICATES in notes:
        methods.add(InferenceMethod.JACKKNIFE_T)

    unit = "" if item_methods else ", and the subject was the unit of inference"
    sentences = [f"Each measure was computed for each subject{unit}."]
    if has_intervals or test_names:
        sentences.append("Confidence intervals are 95%, and tests are two-sided.")
    sentences += [sentence for method, sentence in METHOD_SENTENCES.items() if method in methods]
    if any(map(_has_varying_chance, analyses)):
        sentences.append(
            "Where the chance level differed between subjects, each value was shifted to the mean chance level, and "
            "the mean had a t interval and test whatever its scale."
        )
    if any(_is_adjusted_for_skew(analysis, result) for analysis, result in tested):
        sentences.append(
            "On a bounded or positive scale, the interval of a contrast was widened by the ratio of its cells' own "
            "intervals to their t intervals; of a difference, only the limit farther from zero."
        )
    if any("event" in values.table for values in parts):
        sentences.append(
            "Times were summarised by the median of the Kaplan and Meier (1958) estimate, which retains censored "
            "subjects, with the interval that inverts the sign test."
        )
    if any(has_censored_times(x.rows) and x.result.test in (*_CONTRAST_METHODS, InferenceMethod.F) for _, x in tested):
        sentences.append(
            "Censored times were compared by restricted means, from pseudo-values (Andersen et al., 2004)."
        )
    if any(name.startswith(_EQUIVALENCE_PREFIX) for name in test_names):
        sentences.append("Equivalence was tested by two one-sided tests at α = .025 each (Schuirmann, 1987).")
    verdict_rule = [_describe_verdict_rule([result for _, result in tested])] if tested else []
    return [" ".join(sentences), *verdict_rule]


def _collect_values(tables: list[pd.DataFrame], column: str) -> set[str]:
    return {str(value) for table in tables if column in table for value in table[column].dropna() if value}


def _select_interval_method(bounds: Bounds) -> InferenceMethod:
    floor, ceiling = bounds
    if floor is None:
        return InferenceMethod.T
    return InferenceMethod.LOG_MEAN_T if ceiling is None else InferenceMethod.KORN_GRAUBARD


def _has_varying_chance(analysis: StudyAnalysis) -> bool:
    """Return whether the chance level differs between the subjects of any condition and cell of a measure."""
    evaluator = analysis.evaluator
    for measure in analysis.measures.values():
        for values in evaluator.evaluate_measure(measure).parts.values():
            if "chance" not in values.table:
                continue
            rows = values.table.dropna(subset=["value", "chance"])
            keys = [rows["subject"].map(evaluator.log.subject_conditions), *(key for key in values.by if key in rows)]
            if not all(is_constant(cell["chance"].to_numpy(float)) for _, cell in rows.groupby(keys, observed=True)):
                return True
    return False


def _is_adjusted_for_skew(analysis: StudyAnalysis, tested: PredictionResult) -> bool:
    if tested.result.test not in _CONTRAST_METHODS or has_censored_times(tested.rows):
        return False
    measure, part = analysis.analysis_plan.resolve_measure(tested.prediction.measure)
    return analysis.evaluator.evaluate_measure(measure).parts[part].bounds[0] is not None


def _describe_verdict_rule(results: list[PredictionResult]) -> str:
    correction = " after the correction of Holm (1979) over all predictions" if len(results) > 1 else ""
    contradictions = ["the reverse effect was significant"]
    if any(result.prediction.smallest_effect for result in results):
        contradictions.append("the interval excluded the declared smallest effect of interest")
    if any(result.prediction.within for result in results):
        contradictions.append("the interval lay outside the margin of equivalence")
    return (
        f"A prediction was supported if its test was significant at α = .05{correction}. It was contradicted if "
        f"{' or '.join(contradictions)}, and was otherwise inconclusive. The tests reported with each measure are "
        "not corrected."
    )
