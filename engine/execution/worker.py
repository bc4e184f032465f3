"""The program of a local worker process: it receives jobs and sends events over a `multiprocessing` connection.

Its arguments are two inherited handles: that connection, and a pipe that closes when the parent process ends.
"""

import io
import multiprocessing.connection
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from wuglab.engine.execution.executor import JobEvent, JobEventType
from wuglab.engine.execution.job import run_job_and_report
from wuglab.engine.session import Session

_PROGRESS_INTERVAL_SECONDS = 0.25


class _EventSender:
    """Sends the events of one subject's job."""

    def __init__(self, connection: Connection, subject: int) -> None:
        self._connection = connection
        self._subject = subject
        self._next_progress_time = 0.0

    def send_event(self, event: JobEvent) -> None:
        with suppress(OSError):
            sys.stdout.flush()  # the process is killed at the end of the run, and would lose the subject's prints
        self._connection.send(event)

    def send_progress(self, session: Session) -> None:
        if time.monotonic() < self._next_progress_time:
            return
        self._next_progress_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
        description = _describe_progress(session)
        self.send_event(JobEvent(self._subject, JobEventType.PROGRESS, description, session.progress_fraction))


def _describe_progress(session: Session) -> str:
    block = session.block
    if block is None:
        return "between phases"
    description = f"{block.context.stage.phase.name} {block.trial_count:,}"
    if block.recent_accuracy is not None:
        description += f", recent accuracy {block.recent_accuracy:.0%}"
    return description


def _open_connection(handle: str) -> Connection:
    connection_class = getattr(multiprocessing.connection, "PipeConnection", Connection)  # defined only on Windows
    return connection_class(int(handle))


def _exit_with_parent(parent_sentinel: Connection) -> None:
    multiprocessing.connection.wait([parent_sentinel])
    os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles it, and kills its workers
    connection, parent_sentinel = map(_open_connection, sys.argv[1:])
    del sys.argv[1:]  # a subject's module may parse arguments
    threading.Thread(target=_exit_with_parent, args=(parent_sentinel,), daemon=True).start()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # an unencodable print must not fail the subject
    with suppress(EOFError, ConnectionError):  # the parent has exited
        while True:
            job = connection.recv()
            sender = _EventSender(connection, job.subject)
            sender.send_event(JobEvent(job.subject, JobEventType.PROGRESS, "starting"))
            sender.send_event(run_job_and_report(job, sender.send_progress, limit_spool=True))


if __name__ == "__main__":
    main()
