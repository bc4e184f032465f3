"""Measures of ratings: their fit to the true templates, and whether they discriminate two connectives."""

from dataclasses import replace

import numpy as np
import pandas as pd

from wuglab.analysis.data.sql_builder import build_in_clause, build_subject_predicates
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measure_result import MeasureResult, SubjectValues, TimeSeries
from wuglab.analysis.measures.spatial.ratings import (
    CELL_SELECTION_LABELS,
    PART_LABELS,
    RATERS,
    SEEN,
    RatingBlock,
    compute_rowwise_spearman,
    compute_spearman_p_values,
)
from wuglab.analysis.measures.spatial.scoring import SentenceScores, score_sentences
from wuglab.analysis.measures.spatial.tables import (
    build_baseline_table,
    build_overview_table,
    create_loss_figures,
    create_template_figures,
    get_within_subject_keys,
    select_part,
)
from wuglab.analysis.stats.influence import INFLUENCE_COLUMN, Influence, compute_mean_influence
from wuglab.protocols.models import spatial_measures as models


def compute_template_fit(log: StudyLog, measure: models.TemplateFit) -> MeasureResult:
    """Return Spearman's ρ between ratings and true templates, averaged over phrases."""

    def score_block(block: RatingBlock, is_last: bool) -> pd.DataFrame:
        cells = block.get_cell_mask(measure.cells)
        sentences = block.sentences
        raters = RATERS if is_last and measure.rater == "model" else (measure.rater,)
        correlations = {
            rater: compute_rowwise_spearman(block.get_predicted_templates(rater)[:, cells], block.expected[:, cells])
            for rater in raters
        }
        unordered_phrases = list(zip(sentences["phrase_type"], map(frozenset, sentences["words"])))
        seen_phrases = {phrase for phrase, status in zip(unordered_phrases, sentences["status"]) if status == SEEN}
        rho = correlations[measure.rater]
        cell_counts = np.isfinite(block.get_predicted_templates(measure.rater)[:, cells]).sum(axis=1)
        return sentences.assign(
            **correlations,
            value=rho,
            p=compute_spearman_p_values(rho, cell_counts),
            has_seen_permutation=[phrase in seen_phrases for phrase in unordered_phrases],
        )

    scores = score_sentences(log, measure, score_block)
    source = "a subject's ratings" if measure.rater == "model" else f"the baseline “{measure.rater}”"
    method_text = (
        f"Spearman's ρ between {source} and a phrase's true template, over {CELL_SELECTION_LABELS[measure.cells]}, "
        "was averaged over phrases. A constant template has no ρ, and was counted and left out."
    )
    unparsable_count = log.query_table("SELECT total(unparsable) AS n FROM rating_reply_log")["n"].item()
    if unparsable_count:
        method_text += (
            f" In the whole study {unparsable_count:,.0f} replies were unparsable; their cells were left out."
        )
    result = _build_result(log, measure, scores, "ρ", method_text)
    if measure.rater != "model" or scores.last_blocks.empty:
        return result
    tables = {
        "Mean rho and median p": build_overview_table(log, measure, scores.last_blocks),
        "Baselines": build_baseline_table(log, measure, scores.last_blocks),
    }
    figures = create_template_figures(log, measure, scores.last_blocks)
    if log.get_probe_clock(measure):
        figures += create_loss_figures(log, scores.all_blocks)
    return replace(result, tables=tables, figures=figures)


def compute_composition(log: StudyLog, measure: models.Composition) -> MeasureResult:
    """Return Spearman's ρ between the rated and the true difference of two phrases, averaged over word pairs."""

    def score_block(block: RatingBlock, _is_last: bool) -> pd.DataFrame:
        sentences = block.sentences.reset_index(names="row_index")
        cells = block.get_cell_mask(measure.cells)
        minuends = sentences[sentences["phrase_type"] == measure.of]
        subtrahends = sentences[sentences["phrase_type"] == measure.minus]
        pairs = minuends.merge(subtrahends, on=["words", "frame"], suffixes=("", "_other"))
        rows = pairs["row_index"]
        other_rows = pairs["row_index_other"]
        rated_difference = (block.ratings[rows] - block.ratings[other_rows])[:, cells]
        # Rounded, so that floating-point error does not break ties in rank.
        true_difference = (block.expected[rows] - block.expected[other_rows])[:, cells].round(11)
        return pairs.assign(
            status=pairs["status"].where(pairs["status"] == pairs["status_other"], "mixed"),
            value=compute_rowwise_spearman(rated_difference, true_difference),
            chance=compute_rowwise_spearman(block.get_predicted_templates("average")[rows][:, cells], true_difference),
        )

    difference = f"{measure.of} − {measure.minus}"
    method_text = (
        f"Composition was Spearman's ρ between the rated and the true difference ({difference}) for each pair of "
        f"words, over {CELL_SELECTION_LABELS[measure.cells]}. "
        f"A pair is seen, or held out, if both of its phrases are. A rater that "
        "ignores the connective has no difference, and so no ρ. Chance is the mean ρ, over all pairs, of one that "
        f"averages the words' true templates and rates every “{measure.of}” phrase higher by a constant factor."
    )
    return _build_result(log, measure, score_sentences(log, measure, score_block), f"ρ of {difference}", method_text)


def _compute_phrase_influence(sentences: pd.DataFrame) -> Influence | None:
    """Return the influence of each phrase on the mean `value` of `sentences`, or None if there is no value."""
    values = sentences["value"].to_numpy(float)
    return None if np.isnan(values).all() else compute_mean_influence(values, sentences["phrase"].to_numpy(), False)


def _build_result(
    log: StudyLog, measure: models.RatingMeasure, scores: SentenceScores, label: str, method_text: str
) -> MeasureResult:
    by = get_within_subject_keys(log, measure)
    chance = float(scores.last_blocks["chance"].mean()) if "chance" in scores.last_blocks else 0.0
    parts = {}
    for part, part_label in PART_LABELS.items():
        table = select_part(scores.last_blocks, part).groupby(["subject", *by], as_index=False)[["value"]].mean()
        table["note"] = np.where(table["value"].isna(), "every template is constant", None)  # type: ignore[call-overload]
        if log.needs_item_influence:
            groups = select_part(scores.last_blocks, part).groupby(["subject", *by])
            influences = [_compute_phrase_influence(rows) for _, rows in groups]
            table[INFLUENCE_COLUMN] = pd.Series(influences, index=table.index, dtype=object)
        # Without bounds the estimate is the arithmetic mean of ρ, as the paper reports it.
        parts[part] = SubjectValues(table.assign(chance=chance), f"{label}, {part_label}", by)
    time_series = None
    if log.get_probe_clock(measure) and len(scores.all_blocks):
        table = scores.all_blocks.groupby(["subject", *by, "clock"], as_index=False)[["value"]].mean()
        time_series = TimeSeries(table, f"{label}, pooled", "Epochs", by, chance)
        method_text += " It was taken from each subject's last probe."
    predicates = [
        f"t.phase {build_in_clause(log.get_measure_phases(measure))}",
        *build_subject_predicates(log, measure),
    ]
    columns = (
        "subject, condition, block, trained, phrase, phrase_type, frame, seen, held_out, row, col, rating, expected"
    )
    sql = f"SELECT {columns}\nFROM ratings t\nWHERE {' AND '.join(predicates)}"
    return MeasureResult(parts, method_text, sql, time_series)
