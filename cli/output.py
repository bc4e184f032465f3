"""Prints rows as a table, CSV or JSON, and formats estimates, durations and sizes."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from math import floor, isfinite, isnan, log10
from typing import Any

from rich.cells import cell_len
lazy from rich.filesize import decimal

from wuglab.api import write_csv

type Rows = Iterator[tuple[Any, ...]]
"""The column names, and then each row."""

_MEASURED_ROW_COUNT = 1000  # rows that determine a table's column widths; the rest are streamed
_MAX_RULE_WIDTH = 60
_CONTROL_ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}
_DURATION_UNITS = {"days": 86400, "hours": 3600, "minutes": 60}


def _encode_bytes(value: Any) -> Any:
    return value.hex() if isinstance(value, bytes) else value


def _format_cell(value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, float):
        return str(_encode_bytes(value)).translate(_CONTROL_ESCAPES)
    if isnan(value):
        return ""
    return f"{value:.10g}" if value.is_integer() or abs(value) > 1e5 else f"{value:.6g}"


def _print_rows_as_table(rows: Rows) -> None:
    lines = (list(map(_format_cell, row)) for row in rows)
    head = list(islice(lines, _MEASURED_ROW_COUNT))
    widths = [max(map(cell_len, column)) for column in zip(*head)]
    rule = ["-" * min(width, _MAX_RULE_WIDTH) for width in widths]
    for line in chain(head[:1], [rule], head[1:], lines):
        print("  ".join(text + " " * (width - cell_len(text)) for text, width in zip(line, widths)).rstrip())


def _print_rows_as_csv(rows: Rows) -> None:
    write_csv(sys.stdout, (map(_encode_bytes, row) for row in rows))


def _print_rows_as_json(rows: Rows) -> None:
    names: list[str] = []
    for name in next(rows):
        names.append(f"{name}:{len(names) + 1}" if name in names else name)
    print("[", end="")
    separator = "\n"
    for row in rows:
        record = dict(zip(names, map(_encode_json_value, row)))
        print(separator + json.dumps(record, ensure_ascii=False), end="")
        separator = ",\n"
    print("\n]")


def _encode_json_value(value: Any) -> Any:
    return str(value) if isinstance(value, float) and not isfinite(value) else _encode_bytes(value)


ROW_PRINTERS = {"table": _print_rows_as_table, "csv": _print_rows_as_csv, "json": _print_rows_as_json}


def print_table(records: Sequence[Mapping[Any, Any]]) -> None:
    """Print records that have the same keys, with those keys as the header."""
    if records:
        _print_rows_as_table(iter([tuple(records[0]), *(tuple(record.values()) for record in records)]))


def format_estimate(prediction: Mapping[Any, Any]) -> str:
    """Format a prediction's estimate and interval to follow its claim. A prediction with no estimate gives ""."""
    estimate = prediction["estimate"]
    if not isfinite(estimate):
        return ""
    width = prediction["high"] - prediction["low"]
    if not (isfinite(width) and width > 0):
        width = abs(estimate) or 1
    decimals = max(0, 2 - floor(log10(width)))
    limits = [f"{prediction[key]:,.{decimals}f}" if isfinite(prediction[key]) else "open" for key in ("low", "high")]
    interval = "" if limits == ["open", "open"] else f", 95% CI [{', '.join(limits)}]"
    return f": {estimate:,.{decimals}f}{interval}"


def format_duration(seconds: float) -> str:
    """Format a duration in the largest unit of which it has at least two."""
    for unit, unit_seconds in _DURATION_UNITS.items():
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:,.0f} {unit}"
    return f"{max(2, seconds):,.0f} seconds"


def format_byte_count(count: float) -> str:
    return decimal(int(count), precision=0)
