"""A run's trials as a DataFrame, with its factors and tags as columns."""

import json
from pathlib import Path

lazy import pandas as pd

from wuglab.common.errors import InputError, suggest_name
from wuglab.db.reader import open_database
lazy from wuglab.analysis.data.columns import format_label

_TRIALS_QUERY = """
SELECT t.*, c.levels FROM trials t JOIN conditions c USING (condition)
WHERE (:phase IS NULL OR t.phase = :phase) AND t.subject IN (SELECT subject FROM subjects WHERE status != 'abandoned')
ORDER BY t.subject, t.trial"""


def load_trials(run: str | Path, phase: str | None = None) -> pd.DataFrame:
    """Return the view `trials`, with one more column for each factor and tag. It works during a run.

    A factor or tag whose values are all plain numbers has a numeric column; labels such as `007` stay strings. If its
    name is already a column, it is named `NAME (factor)` or `NAME (tag)`. Participants who
    abandoned the study are omitted.

    Args:
        run: The run directory.
        phase: The name of one phase or probe; by default all are loaded, training included.
    """
    with open_database(run) as log:
        phase_names = [name for (name,) in log.execute("SELECT DISTINCT phase FROM blocks")]
        if phase is not None and phase not in phase_names:
            raise InputError(f'{run}: no phase named "{phase}" is in the log. {suggest_name(phase, phase_names)}')
        trials = pd.read_sql_query(_TRIALS_QUERY, log, params={"phase": phase})
    json_columns = {"factor": trials.pop("levels"), "tag": trials.pop("tags")}
    for role, json_column in json_columns.items():
        expanded = _expand_json_column(json_column)
        names = {name: f"{name} ({role})" for name in expanded if name in trials}
        trials = pd.concat([trials, expanded.rename(columns=names)], axis="columns")
    return trials


def _expand_json_column(json_column: pd.Series) -> pd.DataFrame:
    """Return one column for each key of the JSON objects in `json_column`. Each distinct object is parsed once."""
    codes, texts = pd.factorize(json_column)
    distinct_rows = pd.DataFrame([json.loads(text) for text in texts], index=range(len(texts)))
    for name in distinct_rows:
        labels = distinct_rows[name].dropna().map(format_label)
        numbers = pd.to_numeric(labels, errors="coerce")
        if numbers.notna().all() and (numbers.map(format_label) == labels).all():
            distinct_rows[name] = numbers
    return distinct_rows.take(codes).reset_index(drop=True)
