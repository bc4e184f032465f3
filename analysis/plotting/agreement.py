"""The figure of subjects' agreement with reference subjects."""

import pandas as pd
from matplotlib.figure import Figure

from wuglab.analysis.plotting.style import add_legend, create_panels, get_colour, get_marker


def plot_agreement(points: pd.DataFrame, ceilings: pd.Series, label: str, mean_label: str) -> Figure:
    """Plot each subject's agreement against its own mean response.

    Args:
        points: `group`, `own_mean` and `value` for each subject.
        ceilings: The noise ceiling of each group of reference subjects, indexed by group.
        label: The axis label of `value`.
        mean_label: The axis label of `own_mean`.
    """
    figure, (panel,) = create_panels([""])
    groups = list(points.groupby("group", sort=False, observed=True))
    for index, (name, rows) in enumerate(groups):
        colour = get_colour(index)
        panel.plot(rows["own_mean"], rows["value"], get_marker(index), color=colour, markersize=5, alpha=0.8)
        if name in ceilings.index:
            panel.axhline(ceilings[name], color=colour, linestyle="--", linewidth=1)
    panel.axhline(0, color="grey", linestyle=":", linewidth=1)
    panel.set(xlabel=mean_label, ylabel=label)
    add_legend(figure, [name for name, _ in groups])
    return figure
