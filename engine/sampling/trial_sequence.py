"""A phase's sequence of items and positions, drawn one shuffle block at a time."""

from typing import Any

import numpy as np

from wuglab.common.errors import suggest_name
from wuglab.engine.design.seeding import create_rng
from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.repeat_pools import RepeatPool, assign_pooled_slots
from wuglab.engine.sampling.run_limits import can_limit_runs, limit_runs
from wuglab.engine.sampling.trial_order import TrialOrder, compute_chunk_unit, sample_order

_COUNTED_BLOCK_SIZE = 2**20  # bounds memory: a count of twice this or more is balanced in several blocks
_INDEPENDENT_BLOCK_SIZE = 1024
_LIMITED_BLOCK_SIZES = 4096, 2**18  # bounds for a sequence without a count under in_a_row
_LIMITED_OCCURRENCE_COUNT = 512  # of each item in such a block


class TrialSequence:
    """The order of a phase's trials. A block depends on `name`, its index and, under `in_a_row`, the previous keys.

    Args:
        plan: The phase.
        name: The name of the random stream.
        count: The number of trials to balance exactly, or None for an endless sequence.
        item_mask: (items,) which of the plan's items to use; by default all.
        pool: The repeats over which positions are balanced; by default this sequence alone.
    """

    def __init__(
        self,
        plan: PhasePlan,
        name: tuple[Any, ...],
        count: int | None,
        item_mask: np.ndarray | None = None,
        pool: RepeatPool | None = None,
    ) -> None:
        self.pool = pool
        self.plan = plan
        self.name = name
        self.count = count
        self.schedules, item_indices = plan.restrict_schedules(
            np.ones(len(plan.items), bool) if item_mask is None else item_mask
        )
        self.item_indices = np.concatenate(item_indices)
        self.chunk_unit = compute_chunk_unit(self.schedules, plan.phase.balance)
        self.block_size = self._choose_block_size()
        self.item_keys = self._encode_run_keys()

    def _choose_block_size(self) -> int:
        phase = self.plan.phase
        if self.count is not None:
            return self._round_up_count(_COUNTED_BLOCK_SIZE)
        if phase.in_a_row:
            return self._round_up_count(
                int(np.clip(_LIMITED_OCCURRENCE_COUNT * len(self.item_indices), *_LIMITED_BLOCK_SIZES))
            )
        return self._round_up_count(_INDEPENDENT_BLOCK_SIZE) if phase.order == "fixed" else _INDEPENDENT_BLOCK_SIZE

    def _round_up_count(self, count: int) -> int:
        return -(-count // self.chunk_unit) * self.chunk_unit

    def find_block(self, trial_index: int) -> int:
        """Return the block index of a trial. The last block includes the remainder of the count."""
        block_index = trial_index // self.block_size
        return block_index if self.count is None else min(block_index, max(self.count // self.block_size - 1, 0))

    def sample_block(self, block_index: int, previous_keys: list[int]) -> tuple[TrialOrder, list[int]]:
        """Return a block's trials, whose items index `plan.items`, and the next block's `previous_keys`."""
        size = self.block_size
        if self.count is not None and block_index == self.find_block(self.count):
            size = self.count - block_index * self.block_size
        rng = create_rng(*self.name, "order", block_index)
        trials = self._sample_order(size, rng)
        rule = self.plan.phase.in_a_row
        if not rule:
            return trials, []
        if not can_limit_runs(self._get_run_keys(trials), rule.at_most, repeating=bool(previous_keys)):
            # The random remainder of an unbalanced count can break the limit where whole cycles do not.
            trials = self._sample_order(self._round_up_count(size), rng)
        keys = self._get_run_keys(trials)
        self._require_limit(keys, repeating=bool(previous_keys))
        rows = limit_runs(keys, rule.at_most, previous_keys, rng)[:size]
        return trials.select_rows(rows), keys[rows[-rule.at_most :]].tolist()

    def _sample_order(self, size: int, rng: np.random.Generator) -> TrialOrder:
        phase = self.plan.phase
        exact = self.count is not None or phase.in_a_row is not None
        trials = sample_order(
            self.schedules, phase.balance, size, shuffled=phase.order == "shuffled", exact=exact, rng=rng
        )
        if self.pool:
            # The stage's tags are the only part of the name that differs between repeats.
            shared_name = tuple(part for part in self.name if part != self.plan.stage.tags)
            assign_pooled_slots(trials, self.schedules, phase.balance, self.pool, shared_name)
        return trials._replace(items=self.item_indices[trials.items])

    def validate_run_limit(self) -> None:
        """Raise the InputError for an `in_a_row` that the proportions of the items rule out."""
        if self.plan.phase.in_a_row:
            trials = self._sample_order(self.chunk_unit, create_rng(*self.name, "validation"))
            self._require_limit(self._get_run_keys(trials), repeating=True)

    def _require_limit(self, keys: np.ndarray, repeating: bool) -> None:
        rule = self.plan.phase.in_a_row
        if rule and not can_limit_runs(keys, rule.at_most, repeating=repeating):
            raise self.plan.get_error_factory("in_a_row")(
                f"one {rule.of} is too frequent to limit its runs to {rule.at_most}. Raise at_most."
            )

    def _encode_run_keys(self) -> np.ndarray | None:
        """(items,): a code for each item's value of `in_a_row.of`; None unless the item determines that value."""
        rule = self.plan.phase.in_a_row
        if not rule:
            return None
        create_error = self.plan.get_error_factory("in_a_row")
        if self.plan.phase.order == "fixed":
            raise create_error("it would reorder the trials, which order: fixed forbids. Remove in_a_row or order.")
        known_tags = {"trial_type", "instruction", "position"}.union(*(item.tags for item in self.plan.items))
        if rule.of not in known_tags:
            raise create_error(f'no tag named "{rule.of}". {suggest_name(rule.of, sorted(known_tags))}')
        if rule.of == "position":
            for sampler in self.plan.samplers:
                if not sampler.option_count:
                    raise create_error(f'"{sampler.name}" has no options, and so no position. Limit the runs of a tag.')
                landmarks = [
                    landmark
                    for object_index, landmark in sampler.landmarks.items()
                    if object_index < sampler.option_count
                ]
                if len(set(landmarks)) < len(landmarks) or any(
                    object_index < sampler.option_count for object_index in sampler.fixed_positions
                ):
                    raise create_error(
                        f'`place` decides the positions in "{sampler.name}", so their runs cannot be limited. '
                        "Limit the runs of a tag, or remove in_a_row."
                    )
            return None
        labels = [
            (item.tags | {"trial_type": item.trial_type, "instruction": item.instruction}).get(rule.of, "")
            for item in self.plan.items
        ]
        return np.unique(labels, return_inverse=True)[1]

    def _get_run_keys(self, trials: TrialOrder) -> np.ndarray:
        return self.get_correct_positions(trials) if self.item_keys is None else self.item_keys[trials.items]

    def get_correct_positions(self, trials: TrialOrder) -> np.ndarray:
        """(trials,): the position of the correct option, or of the first where none is correct."""
        answers = np.concatenate([sampler.answers for sampler in self.plan.samplers]).clip(0)
        return trials.slots[np.arange(len(trials.items)), answers[trials.items]]
