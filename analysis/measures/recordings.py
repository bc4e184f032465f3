"""Selects the recordings of subjects' networks that the `attention` and `embeddings` measures read."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wuglab.analysis.data.sql_builder import build_in_clause, build_subject_predicates
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.data.subject_history import SubjectHistory
from wuglab.protocols.design_index import FilterMapping
from wuglab.protocols.models.measures import BLOCK_COLUMNS, RecordingMeasure


@dataclass(frozen=True)
class Recording:
    """What was recorded from one subject in one block."""

    history: SubjectHistory
    cell: dict[str, object]
    """The block's labels for those `by` keys that are columns or tags of blocks."""
    rows: pd.DataFrame
    """The columns `name`, `label`, `part` and `value` of `recording_log`."""

    def get_vectors(self, name: str) -> pd.DataFrame:
        """Return the recording `name`, with a row for each label and a column for each component."""
        return self.rows[self.rows["name"] == name].pivot(index="label", columns="part", values="value")


def iterate_last_recordings(log: StudyLog, measure: RecordingMeasure) -> Iterator[Recording]:
    """Yield each subject's last recording in each cell of the block-level `by` keys."""
    filters = log.design_index.get_within_subject_filters(measure.where)
    for subject in log.select_subjects(measure):
        history = log.get_history(subject)
        blocks = history.blocks
        query = "SELECT DISTINCT block FROM recording_log WHERE subject = ? AND name = ?"
        recorded_blocks = log.query_table(query, subject, measure.recording)["block"]
        block_filters = {key: value_filter for key, value_filter in filters.items() if is_block_key(history, key)}
        phases = log.design_index.get_measure_phases(measure, log.subject_conditions[subject])
        mask = (
            blocks["phase"].isin(phases) & blocks["block"].isin(recorded_blocks) & history.match_blocks(block_filters)
        )
        keys = [key for key in measure.by if is_block_key(history, key)]
        last_rows = {
            tuple(history.get_label_column("blocks", key)[row] for key in keys): row for row in np.flatnonzero(mask)
        }
        query = "SELECT name, label, part, value FROM recording_log WHERE subject = ? AND block = ?"
        for labels, row in last_rows.items():
            rows = log.query_table(query, subject, int(blocks["block"].iloc[row]))
            yield Recording(history, dict(zip(keys, labels)), rows)


def is_block_key(history: SubjectHistory, key: str) -> bool:
    """Return whether `key` is a column or a tag of the subject's blocks."""
    return key in BLOCK_COLUMNS or len(history.get_label_column("blocks", key).categories) > 0


def select_items(history: SubjectHistory, keys: list[str], where: FilterMapping) -> pd.DataFrame:
    """Return the columns and tags `keys` of the subject's items that pass `where`."""
    items = pd.DataFrame({key: history.get_label_column("items", key) for key in [*keys, *where]}).astype(object)
    for key, value_filter in where.items():
        items = items.loc[[not pd.isna(label) and value_filter.matches(label) for label in items[key]]]
    return items[list(dict.fromkeys(keys))]


def build_recording_query(log: StudyLog, measure: RecordingMeasure, names: list[str]) -> str:
    """Return SQL for the rows of the recordings `names` in the phases and conditions of `measure`."""
    predicates = [f"t.phase {build_in_clause(log.get_measure_phases(measure))}", f"t.name {build_in_clause(names)}"]
    where = " AND ".join(predicates + build_subject_predicates(log, measure))
    return f"SELECT subject, condition, block, name, label, part, value\nFROM recordings t\nWHERE {where}"
