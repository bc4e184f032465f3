"""Importing responses that were collected with other software."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from wuglab.api import results
from wuglab.api.runs import RunResult, status
from wuglab.common.errors import InputError
lazy from wuglab.engine.importing.imported_run import import_run
lazy from wuglab.engine.importing.response_tables import ImportOptions


def import_responses(
    protocol: str | Path,
    tables: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    match: Mapping[str, str],
    phase: str | None = None,
    participant_column: str = "participant",
    response_column: str = "response",
    condition_column: str | None = None,
    seconds_column: str | None = None,
    milliseconds_column: str | None = None,
    recode: Mapping[str, str] | None = None,
    no_response: str | Sequence[str] = (),
    where: Mapping[str, str] | None = None,
    size: str | None = None,
    set: Mapping[str, Any] | None = None,
    report: bool = True,
) -> RunResult:
    """Create a run from people's responses to one phase of a protocol, and write its report.

    Args:
        protocol: A protocol file, or a bundled study's name.
        tables: CSV, TSV or xlsx files with one row for each trial, in the order of presentation.
        out: The run directory, which must be new or empty.
        match: The columns that identify the item, each with a template of the item's tags, as in `{"word": "{s}"}`.
            A leading `*` stands for any text.
        phase: The phase of the responses; by default the only one.
        participant_column: Identifies the person.
        response_column: Holds the name of the chosen option or key.
        condition_column: Holds the condition's name, if the protocol has several.
        seconds_column: Holds the response time in seconds.
        milliseconds_column: Holds the response time in milliseconds.
        recode: The option or key that each value of `response_column` stands for.
        no_response: The values, beside an empty cell, that mean a time-out.
        where: Keep only the rows with these values in these columns.
        size: One of the protocol's sizes.
        set: Protocol overrides by dotted path, as with `--set`.
        report: Whether to write the report.
    """
    options = ImportOptions(
        match=dict(match),
        phase=phase,
        participant_column=participant_column,
        response_column=response_column,
        condition_column=condition_column,
        seconds_column=seconds_column,
        milliseconds_column=milliseconds_column,
        recode={str(old): str(new) for old, new in (recode or {}).items()},
        no_response=[no_response] if isinstance(no_response, str) else list(map(str, no_response)),
        where={column: str(value) for column, value in (where or {}).items()},
    )
    table_paths = [Path(tables)] if isinstance(tables, str | Path) else list(map(Path, tables))
    if not table_paths:
        raise InputError("tables: no file was given. Name at least one table of responses.")
    run_directory = Path(out)
    import_run(protocol, table_paths, run_directory, options, size, dict(set or {}))
    return RunResult(
        run_directory=run_directory,
        subjects=status(run_directory).subjects,
        is_active=False,
        report=results.report(run_directory) if report else None,
        is_complete=True,
    )
