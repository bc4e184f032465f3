"""The clocks on which measures order probes and learning trials."""

import numpy as np

CLOCK_LABELS = {"due": "Learning trials", "trained_before": "Learning trials since birth"}
"""The axis label for each column of `blocks` that serves as a clock."""


def select_probe_time(times: np.ndarray, target_time: float | None) -> float | None:
    """Return the latest of `times` that is at most `target_time`.

    Args:
        times: A subject's probe times, shape (count,), not empty.
        target_time: None selects the last probe.

    Returns:
        The time, or None if `target_time` is outside the range of `times`.
    """
    if target_time is None:
        return times.max()
    if times.min() <= target_time <= times.max():
        return times[times <= target_time].max()
    return None
