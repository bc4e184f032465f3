"""Counterbalancing of items over the parts of a split, and of phases over positions."""

from functools import lru_cache
from math import gcd
from typing import Any

import numpy as np

from wuglab.engine.design.seeding import create_rng
from wuglab.protocols import Stage, StageGroup

_MAX_ATTEMPTS = 30


def compute_rotation_period(sizes: tuple[int, ...]) -> int:
    """Return the number of replicates in which every item is in each part in proportion to `sizes`."""
    return sum(sizes) // gcd(*sizes) if any(sizes) else 1


def assign_rotated_parts(sizes: tuple[int, ...], replicate: int, stream_name: tuple[Any, ...]) -> np.ndarray:
    """Return (items,) the part index of each item. A part gets the items least often assigned to it so far.

    Args:
        sizes: The number of items in each part.
        replicate: The replicate's index.
        stream_name: The name of the random stream.
    """
    cycle, step = divmod(replicate, compute_rotation_period(sizes))
    rotation = _get_rotation(sizes, (*stream_name, cycle))
    if rotation.step > step:
        rotation.restart()
    while rotation.step < step:
        rotation.advance()
    return rotation.parts


class _Rotation:
    """The assignments of one period, generated in order. `part_counts` (items, parts) sums those so far."""

    def __init__(self, sizes: tuple[int, ...], stream_name: tuple[Any, ...]) -> None:
        self.sizes = sizes
        self.stream_name = stream_name
        self.restart()

    def restart(self) -> None:
        self.rng = create_rng(*self.stream_name)
        self.step = -1
        self.part_counts = np.zeros((sum(self.sizes), len(self.sizes)), int)
        self.parts = np.zeros(0, int)

    def advance(self) -> None:
        best_counts = None
        for _ in range(_MAX_ATTEMPTS):
            parts = self._sample_parts()
            part_counts = self.part_counts + np.eye(len(self.sizes), dtype=int)[parts]
            if best_counts is None or (part_counts**2).sum() < (best_counts**2).sum():
                best_counts = part_counts
                self.parts = parts
            if not len(part_counts) or np.ptp(part_counts, axis=0).max() <= 1:
                break
        assert best_counts is not None
        self.part_counts = best_counts
        self.step = self.step + 1

    def _sample_parts(self) -> np.ndarray:
        order = np.argsort(self.sizes, kind="stable")
        parts = np.full(len(self.part_counts), order[-1])
        unassigned = self.rng.permutation(len(parts))
        for part in order[:-1]:
            # Ties go to the items most often assigned to the largest part, which takes the remaining items.
            unassigned = unassigned[
                np.lexsort((-self.part_counts[unassigned, order[-1]], self.part_counts[unassigned, part]))
            ]
            parts[unassigned[: self.sizes[part]]] = part
            unassigned = self.rng.permutation(unassigned[self.sizes[part] :])
        return parts


_get_rotation = lru_cache(maxsize=64)(_Rotation)


def count_latin_orders(count: int) -> int:
    """Return the number of rows in a balanced Latin square of `count` elements."""
    return 2 * count if count % 2 and count > 1 else count


def get_latin_order(count: int, row: int) -> list[int]:
    """Return `row` of the Williams design for `count` elements, in which each follows each other equally often."""
    order = [(row + (-(step // 2) if step % 2 == 0 else step // 2 + 1)) % count for step in range(count)]
    return order[::-1] if row >= count else order


def order_stages(group: StageGroup, seed: int, replicate: int, visit: tuple[Any, ...] = ()) -> list[Stage]:
    """Return the stages of `group` in the order for `replicate`. Latin-square rows are sampled without replacement.

    Args:
        group: The stages and nested groups.
        seed: The study's seed.
        replicate: The replicate's index.
        visit: The child indices from the root to `group`, which distinguish the repeats of a nested group.
    """
    count = len(group.children)
    order = list(range(count))
    if group.counterbalance == "random":
        order = create_rng(seed, "order", group.path, replicate, visit).permutation(count).tolist()
    elif group.counterbalance == "latin" and count:
        row_count = count_latin_orders(count)
        cycle, step = divmod(replicate, row_count)
        rows = create_rng(seed, "order", group.path, cycle).permutation(row_count)
        order = get_latin_order(count, int(rows[step]))
    stages = []
    for index in order:
        child = group.children[index]
        if isinstance(child, StageGroup):
            stages += order_stages(child, seed, replicate, (*visit, index))
        else:
            stages.append(child)
    return stages
