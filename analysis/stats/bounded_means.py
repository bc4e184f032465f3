"""Intervals and tests for the mean of a bounded or positive quantity. Each test is the inversion of its interval."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc, betaincinv, ndtri, stdtr, stdtrit

from wuglab.analysis.stats.result import InferenceMethod, InferenceResult
from wuglab.protocols.models.predictions import ALPHA

MIN_P = 1e-30
"""The Korn-Graubard p is not resolved below this value."""


def apply_korn_graubard(
    result: InferenceResult, standard_error: float, floor: float, ceiling: float
) -> InferenceResult:
    """Replace the interval and test of a one-sample t `result` by those of Korn and Graubard (1998).

    The mean, rescaled from [floor, ceiling] to [0, 1], gets the Clopper-Pearson interval of an effective sample
    size that matches `standard_error`. The p is the level at which a limit reaches `result.reference`.
    """
    width = ceiling - floor
    mean = (result.estimate - floor) / width
    unadjusted_size = mean * (1 - mean) / (standard_error / width) ** 2

    def get_effective_size(alpha: float) -> float:
        return unadjusted_size * (ndtri(alpha / 2) / stdtrit(result.df, alpha / 2)) ** 2

    size = get_effective_size(ALPHA)
    floor_gap = betaincinv(size * mean, size * (1 - mean) + 1, ALPHA / 2)
    ceiling_gap = betaincinv(size * (1 - mean), size * mean + 1, ALPHA / 2)
    # The limits are strictly inside the scale, also after rounding.
    low = max(floor + width * floor_gap, np.nextafter(floor, ceiling))
    high = min(ceiling - width * ceiling_gap, np.nextafter(ceiling, floor))
    result = replace(result, low=low, high=high)
    if np.isnan(result.reference):
        return result

    # Mirror the scale if necessary, so that the null value is below the mean.
    end = floor if result.reference <= result.estimate else ceiling
    sign = 1 if end == floor else -1
    fraction = sign * (result.estimate - end) / width
    null_fraction = max(sign * (result.reference - end) / width, 0)

    def get_tail_excess(log_alpha: float) -> float:
        alpha = np.exp(log_alpha)
        size = get_effective_size(alpha)
        return betainc(size * fraction, size * (1 - fraction) + 1, null_fraction) - alpha / 2

    log_min = np.log(MIN_P)
    log_max = -1e-6
    if get_tail_excess(log_max) >= 0:
        p = 1.0
    elif get_tail_excess(log_min) <= 0:
        p = MIN_P
    else:
        p = float(np.exp(np.asarray(brentq(get_tail_excess, log_min, log_max))))
    return replace(result, test=InferenceMethod.KORN_GRAUBARD, statistic=np.nan, p=p)


def apply_log_link(result: InferenceResult, standard_error: float, floor: float) -> InferenceResult:
    """Replace the interval and test of a one-sample t `result` by Wald's for log(mean - floor).

    This is the intercept of a gamma model with a log link and Pearson's dispersion (McCullagh and Nelder, 1989).
    """
    mean = result.estimate - floor
    log_error = standard_error / mean
    factor = np.exp(stdtrit(result.df, 1 - ALPHA / 2) * log_error)
    result = replace(result, low=floor + mean / factor, high=floor + mean * factor)
    if np.isnan(result.reference):
        return result
    if result.reference <= floor:
        return replace(result, test=InferenceMethod.LOG_MEAN_T, statistic=np.nan, p=0.0)
    statistic = np.log(mean / (result.reference - floor)) / log_error
    return replace(
        result, test=InferenceMethod.LOG_MEAN_T, statistic=statistic, p=2 * stdtr(result.df, -abs(statistic))
    )
