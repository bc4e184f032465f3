"""A section whose figures are saved and whose tables are formatted, as the HTML and Markdown writers take it."""

from dataclasses import dataclass, field

from wuglab.analysis.report.table_layout import TableLayout


@dataclass(frozen=True)
class RenderedFigure:
    name: str
    """The stem of its files."""
    number: int
    caption: str
    svg: str
    """The image, encoded as base64."""


@dataclass
class RenderedSection:
    title: str
    paragraphs: list[str]
    is_exploratory: bool = False
    figures: list[RenderedFigure] = field(default_factory=list)
    tables: list[TableLayout] = field(default_factory=list)
    shows_frames: bool = False
