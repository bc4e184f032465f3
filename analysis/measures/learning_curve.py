"""Learning curves: accuracy against learning trials, from the trials themselves or from probes."""

from functools import partial

import numpy as np
import pandas as pd

from wuglab.analysis.data.columns import to_float_array
from wuglab.analysis.data.display_names import DisplayNames
from wuglab.analysis.data.sql_builder import build_row_query
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.data.trial_table import TrialTable
from wuglab.analysis.measure_result import FigureSpec, MeasureResult, SubjectValues, TimeSeries
from wuglab.analysis.measures.clocks import CLOCK_LABELS
from wuglab.analysis.plotting import figures
from wuglab.analysis.stats.curve_fitting import MIN_RISE_FOR_ASYMPTOTE, evaluate_curve, fit_curve
from wuglab.protocols.models import measures as models

TARGET_BIN_COUNT = 60
MIN_BIN_WIDTH = 10
INITIAL_BIN_WIDTH = 200


def compute_learning_curve(log: StudyLog, measure: models.LearningCurve) -> MeasureResult:
    """Fit a curve to each subject's accuracy, and return its `midpoint`, `rate` and `asymptote`."""
    probe_clock = log.get_probe_clock(measure)
    fit_rows = []
    point_tables = []
    for subject, trials in log.iterate_trials(measure):
        for cell, cell_trials in trials.select_answerable().group_by(measure.by):
            if not len(cell_trials):
                continue
            trial_times, bins = _assign_bins(cell_trials, probe_clock, measure.clock)
            trial_counts = np.bincount(bins)
            bin_times = np.bincount(bins, trial_times) / trial_counts
            correct_counts = np.bincount(bins, cell_trials.get_raw_column("correct"))
            chance = cell_trials.chance_accuracy
            fit = fit_curve(measure.family, bin_times, correct_counts, trial_counts, chance)
            rate = np.nan if fit.is_step else fit.rate
            fit_rows.append({"subject": subject, **cell, **vars(fit), "floor": chance, "rate": rate})
            plotted_sums = correct_counts
            if measure.show == "score":
                plotted_sums = np.bincount(bins, to_float_array(cell_trials.get_column("score")))
            points = {
                "clock": bin_times,
                "value": plotted_sums / trial_counts,
                "accuracy": correct_counts / trial_counts,
                "fitted": evaluate_curve(measure.family, bin_times, fit, chance),
            }
            point_tables.append(pd.DataFrame({"subject": subject, **cell, **points}))
    fits = pd.DataFrame(fit_rows, columns=["subject", *measure.by, "midpoint", "rate", "asymptote", "note", "floor"])

    rate_label = "Exponent" if measure.family == "power" else "Rate (per 1,000 trials)"
    parts = {
        "midpoint": _extract_parameter(fits, measure.by, "midpoint", "Midpoint (trials)"),
        "rate": _extract_parameter(fits, measure.by, "rate", rate_label),
        "asymptote": _extract_parameter(fits, measure.by, "asymptote", "Asymptote", upper_bound=1),
    }
    method_text = (
        f"A curve of the {measure.family} family, with its floor at chance, was fitted by maximum likelihood to each "
        f"subject's accuracy {'in each probe' if probe_clock else 'in bins of consecutive trials'}. The asymptote was "
        f"estimated where the curve had made {MIN_RISE_FOR_ASYMPTOTE:.0%} of its rise, and otherwise held at 1."
    )
    columns = ["t.due" if probe_clock == "due" else "t.trained", "t.correct AS hit"]
    sql = build_row_query(log, measure, columns, "t.correct IS NOT NULL")
    if not point_tables:
        return MeasureResult(parts, method_text, sql)

    table = pd.concat(point_tables, ignore_index=True)
    mean_chance = float(fits["floor"].mean())
    trial_clock = "due" if measure.clock == "phase" else "trained_before"
    clock_label = CLOCK_LABELS[probe_clock or trial_clock]
    if measure.show == "score":
        time_series = TimeSeries(table, "Score", clock_label, measure.by, 20 * mean_chance - 10, (-10, 10))
    else:
        time_series = TimeSeries(table, "Accuracy", clock_label, measure.by, mean_chance, (0, 1))
    if measure.by:
        return MeasureResult(parts, method_text, sql, time_series)
    names = DisplayNames(log)
    condition_names = {subject: names.format_condition(name) for subject, name in log.subject_conditions.items()}
    figure = FigureSpec(
        f"Each subject's accuracy and its fitted {measure.family} curve. A subject with no fit has points alone.",
        partial(figures.plot_curve_fits, table, condition_names, clock_label),
    )
    return MeasureResult(parts, method_text, sql, time_series, figures=[figure])


def _extract_parameter(
    fits: pd.DataFrame, by: list[str], parameter: str, label: str, upper_bound: float | None = None
) -> SubjectValues:
    table = fits[["subject", *by, parameter, "note"]].rename(columns={parameter: "value"})
    default_note = "rose too suddenly to time" if parameter == "rate" else "stopped before it levelled off"
    needs_note = table["value"].isna() & table["note"].isna()
    return SubjectValues(table.assign(note=table["note"].mask(needs_note, default_note)), label, by, (0, upper_bound))


def _assign_bins(trials: TrialTable, probe_clock: str | None, clock: str) -> tuple[np.ndarray, np.ndarray]:
    """Return each trial's time and bin index, both of shape (len(trials),). Each probe is one bin."""
    if probe_clock:
        times = trials.get_block_column(probe_clock).astype(float)
        return times, pd.factorize(times, sort=True)[0]
    origin = trials.select_rows([0]).get_block_column("trained_before")[0] if clock == "phase" else 0
    max_width = max(len(trials) // TARGET_BIN_COUNT, MIN_BIN_WIDTH)
    bin_starts = [0]
    while True:
        # In a long run the first bins are narrower, or an early rise would fall inside one of them.
        width = min(max(INITIAL_BIN_WIDTH, bin_starts[-1] // 10), max_width)
        next_start = bin_starts[-1] + width
        if next_start > len(trials) - min(max_width, next_start) // 2:
            break
        bin_starts.append(next_start)
    bins = np.repeat(np.arange(len(bin_starts)), np.diff([*bin_starts, len(trials)]))
    return trials.get_raw_column("trained") + 1.0 - origin, bins
