"""The values that an attribute may take in each item of a trial type, stored for vectorised sampling."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

_KEY_STRIDE = 1 << 17  # exceeds the difference between any two codes


class CandidateValues:
    """A list of codes for each item. Items given the same list object use one stored copy."""

    def __init__(self, lists: Sequence[Sequence[int]]) -> None:
        lists_by_id = {id(codes): codes for codes in lists}
        index_by_id = {key: index for index, key in enumerate(lists_by_id)}
        self.list_indices = np.array([index_by_id[id(codes)] for codes in lists], np.int64)
        sorted_lists = [sorted(set(codes)) for codes in lists_by_id.values()]
        self._counts = np.array([len(codes) for codes in sorted_lists], np.int64)
        self._starts = self._counts.cumsum() - self._counts
        self.codes = np.array([code for codes in sorted_lists for code in codes], np.int64)

    @property
    def counts(self) -> np.ndarray:
        """(items,): the number of codes in each item's list."""
        return self._counts[self.list_indices]

    def contains_any(self, is_match: np.ndarray) -> np.ndarray:
        """(items,): whether each item's list has a code that `is_match`, a mask over `codes`, selects."""
        cumulative_counts = np.concatenate([[0], is_match.cumsum()])
        return (cumulative_counts[self._starts + self._counts] > cumulative_counts[self._starts])[self.list_indices]

    def sample_codes(self, items: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return (trials,) codes, each uniform over the list of its index in `items` (trials,)."""
        list_indices = self.list_indices[items]
        if len(self.codes) == len(self._counts):
            return self.codes[list_indices]
        return self.codes[
            self._starts[list_indices] + (rng.random(len(items)) * self._counts[list_indices]).astype(np.int64)
        ]

    @cached_property
    def _keys(self) -> np.ndarray:
        keys = np.repeat(np.arange(len(self._counts)), self._counts) * _KEY_STRIDE + self.codes
        return np.append(keys, np.iinfo(np.int64).max)

    def contains(self, items: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return whether each of `codes` is in the list of its index in `items`. The two arrays broadcast."""
        keys = self.list_indices[items] * _KEY_STRIDE + codes
        return self._keys[self._keys.searchsorted(keys)] == keys
