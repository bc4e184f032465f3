"""Estimates, intervals and tests across subjects, as pure functions on arrays. Every p is two-sided."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations
from math import comb, factorial

import numpy as np
from scipy.special import bdtr, fdtrc, stdtr, stdtrit
from scipy.stats import rankdata
from statsmodels.stats.multitest import multipletests

from wuglab.analysis.stats.bounded_means import apply_korn_graubard, apply_log_link
from wuglab.analysis.stats.result import InferenceMethod, InferenceResult
from wuglab.protocols.models.predictions import ALPHA

Bounds = tuple[float | None, float | None]

MAX_PERMUTATION_COUNT = 19_999
"""A permutation test is exact up to this many arrangements, and draws this many beyond."""


NO_DATA_RESULT = InferenceResult(note="No subject has a value.")
SINGLE_SUBJECT_NOTE = "One subject a condition gives no interval and no test."


def is_constant(values: np.ndarray) -> bool:
    return bool(np.ptp(values) <= 1e-12 * max(np.abs(values).max(), 1))


def compute_sign_test_p(above: int, below: int, unknown: int = 0) -> float:
    """Return the two-sided p. The `unknown` subjects, tied or censored, count against the majority."""
    if not above + below:
        return 1
    return min(1.0, 2 * float(bdtr(min(above, below) + unknown, above + below + unknown, 0.5)))


def estimate_contrast(groups: Sequence[np.ndarray], reference: float = 0, max_df: float = np.inf) -> InferenceResult:
    """Estimate the sum of independent groups' means, by Student's t for one group and Welch's (1947) for more.

    Args:
        groups: Each group's values, shape (subjects,), already multiplied by the group's weight.
        reference: The null value, or NaN for no test.
        max_df: The upper limit on the degrees of freedom.
    """
    sizes = np.array([len(group) for group in groups])
    if not len(groups) or sizes.min() == 0:
        return NO_DATA_RESULT
    result = InferenceResult(int(sizes.sum()), float(sum(group.mean() for group in groups)), reference=reference)
    if sizes.min() == 1:
        return replace(result, note=SINGLE_SUBJECT_NOTE)
    distance = result.estimate - reference
    if all(map(is_constant, groups)):
        result = replace(result, note="The subjects do not vary, so there is no interval.")
        if np.isnan(reference):
            return result
        if len(groups) == 2:
            # Only one assignment of the subjects to the groups is this extreme in each direction.
            method = InferenceMethod.EXACT
            p = 2 / comb(result.n, int(sizes[0]))
        else:
            method = InferenceMethod.SIGN
            p = compute_sign_test_p(int(min(sizes.min(), max_df + 1)), 0)
        return replace(result, test=method, p=1 if abs(distance) < 1e-12 else p)
    variances = np.array([group.var(ddof=1) for group in groups])
    mean_variances = variances / sizes
    standard_error = np.sqrt(mean_variances.sum())
    df = min(mean_variances.sum() ** 2 / (mean_variances**2 / (sizes - 1)).sum(), max_df)
    half_width = stdtrit(df, 1 - ALPHA / 2) * standard_error
    result = replace(result, low=result.estimate - half_width, high=result.estimate + half_width, df=df)
    if np.isnan(reference):
        return result
    return replace(
        result,
        test=InferenceMethod.T if len(groups) == 1 else InferenceMethod.WELCH_T,
        statistic=distance / standard_error,
        p=2 * stdtr(df, -abs(distance / standard_error)),
        effect="d",
        effect_size=distance / np.sqrt(variances.mean()),
    )


def estimate_group_mean(
    values: np.ndarray, reference: float = np.nan, bounds: Bounds = (None, None)
) -> InferenceResult:
    """Estimate the mean of `values`, shape (subjects,), and test it against `reference` unless that is NaN.

    `bounds` alone selects the method: Korn-Graubard with a floor and a ceiling, a log link with only a floor, else t.
    """
    result = estimate_contrast([values], reference)
    floor, ceiling = bounds
    if floor is None or np.isnan(result.low):
        return result
    if values.min() < floor - 1e-9 or (ceiling is not None and values.max() > ceiling + 1e-9):
        return result  # A contrast's term from another measure need not be on this scale.
    standard_error = float(values.std(ddof=1) / np.sqrt(len(values)))
    if ceiling is None:
        return apply_log_link(result, standard_error, floor)
    return apply_korn_graubard(result, standard_error, floor, ceiling)


def adjust_for_skew(
    result: InferenceResult, cells: Sequence[tuple[float, np.ndarray]], bounds: Bounds
) -> InferenceResult:
    """Widen each limit of a weighted sum of means by the ratio of its cells' bounded intervals to their t intervals.

    Near the end of a scale a small sample understates both a difference and its error. Under no difference the skews
    cancel, so the limit of a difference that is nearer to 0, and its test of 0, stay plain t.

    Args:
        result: The t result for the sum.
        cells: Each cell's weight and its values, shape (subjects,).
        bounds: The floor and ceiling of the measure's scale.
    """
    if bounds[0] is None or np.isnan(result.low):
        return result
    squared_half_widths = np.zeros(2)
    squared_t_half_width = 0.0
    for weight, values in cells:
        if len(values) > 1 and not is_constant(values):
            cell_result = estimate_group_mean(values, bounds=bounds)
            squared_half_widths += (
                np.sort(weight * (np.array([cell_result.low, cell_result.high]) - cell_result.estimate))
            ) ** 2
            squared_t_half_width += (weight * (estimate_contrast([values]).high - cell_result.estimate)) ** 2
    if not squared_t_half_width:
        return result
    width_ratios = np.sqrt(np.maximum(squared_half_widths / squared_t_half_width, 1))
    if abs(sum(weight for weight, _ in cells)) < 1e-9:
        width_ratios[int(result.estimate < 0)] = 1
    low, high = result.estimate + width_ratios * (np.array([result.low, result.high]) - result.estimate)
    statistic = result.statistic / width_ratios[int(result.reference > result.estimate)]
    return replace(result, low=low, high=high, statistic=statistic, p=2 * stdtr(result.df, -abs(statistic)))


def run_equivalence_test(test: Callable[[float], InferenceResult], reference: float, margin: float) -> InferenceResult:
    """Run two one-sided tests of `reference` ± `margin`, where `test` tests the data against any value.

    The p is twice the greater one-sided p, so it is below ALPHA exactly when the 95% interval is inside the margin.
    """
    result = test(reference)
    if np.isnan(result.p):
        return result
    sides = [(test(reference - margin), 1), (test(reference + margin), -1)]
    p_values = [side.p if side.direction == direction else 1.0 for side, direction in sides]
    weaker_side = sides[int(np.argmax(p_values))][0]
    return replace(result, test=weaker_side.test, statistic=weaker_side.statistic, p=max(p_values), is_equivalence=True)


def _build_effect_projection(levels: Sequence[int]) -> np.ndarray:
    """Return the (cells, cells) projection onto the highest interaction of factors with these level counts."""
    projection = np.ones((1, 1))
    for count in levels:
        projection = np.kron(projection, np.eye(count) - 1 / count)
    return projection


def compute_partial_eta_squared(
    samples: Sequence[np.ndarray], designs: Sequence[np.ndarray], levels: Sequence[int]
) -> float:
    """Return SS_effect / (SS_effect + SS_error) for the effect of `run_omnibus_test`, with type III sums of squares.

    Each independent group has a sample, shape (subjects, columns), and a design, shape (columns, cells), that maps
    its columns to the cells. `levels` holds each factor's level count.
    """
    projection = _build_effect_projection(levels)
    effect = np.zeros(len(projection))
    covariance = np.zeros_like(projection)
    error_squares = 0.0
    for sample, design in zip(samples, designs):
        loadings = design @ projection
        effect += sample.mean(axis=0) @ loadings
        covariance += loadings.T @ loadings / len(sample)
        residuals = (sample - sample.mean(axis=0)) @ loadings @ np.linalg.pinv(loadings, rtol=1e-9)
        error_squares += (residuals**2).sum()
    effect_squares = effect @ np.linalg.pinv(covariance, rtol=1e-9) @ effect
    return float(effect_squares / (effect_squares + error_squares))


def run_omnibus_test(groups: Sequence[np.ndarray], levels: Sequence[int], max_df: float = np.inf) -> InferenceResult:
    """Test the highest interaction of factors with the level counts `levels`; for one factor, its main effect.

    Each independent group has shape (subjects, cells). Box's (1954) approximation gives the
    degrees of freedom: that is Greenhouse-Geisser for repeated measures, and Brown-Forsythe between subjects.
    `max_df` limits each group's degrees of freedom. The estimate is partial η² for one group, and NaN for several:
    those need `compute_partial_eta_squared`.
    """
    sizes = [len(group) for group in groups]
    if min(sizes, default=0) < 2:
        return InferenceResult(sum(sizes), note=SINGLE_SUBJECT_NOTE) if min(sizes, default=0) else NO_DATA_RESULT
    effect = _build_effect_projection(levels)
    means = np.sum([group.mean(axis=0) for group in groups], axis=0) @ effect
    mean_variances = [np.cov(group @ effect, rowvar=False) / len(group) for group in groups]
    total = np.sum(mean_variances, axis=0)
    error = np.trace(total)
    if error <= 1e-24 * max(max(np.abs(group).max() for group in groups) ** 2, 1):
        return InferenceResult(sum(sizes), note="The subjects do not vary, so there is no test.")
    f_statistic = means @ means / error
    df = error**2 / (total**2).sum()
    df2 = float(
        error**2
        / sum((mean_variance**2).sum() / min(size - 1, max_df) for mean_variance, size in zip(mean_variances, sizes))
    )
    eta_squared = f_statistic / (f_statistic + sizes[0] - 1) if len(groups) == 1 else np.nan
    result = InferenceResult(
        sum(sizes),
        eta_squared,
        test=InferenceMethod.F,
        statistic=f_statistic,
        df=df,
        df2=df2,
        p=fdtrc(df, df2, f_statistic),
    )
    return replace(result, effect="partial η²", effect_size=eta_squared)


def adjust_p_values_holm(p: Sequence[float]) -> np.ndarray:
    """Return Holm's (1979) adjusted p values. A NaN in `p` stays NaN, but counts towards the number of tests."""
    raw_p_values = np.array(p, float)
    return np.where(
        np.isnan(raw_p_values), np.nan, np.asarray(multipletests(np.nan_to_num(raw_p_values, nan=1), method="holm")[1])
    )


@cache
def _get_permutations(n: int) -> np.ndarray:
    """Return permutations of `range(n)`, shape (permutations, n). The first is the identity."""
    if factorial(n) <= MAX_PERMUTATION_COUNT:
        return np.array(list(permutations(range(n))), np.int32)
    # The observed order, then seeded random ones, so that a report is reproducible.
    orders = np.tile(np.arange(n, dtype=np.int32), (min(MAX_PERMUTATION_COUNT, max(999, 10**7 // n - 1)) + 1, 1))
    np.random.default_rng(0).permuted(orders[1:], axis=1, out=orders[1:])
    return orders


def estimate_spearman_correlation(x: np.ndarray, y: np.ndarray) -> InferenceResult:
    """Spearman's correlation, with a permutation test and Bonett and Wright's (2000) interval.

    The interval's critical value comes from the same permutations as the p. `x` and `y` have shape (subjects,).
    """
    n = len(x)
    if n < 3:
        return InferenceResult(n, note="A correlation needs three subjects or more.")
    if is_constant(x) or is_constant(y):
        return InferenceResult(n, note="One of the measures does not vary, so there is no correlation.")
    x_scores, y_scores = (ranks / np.linalg.norm(ranks) for ranks in rankdata([x, y], axis=1) - (n + 1) / 2)
    rho = float(np.clip(x_scores @ y_scores, -1, 1))
    null_sizes = np.sort(np.abs(x_scores[_get_permutations(n)] @ y_scores))
    null_p_values = 1 - np.searchsorted(null_sizes, null_sizes - 1e-12) / len(null_sizes)
    null_p_values = null_p_values.round(12)
    p = float(null_p_values[np.searchsorted(null_sizes, abs(rho) - 1e-12)])
    result = InferenceResult(n, rho, reference=0, test=InferenceMethod.SPEARMAN, p=p, effect="ρ", effect_size=rho)
    if n == 3:
        return replace(result, note="Three subjects give no interval.")
    is_rejected = null_p_values < ALPHA
    if not is_rejected.any():
        return replace(result, low=-1.0, high=1.0)
    critical_rho = (null_sizes[~is_rejected].max() + null_sizes[is_rejected].min()) / 2
    # Fisher's z is infinite for a perfect order. Start from one swap short of it, but above critical_rho.
    max_rho = max(1 - 12 / (n**3 - n), (1 + critical_rho) / 2)
    z = np.arctanh(np.clip(rho, -max_rho, max_rho))
    half_width = np.arctanh(critical_rho) * np.sqrt((1 + np.tanh(z) ** 2 / 2) / (1 + critical_rho**2 / 2))
    return replace(result, low=min(np.tanh(z - half_width), rho), high=max(np.tanh(z + half_width), rho))
