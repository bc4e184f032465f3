"""The single writer of a log."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Connection, MetaData, Table, select, update

from wuglab.db import segments
from wuglab.db.connection import begin_write_transaction, create_write_engine
from wuglab.db.reader import LOG_FILE_NAME, LogError
from wuglab.db.schema import metadata, segment_log, subject_log

_MAX_BOUND_VALUES = 30_000  # SQLite's limit on one statement is 32,766
_MAX_SEGMENTS_PER_TRANSACTION = 200
_BLOCKED_WARNING_COUNT = 3  # consecutive lock timeouts, of a second each

_logger = logging.getLogger(__name__)


class LogWriter:
    """Ingests segments and updates subjects in the log of `run_directory`."""

    def __init__(self, run_directory: Path) -> None:
        self.run_directory = run_directory
        self.engine = create_write_engine(run_directory / LOG_FILE_NAME, timeout=1)
        self.blocked_count = 0
        for directory in (
            segments.get_spool_directory(run_directory),
            segments.get_checkpoint_path(run_directory, 0).parent,
        ):
            directory.mkdir(exist_ok=True)

    def ingest_segments(self, wait: bool = False) -> None:
        """Move spooled segments into the log, each atomically and exactly once.

        Args:
            wait: Retry while the log is locked, and empty the spool. Otherwise make at most one transaction.
        """
        while spooled := segments.list_spooled_segments(self.run_directory)[:_MAX_SEGMENTS_PER_TRANSACTION]:
            if not self._run_transaction(
                lambda connection: [self._ingest_segment(connection, *segment) for segment in spooled], wait
            ):
                return
            for subject, _, path in spooled:
                path.replace(segments.get_checkpoint_path(self.run_directory, subject))
            if not wait:
                return

    def upsert_rows(self, rows: segments.RowBatches) -> None:
        """Add rows, or replace those with the same keys."""
        self._run_transaction(lambda connection: _insert_batches(connection, rows), wait=True)

    def set_subject_status(self, subject: int, status: str, reason: str | None = None) -> None:
        change = update(subject_log).where(subject_log.c.subject == subject).values(status=status, reason=reason)
        self._run_transaction(lambda connection: connection.execute(change), wait=True)

    def _run_transaction(self, operation: Callable[[Connection], Any], wait: bool) -> bool:
        while True:
            try:
                with begin_write_transaction(self.engine, self.run_directory / LOG_FILE_NAME) as connection:
                    operation(connection)
                self.blocked_count = 0
                return True
            except BlockingIOError:
                self.blocked_count += 1
                if self.blocked_count == _BLOCKED_WARNING_COUNT:
                    _logger.warning(
                        "%s: waiting for a lock that another connection holds, such as a report, a database browser "
                        "or a partly read cursor in a notebook. Close it, and the run continues.",
                        self.run_directory / LOG_FILE_NAME,
                    )
                if not wait:
                    return False

    def _ingest_segment(self, connection: Connection, subject: int, number: int, path: Path) -> None:
        is_subject = subject_log.c.subject == subject
        segment = segments.read_segment(path, "rows")
        provenance = segments.get_provenance(segment)
        record = asdict(provenance) if provenance else {}
        segment_count = connection.scalar(select(subject_log.c.segments).where(is_subject)) or 0
        # The log already has a segment that was recomputed, or that was committed and not renamed before a kill.
        if number <= segment_count and _get_checksum(connection, subject, number) == record.get("checksum"):
            return
        previous_checksum = _get_checksum(connection, subject, number - 1)
        if number != segment_count + 1 or previous_checksum != record.get("previous_checksum"):
            raise LogError(
                f"{path}: segment {number} does not continue the {segment_count} segments that the log holds for "
                f"subject {subject}. Run the same command again to recover."
            )
        _insert_batches(connection, segment["rows"])
        columns = {name: value for name, value in record.items() if name in segment_log.columns}
        connection.execute(segment_log.insert(), columns | {"subject": subject, "segment": number})
        status = "complete" if segment["finished"] else "running"
        connection.execute(update(subject_log).where(is_subject).values(segments=number, status=status, reason=None))


def _get_checksum(connection: Connection, subject: int, number: int) -> str | None:
    query = select(segment_log.c.checksum).where(segment_log.c.subject == subject, segment_log.c.segment == number)
    return connection.scalar(query)


def _insert_batches(connection: Connection, rows: segments.RowBatches) -> None:
    for name, batches in rows.items():
        # A plug-in's table is reflected from the log, so that recovery does not need the plug-in.
        table = metadata.tables[name] if name in metadata.tables else Table(name, MetaData(), autoload_with=connection)
        for batch in batches:
            if isinstance(batch, dict):
                _insert_columns(connection, name, {column.name: batch[column.name] for column in table.columns})
            elif batch:
                connection.execute(table.insert().prefix_with("OR REPLACE"), batch)


def _insert_columns(connection: Connection, table: str, columns: dict[str, Any]) -> None:
    """Insert many rows per statement, which doubles the speed. A scalar column applies to every row."""
    row_count = max(len(values) for values in columns.values() if isinstance(values, np.ndarray))
    cells = np.empty((row_count, len(columns)), object)
    for column_index, values in enumerate(columns.values()):
        cells[:, column_index] = (
            values.astype(str) if isinstance(values, np.ndarray) and values.dtype.kind == "S" else values
        )
    rows_per_statement = min(100, _MAX_BOUND_VALUES // len(columns))
    batched_row_count = row_count - row_count % rows_per_statement
    for part, size in (cells[:batched_row_count], rows_per_statement), (cells[batched_row_count:], 1):
        if len(part):
            placeholders = ",".join([f"({','.join('?' * len(columns))})"] * size)
            values = list(map(tuple, part.reshape(-1, size * len(columns)).tolist()))
            quoted_name = connection.dialect.identifier_preparer.quote(table)
            connection.exec_driver_sql(f"INSERT INTO {quoted_name} VALUES {placeholders}", values)
