"""A stopping rule on accuracy or score, evaluated after every finished trial."""

from typing import Any

import numpy as np

from wuglab.engine.rollout.batched_environment import compute_correctness
from wuglab.engine.sampling.trial_sampler import TrialItem
from wuglab.protocols.models.phases import StoppingRule

_ROUNDING_TOLERANCE = 1e-9  # so that 980 of 1,000 meets an accuracy of 0.98


class StoppingCriterion:
    """Sliding windows of trial outcomes: one for each trial type if `rule.each_type`, and otherwise one in all.

    Args:
        rule: The phase's `until`.
        items: The block's items. Those without a correct answer enter no window.
    """

    def __init__(self, rule: StoppingRule, items: list[TrialItem]) -> None:
        self.rule = rule
        trial_types = list(dict.fromkeys(item.trial_type for item in items if item.answer >= 0))
        type_windows = {name: index if rule.each_type else 0 for index, name in enumerate(trial_types)}
        self.item_windows = np.array([type_windows[item.trial_type] if item.answer >= 0 else -1 for item in items])
        """(items,) the index of each item's window, or -1."""
        self.windows = [np.zeros(0, np.int8) for _ in range(self.item_windows.max() + 1)]
        required_mean = rule.accuracy if rule.accuracy is not None else (rule.score or 0) / 10
        self.required_sum = required_mean * rule.over - _ROUNDING_TOLERANCE

    def record_trials(self, finished_states: np.ndarray) -> int | None:
        """Append the (trials,) final room states to the windows.

        Returns:
            The number of these trials after which the criterion was first met, or None if it was not met.
        """
        window_size = self.rule.over
        values = compute_correctness(finished_states)
        if self.rule.accuracy is None:
            values = np.where(finished_states["choice"] < 0, 0, 2 * values - 1)
        window_indices = self.item_windows[finished_states["trial"]["item"]]
        is_met = np.ones(len(finished_states), bool)
        for index, window in enumerate(self.windows):
            in_window = window_indices == index
            history = np.concatenate([window, values[in_window].astype(np.int8)])
            prefix_sums = np.concatenate([[0], history.cumsum()])
            ends = len(window) + in_window.cumsum()
            window_sums = prefix_sums[ends] - prefix_sums[np.maximum(ends - window_size, 0)]
            is_met &= (ends >= window_size) & (window_sums >= self.required_sum)
            self.windows[index] = history[-window_size:]
        return int(is_met.argmax()) + 1 if is_met.any() else None

    def get_state(self) -> dict[str, Any]:
        """Return the checkpoint form, whose keys must not change."""
        return {"windows": self.windows}

    def restore_state(self, state: dict[str, Any]) -> None:
        """Restore the `state` that `get_state` returned."""
        self.windows = state["windows"]
