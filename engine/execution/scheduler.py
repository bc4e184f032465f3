"""Submits a cohort's jobs in dependency order, retries lost ones, and commits their segments to the log."""

import logging
import shutil
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from wuglab.db import segments
from wuglab.db.reader import open_database
from wuglab.db.writer import LogWriter
from wuglab.engine.design.subject_assignment import SubjectAssignment
from wuglab.engine.execution.crash_log import append_to_crash_log
from wuglab.engine.execution.executor import Executor, Job, JobEvent, JobEventType
from wuglab.engine.execution.resumption import create_jobs
from wuglab.engine.validation.links import get_yoke_source_conditions
from wuglab.protocols import Study

_MAX_ATTEMPTS = 3  # at one segment of one subject, when its process dies
_INGEST_INTERVAL_SECONDS = 0.2

_logger = logging.getLogger(__name__)


class SubjectProgress(NamedTuple):
    description: str
    fraction: float
    """Of the most that the subject's phases allow."""


@dataclass
class RunProgress:
    subject_count: int
    complete_count: int
    failed_count: int = 0
    running: dict[int, SubjectProgress] = field(default_factory=dict)
    """By subject number."""


class Scheduler:
    """Runs the subjects that the log does not hold as complete. The caller holds the run directory's lock.

    Args:
        study: The resolved protocol.
        assignments: The whole cohort.
        run_directory: An initialised run directory.
        save_every: The number of steps between checkpoints.
    """

    def __init__(
        self, study: Study, assignments: list[SubjectAssignment], run_directory: Path, save_every: int
    ) -> None:
        self.run_directory = run_directory
        self._writer = LogWriter(run_directory)
        self._writer.ingest_segments(wait=True)
        with open_database(run_directory) as log:
            statuses = dict(log.execute("SELECT subject, status FROM subject_log"))
        unfinished = [assignment for assignment in assignments if statuses[assignment.subject] != "complete"]
        self._jobs = create_jobs(unfinished, study.document.protocol_directory, run_directory, save_every)
        self.pending_jobs = dict(self._jobs)
        """The jobs still to submit, in order, by subject number. A caller may remove some before `run_jobs`."""
        self._yoke_sources = _find_yoke_sources(study, assignments)
        self._ended_subjects = statuses.keys() - self._jobs.keys()
        self._attempt_counts: Counter[tuple[int, int]] = Counter()
        self.progress = RunProgress(len(assignments), len(assignments) - len(unfinished))

    def run_jobs(self, executor: Executor, on_progress: Callable[[RunProgress], None]) -> None:
        """Run every pending job, and close `executor`. Spooled segments are kept however this ends."""
        last_ingest_time = 0.0
        try:
            while self._has_work:
                executor.submit_jobs(self._take_ready_jobs(executor.max_jobs - len(self.progress.running)))
                if self.progress.running:
                    for event in executor.poll_events():
                        self._handle_event(event)
                if time.monotonic() - last_ingest_time > _INGEST_INTERVAL_SECONDS:
                    self._writer.ingest_segments()
                    last_ingest_time = time.monotonic()
                on_progress(self.progress)
        finally:
            executor.close()
            self._writer.ingest_segments(wait=not self._has_work)
        if self.progress.complete_count == self.progress.subject_count:
            shutil.rmtree(segments.get_spool_directory(self.run_directory), ignore_errors=True)

    def list_unended_sources(self, subject: int) -> list[int]:
        """Return the subjects that must end before `subject`, which is yoked to them, can start."""
        return sorted(self._yoke_sources[subject] - self._ended_subjects)

    @property
    def _has_work(self) -> bool:
        return bool(self.pending_jobs or self.progress.running)

    def _take_ready_jobs(self, max_count: int) -> list[Job]:
        """Mark as running, and return, up to `max_count` pending jobs whose yoke sources have ended."""
        ready_jobs = (job for job in self.pending_jobs.values() if not self.list_unended_sources(job.subject))
        jobs = list(islice(ready_jobs, max_count))
        if any(self._yoke_sources[job.subject] for job in jobs):
            self._writer.ingest_segments(wait=True)  # a yoked subject reads its source's trials from the log
        for job in jobs:
            del self.pending_jobs[job.subject]
            self.progress.running[job.subject] = SubjectProgress("starting", 0)
        return jobs

    def _handle_event(self, event: JobEvent) -> None:
        match event.event_type:
            case JobEventType.PROGRESS:
                self.progress.running[event.subject] = SubjectProgress(event.message, event.progress_fraction)
            case JobEventType.DISK_FULL:
                raise OSError(event.message)
            case JobEventType.WITHDRAWN:
                del self.progress.running[event.subject]
            case JobEventType.COMPLETE:
                self._mark_complete(event.subject)
            case JobEventType.FAILED | JobEventType.LOST:
                self._handle_failure(event)

    def _mark_complete(self, subject: int) -> None:
        del self.progress.running[subject]
        self._ended_subjects.add(subject)
        self.progress.complete_count += 1

    def _handle_failure(self, event: JobEvent) -> None:
        subject = event.subject
        self._writer.ingest_segments(wait=True)
        with open_database(self.run_directory) as log:
            query = "SELECT status, segments FROM subject_log WHERE subject = ?"
            status, segment_count = log.execute(query, (subject,)).fetchone()
        if status == "complete":  # a failure after the last segment, such as in `close`, leaves nothing to retry
            self._mark_complete(subject)
            return
        del self.progress.running[subject]
        append_to_crash_log(self.run_directory, subject, f"Subject {subject} stopped: {event.message}")
        self._attempt_counts[subject, segment_count] += 1
        if event.event_type is JobEventType.LOST and self._attempt_counts[subject, segment_count] < _MAX_ATTEMPTS:
            _logger.info("Subject %d resumes from segment %d: %s", subject, segment_count, event.message)
            self.pending_jobs = {subject: self._jobs[subject]} | self.pending_jobs
            return
        self._writer.set_subject_status(subject, "failed", event.message)
        self._ended_subjects.add(subject)
        self.progress.failed_count += 1


def _find_yoke_sources(study: Study, assignments: list[SubjectAssignment]) -> dict[int, set[int]]:
    """Return, for each subject, the subjects of this run whose trials it is given."""
    subject_numbers = {(entry.condition, entry.replicate): entry.subject for entry in assignments}
    source_conditions = {condition.name: get_yoke_source_conditions(condition) for condition in study.conditions}
    return {
        entry.subject: {subject_numbers[name, entry.replicate] for name in source_conditions[entry.condition]}
        for entry in assignments
    }
