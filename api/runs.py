"""Running a study, and reading a run's status."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, cast

from wuglab.api import results
from wuglab.common.html_display import render_paragraphs, render_table
from wuglab.db.reader import fetch_records, find_log_path, open_database
from wuglab.engine.execution.run_options import (
    DEFAULT_CHECKPOINT_INTERVAL,
    DEFAULT_STALL_TIMEOUT,
    RunOptions,
    parse_backend,
)
from wuglab.protocols import ProtocolSource, Study
lazy from wuglab.engine.execution.run_lock import is_run_active
lazy from wuglab.engine.execution.scheduler import RunProgress
lazy from wuglab.engine.execution.study_run import run_study
lazy from wuglab.engine.validation.validator import load_and_validate_study
lazy from wuglab.subjects.base import Subject

_STATUS_QUERY = """
SELECT subject, condition, status,
    (SELECT phase FROM block_log b WHERE b.subject = s.subject AND NOT probe ORDER BY block DESC LIMIT 1) AS phase,
    (SELECT coalesce(sum(trials), 0) FROM block_log b WHERE b.subject = s.subject) AS trials, reason
FROM subject_log s ORDER BY subject"""


class SubjectStatus(TypedDict):
    subject: int
    condition: str
    status: str
    """waiting, running, complete, failed or, in a browser, abandoned."""
    phase: str | None
    """The latest phase, probes excepted."""
    trials: int
    """The number of logged trials."""
    reason: str | None
    """The cause of a failure."""


@dataclass(frozen=True, repr=False)
class RunStatus:
    """The state of each subject in a run."""

    run_directory: Path
    subjects: list[SubjectStatus]
    is_active: bool
    """Whether a run is writing to the directory now."""

    @property
    def failed(self) -> list[SubjectStatus]:
        """The subjects that failed, each with its `reason`."""
        return [subject for subject in self.subjects if subject["status"] == "failed"]

    def _format_summary(self) -> str:
        counts = Counter(subject["status"] for subject in self.subjects)
        return f"{self.run_directory}: {', '.join(f'{count:,} {name}' for name, count in counts.items())}"

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self._format_summary()}>"

    def _repr_html_(self) -> str:
        return render_paragraphs(self._format_summary()) + render_table(self.subjects)


@dataclass(frozen=True, repr=False)
class RunResult(RunStatus):
    """The result of `run`. It is accepted wherever a run directory is."""

    report: results.Report | None
    """None if no report was requested."""
    is_complete: bool
    """Whether every subject is complete in the log; with people, the participant whom this call ran."""

    def __fspath__(self) -> str:
        return str(self.run_directory)

    def _repr_html_(self) -> str:
        if self.report is None:
            return super()._repr_html_()
        return render_paragraphs(self._format_summary()) + render_table(self.failed) + self.report._repr_html_()


def status(run: str | Path) -> RunStatus:
    """Return the progress of each subject in the run directory `run`. It works during a run."""
    run_directory = find_log_path(Path(run)).parent
    with open_database(run) as log:
        subjects = cast("list[SubjectStatus]", fetch_records(log, _STATUS_QUERY))
    return RunStatus(run_directory, subjects, is_run_active(run_directory))


def run(
    protocol: ProtocolSource,
    out: str | Path | None = None,
    *,
    size: str | None = None,
    seed: int | None = None,
    subjects: str | type[Subject] | None = None,
    set: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    device: str | None = None,
    on: str = "here",
    slurm: Mapping[str, Any] | None = None,
    patience: float = DEFAULT_STALL_TIMEOUT,
    save_every: int | None = None,
    participant: int | None = None,
    pilot: bool = False,
    report: bool = True,
    progress: Callable[[RunProgress], None] | None = None,
) -> RunResult:
    """Start or resume a study, and write its report. A subject that fails does not raise: see `RunResult.failed`.

    Args:
        protocol: A protocol file, a bundled study's name, or a dict with the keys of a protocol file.
        out: The run directory; by default `runs/NAME-SIZE`.
        size: One of the protocol's sizes.
        seed: Replaces the protocol's seed.
        subjects: Replaces the protocol's kind of subject: a kind's name, or a subclass of `Subject`.
        set: Protocol overrides by dotted path, as with `--set`.
        jobs: The number of subjects that run at once; by default as many as cores and memory allow.
        device: Sets `subjects.device`.
        on: "here", "slurm", or "submitit" for submitit's local mode.
        slurm: submitit parameters.
        patience: The stall timeout: the seconds without a step after which a local subject fails.
        save_every: The number of steps between checkpoints.
        participant: The number of a participant who resumes.
        pilot: Run a participant in a separate `pilot-N` directory.
        report: Whether to write the report.
        progress: Called with the cohort's progress, several times a second.
    """
    options = RunOptions(
        backend=parse_backend(on),
        slurm_options=slurm or {},
        max_jobs=jobs,
        stall_timeout=patience,
        save_every=DEFAULT_CHECKPOINT_INTERVAL if save_every is None else save_every,
        participant=participant,
        is_pilot=pilot,
    )
    overrides = dict(set or {})
    if device:
        overrides["subjects.device"] = device
    validated_study = load_and_validate_study(protocol, size=size, seed=seed, subjects=subjects, overrides=overrides)
    run_directory = Path(out) if out else _build_default_run_directory(validated_study.resources.study, subjects)
    outcome = run_study(validated_study, run_directory, options, progress or (lambda _: None))
    statuses = status(outcome.run_directory).subjects
    complete_subjects = {row["subject"] for row in statuses if row["status"] == "complete"}
    return RunResult(
        run_directory=outcome.run_directory,
        subjects=statuses,
        is_active=False,
        report=results.report(outcome.run_directory) if report else None,
        is_complete=outcome.expected_subjects <= complete_subjects,
    )


def _build_default_run_directory(study: Study, subjects: str | type[Subject] | None) -> Path:
    kind_name = subjects.__name__ if isinstance(subjects, type) else subjects
    parts = [part for part in (study.protocol.name, study.size, kind_name) if part]
    return Path("runs", re.sub(r"\W+", "-", " ".join(parts)))
