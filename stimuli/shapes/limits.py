"""The size limits that all mesh formats share."""

from pathlib import Path

from wuglab.common.errors import InputError
from wuglab.common.paths import require_file

MAX_BYTE_COUNT = 10_000_000
MAX_TRIANGLE_COUNT = 20_000


def read_limited_bytes(path: Path) -> bytes:
    """Return the content of `path`, which must have from 1 to MAX_BYTE_COUNT bytes."""
    require_file(path)
    byte_count = path.stat().st_size
    if byte_count == 0:
        raise InputError(f"{path}: the file is empty. Export the mesh again.")
    if byte_count > MAX_BYTE_COUNT:
        raise InputError(
            f"{path}: the file has {byte_count:,} bytes and the limit is {MAX_BYTE_COUNT:,}. "
            "Decimate the mesh, and export it without textures."
        )
    return path.read_bytes()


def check_triangle_count(path: Path, triangle_count: int) -> None:
    """Raise an InputError that names `path` if `triangle_count` exceeds MAX_TRIANGLE_COUNT."""
    if triangle_count > MAX_TRIANGLE_COUNT:
        raise InputError(
            f"{path}: the mesh has {triangle_count:,} triangles and the limit is {MAX_TRIANGLE_COUNT:,}. "
            "Decimate it: a few hundred are enough at the size it is seen."
        )
