"""Checks that the log is complete, and that one set of software versions wrote all of it."""

import json
from collections import defaultdict

from wuglab.analysis.audit.result import CheckResult, CheckStatus
from wuglab.analysis.data.study_log import StudyLog
from wuglab.common.text_formatting import format_list
from wuglab.db.gaps import find_gaps
from wuglab.db.reader import LogError

_MAX_LISTED_GAPS = 6

_UNMATCHED_OBJECTS = """SELECT subject FROM subject_log s
WHERE (SELECT count(*), total(trial) FROM trial_log WHERE subject = s.subject)
   != (SELECT count(*), total(trial) FROM object_log WHERE subject = s.subject AND rank = 0)"""

_HAS_UNRECORDED_VERSIONS = """SELECT 1 FROM subject_log s
WHERE segments > (SELECT count(versions) FROM segment_log g WHERE g.subject = s.subject AND checksum IS NOT NULL)"""


def require_matching_objects(log: StudyLog) -> None:
    """Raise LogError unless `trial_log` and `object_log` hold the same trials, since measures join them by position."""
    if not log.is_imported and (row := log.connection.execute(_UNMATCHED_OBJECTS).fetchone()):
        raise LogError(
            f"subject {row[0]}: the log's tables trial_log and object_log do not hold the same trials. Restore the log "
            "from a copy. To leave data out, use `exclude` or `where` in place of deleting rows."
        )


def check_gaps(log: StudyLog) -> CheckResult:
    """Flag missing or surplus trials, blocks and segments."""
    name = "Gaps in the log"
    if gaps := find_gaps(log.connection):
        remainder = f"; and {len(gaps) - _MAX_LISTED_GAPS:,} more" if len(gaps) > _MAX_LISTED_GAPS else ""
        detail = f"Rows are missing or surplus: {'; '.join(gaps[:_MAX_LISTED_GAPS])}{remainder}."
        return CheckResult(name, CheckStatus.FLAG, detail)
    detail = "Trials, blocks and segments are numbered without a gap, and match the logged counts."
    return CheckResult(name, CheckStatus.PASS, detail)


def describe_version_changes(log: StudyLog) -> list[str]:
    """Return a caution if the segments were written with more than one version of Python or of a library."""
    rows = log.connection.execute("SELECT DISTINCT versions FROM segment_log WHERE checksum IS NOT NULL")
    environments = [json.loads(text) for (text,) in rows]
    changes = []
    # Format 1 recorded versions once, when the run began.
    if environments and log.connection.execute(_HAS_UNRECORDED_VERSIONS).fetchone():
        changes.append("it was begun by wuglab 0.1.0 and continued by a later version, whose trials differ")
        environments.insert(0, log.get_metadata("versions") or {})
    versions_by_library = defaultdict(list)
    for environment in environments:
        for library, version in environment.items():
            if version not in versions_by_library[library]:
                versions_by_library[library].append(version)
    changes += [
        f"{library} {format_list(versions)}" for library, versions in versions_by_library.items() if len(versions) > 1
    ]
    if not changes:
        return []
    return [
        f"Software changed during the run: {'; '.join(changes)}. Results may differ between versions. "
        "The table segment_log gives the versions for each segment."
    ]
