"""Scenes as arrays: the objects in many rooms, their colours, and the camera that sees them."""

import numpy as np

from wuglab.stimuli.catalogue import ATTRIBUTES, Catalogue

OBJECT_DTYPE = np.dtype([(name, np.int32) for name in ("position", *ATTRIBUTES, "rgb", "x", "y", "z", "angle", "spin")])
"""One object, quantised as it is drawn and logged: centimetres, degrees, and hundredths of a scale.

x is to the right of the start, y up and z ahead. `position` is -1 for scenery, and `shape` is -1 for an unused element.
"""

NO_COLOUR = -1  # the `colour` and `rgb` of a card
OBJECT_HEIGHT = 1.6  # metres, of an object of medium size
OBJECT_RADIUS = 0.88  # metres: no object of medium size reaches farther from its axis
SPIN_DEGREES_PER_TICK = 3  # one revolution in two seconds, at 60 ticks a second
FIELD_OF_VIEW = np.radians(66)
EYE_HEIGHT = 1.25  # metres above the floor
CAMERA_PITCH = np.radians(8)  # looking down

RENDERING_VERSION = 2
"""The version of the room that new trials use. A trial logs its version, and is replayed under it.

Version 1 has a dark wall, one stride in rooms of every size, and pictures that wrap around at their edges.
"""


def create_empty_scenes(room_count: int, object_count: int) -> np.ndarray:
    """Create a (room_count, object_count) array of `OBJECT_DTYPE` in which every element is unused."""
    objects = np.zeros((room_count, object_count), OBJECT_DTYPE)
    objects["shape"] = objects["position"] = -1
    return objects


def compute_screen_positions(objects: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Return (rooms, objects): the horizontal frame coordinate, from 0 to 1, of the option at each position.

    Args:
        objects: (rooms, objects) of `OBJECT_DTYPE`.
        pose: (rooms, 3), as in `movement.apply_moves`.
    """
    bearing = np.arctan2(objects["x"] / 100 - pose[:, :1], objects["z"] / 100 - pose[:, 1:2]) - pose[:, 2:]
    order = np.where(objects["position"] < 0, objects.shape[1], objects["position"]).argsort(1)
    return np.take_along_axis(0.5 + np.tan(bearing) / np.tan(FIELD_OF_VIEW / 2) / 2, order, 1)


def assign_colours(objects: np.ndarray, catalogue: Catalogue, rng: np.random.Generator) -> None:
    """Set the `rgb` field of `objects` in place from `colour`, `hue` and `shade`, with Gaussian noise from `rng`."""
    rgb = catalogue.colour_channels[objects["colour"]] / 255
    if objects["hue"].any():
        hue_angle = np.radians(objects["hue"] / 100)[..., None]
        grey = rgb.mean(-1, keepdims=True)
        rgb = grey + (rgb - grey) * np.cos(hue_angle) + np.cross(np.full(3, 3**-0.5), rgb) * np.sin(hue_angle)
    shade = objects["shade"][..., None] / 100
    rgb = np.where(shade <= 1, rgb * shade, rgb + (1 - rgb) * (shade - 1))
    rgb = np.rint(255 * np.clip(rgb + rng.normal(0, catalogue.colour_noise, rgb.shape), 0, 1)).astype(np.int32)
    objects["rgb"] = rgb[..., 0] << 16 | rgb[..., 1] << 8 | rgb[..., 2]


def clear_card_attributes(objects: np.ndarray, catalogue: Catalogue) -> None:
    """Clear the colour and rotation of the cards among `objects`, in place. A card always faces the start."""
    if catalogue.cards:
        is_card = catalogue.is_card[objects["shape"]]
        for name, value in {"colour": NO_COLOUR, "rgb": NO_COLOUR, "angle": 0, "spin": 0}.items():
            objects[name][is_card] = value


def project_points(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """(2, ...): how far right of and above the frame's centre points are seen, with its edges at -1 and 1.

    `x` and `z` are metres to the right of and ahead of the subject, and `y` is metres above the floor.
    """
    depth = z * np.cos(CAMERA_PITCH) - (y - EYE_HEIGHT) * np.sin(CAMERA_PITCH)
    up = z * np.sin(CAMERA_PITCH) + (y - EYE_HEIGHT) * np.cos(CAMERA_PITCH)
    return np.stack(np.broadcast_arrays(x, up)) / (np.maximum(depth, 1e-3) * np.tan(FIELD_OF_VIEW / 2))
