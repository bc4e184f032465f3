"""Sensitivity and bias under the equal-variance Gaussian model (Green and Swets, 1966)."""

from typing import NamedTuple

from scipy.special import ndtri


class DetectionIndices(NamedTuple):
    d_prime: float
    criterion: float
    """Positive for a bias toward "no"."""


def compute_detection_indices(
    hit_count: int, signal_count: int, false_alarm_count: int, noise_count: int
) -> DetectionIndices:
    """Return z(H) - z(F) and -(z(H) + z(F)) / 2. `signal_count` and `noise_count` must be positive.

    The log-linear correction (Hautus, 1995) adds two observations, half of them "yes". They are divided between signal
    and noise in proportion to their counts. An equal division would give a constant response a nonzero d' whenever
    the counts differ.
    """
    total_count = signal_count + noise_count
    hit_z = ndtri((total_count * hit_count / signal_count + 1) / (total_count + 2))
    false_alarm_z = ndtri((total_count * false_alarm_count / noise_count + 1) / (total_count + 2))
    return DetectionIndices(float(hit_z - false_alarm_z), float(-(hit_z + false_alarm_z) / 2))
