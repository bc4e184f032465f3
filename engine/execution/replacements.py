"""Subjects that take over the condition, replicate and seed of a participant who abandoned the study."""

import json
import sqlite3
from dataclasses import fields, replace

from wuglab.db.reader import fetch_records, get_metadata
from wuglab.engine.design.subject_assignment import SubjectAssignment

REPLACEMENT_OFFSET = 100_000
"""Added to a subject's number to give its replacement's, so that a cohort can still grow at its end."""
IDENTIFIER_FILE_NAME = "participants.sqlite"
SERVED_KEY = "served"
"""The key in the table `study` that is true if the participants take part in a browser."""


def create_replacement(abandoned: SubjectAssignment) -> SubjectAssignment:
    """Return the subject that refills the slot of `abandoned`."""
    return replace(abandoned, subject=abandoned.subject + REPLACEMENT_OFFSET)


def load_logged_assignments(log: sqlite3.Connection) -> list[SubjectAssignment]:
    """Return every subject in `log`, replacements included, in order of number."""
    columns = ", ".join(field.name for field in fields(SubjectAssignment))
    rows = fetch_records(log, f"SELECT {columns} FROM subject_log ORDER BY subject")
    return [SubjectAssignment(**row | {"settings": json.loads(row["settings"])}) for row in rows]


def load_replacements(log: sqlite3.Connection) -> list[SubjectAssignment]:
    """Return the subjects in `log` that are outside the protocol's cohort because they replace another."""
    if not get_metadata(log, SERVED_KEY):
        return []
    return [assignment for assignment in load_logged_assignments(log) if assignment.subject > REPLACEMENT_OFFSET]
