"""Selects the blocks of ratings that a measure reads, and scores their sentences once."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measures.spatial.ratings import RatingBlock
from wuglab.analysis.measures.spatial.tables import get_within_subject_keys
from wuglab.protocols.design_index import TAG_SUFFIX
from wuglab.protocols.models.spatial_measures import RatingMeasure

type BlockScorer = Callable[[RatingBlock, bool], pd.DataFrame]
"""Maps a block, and whether it is its cell's last, to rows of `RatingBlock.sentences` with a `value` column."""


@dataclass(frozen=True)
class SentenceScores:
    """The scored sentences that pass a measure's `where`, with `subject`, `clock`, `trained_at` and `_block`."""

    all_blocks: pd.DataFrame
    last_blocks: pd.DataFrame
    """Only the last block of each subject and `by` cell."""


@dataclass(frozen=True)
class _SelectedBlock:
    number: int
    clock_time: int
    trained_before: int
    cell: dict[str, str]


def _group_blocks_by_cell(
    log: StudyLog, measure: RatingMeasure, subject: int, probe_clock: str | None
) -> list[list[_SelectedBlock]]:
    """Return the subject's finished blocks that pass `where`, in order, for each cell of the block-level `by` keys."""
    filters = log.design_index.get_within_subject_filters(measure.where)
    by = get_within_subject_keys(log, measure)
    block_keys = [key for key in [*by, *filters] if key not in measure.sentence_columns]
    blocks = log.get_history(subject).blocks
    phases = log.design_index.get_measure_phases(measure, log.subject_conditions[subject])
    blocks_by_cell: dict[tuple[str, ...], list[_SelectedBlock]] = {}
    for block in blocks[blocks["phase"].isin(phases) & blocks["outcome"].notna()].to_dict("records"):
        values = block["tags"] | {tag + TAG_SUFFIX: value for tag, value in block["tags"].items()}
        values |= {"phase": block["phase"], "block": block["block"], "trained": block["trained_before"]}
        if any(values.get(key) is None for key in block_keys):
            continue
        if not all(filters[key].matches(values[key]) for key in block_keys if key in filters):
            continue
        cell = {key: str(values[key]) for key in block_keys if key in by}
        selected = _SelectedBlock(block["block"], block[probe_clock or "trained_before"], block["trained_before"], cell)
        blocks_by_cell.setdefault(tuple(cell.values()), []).append(selected)
    return list(blocks_by_cell.values())


def score_sentences(log: StudyLog, measure: RatingMeasure, score_block: BlockScorer) -> SentenceScores:
    """Apply `score_block` to every selected probe, or to the last block of each cell if the phases are not probes."""
    filters = log.design_index.get_within_subject_filters(measure.where)
    probe_clock = log.get_probe_clock(measure)
    settings = measure.model_dump_json(include={"cells", "rater", "of", "minus"})
    tables = []
    for subject in log.select_subjects(measure):
        for cell_blocks in _group_blocks_by_cell(log, measure, subject, probe_clock):
            for block in cell_blocks if probe_clock else cell_blocks[-1:]:
                is_last = block is cell_blocks[-1]
                cache_key = (settings, subject, block.number, is_last)
                if cache_key not in log.rating_score_cache:
                    log.rating_score_cache[cache_key] = score_block(RatingBlock(log, subject, block.number), is_last)
                rows = log.rating_score_cache[cache_key]
                for key in filters.keys() & measure.sentence_columns:
                    rows = rows[rows[key].isin([label for label in rows[key].unique() if filters[key].matches(label)])]
                columns = {
                    "subject": subject,
                    "_block": block.number,
                    "clock": block.clock_time,
                    "trained_at": block.trained_before,
                }
                tables.append(rows.assign(**(columns | block.cell), _last=is_last))
    if tables:
        all_blocks = pd.concat(tables, ignore_index=True)
    else:
        by = get_within_subject_keys(log, measure)
        all_blocks = pd.DataFrame(columns=["subject", *by, "status", "clock", "value", "_last"])
    return SentenceScores(all_blocks, all_blocks[all_blocks["_last"].astype(bool)])
