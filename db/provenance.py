"""What ties a segment file to one log: the run's identifier and a checksum chained over the subject's rows."""

import hashlib
import json
import sqlite3
from dataclasses import dataclass
from typing import Any

import numpy as np

from wuglab.db.reader import get_metadata


@dataclass(frozen=True)
class Provenance:
    """Stored in each segment file. Files written with log format 1 have none."""

    run_id: str
    subject: int
    previous_checksum: str | None
    """None for the first segment, and after a segment without provenance."""
    checksum: str
    save_every: int
    versions: dict[str, str]
    code: dict[str, str]
    """The SHA-256 of each of the user's modules, by module name."""


def get_run_id(log: sqlite3.Connection) -> str:
    """Return the run's identifier. A run begun in format 1 has none, and uses its creation time."""
    return get_metadata(log, "run_id") or get_metadata(log, "created")


def is_begun_in_format_1(log: sqlite3.Connection) -> bool:
    return get_metadata(log, "run_id") is None


def compute_checksum(previous_checksum: str | None, rows: dict[str, list[Any]]) -> str:
    """Return the SHA-256 of `previous_checksum` and a segment's `rows`. `block_log.seconds` is left out."""
    digest = hashlib.sha256()

    def encode_numpy_value(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        digest.update(value.tobytes())
        return [value.dtype.str, value.shape]

    untimed_blocks = [[row | {"seconds": None} for row in batch] for batch in rows.get("block_log", [])]
    text = json.dumps([previous_checksum, rows | {"block_log": untimed_blocks}], default=encode_numpy_value)
    digest.update(text.encode())
    return digest.hexdigest()


@dataclass(frozen=True)
class LoggedSubject:
    """What the log holds of one subject's segments."""

    run_id: str
    subject: int
    segment_count: int
    checksums: dict[int, str | None]
    """By segment number. Segments written with log format 1 have none."""
    status: str | None
    """None if the subject is not in the log."""
    is_format_1_run: bool

    @property
    def is_complete(self) -> bool:
        return self.status == "complete"

    @property
    def accepts_segments(self) -> bool:
        return self.status not in (None, "complete")

    def matches_provenance(self, provenance: Provenance | None) -> bool:
        """Whether a file with `provenance` was written for this subject of this run."""
        if provenance is None:
            return self.is_format_1_run
        return provenance.run_id == self.run_id and provenance.subject == self.subject

    def has_committed(self, number: int, provenance: Provenance | None) -> bool:
        """Whether the log holds exactly the segment that has `number` and `provenance`."""
        checksum = provenance.checksum if provenance else None
        return (
            self.matches_provenance(provenance)
            and number <= self.segment_count
            and self.checksums.get(number) == checksum
        )


def load_logged_subject(log: sqlite3.Connection, subject: int) -> LoggedSubject:
    """A subject that is not in the log has no segments."""
    row = log.execute("SELECT segments, status FROM subject_log WHERE subject = ?", (subject,)).fetchone()
    segment_count, status = row or (0, None)
    return LoggedSubject(
        run_id=get_run_id(log),
        subject=subject,
        segment_count=segment_count,
        checksums=dict(log.execute("SELECT segment, checksum FROM segment_log WHERE subject = ?", (subject,))),
        status=status,
        is_format_1_run=is_begun_in_format_1(log),
    )
