"""Tables and views that a task adds to the standard ones."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, Table

from wuglab.common.errors import InputError


@dataclass(frozen=True)
class TaskSchema:
    """The additions of one task. The tables of the built-in tasks are part of the log format, and are in every log."""

    tables: Sequence[Table] = ()
    """Tables on the plug-in's `MetaData`. A block writes to them by name, through its log buffer."""
    views: Mapping[str, str] = field(default_factory=dict)
    """The SELECT statement of each view, by name."""


def create_task_schemas(connection: Connection, schemas: Iterable[TaskSchema]) -> None:
    """Create the tables and views of `schemas`. A definition that several tasks have in common is created once.

    Raises:
        InputError: A name is already in use in the log.
    """
    tables: dict[Table, None] = {}
    views: dict[tuple[str, str], None] = {}
    for schema in schemas:
        tables |= dict.fromkeys(schema.tables)
        views |= dict.fromkeys(schema.views.items())
    for table in tables:
        _require_unused_name(connection, table.name)
        table.create(connection)
    for name, query in views:
        _require_unused_name(connection, name)
        connection.exec_driver_sql(f"CREATE VIEW {connection.dialect.identifier_preparer.quote(name)} AS {query}")


def _require_unused_name(connection: Connection, name: str) -> None:
    if connection.exec_driver_sql("SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE", (name,)).first():
        raise InputError(f'wuglab.tasks: the log already has a table or view "{name}". Rename it in the plug-in.')
