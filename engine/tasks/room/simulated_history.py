"""What earlier trials reveal about the next one, to an observer that knows how the order is drawn."""

import numpy as np

from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.trial_order import TrialOrder, compute_type_weights, count_earlier_occurrences
from wuglab.engine.sampling.trial_sequence import TrialSequence

_SIMULATED_TRIAL_COUNT = 20_000
_MAX_SEQUENCE_COUNT = 200
_MAX_PRESENTATION_COUNT = 4000  # of each item; counting gains about a point there, and less beyond


class SimulatedHistory:
    """Sequences drawn as the phase draws them, concatenated.

    Run limits, a fixed order and a staircase's level are always known. Counting which items and positions remain
    needs feedback.

    Args:
        plan: The phase.
        count: The number of trials that are balanced together, or None for an endless sequence.
    """

    def __init__(self, plan: PhasePlan, count: int | None) -> None:
        self.plan = plan
        phase = plan.phase
        count = count and min(count, _MAX_PRESENTATION_COUNT * len(plan.items))
        sequences = [
            TrialSequence(plan, ("history", index), count)
            for index in range(
                int(np.clip(_SIMULATED_TRIAL_COUNT // (count or _SIMULATED_TRIAL_COUNT), 1, _MAX_SEQUENCE_COUNT))
            )
        ]
        blocks = [sequence.sample_block(0, [])[0] for sequence in sequences]
        self.length = len(blocks[0].items)
        self.trials = TrialOrder(*map(np.concatenate, zip(*blocks)))
        self.items = self.trials.items.astype(np.int64)
        self.positions = sequences[0].get_correct_positions(self.trials).astype(np.int64)
        self.can_count = count is not None and phase.is_learning and phase.feedback
        self._compute_item_statistics()
        self.sorted_cells = self._sort_occurrences(self.items * self.position_count + self.positions)
        self.item_keys = sequences[0].item_keys
        self.forbidden_keys = np.full(len(self.items), -1)
        self.required_keys = np.full(len(self.items), -1)
        if phase.in_a_row:
            self._find_run_constraints(phase.in_a_row.at_most)
        elif phase.order == "fixed" or phase.staircase:
            self.item_keys = np.arange(len(plan.items)) if phase.order == "fixed" else plan.list_staircase_levels()
            self.required_keys = self.item_keys[self.items]

    def _compute_item_statistics(self) -> None:
        """Set the long-run `cell_probabilities` (items, positions), and `is_balanced` and `answers` (items,)."""
        schedules = self.plan.schedules
        sizes = [len(schedule.answers) for schedule in schedules]
        type_weights = np.array(compute_type_weights(schedules, self.plan.phase.balance))
        self.position_count = max(schedule.option_count for schedule in schedules)
        self.answers = np.concatenate([schedule.answers for schedule in schedules])
        self.is_balanced = np.repeat([schedule.is_balanced for schedule in schedules], sizes)
        options = np.repeat([schedule.option_count for schedule in schedules], sizes)[:, None]
        positions = np.arange(self.position_count)
        within_item = np.where(
            self.is_balanced[:, None], (positions < options) / options, positions == self.answers.clip(0)[:, None]
        )
        self.cell_probabilities = within_item * np.repeat(type_weights / type_weights.sum() / sizes, sizes)[:, None]

    def _find_run_constraints(self, max_run: int) -> None:
        keys = self.positions if self.item_keys is None else self.item_keys[self.items]
        indices = np.arange(len(keys))
        offsets = indices % self.length
        run_starts = np.maximum.accumulate(np.where((keys != np.roll(keys, 1)) | (offsets == 0), indices, 0))
        completes_run = indices - run_starts + 1 >= max_run
        self.forbidden_keys = np.where(np.roll(completes_run, 1) & (offsets > 0), np.roll(keys, 1), -1)
        remaining = count_earlier_occurrences((keys * len(keys) + indices // self.length)[::-1])[::-1] + 1
        required = remaining > max_run * (self.length - offsets - remaining)
        # The last trials of a sequence are forced by its balance, which only counting reveals.
        self.required_keys = np.where(required & (self.can_count | (self.length - offsets > max_run)), keys, -1)

    def _sort_occurrences(self, keys: np.ndarray) -> np.ndarray:
        return np.sort(keys * len(keys) + np.arange(len(keys)))

    def _count_seen(self, occurrences: np.ndarray, keys: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """Return how often each key occurred before the corresponding trial, in that trial's sequence."""
        ends = keys * len(self.items) + trials
        return np.searchsorted(occurrences, ends) - np.searchsorted(occurrences, ends - trials % self.length)

    def _is_allowed(self, trials: np.ndarray, items: np.ndarray, positions: np.ndarray) -> np.ndarray:
        keys = positions if self.item_keys is None else self.item_keys[items]
        required = self.required_keys[trials]
        return (keys != self.forbidden_keys[trials]) & ((required < 0) | (keys == required))

    def compute_cell_weights(
        self, trials: np.ndarray, items: np.ndarray, positions: np.ndarray, count_positions: bool = True
    ) -> np.ndarray:
        """Return the factor by which history multiplies the prior that a trial has an item and a correct position.

        The arguments broadcast together. Unless `count_positions`, only the presentations of items are counted.
        """
        weights = self._is_allowed(trials, items, positions).astype(float)
        if not self.can_count:
            return weights
        counted = positions[..., None] if count_positions else np.arange(self.position_count)
        cells = items[..., None] * self.position_count + counted
        expected = self.length * self.cell_probabilities.reshape(-1)[cells].sum(-1)
        seen = self._count_seen(self.sorted_cells, cells, trials[..., None]).sum(-1)
        return weights * np.maximum(expected - seen, 1e-9) / np.maximum(expected, 1e-12)

    def sample_trials(self, items: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return, for each item, the index of a random trial that shows it, or -1 if none does."""
        by_item = np.argsort(self.items, kind="stable")
        first = np.searchsorted(self.items[by_item], items)
        counts = np.searchsorted(self.items[by_item], items, side="right") - first
        sampled_indices = first + (rng.random(len(items)) * counts).astype(int)
        return np.where(counts > 0, by_item[sampled_indices.clip(max=len(by_item) - 1)], -1)

    def score_without_picture(self) -> float:
        """Return the accuracy of the better of two counters: one of each item's positions, and one of all positions.

        Trials with fixed positions score zero, since there the item is the answer, and to know it is the task.
        """
        trials = np.flatnonzero(self.answers[self.items] >= 0)[
            :: max(1, len(self.items) // _SIMULATED_TRIAL_COUNT), None
        ]
        if not len(trials):
            return 0.0
        items = self.items[trials]
        positions = np.arange(self.position_count)[None]
        possible = (self.cell_probabilities[items, positions] > 0) & self._is_allowed(trials, items, positions)
        by_item = self.compute_cell_weights(trials, items, positions)
        seen = self._count_seen(self._sort_occurrences(self.positions), positions, trials)
        by_position = (self.length * self.cell_probabilities.sum(0) - seen) * self.can_count
        scores = []
        for weights in by_item, by_position:
            masked = np.where(possible, weights, -np.inf)
            best = np.isclose(masked, masked.max(1, keepdims=True))
            correct = np.take_along_axis(best, self.positions[trials], 1) / best.sum(1, keepdims=True)
            scores.append(np.mean(correct * self.is_balanced[items]))
        return float(max(scores))
