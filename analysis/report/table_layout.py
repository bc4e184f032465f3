"""Formats a table's headings and cells for the HTML page."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wuglab.analysis.formatting import count_decimals, format_estimate, format_interval, format_number, format_p_value
from wuglab.analysis.report_model import ReportTable

MAX_EXPANDED_ROW_COUNT = 1000
MAX_COLLAPSED_ROW_COUNT = 300
"""The row limits of the page. The CSV file has all rows."""
_ESTIMATE_COLUMNS = ("estimate", "reference", "chance", "published", "sd")
_HEADINGS = {"low": "95% CI", "sd": "SD", "p_holm": "Holm-adjusted p"}


class TableCell(NamedTuple):
    text: str
    is_numeric: bool


@dataclass(frozen=True)
class TableLayout:
    """The variables of one table in the template."""

    name: str
    number: int
    caption: str
    sql: str
    is_expanded: bool
    headings: list[TableCell]
    rows: list[tuple[TableCell, ...]]
    notes: list[str]
    """Footnotes, which the column `note` refers to by number."""
    omitted_row_count: int


def create_table_layout(table: ReportTable, rows: pd.DataFrame, name: str, number: int) -> TableLayout:
    """Format `rows`, the normalised rows of `table`, omitting empty columns. `name` is the stem of its CSV file."""
    visible = rows.head(MAX_EXPANDED_ROW_COUNT if table.is_expanded else MAX_COLLAPSED_ROW_COUNT)
    values_by_column = {column: values.tolist() for column, values in visible.items()}
    notes = list(dict.fromkeys(note for note in values_by_column.get("note", []) if not _is_empty(note)))
    # Each row's low, high and reference set the precision of its numbers on the measure's scale.
    limit_columns = [
        values_by_column.get(column, [None] * len(visible))
        for column in ("low", "high", "reference" if "reference" in visible else "chance")
    ]
    limits = [[value if isinstance(value, int | float) else np.nan for value in row] for row in zip(*limit_columns)]
    headings = []
    columns = []
    for column, dtype in zip(visible.columns, visible.dtypes):
        values = values_by_column[column]
        if all(map(_is_empty, values)) or column == "high" or (column == "missing" and not any(values)):
            continue
        is_numeric = column in ("note", "low") or dtype.kind in "fiu"
        if column == "note":
            texts = ["" if _is_empty(note) else str(notes.index(note) + 1) for note in values]
        elif column == "low":
            texts = [format_interval(low, high, reference, table.has_unit_scale) for low, high, reference in limits]
        elif column in _ESTIMATE_COLUMNS and "low" in visible and dtype.kind == "f":
            texts = [
                "" if pd.isna(value) else format_estimate(value, low, high, reference, table.has_unit_scale)
                for value, (low, high, reference) in zip(values, limits)
            ]
        elif is_numeric:
            texts = _format_numeric_column(column, values)
        else:
            texts = ["" if pd.isna(value) else _format_label(value) for value in values]
        headings.append(TableCell(_HEADINGS.get(column) or column.replace("_", " "), is_numeric))
        columns.append([TableCell(text, is_numeric) for text in texts])
    return TableLayout(
        name=name,
        number=number,
        caption=table.caption,
        sql=table.sql,
        is_expanded=table.is_expanded,
        headings=headings,
        rows=list(zip(*columns)),
        notes=notes,
        omitted_row_count=len(rows) - len(visible),
    )


def _is_empty(value: Any) -> bool:
    return pd.isna(value) is True or value == ""


def _format_label(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value)


def _format_numeric_column(column: str, values: list[float]) -> list[str]:
    numbers = [value for value in values if not pd.isna(value)]
    is_integral = all(number % 1 == 0 for number in numbers)
    min_decimals = 0
    if column == "value" and not is_integral and not np.isclose(min(numbers), max(numbers), 1e-9):
        min_decimals = count_decimals(min(numbers), max(numbers))

    def format_value(value: float) -> str:
        if column in ("p", "p_holm"):
            return format_p_value(value).removeprefix("= ")
        if column in ("effect_size", "statistic"):
            return f"{value:z,.2f}".replace("-", "−")
        if column in ("subject", "seed", "block"):
            return str(int(value))
        if is_integral and column not in ("estimate", "value"):
            return f"{value:,.0f}".replace("-", "−")
        return format_number(value, min_decimals)

    return ["" if pd.isna(value) else format_value(value) for value in values]
