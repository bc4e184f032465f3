"""The dependence of a subject's value on each sampled item and reference subject, for inference over them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

INFLUENCE_COLUMN = "_influence"
"""The optional column of a table of subjects' values that holds each value's `Influence`."""
FROZEN_COLUMN = "_frozen"
"""The optional column that is True for the replicates of a frozen model."""


@dataclass(frozen=True, eq=False)
class Influence:
    """The linearisation of one value: its sampling error is approximately the sum of these terms."""

    by_item: pd.Series
    """One term for each item identifier. The terms sum to 0."""
    is_required: bool = False
    """Whether the measure treats items as random for every subject. Otherwise only a frozen model's tests do."""
    by_reference: pd.Series | None = None
    """For a measure of agreement, one term for each reference subject."""
    reference_id: int | None = None
    """The subject's own key in `by_reference` of other values, if it is itself a reference."""


def compute_mean_influence(values: np.ndarray, item_ids: np.ndarray, is_required: bool) -> Influence:
    """Return the influence of each item on the mean of `values`. Both have shape (trial_count,); NaN is not counted."""
    terms = (values - np.nanmean(values)) / np.count_nonzero(~np.isnan(values))
    return Influence(pd.Series(terms).groupby(item_ids).sum(), is_required)


def compute_agreement_influence(
    pair_values: pd.Series, item_terms: pd.Series, frozen_subjects: list[int], reference_id: int | None
) -> Influence:
    """Return the influence of items and of reference subjects on the mean of `pair_values`.

    Args:
        pair_values: One subject's agreement with each reference subject, indexed by that subject.
        item_terms: The influence of each item, summed over the pairs, and indexed by item.
        frozen_subjects: The reference subjects that are not a random sample.
        reference_id: The subject's own number if it is itself a reference, and so has one partner fewer.
    """
    sampled_values = pair_values[~pair_values.index.isin(frozen_subjects)]
    divisor = len(pair_values) - (reference_id is not None)  # that of the delete-one-subject jackknife
    by_reference = (sampled_values - sampled_values.mean()) / divisor if len(sampled_values) else None
    return Influence(item_terms / len(pair_values), True, by_reference, reference_id)
