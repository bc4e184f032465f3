"""The `attention` measure: how a subject distributes attention over the layers of its visual encoder."""

from collections.abc import Iterator

import pandas as pd

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measure_result import MeasureResult, SubjectValues
from wuglab.analysis.measures.recordings import (
    build_recording_query,
    is_block_key,
    iterate_last_recordings,
    select_items,
)
from wuglab.protocols.models.measures import Attention


def compute_layer_attention(log: StudyLog, measure: Attention) -> MeasureResult:
    """Return the parts `share` and `density` for each layer, and `depth` over all layers."""
    by = [key for key in measure.by if key != "layer"]
    columns = ["subject", *by, "layer", "value", "chance"]
    cell_tables = list(_iterate_cell_tables(log, measure, by))
    proportions = pd.concat(cell_tables, ignore_index=True)[columns] if cell_tables else pd.DataFrame(columns=columns)
    densities = proportions.assign(value=proportions["value"] / proportions["chance"], chance=1.0)
    weighted = densities.assign(moment=densities["layer"] * densities["value"])
    sums = weighted.groupby(["subject", *by]).agg(
        moment=("moment", "sum"), mass=("value", "sum"), chance=("layer", "mean")
    )
    depths = sums.assign(value=sums["moment"] / sums["mass"])[["value", "chance"]].reset_index()
    if layer_filter := measure.where.get("layer"):
        mask = [layer_filter.matches(layer) for layer in proportions["layer"]]
        proportions = proportions.loc[mask]
        densities = densities.loc[mask]
    parts = {
        "share": SubjectValues(proportions, "Share of attention", [*by, "layer"], (0, 1)),
        "density": SubjectValues(densities, "Attention per location (1 = even)", [*by, "layer"], (0, None)),
        "depth": SubjectValues(depths, "Mean layer attended, per location", by),
    }
    method_text = (
        "Each layer's share of attention was averaged over instructions. Layers differ in size, so it was compared "
        "with the layer's share of all locations: density is their ratio, and depth the mean layer by density."
    )
    return MeasureResult(parts, method_text, build_recording_query(log, measure, ["attention", "locations"]))


def _iterate_cell_tables(log: StudyLog, measure: Attention, by: list[str]) -> Iterator[pd.DataFrame]:
    """Yield, for each subject and cell, every layer's proportion of attention (`value`) and of locations (`chance`)."""
    filters = log.design_index.get_within_subject_filters(measure.where)
    for recording in iterate_last_recordings(log, measure):
        history = recording.history
        location_counts = recording.rows[recording.rows["name"] == "locations"].set_index("part")["value"]
        attention = recording.get_vectors("attention")[location_counts.index]
        item_filters = {key: filters[key] for key in filters if key != "layer" and not is_block_key(history, key)}
        item_keys = [key for key in by if key not in recording.cell]
        items = select_items(history, ["instruction", *item_keys], item_filters).drop_duplicates().dropna()
        items = items[items["instruction"].isin(attention.index)]
        if items.empty:
            continue
        for labels, cell_items in items.groupby(item_keys) if item_keys else [((), items)]:
            layers = {
                "layer": location_counts.index + 1,
                "value": attention.loc[cell_items["instruction"]].mean(),
                "chance": location_counts / location_counts.sum(),
            }
            yield pd.DataFrame({"subject": history.subject, **recording.cell, **dict(zip(item_keys, labels)), **layers})
