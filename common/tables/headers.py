"""Finds the header in a grid of text cells, and checks the rows under it."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from wuglab.common.errors import InputError, suggest_name
from wuglab.common.tables.table import NUMBER_PATTERN, normalise_decimal_separator

MAX_ROW_COUNT = 100_000
MAX_COLUMN_COUNT = 500
# The header, and the separator, are sought in this many rows.
HEADER_SEARCH_ROW_COUNT = 30

# A line's number, and its cells.
Row = tuple[int, list[str]]


def collect_rows(path: Path, rows: Iterator[Row]) -> list[Row]:
    """Return the non-blank `rows`, with Unicode normalised. Raises InputError beyond the row or column limit."""
    grid = []
    for line, cells in rows:
        if line > MAX_ROW_COUNT:
            raise InputError(
                f"{path}: the table is over the limit of {MAX_ROW_COUNT:,} rows, blank ones included. Split it."
            )
        if len(cells) > MAX_COLUMN_COUNT:
            raise InputError(f"{path}:{line}: the row is over the limit of {MAX_COLUMN_COUNT} columns. Delete some.")
        if any(cells):
            # Without normalisation, combining accents and no-break spaces make identical-looking labels differ.
            grid.append((line, [unicodedata.normalize("NFC", cell).replace("\xa0", " ") for cell in cells]))
    return grid


def normalise_name(heading: str) -> str:
    """Return `heading` in lower case, with underscores for spaces."""
    return "_".join(heading.casefold().split())


def find_row_with_columns(grid: list[Row], required_columns: Sequence[str]) -> int | None:
    """Return the index of the first row in `grid` that names all `required_columns`, or None."""
    matching_indices = (
        index
        for index, (_, cells) in enumerate(grid[:HEADER_SEARCH_ROW_COUNT])
        if required_columns and set(required_columns) <= set(map(normalise_name, cells))
    )
    return next(matching_indices, None)


def find_header(grid: list[Row], required_columns: Sequence[str]) -> int:
    """Return the index in `grid` of the header, preferring a row that names all of `required_columns`."""
    after_titles = _count_title_rows(grid[:HEADER_SEARCH_ROW_COUNT])
    for start in (after_titles, 0):
        if (offset := find_row_with_columns(grid[start:], required_columns)) is not None:
            return start + offset
    return after_titles


def has_index_column(grid: list[Row]) -> bool:
    """Return whether `grid`, whose first row is the header, starts with the unnamed row numbers of pandas or R."""
    if len(grid) < 2:
        return False
    (_, header), *body = grid
    return not header[0] and bool(header[1]) and all(cells[0].isdecimal() for _, cells in body)


def _count_filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _count_title_rows(leading_rows: list[Row]) -> int:
    """Count title rows: single cells above a wider table, or narrower rows followed by a blank line."""
    if has_index_column(leading_rows):
        return 0
    wide_indices = [index for index, (_, cells) in enumerate(leading_rows) if _count_filled(cells) > 1]
    has_blank_second_line = len(leading_rows) > 2 and leading_rows[1][0] > leading_rows[0][0] + 1
    if not wide_indices:
        comment_count = next(
            (index for index, (_, cells) in enumerate(leading_rows) if not "".join(cells).startswith("# ")), 0
        )
        return comment_count or int(has_blank_second_line and " " in "".join(leading_rows[0][1]))
    # A note or two beside a single column does not turn the rows above into titles.
    if len(wide_indices) <= wide_indices[0] and 2 * len(wide_indices) < len(leading_rows) and not has_blank_second_line:
        return 0
    for index, ((line, cells), (next_line, below)) in enumerate(pairwise(leading_rows)):
        is_title = _count_filled(cells) == 1 or (next_line > line + 1 and _count_filled(cells) < _count_filled(below))
        if (
            not is_title
            or has_index_column(leading_rows[index:])
            or all(NUMBER_PATTERN.fullmatch(cell) for cell in below if cell)
        ):
            return index
    return 0


def index_columns(path: Path, line: int, header: list[str], required_columns: Sequence[str]) -> dict[int, str]:
    """Map each named cell's index in `header` to its name. Names must be unique and include `required_columns`."""
    columns = {index: normalise_name(heading) for index, heading in enumerate(header) if heading}
    name, column_count = Counter(columns.values()).most_common(1)[0]
    if column_count > 1:
        raise InputError(f'{path}:{line}: {column_count} columns are named "{name}". Give each a unique name.')
    for required_name in required_columns:
        if required_name not in columns.values():
            other_names = [name for name in columns.values() if name not in required_columns]
            hint = suggest_name(required_name, other_names)
            remedy = f"{hint} If so, rename it." if hint.endswith("?") else "Add it."
            names = ", ".join(columns.values())
            raise InputError(f'{path}:{line}: no column is named "{required_name}" (found: {names:.200}). {remedy}')
    return columns


def check_row(path: Path, row: Row, columns: dict[int, str], header_line: int) -> None:
    """Raise an InputError if `row` does not fit `columns`, the names by cell index."""
    line, cells = row
    if len(cells) <= max(columns):
        raise InputError(
            f"{path}:{line}: the row ends after {len(cells)} of the {max(columns) + 1} cells in the header "
            f"(line {header_line}). Add the missing cells, even if they are empty."
        )
    for index, cell in enumerate(cells):
        if cell and index not in columns:
            raise InputError(
                f'{path}:{line}: "{cell:.40}" is in column {index + 1}, which has no name in the header (line '
                f"{header_line}). Name the column, quote a cell that contains the separator, or, if the "
                "header has two rows, delete the upper row."
            )
    if all(normalise_name(cells[index]) == name for index, name in columns.items()) and len(columns) > 1:
        raise InputError(f"{path}:{line}: the header (line {header_line}) is repeated here. Delete this line.")


def check_totals(path: Path, body: list[Row]) -> None:
    """Raise InputError if the last row of `body` is labelled as a total and holds the sum of a column."""
    *above, (line, last) = body
    numeric_indices = [index for index, cell in enumerate(last) if NUMBER_PATTERN.fullmatch(cell)]
    if len(above) < 2 or not numeric_indices or not re.match(r"(?i)(grand )?(total|sum)", last[0]):
        return
    for index in numeric_indices:
        column = [
            float(normalise_decimal_separator(cells[index]))
            for _, cells in above
            if NUMBER_PATTERN.fullmatch(cells[index])
        ]
        if len(column) > 1 and math.isclose(sum(column), float(normalise_decimal_separator(last[index]))):
            raise InputError(f"{path}:{line}: this is a row of totals, and would be read as an item. Delete it.")
