"""The additional tables and figures of `template_fit`. Each `scores` table has a row for each scored sentence."""

from functools import partial

import numpy as np
import pandas as pd

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measure_result import FigureSpec
from wuglab.analysis.measures.spatial.ratings import (
    CELL_SELECTION_LABELS,
    HELD_OUT,
    NO_INSTANCES,
    PART_LABELS,
    RATERS,
    SEEN,
    RatingBlock,
)
from wuglab.analysis.plotting.spatial import plot_fit_against_loss, plot_templates
from wuglab.protocols.design_index import sort_labels
from wuglab.protocols.models import spatial_measures as models

MAX_PLOTTED_PHRASE_COUNT = 8


def get_within_subject_keys(log: StudyLog, measure: models.RatingMeasure) -> list[str]:
    """Return the keys of `measure.by` that are not factors."""
    return [key for key in measure.by if not log.design_index.is_between_subjects(key)]


def select_part(scores: pd.DataFrame, part: str) -> pd.DataFrame:
    """Return the sentences that contribute to `part`: "pooled", "seen" or "held_out"."""
    return scores if part == "pooled" else scores[scores["status"] == part]


def _aggregate_by_condition(
    log: StudyLog, measure: models.RatingMeasure, scores: pd.DataFrame, **aggregations: tuple[str, str]
) -> pd.DataFrame:
    """Apply pandas named `aggregations` to each subject, then average over subjects (a median of medians)."""
    by = get_within_subject_keys(log, measure)
    subjects = scores.groupby(["subject", *by], as_index=False).agg(**aggregations)
    conditions = subjects["subject"].map(log.subject_conditions)
    subjects["condition"] = pd.Categorical(conditions, list(log.design_index.conditions))
    for key in by:
        subjects[key] = pd.Categorical(subjects[key], sort_labels(subjects[key]))
    functions = {name: "median" if function == "median" else "mean" for name, (_, function) in aggregations.items()}
    return subjects.groupby(["condition", *by], observed=True).agg(functions)


def build_overview_table(log: StudyLog, measure: models.RatingMeasure, scores: pd.DataFrame) -> pd.DataFrame:
    """Return the mean ρ, median p and sentence counts of each condition and `by` cell."""
    is_seen = scores["status"] == SEEN
    is_held_out = scores["status"] == HELD_OUT
    columns = {
        "seen": (scores["value"].where(is_seen), "mean"),
        "held out": (scores["value"].where(is_held_out), "mean"),
        "pooled": (scores["value"], "mean"),
        "p": (scores["p"], "median"),
        "n seen": (is_seen, "sum"),
        "n held out": (is_held_out, "sum"),
        "n without instances": (scores["status"] == NO_INSTANCES, "sum"),
        "n undefined": (scores["value"].isna(), "sum"),
        "share held out": (is_held_out, "mean"),
        "share of those with a seen twin": (scores["has_seen_permutation"].astype(float).where(is_held_out), "mean"),
    }
    table = scores[["subject", *get_within_subject_keys(log, measure)]]
    table = table.assign(**{name: values for name, (values, _) in columns.items()})
    aggregations = {name: (name, function) for name, (_, function) in columns.items()}
    return _aggregate_by_condition(log, measure, table, **aggregations).reset_index()


def build_baseline_table(log: StudyLog, measure: models.RatingMeasure, scores: pd.DataFrame) -> pd.DataFrame:
    """Return the mean ρ of every rater in `RATERS`, for each condition, `by` cell and part."""
    aggregations = {rater: (rater, "mean") for rater in RATERS} | {"n with constant counts": ("_constant", "sum")}
    tables = []
    for part in SEEN, HELD_OUT, "pooled":
        part_scores = select_part(scores, part)
        if len(part_scores):
            part_scores = part_scores.assign(_constant=part_scores["counts"].isna())
            table = _aggregate_by_condition(log, measure, part_scores, **aggregations)
            table.insert(0, "phrases", PART_LABELS[part])
            tables.append(table.reset_index())
    sort_keys = ["condition", *get_within_subject_keys(log, measure)]
    return pd.concat(tables).sort_values(sort_keys, kind="stable", ignore_index=True)


def _select_plotted_phrases(measure: models.TemplateFit, scores: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Return the rows of one block's `scores` to plot, and a description of the selection for the caption."""
    named_phrases = scores[scores["phrase"].isin(measure.draw)].drop_duplicates("phrase")
    if len(named_phrases):
        return named_phrases, "The phrases that the protocol names"
    ranked = scores[scores["status"] != NO_INSTANCES].dropna(subset="value").sort_values("value", kind="stable")
    median_indices = [group.index[len(group) // 2] for _, group in ranked.groupby(["phrase_type", "status"])]
    description = "The phrase with the median ρ of each type, seen and held out"
    return scores.loc[median_indices[:MAX_PLOTTED_PHRASE_COUNT]], description


def create_template_figures(log: StudyLog, measure: models.TemplateFit, scores: pd.DataFrame) -> list[FigureSpec]:
    """Return figures of the first subject's templates in up to `measure.figures` evenly spaced conditions."""
    first_subjects: dict[str, int] = {}
    for subject in sorted(scores["subject"].unique().tolist()):
        first_subjects.setdefault(log.subject_conditions[subject], subject)
    conditions = [name for name in log.design_index.conditions if name in first_subjects]
    figures = []
    for index in np.unique(np.linspace(0, len(conditions) - 1, measure.figures).round().astype(int)):
        condition = conditions[index]
        subject = first_subjects[condition]
        subject_scores = scores[scores["subject"] == subject]
        last_block = int(subject_scores["_block"].max())
        phrases, description = _select_plotted_phrases(measure, subject_scores[subject_scores["_block"] == last_block])
        if phrases.empty:
            continue
        block = RatingBlock(log, subject, last_block)
        sentence_index = pd.MultiIndex.from_frame(block.sentences[["phrase", "frame"]])
        rows = sentence_index.get_indexer(pd.MultiIndex.from_frame(phrases[["phrase", "frame"]]))
        cells = log.query_table("SELECT row, col FROM cell_log WHERE subject = ? ORDER BY cell", subject).to_numpy()
        is_marked = block.get_cell_mask(measure.cells) & (measure.cells != "all")
        caption = f"Predicted and true templates of subject {subject}, the first in {condition}. {description}."
        caption += " Each is shaded from its own least value (dark) to its greatest."
        if is_marked.any():
            caption += f" Dots mark {CELL_SELECTION_LABELS[measure.cells]}, over which ρ is taken."
        create_figure = partial(plot_templates, phrases, block.ratings[rows], block.expected[rows], cells, is_marked)
        figures.append(FigureSpec(caption, create_figure))
    return figures


def create_loss_figures(log: StudyLog, scores: pd.DataFrame) -> list[FigureSpec]:
    """Return a figure of loss and ρ by epoch, or no figure if no subject logged a training loss."""
    fits = scores.groupby(["subject", "trained_at"], as_index=False)[["value"]].mean()
    query = "SELECT subject, trained AS trained_at, training_loss, validation_loss FROM losses WHERE NOT probe"
    losses = log.query_table(query).astype({"training_loss": float, "validation_loss": float})
    table = losses[losses["subject"].isin(fits["subject"])].merge(fits, on=["subject", "trained_at"], how="outer")
    if table["training_loss"].isna().all():
        return []
    table["condition"] = table["subject"].map(log.subject_conditions)
    caption = "Loss and pooled ρ by epoch, and the one against the other. Thin lines are subjects, thick ones means."
    return [FigureSpec(caption, partial(plot_fit_against_loss, table))]
