"""The `Executor` interface, and the records that cross it."""

from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import NamedTuple, Protocol

from wuglab.engine.design.subject_assignment import SubjectAssignment


class LoggedSegment(NamedTuple):
    """A segment that the log holds. `checksum` and `save_every` are None if it was committed in log format 1."""

    number: int
    checksum: str
    save_every: int


@dataclass(frozen=True)
class Job:
    """One subject's session, from its latest checkpoint. It is plain data, so that another process can run it."""

    run_directory: Path
    protocol_json: str
    protocol_directory: Path
    assignment: SubjectAssignment
    save_every: int
    """The number of steps between checkpoints."""
    run_id: str
    code_checksums: dict[str, str]
    """The SHA-256 of each of the user's modules when the run started, by module name."""
    file_checksums: dict[str, str]
    """The SHA-256 of each stimulus file when the run started, by absolute path."""
    logged_segments: list[LoggedSegment]
    """The segments after the checkpoint that the log already holds. The job recomputes them."""
    pickled_class: bytes | None = None
    """The subject's class, if it is defined in `__main__` and therefore cannot be imported."""

    @property
    def subject(self) -> int:
        return self.assignment.subject


class JobEventType(StrEnum):
    """Every type but PROGRESS ends the job."""

    PROGRESS = auto()
    COMPLETE = auto()
    FAILED = auto()
    """The subject raised an exception or stalled. It is not retried in this run."""
    LOST = auto()
    """The job's process died. The scheduler may submit it again."""
    WITHDRAWN = auto()
    """A participant stopped."""
    DISK_FULL = auto()
    """A segment could not be written. The whole run stops."""


@dataclass(frozen=True)
class JobEvent:
    subject: int
    event_type: JobEventType
    message: str = ""
    """The subject's position for PROGRESS, and otherwise the cause."""
    progress_fraction: float = 0

    @property
    def is_final(self) -> bool:
        return self.event_type is not JobEventType.PROGRESS


class Executor(Protocol):
    """Runs jobs concurrently, each by a call to `job.run_job_and_report`.

    A job writes its rows to the run directory's spool, so an executor carries only events, and never opens the log.
    Ordering and retries belong to the scheduler, which calls these methods from one thread.
    """

    max_jobs: int
    """The scheduler never has more than this many jobs submitted and unfinished."""

    def submit_jobs(self, jobs: list[Job]) -> None:
        """Start or queue `jobs`. It is called before every poll, usually with an empty list."""
        ...

    def poll_events(self) -> list[JobEvent]:
        """Wait briefly, and return the new events. Each submitted job gets exactly one final event."""
        ...

    def close(self) -> None:
        """Stop every unfinished job and release resources. It is called however the run ends."""
        ...
