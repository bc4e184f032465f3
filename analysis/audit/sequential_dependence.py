"""Tests of sequential dependence in the logged order of trials.

The statistic is the join count of Cliff and Ord (1981) along a line: how many trials equal the one `lag` trials before.
Its mean and variance are exact under random permutation within a block, so balance over a whole block is not flagged.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import gammainc

from wuglab.analysis.data.subject_history import SubjectHistory
from wuglab.protocols import Stage
from wuglab.protocols.models.room_phases import RoomPhase

MAX_LAG = 8
_MIN_VARIANCE = 5  # below this, too few trials vary for the tail approximation to hold
_STATISTICS = ["pairs", "matches", "expected", "variance"]


def count_matches(values: np.ndarray, groups: np.ndarray) -> Iterator[tuple[int, int, int, float, float]]:
    """Yield the lag, the pairs, the equal pairs, and their mean and variance under permutation within groups.

    Args:
        values: (trials,) non-negative codes, in the order of presentation within each group.
        groups: (trials,) sorted group labels. No pair spans two groups.
    """
    group_index = np.cumsum(np.diff(groups, prepend=groups[:1]) != 0)
    sizes = np.bincount(group_index).astype(float)
    value_count = int(values.max()) + 1
    cells, counts = np.unique(group_index * value_count + values, return_counts=True)

    def sum_by_group(terms: np.ndarray) -> np.ndarray:
        return np.bincount(cells // value_count, terms)

    twos = counts * (counts - 1.0)
    threes = twos * (counts - 2)
    two_pairs = sum_by_group(threes * (counts - 3) - twos**2) + sum_by_group(twos) ** 2
    pair_probability = sum_by_group(twos) / np.maximum(sizes * (sizes - 1), 1)
    triple_probability = sum_by_group(threes) / np.maximum(sizes * (sizes - 1) * (sizes - 2), 1)
    two_pair_probability = two_pairs / np.maximum(sizes * (sizes - 1) * (sizes - 2) * (sizes - 3), 1)
    for lag in range(1, MAX_LAG + 1):
        pairs = np.maximum(sizes - lag, 0)
        overlapping = 2 * np.maximum(sizes - 2 * lag, 0)
        mean = pairs * pair_probability
        mean_square = mean + overlapping * triple_probability + (pairs**2 - pairs - overlapping) * two_pair_probability
        matches = np.count_nonzero((values[lag:] == values[:-lag]) & (group_index[lag:] == group_index[:-lag]))
        yield lag, int(pairs.sum()), int(matches), float(mean.sum()), float((mean_square - mean**2).sum())


def tabulate_sequences(history: SubjectHistory, positions: np.ndarray, stages: list[Stage]) -> pd.DataFrame:
    """One subject's join counts by phase, series and lag. `positions` (trials,) are those of the correct options."""
    phases = {stage.phase.name: stage.phase for stage in stages}
    blocks = history.get_raw_column("block").astype(np.int64)
    items = history.get_raw_column("item").astype(np.int64)
    presented = np.lexsort((history.get_raw_column("serial"), blocks))
    rows = []
    for name in history.blocks["phase"].unique():
        phase = phases.get(name)
        trials = presented[(history.blocks["phase"] == name).to_numpy()[blocks[presented]]]
        # A yoked phase copies its leader's order, which would then count twice.
        if not isinstance(phase, RoomPhase) or phase.yoke or not len(trials):
            continue
        item_groups = blocks[trials] * len(history.items) + items[trials]
        by_item = np.argsort(item_groups, kind="stable")
        series = {"position of the same item": (positions[trials[by_item]], item_groups[by_item])}
        # Where the protocol arranges the items, only each item's own positions are promised to be random.
        if (
            phase.order == "shuffled"
            and not phase.staircase
            and not (phase.in_a_row and phase.in_a_row.of != "position")
        ):
            series["position"] = (positions[trials], blocks[trials])
            series["item"] = (items[trials], blocks[trials])
        rows += [(name, label, *counts) for label, arrays in series.items() for counts in count_matches(*arrays)]
    return pd.DataFrame(rows, columns=["phase", "series", "lag", *_STATISTICS])


def pool_sequences(table: pd.DataFrame) -> pd.DataFrame:
    """For each condition, phase and series: the most deviant lag over all subjects, with p corrected for the lags."""
    if table.empty:
        return table
    keys = ["condition", "phase", "series"]
    pooled = table.groupby([*keys, "lag"], sort=False)[_STATISTICS].sum().reset_index()
    pooled = pooled[pooled["variance"] >= _MIN_VARIANCE]
    deviation = (pooled["matches"] - pooled["expected"]).abs()
    # A Poisson tail of the same variance: matches among many items are rare, and a normal tail would be too thin.
    pooled["p"] = (2 * MAX_LAG * gammainc(pooled["variance"] + deviation, pooled["variance"])).clip(upper=1)
    pooled["z"] = deviation / np.sqrt(pooled["variance"])
    pooled["repeated"] = pooled["matches"] / pooled["pairs"]
    pooled["if_random"] = pooled["expected"] / pooled["pairs"]
    worst = pooled.sort_values(["p", "z"], ascending=[True, False]).drop_duplicates(keys).sort_index()
    return worst[[*keys, "lag", "pairs", "repeated", "if_random", "p"]].reset_index(drop=True)
