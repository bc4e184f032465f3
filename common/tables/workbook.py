"""Reads the rows of an xlsx sheet."""

import io
import re
import warnings
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

lazy from openpyxl import load_workbook
lazy from openpyxl.reader.excel import ExcelReader
lazy from openpyxl.worksheet.cell_range import CellRange

from wuglab.common.errors import InputError, suggest_name
from wuglab.common.tables.headers import Row, collect_rows, find_row_with_columns, normalise_name

MAX_UNPACKED_BYTE_COUNT = 20_000_000
_NOTES_TITLE_PATTERN = re.compile(r"(?i)read[ _-]?me|notes?|about|info")


def read_sheet(
    path: Path, data: bytes, required_columns: Sequence[str], sheet_name: str | None
) -> tuple[list[Row], list[CellRange]]:
    """Return the non-blank rows and merged ranges of `sheet_name`, by default the sheet with `required_columns`."""
    try:
        if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_BYTE_COUNT:
            raise InputError(
                f"{path}: unpacked, the workbook is over the limit of {MAX_UNPACKED_BYTE_COUNT:,} bytes. Split it."
            )
        # openpyxl warns of styles and extensions, which do not affect the cells' values.
        with warnings.catch_warnings(action="ignore"):
            value_workbook, formula_workbook = (
                load_workbook(io.BytesIO(data), read_only=True, data_only=data_only) for data_only in (True, False)
            )
            sheets = {
                sheet.title: grid
                for sheet, formulas in zip(value_workbook.worksheets, formula_workbook.worksheets)
                if (
                    sheet.sheet_state == "visible"
                    if sheet_name is None
                    else normalise_name(sheet.title) == normalise_name(sheet_name)
                )
                and (grid := collect_rows(path, _read_cells(path, sheet, formulas)))
            }
            merged_ranges = _read_merged_ranges(data)
    except InputError:
        raise
    except Exception as error:  # A broken workbook can fail in the zip, the XML or openpyxl itself.
        raise InputError(
            f"{path}: this is not a readable workbook. Save it again as .xlsx, without a password."
        ) from error
    if sheet_name is not None and normalise_name(sheet_name) not in map(normalise_name, value_workbook.sheetnames):
        raise InputError(
            f'{path}: no sheet named "{sheet_name}". {suggest_name(sheet_name, value_workbook.sheetnames)}'
        )
    titles_with_columns = [
        title for title, grid in sheets.items() if find_row_with_columns(grid, required_columns) is not None
    ]
    candidate_titles = (
        titles_with_columns or [title for title in sheets if not _NOTES_TITLE_PATTERN.fullmatch(title)] or list(sheets)
    )
    if len(candidate_titles) > 1:
        remedy = f"Name one beside table, as in sheet: {candidate_titles[0]}."
        if required_columns:
            remedy = "Hide all but one."
        raise InputError(f"{path}: the table could be on any of these sheets: {', '.join(candidate_titles)}. {remedy}")
    if not candidate_titles:
        return [], []
    grid = sheets[candidate_titles[0]]
    width = max((len(cells) for _, cells in grid), default=0)
    return [(line, cells + [""] * (width - len(cells))) for line, cells in grid], merged_ranges[candidate_titles[0]]


def fill_merged_cells(path: Path, body: list[Row], columns: dict[int, str], merged_ranges: list[CellRange]) -> None:
    """Copy the value of each range that is merged down one of `columns` into every row of `body` that it covers."""
    lines = [line for line, _ in body]
    for merged in merged_ranges:
        rows = body[bisect_left(lines, merged.min_row) : bisect_right(lines, merged.max_row)]
        indices = [index for index in columns if merged.min_col <= index + 1 <= merged.max_col]
        if not rows or not indices:
            continue
        (first_line, first_cells), *other_rows = rows
        # The value of a range is in its top-left cell. Blank rows are not in `body`.
        value = first_cells[merged.min_col - 1] if first_line == merged.min_row else ""
        if merged.min_row < lines[0] or (value and indices != [merged.min_col - 1]):
            raise InputError(
                f"{path}:{merged.min_row}: the merged cells {merged.coord} span the header or several columns. "
                "Unmerge them, and give each cell a value."
            )
        for _, cells in other_rows:
            cells[indices[0]] = value


def _read_merged_ranges(data: bytes) -> dict[str, list[CellRange]]:
    """Return the ranges by sheet. openpyxl omits them in read-only mode, and otherwise allocates each cell in them."""
    reader = ExcelReader(io.BytesIO(data), read_only=True)
    reader.read_manifest()
    reader.read_workbook()
    ranges: dict[str, list[CellRange]] = {}
    for sheet, relation in reader.parser.find_sheets():
        ranges[sheet.name] = []
        xml = reader.archive.read(relation.target) if relation.target in reader.valid_files else b""
        if b"mergeCell" not in xml:
            continue
        for _, element in iterparse(io.BytesIO(xml)):
            if element.tag.endswith("}mergeCell"):
                ranges[sheet.name].append(CellRange(element.attrib["ref"]))
            element.clear()
    return ranges


def _read_cells(path: Path, sheet: Any, formulas: Any) -> Iterator[Row]:
    # Some programs record a sheet's extent wrongly.
    sheet.reset_dimensions()
    formulas.reset_dimensions()
    for line, (cells, sources) in enumerate(zip(sheet.rows, formulas.rows), 1):
        for cell, source in zip(cells, sources):
            if cell.data_type == "e" or (source.data_type == "f" and cell.value is None and cell.data_type == "n"):
                raise InputError(
                    f"{path}:{line}: cell {source.coordinate} holds {cell.value or 'a formula with no saved result'}. "
                    "Correct it in a spreadsheet program, and save again."
                )
        yield line, [_format_value(cell.value, cell.number_format or "") for cell in cells]


def _format_value(value: object, number_format: str) -> str:
    """Return the stored `value` as text. `number_format` can pad it, but never rounds it."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            # Spreadsheets keep 15 significant digits.
            text = str(value) if isinstance(value, int) else f"{value:.15g}"
            if not (digits := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", number_format)):
                return text
            integer_digits, decimal_digits, percent = digits.groups("")
            number = Decimal(text) * (100 if percent else 1)
            integer, _, fraction = f"{abs(number).normalize():f}".partition(".")
            padded = f"{integer.zfill(len(integer_digits))}.{fraction.ljust(len(decimal_digits), '0')}"
            sign = "-" if number < 0 else ""
            return f"{sign}{padded.removesuffix('.')}{percent}"
        case time():
            precision = "seconds" if value.second or "s" in number_format else "minutes"
            if value.microsecond:
                precision = "milliseconds"
            time_text = value.isoformat(precision)
            return time_text if "hh" in number_format else time_text.removeprefix("0")
        case datetime():
            return str(value).removesuffix(" 00:00:00")
        case _:
            return str(value).strip()
