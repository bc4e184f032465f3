"""Identifiers of the item and of the scene of each trial, which are comparable between subjects and runs."""

import numpy as np

from wuglab.analysis.data.trial_table import TrialTable


def get_item_ids(trials: TrialTable) -> np.ndarray:
    """Return each trial's `item_id`, as in the view `item_ids`, shape (trial_count,)."""
    return trials.history.item_ids[trials.get_raw_column("item")]


def get_scene_ids(trials: TrialTable) -> np.ndarray | None:
    """Return a key of each trial's item and random layout, shape (trial_count,), or None if no scene is logged."""
    history = trials.history
    if not len(history.object_offsets):
        return None
    first_objects = history.object_offsets[trials.row_indices]
    object_columns = history.read_columns("object_log", ["x", "z", "angle", "rgb"])
    columns = [
        get_item_ids(trials),
        *(trials.get_raw_column(name) for name in ("x", "heading")),
        *(values[first_objects] for values in object_columns.values()),
    ]
    return np.fromiter(zip(*(column.tolist() for column in columns)), object, len(trials))
