"""Users' SQL: read-only, and streamed."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wuglab.db.reader import LogError, open_database

_READ_ACTIONS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)

LIST_VIEWS_QUERY = """SELECT m.name AS view, group_concat(c.name, ', ') AS columns
FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'view' GROUP BY m.name"""


def _authorise_action(action: int, object_name: str | None, *_: str | None) -> int:
    # Table-valued functions such as json_each ask to update the schema as they load; query_only forbids any write.
    is_schema_load = action == sqlite3.SQLITE_UPDATE and object_name == "sqlite_master"
    is_table_info = action == sqlite3.SQLITE_PRAGMA and object_name == "table_info"
    return sqlite3.SQLITE_OK if action in _READ_ACTIONS or is_schema_load or is_table_info else sqlite3.SQLITE_DENY


def stream_query(run: Path, query: str) -> Iterator[tuple[Any, ...]]:
    """Yield the column names of `query`, then each row. `run` is a run directory or the log file."""
    with open_database(run) as connection:
        connection.set_authorizer(_authorise_action)
        try:
            cursor = connection.execute(query)
            if cursor.description is None:
                raise LogError("the query is empty. Write a SELECT.")
            yield tuple(column[0] for column in cursor.description)
            yield from cursor
        except UnicodeEncodeError as error:
            raise LogError(f"in the query: character {error.start + 1} is not valid text. Use UTF-8.") from error
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_INTERRUPT, sqlite3.SQLITE_BUSY):
                raise
            if code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY) or "cannot modify" in str(error):
                raise LogError("the log is read-only here. Write a SELECT.") from error
            raise LogError(f"in the query: {error}. `wuglab sql {run}` lists the views and their columns.") from error
