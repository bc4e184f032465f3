"""Conversions between the two representations of a column: numbers and labels."""

import json
from typing import Any

import numpy as np
import pandas as pd

from wuglab.protocols.models.filters import parse_label

Column = np.ndarray | pd.Categorical
"""Numbers, with NaN for a missing value; or labels."""


def format_label(value: Any) -> str | None:
    """Return the printed form of a tag's or a column's value. None stays None."""
    if isinstance(value, str) or value is None:
        return value
    number = parse_label(value) if isinstance(value, int | float | np.number) else json.dumps(value)
    return f"{number:.12g}" if isinstance(number, int | float) else number


def to_float_array(column: Column) -> np.ndarray:
    """Return `column` as floats of the same shape, with NaN where a label is not a number."""
    if isinstance(column, np.ndarray):
        return column.astype(float)
    values = [value if isinstance(value, float) else np.nan for value in map(parse_label, column.categories)]
    return np.array([*values, np.nan])[column.codes]


def to_categorical(column: Column) -> pd.Categorical:
    """Return `column` as labels. The categories of a numeric column are in ascending numeric order."""
    if isinstance(column, pd.Categorical):
        return column
    codes, values = pd.factorize(column, sort=True)
    return pd.Categorical.from_codes(codes, pd.Index([format_label(value) for value in values]))
