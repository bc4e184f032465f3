"""The transition functions of pointing and walking, and the moves that select each option.

`states` is a (rooms,) array of `BatchedEnvironment.room_states` records.
"""

import numpy as np

from wuglab.stimuli.room.movement import (
    MOVE_TO_POSITION,
    POSITION_TO_MOVE,
    apply_moves,
    compute_approach_moves,
    compute_stride_scale,
)


def apply_pointing_moves(states: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Return the (rooms,) index of the option that each of the (rooms,) `moves` points at, or -1 for none."""
    trials = states["trial"]
    positions = MOVE_TO_POSITION[trials["options"], moves]
    option_indices = (trials["objects"]["position"] == positions[:, None]).argmax(1)
    return np.where(positions >= 0, option_indices, -1)


def apply_walking_moves(states: np.ndarray, moves: np.ndarray, action_repeat: int) -> np.ndarray:
    """Update `states["pose"]` in place by `action_repeat` repetitions of the (rooms,) `moves`.

    Returns:
        (rooms,) the index of the option that was reached, or -1 for none.
    """
    trials = states["trial"]
    stride_scale = compute_stride_scale(trials["room"], trials["rendering"])
    poses, choices = apply_moves(states["pose"], moves, action_repeat, trials["objects"], trials["room"], stride_scale)
    states["pose"] = poses
    return choices


def compute_pointing_option_moves(states: np.ndarray) -> np.ndarray:
    """Return (rooms, objects) the move that points at each option, or -1 for an object that is not an option."""
    trials = states["trial"]
    return POSITION_TO_MOVE[trials["options"][:, None], trials["objects"]["position"]]


def compute_walking_option_moves(states: np.ndarray, action_repeat: int) -> np.ndarray:
    """Return (rooms, objects) the next move towards each option, or -1 for an object that is not an option."""
    trials = states["trial"]
    stride_scale = compute_stride_scale(trials["room"], trials["rendering"])
    moves = compute_approach_moves(states["pose"], action_repeat, trials["objects"], stride_scale)
    return np.where(trials["objects"]["position"] >= 0, moves, -1)
