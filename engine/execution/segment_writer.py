"""Spools one subject's rows and checkpoints as a chain of checksummed segments."""

from typing import Any

from wuglab.db import segments
from wuglab.db.checkpoint_migrations import Checkpoint
from wuglab.db.provenance import Provenance, compute_checksum
from wuglab.db.recovery import create_unrecoverable_error
from wuglab.engine.design.stimulus_files import check_files_unchanged
from wuglab.engine.execution.executor import Job
from wuglab.engine.execution.library_versions import get_library_versions


class SegmentWriter:
    """Writes the segments that follow `checkpoint`. One that the log already holds must be reproduced exactly."""

    def __init__(self, job: Job, checkpoint: Checkpoint | None) -> None:
        self.job = job
        self.is_interactive = job.assignment.spec.is_interactive
        self.segment_count: int = checkpoint["number"] if checkpoint else 0
        provenance = segments.get_provenance(checkpoint or {})
        self._previous_checksum = provenance.checksum if provenance else None
        self._logged_segments = {segment.number: segment for segment in job.logged_segments}

    @property
    def save_every(self) -> int:
        """The step count that ends the next segment."""
        if self.is_interactive:
            return 1
        logged_segment = self._logged_segments.get(self.segment_count + 1)
        return logged_segment.save_every if logged_segment else self.job.save_every

    def write_segment(self, rows: segments.RowBatches, state: dict[str, Any], is_final: bool) -> None:
        """Spool the `rows` since the previous segment, with the checkpoint `state`."""
        job = self.job
        number = self.segment_count + 1
        if not self.is_interactive:  # a person's response is saved whatever has changed since the stimulus was shown
            check_files_unchanged(job.file_checksums)
        checksum = compute_checksum(self._previous_checksum, rows)
        if number in self._logged_segments and self._logged_segments[number].checksum != checksum:
            reason = f"segment {number} came out differently, so the subject or its libraries are not repeatable"
            raise create_unrecoverable_error(job.run_directory, job.subject, reason)
        provenance = Provenance(
            run_id=job.run_id,
            subject=job.subject,
            previous_checksum=self._previous_checksum,
            checksum=checksum,
            save_every=self.save_every,
            versions=get_library_versions(),
            code=job.code_checksums,
        )
        segments.write_segment(job.run_directory, job.subject, number, rows, state, is_final, provenance)
        self.segment_count = number
        self._previous_checksum = checksum
