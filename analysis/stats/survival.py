"""Estimators for right-censored times. `times` and `event` have shape (subjects,); `event` is False where censored."""

from dataclasses import replace

import numpy as np
from scipy.special import bdtr
from statsmodels.duration.survfunc import SurvfuncRight

from wuglab.analysis.stats.inference import NO_DATA_RESULT, SINGLE_SUBJECT_NOTE, compute_sign_test_p
from wuglab.analysis.stats.result import InferenceMethod, InferenceResult
from wuglab.protocols.models.predictions import ALPHA

ALL_CENSORED_NOTE = "Every subject was censored, so the times are known only to exceed where each stopped."


def fit_kaplan_meier(times: np.ndarray, event: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the event times and the survival probability after each (Kaplan and Meier, 1958)."""
    if not event.any():
        return np.zeros(0), np.zeros(0)
    fitted = SurvfuncRight(times, event.astype(int))
    return fitted.surv_times, np.asarray(fitted.surv_prob)


def compute_median_time(times: np.ndarray, event: np.ndarray) -> float | None:
    """Return the first time at which survival is at most one half, or None if it never is."""
    event_times, survival = fit_kaplan_meier(times, event)
    late_times = event_times[survival <= 0.5 + 1e-12]
    return float(late_times[0]) if len(late_times) else None


def estimate_median(times: np.ndarray, event: np.ndarray, reference: float = np.nan) -> InferenceResult:
    """Estimate the Kaplan-Meier median, with the sign test and the interval that inverts it. A limit may be NaN."""
    n = len(times)
    if not n:
        return NO_DATA_RESULT
    median = compute_median_time(times, event)
    result = InferenceResult(n, np.nan if median is None else median, reference=reference)
    tail_count = int(np.sum(bdtr(np.arange(n), n, 0.5) <= ALPHA / 2))
    # A time that is censored at the reference is known to exceed it.
    lower_bounds = np.where(~event & (times == reference), np.nextafter(reference, np.inf), times)
    if tail_count:
        high = np.sort(np.where(event, times, np.inf))[-tail_count]
        result = replace(result, low=np.sort(lower_bounds)[tail_count - 1], high=high if np.isfinite(high) else np.nan)
    if n > 1 and not np.isnan(reference):
        above = int(np.sum(lower_bounds > reference))
        below = int(np.sum(event & (times < reference)))
        p = compute_sign_test_p(above, below, n - above - below)
        result = replace(result, test=InferenceMethod.SIGN, statistic=above - below, p=p)
    notes = [
        (not event.any(), ALL_CENSORED_NOTE),
        (n == 1, SINGLE_SUBJECT_NOTE),
        (median is None, "More than half were censored, so the median was not reached."),
        (not tail_count, "A median's interval needs six subjects."),
        (np.isnan(result.high), "Censoring leaves the interval open above."),
    ]
    return replace(result, note=next((note for applies, note in notes if applies), ""))


def _compute_restricted_mean(times: np.ndarray, event: np.ndarray, horizon: float) -> float:
    event_times, survival = fit_kaplan_meier(times, event)
    return float(np.diff(np.minimum([0, *event_times, horizon], horizon)) @ [1, *survival])


def compute_pseudo_values(times: np.ndarray, event: np.ndarray, horizon: float) -> np.ndarray:
    """Return each subject's pseudo-value for the mean time restricted to `horizon` (Andersen et al., 2004)."""
    if (event | (times >= horizon)).all():
        return np.minimum(times, horizon)
    n = len(times)
    deleted_means = [
        _compute_restricted_mean(np.delete(times, index), np.delete(event, index), horizon) for index in range(n)
    ]
    return n * _compute_restricted_mean(times, event, horizon) - (n - 1) * np.array(deleted_means)


def compute_logrank_scores(times: np.ndarray, event: np.ndarray) -> np.ndarray:
    """Return each subject's log-rank score: the cumulative hazard at its time, less its event indicator."""
    distinct_times, time_indices = np.unique(times, return_inverse=True)
    at_risk_counts = np.cumsum(np.bincount(time_indices)[::-1])[::-1]
    cumulative_hazard = np.cumsum(np.bincount(time_indices, event, len(distinct_times)) / at_risk_counts)
    return np.asarray(cumulative_hazard[time_indices] - event, dtype=float).reshape(len(times))
