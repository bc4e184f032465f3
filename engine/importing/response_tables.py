"""Reads the rows of response tables, as `ImportOptions` describes their columns."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wuglab.common.errors import InputError
from wuglab.common.tables import Table, normalise_decimal_separator, read_table
from wuglab.common.tables.headers import normalise_name
from wuglab.protocols.models.filters import parse_label

MAX_RESPONSE_MILLISECONDS = 86_400_000


@dataclass(frozen=True)
class ImportOptions:
    """How to read the tables. `wuglab.api.import_responses` documents each field."""

    match: Mapping[str, str]
    phase: str | None = None
    participant_column: str = "participant"
    response_column: str = "response"
    condition_column: str | None = None
    seconds_column: str | None = None
    milliseconds_column: str | None = None
    recode: Mapping[str, str] = field(default_factory=dict)
    no_response: Sequence[str] = ()
    where: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ResponseRow:
    location: str
    """`file:line`."""
    participant: str
    condition: str | None
    item_cells: tuple[str, ...]
    """The cells of the columns in `ImportOptions.match`, in that order."""
    response: str | None
    """After recoding; None for no response."""
    milliseconds: int | None


def normalise_label(text: str) -> str | float:
    """Return a key under which spellings of one number, such as 3 and 3.0, are equal."""
    label = parse_label(normalise_decimal_separator(text))
    return text if label is None else label


def read_response_rows(paths: Sequence[Path], options: ImportOptions) -> list[ResponseRow]:
    """Return the rows of the tables at `paths` that pass `options.where`, in order, or raise InputError."""
    if not options.match:
        raise InputError("--match: name a column and the item's tag that it holds, as in --match 'word={s}'.")
    if options.seconds_column and options.milliseconds_column:
        raise InputError("give --seconds-column or --milliseconds-column, not both.")
    columns = [options.participant_column, options.response_column, *options.match, *options.where]
    columns += filter(None, [options.condition_column, options.seconds_column, options.milliseconds_column])
    rows = []
    tables: list[Table] = []
    for path in paths:
        table = read_table(path, required_columns=columns)
        if duplicate := next((earlier for earlier in tables if earlier.rows == table.rows), None):
            raise InputError(f"{path}: it has the same rows as {duplicate.path}. Give each table once.")
        tables.append(table)
        table_rows = list(_parse_rows(table, options))
        if not table_rows:
            raise InputError(f"{path}: no row passes --where. Check its values, or leave this table out.")
        rows += table_rows
    _check_participant_spelling(rows)
    return rows


def _simplify_spelling(text: str) -> str:
    """Return `text` without differences of letter case, character width and surrounding punctuation."""
    return unicodedata.normalize("NFKC", text).casefold().strip(" .,;")


def _passes_filters(cells: dict[str, str], where: Mapping[str, str], location: str) -> bool:
    """Return whether `cells` has the values in `where`. A misspelt value raises, so that no trial is lost unnoticed."""
    mismatches = [
        (column, cell, value)
        for column, value in where.items()
        if normalise_label(cell := cells[normalise_name(column)]) != normalise_label(value)
    ]
    if mismatches and all(_simplify_spelling(cell) == _simplify_spelling(value) for _, cell, value in mismatches):
        column, cell, value = mismatches[0]
        raise InputError(f'{location}: {column}: "{cell}" is nearly "{value}", which --where keeps. Spell them alike.')
    return not mismatches


def _check_participant_spelling(rows: list[ResponseRow]) -> None:
    """Raise InputError for two identifiers that may be one person's, who would then count twice."""
    first_rows: dict[str, ResponseRow] = {}
    for row in rows:
        first_row = first_rows.setdefault(_simplify_spelling(row.participant), row)
        if first_row.participant != row.participant:
            raise InputError(
                f'{row.location}: participant "{row.participant}" is nearly "{first_row.participant}" '
                f"({first_row.location}). Spell them alike if they are one person, and otherwise rename one."
            )


def _parse_rows(table: Table, options: ImportOptions) -> Iterator[ResponseRow]:
    recoded_labels = {normalise_label(old): new for old, new in options.recode.items()}
    missing_labels = set(map(normalise_label, ["", *options.no_response]))
    for index, cells in enumerate(table.rows):
        location = f"{table.path}:{table.line_numbers[index]}"
        if not _passes_filters(cells, options.where, location):
            continue
        participant = cells[normalise_name(options.participant_column)]
        if not participant:
            raise InputError(
                f"{location}: {options.participant_column}: the cell is empty. Name the participant in every row, "
                "or keep only trials with --where."
            )
        response = cells[normalise_name(options.response_column)]
        has_response = normalise_label(response) not in missing_labels
        yield ResponseRow(
            location=location,
            participant=participant,
            condition=cells[normalise_name(options.condition_column)] if options.condition_column else None,
            item_cells=tuple(cells[normalise_name(column)] for column in options.match),
            response=recoded_labels.get(normalise_label(response), response) if has_response else None,
            milliseconds=_parse_milliseconds(table, index, options) if has_response else None,
        )


def _parse_milliseconds(table: Table, index: int, options: ImportOptions) -> int | None:
    column = normalise_name(options.seconds_column or options.milliseconds_column or "")
    if not column or table.rows[index][column] in ("", *options.no_response):
        return None
    milliseconds = table.parse_number(index, column) * (1000 if options.seconds_column else 1)
    if not 0 <= milliseconds <= MAX_RESPONSE_MILLISECONDS:
        raise InputError(
            f'{table.path}:{table.line_numbers[index]}: {column}: "{table.rows[index][column]}" is not a response '
            "time from 0 to one day. Correct it, or empty the cell."
        )
    return round(milliseconds)
