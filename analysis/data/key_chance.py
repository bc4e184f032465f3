"""The chance level of trials that are answered with keys or on a scale."""

import json
from weakref import WeakKeyDictionary

import numpy as np

from wuglab.analysis.data.subject_history import SubjectHistory

_LABEL_QUERY = "SELECT item, choices FROM item_steps WHERE subject = ? AND is_main AND response != 'options'"

_chance_cache: WeakKeyDictionary[SubjectHistory, np.ndarray | None] = WeakKeyDictionary()


def get_chance_by_trial(history: SubjectHistory) -> np.ndarray | None:
    """Return the cached result of `compute_chance_by_trial`, or None if no trial of `history` has labels."""
    if history not in _chance_cache:
        has_labels = history.connection.execute(_LABEL_QUERY, (history.subject,)).fetchone()
        _chance_cache[history] = compute_chance_by_trial(history) if has_labels else None
    return _chance_cache[history]


def compute_chance_by_trial(history: SubjectHistory) -> np.ndarray:
    """Return (trial_count,) the probability of a correct response from a subject that ignores the trial.

    Among options, whose positions are shuffled, that is 1 / options. Labels keep their order, so a preference for the
    most often correct one would exceed that. Their chance level is therefore the frequency with which the subject
    chose the trial's correct label in that block, which is the mean accuracy over permutations of its responses.
    """
    items = history.items
    item_rows = history.get_raw_column("item")
    chance = 1 / items["options"].to_numpy()[item_rows]
    items_by_labels: dict[str, list[int]] = {}
    for item, labels in history.connection.execute(_LABEL_QUERY, (history.subject,)):
        items_by_labels.setdefault(labels, []).append(item)
    for labels, item_numbers in items_by_labels.items():
        label_count = len(json.loads(labels))
        has_labels = items["item"].isin(item_numbers).to_numpy()
        rows = np.flatnonzero(has_labels[item_rows] & (history.get_raw_column("correct") >= 0))
        offsets = items["names"].map(len).to_numpy(int)[item_rows[rows]] - label_count
        choices = history.get_raw_column("choice")[rows] - offsets
        answers = items["answer"].to_numpy(int)[item_rows[rows]] - offsets
        # The item of a sequence has no answer. It has two keys, so the answer follows from the response.
        answers = np.where(answers >= 0, answers, choices == history.get_raw_column("correct")[rows])
        blocks = history.get_raw_column("block")[rows]
        counts = np.zeros((len(history.blocks), label_count))
        np.add.at(counts, (blocks[choices >= 0], choices[choices >= 0]), 1)
        totals = counts.sum(1)[blocks]
        chance[rows] = np.where(totals > 0, counts[blocks, answers] / totals.clip(1), chance[rows])
    return chance
