"""Reads a user's mesh from an OBJ, STL, glTF or GLB file."""

import io
from pathlib import Path
from typing import Any

import numpy as np
lazy import trimesh

from wuglab.common.errors import InputError
from wuglab.stimuli.shapes.gltf import GltfFile
from wuglab.stimuli.shapes.limits import check_triangle_count, read_limited_bytes
from wuglab.stimuli.shapes.mesh import Mesh, normalise_mesh
lazy from wuglab.stimuli.shapes.obj import read_obj

GLTF_SUFFIXES = (".gltf", ".glb")
MESH_SUFFIXES = (".obj", ".stl", *GLTF_SUFFIXES)
# The rotation that takes each axis to +y.
_ROTATIONS = {
    "y": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "-y": [[-1, 0, 0], [0, -1, 0], [0, 0, 1]],
    "z": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "-z": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "x": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
    "-x": [[0, 1, 0], [-1, 0, 0], [0, 0, 1]],
}
_STL_HEADER_SIZE = 84
_STL_TRIANGLE_SIZE = 50


def read_mesh(path: Path, up_axis: str = "y") -> Mesh:
    """Return all the surfaces in `path` as one shape, rotated so that the file's `up_axis` is +y.

    Materials are ignored, since a trial sets the colour.
    """
    suffix = path.suffix.lower()
    if suffix not in MESH_SUFFIXES:
        raise InputError(
            f'{path}: the mesh format "{suffix}" is not supported. Export it as {", ".join(MESH_SUFFIXES)}.'
        )
    read_triangles = {".obj": read_obj, ".stl": _read_stl}.get(suffix, _read_gltf)
    try:
        triangles = read_triangles(path)
    except InputError:
        raise
    except Exception as error:  # Malformed JSON and binary data raise many exception types.
        raise InputError(
            f"{path}: the mesh is broken ({type(error).__name__}: {error!s:.120}). Export it again."
        ) from error
    if not np.isfinite(triangles).all():
        raise InputError(f"{path}: the mesh is broken (a coordinate is not a number). Export it again.")
    return _build_mesh(path, triangles @ np.transpose(_ROTATIONS[up_axis]))


def read_format_1_mesh(path: Path) -> Mesh:
    """Return the mesh that runs of log format 1 showed: the file at `path` as trimesh alone reads it."""
    buffers = GltfFile.read_file(path).list_buffer_paths() if path.suffix.lower() in GLTF_SUFFIXES else {}
    resolver = {uri: read_limited_bytes(buffer_path) for uri, buffer_path in buffers.items()}
    return _build_mesh(path, _load_triangles(path, read_limited_bytes(path), path.suffix[1:].lower(), resolver))


def list_mesh_files(path: Path) -> list[Path]:
    """Return `path` and every other file that `read_mesh` reads for it."""
    if path.suffix.lower() not in GLTF_SUFFIXES:
        return [path]
    return [path, *GltfFile.read_file(path).list_buffer_paths().values()]


def _read_gltf(path: Path) -> np.ndarray:
    data, buffers = GltfFile.read_file(path).extract_geometry()
    return _load_triangles(path, data, "gltf", buffers)


def _read_stl(path: Path) -> np.ndarray:
    data = read_limited_bytes(path)
    triangle_count = int.from_bytes(data[_STL_HEADER_SIZE - 4 : _STL_HEADER_SIZE], "little")
    binary_size = _STL_HEADER_SIZE + _STL_TRIANGLE_SIZE * triangle_count
    # Some exporters append a few bytes to a binary file.
    if binary_size <= len(data) < binary_size + _STL_TRIANGLE_SIZE:
        return _load_triangles(path, data[:binary_size], "stl", {})
    if b"\0" in data.rstrip(b"\0"):
        raise InputError(
            f"{path}: the mesh is cut short or broken (its header declares {binary_size:,} bytes, and it has "
            f"{len(data):,}). Export it again."
        )
    # Only the names of solids can be non-ASCII.
    data = b"\n".join(data.splitlines()).decode("ascii", "ignore").lower().encode()
    if b"vertex" in data.rpartition(b"endsolid")[2].partition(b"\n")[2]:
        raise InputError(f'{path}: the mesh is cut short (the last solid has no "endsolid"). Export it again.')
    return _load_triangles(path, data, "stl", {})


def _load_triangles(path: Path, data: bytes, file_type: str, buffers: dict[str, bytes]) -> np.ndarray:
    """Return the (triangle_count, 3, 3) corners in `data`. trimesh gets no path, so it can read only `buffers`."""
    resolver: Any = buffers
    scene = trimesh.load_scene(io.BytesIO(data), file_type, resolver=resolver, skip_materials=True, process=False)
    nodes = [scene.graph[node] for node in scene.graph.nodes_geometry]
    parts = [(matrix, part) for matrix, name in nodes if isinstance(part := scene.geometry[name], trimesh.Trimesh)]
    # Counted before flattening, since a scene can instantiate one surface many times.
    check_triangle_count(path, sum(len(part.faces) for _, part in parts))
    if any(len(part.faces) and part.faces.max() >= len(part.vertices) for _, part in parts):
        raise InputError(f"{path}: the mesh is broken (a face uses a vertex that does not exist). Export it again.")
    corners = [trimesh.transform_points(part.vertices[part.faces].reshape(-1, 3), matrix) for matrix, part in parts]
    return np.concatenate([np.empty((0, 3)), *corners]).reshape(-1, 3, 3)


def _build_mesh(path: Path, triangles: np.ndarray) -> Mesh:
    points = triangles.reshape(-1, 3)
    if len(points):
        # Scale to a unit box first, so that the file's units and origin cost no precision.
        points = (points - points.min(0)) / (np.ptp(points, axis=0).max() or 1)
    surface = trimesh.Trimesh(points, np.arange(len(points)).reshape(-1, 3), validate=False)
    if not len(points) or not surface.nondegenerate_faces().any():
        raise InputError(f"{path}: the file holds no surface to draw. Export it again, with its faces.")

    surface.update_faces(surface.nondegenerate_faces() & surface.unique_faces())
    surface.remove_unreferenced_vertices()
    is_closed = surface.is_watertight
    if is_closed:
        surface.fix_normals(multibody=True)
    # An open surface has no outside, so it is drawn from both sides.
    faces = surface.faces if is_closed else np.concatenate([surface.faces, surface.faces[:, ::-1]])
    vertices = np.array(surface.vertices, np.float32)
    return normalise_mesh(Mesh(vertices, np.array(faces, np.uint32), np.ones(len(vertices), np.float32)))
