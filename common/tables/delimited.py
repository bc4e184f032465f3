"""Splits CSV and TSV text into rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from wuglab.common.errors import InputError
from wuglab.common.tables.headers import HEADER_SEARCH_ROW_COUNT, Row, collect_rows, find_header, find_row_with_columns


def read_delimited(path: Path, data: bytes, required_columns: Sequence[str]) -> list[Row]:
    """Return the non-blank rows of the CSV or TSV `data`, with the separator that yields `required_columns`."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: the file is not UTF-8 text. Save it as CSV UTF-8 or as .xlsx.") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"{path}:{line}: the file is not UTF-8 text (it holds a zero byte). Save it as CSV UTF-8 or as .xlsx."
        )
    if declaration := re.match(r'"?sep=([^\r\n"])"?[^\w\r\n]*(?=[\r\n]|$)', text, re.IGNORECASE):
        return collect_rows(path, _split_rows(path, text[declaration.end() :], declaration[1]))
    return collect_rows(path, _split_rows(path, text, _detect_separator(path, text, required_columns)))


def _split_rows(path: Path, text: str, separator: str, *, strict: bool = True) -> Iterator[Row]:
    # Strict csv parsing rejects a space after a closing quote, so a NUL sentinel detects unclosed quotes instead.
    reader = csv.reader(io.StringIO(text + "\n\0", newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith("\0"):
                if strict and cells != ["\0"]:
                    raise InputError(f"{path}:{line}: a quotation mark is never closed. Close it or remove it.")
                return
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}:{line}: {error}. Look for a quotation mark that is never closed.") from error


def _detect_separator(path: Path, text: str, required_columns: Sequence[str]) -> str:
    """Return the separator that yields `required_columns` and the most equal-width rows; U+001F for one column."""
    scores = {}
    for separator in "\t;,":
        leading_rows = list(
            islice(
                (row for row in _split_rows(path, text, separator, strict=False) if any(row[1])),
                HEADER_SEARCH_ROW_COUNT,
            )
        )
        if not leading_rows:
            return separator
        start = find_row_with_columns(leading_rows, required_columns)
        header, *body = (
            cells
            for _, cells in leading_rows[find_header(leading_rows, required_columns) if start is None else start :]
        )
        widths = Counter(len(cells) for cells in (header, *body) if len(cells) > 1)
        # Under a single heading, a few cells that contain the separator do not imply more columns.
        is_split = len(header) > 1 and (
            len(leading_rows[0][1]) > 1 or start is not None or 2 * widths.total() > len(leading_rows)
        )
        # A fraction, not a count: the wrong separator splits quoted multi-line cells into additional rows.
        scores[separator] = (start is not None, max(widths.values()) / len(leading_rows) if is_split else 0)
    best_separator = max(scores, key=scores.__getitem__)
    return best_separator if scores[best_separator][1] else "\x1f"
