"""The figures of measures, each drawn from a tidy table. Call these functions inside `use_report_style()`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
lazy from sklearn.manifold import TSNE

from wuglab.analysis.measure_result import TimeSeries
from wuglab.analysis.plotting.style import (
    FIGURE_WIDTH,
    MAX_LINE_COUNT,
    PALETTE,
    add_legend,
    create_panels,
    get_colour,
    get_marker,
    wrap_label,
)
from wuglab.analysis.stats.survival import fit_kaplan_meier
from wuglab.protocols.models.filters import parse_label

MAX_PANEL_COUNT = 72
MAX_ROW_COUNT = 160
MAX_EMBEDDING_PANEL_COUNT = 6
MAX_ANNOTATION_COUNT = 100


@dataclass(frozen=True)
class WordEmbeddings:
    """One subject's word embeddings."""

    subject: int
    vectors: np.ndarray
    """Shape (word_count, embedding_size)."""
    classes: pd.Series
    """The class of each row of `vectors`, indexed by word."""


def _format_count_tick(value: float, _position: int) -> str:
    if value >= 1e6:
        return f"{value / 1e6:g}M"
    if value >= 1e3:
        return f"{value / 1e3:g}k"
    return f"{value:g}"


def _set_count_ticks(panel: Axes, tick_count: int = 4) -> None:
    panel.xaxis.set_major_locator(MaxNLocator(tick_count + 1, integer=True, steps=[1, 2, 5, 10]))
    panel.xaxis.set_major_formatter(FuncFormatter(_format_count_tick))


def set_axis_labels(figure: Figure, panels: list[Axes], x_label: str, y_label: str) -> None:
    """Label the axes of a single panel, or else of the whole `figure`."""
    if len(panels) == 1:
        panels[0].set(xlabel=x_label, ylabel=wrap_label(y_label, 40))
    else:
        figure.supxlabel(x_label, fontsize=9)
        figure.supylabel(wrap_label(y_label, 32), fontsize=9, multialignment="center")


def _join_labels(table: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Return each row's labels for `keys` as one string. A numeric label is prefixed with its key."""
    columns = [
        [f"{key} {label}" if isinstance(parse_label(label), float) else str(label) for label in table[key]]
        for key in keys
    ]
    return pd.Series([", ".join(row) for row in zip(*columns)] if keys else "", table.index, object)


def _assign_panel_and_colour_keys(
    table: pd.DataFrame, group_keys: list[str], by: list[str]
) -> tuple[list[str], list[str]]:
    """Return the keys that define panels and the keys that define colours, so that no colour is used twice."""
    if by and _join_labels(table, by).nunique() <= len(PALETTE):
        return group_keys, by
    if _join_labels(table, group_keys).nunique() <= len(PALETTE):
        return by, group_keys
    return [*group_keys, *by], []


def _add_layout_columns(table: pd.DataFrame, panel_keys: list[str], colour_keys: list[str]) -> pd.DataFrame:
    return table.assign(_panel=_join_labels(table, panel_keys), _line=_join_labels(table, colour_keys))


def create_small_multiples(labels: pd.Series) -> tuple[Figure, list[Axes], list[str]]:
    """Return a figure, and a panel and title for each distinct label, up to `MAX_PANEL_COUNT`."""
    titles = list(labels.unique())[:MAX_PANEL_COUNT]
    if len(titles) <= 9:
        figure, panels = create_panels(titles, max_column_count=3, row_height=2.3)
    elif len(titles) <= 36:
        figure, panels = create_panels(titles, max_column_count=6, row_height=1.15)
    else:
        figure, panels = create_panels(titles, max_column_count=8, row_height=0.95)
    _annotate_truncation(panels[-1], len(titles), labels.nunique())
    return figure, panels, titles


def _annotate_truncation(panel: Axes, shown_count: int, total_count: int) -> None:
    if shown_count < total_count:
        text = f"The first {shown_count} of {total_count}"
        panel.annotate(text, (1, 0), (0, -30), "axes fraction", "offset points", ha="right")


def _plot_mean_line(panel: Axes, means: pd.DataFrame, style_index: int, marker_size: float) -> None:
    """Draw the interval and the mean, which is dashed where a finished subject's last value is carried forward."""
    colour = get_colour(style_index)
    low = means["low"].fillna(means["estimate"]).to_numpy(float)
    high = means["high"].fillna(means["estimate"]).to_numpy(float)
    panel.fill_between(means["clock"].to_numpy(float), low, high, color=colour, alpha=0.13, lw=0)
    observed = means[means["held"] == 0]
    panel.plot(
        observed["clock"],
        observed["estimate"],
        color=colour,
        lw=1.6,
        marker=get_marker(style_index),
        markersize=marker_size,
        markevery=max(len(observed) // 6, 1),
    )
    carried_forward = means.iloc[max(len(observed) - 1, 0) :]
    panel.plot(carried_forward["clock"], carried_forward["estimate"], color=colour, lw=1.6, ls=(0, (2, 1.2)))


def plot_time_series(
    subject_values: pd.DataFrame, means: pd.DataFrame, group_keys: list[str], by: list[str], time_series: TimeSeries
) -> Figure:
    """Plot means over training with their intervals, above a thin line for each subject.

    Args:
        subject_values: `subject`, `clock`, `value` and the key columns.
        means: `clock`, `estimate`, `low`, `high`, `held` and the key columns.
        group_keys: The between-subject keys.
        by: The within-subject keys.
        time_series: Provides the axis labels, the chance level and the line style.
    """
    subject_values = subject_values.sort_values([*group_keys, *by, "clock"])
    panel_keys, colour_keys = _assign_panel_and_colour_keys(subject_values, group_keys, by)
    subject_values = _add_layout_columns(subject_values, panel_keys, colour_keys)
    means = _add_layout_columns(means, panel_keys, colour_keys)
    figure, panels, titles = create_small_multiples(subject_values["_panel"])
    line_names = list(subject_values["_line"].unique())
    is_dense = len(titles) > 9
    tick_count = 2 if is_dense else 3
    for panel, title in zip(panels, titles):
        for line_name, rows in subject_values[subject_values["_panel"] == title].groupby("_line"):
            style_index = line_names.index(line_name)
            for _, points in list(rows.groupby("subject"))[:MAX_LINE_COUNT]:
                panel.plot(
                    points["clock"],
                    points["value"],
                    color=get_colour(style_index),
                    lw=0.5,
                    alpha=0.3,
                    drawstyle="steps-post" if time_series.is_stepwise else "default",
                    marker="." if len(points) == 1 else None,
                )
            line_means = means[(means["_panel"] == title) & (means["_line"] == line_name)]
            _plot_mean_line(panel, line_means, style_index, marker_size=0 if is_dense else 3.5)
        if time_series.chance is not None:
            panel.axhline(time_series.chance, color="0.4", lw=0.8, ls=":")
        panel.set_xlim(0, max(subject_values["clock"].max(), 1) * 1.02)
        _set_count_ticks(panel, 6 if len(titles) == 1 else tick_count)
    set_axis_labels(figure, panels, time_series.clock_label, time_series.label)
    add_legend(figure, line_names)
    return figure


def _plot_subject_points(panel: Axes, cell: pd.DataFrame, y: int, colour: str) -> None:
    offsets = y + 0.12 + np.linspace(0, 0.22, len(cell))
    is_observed = cell["event"].to_numpy(bool) if "event" in cell else np.ones(len(cell), bool)
    panel.plot(cell["value"][is_observed], offsets[is_observed], "o", color=colour, ms=3, alpha=0.6, mew=0)
    panel.plot(cell["value"][~is_observed], offsets[~is_observed], ">", color=colour, ms=4, mfc="none")


def _limit_value_axis(panel: Axes, subject_values: pd.DataFrame, summary: pd.DataFrame) -> None:
    """Clip the x axis near the data. With two or three subjects, an interval can be many times the data's range."""
    values = np.append(subject_values["value"], summary["chance"])
    value_range = np.nanmax(values) - np.nanmin(values)
    if value_range:
        limits = np.append(summary[["low", "high"]].to_numpy(float), values)
        limits = np.clip(limits, np.nanmin(values) - 2 * value_range, np.nanmax(values) + 2 * value_range)
        panel.set_xlim(np.nanmin(limits) - value_range / 15, np.nanmax(limits) + value_range / 15)


def plot_estimates(
    parts: Sequence[tuple[str, pd.DataFrame, pd.DataFrame]], row_keys: list[str], colour_keys: list[str]
) -> Figure:
    """Plot a panel for each part and a row for each cell, with the subjects' values, the estimate and its interval.

    Args:
        parts: Each part's axis label, subject values (`value`, optionally `event`) and summary (`estimate`, `low`,
            `high`, `chance`).
        row_keys: The columns that define a row.
        colour_keys: The columns that define a colour.
    """
    all_row_names = list(dict.fromkeys(name for _, _, summary in parts for name in _join_labels(summary, row_keys)))
    row_names = all_row_names[:MAX_ROW_COUNT]
    row_labels = [wrap_label(name, 44) for name in row_names]
    row_height = (0.32 if len(row_names) <= 24 else 0.19) + 0.12 * max(label.count("\n") for label in row_labels)
    figure = Figure((FIGURE_WIDTH, 0.8 + row_height * len(row_names)), layout="constrained")
    panels = figure.subplots(1, len(parts), squeeze=False, sharey=True)[0]
    for panel, (label, subject_values, summary) in zip(panels, parts):
        colour_labels = _join_labels(summary, colour_keys)
        colour_names = list(dict.fromkeys(colour_labels))
        cells = dict(list(subject_values.dropna(subset="value").groupby(_join_labels(subject_values, row_keys))))
        for name, colour_name, row in zip(_join_labels(summary, row_keys), colour_labels, summary.to_dict("records")):
            if name not in row_names or name not in cells:
                continue
            y = row_names.index(name)
            colour = get_colour(colour_names.index(colour_name))
            _plot_subject_points(panel, cells[name], y, colour)
            panel.plot([row["low"], row["high"]], [y - 0.1] * 2, color=colour, lw=1.6)
            panel.plot(row["estimate"], y - 0.1, "D", color=colour, ms=5)
            if pd.notna(row.get("chance")):
                panel.plot([row["chance"]] * 2, [y - 0.5, y + 0.5], color="0.4", lw=0.8, ls=":")
        _limit_value_axis(panel, subject_values, summary)
        panel.set_xlabel(wrap_label(label, 72 // len(parts)))
        panel.xaxis.set_major_locator(MaxNLocator(7 if len(parts) == 1 else 4, steps=[1, 2, 5, 10]))
        panel.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.10g}".replace("-", "−")))
    _annotate_truncation(panels[-1], len(row_names), len(all_row_names))
    panels[0].set_yticks(range(len(row_names)), row_labels)
    panels[0].set_ylim(len(row_names) - 0.5, -0.5)
    return figure


def plot_survival_curves(subject_values: pd.DataFrame, group_keys: list[str], by: list[str], label: str) -> Figure:
    """Plot cumulative Kaplan-Meier curves, with a tick for each censored subject.

    Args:
        subject_values: `value`, `event` and the key columns.
        group_keys: The between-subject keys.
        by: The within-subject keys.
        label: The label of the time axis.
    """
    subject_values = subject_values.sort_values([*group_keys, *by])
    panel_keys, colour_keys = _assign_panel_and_colour_keys(subject_values, group_keys, by)
    subject_values = _add_layout_columns(subject_values, panel_keys, colour_keys)
    figure, panels, titles = create_small_multiples(subject_values["_panel"])
    line_names = list(subject_values["_line"].unique())
    for panel, title in zip(panels, titles):
        for line_name, rows in subject_values[subject_values["_panel"] == title].groupby("_line"):
            times = rows["value"].to_numpy(float)
            is_observed = rows["event"].to_numpy(bool)
            style_index = line_names.index(line_name)
            colour = get_colour(style_index)
            event_times, survival = fit_kaplan_meier(times, is_observed)
            x = np.array([0, *event_times])
            y = 1 - np.array([1, *survival])
            panel.step([*x, times.max()], [*y, y[-1]], where="post", color=colour, lw=1.5)
            panel.plot(x[1:], y[1:], get_marker(style_index), color=colour, ms=3.5)
            censored_times = times[~is_observed]
            panel.plot(censored_times, y[np.searchsorted(x, censored_times, "right") - 1], "|", color=colour, ms=10)
        panel.set(ylim=(-0.04, 1.04), xlim=(0, max(subject_values["value"].max(), 1) * 1.03))
        _set_count_ticks(panel, 6 if len(titles) == 1 else 3)
    set_axis_labels(figure, panels, label, "Share of subjects")
    add_legend(figure, line_names)
    return figure


def plot_curve_fits(table: pd.DataFrame, subject_conditions: Mapping[int, str], clock_label: str) -> Figure:
    """Plot each `subject`'s `accuracy` and `fitted` curve against `clock`, with a panel for each condition."""
    table = table.assign(condition=table["subject"].map(subject_conditions))
    figure, panels, titles = create_small_multiples(table["condition"])
    for panel, title in zip(panels, titles):
        subjects = list(table[table["condition"] == title].groupby("subject"))[:MAX_LINE_COUNT]
        for index, (_, rows) in enumerate(subjects):
            panel.plot(rows["clock"], rows["accuracy"], ".", color=get_colour(index), ms=2, alpha=0.5)
            panel.plot(rows["clock"], rows["fitted"], color=get_colour(index), lw=1)
        _set_count_ticks(panel)
    set_axis_labels(figure, panels, clock_label, "Accuracy")
    return figure


def plot_embeddings(embeddings_by_condition: Mapping[str, WordEmbeddings]) -> Figure:
    """Plot a t-SNE projection of one subject's word embeddings in each condition, coloured by class."""
    plotted = dict(list(embeddings_by_condition.items())[:MAX_EMBEDDING_PANEL_COUNT])
    titles = [f"{condition}, subject {embeddings.subject}" for condition, embeddings in plotted.items()]
    figure, panels = create_panels(titles, max_column_count=2, row_height=3.4, share_y_axis=False)
    class_names = list(dict.fromkeys(name for embeddings in plotted.values() for name in embeddings.classes))
    for panel, embeddings in zip(panels, plotted.values()):
        perplexity = min(30, max((len(embeddings.vectors) - 1) / 3, 1))
        projection = TSNE(perplexity=perplexity, metric="cosine", init="random", random_state=0)
        coordinates = projection.fit_transform(embeddings.vectors)
        for index, name in enumerate(class_names):
            is_member = (embeddings.classes == name).to_numpy()
            panel.plot(*coordinates[is_member].T, get_marker(index), color=get_colour(index), ms=4.5)
        for word, point in zip(embeddings.classes.index[:MAX_ANNOTATION_COUNT], coordinates):
            panel.annotate(
                wrap_label(word), point, xytext=(3, 2), textcoords="offset points", fontsize=5.5, color="0.25"
            )
        panel.set(xticks=[], yticks=[])
        panel.margins(0.1)
    add_legend(figure, class_names)
    return figure
