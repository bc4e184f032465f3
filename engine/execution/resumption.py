"""Recovers a run directory's spooled segments, and creates the jobs that finish the run."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from wuglab.db import segments
from wuglab.db.provenance import get_run_id
from wuglab.db.reader import get_metadata, open_database
from wuglab.db.recovery import recover_run
from wuglab.db.writer import LogWriter
from wuglab.engine.design.subject_assignment import SubjectAssignment
from wuglab.engine.execution.executor import Job, LoggedSegment
from wuglab.engine.execution.main_class import serialise_main_class
from wuglab.engine.execution.subject_code import compute_code_checksums

# A segment committed in format 1 has no row, so the last number is taken from `subject_log`.
_SEGMENTS_AFTER = """
SELECT segment, checksum, save_every FROM segment_log WHERE subject = :subject AND segment > :number
UNION ALL
SELECT segments, NULL, NULL FROM subject_log
WHERE subject = :subject AND segments > :number AND NOT EXISTS (SELECT 1 FROM segment_log WHERE subject = :subject)"""


def recover_segments(assignments: list[SubjectAssignment], run_directory: Path) -> None:
    """Commit every spooled segment that continues the log and set the rest aside, or raise LogError."""
    subjects = [entry.subject for entry in assignments]
    interactive_subjects = {entry.subject for entry in assignments if entry.spec.is_interactive}
    asynchronous_subjects = {entry.subject for entry in assignments if entry.spec.get_core_count(entry.settings) > 1}
    recover_run(run_directory, subjects, interactive_subjects, asynchronous_subjects)
    LogWriter(run_directory).ingest_segments(wait=True)


def create_jobs(
    assignments: Iterable[SubjectAssignment], protocol_directory: Path, run_directory: Path, save_every: int
) -> dict[int, Job]:
    """Return a job for each of `assignments`, by subject number. `recover_segments` must have been called."""
    get_code_checksums = cache(lambda kind_name: compute_code_checksums(kind_name, protocol_directory))
    get_pickled_class = cache(lambda kind_name: serialise_main_class(kind_name, protocol_directory))
    jobs = {}
    with open_database(run_directory) as log:
        protocol_json = json.dumps(get_metadata(log, "protocol"))
        files = {str(protocol_directory / name): checksum for name, checksum in get_metadata(log, "files").items()}
        run_id = get_run_id(log)
        for assignment in assignments:
            # The logged settings, since a default may have changed after the subject was logged.
            query = "SELECT settings FROM subject_log WHERE subject = ?"
            settings = json.loads(log.execute(query, (assignment.subject,)).fetchone()[0])
            checkpoint = segments.load_latest_checkpoint(run_directory, assignment.subject)
            parameters = {"subject": assignment.subject, "number": checkpoint["number"] if checkpoint else 0}
            jobs[assignment.subject] = Job(
                run_directory=run_directory.resolve(),
                protocol_json=protocol_json,
                protocol_directory=protocol_directory,
                assignment=replace(assignment, settings=settings),
                save_every=save_every,
                run_id=run_id,
                code_checksums=get_code_checksums(assignment.kind),
                file_checksums=files,
                logged_segments=[LoggedSegment(*row) for row in log.execute(_SEGMENTS_AFTER, parameters)],
                pickled_class=get_pickled_class(assignment.kind),
            )
    return jobs
