"""Atomic file replacement: a reader sees either the previous file or the complete new one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TEMPORARY_SUFFIX = ".part"


@contextmanager
def write_atomically(path: Path, temporary_path: Path | None = None) -> Iterator[Path]:
    """Yield the path of a new empty file, then flush that file to disk and rename it to `path`.

    If the body raises, the temporary file is deleted and `path` is unchanged. A symbolic link at either path is
    replaced, not followed.

    Args:
        path: The destination. Its directory must exist.
        temporary_path: A path on the same file system. The default is `path` with the suffix `.PID.part`.
    """
    temporary_path = temporary_path or path.with_suffix(f".{os.getpid()}{TEMPORARY_SUFFIX}")
    temporary_path.unlink(missing_ok=True)
    try:
        temporary_path.touch(exist_ok=False)
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
