"""Slurm's commands for the state of many jobs and for cancelling them, one call for all jobs."""

import logging
import subprocess

import submitit

_NOT_IN_QUEUE = "NOT_IN_QUEUE"
_TIMEOUT_SECONDS = 60

TERMINAL_STATES = (
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "TIMEOUT",
    _NOT_IN_QUEUE,
)
"""Every other state is alive. submitit lists the live states instead, and omits SUSPENDED and CONFIGURING."""

_logger = logging.getLogger(__name__)


def query_job_states(job_ids: list[str]) -> dict[str, str]:
    """Return the state by job id, from `sacct` or, on a cluster without accounting, from `squeue`.

    Raises:
        OSError, subprocess.SubprocessError: Both commands failed.
    """
    command = ["sacct", "-o", "JobID,State,NodeList", "--parsable2"]
    for array_id in sorted({job_id.partition("_")[0] for job_id in job_ids}):
        command += ["-j", array_id]
    try:
        records = submitit.SlurmJob.watcher.read_info(_run_command(command))
    except OSError, KeyError, subprocess.SubprocessError:
        output = _run_command(["squeue", "--me", "--all", "--array", "--noheader", "--format=%i|%T"])
        states = dict(line.split("|", 1) for line in output.split() if "|" in line)
        return {job_id: states.get(job_id, _NOT_IN_QUEUE) for job_id in job_ids}
    return {job_id: record.get("State", "") for job_id, record in records.items()}


def cancel_jobs(job_ids: list[str]) -> None:
    """Cancel the jobs, or log the command that does if `scancel` fails."""
    command = ["scancel", *job_ids]
    try:
        _run_command(command)
    except OSError, subprocess.SubprocessError:
        _logger.warning("Cancelling jobs failed. If they are still queued, run: %s", " ".join(command))


def _run_command(command: list[str]) -> str:
    # In its own session, so that a second SIGHUP or SIGINT from the terminal does not abort the cancellation.
    return subprocess.check_output(
        command, stderr=subprocess.DEVNULL, text=True, timeout=_TIMEOUT_SECONDS, start_new_session=True
    )
