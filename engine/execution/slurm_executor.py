"""Runs jobs on Slurm, through submitit."""

import logging
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from tempfile import mkdtemp
from types import FrameType
from typing import Any

import submitit

from wuglab.common.errors import InputError
from wuglab.engine.execution.executor import Job, JobEvent, JobEventType
from wuglab.engine.execution.job import run_job_and_report
from wuglab.engine.execution.local_executor import WORKER_ENVIRONMENT
from wuglab.engine.execution.run_options import Backend
from wuglab.engine.execution.slurm_commands import TERMINAL_STATES, cancel_jobs, query_job_states
from wuglab.engine.execution.slurm_options import MAX_ARRAY_SIZE, JobRequirements, build_parameters

POLL_INTERVAL_SECONDS = 0.5
RETRY_DELAY_SECONDS = 1.0
"""After a failed `sbatch`. It doubles with each consecutive failure."""
SACCT_INTERVAL_SECONDS = 2.0
"""After a submission. It doubles with each call."""

_MAX_DELAY_SECONDS = 60
_MAX_REQUEUE_COUNT = 1000
# Consecutive sbatch failures that end a run with no job in the queue: before and after Slurm has accepted a request.
_MAX_INITIAL_FAILURES = 4
_MAX_LATER_FAILURES = 15
_ARRAY_LIMIT_ERROR = re.compile(r"MaxSubmit|job submit limit|job array", re.IGNORECASE)
# A job passes through a terminal state when it is requeued, and its result may reach a network file system late.
_TERMINAL_POLL_COUNT = 3

_logger = logging.getLogger(__name__)


class ResumableJob(submitit.helpers.Checkpointable):
    """A job that is requeued when it is pre-empted or times out, and resumes from the subject's last segment."""

    def __call__(self, job: Job) -> JobEvent:
        requeue_signal = signal.Signals[f"SIG{submitit.JobEnvironment.USR_SIG}"]
        requeue: Any = signal.getsignal(requeue_signal)

        def requeue_or_exit(signal_number: int, frame: FrameType | None) -> None:
            try:
                requeue(signal_number, frame)
            except Exception as error:  # it would be raised inside the subject's code, and fail the subject
                raise SystemExit(f"Requeueing failed, so the run will submit the job again: {error}") from error

        signal.signal(requeue_signal, requeue_or_exit)
        return run_job_and_report(job, limit_spool=True)


class SlurmExecutor:
    """An `Executor` that submits jobs as Slurm arrays.

    Args:
        run_directory: Its `jobs` subdirectory receives submitit's files.
        max_jobs: The maximum number of jobs in the queue.
        backend: SLURM, or SUBMITIT_LOCAL for submitit's local mode.
        requirements: What each job needs.
        options: The `--slurm` options.
    """

    def __init__(
        self,
        run_directory: Path,
        max_jobs: int,
        backend: Backend,
        requirements: JobRequirements,
        options: Mapping[str, Any],
    ) -> None:
        self.uses_slurm = backend == Backend.SLURM
        for program in ("sbatch", "srun", "scancel") if self.uses_slurm else ():
            if not shutil.which(program):
                raise InputError(f"--on slurm: {program} is not on this machine. Start the run on a login node.")
        if "%" in str(run_directory.resolve()):
            raise InputError(f'{run_directory.resolve()}: Slurm expands "%" in paths. Choose an --out without it.')
        parameters = build_parameters(options, requirements)
        self.max_jobs = max_jobs
        self.unsubmitted: list[Job] = []
        self.jobs: dict[int, submitit.Job[JobEvent]] = {}
        self.states: dict[str, str] = {}
        self.terminal_poll_counts: Counter[str] = Counter()
        self.array_size = MAX_ARRAY_SIZE
        self.failure_count = 0
        self.max_failure_count = _MAX_INITIAL_FAILURES
        self.next_submission_time = 0.0
        self.sacct_interval = SACCT_INTERVAL_SECONDS
        self.next_sacct_time = 0.0
        self.has_poll_failed = False
        (run_directory / "jobs").mkdir(exist_ok=True)
        # A new directory: submitit unpickles what it finds there, and a run may have come from someone else.
        self.directory = Path(mkdtemp(dir=run_directory / "jobs"))
        self.executor = submitit.AutoExecutor(
            self.directory,
            cluster="slurm" if self.uses_slurm else "local",
            slurm_max_num_timeout=_MAX_REQUEUE_COUNT,
            local_max_num_timeout=_MAX_REQUEUE_COUNT,
        )
        try:
            self.executor.update_parameters(**parameters)
        except (AssertionError, NameError, TypeError, ValueError) as error:
            raise InputError(f"--slurm: {str(error).splitlines()[0]}") from error
        self.original_environment = {name: os.environ.get(name) for name in WORKER_ENVIRONMENT}
        os.environ |= WORKER_ENVIRONMENT

    def submit_jobs(self, jobs: list[Job]) -> None:
        self.unsubmitted += jobs
        if self.unsubmitted and time.monotonic() >= self.next_submission_time:
            self._submit_array()

    def poll_events(self) -> list[JobEvent]:
        time.sleep(POLL_INTERVAL_SECONDS)
        if self.uses_slurm and self.jobs and time.monotonic() >= self.next_sacct_time:
            self._update_states()
        events = [JobEvent(job.subject, JobEventType.PROGRESS, "not yet submitted") for job in self.unsubmitted]
        for subject, job in list(self.jobs.items()):
            events.append(self._poll_job(subject, job))
            if events[-1].is_final:
                del self.jobs[subject]
        return events

    def close(self) -> None:
        self._cancel_jobs(list(self.jobs.values()))
        for path in self.directory.glob("*.pkl"):
            path.unlink(missing_ok=True)
        for name, value in self.original_environment.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    def _submit_array(self) -> None:
        batch = self.unsubmitted[: self.array_size]
        try:
            submitted = self.executor.map_array(ResumableJob(), batch)
        except RuntimeError as error:  # the public base class of submitit's submission errors
            self._handle_submission_error(" ".join(str(error).split()), len(batch))
            return
        self.jobs |= {job.subject: cluster_job for job, cluster_job in zip(batch, submitted)}
        del self.unsubmitted[: len(batch)]
        self.failure_count = 0
        self.max_failure_count = _MAX_LATER_FAILURES
        self.array_size = min(2 * self.array_size, MAX_ARRAY_SIZE)
        self.sacct_interval = SACCT_INTERVAL_SECONDS
        self.next_sacct_time = min(self.next_sacct_time, time.monotonic() + self.sacct_interval)

    def _handle_submission_error(self, message: str, batch_size: int) -> None:
        """Schedule a retry. Jobs in the queue are never cancelled because another could not be submitted."""
        if batch_size > 1 and _ARRAY_LIMIT_ERROR.search(message):
            self.array_size = batch_size // 2
            return
        self.failure_count += 1
        if not self.jobs and self.failure_count >= self.max_failure_count:
            raise InputError(f"--on slurm: {message} Change the request with --slurm, or run the command again later.")
        delay = min(RETRY_DELAY_SECONDS * 2 ** min(self.failure_count - 1, 16), _MAX_DELAY_SECONDS)
        self.next_submission_time = time.monotonic() + delay
        if self.failure_count == 1:
            _logger.warning("Submission failed, and will be retried: %s", message)

    def _update_states(self) -> None:
        try:
            self.states = query_job_states([job.job_id for job in self.jobs.values()])
        except (OSError, subprocess.SubprocessError) as error:
            if not self.has_poll_failed:
                _logger.warning("Until sacct or squeue works, a job that dies is not submitted again: %s", error)
            self.has_poll_failed = True
            self.states = {}
        self.terminal_poll_counts = Counter(
            {
                job_id: self.terminal_poll_counts[job_id] + 1
                for job_id, state in self.states.items()
                if state.startswith(TERMINAL_STATES)
            }
        )
        self.next_sacct_time = time.monotonic() + self.sacct_interval
        self.sacct_interval = min(2 * self.sacct_interval, _MAX_DELAY_SECONDS)

    def _poll_job(self, subject: int, job: submitit.Job[JobEvent]) -> JobEvent:
        has_ended = self.terminal_poll_counts[job.job_id] >= _TERMINAL_POLL_COUNT if self.uses_slurm else job.done()
        description = f"job {job.job_id} {self.states.get(job.job_id, '')}".rstrip()
        if job.paths.result_pickle.exists():
            if not job.exception():
                return job.result()
        elif not has_ended:
            return JobEvent(subject, JobEventType.PROGRESS, description)
        self._cancel_jobs([job])  # in case Slurm would still requeue it
        return JobEvent(subject, JobEventType.LOST, f"{description} ended without a result; see {self.directory}")

    def _cancel_jobs(self, jobs: list[submitit.Job[JobEvent]]) -> None:
        if not self.uses_slurm:
            for job in jobs:
                job.cancel(check=False)
        elif jobs:
            cancel_jobs([job.job_id for job in jobs])
