"""Follows the learning curves of a run in progress."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Literal

from wuglab.db.reader import open_database

_BIN_TRIAL_COUNT = 20
_CHUNK_TRIAL_COUNT = 200_000  # per transaction, because an open transaction blocks the run's writer

_BINS_QUERY = f"""
SELECT trained / {_BIN_TRIAL_COUNT}, sum(correct), count(*) FROM trials
WHERE subject = ? AND trial > ? AND trial <= ? AND learning AND NOT probe AND correct IS NOT NULL GROUP BY 1"""
_LAST_TRIALS_QUERY = """
SELECT subject, (SELECT coalesce(max(trial), 0) FROM trial_log t WHERE t.subject = s.subject) FROM subject_log s"""
_LOSSES_QUERY = """
SELECT subject, training_loss FROM losses WHERE NOT probe AND training_loss IS NOT NULL ORDER BY block, epoch"""


@dataclass
class _Bin:
    total: float = 0
    count: int = 0


@dataclass(frozen=True)
class LearningCurve:
    quantity: Literal["accuracy", "loss"]
    """Accuracy on learning trials or, in the spatial tasks, the training loss."""
    values: list[float]
    """Means over consecutive, nearly equal parts of the subject's training."""


class LearningCurveMonitor:
    """Reads the learning curves of the run directory `run` repeatedly. Each logged trial is read only once."""

    def __init__(self, run: str | Path) -> None:
        self._run = run
        self._last_read_trials: dict[int, int] = defaultdict(int)
        self._bins: dict[int, dict[int, _Bin]] = defaultdict(lambda: defaultdict(_Bin))

    def read_curves(self, max_point_count: int) -> dict[int, LearningCurve]:
        """Return a curve of at most `max_point_count` values for each subject that has logged any learning."""
        with open_database(self._run) as log:
            last_trials = dict(log.execute(_LAST_TRIALS_QUERY))
            losses = _read_losses(log)
        curves = {
            subject: LearningCurve("loss", _merge_bins(bins, max_point_count)) for subject, bins in losses.items()
        }
        for subject, last_trial in last_trials.items():
            self._read_new_trials(subject, last_trial)
            if bins := [trial_bin for _, trial_bin in sorted(self._bins[subject].items())]:
                curves[subject] = LearningCurve("accuracy", _merge_bins(bins, max_point_count))
        return curves

    def _read_new_trials(self, subject: int, last_trial: int) -> None:
        for start in range(self._last_read_trials[subject], last_trial, _CHUNK_TRIAL_COUNT):
            end = min(start + _CHUNK_TRIAL_COUNT, last_trial)
            with open_database(self._run) as log:
                rows = log.execute(_BINS_QUERY, (subject, start, end)).fetchall()
            for index, correct_count, trial_count in rows:
                self._bins[subject][index].total += correct_count
                self._bins[subject][index].count += trial_count
            self._last_read_trials[subject] = end


def _read_losses(log: sqlite3.Connection) -> dict[int, list[_Bin]]:
    losses: dict[int, list[_Bin]] = defaultdict(list)
    if log.execute("SELECT 1 FROM sqlite_master WHERE name = 'losses'").fetchone():
        for subject, loss in log.execute(_LOSSES_QUERY):
            losses[subject].append(_Bin(loss, 1))
    return losses


def _merge_bins(bins: Sequence[_Bin], max_point_count: int) -> list[float]:
    point_count = min(len(bins), max_point_count)
    means = []
    for index in range(point_count):
        group = bins[ceil(index * len(bins) / point_count) : ceil((index + 1) * len(bins) / point_count)]
        means.append(sum(entry.total for entry in group) / sum(entry.count for entry in group))
    return means
