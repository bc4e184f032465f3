"""Reconciles checkpoints and the spool with the log before a run continues.

The log is the authority, and no row of it is ever removed. A file that does not fit it is moved to `rejected/`, and
the job recomputes what is missing (see engine/execution/job.py).
"""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from wuglab.db import segments
from wuglab.db.checkpoint_migrations import Checkpoint, NewerCheckpointError
from wuglab.db.containment import describe_unsafe_path, find_unsafe_path
from wuglab.db.gaps import find_gaps
from wuglab.db.provenance import LoggedSubject, Provenance, load_logged_subject
from wuglab.db.reader import LOG_FILE_NAME, LogError, open_database

REJECTED_DIRECTORY = "rejected"

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SegmentFile:
    path: Path
    number: int
    provenance: Provenance | None


@dataclass
class RecoveryPlan:
    """The classification of one subject's segment files."""

    logged: LoggedSubject
    committed: list[SegmentFile] = field(default_factory=list)
    """Files whose rows are in the log, in order. The last becomes the checkpoint."""
    pending: list[SegmentFile] = field(default_factory=list)
    """Files that continue the log, in order."""
    rejected: dict[Path, str] = field(default_factory=dict)
    """Every other file, with the reason."""

    @property
    def needs_recomputation(self) -> bool:
        """Whether the log is ahead of every usable file of an unfinished subject."""
        latest_number = max((file.number for file in self.committed + self.pending), default=0)
        return not self.logged.is_complete and latest_number < self.logged.segment_count


def recover_run(
    run_directory: Path, subjects: Collection[int], people: Collection[int], asynchronous_subjects: Collection[int]
) -> None:
    """Leave only files that agree with the log, or raise LogError before any file is changed.

    `subjects` are the cohort's numbers, including any that the log does not have yet. `people` and
    `asynchronous_subjects` are those whose trials cannot be recomputed.
    """
    listed_paths = list(segments.get_spool_directory(run_directory).glob("*.npz"))
    spooled_paths = defaultdict(list)
    for subject, _, path in segments.list_spooled_segments(run_directory):
        spooled_paths[subject].append(path)
    with open_database(run_directory) as log:
        _check_log(log, run_directory / LOG_FILE_NAME)
        complete_subjects = {
            subject for (subject,) in log.execute("SELECT subject FROM subject_log WHERE status = 'complete'")
        }
        checked_subjects = sorted((set(subjects) - complete_subjects) | spooled_paths.keys())
        logged_subjects = [load_logged_subject(log, subject) for subject in checked_subjects]
    plans = [_plan_recovery(run_directory, logged, spooled_paths[logged.subject]) for logged in logged_subjects]
    for plan in plans:
        subject = plan.logged.subject
        if subject in people:
            _check_no_response_is_lost(run_directory, plan)
        elif plan.needs_recomputation and subject in asynchronous_subjects:
            raise create_unrecoverable_error(run_directory, subject, "asynchronous workers are not repeatable")
        elif plan.needs_recomputation and not plan.logged.checksums.get(_get_latest_number(plan) + 1):
            raise create_unrecoverable_error(
                run_directory, subject, "log format 1 has no checksums to verify them with"
            )
    recognised_paths = {path for paths in spooled_paths.values() for path in paths}
    for path in set(listed_paths) - recognised_paths:
        _reject_file(run_directory, path, "its name is not that of a segment")
    for plan in plans:
        _apply_plan(run_directory, plan)
        if plan.needs_recomputation and plan.logged.subject not in people:
            _logger.warning(
                f"{run_directory}: subject {plan.logged.subject} has no checkpoint "
                f"for segment {plan.logged.segment_count}. "
                f"Recomputing from segment {_get_latest_number(plan) + 1} and comparing with the log."
            )


def create_unrecoverable_error(run_directory: Path, subject: int, reason: str) -> LogError:
    return LogError(
        f"{segments.get_checkpoint_path(run_directory, subject)}: "
        f"this checkpoint is missing, damaged or does not match the log, and "
        f"subject {subject}'s segments cannot be recomputed: {reason}. "
        "Restore the log and the checkpoint from one copy, or choose another --out."
    )


def load_verified_checkpoint(run_directory: Path, subject: int) -> Checkpoint:
    """Return the subject's latest checkpoint that agrees with the log, without changing any file.

    For a complete subject only the final checkpoint agrees. Raises LogError if there is none.
    """
    path = segments.get_checkpoint_path(run_directory, subject)
    spooled_paths = [spooled_path for *_, spooled_path in segments.list_spooled_segments(run_directory, subject)]
    if unsafe_path := find_unsafe_path(
        run_directory, [path.parent, path, segments.get_spool_directory(run_directory), *spooled_paths]
    ):
        raise LogError(describe_unsafe_path(unsafe_path))
    rejected: dict[Path, str] = {}
    # A writer may commit and rename a segment between any two of these reads.
    for _ in range(3):
        with open_database(run_directory) as log:
            logged = load_logged_subject(log, subject)
        plan = _plan_recovery(
            run_directory,
            logged,
            [spooled_path for *_, spooled_path in segments.list_spooled_segments(run_directory, subject)],
        )
        rejected = plan.rejected
        usable_files = plan.committed + plan.pending
        if usable_files and not (logged.is_complete and usable_files[-1].number < logged.segment_count):
            try:
                return segments.read_checkpoint(usable_files[-1].path)
            except FileNotFoundError:
                continue
    reason = "it is older than the log" if path.exists() else "no such checkpoint"
    raise LogError(
        f"{path}: {rejected.get(path, reason)}. Restore the checkpoint that belongs to {run_directory / LOG_FILE_NAME}."
    )


def _get_latest_number(plan: RecoveryPlan) -> int:
    return plan.committed[-1].number if plan.committed else 0


def _check_log(log: sqlite3.Connection, path: Path) -> None:
    (result,) = log.execute("PRAGMA quick_check(1)").fetchone()
    if result != "ok":
        raise LogError(f"{path}: the file is damaged ({' '.join(result.split())}). Restore it from a copy.")
    if gaps := find_gaps(log):
        raise LogError(
            f"{path}: the log has gaps: {'; '.join(gaps[:3])}. Restore it from a copy, or choose another --out."
        )


def _plan_recovery(run_directory: Path, logged: LoggedSubject, spooled_paths: list[Path]) -> RecoveryPlan:
    plan = RecoveryPlan(logged)
    files = []
    for path in [*spooled_paths, segments.get_checkpoint_path(run_directory, logged.subject)]:
        try:
            checkpoint = segments.read_checkpoint(path, verify=True)
        except FileNotFoundError:
            continue
        except NewerCheckpointError:
            raise
        except LogError:
            plan.rejected[path] = "the file is damaged"
            continue
        provenance = segments.get_provenance(checkpoint)
        number = checkpoint["number"]
        if not logged.matches_provenance(provenance) or checkpoint["state"]["ledger"]["subject"] != logged.subject:
            plan.rejected[path] = "it belongs to another run or subject"
        elif path in spooled_paths and path != segments.get_spool_path(run_directory, logged.subject, number):
            plan.rejected[path] = f"it holds segment {number}, and its name gives another number"
        else:
            files.append(SegmentFile(path, number, provenance))

    last_number = logged.segment_count
    last_checksum = logged.checksums.get(last_number)
    for file in sorted(files, key=lambda file: file.number):
        checksum = file.provenance.checksum if file.provenance else None
        previous_checksum = file.provenance.previous_checksum if file.provenance else None
        if logged.has_committed(file.number, file.provenance):
            plan.committed.append(file)
        elif file.number == last_number + 1 and previous_checksum == last_checksum and logged.accepts_segments:
            plan.pending.append(file)
            last_number = file.number
            last_checksum = checksum
        elif plan.pending and file.number == last_number and checksum == last_checksum:
            plan.pending.append(file)  # a second copy of the same segment
        else:
            plan.rejected[file.path] = (
                f"it holds segment {file.number}, which does not fit the {logged.segment_count} segments in the log"
            )
    return plan


def _check_no_response_is_lost(run_directory: Path, plan: RecoveryPlan) -> None:
    if plan.rejected and not plan.logged.is_complete:
        path, reason = next(iter(plan.rejected.items()))
        raise LogError(
            f"{path}: {reason}. It may hold responses of participant {plan.logged.subject} that the log lacks, and "
            f"those cannot be recomputed. Restore the log and this file from one copy, or move the file out of "
            f"{run_directory} to continue without it."
        )


def _reject_file(run_directory: Path, path: Path, reason: str) -> None:
    directory = run_directory / REJECTED_DIRECTORY
    if find_unsafe_path(run_directory, [directory]):
        raise LogError(describe_unsafe_path(directory))
    directory.mkdir(exist_ok=True)
    candidates = (directory / f"{path.stem}.{index}.npz" for index in count(1))
    destination = path.replace(next(candidate for candidate in candidates if not candidate.exists()))
    _logger.warning(f"{path}: {reason}. It is not used, and was moved to {destination}.")


def _apply_plan(run_directory: Path, plan: RecoveryPlan) -> None:
    subject = plan.logged.subject
    for path, reason in plan.rejected.items():
        _reject_file(run_directory, path, reason)
    for file in plan.pending:
        segments.get_spool_directory(run_directory).mkdir(exist_ok=True)
        file.path.replace(segments.get_spool_path(run_directory, subject, file.number))
    for file in plan.committed[:-1]:
        file.path.unlink()
    if plan.committed:
        segments.get_checkpoint_path(run_directory, subject).parent.mkdir(exist_ok=True)
        plan.committed[-1].path.replace(segments.get_checkpoint_path(run_directory, subject))
