"""How much of each object the first view shows, computed from the meshes without OpenGL."""

from functools import cache
from itertools import combinations

import numpy as np
from PIL import Image, ImageDraw

from wuglab.stimuli.catalogue import Catalogue
from wuglab.stimuli.room.geometry import load_mesh
from wuglab.stimuli.room.scene import EYE_HEIGHT, OBJECT_HEIGHT, OBJECT_RADIUS, project_points

_MASK_SIZE = 48  # pixels across the silhouette that is measured
_MAX_TRIANGLE_COUNT = 10_000  # once a call has rasterised this many, it skips the remaining trials


def _find_candidates(objects: np.ndarray) -> np.ndarray:
    """(trials, objects): whether an object's bounding cylinder leaves the frame or overlaps another's."""
    x, y, z = (objects[name] / 100 for name in "xyz")
    scale = objects["size"] / 100
    rim = (z + 1j * x)[..., None] + OBJECT_RADIUS * scale[..., None] * np.exp(2j * np.pi * np.arange(32) / 32)
    heights = np.stack([y, y + OBJECT_HEIGHT * scale])[..., None]
    is_candidate = (np.abs(project_points(rim.imag, heights, rim.real)) > 1).any((0, 1, 4))
    slopes = (heights - EYE_HEIGHT) / np.maximum(rim.real, 1e-3)
    low = np.stack([np.angle(rim).min(2), slopes.min((0, 3))])
    high = np.stack([np.angle(rim).max(2), slopes.max((0, 3))])
    for first, second in combinations(range(objects.shape[1]), 2):
        overlaps = ((low[..., first] < high[..., second]) & (low[..., second] < high[..., first])).all(0)
        is_candidate[:, [first, second]] |= overlaps[:, None]
    return is_candidate


def _project_triangles(scene_object: np.void, corners: np.ndarray) -> np.ndarray:
    """(triangles, 3, 2): the front faces among `corners` (triangles, 3, 3), as `project_points` gives them."""
    x, y, z = np.moveaxis(corners, 2, 0) * OBJECT_HEIGHT * scene_object["size"] / 100
    ground = (x - 1j * z) * np.exp(1j * np.radians(scene_object["angle"])) + (
        scene_object["x"] + 1j * scene_object["z"]
    ) / 100
    right, up = project_points(ground.real, y + scene_object["y"] / 100, ground.imag)
    edges = np.diff(right + 1j * up)
    is_front_facing = (edges[:, 0].conj() * edges[:, 1]).imag >= 0
    return np.stack([right, up], 2)[is_front_facing]


def _measure_silhouette(triangles: np.ndarray, occluders: list[np.ndarray]) -> float:
    """The fraction of the silhouette of `triangles` that is inside the frame and outside `occluders`."""
    if not len(triangles):
        return 0
    low = triangles.min((0, 1))
    scale = (_MASK_SIZE - 1) / np.maximum(np.ptp(triangles, axis=(0, 1)), 1e-9)

    def rasterise(polygons: np.ndarray) -> np.ndarray:
        image = Image.new("1", (_MASK_SIZE, _MASK_SIZE))
        canvas = ImageDraw.Draw(image)
        corners = ((polygons - low) * scale).round().clip(-1e5, 1e5)
        corners = corners[((corners.max(1) >= 0) & (corners.min(1) < _MASK_SIZE)).all(1)]
        for polygon in corners.reshape(-1, 2 * polygons.shape[1]).tolist():
            canvas.polygon(polygon, fill=1)
        return np.asarray(image)

    silhouette = rasterise(triangles)
    visible = silhouette & rasterise(np.array([[[-1, -1], [1, -1], [1, 1], [-1, 1]]]))
    for occluder in occluders:
        visible &= ~rasterise(occluder)
    return visible.sum() / silhouette.sum()


def measure_visibility(objects: np.ndarray, catalogue: Catalogue) -> np.ndarray:
    """(objects,): the smallest fraction of each object's silhouette that is seen from the start.

    Of two objects, the one whose axis is nearer is taken to be in front. Of two at one distance, each is.

    Args:
        objects: (trials, objects) of `OBJECT_DTYPE`, with coordinates set.
        catalogue: The catalogue that defines the shape codes.
    """

    @cache
    def load_corners(shape: int, morph: int) -> np.ndarray:
        mesh = load_mesh(catalogue, shape, morph)
        return mesh.vertices[mesh.faces]

    fractions = np.ones(objects.shape[1])
    triangle_count = 0
    for trial, is_candidate in zip(objects, _find_candidates(objects)):
        distances = np.hypot(trial["x"], trial["z"])
        projected = {
            index: _project_triangles(
                trial[index], load_corners(int(trial["shape"][index]), int(trial["morph"][index]))
            )
            for index in np.flatnonzero(is_candidate).tolist()
        }
        for index, triangles in projected.items():
            nearer = [
                projected[other] for other in projected if other != index and distances[other] <= distances[index]
            ]
            fractions[index] = min(fractions[index], _measure_silhouette(triangles, nearer))
            triangle_count += len(triangles) + sum(map(len, nearer))
        if triangle_count > _MAX_TRIANGLE_COUNT:
            break
    return fractions
