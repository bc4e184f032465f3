"""Assigns arriving participants to slots, expires abandoned slots, and commits responses to the log."""

import asyncio
import logging
from collections import Counter, deque
from dataclasses import asdict
from pathlib import Path
from time import monotonic

from wuglab.db import segments
from wuglab.db.provenance import get_run_id
from wuglab.db.reader import open_database
from wuglab.db.writer import LogWriter
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.execution.executor import Job
from wuglab.engine.execution.replacements import create_replacement, load_logged_assignments
from wuglab.engine.execution.resumption import create_jobs
from wuglab.engine.web.identifier_store import IdentifierStore
from wuglab.engine.web.messages import (
    Completion,
    InvalidResponseError,
    RefusalError,
    RefusalReason,
    ResponseRequest,
    Screen,
)
from wuglab.engine.web.participant_session import ParticipantSession

_RATE_WINDOW_SECONDS = 60

_logger = logging.getLogger(__name__)


class Cohort:
    """The participants of one run. A slot is a subject of the log: one replicate of one condition.

    Every method is called from the event loop's thread, which owns the OpenGL context, so requests take effect one at a
    time. Only `synchronise_log` opens the log after start-up, in another thread, so a reader's lock delays no response.

    Args:
        resources: The study.
        run_directory: An initialised and recovered run directory, whose lock the caller holds.
    """

    def __init__(self, resources: StudyResources, run_directory: Path) -> None:
        self.settings = resources.study.protocol.browser
        self._resources = resources
        self._run_directory = run_directory
        self._writer = LogWriter(run_directory)
        self._store = IdentifierStore(run_directory)
        with open_database(run_directory) as log:
            self.run_id = get_run_id(log)
            assignments = load_logged_assignments(log)
            statuses = dict(log.execute("SELECT subject, status FROM subject_log"))
        self._conditions = {assignment.subject: assignment.condition for assignment in assignments}
        self._complete_subjects = {subject for subject, status in statuses.items() if status == "complete"}
        unfinished = [entry for entry in assignments if statuses[entry.subject] not in ("complete", "abandoned")]
        self._jobs = create_jobs(unfinished, resources.document.protocol_directory, run_directory, save_every=1)
        """The free slots and those in use, by subject number."""
        registered_subjects = self._store.subjects
        self._activity_times = {
            subject: monotonic()
            for subject in self._jobs
            if subject in registered_subjects or statuses[subject] != "waiting"
        }
        """The time of the latest response in each slot in use, or of start-up, so that downtime expires none."""
        self._sessions: dict[int, ParticipantSession] = {}
        self._expired_jobs: list[Job] = []
        """Expired, and not yet marked as abandoned in the log."""
        self._arrival_times: deque[float] = deque(maxlen=self.settings.arrivals_per_minute)

    @property
    def is_full(self) -> bool:
        return len(self._activity_times) == len(self._jobs)

    def add_participant(self, token: str, identifier: str) -> None:
        """Give the holder of `token` a slot in the least-filled condition. Repeating the call changes nothing.

        Raises:
            RefusalError: No slot was given, and nothing was stored.
        """
        if self._store.find_subject(token) is not None:
            return
        identifier = identifier.strip()
        if self.settings.id_parameter and not identifier:
            raise RefusalError(RefusalReason.MISSING_IDENTIFIER)
        if self.settings.id_parameter and self._store.has_identifier(identifier):
            raise RefusalError(RefusalReason.DUPLICATE)
        if self.is_full:
            raise RefusalError(RefusalReason.FULL)
        now = monotonic()
        is_window_full = len(self._arrival_times) == self._arrival_times.maxlen
        if is_window_full and now - self._arrival_times[0] < _RATE_WINDOW_SECONDS:
            raise RefusalError(RefusalReason.RATE_LIMITED)
        subject = self._select_free_slot()
        self._store.add_participant(subject, identifier if self.settings.id_parameter else None, token)
        self._activity_times[subject] = now
        self._arrival_times.append(now)

    def _select_free_slot(self) -> int:
        filled_counts = Counter(
            self._conditions[subject] for subject in self._complete_subjects | self._activity_times.keys()
        )
        free_slots = [job.assignment for job in self._jobs.values() if job.subject not in self._activity_times]
        return min(free_slots, key=lambda slot: (filled_counts[slot.condition], slot.replicate, slot.subject)).subject

    def advance_session(self, token: str, response: ResponseRequest | None = None) -> Screen | Completion:
        """Store `response`, if it answers the current screen of the holder of `token`, and return what they see next.

        Raises:
            RefusalError: `token` is unknown, or its session has expired.
            InvalidResponseError: The current screen does not offer `response`.
        """
        subject = self._store.find_subject(token)
        if subject is None:
            raise RefusalError(RefusalReason.UNKNOWN_TOKEN)
        if subject in self._complete_subjects:
            return self._create_completion()
        if subject not in self._activity_times:
            raise RefusalError(RefusalReason.EXPIRED)
        if subject not in self._sessions:
            self._sessions[subject] = ParticipantSession(self._resources, self._jobs[subject])
        session = self._sessions[subject]
        if response and session.screen and response.number == session.screen.number:
            try:
                session.apply_response(response)
            except InvalidResponseError:
                raise
            except Exception:
                del self._sessions[subject]  # it may be ahead of its checkpoint, from which a retry restores it
                raise
            self._activity_times[subject] = monotonic()
        if session.screen:
            return session.screen
        self._complete_subjects.add(subject)
        self._release_slot(subject)
        return self._create_completion()

    def _create_completion(self) -> Completion:
        return Completion(self.settings.debriefing, self.settings.completion_code, self.settings.completion_url)

    def _release_slot(self, subject: int) -> Job:
        self._sessions.pop(subject, None)
        del self._activity_times[subject]
        return self._jobs.pop(subject)

    async def synchronise_log(self) -> None:
        """Commit spooled responses, and replace each subject that has been inactive for `timeout_minutes`."""
        cutoff_time = monotonic() - 60 * self.settings.timeout_minutes
        inactive_subjects = [subject for subject, last_time in self._activity_times.items() if last_time < cutoff_time]
        self._expired_jobs += map(self._release_slot, inactive_subjects)
        await asyncio.to_thread(self._writer.ingest_segments)
        for job in list(self._expired_jobs):
            # Committing a segment sets the subject's status, so all of them precede the mark.
            if segments.list_spooled_segments(self._run_directory, job.subject):
                continue
            replacement_jobs = await asyncio.to_thread(self._replace_subject, job)
            self._expired_jobs.remove(job)
            self._jobs |= replacement_jobs
            self._conditions |= dict.fromkeys(replacement_jobs, job.assignment.condition)

    def _replace_subject(self, job: Job) -> dict[int, Job]:
        """Mark the subject of `job` as abandoned and add its replacement, in one transaction. Return the new job."""
        replacement = create_replacement(job.assignment)
        with open_database(self._run_directory) as log:
            query = "SELECT segments FROM subject_log WHERE subject = ?"
            (segment_count,) = log.execute(query, (job.subject,)).fetchone()
        reason = f"no response for {self.settings.timeout_minutes:g} minutes; replaced by subject {replacement.subject}"
        rows = [
            asdict(job.assignment) | {"status": "abandoned", "reason": reason, "segments": segment_count},
            asdict(replacement) | {"status": "waiting", "reason": None, "segments": 0},
        ]
        self._writer.upsert_rows({"subject_log": [rows]})
        _logger.info("Subject %d: %s", job.subject, reason)
        return create_jobs([replacement], job.protocol_directory, self._run_directory, save_every=1)

    def drain_spool(self) -> None:
        """Commit every spooled response. No call of `synchronise_log` may be in progress."""
        self._writer.ingest_segments(wait=True)
