"""`in_a_row`: reordering trials so that no run of equal keys exceeds a limit."""

from collections import Counter

import numpy as np


def can_limit_runs(keys: np.ndarray, max_run: int, *, repeating: bool) -> bool:
    """Return whether `keys` (trials,) have an order with no run above `max_run`; if `repeating`, after any key."""
    largest_count = int(np.bincount(keys).max())
    return largest_count <= max_run * (len(keys) - largest_count + (not repeating))


def limit_runs(keys: np.ndarray, max_run: int, previous_keys: list[int], rng: np.random.Generator) -> np.ndarray:
    """Draw trials one at a time, uniformly from the remaining trials that the limit allows.

    Args:
        keys: (trials,) non-negative integers in random order, for which `can_limit_runs` holds.
        max_run: The longest run of equal keys.
        previous_keys: The keys of the trials just before these.
        rng: The source of randomness.

    Returns:
        (trials,) a permutation of the indices of `keys`.
    """
    key_list = keys.tolist()
    remaining_counts = Counter(key_list)
    rows = list(range(len(key_list)))
    last_key = -1
    run_length = 0
    for key in previous_keys:
        run_length = run_length + 1 if key == last_key else 1
        last_key = key
    count_bound = len(rows)  # an upper bound on the largest remaining count, refreshed only when it matters
    for index in range(len(rows)):
        remaining = len(rows) - index
        excluded_key = last_key if run_length >= max_run else -1
        required_key = -1
        if count_bound > max_run * (remaining - count_bound):
            modal_key, count_bound = remaining_counts.most_common(1)[0]
            # The most frequent key must be next if the others could no longer separate its runs.
            if count_bound > max_run * (remaining - count_bound) and modal_key != excluded_key:
                required_key = modal_key
        candidate = index
        key = key_list[rows[candidate]]
        while key == excluded_key or required_key not in (-1, key):
            candidate = index + int(rng.random() * remaining)
            key = key_list[rows[candidate]]
        rows[index], rows[candidate] = rows[candidate], rows[index]
        remaining_counts[key] -= 1
        run_length = run_length + 1 if key == last_key else 1
        last_key = key
    return np.array(rows)
