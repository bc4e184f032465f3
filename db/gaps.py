"""Rows that a log must hold according to its own counts, and does not."""

import json
import sqlite3

from wuglab.db.reader import get_metadata

# A log that was begun in format 1 has no `trial_tasks` key.
_FORMAT_1_TRIAL_TASKS = ["navigate", "point"]

_TRIAL_GAPS = """
WITH counted AS (
  SELECT subject, sum(trials) AS expected FROM block_log WHERE task IN (SELECT value FROM json_each(?)) GROUP BY subject
), stored AS (
  SELECT subject, count(*) AS actual, max(trial) AS last_trial FROM trial_log GROUP BY subject
)
SELECT subject, coalesce(actual, 0) AS trial_count, coalesce(expected, 0) AS block_total,
       coalesce(last_trial, 0) AS last
FROM subject_log LEFT JOIN counted USING (subject) LEFT JOIN stored USING (subject)
WHERE trial_count != block_total OR trial_count != last"""

_BLOCK_GAPS = "SELECT subject, count(*), max(block) FROM block_log GROUP BY subject HAVING count(*) != max(block)"

# The first segments of a run begun in format 1 have no row, so rows are counted from the lowest number.
_SEGMENT_GAPS = """
SELECT subject, count(*), segments - min(segment) + 1 AS expected FROM segment_log JOIN subject_log USING (subject)
GROUP BY subject HAVING count(*) != expected OR max(segment) != segments"""


def get_trial_tasks(log: sqlite3.Connection) -> list[str]:
    """Return the names of the tasks whose blocks write to `trial_log`."""
    task_names = get_metadata(log, "trial_tasks")
    return _FORMAT_1_TRIAL_TASKS if task_names is None else task_names


def find_gaps(log: sqlite3.Connection) -> list[str]:
    """Describe each subject's missing or surplus trials, blocks and segments. A whole log gives an empty list."""
    gaps = [
        f"subject {subject} has {count:,} trials numbered up to {last:,}, and its blocks count {expected:,}"
        for subject, count, expected, last in log.execute(_TRIAL_GAPS, (json.dumps(get_trial_tasks(log)),))
    ]
    for noun, query in {"blocks": _BLOCK_GAPS, "segments": _SEGMENT_GAPS}.items():
        gaps += [
            f"subject {subject} has {count:,} of {expected:,} {noun}" for subject, count, expected in log.execute(query)
        ]
    return gaps
