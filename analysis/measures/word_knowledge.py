"""Measures of when words are known: vocabulary size and age of acquisition."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wuglab.analysis.data.sql_builder import build_column_expression, build_grouped_query, build_row_query
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.data.trial_table import TrialTable
from wuglab.analysis.measure_result import MeasureResult, SubjectValues, TimeSeries
from wuglab.analysis.measures.clocks import CLOCK_LABELS, select_probe_time
from wuglab.analysis.stats.survival import compute_median_time
from wuglab.protocols.models import measures as models


@dataclass(frozen=True)
class VocabularyCurve:
    """The vocabulary size of one subject and cell. `times` is ascending; both arrays have shape (time_count,)."""

    subject: int
    cell: dict[str, str]
    times: np.ndarray
    sizes: np.ndarray


def _assess_word(
    trials: TrialTable, measure: models.WordKnowledgeMeasure, probe_clock: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the times at which the word of `trials` was assessed, and whether it was known at each.

    With `probe_clock` there is one entry for each probe. Without it there is one for the end of the first run of
    `in_a_row` correct trials, or none.
    """
    correct = trials.get_raw_column("correct").astype(int)
    if probe_clock:
        codes, times = pd.factorize(trials.get_block_column(probe_clock), sort=True)
        return np.asarray(times, float), np.bincount(codes, correct) / np.bincount(codes) >= measure.accuracy
    run_length = measure.in_a_row
    cumulative_correct = np.concatenate([[0], np.cumsum(correct)])
    run_starts = np.flatnonzero(cumulative_correct[run_length:] - cumulative_correct[:-run_length] == run_length)
    first_run_end = run_starts[:1] + run_length - 1
    return trials.get_raw_column("trained")[first_run_end] + 1.0, np.ones(len(first_run_end), bool)


def _describe_criterion(measure: models.WordKnowledgeMeasure, probe_clock: str | None) -> str:
    if probe_clock:
        return (
            f"A word counted as known in a probe if at least {measure.accuracy:.0%} of its trials there were correct."
        )
    return f"A word counted as known from the first time that {measure.in_a_row} of its trials in a row were correct."


def _get_end_time(trials: TrialTable, probe_clock: str | None) -> float:
    if probe_clock:
        return float(trials.get_block_column(probe_clock).max())
    return float(trials.get_raw_column("trained").max()) + 1


def _build_query(log: StudyLog, measure: models.WordKnowledgeMeasure, probe_clock: str | None) -> str:
    """Return SQL for whether each word was `known` in each probe, or for when it was `acquired` in learning trials."""
    word = build_column_expression(log, measure, measure.word)
    time = "t.due" if probe_clock == "due" else "t.trained"
    columns = [f"{word} AS the_word", f"{time} AS time", "t.correct AS hit"]
    predicates = ["t.correct IS NOT NULL", f"{word} IS NOT NULL"]
    keys = [*measure.by, "the_word"]
    if probe_clock:
        keys.append("time")
        aggregate = f"avg(hit) >= {measure.accuracy} AS known"
    else:
        partition = ", ".join(["t.subject", *(build_column_expression(log, measure, key) for key in measure.by), word])
        window = f"PARTITION BY {partition} ORDER BY t.trial ROWS {measure.in_a_row - 1} PRECEDING"
        columns.append(f"sum(t.correct) OVER ({window}) AS run")
        aggregate = f"min(time + 1) FILTER (WHERE run = {measure.in_a_row}) AS acquired"
    return build_grouped_query(build_row_query(log, measure, columns, *predicates), keys, aggregate)


def compute_vocabulary_size(log: StudyLog, measure: models.Vocabulary) -> MeasureResult:
    """Return the number of words that each subject knew at `measure.at`, and over training."""
    probe_clock = log.get_probe_clock(measure)
    curves: list[VocabularyCurve] = []
    max_word_count = 1
    for subject, trials in log.iterate_trials(measure):
        for cell, cell_trials in trials.select_answerable().group_by(measure.by):
            assessments = [
                _assess_word(word_trials, measure, probe_clock)
                for _, word_trials in cell_trials.group_by([measure.word])
            ]
            if not assessments:
                continue
            max_word_count = max(max_word_count, len(assessments))
            times, is_known = (np.concatenate(arrays) for arrays in zip(*assessments))
            if not probe_clock:
                times = np.append(times, [0, _get_end_time(trials, probe_clock)])
                is_known = np.append(is_known, [False, False])
            unique_times, time_indices = np.unique(times, return_inverse=True)
            known_counts = np.bincount(time_indices, is_known)
            sizes = known_counts if probe_clock else np.cumsum(known_counts)
            curves.append(VocabularyCurve(subject, cell, unique_times, sizes))

    target_time = min((int(curve.times[-1]) for curve in curves), default=0) if measure.at == "common" else measure.at
    rows = []
    for curve in curves:
        # A subject that completed before `target_time` keeps its final vocabulary.
        is_complete = log.subjects["status"][curve.subject] == "complete"
        completed_earlier = is_complete and target_time is not None and target_time > curve.times[-1]
        time = select_probe_time(curve.times, None if completed_earlier else target_time)
        if time is None:
            rows.append({"subject": curve.subject, **curve.cell, "note": f"not measured at {target_time:,} trials"})
        else:
            rows.append({"subject": curve.subject, **curve.cell, "value": curve.sizes[curve.times == time][0]})
    bounds = (0, max_word_count)
    table = pd.DataFrame(rows, columns=["subject", *measure.by, "value", "note"])

    time_series = None
    if curves:
        points = pd.concat(
            pd.DataFrame({"subject": curve.subject, **curve.cell, "clock": curve.times, "value": curve.sizes})
            for curve in curves
        )
        clock_label = CLOCK_LABELS[probe_clock or "trained_before"]
        time_series = TimeSeries(points, "Words known", clock_label, measure.by, None, bounds, not probe_clock)
    time_text = "the end"
    if target_time is not None:
        time_text = f"{target_time:,} learning trials, or at the end for a subject that finished sooner"
    return MeasureResult(
        parts={"value": SubjectValues(table, "Words known", measure.by, bounds)},
        method_text=f"{_describe_criterion(measure, probe_clock)} Vocabulary size was taken at {time_text}.",
        sql=_build_query(log, measure, probe_clock),
        time_series=time_series,
        at=target_time,
    )


def _compute_median_age(ages: pd.DataFrame) -> float | None:
    return compute_median_time(ages["value"].to_numpy(float), ages["event"].to_numpy(bool))


def compute_age_of_acquisition(log: StudyLog, measure: models.AgeOfAcquisition) -> MeasureResult:
    """Return the Kaplan-Meier median, over a cell's words, of the time at which a word was first known."""
    probe_clock = log.get_probe_clock(measure)
    word_keys = list(dict.fromkeys([*measure.by, measure.word]))
    age_rows = []
    for subject, trials in log.iterate_trials(measure):
        end_time = _get_end_time(trials, probe_clock)
        for cell, word_trials in trials.select_answerable().group_by(word_keys):
            times, is_known = _assess_word(word_trials, measure, probe_clock)
            age = times[is_known][0] if is_known.any() else end_time
            age_rows.append({"subject": subject, **cell, "value": age, "event": is_known.any()})
    word_ages = pd.DataFrame(age_rows, columns=["subject", *word_keys, "value", "event"])

    cell_keys = ["subject", *measure.by]
    rows = []
    for labels, cell_ages in word_ages.groupby(cell_keys, sort=False):
        median = _compute_median_age(cell_ages)
        age = cell_ages["value"].max() if median is None else median
        rows.append({**dict(zip(cell_keys, labels)), "value": age, "event": median is not None})
    table = pd.DataFrame(rows, columns=[*cell_keys, "value", "event"])
    return MeasureResult(
        parts={"value": SubjectValues(table, "Age of acquisition (trials)", measure.by, (0, None))},
        method_text=(
            f"{_describe_criterion(measure, probe_clock)} A subject's age of acquisition was the number of learning "
            "trials by which it had come to know half of the words, and was censored if it never did."
        ),
        sql=_build_query(log, measure, probe_clock),
        tables={"Order of acquisition": _build_order_table(log, word_ages, word_keys)} if len(word_ages) else {},
    )


def _build_order_table(log: StudyLog, word_ages: pd.DataFrame, word_keys: list[str]) -> pd.DataFrame:
    """Return each condition's words, in ascending order of the Kaplan-Meier median across subjects."""
    rows = []
    for condition, condition_ages in word_ages.groupby(word_ages["subject"].map(log.subject_conditions), sort=False):
        condition_rows = [
            {
                "condition": condition,
                **dict(zip(word_keys, labels)),
                "median": _compute_median_age(ages),
                "subjects": len(ages),
                "censored": int((~ages["event"]).sum()),
            }
            for labels, ages in condition_ages.groupby(word_keys)
        ]
        rows += sorted(condition_rows, key=lambda row: np.inf if row["median"] is None else row["median"])
    return pd.DataFrame(rows)
