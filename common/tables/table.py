"""A table that has been read: its cells, their locations and their numeric values."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wuglab.common.errors import InputError

NUMBER_PATTERN = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_AMBIGUOUS_THOUSANDS_PATTERN = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_ASCII_PUNCTUATION = str.maketrans("−－．", "--.")


class Cell(str):
    """A cell's text with its source location, for errors that are detected when the value is used."""

    __slots__ = ("column", "line")
    column: str
    line: str

    @classmethod
    def from_location(cls, text: str, line: str, column: str) -> Cell:
        cell = cls(text)
        cell.line = line
        cell.column = column
        return cell


def describe_cell_origin(text: str) -> str:
    """Return a space and a sentence that locates `text` in its table, or "" if it is not a Cell."""
    if not isinstance(text, Cell):
        return ""
    return f" It comes from {text.line}, column {text.column}{'' if text else ', which is empty'}."


@dataclass(frozen=True)
class Table:
    """`columns` are in lower case, with underscores for spaces. `line_numbers[i]` is the line of `rows[i]`."""

    path: Path
    columns: list[str]
    rows: list[dict[str, str]]
    line_numbers: list[int]

    def get_located_rows(self) -> list[dict[str, str]]:
        """Return `rows` with each value as a Cell."""
        lines = (f"{self.path}:{line}" for line in self.line_numbers)
        return [
            {key: Cell.from_location(text, line, key) for key, text in row.items()}
            for row, line in zip(self.rows, lines)
        ]

    def parse_number(self, index: int, column: str) -> float:
        """Parse the cell in row `index` and `column` as a number with a decimal point or a decimal comma."""
        cell_text = self.rows[index][column]
        location = f"{self.path}:{self.line_numbers[index]}: {column}"
        text = cell_text.translate(_ASCII_PUNCTUATION)
        if not NUMBER_PATTERN.fullmatch(text) or not math.isfinite(value := float(normalise_decimal_separator(text))):
            problem = f'"{cell_text:.40}" is not a number' if cell_text else "the cell is empty"
            raise InputError(f"{location}: {problem}. Write a number, such as 3 or 0.5.")
        if _AMBIGUOUS_THOUSANDS_PATTERN.fullmatch(text) and ("," in text) != (column in self._decimal_comma_columns):
            integer_text = re.sub("[.,]", "", text)
            remedy = f"Write {integer_text} or {text}0."
            raise InputError(f'{location}: "{cell_text}" could be {integer_text} or {value:g}. {remedy}')
        return value

    @cached_property
    def _decimal_comma_columns(self) -> set[str]:
        """The columns that have a number with an unambiguous decimal comma."""
        return {
            column
            for row in self.rows
            for column, text in row.items()
            if "," in text and NUMBER_PATTERN.fullmatch(text) and not _AMBIGUOUS_THOUSANDS_PATTERN.fullmatch(text)
        }


def normalise_decimal_separator(text: str) -> str:
    """Replace the decimal comma of a number by a point. Other text is returned unchanged."""
    return text.replace(",", ".") if "," in text and NUMBER_PATTERN.fullmatch(text) else text
