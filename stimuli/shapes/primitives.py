"""The solids that shapes are modelled from. Each is lofted through a sequence of rings of vertices.

`side_count` is the number of vertices in a ring. `brightness` is one value, or one for each band between two rings.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from wuglab.stimuli.shapes.mesh import Mesh

Point = Sequence[float]
Brightness = float | Sequence[float]

DARK_BRIGHTNESS = 0.35
DIM_BRIGHTNESS = 0.6


def _loft_rings(rings: NDArray[np.floating], brightness: Brightness) -> Mesh:
    """Triangulate the bands between `rings` (rings, sides, 3), which run counter-clockwise about the loft's path."""
    band_count = len(rings) - 1
    side_count = rings.shape[1]
    vertices = np.concatenate([rings[:-1], rings[1:]], axis=1).reshape(-1, 3)
    indices = np.arange(side_count)
    next_indices = (indices + 1) % side_count
    band_faces = np.concatenate(
        [
            np.stack([indices, next_indices, next_indices + side_count], 1),
            np.stack([indices, next_indices + side_count, indices + side_count], 1),
        ]
    )
    faces = (band_faces + 2 * side_count * np.arange(band_count)[:, None, None]).reshape(-1, 3)
    vertex_brightness = np.repeat(np.broadcast_to(brightness, band_count), 2 * side_count)
    return Mesh(vertices.astype(np.float32), faces.astype(np.uint32), vertex_brightness.astype(np.float32))


def _sample_unit_circle(side_count: int) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    # The half-step offset makes a four-sided ring an axis-aligned square.
    angles = 2 * np.pi * (np.arange(side_count) + 0.5) / side_count
    return np.cos(angles), np.sin(angles)


def revolve_profile(profile: Sequence[Point], side_count: int = 8, brightness: Brightness = 1) -> Mesh:
    """Revolve `profile`, (radius, height) points from bottom to top, about the y axis. Radius 0 closes an end."""
    radius, height = np.array(profile, float).T[:, :, None]
    cos, sin = _sample_unit_circle(side_count)
    return _loft_rings(np.stack([radius * sin, height + 0 * cos, radius * cos], -1), brightness)


def create_cylinder(radius: float, height: float, side_count: int = 8) -> Mesh:
    """Create a cylinder along the y axis, centred on the origin."""
    return revolve_profile([(0, -height / 2), (radius, -height / 2), (radius, height / 2), (0, height / 2)], side_count)


def create_sphere(radius: float, side_count: int = 8, band_count: int = 5, brightness: Brightness = 1) -> Mesh:
    angles = np.linspace(0, np.pi, band_count + 1)
    return revolve_profile(
        [(radius * np.sin(angle), -radius * np.cos(angle)) for angle in angles], side_count, brightness
    )


def create_tube(
    path: Sequence[Point], radii: float | Sequence[float], side_count: int = 5, brightness: Brightness = 1
) -> Mesh:
    """Create a tube along `path`, of (x, y) or (x, y, z) points. Its ends are open unless their radius is 0."""
    points = np.array([(*point, 0)[:3] for point in path], float)
    tangents = np.gradient(points, axis=0)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    # The coordinate axis least aligned with the tangents gives normals that never flip.
    normals = np.cross(tangents, np.eye(3)[2 - np.abs(tangents).max(0)[::-1].argmin()])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    cos, sin = _sample_unit_circle(side_count)
    radial_directions = cos[:, None] * normals[:, None] + sin[:, None] * np.cross(tangents, normals)[:, None]
    return _loft_rings(
        points[:, None] + np.broadcast_to(radii, len(points))[:, None, None] * radial_directions, brightness
    )


def extrude_polygon(outline: Sequence[Point], depth: float) -> Mesh:
    """Extrude `outline` along z. Its (x, y) points are counter-clockwise and star-shaped about the first point."""
    points = np.array(outline, float)
    fan_centre = np.broadcast_to(points[0], points.shape)
    layers = [(fan_centre, -depth / 2), (points, -depth / 2), (points, depth / 2), (fan_centre, depth / 2)]
    return _loft_rings(np.array([np.column_stack([ring, np.full(len(ring), z)]) for ring, z in layers]), 1)


def create_cuboid(width: float, height: float, depth: float) -> Mesh:
    """Create a cuboid centred on the origin."""
    x = width / 2
    y = height / 2
    return extrude_polygon([(-x, -y), (x, -y), (x, y), (-x, y)], depth)


def create_decal(width: float, height: float, side_count: int = 4, brightness: float = DARK_BRIGHTNESS) -> Mesh:
    """Create a flat polygon that faces +z: a rectangle, or an approximate ellipse if `side_count` is above 4."""
    cos, sin = _sample_unit_circle(side_count)
    rim = np.column_stack([width / 2 * cos / cos.max(), height / 2 * sin / sin.max(), np.zeros(side_count)])
    return _loft_rings(np.array([rim, np.broadcast_to(rim[0], rim.shape)]), brightness)


def compute_arc_points(x: float, y: float, radius: float, start: float, stop: float, segment_count: int) -> list[Point]:
    """Return `segment_count` + 1 points on a circle around (x, y), from `start` to `stop` degrees."""
    angles = np.radians(np.linspace(start, stop, segment_count + 1))
    return [(x + radius * np.cos(angle), y + radius * np.sin(angle)) for angle in angles]


def create_torus(radius: float, thickness: float, segment_count: int = 8, side_count: int = 4) -> Mesh:
    """Create a torus about the z axis, centred on the origin."""
    section = compute_arc_points(radius, 0, thickness, 180 / side_count, 360 + 180 / side_count, side_count)
    return revolve_profile(section, segment_count).rotate("x", 90)
