"""A psychometric function for each subject: its threshold, slope and lapse rate."""

from functools import partial

import numpy as np
import pandas as pd

from wuglab.analysis.data.columns import to_float_array
from wuglab.analysis.data.sql_builder import build_column_expression, build_grouped_query, build_in_clause
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.data.trial_table import TrialTable
from wuglab.analysis.measure_result import FigureSpec, MeasureResult, SubjectValues
from wuglab.analysis.measures.trial_selection import TrialSelection
from wuglab.analysis.plotting.psychometric import PsychometricCurve, plot_psychometric_curves
from wuglab.analysis.stats.psychometric_fitting import DEPENDENCE_ALPHA, PsychometricFit, fit_psychometric_function
from wuglab.protocols.models.psychophysics_measures import Psychometric

_CURVE_POINT_COUNT = 100
_COUNT_COLUMNS = ["level", "positives", "responses"]


def compute_psychometric_function(log: StudyLog, measure: Psychometric) -> MeasureResult:
    """Return `threshold`, `slope` and `lapse_rate`. A trial that timed out is not counted."""
    selection = TrialSelection(log, measure)
    is_logarithmic = measure.axis == "log"
    fit_rows = []
    count_rows = []
    curves = []
    for keys, trials in selection.iterate_cells():
        if trials is None:
            fit_rows.append(keys | {"note": selection.missing_probe_note})
            continue
        trials = _select_counted_trials(measure, trials)
        counts = _count_responses(measure, trials)
        count_rows += [keys | row for row in counts.to_dict("records")]
        levels, positive_counts, response_counts = counts.to_numpy(float).T
        axis_values = np.log10(levels) if is_logarithmic else levels
        fit = _fit_cell(measure, trials, axis_values, positive_counts, response_counts)
        fit_rows.append(keys | vars(fit) | {"threshold": 10**fit.threshold if is_logarithmic else fit.threshold})
        if len(levels):
            curve_values = np.linspace(axis_values[0], axis_values[-1], _CURVE_POINT_COUNT)
            labels = [f"{key} {keys[key]}" for key in measure.by]
            if log.design_index.factors:
                labels.insert(0, log.subject_conditions[int(keys["subject"])])
            curves.append(
                PsychometricCurve(
                    panel_title=", ".join(labels),
                    levels=levels,
                    proportions=positive_counts / response_counts,
                    response_counts=response_counts,
                    curve_levels=10**curve_values if is_logarithmic else curve_values,
                    curve_proportions=fit.evaluate(measure.family, curve_values),
                )
            )
    key_columns = ["subject", *measure.by]
    fits = pd.DataFrame(fit_rows, columns=[*key_columns, *measure.parts, "note"])
    part_labels = {
        "threshold": f"Threshold ({measure.over})",
        "slope": f"Slope (per {'log₁₀ ' if is_logarithmic else ''}unit of {measure.over})",
        "lapse_rate": "Lapse rate",
    }
    parts = {}
    for part, label in part_labels.items():
        values = fits[key_columns].assign(value=fits[part], note=fits["note"].where(fits[part].isna()))
        parts[part] = SubjectValues(values, label, measure.by, (0, 1) if part == "lapse_rate" else (None, None))
    quantity = f"proportion of {' or '.join(measure.response)}" if measure.response else "accuracy"
    figure = FigureSpec(
        f"Each subject's {quantity} and its fitted function. A dot's area grows with its trials, and a subject with "
        "no fit has dots alone.",
        partial(plot_psychometric_curves, curves, measure.over, quantity[0].upper() + quantity[1:], is_logarithmic),
    )
    return MeasureResult(
        parts,
        method_text=_describe_method(measure, quantity) + selection.describe(),
        sql=_build_query(selection, measure),
        tables={"Counts by level": pd.DataFrame(count_rows, columns=[*key_columns, *_COUNT_COLUMNS])},
        figures=[figure] if curves else [],
        at=selection.target_time,
    )


def _select_counted_trials(measure: Psychometric, trials: TrialTable) -> TrialTable:
    levels = to_float_array(trials.get_column(measure.over))
    has_level = levels > 0 if measure.axis == "log" else ~np.isnan(levels)
    return trials.select_rows(has_level & (trials.get_raw_column("choice") >= 0))


def _count_responses(measure: Psychometric, trials: TrialTable) -> pd.DataFrame:
    """Return the `_COUNT_COLUMNS` of each level of `trials`, in increasing order."""
    if measure.response:
        is_positive = pd.Series(trials.get_column("choice")).isin(measure.response)
    else:
        is_positive = pd.Series(trials.get_raw_column("correct") == 1)
    counts = is_positive.groupby(to_float_array(trials.get_column(measure.over))).agg(["sum", "size"])
    return counts.reset_index().set_axis(_COUNT_COLUMNS, axis=1)


def _fit_cell(
    measure: Psychometric,
    trials: TrialTable,
    levels: np.ndarray,
    positive_counts: np.ndarray,
    response_counts: np.ndarray,
) -> PsychometricFit:
    if not len(trials):
        return PsychometricFit(note="no trial counted")
    guess_rate = None
    if not measure.response:
        if len(np.unique(trials.get_item_column("options"))) > 1:
            return PsychometricFit(note="chance differs between its trials; group them with by")
        guess_rate = trials.chance_accuracy
    return fit_psychometric_function(
        levels, positive_counts, response_counts, guess_rate, measure.family, measure.max_lapse_rate
    )


def _build_query(selection: TrialSelection, measure: Psychometric) -> str:
    level = build_column_expression(selection.log, measure, measure.over)
    outcome = f"t.choice {build_in_clause(measure.response)}" if measure.response else "t.correct"
    # A comparison with a REAL converts only text that is a number, so `level` is NULL for any other text.
    numeric_level = f"CASE WHEN CAST({level} AS REAL) = {level} THEN CAST({level} AS REAL) END"
    row_query, rank_predicate = selection.build_query(
        [f"{numeric_level} AS level", f"{outcome} AS _is_positive", "t.timed_out AS _missed"]
    )
    predicates = ["NOT _missed", "level > 0" if measure.axis == "log" else "level IS NOT NULL", rank_predicate]
    return build_grouped_query(
        row_query,
        [*measure.by, "level"],
        "sum(_is_positive) AS positives, count(*) AS responses",
        " AND ".join(filter(None, predicates)),
    )


def _describe_method(measure: Psychometric, quantity: str) -> str:
    axis = f"the logarithm of {measure.over}" if measure.axis == "log" else measure.over
    lower_asymptote = "equal to the lapse rate" if measure.response else "at chance"
    return (
        f"A cumulative {measure.family} function of {axis} was fitted to each subject's {quantity} by maximum "
        f"likelihood, with a lapse rate of at most {measure.max_lapse_rate:g} (Wichmann and Hill, 2001) and its lower "
        f"asymptote {lower_asymptote}. The threshold and slope were taken halfway between the asymptotes. A subject "
        f"had no fit if its threshold was outside the levels tested, or if a likelihood-ratio test did not reject a "
        f"constant rate at p < {DEPENDENCE_ALPHA:g}. Time-outs were not counted."
    )
