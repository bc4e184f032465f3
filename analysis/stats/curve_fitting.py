"""Fitting one subject's learning curve to binned trials, by maximum likelihood with the floor at chance."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares
from scipy.special import bdtrc, expit, xlogy

MIN_RISE_FOR_ASYMPTOTE = 0.95
"""How far through its rise a curve must get before the data identify its asymptote."""


@dataclass(frozen=True)
class CurveFit:
    midpoint: float = np.nan
    """Trials until halfway from the floor to the asymptote."""
    rate: float = np.nan
    """For each 1,000 trials; or the exponent, in the power family."""
    asymptote: float = np.nan
    """NaN where the data do not identify it, and it was held at 1."""
    note: str | None = None
    """Why there is no fit."""
    is_step: bool = False
    """Whether it rose between two points, so that `rate` is only a lower limit."""


def compute_rise_fraction(family: str, x: np.ndarray, midpoint: float, rate: float) -> np.ndarray:
    """Return the fraction of the rise from floor to asymptote at each `x`, from 0 to 1."""
    if family == "logistic":
        return expit(rate / 1000 * (x - midpoint))
    return -np.expm1(-rate / 1000 * x) if family == "exponential" else 1 - (1 + x) ** -rate


def evaluate_curve(family: str, x: np.ndarray, fit: CurveFit, chance: float) -> np.ndarray:
    asymptote = 1 if np.isnan(fit.asymptote) else fit.asymptote
    return chance + (asymptote - chance) * compute_rise_fraction(family, x, fit.midpoint, fit.rate)


def fit_curve(
    family: str, x: np.ndarray, correct_counts: np.ndarray, trial_counts: np.ndarray, chance: float
) -> CurveFit:
    """Fit a learning curve. A subject that never rose above chance, or began at its best, gets a fit with a `note`.

    Args:
        family: `logistic`, `exponential` or `power`.
        x: Each bin's position in learning trials, shape (bins,), increasing.
        correct_counts: Correct trials in each bin, shape (bins,).
        trial_counts: All trials in each bin, shape (bins,).
        chance: The accuracy at which the floor is fixed.
    """
    if len(x) < 4 or x[-1] <= 0:
        return CurveFit(note="too few points to fit")
    late_bins = slice(-max(len(x) // 4, 1), None)
    if chance >= 1 or bdtrc(correct_counts[late_bins].sum() - 1, int(trial_counts[late_bins].sum()), chance) > 0.001:
        return CurveFit(note="never learned")
    accuracies = correct_counts / trial_counts
    span = float(x[-1])
    final_accuracy = correct_counts[late_bins].sum() / trial_counts[late_bins].sum()
    if correct_counts[0] == trial_counts[0] and accuracies[:2].min() >= final_accuracy - 0.01:
        return CurveFit(note="at its best from the start")

    def unpack_parameters(parameters: np.ndarray, has_free_asymptote: bool) -> CurveFit:
        midpoint = float(np.exp(parameters[0])) * span
        rates = {"exponential": 1000 * np.log(2) / midpoint, "power": np.log(2) / np.log1p(midpoint)}
        rate = rates[family] if family in rates else 1000 * np.exp(parameters[1]) / span
        return CurveFit(midpoint, float(rate), float(parameters[-1]) if has_free_asymptote else np.nan)

    def compute_deviance_residuals(parameters: np.ndarray, has_free_asymptote: bool) -> np.ndarray:
        expected = np.clip(
            evaluate_curve(family, x, unpack_parameters(parameters, has_free_asymptote), chance), 1e-6, 1 - 1e-6
        )
        half_deviances = xlogy(correct_counts, accuracies / expected) + xlogy(
            trial_counts - correct_counts, (1 - accuracies) / (1 - expected)
        )
        return np.sign(accuracies - expected) * np.sqrt(2 * np.maximum(half_deviances, 0))

    # The area above the curve gives a midpoint to start from that one noisy bin cannot upset.
    initial_log_midpoint = np.log(
        np.clip(
            np.average((final_accuracy - accuracies) / (final_accuracy - chance), weights=trial_counts), 0.002, 0.95
        )
    )
    # A rise from 10% to 90% between two points is the steepest that the data can tell from a step.
    max_log_rate = np.log(
        2 * np.log(9) * span / max(np.interp(np.exp(initial_log_midpoint) * span, x[1:], np.diff(x)), 1)
    )
    # Each parameter's initial value, lower bound and upper bound.
    parameter_ranges = [(initial_log_midpoint, -14.0, 3.0)]
    if family == "logistic":
        parameter_ranges.append((min(np.log(5) - initial_log_midpoint, max_log_rate - 0.5), -3.0, max_log_rate))
    asymptote_range = (np.clip(final_accuracy, chance + 1e-3, 1 - 1e-3), chance, 1.0)
    for has_free_asymptote in True, False:
        parameters, low, high = (
            zip(*parameter_ranges, asymptote_range) if has_free_asymptote else zip(*parameter_ranges)
        )
        solution = least_squares(
            compute_deviance_residuals, parameters, bounds=(low, high), args=(has_free_asymptote,), max_nfev=200
        )
        fit = unpack_parameters(solution.x, has_free_asymptote)
        if not has_free_asymptote or (
            solution.success
            and compute_rise_fraction(family, x[-1:], fit.midpoint, fit.rate)[0] >= MIN_RISE_FOR_ASYMPTOTE
        ):
            break
    if not solution.success:
        return CurveFit(note="the fit did not converge")
    if fit.midpoint > span:
        return CurveFit(note="stopped before its midpoint")
    if fit.midpoint < max(x[0], span / 1000) / 2:
        return CurveFit(note="past its midpoint before the first point")
    return replace(fit, is_step=family == "logistic" and bool(solution.x[1] > max_log_rate - 0.01))
