"""The markers of a log file, and a plain connection to it."""

import os
import sqlite3
from pathlib import Path, PurePath
from urllib.parse import quote

LOG_FORMAT = 2
APPLICATION_ID = 0x77756773  # "wugs", so that a log can be distinguished from other SQLite files


def build_sqlite_uri(path: PurePath) -> str:
    """Return the URI of the absolute `path`. SQLite refuses a host, so a Windows share is `file:////server/share`."""
    text = path.as_posix()
    return "file://" + quote(os.fsencode(text if text.startswith("/") else f"/{text}"), safe="/:")


def connect_database(path: Path, timeout: float = 60) -> sqlite3.Connection:
    """Open an existing log in autocommit mode, waiting up to `timeout` seconds for locks."""
    # Not mode=ro: a reader must be able to roll back the journal that a killed run leaves.
    return sqlite3.connect(
        f"{build_sqlite_uri(path.resolve())}?mode=rw", uri=True, timeout=timeout, isolation_level=None
    )
