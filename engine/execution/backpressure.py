"""Keeps the spool bounded when the log's writer is blocked or has exited."""

import time
from collections.abc import Callable
from pathlib import Path

from wuglab.db import segments
from wuglab.engine.execution.run_lock import is_run_active

MAX_SPOOLED_SEGMENTS = 8
"""For each subject. Every segment holds a whole checkpoint."""

_POLL_INTERVAL_SECONDS = 0.1


def wait_for_spool_capacity(run_directory: Path, subject: int, on_wait: Callable[[], None]) -> None:
    """Block while `subject` has `MAX_SPOOLED_SEGMENTS` in the spool, calling `on_wait` at each poll.

    Raises:
        ChildProcessError: The spool is full and no run holds the lock of `run_directory`. The subject can resume.
    """
    while len(segments.list_spooled_segments(run_directory, subject)) >= MAX_SPOOLED_SEGMENTS:
        if not is_run_active(run_directory):
            raise ChildProcessError(f"no run is reading {segments.get_spool_directory(run_directory)}")
        on_wait()
        time.sleep(_POLL_INTERVAL_SECONDS)
