"""The maximum-likelihood psychometric function with a bounded lapse rate (Wichmann and Hill, 2001)."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, ndtr, xlog1py, xlogy
from scipy.stats import chi2

MIN_LEVEL_COUNT = 3
DEPENDENCE_ALPHA = 0.01
"""A fit is reported only if a likelihood-ratio test prefers it to a constant rate at this level."""

type Family = Literal["normal", "logistic"]

_SIGMOIDS = {"normal": ndtr, "logistic": expit}
_CENTRAL_DENSITIES = {"normal": 1 / np.sqrt(2 * np.pi), "logistic": 0.25}
_SATURATION = 0.01  # a level this close to either end of the rise says nothing about the slope
_MAX_START_COUNT = 25


@dataclass(frozen=True)
class PsychometricFit:
    """P(x) = lower + (1 - lower - lapse_rate) * F(steepness * (x - threshold)). An unidentified value is NaN."""

    threshold: float = np.nan
    """The level halfway between the asymptotes."""
    slope: float = np.nan
    """dP/dx at the threshold."""
    lapse_rate: float = np.nan
    lower_asymptote: float = np.nan
    steepness: float = np.nan
    note: str | None = None
    """Why a value is NaN."""

    def evaluate(self, family: Family, levels: np.ndarray) -> np.ndarray:
        """Return P at `levels`, in their shape."""
        rise = _SIGMOIDS[family](self.steepness * (levels - self.threshold))
        return self.lower_asymptote + (1 - self.lower_asymptote - self.lapse_rate) * rise


def fit_psychometric_function(
    levels: np.ndarray,
    positive_counts: np.ndarray,
    response_counts: np.ndarray,
    guess_rate: float | None,
    family: Family = "normal",
    max_lapse_rate: float = 0.06,
) -> PsychometricFit:
    """Fit a rising or falling sigmoid to binomial counts.

    Args:
        levels: (levels,) distinct stimulus levels, in increasing order.
        positive_counts: (levels,) correct responses, or responses of the fitted kind.
        response_counts: (levels,) all responses.
        guess_rate: The fixed lower asymptote. None makes it equal to the lapse rate.
        family: The cumulative distribution F.
        max_lapse_rate: The upper bound on the lapse rate.
    """
    if len(levels) < MIN_LEVEL_COUNT:
        return PsychometricFit(note=f"fewer than {MIN_LEVEL_COUNT} levels")
    level_range = levels[-1] - levels[0]
    negative_counts = response_counts - positive_counts

    def compute_cost(probabilities: np.ndarray) -> float:
        probabilities = probabilities.clip(1e-12, 1 - 1e-12)
        return -float(np.sum(xlogy(positive_counts, probabilities) + xlog1py(negative_counts, -probabilities)))

    def create_fit(parameters: np.ndarray, direction: int) -> PsychometricFit:
        """`parameters` are the threshold and the log of the steepness, in units of the range, and the lapse rate."""
        lapse_rate = float(parameters[2])
        lower_asymptote = lapse_rate if guess_rate is None else guess_rate
        steepness = float(direction * np.exp(parameters[1]) / level_range)
        slope = steepness * _CENTRAL_DENSITIES[family] * (1 - lower_asymptote - lapse_rate)
        threshold = float(levels[0] + parameters[0] * level_range)
        return PsychometricFit(threshold, slope, lapse_rate, lower_asymptote, steepness)

    def compute_fit_cost(parameters: np.ndarray, direction: int) -> float:
        return compute_cost(create_fit(parameters, direction).evaluate(family, levels))

    # The likelihood has local optima, so the optimiser starts from the best threshold at each of several steepnesses.
    start_thresholds = (np.quantile(levels, np.linspace(0, 1, _MAX_START_COUNT)) - levels[0]) / level_range
    max_log_steepness = np.log(40 * level_range / np.diff(levels).min())
    bounds = [(-2, 3), (-2, max_log_steepness), (0, max_lapse_rate)]
    solutions = []
    for log_steepness in np.linspace(1, max_log_steepness - 2, 4):
        starts = [
            (np.array([threshold, log_steepness, max_lapse_rate / 3]), direction)
            for threshold in start_thresholds
            for direction in (1, -1)
        ]
        start, direction = min(starts, key=lambda start: compute_fit_cost(*start))
        solution = minimize(compute_fit_cost, start, (direction,), "Nelder-Mead", bounds=bounds, tol=1e-7)
        solutions.append((solution.fun, create_fit(solution.x, direction)))
    cost, fit = min(solutions, key=lambda solution: solution[0])

    constant_cost = compute_cost(np.array(positive_counts.sum() / response_counts.sum()))
    if chi2.sf(2 * (constant_cost - cost), 2) > DEPENDENCE_ALPHA:
        return PsychometricFit(note="no detectable change with the level")
    if not levels[0] <= fit.threshold <= levels[-1]:
        return PsychometricFit(note="the threshold is outside the levels tested")
    rise = _SIGMOIDS[family](fit.steepness * (levels - fit.threshold))
    rising_level_count = np.count_nonzero(abs(rise - 0.5) < 0.5 - _SATURATION)
    if rising_level_count == 0:
        # Every threshold between the two adjacent levels fits equally well.
        upper_index = np.searchsorted(levels, fit.threshold)
        fit = replace(fit, threshold=float(levels[upper_index - 1 : upper_index + 1].mean()))
    if rising_level_count < 2:
        return replace(fit, slope=np.nan, note="too steep for these levels to give a slope")
    return fit
