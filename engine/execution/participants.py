"""Runs of interactive subjects, in which one call runs one participant."""

from itertools import count
from pathlib import Path

from wuglab.common.errors import InputError
from wuglab.db.reader import LOG_FILE_NAME, open_database
from wuglab.db.recovery import create_unrecoverable_error
from wuglab.engine.execution.executor import Job
from wuglab.engine.execution.scheduler import Scheduler


def find_pilot_directory(run_directory: Path) -> Path:
    """Return the first `pilot-N` in `run_directory` that holds no log."""
    candidates = (run_directory / f"pilot-{number}" for number in count(1))
    return next(path for path in candidates if not (path.is_symlink() or (path / LOG_FILE_NAME).exists()))


def select_participant_job(scheduler: Scheduler, participant: int | None) -> Job:
    """Return the job of a returning `participant` or, if that is None, of the next subject that can start."""
    run_directory = scheduler.run_directory
    if participant is None:
        participant = _find_next_participant(scheduler)
    if participant not in scheduler.pending_jobs:
        raise InputError(
            f"--participant: {run_directory} has no unfinished participant {participant}. See `wuglab status`."
        )
    sources = scheduler.list_unended_sources(participant)
    if sources:
        raise InputError(
            f"{run_directory}: participant {participant} is yoked to participant {sources[0]}, who has not finished. "
            f"Run --participant {sources[0]} first."
        )
    job = scheduler.pending_jobs[participant]
    if job.logged_segments:
        raise create_unrecoverable_error(run_directory, participant, "they are a person's responses")
    return job


def _find_next_participant(scheduler: Scheduler) -> int:
    with open_database(scheduler.run_directory) as log:
        started = {subject for (subject,) in log.execute("SELECT subject FROM subject_log WHERE segments")}
    unstarted = [subject for subject in scheduler.pending_jobs if subject not in started]
    if not unstarted:
        raise InputError(
            f"{scheduler.run_directory}: every participant has started. "
            "Raise subjects.per_condition, or give --participant."
        )
    return next((subject for subject in unstarted if not scheduler.list_unended_sources(subject)), unstarted[0])
