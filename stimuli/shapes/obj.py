"""Reads the polygons of a Wavefront OBJ file."""

import codecs
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from mapbox_earcut import triangulate_float64

from wuglab.common.errors import InputError
from wuglab.stimuli.shapes.limits import check_triangle_count, read_limited_bytes


def read_obj(path: Path) -> np.ndarray:
    """Return the (triangle_count, 3, 3) corner coordinates of every face in the file at `path`."""
    vertices: list[tuple[float, float, float]] = []
    faces: list[tuple[int, list[int]]] = []
    for line_number, (keyword, *arguments) in _split_statements(read_limited_bytes(path)):
        if keyword in (b"surf", b"call"):
            feature = "free-form (NURBS) surfaces" if keyword == b"surf" else "call statements"
            raise InputError(f"{path}:{line_number}: {feature} are not supported. Export the mesh as polygons.")
        try:
            if keyword == b"v":
                x, y, z = map(float, arguments[:3])
                vertices.append((x, y, z))
            elif keyword in (b"f", b"fo"):
                indices = [int(argument.partition(b"/")[0]) for argument in arguments]
                # A negative index counts back from the last vertex before this line.
                faces.append((line_number, [len(vertices) + index if index < 0 else index - 1 for index in indices]))
        except ValueError:
            expected = "three numbers with decimal points" if keyword == b"v" else "integer vertex indices"
            raise InputError(
                f"{path}:{line_number}: the mesh is broken (expected {expected}). Export it again."
            ) from None

    check_triangle_count(path, sum(max(0, len(indices) - 2) for _, indices in faces))
    coordinates = np.array(vertices)
    triangles = [np.empty((0, 3, 3))]
    for line_number, indices in faces:
        if len(indices) < 3 or min(indices) < 0 or max(indices) >= len(vertices):
            raise InputError(
                f"{path}:{line_number}: the mesh is broken (a face needs at least 3 of the file's {len(vertices)} "
                "vertices, numbered from 1). Export it again."
            )
        triangles.append(_triangulate_polygon(coordinates[indices]))
    return np.concatenate(triangles)


def _split_statements(data: bytes) -> Iterator[tuple[int, list[bytes]]]:
    """Yield each statement's line number and tokens. Only comments and names can be non-ASCII, so none is decoded."""
    tokens: list[bytes] = []
    for line_number, line in enumerate([*data.removeprefix(codecs.BOM_UTF8).splitlines(), b""], 1):
        code = line.partition(b"#")[0].rstrip()
        tokens += code.removesuffix(b"\\").split()
        if tokens and not code.endswith(b"\\"):
            yield line_number, tokens
            tokens = []


def _triangulate_polygon(corners: np.ndarray) -> np.ndarray:
    """Split the (corner_count, 3) polygon into (triangle_count, 3, 3) triangles."""
    fan = corners[[(0, index, index + 1) for index in range(1, len(corners) - 1)]]
    if len(corners) == 3 or not np.isfinite(corners).all():
        return fan
    normals = np.cross(fan[:, 1] - fan[:, 0], fan[:, 2] - fan[:, 0])
    polygon_normal = normals.sum(axis=0)
    if (normals @ polygon_normal > 0).all():
        return fan
    projected = np.delete(corners, np.abs(polygon_normal).argmax(), axis=1)
    indices = triangulate_float64(np.ascontiguousarray(projected), np.array([len(corners)], np.uint32))
    return corners[indices.reshape(-1, 3)]
