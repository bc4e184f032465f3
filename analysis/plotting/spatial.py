"""Figures of ratings: templates side by side, and ρ against loss."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from wuglab.analysis.plotting.style import FIGURE_WIDTH, MAX_LINE_COUNT, get_colour, wrap_label

MAX_CONDITION_COUNT = 6


def plot_templates(
    phrases: pd.DataFrame, predicted: np.ndarray, expected: np.ndarray, cells: np.ndarray, is_marked: np.ndarray
) -> Figure:
    """Plot a column for each phrase, with its predicted template above its true template.

    Args:
        phrases: `phrase`, `status` and `value` (ρ) for each column.
        predicted: The subject's ratings, shape (phrase_count, cell_count).
        expected: The true templates, shape (phrase_count, cell_count).
        cells: The row and column of each cell, shape (cell_count, 2).
        is_marked: The cells to mark with a dot, shape (cell_count,).
    """
    column_count = max(len(phrases), 6)
    coordinates = cells - cells.min(axis=0)
    figure = Figure((FIGURE_WIDTH, 0.75 + 1.9 * FIGURE_WIDTH / column_count), layout="constrained")
    axes = figure.subplots(2, column_count)
    for panel in axes[:, len(phrases) :].flat:
        panel.set_axis_off()
    for column, (phrase, status, rho) in enumerate(phrases[["phrase", "status", "value"]].to_numpy()):
        for panel, values in zip(axes[:, column], (predicted[column], expected[column])):
            grid = np.full(coordinates.max(axis=0) + 1, np.nan)
            grid[*coordinates.T] = values
            panel.imshow(grid, cmap="viridis", interpolation="none")
            rows, columns = coordinates[is_marked].T
            panel.plot(columns, rows, "o", ms=2.5, mfc="white", mec="black", mew=0.4, scalex=False, scaley=False)
            panel.set(xticks=[], yticks=[], frame_on=False)
        axes[0, column].set_title(wrap_label(phrase, 120 // column_count), fontsize=7)
        rho_label = "no ρ" if np.isnan(rho) else f"ρ = {rho:.2f}".replace("-", "−")
        axes[1, column].set_xlabel(f"{status.replace('_', ' ')}\n{rho_label}", fontsize=7)
    axes[0, 0].set_ylabel("Predicted")
    axes[1, 0].set_ylabel("True")
    return figure


def plot_fit_against_loss(table: pd.DataFrame) -> Figure:
    """Plot a row for each condition: losses by epoch, ρ by epoch, and ρ against the training loss.

    Args:
        table: `subject`, `condition`, `trained_at`, `training_loss`, `validation_loss` and `value` (ρ).
    """
    conditions = list(table.groupby("condition", sort=False))[:MAX_CONDITION_COUNT]
    figure = Figure((FIGURE_WIDTH, 0.3 + 2.2 * len(conditions)), layout="constrained")
    for panels, (name, rows) in zip(figure.subplots(len(conditions), 3, squeeze=False), conditions):
        loss_panel, rho_panel, comparison_panel = panels
        rows = rows.drop(columns="condition")
        lines = [(points, {"lw": 0.5, "alpha": 0.3}) for _, points in rows.groupby("subject")][:MAX_LINE_COUNT]
        lines.append((rows.groupby("trained_at", as_index=False).mean(), {"lw": 1.6}))
        for points, style in lines:
            probed = points.dropna(subset="value")
            loss_panel.plot(points["trained_at"], points["training_loss"], color=get_colour(0), **style)
            loss_panel.plot(points["trained_at"], points["validation_loss"], color=get_colour(1), ls="--", **style)
            rho_panel.plot(probed["trained_at"], probed["value"], color=get_colour(2), **style)
            comparison_panel.plot(probed["training_loss"], probed["value"], color=get_colour(2), **style)
        loss_panel.legend(loss_panel.lines[-2:], ["training", "validation"])
        loss_panel.set(xlabel="Epochs", ylabel="Loss")
        rho_panel.set(xlabel="Epochs", ylabel="Mean ρ", title=wrap_label(name) if len(conditions) > 1 else "")
        comparison_panel.set(xlabel="Training loss", ylabel="Mean ρ")
        comparison_panel.invert_xaxis()
    return figure
