"""Runs one subject's session from its latest checkpoint, in the calling process."""

import errno
import json
import pickle
import traceback
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from wuglab.common.errors import InputError
from wuglab.db import segments
from wuglab.db.checkpoint_migrations import Checkpoint
from wuglab.db.reader import LogError, find_log_path, find_matching_subject, open_database
from wuglab.db.recovery import load_verified_checkpoint
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.design.stimulus_files import check_files_unchanged, check_no_added_pictures
from wuglab.engine.driver.session_driver import SessionDriver
from wuglab.engine.execution.backpressure import wait_for_spool_capacity
from wuglab.engine.execution.crash_log import capture_crashes
from wuglab.engine.execution.executor import Job, JobEvent, JobEventType
from wuglab.engine.execution.segment_writer import SegmentWriter
from wuglab.engine.execution.subject_code import check_code_unchanged
from wuglab.engine.rollout.observation import SubjectRequirements
from wuglab.engine.session import Session, SessionContext
from wuglab.engine.tasks.log_buffer import LogBuffer
from wuglab.protocols import Condition, resolve_study
from wuglab.protocols.loading.document import Document
from wuglab.subjects.base import ParticipantWithdrawal, Subject
from wuglab.subjects.registry import load_subject_class

# Keys of a stored checkpoint.
_LOG_BUFFER_KEY = "ledger"
SESSION_KEY = "course"

_DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

type ProgressCallback = Callable[[Session], None]


def run_job_and_report(
    job: Job, on_progress: ProgressCallback = lambda session: None, *, limit_spool: bool = False
) -> JobEvent:
    """Run `job` and return its final event.

    Args:
        job: The subject to run.
        on_progress: Called after each step, and while waiting for the log's writer.
        limit_spool: Wait while the subject's spool is full. It needs the writer to be in another process.
    """
    try:
        # A Slurm job may outlive the run that submitted it, and the next run's job must wait for it.
        lock = FileLock(segments.get_spool_directory(job.run_directory) / f"{job.subject}.lock")
        with lock, capture_crashes(job.run_directory, job.subject):
            try:
                run_job(job, on_progress, limit_spool)
            except ParticipantWithdrawal:
                return JobEvent(job.subject, JobEventType.WITHDRAWN)
    except Exception as error:  # a subject's code may raise anything, and the other subjects must continue
        return _create_error_event(job, error)
    return JobEvent(job.subject, JobEventType.COMPLETE)


def _create_error_event(job: Job, error: Exception) -> JobEvent:
    if isinstance(error, InputError | LogError):
        return JobEvent(job.subject, JobEventType.FAILED, str(error))
    if isinstance(error, OSError) and error.errno in _DISK_FULL_ERRORS:
        return JobEvent(job.subject, JobEventType.DISK_FULL, f"{job.run_directory}: {error.strerror}")
    frame = traceback.extract_tb(error.__traceback__)[-1]
    message = f"{type(error).__name__}: {error} ({Path(frame.filename).name}:{frame.lineno})"
    event_type = JobEventType.LOST if isinstance(error, ChildProcessError) else JobEventType.FAILED
    return JobEvent(job.subject, event_type, message)


@lru_cache(maxsize=1)
def load_resources(protocol_json: str, protocol_directory: Path) -> StudyResources:
    return StudyResources(resolve_study(Document(json.loads(protocol_json), protocol_directory=protocol_directory)))


def run_job(job: Job, on_progress: ProgressCallback, limit_spool: bool = False) -> None:
    """Run `job` to its end, raising whatever stops it. The parameters are those of `run_job_and_report`."""
    resources = load_resources(job.protocol_json, job.protocol_directory)
    subject = _create_subject(job)
    checkpoint = segments.load_latest_checkpoint(job.run_directory, job.subject)
    session = create_session(job, resources, SubjectRequirements.from_subject(subject), checkpoint)
    condition = session.context.condition
    driver = SessionDriver(session, subject, job.assignment.spec.needs_copy)
    segment_writer = SegmentWriter(job, checkpoint)
    unsaved_step_count = 0
    try:
        if checkpoint:
            driver.restore_state(checkpoint["state"][SESSION_KEY])
        elif condition.subjects.enrol:
            _restore_enrolled_subject(subject, condition, job)
        if not checkpoint and (model_values := subject.describe_model()):
            model_rows = [{"subject": job.subject, "name": name, "value": text} for name, text in model_values.items()]
            session.context.log_buffer.add_rows("model_log", model_rows)
        while not (session.is_finished and segment_writer.segment_count):
            unsaved_step_count += driver.advance()
            on_progress(session)
            if session.is_finished or unsaved_step_count >= segment_writer.save_every:
                if limit_spool and not segment_writer.is_interactive:
                    wait_for_spool_capacity(job.run_directory, job.subject, lambda: on_progress(session))
                save_session(session, segment_writer, driver.get_state)
                unsaved_step_count = 0
    finally:
        driver.close()


def create_session(
    job: Job, resources: StudyResources, requirements: SubjectRequirements, checkpoint: Checkpoint | None
) -> Session:
    """Return a session for `job` with the log counters of `checkpoint`. The caller restores `SESSION_KEY`."""
    check_no_added_pictures(resources, job.file_checksums)
    condition = next(entry for entry in resources.study.conditions if entry.name == job.assignment.condition)
    log_buffer = LogBuffer.from_state(checkpoint["state"][_LOG_BUFFER_KEY]) if checkpoint else LogBuffer(job.subject)
    context = SessionContext(
        resources, condition, job.assignment.replicate, log_buffer, job.run_directory, requirements
    )
    return Session(context, condition.timeline)


def save_session(session: Session, segment_writer: SegmentWriter, get_state: Callable[[], dict[str, Any]]) -> None:
    """Spool the buffered rows of `session`, with a checkpoint that holds `get_state()` under `SESSION_KEY`."""
    session.flush()
    log_buffer = session.context.log_buffer
    rows = log_buffer.rows
    log_buffer.rows = {}
    state = {_LOG_BUFFER_KEY: log_buffer.get_state(), SESSION_KEY: get_state()}
    segment_writer.write_segment(rows, state, session.is_finished)


def _create_subject(job: Job) -> Subject:
    assignment = job.assignment
    if job.pickled_class:
        subject_class = pickle.loads(job.pickled_class)  # sent by the parent process, never read from a run
    else:
        subject_class = load_subject_class(assignment.kind, job.protocol_directory)
    check_code_unchanged(assignment.kind, job.protocol_directory, job.code_checksums)
    check_files_unchanged(job.file_checksums)
    settings_model = assignment.spec.settings_model or subject_class.Settings
    subject = subject_class(settings_model.model_validate(assignment.settings), assignment.seed)
    if job.pickled_class and subject.worker_count > 1:  # its asynchronous workers would have to import the class
        raise InputError(f"{assignment.kind}: worker_count is {subject.worker_count}. Move the class to a module.")
    subject.set_run_directories(job.protocol_directory, job.run_directory / "cache" / f"subject-{job.subject}")
    return subject


def _restore_enrolled_subject(subject: Subject, condition: Condition, job: Job) -> None:
    enrol = condition.subjects.enrol
    assert enrol
    source_directory = job.protocol_directory / enrol.run
    with open_database(source_directory) as log:
        source = find_matching_subject(log, source_directory, enrol.condition, condition.name, job.assignment.replicate)
    try:
        subject.restore(load_subject_state(source_directory, source["subject"]))
    except (KeyError, RuntimeError, ValueError) as error:
        raise InputError(
            f"subject {source['subject']} of {source_directory} does not fit these settings ({error}). "
            "Use the settings that it was trained with."
        ) from error


def load_subject_state(run_directory: Path, subject: int) -> dict[str, Any]:
    """Return the `Subject.state()` in the latest checkpoint of subject number `subject`."""
    return load_verified_checkpoint(find_log_path(run_directory).parent, subject)["state"][SESSION_KEY]["subject"]
