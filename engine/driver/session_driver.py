"""Runs a session with a `Subject`, whatever the tasks of its blocks."""

import time
from dataclasses import dataclass, replace
from typing import Any

from wuglab.engine.driver.async_workers import AsyncWorkerPool
from wuglab.engine.driver.rollout_loop import run_rollout
from wuglab.engine.session import Session, SessionEvent
from wuglab.engine.tasks.base import Block
from wuglab.subjects.base import Subject


@dataclass
class _BlockBinding:
    """An open block and the subject that responds to it."""

    block: Block
    subject: Subject
    worker_pool: AsyncWorkerPool | None


@dataclass
class _SessionBinding:
    """A session or probe and its subject."""

    session: Session
    subject: Subject
    needs_copy: bool
    block_binding: _BlockBinding | None = None

    def get_test_subject(self) -> Subject:
        """Return the subject that takes a test or probe."""
        return self.subject.copy() if self.needs_copy else self.subject

    def bind_block(self) -> Subject:
        """Brief the subject of the session's open block, and return it. A test receives a copy."""
        block = self.session.block
        assert block
        # A probe's subject is a copy, and is discarded after the last stage.
        is_disposable = self.session.is_probe and self.session.is_last_stage
        subject = self.subject if block.context.stage.phase.is_learning or is_disposable else self.get_test_subject()
        subject.begin(block.get_briefing())
        worker_pool = AsyncWorkerPool(block.shard_coordinator, subject) if block.shard_coordinator else None
        self.block_binding = _BlockBinding(block, subject, worker_pool)
        return subject

    def unbind_block(self) -> None:
        """Stop the ended block's workers and log its recordings."""
        assert self.block_binding
        self.stop_workers()
        _log_recordings(self.block_binding.block, self.block_binding.subject)
        self.block_binding = None

    def stop_workers(self) -> None:
        if self.block_binding and self.block_binding.worker_pool:
            self.block_binding.worker_pool.close()

    def run_block_rollout(self) -> int:
        """Run and commit one rollout, or one round of asynchronous workers. Return its work in steps."""
        binding = self.block_binding
        assert binding
        start_time = time.perf_counter()
        if binding.worker_pool:
            binding.worker_pool.run_round(self.session.trials_until_probe)
        else:
            run_rollout(binding.block, binding.subject)
        return self.session.commit_responses(time.perf_counter() - start_time)


class SessionDriver:
    """Makes every call to `subject` that `session` requires. With `needs_copy`, tests and probes run on copies."""

    def __init__(self, session: Session, subject: Subject, needs_copy: bool = True) -> None:
        self.session = session
        self._bindings = [_SessionBinding(session, subject, needs_copy)]
        """The session, followed by its running probes, innermost last."""

    def advance(self) -> int:
        """Handle one session event, and return the work done in steps. A checkpoint is valid after any call."""
        binding = self._bindings[-1]
        match self.session.advance():
            case SessionEvent.AWAITING_RESPONSE:
                return binding.run_block_rollout()
            case SessionEvent.BLOCK_STARTED:
                binding.bind_block()
            case SessionEvent.BLOCK_ENDED:
                binding.unbind_block()
            case SessionEvent.PROBE_STARTED:
                self._bind_probe()
            case SessionEvent.PROBE_ENDED:
                self._unbind_probe()
        return 0

    def _bind_probe(self) -> None:
        parent = self._bindings[-1]
        assert parent.session.probe
        self._bindings.append(_SessionBinding(parent.session.probe, parent.get_test_subject(), parent.needs_copy))

    def _unbind_probe(self) -> None:
        """End the innermost probe. A subject that took it without a copy is briefed again on the interrupted block."""
        probe_subject = self._bindings.pop().subject
        interrupted = self._bindings[-1].block_binding
        if interrupted and interrupted.subject is probe_subject:
            probe_subject.begin(replace(interrupted.block.get_briefing(), message=""))

    def close(self) -> None:
        """Stop any asynchronous workers."""
        for binding in self._bindings:
            binding.stop_workers()

    def get_state(self) -> dict[str, Any]:
        """Return the session's state with the keys `subject` and `copy` at each level. Call `Session.flush` first."""
        state = self.session.get_state()
        level_state = state
        for binding in self._bindings:
            block_subject = binding.block_binding.subject if binding.block_binding else binding.subject
            level_state["subject"] = binding.subject.state()
            level_state["copy"] = None if block_subject is binding.subject else block_subject.state()
            level_state = level_state["probe"]
        return state

    def restore_state(self, state: dict[str, Any]) -> None:
        """Restore the session and the subject from the `state` that `get_state` returned."""
        self.session.restore_state(state)
        self._restore_subjects(state)

    def _restore_subjects(self, state: dict[str, Any]) -> None:
        binding = self._bindings[-1]
        binding.subject.restore(state["subject"])
        if binding.session.block:
            block_subject = binding.bind_block()
            if state["copy"] is not None:
                block_subject.restore(state["copy"])
        if binding.session.probe:
            self._bind_probe()
            self._restore_subjects(state["probe"])


def _log_recordings(block: Block, subject: Subject) -> None:
    """Log the vectors that the phase's `record` key requests from `subject`, one row for each component."""
    log_buffer = block.context.log_buffer
    key_columns = {"subject": log_buffer.subject, "block": block.context.block_number}
    rows = [
        key_columns | {"name": name, "label": label, "part": index, "value": value}
        for requested_name in dict.fromkeys(block.context.stage.phase.record)
        for name, vectors in subject.get_recordings(requested_name).items()
        for label, vector in vectors.items()
        for index, value in enumerate(vector.tolist())
    ]
    log_buffer.add_rows("recording_log", rows)
