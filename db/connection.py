"""Write connections and transactions on a log."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, NullPool, create_engine, event
from sqlalchemy.exc import OperationalError

from wuglab.db import detail_schema, spatial_schema  # noqa: F401 - they add their tables to schema.metadata
from wuglab.db.log_file import connect_database


def create_write_engine(path: Path, timeout: float = 60) -> Engine:
    """Create an engine whose transactions take the write lock within `timeout` seconds and include DDL."""
    engine = create_engine("sqlite://", creator=lambda: connect_database(path, timeout), poolclass=NullPool)
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
    return engine


@contextmanager
def begin_write_transaction(engine: Engine, path: Path) -> Iterator[Connection]:
    """Yield a connection in a transaction. A lock timeout raises BlockingIOError, and a full disk OSError."""
    try:
        with engine.begin() as connection:
            yield connection
    except OperationalError as error:
        is_busy = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
        raise (BlockingIOError if is_busy else OSError)(f"{path}: {error.orig}") from error
