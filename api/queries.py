"""Read-only SQL queries on a run's log."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

lazy import pandas as pd

from wuglab.db.readonly_query import LIST_VIEWS_QUERY, stream_query


def stream_sql_rows(run: str | Path, query: str | None = None) -> Iterator[tuple[Any, ...]]:
    """Yield the column names and then each row of `query`. With no query, list the views and their columns."""
    return stream_query(Path(run), LIST_VIEWS_QUERY if query is None else query)


def sql(run: str | Path, query: str | None = None) -> pd.DataFrame:
    """Return the result of the read-only `query` on the run directory `run`. It works during a run."""
    names, *rows = stream_sql_rows(run, query)
    return pd.DataFrame(rows, columns=list(names))
