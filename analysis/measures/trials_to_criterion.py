"""The `trials_to_criterion` measure: learning trials until a stopping rule was met, with censoring."""

import pandas as pd

from wuglab.analysis.data.sql_builder import build_grouped_query, build_in_clause, build_row_query
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measure_result import MeasureResult, SubjectValues
from wuglab.protocols.models.measures import TrialsToCriterion


def compute_trials_to_criterion(log: StudyLog, measure: TrialsToCriterion) -> MeasureResult:
    """Return the learning trials until the criterion of the last selected block. `event` is False if censored."""
    by = measure.by
    is_lifetime = measure.clock == "lifetime"
    rows = []
    unstarted_subjects = []
    mid_loop_subjects = []
    for subject in log.select_subjects(measure):
        history = log.get_history(subject)
        condition = log.subject_conditions[subject]
        planned_count = len(log.design_index.get_measure_stages(measure, [condition]))
        is_in_phase = history.blocks["phase"].isin(log.design_index.get_measure_phases(measure, condition))
        blocks = history.blocks.assign(**{f"by {key}": history.get_label_column("blocks", key) for key in by})
        blocks = blocks[is_in_phase & history.match_blocks(log.design_index.get_within_subject_filters(measure.where))]
        if blocks.empty and planned_count and is_lifetime and history.trained_count and not by:
            unstarted_subjects.append(subject)
            rows.append({"subject": subject, "value": history.trained_count, "event": False})
        # A subject between two blocks of a loop has met a criterion, but not yet the last one.
        is_mid_loop = log.subjects["status"][subject] != "complete" and is_in_phase.sum() < planned_count and not by
        if is_mid_loop:
            mid_loop_subjects.append(subject)
        for labels, cell_blocks in blocks.groupby([f"by {key}" for key in by] or ["subject"], observed=True):
            last_block = cell_blocks.iloc[-1]
            met_criterion = last_block["outcome"] == "criterion"
            earlier_trials = last_block["trained_before"] if is_lifetime else cell_blocks["trials"].iloc[:-1].sum()
            value = earlier_trials + last_block["criterion_at" if met_criterion else "trials"]
            event = met_criterion and not is_mid_loop
            rows.append({"subject": subject, **dict(zip(by, labels)), "value": value, "event": event})
    table = pd.DataFrame(rows, columns=["subject", *by, "value", "event"])
    label = "Trials to criterion, since birth" if is_lifetime else "Trials to criterion"
    origin = "birth" if is_lifetime else "the start of the phase"
    method_text = (
        f"Trials to criterion were counted from {origin} until the phase's "
        "stopping rule was met in its last block. A subject that did not meet it was censored where it stopped."
    )
    values = SubjectValues(table[table["value"] > 0], label, by, (0, None))
    return MeasureResult(
        {"value": values}, method_text, _build_query(log, measure, unstarted_subjects, mid_loop_subjects)
    )


def _build_query(
    log: StudyLog, measure: TrialsToCriterion, unstarted_subjects: list[int], mid_loop_subjects: list[int]
) -> str:
    """Return the measure's SQL. The two lists hold subjects who stopped before the phase, or between its blocks."""
    columns = [
        "t.block",
        "t.trained_before",
        "t.trials AS _block_trials",
        "coalesce(t.criterion_at, t.trials) AS taken",
        "t.outcome",
    ]
    # With max(block) in the select list, SQLite takes the bare columns from the last block.
    earlier_trials = "trained_before" if measure.clock == "lifetime" else "sum(_block_trials) - _block_trials"
    event = "outcome IS 'criterion'"
    if mid_loop_subjects:
        event += f" AND subject NOT {build_in_clause(mid_loop_subjects)}"
    aggregates = f"{earlier_trials} + taken AS value, {event} AS event, max(block) AS last_block"
    query = build_grouped_query(build_row_query(log, measure, columns, view="blocks"), measure.by, aggregates)
    if unstarted_subjects:
        query += (
            "\nUNION ALL\nSELECT subject, condition, max(trained_before + trials), 0, NULL FROM blocks\n"
            f"WHERE learning AND NOT probe AND subject {build_in_clause(unstarted_subjects)} GROUP BY subject"
        )
    return query
