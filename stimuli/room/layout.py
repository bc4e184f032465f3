"""Positions a trial's objects so that each is inside the frame and unoccluded in the first view.

Every object is treated as the upright cylinder that bounds any shape of the largest size at any angle. Positions
therefore depend on neither the shapes nor the sizes that were drawn. Lengths are in metres.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from wuglab.stimuli.catalogue import RELATION_OFFSETS
from wuglab.stimuli.room.scene import EYE_HEIGHT, OBJECT_HEIGHT, OBJECT_RADIUS, SPIN_DEGREES_PER_TICK, project_points

MAX_START_X = 3  # centimetres to either side
MAX_START_HEADING = 1  # degrees to either side
_JITTER = np.array([0.02, 0, 0.05])  # of an object's x, y and z
_GAP = 0.04  # between neighbouring cylinders; it also absorbs the rounding of positions to centimetres
_SLOPE_GAP = 0.015  # between an object and one that is seen above it, as height over distance
_FRAME_LIMIT = 0.975  # in half frames from the centre: the outermost pixels of a 42-pixel frame stay empty
_SCENERY_DISTANCE_RATIO = 1.8
_CANDIDATE_DISTANCES = np.geomspace(2, 400, 1000)
_DIRECTIONS = np.array(list(RELATION_OFFSETS.values()))
_UNIT_CIRCLE_HULL = np.exp(2j * np.pi * np.arange(32) / 32) / np.cos(np.pi / 32)  # a polygon around the unit circle


@dataclass(frozen=True)
class _RowContents:
    column_count: int
    relations: frozenset[str]


@dataclass(frozen=True)
class _Row:
    """A row's geometry. While searching, each field is an array over the candidate distances."""

    distance: np.ndarray
    spacing: np.ndarray
    elevation: np.ndarray
    stack_height: np.ndarray
    """How far an object `above` a landmark is raised over the landmark's base."""
    top_slope: np.ndarray
    fits: np.ndarray


def _compute_spacing(bearing_tangent: np.ndarray, size: float) -> np.ndarray:
    """The difference in x at which a line of sight of this bearing passes between two neighbours."""
    width = 2 * (OBJECT_RADIUS * size + _JITTER[0]) + _GAP
    return width * np.hypot(1, bearing_tangent) + 2 * _JITTER[2] * bearing_tangent


def _compute_top_slope(top: np.ndarray, near: np.ndarray, far: np.ndarray) -> np.ndarray:
    return np.maximum((top - EYE_HEIGHT) / near, (top - EYE_HEIGHT) / far)


def _compute_clearance(slope: np.ndarray, near: np.ndarray, far: np.ndarray) -> np.ndarray:
    """The lowest base that is seen wholly above a line of sight of this slope."""
    return EYE_HEIGHT + np.maximum((slope + _SLOPE_GAP) * near, (slope + _SLOPE_GAP) * far)


def _compute_depth_range(distance: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    margin = OBJECT_RADIUS * size + _JITTER[2]
    return np.maximum(distance - margin, 0.1), distance + margin


def _compute_stack_height(elevation: np.ndarray, distance: np.ndarray, size: float) -> np.ndarray:
    near, far = _compute_depth_range(distance, size)
    return _compute_clearance(_compute_top_slope(elevation + OBJECT_HEIGHT * size, near, far), near, far) - elevation


def _evaluate_row(contents: _RowContents, size: float, distance: np.ndarray, above: np.ndarray | None = None) -> _Row:
    """The row at each `distance`: on the floor, or else raised above lines of sight whose slopes are `above`."""
    start_x = MAX_START_X / 100
    # A single object stands as far away as a pair, so that it is seen at the same size.
    column_count = max(2, contents.column_count)
    spacing = np.zeros_like(distance)
    for _ in range(12):
        spacing = _compute_spacing(np.minimum(((column_count / 2 - 1) * spacing + start_x) / distance, 1), size)
    near, far = _compute_depth_range(distance, size)
    elevation = np.zeros_like(distance) if above is None else _compute_clearance(above, near, far)
    stack_height = _compute_stack_height(elevation, distance, size)
    top = elevation + OBJECT_HEIGHT * size
    if "above" in contents.relations:
        top = top + stack_height

    nearest = distance - _JITTER[2] + size * min(RELATION_OFFSETS[name][2] for name in ("none", *contents.relations))
    outermost = (column_count - 1) / 2 * spacing + _JITTER[0] + start_x
    rim = (nearest + 1j * outermost)[:, None] + OBJECT_RADIUS * size * _UNIT_CIRCLE_HULL
    fits = nearest > OBJECT_RADIUS * size + 0.5
    for heading in np.radians([-MAX_START_HEADING, MAX_START_HEADING]):
        rotated_rim = rim * np.exp(1j * heading)
        for height in elevation, top:
            fits &= (np.abs(project_points(rotated_rim.imag, height[:, None], rotated_rim.real)) <= _FRAME_LIMIT).all(
                (0, 2)
            )
    top_slope = _compute_top_slope(top, _compute_depth_range(nearest, size)[0], far)
    return _Row(distance, spacing, elevation, stack_height, top_slope, fits)


def _select_row(candidates: _Row, index: np.intp) -> _Row:
    return _Row(**{name: values[index] for name, values in vars(candidates).items()})


@cache
def _fit_rows(options: _RowContents, scenery: _RowContents, size: float, distance_ratio: float) -> tuple[_Row, _Row]:
    """The nearest row of options that fits the frame and leaves room for the scenery above it, and that scenery."""
    front = _evaluate_row(options, size, _CANDIDATE_DISTANCES)
    if not scenery.column_count:
        row = _select_row(front, front.fits.argmax())
        return row, row
    back = _evaluate_row(scenery, size, distance_ratio * front.distance, front.top_slope)
    index = (front.fits & back.fits).argmax()
    return _select_row(front, index), _select_row(back, index)


class Layout:
    """The positions for one trial type: options in a row on the floor, and scenery in a row behind and above it.

    A landmark takes the position in the row of the objects that stand beside it, with a column for each side.

    Args:
        option_count: How many of the objects, from index 0, are options. The others are scenery.
        object_count: The number of options and scenery together.
        landmarks: For each object that stands beside another, that landmark's index.
        spots: For each object with a fixed position, its x and z.
        relations: Every relation to a landmark that can be drawn.
        size: The largest size that can be drawn.
        has_exemplar: Whether the upper row is as near as the options, so that equal sizes look equal.
    """

    def __init__(
        self,
        option_count: int,
        object_count: int,
        landmarks: Mapping[int, int],
        fixed_positions: Mapping[int, tuple[float, float]],
        relations: Collection[str],
        size: float,
        has_exemplar: bool = False,
    ) -> None:
        self._option_count = option_count
        self._landmarks = landmarks
        self._fixed_positions = fixed_positions
        self._size = size
        self._relations = frozenset(relations)
        self._anchors = np.array([landmarks.get(index, index) for index in range(object_count)])
        self._front_anchors = list(dict.fromkeys(self._anchors[:option_count].tolist()))
        self._back_anchors = sorted({*self._anchors.tolist()} - {*self._front_anchors, *fixed_positions})
        distance_ratio = 1 if has_exemplar else _SCENERY_DISTANCE_RATIO
        self._front, self._back = _fit_rows(
            self._describe_row(self._front_anchors), self._describe_row(self._back_anchors), size, distance_ratio
        )
        farthest = (self._back if self._back_anchors else self._front).distance
        extent = max([farthest, *(abs(value) for position in fixed_positions.values() for value in position)])
        landmark_margin = RELATION_OFFSETS["behind"][2] if landmarks else 0
        self.room_half_width = round(100 * float(extent + 0.25 + size * (1.6 + landmark_margin)))
        """Half the room's width in centimetres."""

    def _has_columns(self, anchor: int) -> bool:
        return anchor in self._landmarks.values() and anchor not in self._fixed_positions

    def _count_side_columns(self, anchors: list[int], relation: str) -> np.ndarray:
        return np.array([self._has_columns(anchor) and relation in self._relations for anchor in anchors], int)

    def _count_columns(self, anchors: list[int]) -> np.ndarray:
        return 1 + self._count_side_columns(anchors, "left_of") + self._count_side_columns(anchors, "right_of")

    def _describe_row(self, anchors: list[int]) -> _RowContents:
        relations = self._relations if any(map(self._has_columns, anchors)) else frozenset()
        return _RowContents(int(self._count_columns(anchors).sum()), relations)

    def _fill_row(self, positions: np.ndarray, row: _Row, anchors: list[int], sort_keys: np.ndarray) -> None:
        """Set the `positions` of `anchors`, from left to right by `sort_keys` (trials, anchors)."""
        widths = self._count_columns(anchors)
        columns = (sort_keys[:, None, :] < sort_keys[:, :, None]) @ widths
        columns += self._count_side_columns(anchors, "left_of")
        positions[:, anchors, 0] = (columns - (widths.sum() - 1) / 2) * row.spacing
        positions[:, anchors, 1] = row.elevation
        positions[:, anchors, 2] = row.distance

    def _compute_offset_scale(self, landmark: int) -> np.ndarray:
        """Return the (3,) factors that convert RELATION_OFFSETS to metres at `landmark`."""
        if landmark not in self._fixed_positions:
            row = self._front if landmark in self._front_anchors else self._back
            return np.array([row.spacing, row.stack_height, self._size])
        x, z = np.array(self._fixed_positions[landmark])
        spacing = _compute_spacing((abs(x) + 1.5 * OBJECT_RADIUS * self._size) / z, self._size)
        return np.array([spacing, _compute_stack_height(np.zeros(()), z, self._size), self._size])

    def place_objects(self, objects: np.ndarray, slots: np.ndarray, rng: np.random.Generator) -> None:
        """Fill in `x`, `y`, `z`, `angle`, `spin` and `position`.

        Args:
            objects: (trials, objects) of `OBJECT_DTYPE`, with `relation` set.
            slots: (trials, options): each option's rank from the left.
            rng: The source of jitter, angles and directions of spin.
        """
        options = slice(self._option_count)
        positions = np.zeros((*objects.shape, 3))
        first_slots = [slots[:, self._anchors[options] == anchor].min(1) for anchor in self._front_anchors]
        self._fill_row(positions, self._front, self._front_anchors, np.stack(first_slots, 1))
        self._fill_row(positions, self._back, self._back_anchors, np.array([self._back_anchors], int))
        jitter = rng.uniform(-1, 1, positions.shape) * _JITTER
        for index, (x, z) in self._fixed_positions.items():
            positions[:, index] = x, 0, z
            jitter[:, index] = 0
        for index, landmark in self._landmarks.items():
            offset = _DIRECTIONS[objects["relation"][:, index]] * self._compute_offset_scale(landmark)
            positions[:, index] = positions[:, landmark] + offset
        # Options in one line of sight are ordered by their slots, which are balanced.
        bearings = np.arctan2(positions[:, options, 0], positions[:, options, 2]).round(6)
        objects["position"][:, options] = np.lexsort((slots, bearings)).argsort(1)
        objects["position"][:, self._option_count :] = -1
        positions += jitter[:, self._anchors]
        for axis, name in enumerate("xyz"):
            objects[name] = np.rint(100 * positions[..., axis])
        objects["angle"] = rng.integers(0, 360, objects.shape)
        objects["spin"] = SPIN_DEGREES_PER_TICK * rng.choice([-1, 1], objects.shape)


def sample_start_poses(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The subject's x in centimetres and heading in degrees at the start of `count` trials."""
    x = rng.integers(-MAX_START_X, MAX_START_X + 1, count)
    return x, rng.integers(-MAX_START_HEADING, MAX_START_HEADING + 1, count)
