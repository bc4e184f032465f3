"""The return types of a measure function, from which summaries, verdicts, tables and figures are derived."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class SubjectValues:
    """One value for each subject and `by` cell."""

    table: pd.DataFrame
    """`subject`, the `by` columns and `value` (NaN where there is none). Optional: `chance`; `trials`; `responded`
    (the response rate); `event` (False where a time is censored); `note` (why there is no value)."""
    label: str
    """The axis label of the value, such as "Accuracy"."""
    by: list[str] = field(default_factory=list)
    bounds: tuple[float | None, float | None] = (None, None)
    """The limits of the scale. With both, a mean has the Korn-Graubard interval; with only a floor, a log link."""


@dataclass(frozen=True)
class TimeSeries:
    """A value over training."""

    table: pd.DataFrame
    """`subject`, the `by` columns, `clock` and `value`."""
    label: str
    clock_label: str
    """The axis label of `clock`."""
    by: list[str] = field(default_factory=list)
    chance: float | None = None
    bounds: tuple[float | None, float | None] = (None, None)
    is_stepwise: bool = False
    """Whether a value holds until the next, as a count does."""


@dataclass(frozen=True)
class FigureSpec:
    """A figure that is rendered only when a report calls `create_figure`."""

    caption: str
    create_figure: Callable[[], Figure]


@dataclass(frozen=True)
class MeasureResult:
    """The values, methods text, SQL, tables and figures of one measure."""

    parts: dict[str, SubjectValues]
    """One entry for each name in the settings model's `parts`."""
    method_text: str
    """A sentence or two for the methods section."""
    sql: str
    """A query on the log's views that returns the values, or the rows from which they are computed."""
    time_series: TimeSeries | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Further tables, by caption. A `subject` column gains the subject's condition."""
    figures: list[FigureSpec] = field(default_factory=list)
    """Figures in addition to the summary of each part and the time series, which every measure gets."""
    at: int | None = None
    """The resolved `at` key: the number of learning trials at which all subjects were measured, or None."""
