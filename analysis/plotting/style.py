"""The palette, panel layout and matplotlib style that all figures share."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil
from textwrap import fill, shorten
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
MARKERS = "osD^vPX*"
FIGURE_WIDTH = 7.2
MAX_LINE_COUNT = 40
STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "wuglab",
    "pdf.fonttype": 42,
}


@contextmanager
def use_report_style() -> Iterator[None]:
    """Apply the report's matplotlib settings inside a `with` block."""
    with rc_context(STYLE), warnings.catch_warnings():
        # The page shows SVG, whose text the browser sets in any script.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def get_colour(index: int) -> str:
    """Return the colour of series `index`. The palette repeats."""
    return PALETTE[index % len(PALETTE)]


def get_marker(index: int) -> str:
    """Return the marker of series `index`. The markers repeat."""
    return MARKERS[index % len(MARKERS)]


def wrap_label(text: Any, width: int = 28) -> str:
    """Wrap `text` to `width` characters a line, truncated to `3 * width` characters."""
    return fill(shorten(fill(str(text), width), 3 * width, placeholder="…"), width)


def create_panels(
    titles: Sequence[Any], max_column_count: int = 3, row_height: float = 2.3, share_y_axis: bool = True
) -> tuple[Figure, list[Axes]]:
    """Return a page-wide figure and a panel for each of `titles`. `row_height` is in inches."""
    column_count = 2 if len(titles) == 4 else min(max_column_count, len(titles))
    row_count = ceil(len(titles) / column_count)
    figure = Figure((FIGURE_WIDTH, 3.3 if len(titles) == 1 else row_height * row_count + 0.6), layout="constrained")
    panels = list(figure.subplots(row_count, column_count, squeeze=False, sharey=share_y_axis).flat)
    for unused_panel in panels[len(titles) :]:
        unused_panel.remove()
    for panel, title in zip(panels, titles):
        panel.set_title(wrap_label(title, 84 // column_count))
    return figure, panels[: len(titles)]


def add_legend(figure: Figure, names: Sequence[Any]) -> None:
    """Add a legend above `figure` for the series `names`, unless there is only one."""
    if len(names) > 1:
        handles = [
            Line2D([], [], color=get_colour(index), marker=get_marker(index), markersize=4)
            for index in range(len(names))
        ]
        labels = [wrap_label(name, 24) for name in names]
        figure.legend(handles, labels, loc="outside upper center", ncols=min(len(names), 4))
