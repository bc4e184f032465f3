"""The SQLite log: schema, migrations, segment files, writer, readers and crash recovery."""

from wuglab.db.log_file import LOG_FORMAT
from wuglab.db.reader import LogError, open_database

__all__ = ["LOG_FORMAT", "LogError", "open_database"]
