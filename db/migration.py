"""Creates a log in the current format, and migrates a log in an older one."""

import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from sqlalchemy import Connection
lazy from alembic import command
lazy from alembic.config import Config

from wuglab.common.atomic_write import write_atomically
from wuglab.db import schema
from wuglab.db.connection import begin_write_transaction, create_write_engine
from wuglab.db.log_file import APPLICATION_ID, LOG_FORMAT
from wuglab.db.task_schema import TaskSchema, create_task_schemas

_PACKAGE_DIRECTORY = Path(__file__).parent


def create_database(
    path: Path, rows: Mapping[str, list[dict[str, Any]]], task_schemas: Iterable[TaskSchema] = ()
) -> None:
    """Create the log at `path` atomically, with the initial `rows` of each table and with `task_schemas`."""
    temporary_path = path.with_suffix(".new")
    temporary_path.with_name(f"{temporary_path.name}-journal").unlink(missing_ok=True)
    with (
        write_atomically(path, temporary_path),
        begin_write_transaction(create_write_engine(temporary_path), path) as connection,
    ):
        connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
        schema.metadata.create_all(connection)
        # What `alembic stamp` would write, without the third of a second that loading Alembic takes.
        connection.exec_driver_sql("CREATE TABLE alembic_version (version_num TEXT PRIMARY KEY)")
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (str(LOG_FORMAT),))
        _create_views_and_set_format(connection)
        create_task_schemas(connection, task_schemas)
        for name, table_rows in rows.items():
            if table_rows:
                connection.execute(schema.metadata.tables[name].insert(), table_rows)


def upgrade_database(path: Path) -> None:
    """Migrate a log to the current format, in one transaction."""
    with begin_write_transaction(create_write_engine(path), path) as connection:
        for (view,) in connection.exec_driver_sql("SELECT name FROM sqlite_master WHERE type = 'view'").all():
            if f"CREATE VIEW {view} " in _read_view_definitions():
                connection.exec_driver_sql(f"DROP VIEW {view}")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_PACKAGE_DIRECTORY / "migrations").replace("%", "%%"))
        command.upgrade(config, "head")
        _create_views_and_set_format(connection)


def _read_view_definitions() -> str:
    return "".join(path.read_text() for path in sorted(_PACKAGE_DIRECTORY.glob("*.sql")))


def _create_views_and_set_format(connection: Connection) -> None:
    statement = ""
    for line in _read_view_definitions().splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            connection.exec_driver_sql(statement)
            statement = ""
    connection.exec_driver_sql(f"PRAGMA user_version = {LOG_FORMAT}")
