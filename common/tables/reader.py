"""Reads a file of any supported format into a Table."""

from collections.abc import Sequence
from pathlib import Path

from wuglab.common.errors import InputError
from wuglab.common.tables.delimited import read_delimited
from wuglab.common.tables.headers import (
    check_row,
    check_totals,
    find_header,
    has_index_column,
    index_columns,
    normalise_name,
)
from wuglab.common.tables.table import Table
from wuglab.common.tables.workbook import fill_merged_cells, read_sheet

MAX_BYTE_COUNT = 10_000_000


def read_table(path: Path, *, required_columns: Sequence[str] = (), sheet: str | None = None) -> Table:
    """Read a table that has at least one row, or raise InputError.

    Args:
        path: A CSV, TSV, text or xlsx file.
        required_columns: Names that the header must contain, in any letter case.
        sheet: The xlsx sheet. By default, the only visible sheet that has `required_columns`.
    """
    required_columns = [normalise_name(name) for name in required_columns]
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: {path.suffix} files cannot be read. Save it as .xlsx or as CSV UTF-8.")
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTE_COUNT + 1)
    except OSError as error:
        raise InputError(
            f"{path}: the table cannot be opened ({error.strerror}). Check its name and directory."
        ) from error
    if len(data) > MAX_BYTE_COUNT:
        raise InputError(f"{path}: the file is over the limit of {MAX_BYTE_COUNT:,} bytes. Split the table.")

    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    if sheet is not None and not is_workbook:
        raise InputError(f'{path}: only an .xlsx file has sheets. Remove "sheet: {sheet}".')
    grid, merged_ranges = (
        read_sheet(path, data, required_columns, sheet)
        if is_workbook
        else (read_delimited(path, data, required_columns), [])
    )
    if not grid:
        raise InputError(f"{path}: the file is empty. Give it a header line and at least one row.")
    grid = grid[find_header(grid, required_columns) :]
    (line, header), *body = grid
    columns = index_columns(path, line, header, required_columns)
    if not body:
        raise InputError(f"{path}:{line}: there are no rows under the header. Add at least one.")
    fill_merged_cells(path, body, columns, merged_ranges)
    if has_index_column(grid):
        body = [(row_line, ["", *cells[1:]]) for row_line, cells in body]
    for row in body:
        check_row(path, row, columns, line)
    check_totals(path, body)
    rows = [{name: cells[index] for index, name in columns.items()} for _, cells in body]
    return Table(path, list(columns.values()), rows, [line for line, _ in body])
