"""The order of trials: which item comes next, and the positions of its options.

Balance inside a short window makes the end of that window predictable. A sequence of known length is therefore
balanced as a whole and then shuffled, and a sequence of unknown length is drawn independently.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import lcm
from typing import NamedTuple

import numpy as np

from wuglab.protocols.models.trials import MAX_OPTION_COUNT

_MAX_CHUNK_UNIT = 50_000


class TrialOrder(NamedTuple):
    """A sequence of trials, before their objects are drawn."""

    items: np.ndarray
    """(trials,): indices into the concatenated items of the schedules."""
    slots: np.ndarray
    """(trials, MAX_OPTION_COUNT): the position of each option, from the left."""

    def select_rows(self, rows: np.ndarray | slice) -> TrialOrder:
        return TrialOrder(self.items[rows], self.slots[rows])


@dataclass(frozen=True)
class TrialTypeSchedule:
    """The properties of a trial type that determine trial order."""

    answers: np.ndarray
    """(items,): the index of the correct option, or -1 for none."""
    option_count: int
    weight: int
    is_balanced: bool

    @property
    def pass_count(self) -> int:
        """The number of passes over the items after which each item has had each position."""
        return self.option_count if self.is_balanced else 1

    def sample_slots(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, options): independent positions of the options."""
        slots = np.broadcast_to(np.arange(self.option_count, dtype=np.int8), (count, self.option_count))
        return rng.permuted(slots, axis=1) if self.is_balanced else slots

    def build_balanced_set(self, count: int, shuffled: bool, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Items (count,) and slots (count, options), not yet shuffled.

        The counts of items, of correct positions and of each item's positions differ by at most one. The items that
        occur once more than the others are random if `shuffled`, and otherwise the first.
        """
        item_count = len(self.answers)
        pass_count = self.pass_count
        cycle_count = -(-count // (item_count * pass_count))
        ranking = np.tile(np.arange(item_count, dtype=np.int32), (cycle_count, 1))
        for part in np.split(ranking, [0 if shuffled else count % item_count], axis=1):
            rng.permuted(part, axis=1, out=part)
        items = np.broadcast_to(ranking[:, None], (cycle_count, pass_count, item_count)).reshape(-1)[:count]
        if not self.is_balanced:
            return items, self.sample_slots(count, rng)
        # In each cycle each item has a separate Latin square, and consecutive ranks have different correct positions.
        base_slots = self.sample_slots(cycle_count * item_count, rng).reshape(cycle_count, item_count, pass_count)
        base_correct = np.take_along_axis(base_slots, self.answers.clip(0)[ranking][..., None], 2)
        correct_slots = (np.arange(item_count) + _list_pass_offsets(item_count, pass_count)[:, None]) % pass_count
        correct_slots = self.sample_slots(cycle_count, rng)[:, correct_slots]
        slots = ((base_slots - base_correct)[:, None] + correct_slots[..., None]) % pass_count
        return items, slots.reshape(-1, pass_count)[:count]


def _list_pass_offsets(item_count: int, pass_count: int) -> np.ndarray:
    """(turns,): distinct offsets with which each pass over the items continues the previous pass's rotation."""
    passes = np.arange(pass_count)
    return (passes * item_count + passes // (lcm(item_count, pass_count) // item_count)) % pass_count


def compute_type_weights(schedules: Sequence[TrialTypeSchedule], balance: str) -> list[int]:
    """Return the number of trials of each type in one round. `balance` is "items" or "types"."""
    return [schedule.weight * (len(schedule.answers) if balance == "items" else 1) for schedule in schedules]


def compute_cycle_length(schedules: Sequence[TrialTypeSchedule], balance: str) -> int:
    """Return the smallest trial count in which every item has each position equally often."""
    weights = compute_type_weights(schedules, balance)
    round_counts = [
        lcm(len(schedule.answers) * schedule.pass_count, weight) // weight
        for schedule, weight in zip(schedules, weights)
    ]
    return lcm(*round_counts) * sum(weights)


def compute_chunk_unit(schedules: Sequence[TrialTypeSchedule], balance: str) -> int:
    """Return the cycle length or, if `balance` is "types" and the cycle is very long, a whole number of rounds."""
    cycle_length = compute_cycle_length(schedules, balance)
    if cycle_length <= _MAX_CHUNK_UNIT or balance == "items":
        return cycle_length
    round_length = sum(compute_type_weights(schedules, balance))
    return max(1, _MAX_CHUNK_UNIT // round_length) * round_length


def sample_order(
    schedules: Sequence[TrialTypeSchedule],
    balance: str,
    count: int,
    *,
    shuffled: bool,
    exact: bool,
    rng: np.random.Generator,
) -> TrialOrder:
    """Draw the items and positions of `count` trials.

    Args:
        schedules: The trial types.
        balance: "items" or "types": which of them are equally frequent.
        count: The number of trials.
        shuffled: False gives the items in their written order. Positions are random in either case.
        exact: True balances items and positions over all `count` trials. False draws each trial independently.
        rng: The source of randomness.
    """
    types = _sample_types(np.array(compute_type_weights(schedules, balance)), count, shuffled, exact, rng)
    trials = TrialOrder(np.zeros(count, np.int32), np.zeros((count, MAX_OPTION_COUNT), np.int8))
    first_item = 0
    for type_index, schedule in enumerate(schedules):
        rows = np.flatnonzero(types == type_index)
        item_count = len(schedule.answers)
        if exact:
            items, slots = schedule.build_balanced_set(len(rows), shuffled, rng)
            if not shuffled:
                rows = rows[np.argsort(np.arange(len(rows)) % item_count, kind="stable")]
            permutation = rng.permutation(len(rows))
            if not shuffled:
                permutation = permutation[np.argsort(items[permutation], kind="stable")]
            items = items[permutation]
            slots = slots[permutation]
        else:
            items = rng.integers(item_count, size=len(rows)) if shuffled else np.arange(len(rows)) % item_count
            slots = schedule.sample_slots(len(rows), rng)
        trials.items[rows] = first_item + items
        trials.slots[rows, : schedule.option_count] = slots
        first_item += item_count
    return trials


def _sample_types(weights: np.ndarray, count: int, shuffled: bool, exact: bool, rng: np.random.Generator) -> np.ndarray:
    """(count,): the trial type of each trial, where one round has `weights` trials of each type."""
    round_size = weights.sum()
    if not shuffled:
        return np.searchsorted(weights.cumsum(), np.arange(count) % round_size, side="right")
    if not exact:
        return np.searchsorted(weights.cumsum(), rng.integers(round_size, size=count), side="right")
    # Systematic sampling rounds each type's expected count up or down, without bias.
    boundaries = (weights.cumsum() * count + rng.integers(round_size)) // round_size
    return rng.permutation(np.repeat(np.arange(len(weights)), np.diff(boundaries, prepend=0)))


def count_earlier_occurrences(keys: np.ndarray) -> np.ndarray:
    """Return (trials,) the number of earlier trials with the same value in `keys` (trials,)."""
    sorted_rows = np.argsort(keys, kind="stable")
    sorted_keys = keys[sorted_rows]
    counts = np.empty(len(keys), int)
    counts[sorted_rows] = np.arange(len(keys)) - np.searchsorted(sorted_keys, sorted_keys)
    return counts
