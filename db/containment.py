"""A run may come from someone else, so a path inside it must not lead outside it."""

from collections.abc import Iterable
from pathlib import Path


def find_unsafe_path(run_directory: Path, paths: Iterable[Path]) -> Path | None:
    """Return the first of `paths` that resolves outside `run_directory`, or is a FIFO, socket or device."""
    root = run_directory.resolve()
    for path in paths:
        if path.is_symlink() and not path.resolve().is_relative_to(root):
            return path
        if path.exists() and not (path.is_file() or path.is_dir()):
            return path
    return None


def describe_unsafe_path(path: Path) -> str:
    """Return the error message for a result of `find_unsafe_path`."""
    cause = f"a symbolic link to {path.readlink()}, outside the run" if path.is_symlink() else "not a regular file"
    return f"{path}: this is {cause}, and is not opened. Replace it with a copy of what it should hold, or delete it."
