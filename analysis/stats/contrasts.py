"""From a tidy table of subjects' values to a test of its cells, paired by replicate or not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wuglab.analysis.stats import inference, survival
from wuglab.analysis.stats.inference import Bounds
from wuglab.analysis.stats.result import InferenceMethod, InferenceResult

INCOMPLETE_REPLICATES = "Some replicates are incomplete, so every subject is used, with a jackknife over replicates."


@dataclass(frozen=True)
class Arrangement:
    """Independent groups of units, which are subjects or replicates."""

    samples: list[np.ndarray]
    """Each group's values, shape (units, columns)."""
    designs: list[np.ndarray]
    """Each group's map from columns to cells, shape (columns, cells)."""
    jackknife_counts: tuple[int, ...] = ()
    """Each condition's subject count, if the one sample holds jackknife pseudo-values."""

    @property
    def groups(self) -> list[np.ndarray]:
        """Matrices of shape (units, cells), whose means add up to the cells' means."""
        return [sample @ design for sample, design in zip(self.samples, self.designs)]

    @property
    def max_df(self) -> float:
        return min(self.jackknife_counts, default=np.inf) - 1


def arrange_groups(table: pd.DataFrame, cell_count: int, paired: bool) -> Arrangement:
    """Arrange `table`, with columns `cell`, `condition`, `replicate` and `value`, for a test of `cell_count` cells.

    The conditions in a cell count equally, and a subject counts if it has all of its own cells. If `paired`, the
    unit is the replicate. Otherwise each condition is a group, as it is where fewer than two replicates are complete
    or no value varies between replicates.
    """
    table = table.dropna(subset="value")
    if table["cell"].nunique() < cell_count:
        return Arrangement([], [])
    wide = table.pivot(index="replicate", columns=["condition", "cell"], values="value")
    conditions = wide.columns.get_level_values("condition").to_numpy()
    cell_weights = np.eye(cell_count)[wide.columns.get_level_values("cell").to_numpy(int)]
    cell_weights /= cell_weights.sum(axis=0)
    masks = [conditions == name for name in pd.unique(conditions)]
    frames = [wide.loc[:, mask].dropna() for mask in masks]
    designs = [cell_weights[mask] for mask in masks]
    samples = [frame.to_numpy() for frame in frames]
    joined = pd.concat(frames, axis=1)
    complete_count = len(joined.dropna())
    if (
        not paired
        or complete_count < 2
        or all(inference.is_constant(column) for sample in samples for column in sample.T)
    ):
        return Arrangement(samples, designs)
    if complete_count == len(joined):
        return Arrangement([joined.to_numpy()], [np.vstack(designs)])
    # Delete-one-replicate pseudo-values of each column's mean (Tukey, 1958). They average to that mean.
    deviations = (joined - joined.mean()) * (len(joined) - 1) / (joined.count() - 1)
    pseudo_values = joined.mean() + deviations.fillna(0)
    return Arrangement([pseudo_values.to_numpy()], [np.vstack(designs)], tuple(map(len, frames)))


def _add_notes(result: InferenceResult, arrangement: Arrangement, censoring_note: str) -> InferenceResult:
    """Add the notes on censoring and incomplete replicates. With the latter, `n` counts subjects."""
    if arrangement.jackknife_counts:
        note = f"{INCOMPLETE_REPLICATES} {result.note}".strip()
        result = replace(result, n=sum(arrangement.jackknife_counts), note=note)
    return replace(result, note=f"{censoring_note} {result.note}".strip())


def has_censored_times(table: pd.DataFrame) -> bool:
    return "event" in table and not table["event"].all()


def get_survival_arrays(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return table["value"].to_numpy(float), table["event"].to_numpy(bool)


def _restrict_censored_times(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Replace censored times by pseudo-values, up to the latest time at which every group's curve is known."""
    if not has_censored_times(table):
        return table, ""
    table = table.reset_index(drop=True).astype({"value": float})
    groups = [group for _, group in table.groupby(["cell", "condition"])]
    ends = [time.max() for time, event in map(get_survival_arrays, groups) if not event[time == time.max()].all()]
    horizon = min(ends, default=table["value"].max())
    for group in groups:
        table.loc[group.index, "value"] = survival.compute_pseudo_values(*get_survival_arrays(group), horizon)
    return table, f"Some times are censored, so means are restricted to the first {horizon:,.0f}."


def estimate_weighted_contrast(
    table: pd.DataFrame, weights: Sequence[float], reference: float, paired: bool, bounds: Bounds = (None, None)
) -> InferenceResult:
    """Estimate a weighted sum of cells' means and test it against `reference`.

    Args:
        table: One row for each subject and cell, with the columns that `arrange_groups` needs, and `event` for times.
        weights: One weight for each value of the column `cell`.
        reference: The null value, or NaN for no test.
        paired: Whether the replicate is the unit.
        bounds: The floor and ceiling of the measure's scale.
    """
    if list(weights) == [1] and has_censored_times(table):
        return survival.estimate_median(*get_survival_arrays(table), reference)
    if has_censored_times(table) and not table["event"].any():
        return InferenceResult(table["subject"].nunique(), note=survival.ALL_CENSORED_NOTE)
    values, note = _restrict_censored_times(table)
    arrangement = arrange_groups(values, len(weights), paired)
    groups = [group @ np.array(weights, float) for group in arrangement.groups]
    is_jackknife = bool(arrangement.jackknife_counts)
    if list(weights) == [1] and len(groups) == 1 and not is_jackknife:
        result = inference.estimate_group_mean(groups[0], reference, bounds)
    else:
        result = inference.estimate_contrast(groups, reference, arrangement.max_df)
        if groups and not note:
            observed = values.dropna(subset="value")
            cell_weights = np.array(weights) / observed.groupby("cell")["condition"].nunique().to_numpy()
            weighted_cells = [
                (float(cell_weights[int(rows["cell"].iloc[0])]), rows["value"].to_numpy(float))
                for _, rows in observed.groupby(["cell", "condition"])
            ]
            result = inference.adjust_for_skew(result, weighted_cells, bounds)
    if result.test is InferenceMethod.T and is_jackknife:
        result = replace(result, test=InferenceMethod.JACKKNIFE_T)
    if result.test is InferenceMethod.T and len(weights) > 1:
        result = replace(result, test=InferenceMethod.PAIRED_T, effect="dz")
    elif result.test in (InferenceMethod.WELCH_T, InferenceMethod.JACKKNIFE_T):
        # In units of subjects' own spread, however many conditions a cell pools.
        pooled_sd = np.sqrt(values.groupby(["cell", "condition"])["value"].var().mean())
        result = replace(result, effect_size=(result.estimate - reference) / pooled_sd)
    return _add_notes(result, arrangement, note)


def build_interaction_weights(factor_count: int) -> list[float]:
    """Return the cell weights of the highest interaction of `factor_count` factors with two levels each."""
    weights = np.ones(1)
    for _ in range(factor_count):
        weights = np.kron(weights, [1, -1])
    return weights.tolist()


def estimate_factorial_effect(
    table: pd.DataFrame, levels: Sequence[int], paired: bool, bounds: Bounds = (None, None)
) -> InferenceResult:
    """Test the main effect or highest interaction of factors with the level counts `levels`.

    With two levels of each factor it is a contrast, with an interval. See `estimate_weighted_contrast` for the rest.
    """
    if max(levels) == 2:
        return estimate_weighted_contrast(table, build_interaction_weights(len(levels)), 0, paired, bounds)
    if has_censored_times(table) and not table["event"].any():
        return InferenceResult(table["subject"].nunique(), note=survival.ALL_CENSORED_NOTE)
    values, note = _restrict_censored_times(table)
    arrangement = arrange_groups(values, int(np.prod(levels)), paired)
    result = inference.run_omnibus_test(arrangement.groups, levels, arrangement.max_df)
    if result.test is InferenceMethod.F and len(arrangement.samples) > 1:
        eta_squared = inference.compute_partial_eta_squared(arrangement.samples, arrangement.designs, levels)
        result = replace(result, estimate=eta_squared, effect_size=eta_squared)
    return _add_notes(result, arrangement, note)


def estimate_correlation(table: pd.DataFrame, paired: bool) -> InferenceResult:
    """Spearman's correlation of cells 0 and 1. Paired, a replicate's conditions are averaged, as they share draws."""
    table = table.dropna(subset="value").reset_index(drop=True)
    for _, cell in table.groupby("cell"):
        if "event" in cell and cell["event"].notna().all() and has_censored_times(cell):
            table.loc[cell.index, "value"] = survival.compute_logrank_scores(*get_survival_arrays(cell))
    if table["cell"].nunique() < 2:
        return inference.NO_DATA_RESULT
    wide = table.pivot(index=["condition", "replicate"], columns="cell", values="value").dropna()
    if paired and len(wide):
        # A missing subject is replaced by its condition's mean plus its replicate's mean deviation.
        condition_means = wide.groupby("condition").mean()
        deviations = wide.sub(condition_means, level="condition").groupby("replicate").mean()
        # Rounding keeps tied means tied.
        scale = wide.abs().max().clip(lower=np.finfo(float).tiny)
        wide = ((deviations + condition_means.mean()) / scale).round(12)
    return inference.estimate_spearman_correlation(wide[0].to_numpy(), wide[1].to_numpy())


def align_chance_levels(table: pd.DataFrame, bounds: Bounds) -> tuple[pd.DataFrame, float, Bounds]:
    """Return the table, its chance level and its bounds.

    Where chance differs between subjects, each value is shifted to the mean chance level and the bounds are dropped.
    """
    observed = table.dropna(subset="value")
    if "chance" not in table or observed.empty or observed["chance"].isna().any():
        return table, np.nan, bounds
    chances = observed["chance"].to_numpy(float)
    if inference.is_constant(chances):
        return table, float(chances[0]), bounds
    return table.assign(value=table["value"] - table["chance"] + chances.mean()), float(chances.mean()), (None, None)
