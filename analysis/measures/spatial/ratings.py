"""A block of ratings from the log, beside its true templates and baselines, and their rank correlations."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtr
from scipy.stats import rankdata

from wuglab.analysis.data.study_log import StudyLog

MIN_CELL_COUNT = 3
SEEN = "seen"
HELD_OUT = "held_out"
NO_INSTANCES = "no instances"
PART_LABELS = {"pooled": "pooled", SEEN: "seen", HELD_OUT: "held out"}
RATERS = ("model", "untrained", "counts", "first-word", "average")
CELL_SELECTION_LABELS = {
    "all": "all rated cells",
    "studied": "the cells that were studied",
    "new": "the cells that were never studied",
}


def compute_rowwise_spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return Spearman's ρ for each pair of rows. Tied values get their mean rank, and NaN cells are omitted.

    Args:
        first: Shape (row_count, cell_count).
        second: Shape (row_count, cell_count).

    Returns:
        Shape (row_count,), with NaN where either row is constant or fewer than `MIN_CELL_COUNT` cells remain.
    """
    if first.shape[1] < MIN_CELL_COUNT:
        return np.full(len(first), np.nan)
    is_present = ~(np.isnan(first) | np.isnan(second))
    cell_counts = is_present.sum(axis=1, keepdims=True)
    # Omitted cells rank last, so they do not change the other ranks.
    x, y = (
        (rankdata(np.where(is_present, rows, np.inf), axis=1) - (cell_counts + 1) / 2) * is_present
        for rows in (first, second)
    )
    norm = np.sqrt((x * x).sum(axis=1) * (y * y).sum(axis=1))
    return (x * y).sum(axis=1) / np.where((norm > 0) & (cell_counts[:, 0] >= MIN_CELL_COUNT), norm, np.nan)


def compute_spearman_p_values(rho: np.ndarray, cell_count: np.ndarray | int) -> np.ndarray:
    """Return the two-sided p-value, from Student's t, of each `rho` over `cell_count` observations."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return 2 * stdtr(cell_count - 2, -np.abs(rho) * np.sqrt((cell_count - 2) / (1 - rho**2).clip(0)))


def _parse_json_arrays(texts: pd.Series) -> np.ndarray:
    return np.array(json.loads(f"[{','.join(texts)}]"), float)


@dataclass
class RatingBlock:
    """One subject's block. Arrays have a row for each of `sentences` and a column for each cell of the grid."""

    log: StudyLog
    subject: int
    block: int

    @cached_property
    def _template_rows(self) -> pd.DataFrame:
        return self.log.query_table("SELECT * FROM templates WHERE subject = ? AND block = ?", self.subject, self.block)

    @cached_property
    def sentences(self) -> pd.DataFrame:
        """The `phrase`, `phrase_type`, `frame`, `status` and `words` of each rated sentence."""
        rows = self._template_rows
        status = np.where(rows["seen"], SEEN, np.where(rows["held_out"], HELD_OUT, NO_INSTANCES))
        words = [tuple(words) for words in json.loads(f"[{','.join(rows['words'])}]")]
        return rows[["phrase", "phrase_type", "frame"]].assign(status=status, words=pd.Series(words))

    @cached_property
    def ratings(self) -> np.ndarray:
        return _parse_json_arrays(self._template_rows["ratings"])

    @cached_property
    def expected(self) -> np.ndarray:
        return _parse_json_arrays(self._template_rows["expected"])

    @cached_property
    def _training_counts(self) -> pd.DataFrame:
        """Training instances of each phrase at each cell, over all frames and lessons; NaN where never studied."""
        query = """SELECT i.phrase, i.training FROM lessons l JOIN study_log i ON i.subject = l.subject
            AND i.block = l.lesson WHERE l.subject = ? AND l.block = ?"""
        rows = self.log.query_table(query, self.subject, self.block)
        counts = _parse_json_arrays(rows["training"]).reshape(len(rows), self.expected.shape[1])
        return pd.DataFrame(counts, rows["phrase"]).groupby(level=0).sum(min_count=1)  # type: ignore[return-value]

    def get_cell_mask(self, selection: str) -> np.ndarray:
        """Return a mask of shape (cell_count,) of the rated cells in `selection`: "all", "studied" or "new"."""
        is_rated = ~np.isnan(self.ratings).all(axis=0)
        if selection == "all":
            return is_rated
        is_studied = self._training_counts.notna().to_numpy().any(axis=0)
        return is_rated & (is_studied if selection == "studied" else ~is_studied)

    @cached_property
    def _word_templates(self) -> dict[str, np.ndarray]:
        rows = self.log.query_table("SELECT word, expected FROM word_log WHERE subject = ?", self.subject)
        return dict(zip(rows["word"], _parse_json_arrays(rows["expected"])))

    def get_predicted_templates(self, rater: str) -> np.ndarray:
        """Return the templates that `rater`, one of `RATERS`, predicts, shape (sentence_count, cell_count)."""
        if rater == "model":
            return self.ratings
        if rater == "untrained":
            return self._read_untrained_ratings()
        if rater == "counts":
            proportions = self._training_counts / self._training_counts.sum()
            return proportions.reindex(self.sentences["phrase"]).fillna(0).to_numpy()
        words_by_sentence = [words[:1] if rater == "first-word" else words for words in self.sentences["words"]]
        # Rounded, so that floating-point error does not break ties in rank.
        return np.array(
            [sum(self._word_templates[word] for word in words) / len(words) for words in words_by_sentence]
        ).round(11)

    def _read_untrained_ratings(self) -> np.ndarray:
        """Return the subject's ratings before it studied anything; NaN for sentences that it did not rate then."""
        query = """SELECT phrase, frame, ratings FROM block_log b CROSS JOIN rating_log USING (subject, block)
            WHERE subject = ?1 AND NOT trained_before AND block NOT IN (SELECT l.block FROM lessons l
              JOIN block_log s ON s.subject = l.subject AND s.block = l.lesson WHERE l.subject = ?1 AND s.probe)"""
        rows = (
            self.log.query_table(query, self.subject)
            .drop_duplicates(["phrase", "frame"])
            .set_index(["phrase", "frame"])
        )
        ratings = pd.DataFrame(
            _parse_json_arrays(rows["ratings"]).reshape(len(rows), self.expected.shape[1]), rows.index
        )
        return ratings.reindex(pd.MultiIndex.from_frame(self.sentences[["phrase", "frame"]])).to_numpy()
