"""d', the criterion and the hit and false-alarm rates of each subject, from the view `responses`."""

from functools import lru_cache

import pandas as pd

from wuglab.analysis.data.sql_builder import build_grouped_query, build_in_clause, quote_literal
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.measure_result import MeasureResult, SubjectValues
from wuglab.analysis.measures.trial_selection import TrialSelection
from wuglab.analysis.stats.signal_detection import compute_detection_indices
from wuglab.protocols.models.psychophysics_measures import SignalDetection

_COUNT_COLUMNS = ["hits", "signals", "false_alarms", "noises"]
_COUNT_AGGREGATES = (
    "sum(_is_signal AND _is_yes) AS hits, sum(_is_signal) AS signals,\n"
    "  sum(NOT _is_signal AND _is_yes) AS false_alarms, sum(NOT _is_signal) AS noises"
)
_PART_LABELS = {
    "d_prime": "d′",
    "criterion": "Criterion c",
    "hit_rate": "Hit rate",
    "false_alarm_rate": "False-alarm rate",
}


def compute_signal_detection(log: StudyLog, measure: SignalDetection) -> MeasureResult:
    """Return `d_prime`, `criterion`, `hit_rate` and `false_alarm_rate`. A response that timed out is not counted."""
    selection = TrialSelection(log, measure)
    signal_clause = build_in_clause(measure.signal)
    response_columns = f"r.expected {signal_clause} AS _is_signal, r.choice {signal_clause} AS _is_yes"
    response_predicate = _build_response_predicate(log, measure)

    @lru_cache(maxsize=1)
    def load_responses(subject: int) -> pd.DataFrame:
        query = f"SELECT r.trial, {response_columns} FROM responses r WHERE r.subject = ? AND {response_predicate}"
        return log.query_table(query, subject).astype({"_is_signal": bool, "_is_yes": bool})

    rows = []
    for keys, trials in selection.iterate_cells():
        if trials is None:
            rows.append(keys | {"note": selection.missing_probe_note})
            continue
        responses = load_responses(keys["subject"])
        responses = responses[responses["trial"].isin(trials.get_raw_column("trial"))]
        rows.append(keys | _summarise_responses(responses["_is_signal"], responses["_is_yes"]))
    key_columns = ["subject", *measure.by]
    table = pd.DataFrame(rows, columns=[*key_columns, *_PART_LABELS, *_COUNT_COLUMNS, "note"])
    parts = {}
    for part, label in _PART_LABELS.items():
        values = table[key_columns].assign(value=table[part], note=table["note"].where(table[part].isna()))
        if part.endswith("_rate"):
            parts[part] = SubjectValues(values, label, measure.by, (0, 1))
        else:
            parts[part] = SubjectValues(values.assign(chance=0.0), label, measure.by)

    trial_query, rank_predicate = selection.build_query(["t.trial AS _trial"])
    response_query = (
        f"SELECT s.*, {response_columns}\nFROM (\n{trial_query}\n) s\n"
        f"JOIN responses r ON r.subject = s.subject AND r.trial = s._trial\nWHERE {response_predicate}"
    )
    return MeasureResult(
        parts,
        method_text=_describe_method(measure) + selection.describe(),
        sql=build_grouped_query(response_query, measure.by, _COUNT_AGGREGATES, rank_predicate),
        tables={"Response counts": table[[*key_columns, *_COUNT_COLUMNS]].dropna().convert_dtypes()},
        at=selection.target_time,
    )


def _build_response_predicate(log: StudyLog, measure: SignalDetection) -> str:
    """Return the condition on the row `r` of `responses` under which it is counted."""
    design = log.design_index
    # Over all conditions, since a yoked phase has the trial types of its leader.
    key_clause = build_in_clause(measure.list_scored_keys(design.get_measure_stages(measure, design.conditions)))
    predicates = [f"r.expected {key_clause}", f"r.choice {key_clause}"]
    if measure.step is not None:
        predicates.append(f"r.step = {measure.step}")
    if measure.noise != "all":
        predicates.append(f"r.role IN ('target', {quote_literal(measure.noise)})")
    return " AND ".join(predicates)


def _summarise_responses(is_signal: pd.Series, is_yes: pd.Series) -> dict[str, float | str]:
    hit_count = int((is_signal & is_yes).sum())
    signal_count = int(is_signal.sum())
    false_alarm_count = int((~is_signal & is_yes).sum())
    noise_count = len(is_signal) - signal_count
    row: dict[str, float | str] = dict(zip(_COUNT_COLUMNS, (hit_count, signal_count, false_alarm_count, noise_count)))
    if signal_count:
        row["hit_rate"] = hit_count / signal_count
    if noise_count:
        row["false_alarm_rate"] = false_alarm_count / noise_count
    if not (signal_count and noise_count):
        return row | {"note": f"no response to {'noise' if signal_count else 'a signal'}"}
    return row | compute_detection_indices(hit_count, signal_count, false_alarm_count, noise_count)._asdict()


def _describe_method(measure: SignalDetection) -> str:
    text = (
        f"With “{'” or “'.join(measure.signal)}” as the signal, d′ was z(H) − z(F) and the criterion c was "
        "−(z(H) + z(F))/2, for hit rate H and false-alarm rate F. For these two, every rate had the log-linear "
        "correction (Hautus, 1995), with its added counts divided between signal and noise in proportion to their "
        "frequencies. Time-outs were not counted."
    )
    if measure.step is not None:
        text += f" Only the response in Step {measure.step + 1} counted."
    if measure.noise != "all":
        text += f" False alarms were counted on {'lures only' if measure.noise == 'lure' else 'non-lures only'}."
    return text
