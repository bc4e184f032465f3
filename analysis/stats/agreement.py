"""Agreement between two subjects' values on the same items, with each item's influence on it."""

from typing import NamedTuple

import numpy as np

MIN_RANKED_ITEM_COUNT = 3


class Agreement(NamedTuple):
    value: float
    influence: np.ndarray
    """(items,): the first-order terms of the sampling error of `value`. They sum to 0."""


def compute_error_consistency(first: np.ndarray, second: np.ndarray) -> Agreement | None:
    """Return Cohen's κ on correctness (Geirhos, Meding and Wichmann, 2020), or None if either subject is constant.

    Args:
        first: One subject's proportion correct on each item, shape (items,): 0 or 1 if it saw the item once.
        second: The other subject's, on the same items.
    """
    first_accuracy = first.mean()
    second_accuracy = second.mean()
    if not (0 < first_accuracy < 1 and 0 < second_accuracy < 1):
        return None
    matches = first * second + (1 - first) * (1 - second)
    expected = first_accuracy * second_accuracy + (1 - first_accuracy) * (1 - second_accuracy)
    kappa = (matches.mean() - expected) / (1 - expected)
    expected_terms = (2 * second_accuracy - 1) * first + (2 * first_accuracy - 1) * second
    terms = (matches - (1 - kappa) * expected_terms) / (1 - expected)
    return Agreement(float(kappa), (terms - terms.mean()) / len(terms))


def _sum_below(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return, for each element, the sum of `weights` over the lower `codes`, with ties counted by half."""
    totals = np.bincount(codes, weights)
    return (totals.cumsum() - totals / 2)[codes]


def compute_rank_correlation(first: np.ndarray, second: np.ndarray) -> Agreement | None:
    """Return Spearman's ρ of two arrays of shape (items,), or None if either is constant or too short."""
    item_count = len(first)
    codes = [np.unique(values, return_inverse=True)[1] for values in (first, second)]
    if item_count < MIN_RANKED_ITEM_COUNT or not all(map(np.any, codes)):
        return None
    ranks = np.array([_sum_below(row, np.full(item_count, 1 / item_count)) for row in codes])
    deviations = ranks.std(axis=1)
    scores = (ranks - 0.5) / deviations[:, None]
    rho = float(np.mean(scores[0] * scores[1]))
    terms = scores[0] * scores[1] - rho * (scores**2).sum(axis=0) / 2
    for index in (0, 1):
        # An item also shifts the ranks of all items above it.
        residuals = scores[1 - index] - rho * scores[index]
        terms -= _sum_below(codes[index], residuals) / (item_count * deviations[index])
    return Agreement(rho, (terms - terms.mean()) / item_count)
