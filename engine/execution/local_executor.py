"""Runs jobs in worker processes on this machine."""

import logging
import os
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Pipe, wait
from typing import Any

from wuglab.common.exit_codes import describe_exit_code
from wuglab.engine.execution.executor import Job, JobEvent, JobEventType

# One thread per library. The allocator keeps freed memory; otherwise every tensor would be mapped and paged in again.
WORKER_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    **dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(2**28)),
}
_STARTUP_SECONDS = 300  # added to the stall timeout until a worker acknowledges its job, since imports can be slow
_POLL_TIMEOUT_SECONDS = 0.2
_EXIT_TIMEOUT_SECONDS = 5
_MAX_COUNTED_SECONDS = 1  # per poll, so that a suspended machine is not mistaken for a stalled worker
_STDERR_DESCRIPTOR = 2

_logger = logging.getLogger(__name__)


def _build_inheritance_options(handles: list[int]) -> dict[str, Any]:
    """Return the `Popen` arguments with which a child inherits `handles`."""
    if sys.platform != "win32":
        return {"pass_fds": handles}
    for handle in handles:
        os.set_handle_inheritable(handle, True)
    return {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})}


class _WorkerProcess:
    """A process running `worker.main`.

    It is not a `multiprocessing.Process`, which would import the caller's unguarded script again, and which takes no
    environment: the allocator reads `WORKER_ENVIRONMENT` before Python starts.
    """

    def __init__(self) -> None:
        self.job: Job | None = None
        self.silent_seconds = 0.0
        self.is_alive = True
        self.connection, child_connection = Pipe()
        self._sentinel, child_sentinel = Pipe()
        # The parent's import path, so that a subject class that a notebook can import is found.
        import_path = os.pathsep.join(entry or os.getcwd() for entry in sys.path)
        with child_connection, child_sentinel:
            handles = [child_connection.fileno(), child_sentinel.fileno()]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", *map(str, handles)],
                stdin=subprocess.DEVNULL,
                stdout=_STDERR_DESCRIPTOR,  # a subject's prints stay out of the command's results
                env=os.environ | WORKER_ENVIRONMENT | {"PYTHONPATH": import_path},
                **_build_inheritance_options(handles),
            )
        _logger.debug("Started worker process %d.", self._process.pid)

    def send_job(self, job: Job) -> None:
        self.job = job
        self.silent_seconds = -_STARTUP_SECONDS
        with suppress(ConnectionError):  # the next poll reports the job as lost
            self.connection.send(job)

    def receive_events(self) -> list[JobEvent]:
        """Return the pending events, and update `job`, `silent_seconds` and `is_alive`."""
        # Checked as well as the end of the connection, which a subject's own child process may hold open.
        self.is_alive = self._process.poll() is None
        events: list[JobEvent] = []
        try:
            while self.connection.poll():
                events.append(self.connection.recv())
        except EOFError, OSError:
            self.is_alive = False
            with suppress(subprocess.TimeoutExpired):  # so that its exit code is not that of `kill`
                self._process.wait(_EXIT_TIMEOUT_SECONDS)
        if events:
            self.silent_seconds = 0
            if events[-1].is_final:
                self.job = None
        return events

    def kill(self) -> int:
        """Kill the process if it is running, and return its exit code."""
        self._process.kill()
        self.connection.close()
        self._sentinel.close()
        return self._process.wait()


class LocalExecutor:
    """An `Executor` that starts worker processes on demand and reuses them.

    Args:
        max_jobs: The maximum number of workers.
        stall_timeout: The seconds without an event after which a worker is killed and its job fails.
    """

    def __init__(self, max_jobs: int, stall_timeout: float) -> None:
        self.max_jobs = max_jobs
        self.stall_timeout = stall_timeout
        self._workers: list[_WorkerProcess] = []
        self._last_poll_time = time.monotonic()

    def submit_jobs(self, jobs: list[Job]) -> None:
        for job in jobs:
            if all(worker.job for worker in self._workers):
                self._workers.append(_WorkerProcess())
            next(worker for worker in self._workers if not worker.job).send_job(job)

    def poll_events(self) -> list[JobEvent]:
        wait([worker.connection for worker in self._workers], _POLL_TIMEOUT_SECONDS)
        elapsed_seconds = min(time.monotonic() - self._last_poll_time, _MAX_COUNTED_SECONDS)
        self._last_poll_time = time.monotonic()
        events = []
        for worker in list(self._workers):
            worker.silent_seconds += elapsed_seconds
            events += worker.receive_events()
            is_stalled = worker.job is not None and worker.silent_seconds > self.stall_timeout
            if is_stalled or not worker.is_alive:
                events += self._remove_worker(worker)
        return events

    def close(self) -> None:
        while self._workers:
            self._workers.pop().kill()

    def _remove_worker(self, worker: _WorkerProcess) -> list[JobEvent]:
        """Kill a dead or stalled worker, and return the final event of its job, if it has one."""
        self._workers.remove(worker)
        exit_code = worker.kill()
        if worker.job is None:
            return []
        if worker.is_alive:
            message = f"it hung: no step in {self.stall_timeout:g} seconds"
            return [JobEvent(worker.job.subject, JobEventType.FAILED, message)]
        return [JobEvent(worker.job.subject, JobEventType.LOST, f"its process {describe_exit_code(exit_code)}")]
