"""Measures of item-by-item agreement with reference subjects: error consistency and rank correlation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from wuglab.analysis.data.columns import to_float_array
from wuglab.analysis.data.item_identity import get_item_ids, get_scene_ids
from wuglab.analysis.data.sql_builder import build_column_expression, build_row_query
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measure_result import FigureSpec, MeasureResult, SubjectValues
from wuglab.analysis.plotting.agreement import plot_agreement
from wuglab.analysis.stats import agreement
from wuglab.analysis.stats.influence import INFLUENCE_COLUMN, compute_agreement_influence
from wuglab.protocols.design_index import describe_filters
from wuglab.protocols.models import agreement_measures as models

type AgreementFunction = Callable[[np.ndarray, np.ndarray], agreement.Agreement | None]

_MIN_SHARED_SCENE_FRACTION = 0.9
_ITEM_ID_SQL = "(SELECT item_id FROM item_ids i WHERE i.subject = t.subject AND i.trial = t.trial) AS item_id"


@dataclass(frozen=True)
class _Responses:
    """One subject's counted trials in one `by` cell. Each array has shape (trial_count,)."""

    subject: int
    condition: str
    is_frozen: bool
    values: np.ndarray
    item_ids: np.ndarray
    scene_ids: np.ndarray | None


def compute_error_consistency(log: StudyLog, measure: models.ErrorConsistency) -> MeasureResult:
    """Return each subject's mean Cohen's κ on correctness with the reference subjects."""
    method_text = (
        "Error consistency was Cohen's κ on right and wrong (Geirhos et al., 2020), with time-outs "
        "wrong. A subject that was always right or always wrong has no κ."
    )
    return _compute_agreement(
        log, measure, "correct", agreement.compute_error_consistency, "Error consistency (κ)", method_text
    )


def compute_rank_correlation(log: StudyLog, measure: models.RankCorrelation) -> MeasureResult:
    """Return each subject's mean Spearman's ρ over items with the reference subjects."""
    method_text = f"Rank correlation was Spearman's ρ of the mean {measure.of} over items."
    return _compute_agreement(
        log, measure, measure.of, agreement.compute_rank_correlation, "Rank correlation (ρ)", method_text
    )


def _read_responses(
    log: StudyLog, measure: models.AgreementMeasure, column: str
) -> dict[tuple[str, ...], list[_Responses]]:
    """Return the responses of the subjects that `measure` selects, by the labels of their `by` cell."""
    responses: dict[tuple[str, ...], list[_Responses]] = {}
    for subject, trials in log.iterate_trials(measure):
        condition = log.subject_conditions[subject]
        counted_trials = trials.select_rows(~np.isnan(to_float_array(trials.get_column(column))))
        for cell, cell_trials in counted_trials.group_by(measure.by) if len(counted_trials) else ():
            entry = _Responses(
                subject=subject,
                condition=condition,
                is_frozen=condition in log.frozen_conditions,
                values=to_float_array(cell_trials.get_column(column)),
                item_ids=get_item_ids(cell_trials),
                scene_ids=get_scene_ids(cell_trials),
            )
            responses.setdefault(tuple(cell.values()), []).append(entry)
    return responses


def _tabulate_responses(responses: list[_Responses]) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean values, shape (subjects, units) with NaN where unseen, and each unit's item identifier.

    The unit is the scene if all subjects were given scenes from one list, and otherwise the item.
    """
    item_ids = np.concatenate([entry.item_ids for entry in responses])
    unit_codes = pd.factorize(item_ids)[0]
    scene_arrays = [entry.scene_ids for entry in responses if entry.scene_ids is not None]
    if len(scene_arrays) == len(responses):
        scene_codes, scenes = pd.factorize(np.concatenate(scene_arrays))
        # Time-outs and unfinished subjects leave gaps, so it suffices that one subject had most of the scenes.
        largest_set = max(map(set, scene_arrays), key=len)
        has_most_scenes = len(largest_set) > _MIN_SHARED_SCENE_FRACTION * len(scenes)
        if has_most_scenes and not any(map(largest_set.isdisjoint, scene_arrays)):
            unit_codes = scene_codes
    rows = np.repeat(np.arange(len(responses)), [len(entry.values) for entry in responses])
    values = pd.Series(np.concatenate([entry.values for entry in responses]))
    matrix = values.groupby([rows, unit_codes]).mean().unstack().to_numpy()
    return matrix, item_ids[np.unique(unit_codes, return_index=True)[1]]


def _score_subjects(
    subjects: list[_Responses],
    references: list[_Responses],
    compute_pair: AgreementFunction,
    is_same_run: bool,
    matches_condition: bool,
) -> Iterator[dict[str, Any]]:
    """Yield a row of the measure's table for each of `subjects`."""
    matrix, item_ids = _tabulate_responses(subjects + references)
    for entry, values in zip(subjects, matrix):
        pair_values: dict[int, float] = {}
        item_terms = np.zeros(len(item_ids))
        is_compared = np.zeros(len(item_ids), bool)
        is_reference = False
        for reference, reference_values in zip(references, matrix[len(subjects) :]):
            is_same_condition = reference.condition == entry.condition
            if is_same_run and (reference.subject == entry.subject or (is_same_condition and entry.is_frozen)):
                is_reference = not entry.is_frozen
                continue
            is_shared = ~np.isnan(values + reference_values)
            if (matches_condition and not is_same_condition) or not is_shared.any():
                continue
            if pair := compute_pair(values[is_shared], reference_values[is_shared]):
                pair_values[reference.subject] = pair.value
                item_terms[is_shared] += pair.influence
                is_compared |= is_shared
        row = {"subject": entry.subject, "own_mean": np.nanmean(values)}
        if not pair_values:
            yield row | {"note": "no reference subject has the same items with varying responses"}
            continue
        pairs = pd.Series(pair_values)
        by_item = pd.Series(item_terms[is_compared]).groupby(item_ids[is_compared]).sum()
        frozen_subjects = [reference.subject for reference in references if reference.is_frozen]
        influence = compute_agreement_influence(
            pairs, by_item, frozen_subjects, entry.subject if is_reference else None
        )
        yield row | {
            "value": pairs.mean(),
            "references": len(pairs),
            "items": len(by_item),
            INFLUENCE_COLUMN: influence,
        }


def _compute_agreement(
    log: StudyLog,
    measure: models.AgreementMeasure,
    column: str,
    compute_pair: AgreementFunction,
    label: str,
    method_text: str,
) -> MeasureResult:
    reference_log = log.reference_log or log
    reference_filters = log.design_index.get_within_subject_filters(measure.where) | measure.reference
    references = _read_responses(reference_log, measure.model_copy(update={"where": reference_filters}), column)
    rows = []
    for labels, subjects in _read_responses(log, measure, column).items():
        cell_rows = _score_subjects(
            subjects, references.get(labels, []), compute_pair, reference_log is log, not measure.reference
        )
        rows += [row | dict(zip(measure.by, labels)) for row in cell_rows]
    columns = ["subject", *measure.by, "value", "own_mean", "references", "items", "note", INFLUENCE_COLUMN]
    table = pd.DataFrame(rows, columns=columns)
    group = f"those of {describe_filters(measure.reference)}" if measure.reference else "those of its own condition"
    method_text += (
        f" A subject's value was its mean over the reference subjects, {group}; theirs among themselves is the noise "
        "ceiling. Responses were matched by scene where scenes were shared, and otherwise by item. Items, subjects "
        "and reference subjects were all treated as random."
    )
    values = SubjectValues(table.assign(chance=0.0), label, measure.by)
    return MeasureResult(
        parts={"value": values},
        method_text=method_text,
        sql=build_row_query(log, measure, [_ITEM_ID_SQL, f"{build_column_expression(log, measure, column)} AS value"]),
        figures=create_agreement_figures(measure, label, table, table["subject"].map(log.subject_conditions)),
    )


def create_agreement_figures(
    measure: models.AgreementMeasure, label: str, table: pd.DataFrame, groups: pd.Series
) -> list[FigureSpec]:
    """Return the figure of the measure's per-subject `table`, with one series for each label in `groups`, if any."""
    points = table.assign(group=groups).dropna(subset="value")
    if points.empty or any(key in table for key in measure.by):
        return []
    is_reference = [influence.reference_id is not None for influence in points[INFLUENCE_COLUMN]]
    ceilings = points[is_reference].groupby("group", observed=True)["value"].mean()
    mean_label = f"Mean {measure.of}" if isinstance(measure, models.RankCorrelation) else "Accuracy"
    caption = (
        f"{label} of each subject with the reference subjects. A dashed line is a noise ceiling: the mean among "
        "the reference subjects themselves. The dotted line is chance."
    )
    return [FigureSpec(caption, partial(plot_agreement, points, ceilings, label, mean_label))]
