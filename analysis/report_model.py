"""The data model of a report: a page of chapters, sections, tables and figures."""

from dataclasses import dataclass, field

import pandas as pd

from wuglab.analysis.data.display_names import DisplayNames
from wuglab.analysis.measure_result import FigureSpec
from wuglab.analysis.stats.influence import FROZEN_COLUMN, INFLUENCE_COLUMN


@dataclass(frozen=True)
class ReportTable:
    name: str
    """The table's key in results.json, and the stem of its CSV file."""
    caption: str
    rows: pd.DataFrame
    sql: str = ""
    is_expanded: bool = True
    """If false, the table is collapsed on screen and omitted in print."""
    has_unit_scale: bool = False
    """Whether its estimates cannot exceed 1 in magnitude, so that they are printed without a leading zero."""

    def __post_init__(self) -> None:
        if internal_columns := [name for name in (INFLUENCE_COLUMN, FROZEN_COLUMN) if name in self.rows]:
            object.__setattr__(self, "rows", self.rows.drop(columns=internal_columns))


@dataclass
class ReportSection:
    title: str
    paragraphs: list[str] = field(default_factory=list)
    figures: dict[str, FigureSpec] = field(default_factory=dict)
    """Keyed by file stem."""
    tables: list[ReportTable] = field(default_factory=list)
    is_exploratory: bool = False
    shows_frames: bool = False
    """Whether the page's sample frames follow the paragraphs."""
    measure_figures: dict[str, str] = field(default_factory=dict)
    """The key in `figures` to show beside a prediction, by the prediction's `measure`."""


@dataclass(frozen=True)
class SampleFrame:
    png: str
    """The image, encoded as base64."""
    instruction: str
    caption: str


@dataclass
class ReportPage:
    title: str
    question: str
    subtitle: str
    """A line under the title."""
    cautions: list[str]
    predictions: pd.DataFrame
    frames: list[SampleFrame]
    chapters: dict[str, list[ReportSection]]
    display_names: DisplayNames | None = None
    """Applied to the tables on the page. The CSV and JSON files keep the protocol's names."""
