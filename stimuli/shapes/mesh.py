"""The triangle mesh type, with its transformations, merging and normalisation."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

UNIT_HEIGHT = 1.0
UNIT_RADIUS = 0.55


@dataclass(frozen=True, eq=False)
class Mesh:
    """An indexed triangle mesh with y up."""

    vertices: NDArray[np.float32]
    """(vertices, 3) coordinates."""
    faces: NDArray[np.uint32]
    """(faces, 3) vertex indices, counter-clockwise as seen from outside."""
    brightness: NDArray[np.float32]
    """(vertices,) factors of the object's colour."""

    def translate(self, x: float = 0, y: float = 0, z: float = 0) -> Self:
        return replace(self, vertices=self.vertices + np.array([x, y, z], np.float32))

    def scale(self, x: float = 1, y: float = 1, z: float = 1) -> Self:
        return replace(self, vertices=self.vertices * np.array([x, y, z], np.float32))

    def rotate(self, axis: Literal["x", "y", "z"], degrees: float) -> Self:
        """Rotate counter-clockwise, as seen from the positive end of `axis`."""
        first_axis, second_axis = {"x": (1, 2), "y": (2, 0), "z": (0, 1)}[axis]
        cos = np.cos(np.radians(degrees))
        sin = np.sin(np.radians(degrees))
        vertices = self.vertices.copy()
        vertices[:, first_axis] = cos * self.vertices[:, first_axis] - sin * self.vertices[:, second_axis]
        vertices[:, second_axis] = sin * self.vertices[:, first_axis] + cos * self.vertices[:, second_axis]
        return replace(self, vertices=vertices)

    def with_brightness(self, brightness: float) -> Self:
        return replace(self, brightness=np.full_like(self.brightness, brightness))

    def repeat_radially(self, copy_count: int) -> Mesh:
        """Merge `copy_count` copies at equal angles about the y axis."""
        return merge_meshes(*(self.rotate("y", 360 * index / copy_count) for index in range(copy_count)))


def merge_meshes(*parts: Mesh) -> Mesh:
    offsets = np.cumsum([0, *(len(part.vertices) for part in parts[:-1])])
    return Mesh(
        np.concatenate([part.vertices for part in parts]),
        np.concatenate([part.faces + offset for part, offset in zip(parts, offsets)]).astype(np.uint32),
        np.concatenate([part.brightness for part in parts]),
    )


def build_flat_shaded_buffers(mesh: Mesh) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
    """Build OpenGL buffers in which each face's last (provoking) vertex has the face's normal.

    Returns:
        The vertex buffer (vertices, 7) of position, brightness and normal; and the index buffer (faces, 3).
    """
    first, second, third = mesh.vertices[mesh.faces.T].astype(np.float64)
    normals = np.cross(second - first, third - first)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-30)
    # A provoking vertex is duplicated for each distinct normal. A face's other two vertices can use any duplicate.
    index_normal_pairs = np.column_stack([mesh.faces[:, 2], normals.round(4)])
    unique_pairs, provoking_indices = np.unique(index_normal_pairs, axis=0, return_inverse=True)
    source_indices = np.concatenate([unique_pairs[:, 0].astype(int), np.setdiff1d(mesh.faces, mesh.faces[:, 2])])
    buffer_indices = np.zeros(len(mesh.vertices), int)
    buffer_indices[source_indices] = np.arange(len(source_indices))
    vertex_buffer = np.zeros((len(source_indices), 7), np.float32)
    vertex_buffer[:, :3] = mesh.vertices[source_indices]
    vertex_buffer[:, 3] = mesh.brightness[source_indices]
    vertex_buffer[: len(unique_pairs), 4:] = unique_pairs[:, 1:]
    index_buffer = np.column_stack([buffer_indices[mesh.faces[:, :2]], provoking_indices.ravel()])
    return vertex_buffer, index_buffer.astype(np.uint32, order="C")


def normalise_mesh(mesh: Mesh) -> Mesh:
    """Centre `mesh` on the plane y = 0, scale it to fit UNIT_HEIGHT and UNIT_RADIUS, and merge duplicate vertices.

    The result is read-only, so that it can be cached.
    """
    points = mesh.vertices.astype(np.float64)
    low = points.min(0)
    high = points.max(0)
    points -= [(low[0] + high[0]) / 2, low[1], (low[2] + high[2]) / 2]
    points /= max(points[:, 1].max() / UNIT_HEIGHT, np.hypot(points[:, 0], points[:, 2]).max() / UNIT_RADIUS)

    vertex_attributes = np.column_stack([points, mesh.brightness])
    _, unique_indices, new_indices = np.unique(
        np.rint(vertex_attributes * 1e5).astype(int), axis=0, return_index=True, return_inverse=True
    )
    faces = new_indices.ravel()[mesh.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(1)]
    normalised = Mesh(
        points[unique_indices].astype(np.float32), faces.astype(np.uint32), mesh.brightness[unique_indices]
    )
    for array in (normalised.vertices, normalised.faces, normalised.brightness):
        array.flags.writeable = False
    return normalised
