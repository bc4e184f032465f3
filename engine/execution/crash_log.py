"""Per-subject log files in the run directory, for tracebacks and fatal signals."""

import faulthandler
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO


def get_crash_log_path(run_directory: Path, subject: int) -> Path:
    return run_directory / "logs" / f"subject-{subject}.log"


def _open_crash_log(path: Path) -> TextIO:
    path.parent.mkdir(exist_ok=True)
    return path.open("a", encoding="utf-8", errors="backslashreplace")


def append_to_crash_log(run_directory: Path, subject: int, text: str) -> None:
    with _open_crash_log(get_crash_log_path(run_directory, subject)) as file:
        print(text, file=file)


@contextmanager
def capture_crashes(run_directory: Path, subject: int) -> Iterator[None]:
    """Append the traceback of an exception or a fatal signal to the subject's log file. An empty file is removed."""
    path = get_crash_log_path(run_directory, subject)
    file = _open_crash_log(path)
    faulthandler.enable(file)
    try:
        yield
    except Exception:
        with suppress(OSError):  # a full disk must not replace the exception
            traceback.print_exc(file=file)
        raise
    finally:
        faulthandler.disable()
        with suppress(OSError):
            file.close()
            if path.stat().st_size == 0:
                path.unlink()
