"""Sources of a block's trials: a balanced stream, a staircase of streams, or a list."""

from typing import Any

import numpy as np

from wuglab.engine.design.seeding import create_rng
from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.trial_order import TrialOrder
from wuglab.engine.sampling.trial_sampler import TrialItem
from wuglab.engine.sampling.trial_sequence import TrialSequence

_CHUNK_SIZE = 1024  # trials whose objects are drawn together


class TrialSource:
    """Serves `trials`, (trials,) records of `create_trial_dtype` that index `items`, in their order."""

    def __init__(self, items: list[TrialItem], trials: np.ndarray) -> None:
        self.items = items
        self.trials = trials
        self.taken_count = 0

    def take_trials(self, count: int) -> np.ndarray:
        """Return the next `count` trials as (count,) records."""
        self.taken_count += count
        return self.trials[self.taken_count - count : self.taken_count]

    def record_outcomes(self, items: np.ndarray, correct: np.ndarray) -> None:
        """Receive the item indices (trials,) and correctness (trials,) of trials that have finished."""

    def get_state(self) -> dict[str, Any]:
        """Return the JSON checkpoint state that `restore_state` accepts."""
        return {"taken": self.taken_count}

    def restore_state(self, state: dict[str, Any]) -> None:
        self.taken_count = state["taken"]


class TrialStream(TrialSource):
    """The trials of a `TrialSequence`, whose objects are drawn one chunk at a time.

    Args:
        plan: The phase.
        name: The name of the random stream.
        count: The number of trials to balance exactly, or None for an endless stream.
        item_mask: (items,) which of the plan's items to use; by default all.
    """

    def __init__(
        self, plan: PhasePlan, name: tuple[Any, ...], count: int | None = None, item_mask: np.ndarray | None = None
    ) -> None:
        super().__init__(plan.items, np.zeros(0, plan.trial_dtype))
        self.plan = plan
        self.name = name
        self.sequence = TrialSequence(plan, name, count, item_mask, plan.repeat_pool if count else None)
        self.sequence.validate_run_limit()
        self.chunk_start = 0
        self.block_index = 0
        self.previous_keys: list[int] = []
        self.block: tuple[TrialOrder, list[int]] | None = None

    def take_trials(self, count: int) -> np.ndarray:
        if not 0 <= self.taken_count - self.chunk_start < len(self.trials):
            self._sample_chunk()
        offset = self.taken_count - self.chunk_start
        trials = self.trials[offset : offset + count]
        self.taken_count += len(trials)
        return trials if len(trials) == count else np.concatenate([trials, self.take_trials(count - len(trials))])

    def seek_trial(self, trial_index: int) -> None:
        """Continue from a later trial. Asynchronous workers take separate ranges of one stream."""
        self.taken_count = trial_index

    def _sample_chunk(self) -> None:
        """Draw the objects of the chunk that holds trial `self.taken_count`."""
        self.block = self.block or self.sequence.sample_block(self.block_index, self.previous_keys)
        while self.block_index < self.sequence.find_block(self.taken_count):
            self.block_index += 1
            self.previous_keys = self.block[1]
            self.block = self.sequence.sample_block(self.block_index, self.previous_keys)
        block_start = self.block_index * self.sequence.block_size
        offset = (self.taken_count - block_start) // _CHUNK_SIZE * _CHUNK_SIZE
        items, slots = self.block[0].select_rows(slice(offset, offset + _CHUNK_SIZE))
        if self.taken_count >= block_start + offset + len(items):
            raise IndexError(f"trial index {self.taken_count} is past the phase's count of {self.sequence.count}")
        self.chunk_start = block_start + offset
        self.trials = self.plan.generate_trials(
            items, slots.astype(int), create_rng(*self.name, "objects", self.chunk_start)
        )

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"block_index": self.block_index, "previous_keys": self.previous_keys}

    def restore_state(self, state: dict[str, Any]) -> None:
        super().restore_state(state)
        self.block_index = state.get("block_index", 0)
        self.previous_keys = state.get("previous_keys", [])
        self.block = None
        self.trials = self.trials[:0]
        # Format 1 stored a chunk number and an offset in that chunk, which was 1,024 trials rounded up to whole units.
        self.taken_count += state.get("number", 0) * -(-1024 // self.sequence.chunk_unit) * self.sequence.chunk_unit


class StaircaseSource(TrialSource):
    """A stream for each level of a binding. Only finished trials at the current level change the level."""

    def __init__(self, plan: PhasePlan, name: tuple[Any, ...]) -> None:
        assert plan.phase.staircase
        self.rule = plan.phase.staircase
        self.items = plan.items
        self.levels = plan.list_staircase_levels()
        self.streams = [
            TrialStream(plan, (*name, level), item_mask=self.levels == level) for level in range(self.levels.max() + 1)
        ]
        self.trials = self.streams[0].trials
        self.level = 0
        self.signed_run_length = 0  # positive for consecutive correct trials, negative for errors

    def take_trials(self, count: int) -> np.ndarray:
        return self.streams[self.level].take_trials(count)

    def record_outcomes(self, items: np.ndarray, correct: np.ndarray) -> None:
        for level, is_correct in zip(self.levels[items].tolist(), correct.tolist()):
            if level != self.level:
                continue
            if is_correct:
                self.signed_run_length = max(self.signed_run_length, 0) + 1
            else:
                self.signed_run_length = min(self.signed_run_length, 0) - 1
            if self.signed_run_length in (self.rule.down, -self.rule.up):
                step = 1 if is_correct else -1
                self.level = min(max(level + step, 0), len(self.streams) - 1)
                self.signed_run_length = 0

    def get_state(self) -> dict[str, Any]:
        return {
            "level": self.level,
            "run": self.signed_run_length,
            "streams": [stream.get_state() for stream in self.streams],
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        self.level = state["level"]
        self.signed_run_length = state["run"]
        for stream, stream_state in zip(self.streams, state["streams"]):
            stream.restore_state(stream_state)


def _create_shared_source(plan: PhasePlan, name: tuple[Any, ...], count: int) -> TrialSource:
    """Draw `count` scenes from a stream that names no subject or condition, and order them by the stream `name`."""
    shared_name = (plan.resources.seed, "shared scenes", plan.phase.name, plan.stage.tags)
    stream = TrialStream(plan, shared_name, count)
    trials = np.concatenate([stream.take_trials(min(_CHUNK_SIZE, left)) for left in range(count, 0, -_CHUNK_SIZE)])
    if plan.phase.order == "shuffled":
        trials = trials[create_rng(*name, "order of shared scenes").permutation(count)]
    return TrialSource(stream.items, trials)


def create_trial_source(plan: PhasePlan, name: tuple[Any, ...], count: int | None = None) -> TrialSource:
    """Create the source of a phase's trials: balanced over `count` trials, or endless if `count` is None."""
    if plan.phase.scenes == "shared" and count:
        return _create_shared_source(plan, name, count)
    return StaircaseSource(plan, name) if plan.phase.staircase else TrialStream(plan, name, count)
