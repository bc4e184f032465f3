"""Measures that average a subject's trials: accuracy, score, preference, rating, and the mean of a column."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from wuglab.analysis.data.columns import to_categorical, to_float_array
from wuglab.analysis.data.item_identity import get_item_ids
from wuglab.analysis.data.sql_builder import (
    build_column_expression,
    build_grouped_query,
    build_in_clause,
)
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.data.trial_table import TrialTable
from wuglab.analysis.measure_result import MeasureResult, SubjectValues, TimeSeries
from wuglab.analysis.measures.clocks import CLOCK_LABELS
from wuglab.analysis.measures.trial_selection import TrialSelection
from wuglab.analysis.stats.influence import INFLUENCE_COLUMN, Influence, compute_mean_influence
from wuglab.protocols.models import measures as models
from wuglab.protocols.models.psychophysics_measures import Rating

_COLUMN_BOUNDS = {"timed_out": (0, 1), "correct": (0, 1), "steps": (0, None), "milliseconds": (0, None)}


@dataclass(frozen=True)
class TrialStatistic:
    """The quantity that a measure averages over trials."""

    label: str
    method_text: str
    get_values: Callable[[TrialTable], np.ndarray]
    """Returns each trial's value, shape (trial_count,), with NaN for a trial that is not counted."""
    sql_expression: str
    """The same value as an expression on the `trials` row `t`."""
    get_chance: Callable[[TrialTable], float]
    bounds: tuple[float | None, float | None] = (None, None)


def compute_accuracy(log: StudyLog, measure: models.Accuracy) -> MeasureResult:
    """Return the proportion correct among the trials that have a correct answer. A time-out is incorrect."""
    statistic = TrialStatistic(
        label="Accuracy",
        method_text="Accuracy was correct trials over all trials with a right answer, time-outs included.",
        get_values=lambda trials: trials.get_raw_column("correct").astype(float),
        sql_expression="t.correct",
        get_chance=lambda trials: trials.bias_adjusted_chance,
        bounds=(0, 1),
    )
    return _average_trials(log, measure, statistic)


def _compute_response_rate(trials: TrialTable) -> float:
    return float(np.mean(trials.get_raw_column("choice") >= 0))


def compute_score(log: StudyLog, measure: models.Score) -> MeasureResult:
    """Return the mean of +10 for a correct response, -10 for an incorrect one and 0 for a time-out."""
    statistic = TrialStatistic(
        label="Score",
        method_text="The score was the mean of +10 for a right answer, −10 for a wrong one and 0 for a time-out.",
        get_values=lambda trials: to_float_array(trials.get_column("score")),
        sql_expression="t.score",
        get_chance=lambda trials: (20 * trials.bias_adjusted_chance - 10) * _compute_response_rate(trials),
        bounds=(-10, 10),
    )
    return _average_trials(log, measure, statistic)


def compute_preference(log: StudyLog, measure: models.Preference) -> MeasureResult:
    """Return the mean of +`scale` for a choice in `toward` and -`scale` for a choice in `against`."""
    scale = measure.scale
    option_values = dict.fromkeys(measure.toward, scale) | dict.fromkeys(measure.against, -scale)

    def get_values(trials: TrialTable) -> np.ndarray:
        choices = pd.Categorical(trials.get_column("choice"))
        return np.array([*(option_values.get(name, np.nan) for name in choices.categories), np.nan])[choices.codes]

    def get_chance(trials: TrialTable) -> float:
        # With two options in `toward` and one in `against`, random choice does not average 0.
        values_by_item = [
            [option_values[name] for name in names if name in option_values] for names in trials.history.items["names"]
        ]
        totals_by_item = np.array([[sum(values), len(values)] for values in values_by_item])
        value_sum, option_count = totals_by_item[trials.get_raw_column("item")].sum(axis=0)
        return float(value_sum / option_count) if option_count else 0.0

    toward = " or ".join(measure.toward)
    against = " or ".join(measure.against)
    statistic = TrialStatistic(
        label=f"Preference (+ {toward}, − {against})",
        method_text=(
            f"Preference ran from −{scale:g} (always {against}) to +{scale:g} (always {toward}), over the trials on "
            "which one of them was chosen. Time-outs were not counted as choices."
        ),
        get_values=get_values,
        sql_expression=(
            f"CASE WHEN t.choice {build_in_clause(measure.toward)} THEN {scale!r} "
            f"WHEN t.choice {build_in_clause(measure.against)} THEN {-scale!r} END"
        ),
        get_chance=get_chance,
        bounds=(-scale, scale),
    )
    return _average_trials(log, measure, statistic)


def compute_choice_share(log: StudyLog, measure: models.ChoiceShare) -> MeasureResult:
    """Return the mean of 1 for a choice that equals only the tag `toward`, and 0 for one that equals only `against`."""

    def get_values(trials: TrialTable) -> np.ndarray:
        choices = pd.Series(np.asarray(trials.get_column("choice"), object), dtype=object)
        is_toward, is_against = (
            pd.Series(to_categorical(trials.get_column(name)), dtype=object).eq(choices).to_numpy()
            for name in (measure.toward, measure.against)
        )
        return np.where(is_toward != is_against, is_toward, np.nan)

    toward, against = (
        f"t.choice IS {build_column_expression(log, measure, name)}" for name in (measure.toward, measure.against)
    )
    statistic = TrialStatistic(
        label=f"Share of {measure.toward} (against {measure.against})",
        method_text=(
            f"It was the proportion of choices that matched {measure.toward}, among those that matched either that or "
            f"{measure.against}, over the trials on which the two differed."
        ),
        get_values=get_values,
        sql_expression=f"CASE WHEN NOT t.timed_out AND ({toward}) != ({against}) THEN {toward} END",
        get_chance=lambda _: 0.5,
        bounds=(0, 1),
    )
    return _average_trials(log, measure, statistic)


def compute_mean(log: StudyLog, measure: models.Mean) -> MeasureResult:
    """Return the mean of the column or tag `measure.of`, over the trials in which it is a number."""
    statistic = TrialStatistic(
        label=f"Mean {measure.of}",
        method_text=f"The logged {measure.of} was averaged over the trials that have it.",
        get_values=lambda trials: to_float_array(trials.get_column(measure.of)),
        sql_expression=f"nullif({build_column_expression(log, measure, measure.of)}, '')",
        get_chance=lambda _: np.nan if measure.chance is None else measure.chance,
        bounds=_COLUMN_BOUNDS.get(measure.of, (None, None)),
    )
    return _average_trials(log, measure, statistic)


def compute_rating(log: StudyLog, measure: Rating) -> MeasureResult:
    """Return the mean rating in the view `responses`, over the trials that have one in `measure.step`."""
    predicate = "r.rating IS NOT NULL" + ("" if measure.step is None else f" AND r.step = {measure.step}")

    @lru_cache(maxsize=1)
    def load_ratings(subject: int) -> pd.Series:
        query = f"SELECT r.trial, r.rating FROM responses r WHERE r.subject = ? AND {predicate}"
        return log.query_table(query, subject).set_index("trial")["rating"].astype(float)

    def get_values(trials: TrialTable) -> np.ndarray:
        return load_ratings(trials.history.subject).reindex(trials.get_raw_column("trial")).to_numpy()

    step_text = "" if measure.step is None else f" in Step {measure.step + 1}"
    statistic = TrialStatistic(
        label="Mean rating",
        method_text=f"The rating{step_text} was averaged over the trials that have it.",
        get_values=get_values,
        sql_expression=(
            f"(SELECT r.rating FROM responses r WHERE r.subject = t.subject AND r.trial = t.trial AND {predicate})"
        ),
        get_chance=lambda _: np.nan if measure.chance is None else measure.chance,
    )
    return _average_trials(log, measure, statistic)


def _average_trials(log: StudyLog, measure: models.TrialMeanMeasure, statistic: TrialStatistic) -> MeasureResult:
    selection = TrialSelection(log, measure)
    has_influence = measure.random_items or log.needs_item_influence
    rows = []
    for keys, trials in selection.iterate_cells():
        if trials is None:
            rows.append(keys | {"note": selection.missing_probe_note})
        else:
            rows.append(keys | _summarise_cell(measure, statistic, trials, has_influence))
    columns = ["subject", *measure.by, "value", "chance", "trials", "responded", "note"]
    table = pd.DataFrame(rows, columns=[*columns, INFLUENCE_COLUMN] if has_influence else columns)
    return MeasureResult(
        parts={"value": SubjectValues(table, statistic.label, measure.by, statistic.bounds)},
        method_text=statistic.method_text + selection.describe() + _describe_random_items(log, measure),
        sql=_build_query(selection, statistic),
        time_series=_build_time_series(measure, statistic, selection.trials_by_subject, selection.clock, table),
        at=selection.target_time,
    )


def _summarise_cell(
    measure: models.TrialMeanMeasure, statistic: TrialStatistic, trials: TrialTable, has_influence: bool
) -> dict[str, float | str | Influence]:
    values = statistic.get_values(trials)
    is_counted = ~np.isnan(values)
    row = {"trials": len(trials), "chance": statistic.get_chance(trials), "responded": _compute_response_rate(trials)}
    if not is_counted.any():
        return {**row, "note": "no trial counted"}
    row["value"] = values[is_counted].mean()
    if has_influence:
        return {**row, INFLUENCE_COLUMN: compute_mean_influence(values, get_item_ids(trials), measure.random_items)}
    return {**row}


def _build_time_series(
    measure: models.TrialMeanMeasure,
    statistic: TrialStatistic,
    trials_by_subject: dict[int, TrialTable],
    clock: str | None,
    table: pd.DataFrame,
) -> TimeSeries | None:
    """Return the statistic at every probe, or None if the measure reads no probes. `table` holds the cell values."""
    points = []
    if "due" in measure.by:
        points = table.dropna(subset="value").astype({"due": float}).rename(columns={"due": "clock"}).to_dict("records")
    elif clock:
        for subject, trials in trials_by_subject.items():
            for cell, cell_trials in trials.group_by(measure.by):
                values = pd.Series(statistic.get_values(cell_trials))
                means = values.groupby(cell_trials.get_block_column(clock)).mean().dropna()
                points += [{"subject": subject, **cell, "clock": time, "value": mean} for time, mean in means.items()]
    if not points:
        return None
    chance = table["chance"].mean()
    return TimeSeries(
        table=pd.DataFrame(points),
        label=statistic.label,
        clock_label=CLOCK_LABELS[clock or "due"],
        by=[key for key in measure.by if key != "due"],
        chance=None if pd.isna(chance) else float(chance),
        bounds=statistic.bounds,
    )


def _describe_random_items(log: StudyLog, measure: models.TrialMeanMeasure) -> str:
    text = " Items and subjects were both treated as random, by min F′ (Clark, 1973)." if measure.random_items else ""
    if log.frozen_conditions:
        text += " For a frozen model, replicates were averaged and the item was the unit of inference."
    return text


def _build_query(selection: TrialSelection, statistic: TrialStatistic) -> str:
    columns = [f"{statistic.sql_expression} AS _counted", "t.timed_out AS _missed"]
    row_query, rank_predicate = selection.build_query(columns)
    aggregates = "avg(_counted) AS value, count(*) AS trials, 1 - avg(_missed) AS responded"
    return build_grouped_query(row_query, selection.measure.by, aggregates, rank_predicate)
