"""CSV in which a label such as `=1+1` stays text when a spreadsheet opens it."""

import csv
import re
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, TextIO

_FORMULA_PATTERN = re.compile(r"(?![-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z)(\s*[-=+@]|[\t\r])")


def write_csv(file: TextIO, rows: Iterable[Iterable[Any]]) -> None:
    """Write `rows` to `file`. Text that a spreadsheet would evaluate is prefixed with an apostrophe."""
    escaped_rows = (
        [f"'{cell}" if type(cell) is str and _FORMULA_PATTERN.match(cell) else cell for cell in row] for row in rows
    )
    # With lineterminator="\n", csv.writer would leave a carriage return unquoted, which would start a new row.
    line_writer: Any = SimpleNamespace(write=lambda line: file.write(f"{line[:-2]}\n"))
    csv.writer(line_writer).writerows(escaped_rows)
