"""Tests that treat items as random: alone for frozen models, and with subjects by Clark's (1973) min F′.

For a contrast, min F′ = F1 F2 / (F1 + F2) is the square of the estimate over the root of the summed by-subject and
by-item variances, and Clark's degrees of freedom are Satterthwaite's. Each random source is therefore arranged as one
more independent group for Welch's t, which also gives the interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from wuglab.analysis.stats import contrasts, inference
from wuglab.analysis.stats.bounded_means import apply_korn_graubard
from wuglab.analysis.stats.inference import Bounds
from wuglab.analysis.stats.influence import FROZEN_COLUMN, INFLUENCE_COLUMN, Influence
from wuglab.analysis.stats.result import InferenceMethod, InferenceResult

_FROZEN_NOTE = "The replicates of a frozen model count as one subject."
_TOO_FEW_UNITS_NOTE = "There are too few items or independent subjects for an interval over both."


@dataclass(frozen=True)
class _RandomSources:
    """Independent groups of shape (units, cells), whose means add up to the cells' means."""

    item_groups: list[np.ndarray]
    subject_groups: list[np.ndarray]
    subject_count: int
    max_df: float

    @property
    def groups(self) -> list[np.ndarray]:
        return self.item_groups + self.subject_groups

    @property
    def has_enough_units(self) -> bool:
        return all(len(group) > 1 and np.isfinite(group).all() for group in self.groups)

    def label_result(self, result: InferenceResult) -> InferenceResult:
        """Return `result` with the counts, and a note that names what it generalises over."""
        item_count = sum(map(len, self.item_groups))
        if not self.has_enough_units:
            note = _TOO_FEW_UNITS_NOTE if self.subject_groups else "An interval over items needs two items."
        elif self.subject_groups:
            note = f"Inference is over subjects and {item_count:,} items (min F′)."
        else:
            note = f"Inference is over {item_count:,} items, and applies only to the frozen models tested."
        if np.isnan(result.low) and result.test is not InferenceMethod.F and self.has_enough_units:
            note += " The values do not vary, so there is no interval."
        return replace(result, n=self.subject_count, item_count=item_count, note=note, effect="", effect_size=np.nan)


def _get_frozen_mask(table: pd.DataFrame) -> pd.Series:
    return table[FROZEN_COLUMN].eq(True) if FROZEN_COLUMN in table else pd.Series(False, table.index)


def has_frozen_subjects(table: pd.DataFrame) -> bool:
    """Return whether any row of the per-subject `table` belongs to a frozen model."""
    return bool(_get_frozen_mask(table).any())


def has_random_items(table: pd.DataFrame) -> bool:
    """Return whether every value in `table` has an influence, and either its measure or a frozen model requires it."""
    if INFLUENCE_COLUMN not in table:
        return False
    rows = table.dropna(subset="value")
    influences = rows[INFLUENCE_COLUMN]
    if rows.empty or influences.isna().any():
        return False
    return has_frozen_subjects(rows) or any(influence.is_required for influence in influences)


def describe_units(table: pd.DataFrame) -> str:
    """Return what the intervals of the per-subject `table` generalise over, for a caption."""
    rows = table.dropna(subset="value")
    if INFLUENCE_COLUMN in rows:
        rows = rows.dropna(subset=INFLUENCE_COLUMN)
    if not has_random_items(rows):
        return "subjects"
    influences: list[Influence] = rows[INFLUENCE_COLUMN].tolist()
    if _get_frozen_mask(rows).all() and all(influence.by_reference is None for influence in influences):
        return "items"
    if any(influence.is_required for influence in influences):
        return "subjects and items"
    return "subjects, or across items for a frozen model"


def count_independent_subjects(table: pd.DataFrame) -> int:
    """Return the number of subjects in `table`, with the replicates of each frozen model counted once."""
    is_frozen = _get_frozen_mask(table)
    return table.loc[is_frozen, "condition"].nunique() + table.loc[~is_frozen, "subject"].nunique()


def merge_frozen_replicates(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with one row, holding their mean, for the replicates of a frozen model in each `cell`."""
    table = table.reset_index(drop=True)
    is_frozen = _get_frozen_mask(table)
    groups = table[is_frozen].dropna(subset="value").groupby(["condition", "cell"], observed=True)
    merged = groups.head(1).assign(value=groups["value"].transform("mean"), replicate=0)
    if "event" in table:
        merged["event"] = groups["event"].transform("all")
    return pd.concat([table[~is_frozen], merged], ignore_index=True)


def _group_units(rows: pd.DataFrame, terms: list[pd.Series | None], cell_count: int) -> list[np.ndarray]:
    """Return centred pseudo-values, shape (units, cells), for each set of cells and conditions that share units."""
    parts = [
        pd.DataFrame({"unit": series.index, "node": node, "cell": cell, "term": weight * series.to_numpy()})
        for series, node, cell, weight in zip(terms, rows["node"], rows["cell"], rows["weight"])
        if series is not None
    ]
    if not parts:
        return []
    stacked = pd.concat(parts, ignore_index=True)
    unit_codes, units = pd.factorize(stacked["unit"])
    unit_terms = np.zeros((len(units), cell_count))
    np.add.at(unit_terms, (unit_codes, stacked["cell"].to_numpy(int)), stacked["term"].to_numpy())
    membership = np.zeros((len(units), rows["node"].max() + 1))
    membership[unit_codes, stacked["node"].to_numpy()] = 1
    unit_components = connected_components(membership.T @ membership)[1][membership.argmax(axis=1)]
    groups = [unit_terms[unit_components == component] for component in np.unique(unit_components)]
    return [len(group) * (group - group.mean(axis=0)) for group in groups]


def _get_reference_terms(influence: Influence, deviation: float) -> pd.Series | None:
    """Return `influence.by_reference`, plus the `deviation` of a reference subject from its group's mean."""
    if influence.by_reference is None or influence.reference_id is None:
        return influence.by_reference
    return pd.concat([influence.by_reference, pd.Series({influence.reference_id: deviation})])


def _arrange_sources(table: pd.DataFrame, cell_count: int, paired: bool) -> _RandomSources | None:
    """Arrange `table` as `contrasts.arrange_groups` weights it. Return None if a cell has no value."""
    rows = table.dropna(subset="value").reset_index(drop=True).astype({"condition": str})
    expected_cell_counts = rows.groupby("condition")["cell"].transform("nunique")
    rows = rows[rows.groupby(["condition", "subject"])["cell"].transform("size") == expected_cell_counts]
    if rows["cell"].nunique() < cell_count:
        return None
    nodes = rows.groupby(["cell", "condition"])
    condition_counts = rows.groupby("cell")["condition"].transform("nunique")
    rows = rows.assign(node=nodes.ngroup(), weight=1 / (nodes["value"].transform("size") * condition_counts))
    influences: list[Influence] = rows[INFLUENCE_COLUMN].tolist()
    item_groups = _group_units(rows, [influence.by_item for influence in influences], cell_count)
    item_groups[0] += np.bincount(rows["cell"].to_numpy(int), rows["weight"] * rows["value"], cell_count)
    deviations = rows["value"] - rows.groupby("node")["value"].transform("mean")
    reference_terms = list(map(_get_reference_terms, influences, deviations, strict=True))
    subject_groups = _group_units(rows, reference_terms, cell_count)

    is_reference = np.array([influence.reference_id is not None for influence in influences])
    sampled_rows = rows[~_get_frozen_mask(rows) & ~is_reference]
    max_df = np.inf
    if len(sampled_rows):
        cell_shares = sampled_rows.groupby("cell")["weight"].sum()
        cell_map = np.eye(cell_count)[cell_shares.index.to_numpy(int)] * cell_shares.to_numpy()[:, None]
        recoded_rows = sampled_rows.assign(cell=cell_shares.index.get_indexer(pd.Index(sampled_rows["cell"])))
        arrangement = contrasts.arrange_groups(recoded_rows, len(cell_shares), paired)
        subject_groups += [(group - group.mean(axis=0)) @ cell_map for group in arrangement.groups]
        max_df = arrangement.max_df
    return _RandomSources(item_groups, subject_groups, count_independent_subjects(rows), max_df)


def _add_frozen_note(result: InferenceResult) -> InferenceResult:
    return replace(result, note=f"{_FROZEN_NOTE} {result.note}".strip())


def estimate_weighted_contrast(
    table: pd.DataFrame, weights: Sequence[float], reference: float, paired: bool, bounds: Bounds = (None, None)
) -> InferenceResult:
    """As `contrasts.estimate_weighted_contrast`, over the units that the columns of `table` call for."""
    if not has_random_items(table):
        if not has_frozen_subjects(table):
            return contrasts.estimate_weighted_contrast(table, weights, reference, paired, bounds)
        merged = merge_frozen_replicates(table)
        return _add_frozen_note(contrasts.estimate_weighted_contrast(merged, weights, reference, False, bounds))
    sources = _arrange_sources(table, len(weights), paired)
    if sources is None:
        return inference.NO_DATA_RESULT
    groups = [group @ np.array(weights, float) for group in sources.groups]
    if not sources.has_enough_units:
        return sources.label_result(InferenceResult(estimate=float(groups[0].mean()), reference=reference))
    result = inference.estimate_contrast(groups, reference, sources.max_df)
    if np.isnan(result.low):
        # With no variation, a sign test over the scarcest kind of unit replaces the test of independent groups.
        constant_values = np.full(min(map(len, groups)), result.estimate)
        return sources.label_result(inference.estimate_contrast([constant_values], reference))
    if not np.isnan(result.p):
        result = replace(result, test=InferenceMethod.MIN_F_T if sources.subject_groups else InferenceMethod.ITEM_T)
    floor, ceiling = bounds
    if list(weights) == [1] and floor is not None and ceiling is not None and floor < result.estimate < ceiling:
        standard_error = float(np.sqrt(sum(group.var(ddof=1) / len(group) for group in groups)))
        result = apply_korn_graubard(result, standard_error, floor, ceiling)
    return sources.label_result(result)


def estimate_factorial_effect(
    table: pd.DataFrame, levels: Sequence[int], paired: bool, bounds: Bounds = (None, None)
) -> InferenceResult:
    """As `contrasts.estimate_factorial_effect`, over the units that the columns of `table` call for."""
    if max(levels) == 2:
        return estimate_weighted_contrast(table, contrasts.build_interaction_weights(len(levels)), 0, paired, bounds)
    if not has_random_items(table):
        if not has_frozen_subjects(table):
            return contrasts.estimate_factorial_effect(table, levels, paired, bounds)
        merged = merge_frozen_replicates(table)
        return _add_frozen_note(contrasts.estimate_factorial_effect(merged, levels, False, bounds))
    sources = _arrange_sources(table, int(np.prod(levels)), paired)
    if sources is None:
        return inference.NO_DATA_RESULT
    if not sources.has_enough_units:
        return sources.label_result(InferenceResult())
    result = inference.run_omnibus_test(sources.groups, levels, sources.max_df)
    return sources.label_result(replace(result, estimate=np.nan))


def estimate_correlation(table: pd.DataFrame, paired: bool) -> InferenceResult:
    """As `contrasts.estimate_correlation`, with each frozen model as one subject."""
    if not has_frozen_subjects(table):
        return contrasts.estimate_correlation(table, paired)
    merged = merge_frozen_replicates(table)
    return _add_frozen_note(contrasts.estimate_correlation(merged, False))
