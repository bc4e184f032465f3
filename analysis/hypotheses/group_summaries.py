"""Summarises subjects' values by group, at one time point or as a time series."""

import numpy as np
import pandas as pd

from wuglab.analysis.measure_result import TimeSeries
from wuglab.analysis.stats import inference, item_inference, survival
from wuglab.analysis.stats.contrasts import align_chance_levels, get_survival_arrays
from wuglab.analysis.stats.inference import Bounds
from wuglab.analysis.stats.result import InferenceResult
from wuglab.common.text_formatting import format_count
from wuglab.protocols.design_index import DesignIndex
from wuglab.protocols.pairing import can_pair

MAX_TIME_POINT_COUNT = 80


def summarise_cell(table: pd.DataFrame, bounds: Bounds, design_index: DesignIndex) -> InferenceResult:
    """Estimate one cell's mean and test it against chance. For times that may be censored, estimate the median."""
    is_frozen = item_inference.has_frozen_subjects(table)
    if "event" in table:
        table = item_inference.merge_frozen_replicates(table.assign(cell=0)) if is_frozen else table
        return survival.estimate_median(*get_survival_arrays(table))
    table, chance, bounds = align_chance_levels(table, bounds)
    if table["condition"].nunique() == 1 and not is_frozen and not item_inference.has_random_items(table):
        return inference.estimate_group_mean(table["value"].dropna().to_numpy(float), chance, bounds)
    return item_inference.estimate_weighted_contrast(
        table.assign(cell=0), [1], chance, can_pair(design_index, table["condition"].unique()), bounds
    )


def summarise_groups(table: pd.DataFrame, keys: list[str], bounds: Bounds, design_index: DesignIndex) -> pd.DataFrame:
    """Return the estimate, interval and test of each combination of `keys`, which are ordered categoricals."""
    rows = []
    for labels, cell in table.groupby(keys, observed=True):
        result = summarise_cell(cell, bounds, design_index).to_row()
        has_value = cell["value"].notna()
        row = {**dict(zip(keys, labels)), "subjects": item_inference.count_independent_subjects(cell[has_value])}
        row |= {name: result[name] for name in ("estimate", "low", "high")}
        deviation = np.nan if item_inference.has_frozen_subjects(cell) else cell["value"].std()
        row |= {"censored": int((~cell["event"].astype(bool)).sum())} if "event" in cell else {"sd": deviation}
        row |= {"chance": result["reference"], "test": result["test"] or None}
        row |= {name: result[name] if result["test"] else np.nan for name in ("statistic", "df", "p", "effect_size")}
        row |= {"responded": cell["responded"].mean()} if "responded" in cell else {}
        reasons = cell.loc[~has_value, "note"].value_counts().items() if "note" in cell else ()
        notes = [
            *(f"{format_count(count, 'subject')} had no value ({reason})." for reason, count in reasons),
            result["note"],
        ]
        rows.append(row | {"missing": int((~has_value).sum()), "note": " ".join(filter(None, notes)) or None})
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=[*keys, "subjects", "estimate", "low", "high", "note"])


def summarise_time_series(
    table: pd.DataFrame, keys: list[str], time_series: TimeSeries, completed_subjects: set[int]
) -> pd.DataFrame:
    """Return the mean at each time point for each combination of `keys`, over a constant set of subjects.

    The last value of each of `completed_subjects` is carried forward, and the column `held` counts those values.
    The series ends at the earliest final time of any other subject.
    """
    rows = []
    for labels, cell in table.groupby(keys, observed=True):
        series = {}
        for subject, subject_rows in cell.groupby("subject"):
            ordered = subject_rows.sort_values("clock")
            series[subject] = (ordered["clock"].to_numpy(float), ordered["value"].to_numpy(float))
        end_times = np.array([x[-1] for x, _ in series.values()])
        start = max(x[0] for x, _ in series.values())
        end = min(
            (x[-1] for subject, (x, _) in series.items() if subject not in completed_subjects), default=end_times.max()
        )
        grid = np.unique(cell["clock"].to_numpy(float))
        grid = grid[(grid >= start) & (grid <= end)]
        if len(grid) > MAX_TIME_POINT_COUNT or (time_series.is_stepwise and len(grid)):
            resampled_times = np.quantile(
                [start, end] if time_series.is_stepwise else grid, np.linspace(0, 1, MAX_TIME_POINT_COUNT)
            )
            grid = np.unique([*resampled_times, np.clip(end_times.min(), start, end)])
        values = np.array(
            [
                y[np.searchsorted(x, grid, "right") - 1] if time_series.is_stepwise else np.interp(grid, x, y)
                for x, y in series.values()
            ]
        )
        is_frozen = item_inference.has_frozen_subjects(cell)
        for time, column in zip(grid, values.T):
            independent_values = column.mean(keepdims=True) if is_frozen else column
            mean = inference.estimate_group_mean(independent_values, bounds=time_series.bounds)
            numbers = {
                "estimate": mean.estimate,
                "low": mean.low,
                "high": mean.high,
                "held": int(np.sum(end_times < time)),
            }
            rows.append({**dict(zip(keys, labels)), "clock": time, "subjects": len(series), **numbers})
    return pd.DataFrame(rows, columns=[*keys, "clock", "subjects", "estimate", "low", "high", "held"])
