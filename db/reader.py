"""Read access to a log. Only the standard library is loaded, unless the log needs a migration."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import Any
lazy from tempfile import TemporaryDirectory

from wuglab.common.errors import InputError, suggest_name
from wuglab.db.containment import describe_unsafe_path, find_unsafe_path
from wuglab.db.log_file import APPLICATION_ID, LOG_FORMAT, connect_database
lazy from wuglab.db.migration import upgrade_database

LOG_FILE_NAME = "study.sqlite"
_SIGNAL_CHECK_INTERVAL = 1_000_000  # SQLite instructions


class LogError(Exception):
    """A log or checkpoint that cannot be used, or a query that cannot be run. The message says why."""


def find_log_path(run: Path) -> Path:
    """Return the path of the log. `run` is a run directory or the log file."""
    path = run if run.is_file() else run / LOG_FILE_NAME
    if not path.is_file():
        raise LogError(f"{run}: no {LOG_FILE_NAME} here. Give the directory that `wuglab run` wrote to.")
    if unsafe_path := find_unsafe_path(path.parent, (path, path.with_name(f"{path.name}-journal"))):
        raise LogError(describe_unsafe_path(unsafe_path))
    return path


def read_log_format(connection: sqlite3.Connection, path: Path) -> int:
    """Return the log's format number. Raises LogError for another application's file or a newer format."""
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        raise LogError(f"{path}: this is not a wuglab log.")
    log_format = connection.execute("PRAGMA user_version").fetchone()[0]
    if log_format > LOG_FORMAT:
        raise LogError(
            f"{path}: written in format {log_format}, and this wuglab reads up to {LOG_FORMAT}. Upgrade wuglab."
        )
    return log_format


@contextmanager
def _connect_migrated(path: Path) -> Iterator[sqlite3.Connection]:
    """Connect to a log in the current format. An older log is migrated in place or, if read-only, in a copy."""
    with closing(connect_database(path)) as connection:
        if read_log_format(connection, path) == LOG_FORMAT:
            yield connection
            return
        if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
            try:
                upgrade_database(path)
            except BlockingIOError as error:
                message = (
                    f"{path}: its migration to format {LOG_FORMAT} is blocked by another connection. Close that one."
                )
                raise LogError(message) from error
            yield connection
            return
        with (
            TemporaryDirectory() as directory,
            closing(sqlite3.connect(Path(directory, LOG_FILE_NAME), autocommit=True)) as copy,
        ):
            connection.backup(copy)
            upgrade_database(Path(directory, LOG_FILE_NAME))
            yield copy


@contextmanager
def open_database(run: Path | str) -> Iterator[sqlite3.Connection]:
    """Yield a read-only connection to a snapshot of the log. `run` is a run directory or the log file."""
    path = find_log_path(Path(run))
    try:
        with _connect_migrated(path) as connection:
            connection.execute("PRAGMA query_only = ON")
            connection.execute("BEGIN")
            # Python runs signal handlers only in Python code. One that raises here aborts the statement.
            connection.set_progress_handler(lambda: None, _SIGNAL_CHECK_INTERVAL)
            yield connection
    except Exception as error:
        cause = error.__cause__ or error  # pandas wraps SQLite's errors
        if isinstance(error, LogError) or not isinstance(cause, sqlite3.DatabaseError):
            raise
        match getattr(cause, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_INTERRUPT:
                raise KeyboardInterrupt from None
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                raise LogError(f"{path}: the file is damaged ({cause}). Restore it from a copy.") from error
            case sqlite3.SQLITE_BUSY:
                raise LogError(f"{path}: another program holds its write lock. Close it, and try again.") from error
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_IOERR:
                raise LogError(f"{path}: {cause}. Check its permissions, or open a copy of the run.") from error
        raise


def get_metadata(connection: sqlite3.Connection, key: str) -> Any:
    """Return the value of `key` in the `study` table, or None."""
    row = connection.execute("SELECT value FROM study WHERE key = ?", (key,)).fetchone()
    if row is None:
        return None
    return json.loads(row[0]) if isinstance(row[0], str) else row[0]


def fetch_records(connection: sqlite3.Connection, query: str, *values: Any) -> list[dict[str, Any]]:
    """Run `query` with the parameters `values`, and return each row keyed by column name."""
    cursor = connection.execute(query, values)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row)) for row in cursor]


def find_matching_subject(
    log: Connection, run_directory: Path, condition: str | None, default_condition: str, replicate: int
) -> dict[str, Any]:
    """Return the `subject_log` row of the complete subject with a given condition and replicate.

    Args:
        log: The log to search.
        run_directory: Its location, for error messages.
        condition: The condition's name, or None for the log's only condition.
        default_condition: Used if `condition` is None and the log has several conditions.
        replicate: The replicate's index.
    """
    conditions = [name for (name,) in log.execute("SELECT condition FROM conditions")]
    name = condition or (conditions[0] if len(conditions) == 1 else default_condition)
    if name not in conditions:
        raise InputError(f'{run_directory} has no condition "{name}". {suggest_name(name, conditions)}')
    query = "SELECT * FROM subject_log WHERE condition = ? AND replicate = ? AND status = 'complete'"
    records = fetch_records(log, query, name, replicate)
    if not records:
        raise InputError(
            f'{run_directory} has no finished subject for replicate {replicate} of "{name}". Finish or extend that run.'
        )
    return records[0]
