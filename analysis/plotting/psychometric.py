"""The figure of psychometric functions. Call it inside `use_report_style()`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from wuglab.analysis.plotting.figures import create_small_multiples, set_axis_labels
from wuglab.analysis.plotting.style import MAX_LINE_COUNT, get_colour


@dataclass(frozen=True)
class PsychometricCurve:
    """One subject's data, of shape (levels,), and fitted function, of shape (points,), in one panel."""

    panel_title: str
    levels: np.ndarray
    proportions: np.ndarray
    response_counts: np.ndarray
    curve_levels: np.ndarray
    curve_proportions: np.ndarray
    """NaN if there is no fit."""


def plot_psychometric_curves(
    curves: Sequence[PsychometricCurve], level_label: str, proportion_label: str, is_logarithmic: bool
) -> Figure:
    """Plot each of `curves` in the panel of its title. `is_logarithmic` applies to the axis of the levels."""
    figure, panels, titles = create_small_multiples(pd.Series([curve.panel_title for curve in curves]))
    max_response_count = max(curve.response_counts.max() for curve in curves)
    for panel, title in zip(panels, titles):
        panel_curves = [curve for curve in curves if curve.panel_title == title]
        for index, curve in enumerate(panel_curves[:MAX_LINE_COUNT]):
            areas = 2 + 18 * curve.response_counts / max_response_count
            panel.scatter(curve.levels, curve.proportions, areas, get_colour(index), alpha=0.5, linewidths=0)
            panel.plot(curve.curve_levels, curve.curve_proportions, color=get_colour(index), lw=1)
        panel.set(xscale="log" if is_logarithmic else "linear", ylim=(-0.03, 1.03))
    set_axis_labels(figure, panels, level_label, proportion_label)
    return figure
