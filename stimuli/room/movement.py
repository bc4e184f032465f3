"""The eight moves, and their effect on the subject's pose in a batch of rooms."""

import numpy as np

MOVES = ("forward", "back", "step-left", "step-right", "turn-left", "turn-right", "forward-left", "forward-right")
FORWARD, BACK, STEP_LEFT, STEP_RIGHT, TURN_LEFT, TURN_RIGHT, FORWARD_LEFT, FORWARD_RIGHT = range(8)

STRIDE = 0.15  # metres a tick
_MAX_UNSCALED_HALF_WIDTH = 900  # centimetres; in a larger room the stride grows in proportion
TOUCH_RADIUS = 0.8  # metres from the axis of an object of medium size
_FORWARD_DISPLACEMENTS = STRIDE * np.array([1, -1, 0, 0, 0, 0, 1, 1])
_LATERAL_DISPLACEMENTS = STRIDE * np.array([0, 0, -1, 1, 0, 0, 0, 0])
_HEADING_CHANGES = np.radians([0, 0, 0, 0, -5, 5, -2.5, 2.5])

# By option count. Pointing uses the move that would start navigation, so that a policy transfers between the tasks.
_POINTING_MOVES = (
    (),
    (FORWARD,),
    (FORWARD_LEFT, FORWARD_RIGHT),
    (FORWARD_LEFT, FORWARD, FORWARD_RIGHT),
    (TURN_LEFT, FORWARD_LEFT, FORWARD_RIGHT, TURN_RIGHT),
    (TURN_LEFT, FORWARD_LEFT, FORWARD, FORWARD_RIGHT, TURN_RIGHT),
    (STEP_LEFT, TURN_LEFT, FORWARD_LEFT, FORWARD_RIGHT, TURN_RIGHT, STEP_RIGHT),
)
POSITION_TO_MOVE = np.array([[*row, *[-1] * (len(_POINTING_MOVES) - len(row))] for row in _POINTING_MOVES])
"""[options, position] is the move that points there; position -1 gives -1."""
MOVE_TO_POSITION = np.array([[row.index(move) if move in row else -1 for move in range(8)] for row in _POINTING_MOVES])
"""[options, move] is the position that it points at, or -1."""


def compute_stride_scale(room_half_width: np.ndarray, rendering: np.ndarray) -> np.ndarray:
    """(rooms,): the multiple of `STRIDE` that keeps every option within the default time limit.

    Args:
        room_half_width: (rooms,), in centimetres.
        rendering: Each room's rendering version; see `scene.RENDERING_VERSION`.
    """
    return np.where(rendering > 1, np.maximum(1, room_half_width / _MAX_UNSCALED_HALF_WIDTH), 1)


def apply_moves(
    pose: np.ndarray,
    moves: np.ndarray,
    tick_count: int,
    objects: np.ndarray,
    room_half_width: np.ndarray,
    stride_scale: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Repeat one move in each room for `tick_count` ticks.

    Args:
        pose: (rooms, 3): x and z in metres, and the heading in radians clockwise from +z.
        moves: (rooms,) indices into MOVES.
        tick_count: The number of repetitions.
        objects: (rooms, objects) of `OBJECT_DTYPE`.
        room_half_width: (rooms,), in centimetres.
        stride_scale: (rooms,), from `compute_stride_scale`.

    Returns:
        The new poses (rooms, 3), and (rooms,) the index of the first option touched, or -1.
    """
    heading = pose[:, 2:] + _HEADING_CHANGES[moves, None] * np.arange(1, tick_count + 1)
    sine = np.sin(heading)
    cosine = np.cos(heading)
    forward = (_FORWARD_DISPLACEMENTS[moves] * stride_scale)[:, None]
    lateral = (_LATERAL_DISPLACEMENTS[moves] * stride_scale)[:, None]
    limit = room_half_width[:, None] / 100 - 0.5
    x = (pose[:, :1] + (forward * sine + lateral * cosine).cumsum(1)).clip(-limit, limit)
    z = (pose[:, 1:2] + (forward * cosine - lateral * sine).cumsum(1)).clip(-limit, limit)
    distances = np.hypot(x[..., None] - objects["x"][:, None] / 100, z[..., None] - objects["z"][:, None] / 100)
    distances -= np.where(objects["position"] >= 0, TOUCH_RADIUS * (0.5 + objects["size"] / 200), -np.inf)[:, None]
    is_touching = distances.min(2) <= 0
    touched_index = distances[np.arange(len(pose)), is_touching.argmax(1)].argmin(1)
    return np.stack([x[:, -1], z[:, -1], heading[:, -1]], 1), np.where(is_touching.any(1), touched_index, -1)


def compute_approach_moves(
    pose: np.ndarray, tick_count: int, objects: np.ndarray, stride_scale: np.ndarray
) -> np.ndarray:
    """Return (rooms, objects): the move that approaches each object and avoids the other options.

    The arguments are those of `apply_moves`.
    """
    offset = (objects["z"] / 100 - pose[:, 1:2]) + 1j * (objects["x"] / 100 - pose[:, :1])
    egocentric_offset = offset * np.exp(-1j * pose[:, 2:])
    bearing = np.angle(egocentric_offset)
    # (rooms, goals, objects): each object in complex coordinates whose real axis points at the goal.
    obstacle = offset[:, None, :] * np.exp(-1j * np.angle(offset))[:, :, None]
    clearance = TOUCH_RADIUS * (0.5 + objects["size"] / 200)[:, None] + 0.2
    is_blocking = (
        (objects["position"] >= 0)[:, None] & ~np.eye(objects.shape[1], dtype=bool) & (abs(obstacle.imag) < clearance)
    )
    lookahead = clearance + 2 * STRIDE * tick_count * stride_scale[:, None, None]
    is_blocking &= (obstacle.real > 0) & (obstacle.real < np.minimum(abs(offset)[:, :, None], lookahead))
    turn_angle = _HEADING_CHANGES[FORWARD_RIGHT] * tick_count
    is_rightward = bearing > 0
    return np.select(
        [abs(bearing) > 2.5 * turn_angle, is_blocking.any(2), abs(bearing) > turn_angle / 2],
        [TURN_LEFT + is_rightward, STEP_LEFT + ((obstacle.imag * is_blocking).sum(2) < 0), FORWARD_LEFT + is_rightward],
        FORWARD,
    )
