"""The lock that gives a run directory one writer. The operating system releases it when the process ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from wuglab.common.errors import InputError
from wuglab.db.containment import describe_unsafe_path, find_unsafe_path

_LOCK_FILE_NAME = ".lock"
_WRITTEN_ENTRIES = (_LOCK_FILE_NAME, "study.sqlite", "study.sqlite-journal", "study.new", "study.new-journal", "jobs")
_WRITTEN_DIRECTORIES = ("logs", "spool", "checkpoints", "rejected", "cache")


@contextmanager
def lock_run_directory(run_directory: Path) -> Iterator[None]:
    """Hold the lock of `run_directory`, having checked that no path that a run writes leads outside it."""
    paths = [run_directory / name for name in (*_WRITTEN_ENTRIES, *_WRITTEN_DIRECTORIES)]
    paths += [path for name in _WRITTEN_DIRECTORIES for path in (run_directory / name).glob("*")]
    paths += run_directory.glob("cache/*/*")
    if unsafe_path := find_unsafe_path(run_directory, paths):
        raise InputError(describe_unsafe_path(unsafe_path))
    lock = FileLock(run_directory / _LOCK_FILE_NAME, timeout=0.5)  # `is_run_active` holds it briefly
    try:
        run_directory.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{run_directory}: another run is writing here. Wait for it, or choose another --out."
        ) from None
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"{run_directory}: cannot be a run directory: {error.strerror}. Choose another --out."
        ) from error
    try:
        yield
    finally:
        lock.release()


def is_run_active(run_directory: Path) -> bool:
    """Return whether a run holds the lock of `run_directory`. No file is created."""
    if (run_directory / _LOCK_FILE_NAME).is_symlink() or not (run_directory / _LOCK_FILE_NAME).is_file():
        return False
    try:
        with FileLock(run_directory / _LOCK_FILE_NAME, blocking=False):
            return False
    except Timeout:
        return True
    except OSError:  # the directory is read-only
        return False
