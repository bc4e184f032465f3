"""Positions balanced over all repeats of a phase, since balance within each short repeat would be predictable."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wuglab.engine.design.seeding import create_rng
from wuglab.engine.sampling.trial_order import (
    TrialOrder,
    TrialTypeSchedule,
    compute_type_weights,
    count_earlier_occurrences,
    sample_order,
)
from wuglab.protocols import Condition, Stage
from wuglab.protocols.models.room_phases import RoomPhase

MIN_POOLED_REPEATS = 5  # fewer repeats are each balanced alone
_MAX_POOLED_TRIALS = 2**18  # the pool is drawn again for each repeat, so its size bounds that work


@dataclass(frozen=True)
class RepeatPool:
    """The repeats over which a stage's positions are balanced."""

    name: list[Any]
    """Identifies the pool among those of the phase."""
    index: int
    """This stage's index in the pool."""
    size: int


def find_repeat_pool(condition: Condition, stage: Stage, count: int) -> RepeatPool | None:
    """Return the pool of a stage of `count` trials, or None if it is balanced alone, as it is without feedback."""
    phase = stage.get_phase(RoomPhase)
    if "repeat" not in stage.tags or phase.in_a_row or not (phase.is_learning and phase.feedback):
        return None
    loop_tags = stage.tags | {"repeat": ""}
    repeats = [
        other.tags["repeat"]
        for other in condition.timeline.list_stages(include_probes=True)
        if other.path == stage.path and other.tags | {"repeat": ""} == loop_tags
    ]
    pool_count = -(-len(repeats) * count // _MAX_POOLED_TRIALS)
    max_size = -(-len(repeats) // pool_count)
    pool_index, index = divmod(repeats.index(stage.tags["repeat"]), max_size)
    size = min(max_size, len(repeats) - pool_index * max_size)
    return RepeatPool([loop_tags, pool_index], index, size) if size >= MIN_POOLED_REPEATS else None


def assign_pooled_slots(
    trials: TrialOrder, schedules: list[TrialTypeSchedule], balance: str, pool: RepeatPool, stream_name: tuple[Any, ...]
) -> None:
    """Overwrite `trials.slots` with this repeat's part of the pool's balanced positions.

    Args:
        trials: One repeat, with items indexing the concatenated schedules.
        schedules: The trial types.
        balance: "items" or "types".
        pool: The repeats that are balanced together.
        stream_name: The name of a random stream that is the same in every repeat.
    """
    weights = compute_type_weights(schedules, balance)
    occurrence_indices = count_earlier_occurrences(trials.items)
    first_item = 0
    for schedule_index, (schedule, weight) in enumerate(zip(schedules, weights)):
        item_count = len(schedule.answers)
        max_occurrences = -(-len(trials.items) * weight // (sum(weights) * item_count))
        rng = create_rng(*stream_name, pool.name, schedule_index)
        # In written order, an item's nth occurrence is row n * item_count + item.
        pool_order = sample_order(
            [schedule], "items", pool.size * max_occurrences * item_count, shuffled=False, exact=True, rng=rng
        )
        rows = np.flatnonzero((trials.items >= first_item) & (trials.items < first_item + item_count))
        pool_occurrences = pool.index * max_occurrences + occurrence_indices[rows]
        trials.slots[rows] = pool_order.slots[pool_occurrences * item_count + trials.items[rows] - first_item]
        first_item += item_count
