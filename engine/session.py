"""One subject's sequence of blocks and probes, as a state machine that never calls or holds a subject."""

from dataclasses import dataclass, field
from enum import Enum, auto
from math import inf
from pathlib import Path
from typing import Any, Self

from wuglab.engine.design.counterbalancing import order_stages
from wuglab.engine.design.item_sets import SetResolver
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.design.seeding import compute_fingerprint
from wuglab.engine.rollout.observation import Observation, SubjectRequirements
from wuglab.engine.tasks.base import Block, BlockContext
from wuglab.engine.tasks.log_buffer import LogBuffer
from wuglab.engine.tasks.task import TASKS
from wuglab.protocols import Condition, StageGroup
from wuglab.subjects.base import Feedback


@dataclass(frozen=True)
class SessionContext:
    """The inputs that a session shares with its probes."""

    resources: StudyResources
    condition: Condition
    replicate: int
    log_buffer: LogBuffer
    run_directory: Path
    requirements: SubjectRequirements


class SessionEvent(Enum):
    """The result of `Session.advance`."""

    BLOCK_STARTED = auto()
    BLOCK_ENDED = auto()
    PROBE_STARTED = auto()
    PROBE_ENDED = auto()
    AWAITING_RESPONSE = auto()
    FINISHED = auto()


@dataclass
class SessionCursor:
    """A session's position in its stages."""

    stage_index: int = 0
    block_number: int = 0
    """The number of the open block, or 0."""
    trained_before: int = 0
    """The training trial count at the start of the open block."""
    elapsed_seconds: float = 0
    """The time spent in the open block."""
    probe_due_times: dict[str, int] = field(default_factory=dict)
    """The trial count at which each probe is next due, on the probe's clock."""
    active_probe: tuple[int, int] | None = None
    """The index of the running probe in the phase's probes, and its due time."""

    def get_state(self) -> dict[str, Any]:
        """Return the checkpoint form, whose keys must not change."""
        return {
            "stage": self.stage_index,
            "block": self.block_number,
            "trained": self.trained_before,
            "seconds": self.elapsed_seconds,
            "dues": self.probe_due_times,
            "probing": self.active_probe,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Create an instance from the `state` that `get_state` returned."""
        return cls(
            stage_index=state["stage"],
            block_number=state["block"],
            trained_before=state["trained"],
            elapsed_seconds=state["seconds"],
            probe_due_times=state["dues"],
            active_probe=state["probing"],
        )


class Session:
    """Opens a block for each stage, and interrupts it with a nested session for each probe that is due.

    A caller without a `Subject` alternates `get_observation` and `apply_response`, and may call `flush` and `get_state`
    after any response. `SessionDriver` uses `advance` instead, because a subject must act on each event.

    Args:
        context: The study, condition and log buffer.
        stage_group: The condition's timeline, or a probe's stages.
        trained_count: The training trial count at the start.
        due_time: For a probe, the trial count at which it was due; otherwise None.
    """

    def __init__(
        self, context: SessionContext, stage_group: StageGroup, trained_count: int = 0, due_time: int | None = None
    ) -> None:
        self.context = context
        self.due_time = due_time
        self.stages = order_stages(stage_group, context.resources.seed, context.replicate, (due_time,))
        self.cursor = SessionCursor(trained_before=trained_count)
        self.initial_trained_count = trained_count
        self.block: Block | None = None
        self.probe: Session | None = None
        self.trials_until_probe: float = inf
        """The number of trials in `block` before a probe is due. It is valid after `AWAITING_RESPONSE`."""

    @property
    def is_finished(self) -> bool:
        return self.cursor.stage_index >= len(self.stages)

    @property
    def is_probe(self) -> bool:
        return self.due_time is not None

    @property
    def is_last_stage(self) -> bool:
        return self.cursor.stage_index == len(self.stages) - 1

    @property
    def active_session(self) -> Session:
        """The innermost running probe, or this session if there is none."""
        return self.probe.active_session if self.probe else self

    @property
    def progress_fraction(self) -> float:
        """The completed fraction, assuming that all stages have equal length and run to their caps."""
        block_fraction = self.block.progress_fraction if self.block else 0
        return (self.cursor.stage_index + block_fraction) / len(self.stages)

    @property
    def trained_count(self) -> int:
        """The number of training trials so far."""
        if self.block and self.block.context.stage.phase.is_learning:
            return self.cursor.trained_before + self.block.trial_count
        return self.cursor.trained_before

    def get_active_block(self) -> Block:
        """Return the open block of `active_session`."""
        block = self.active_session.block
        if block is None:
            raise ValueError("the session has no open block")
        return block

    def get_observation(self) -> Observation[Any] | None:
        """Advance to the next observation and return it, or return None if the session is finished."""
        while not self.is_finished:
            if self.advance() is SessionEvent.AWAITING_RESPONSE:
                observation = self.get_active_block().get_observation()
                if observation is not None:
                    return observation
                self.commit_responses()
        return None

    def apply_response(self, response: Any, elapsed_seconds: float = 0) -> Feedback | None:
        """Apply and commit the `response` to the observation that `get_observation` returns.

        Args:
            response: A value of the observation's response type.
            elapsed_seconds: The time to add to the block's logged duration.

        Returns:
            The feedback for the subject, or None if it receives none.
        """
        if self.get_observation() is None:
            raise ValueError("response: the session is finished, so no response is expected")
        feedback = self.get_active_block().apply_response(response)
        self.commit_responses(elapsed_seconds)
        return feedback

    def commit_responses(self, elapsed_seconds: float = 0) -> int:
        """End a rollout of the active block that took `elapsed_seconds`, and return its work in steps."""
        self.active_session.cursor.elapsed_seconds += elapsed_seconds
        return self.get_active_block().commit_responses()

    def advance(self) -> SessionEvent:
        """Make the next transition that needs no response. All responses so far must be committed.

        `AWAITING_RESPONSE` and `FINISHED` mean that there is no such transition, and that the state is unchanged.
        """
        if self.probe:
            if not self.probe.is_finished:
                return self.probe.advance()
            self.probe = None
            self.cursor.active_probe = None
            return SessionEvent.PROBE_ENDED
        if self.is_finished:
            return SessionEvent.FINISHED
        if self.block is None:
            self._start_block()
            return SessionEvent.BLOCK_STARTED
        self._start_due_probe(self.block)
        if self.probe:
            return SessionEvent.PROBE_STARTED
        if self.block.outcome:
            self._end_block(self.block)
            return SessionEvent.BLOCK_ENDED
        return SessionEvent.AWAITING_RESPONSE

    def _start_block(self) -> None:
        self.context.log_buffer.block_count += 1
        self.cursor.block_number = self.context.log_buffer.block_count
        self.cursor.elapsed_seconds = 0
        self.block = self._create_block()
        self.block.start()
        self._log_sets(self.block.context.set_resolver)

    def _create_block(self) -> Block:
        context = self.context
        stage = self.stages[self.cursor.stage_index]
        rng_key = (
            context.resources.seed,
            context.condition.name,
            context.replicate,
            stage.phase.name,
            stage.tags,
            self.due_time,
        )
        block_context = BlockContext(
            resources=context.resources,
            condition=context.condition,
            stage=stage,
            replicate=context.replicate,
            set_resolver=context.resources.create_set_resolver(
                context.condition, stage, context.replicate, self.due_time
            ),
            requirements=context.requirements,
            log_buffer=context.log_buffer,
            block_number=self.cursor.block_number,
            rng_key=rng_key,
            trained_before=self.initial_trained_count if self.is_probe else self.cursor.trained_before,
            is_probe=self.is_probe,
            run_directory=context.run_directory,
        )
        return TASKS[stage.phase.task].create_block(block_context)

    def _end_block(self, block: Block) -> None:
        self.flush()
        rule = block.context.stage.phase.until
        ends_session = block.outcome == "cap" and rule and rule.otherwise == "stop"
        self.cursor.trained_before = self.trained_count
        self.cursor.block_number = 0
        self.cursor.stage_index = len(self.stages) if ends_session else self.cursor.stage_index + 1
        self.block = None

    def _start_due_probe(self, block: Block) -> None:
        """Start the first probe that is due. If none is, update `trials_until_probe`."""
        self.trials_until_probe = inf
        for index, probe in enumerate(block.context.stage.phase.probes):
            is_lifetime = probe.clock == "lifetime"
            # The key of a lifetime probe omits the block, so that its due time persists across phases.
            scope = True if is_lifetime else [self.cursor.block_number, index]
            key = compute_fingerprint([probe.model_dump(include={"name", "trials", "every", "phases"}), scope])
            clock_time = self.trained_count if is_lifetime else block.trial_count
            if clock_time >= self.cursor.probe_due_times.get(key, 0):
                due_time = clock_time - clock_time % probe.every
                self.cursor.probe_due_times[key] = due_time + probe.every
                self.cursor.active_probe = (index, due_time)
                block.flush()
                self.probe = self._create_probe(block, index, due_time)
                return
            self.trials_until_probe = min(self.trials_until_probe, self.cursor.probe_due_times[key] - clock_time)

    def _create_probe(self, block: Block, index: int, due_time: int) -> Session:
        return Session(self.context, block.context.stage.probes[index], self.trained_count, due_time)

    def _log_sets(self, set_resolver: SetResolver) -> None:
        """Log each resolved set whose items are not yet in the table `assignments`."""
        log_buffer = self.context.log_buffer
        for name, items in set_resolver.resolved_sets.items():
            # A split set is logged as its parts.
            if name in set_resolver.specs and set_resolver.specs[name].split:
                continue
            fingerprint = compute_fingerprint([name, items])
            if fingerprint in log_buffer.logged_keys:
                continue
            name_key = f"set {name}"
            draw = self.cursor.block_number if name_key in log_buffer.logged_keys else 0
            log_buffer.logged_keys[fingerprint] = draw
            log_buffer.logged_keys[name_key] = draw
            key_columns = {"subject": log_buffer.subject, "set_name": name, "draw": draw}
            rows = [
                key_columns | {"rank": rank, "item": item["name"], "fields": item} for rank, item in enumerate(items)
            ]
            log_buffer.add_rows("assignments", rows)

    def flush(self) -> None:
        """Move all buffered rows to the log buffer, with a `block_log` row for each open block."""
        if self.probe:
            self.probe.flush()
        if self.block is None:
            return
        block = self.block
        block.flush()
        stage = block.context.stage
        row = {
            "subject": self.context.log_buffer.subject,
            "block": block.context.block_number,
            "phase": stage.phase.name,
            "task": stage.phase.task,
            "learning": stage.phase.is_learning,
            "probe": self.is_probe,
            "due": self.due_time,
            "tags": stage.tags,
            "trained_before": block.context.trained_before,
            "trials": block.trial_count,
            "steps": block.step_count,
            "outcome": block.outcome,
            "criterion_at": block.criterion_at,
            "action_repeat": self.context.condition.world.action_repeat,
            "seconds": self.cursor.elapsed_seconds,
        }
        self.context.log_buffer.add_rows("block_log", [row])

    def get_state(self) -> dict[str, Any]:
        """Return the checkpoint form, whose keys must not change. Call `flush` first."""
        return {
            "place": self.cursor.get_state(),
            "block": self.block.get_state() if self.block else None,
            "probe": self.probe.get_state() if self.probe else None,
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        """Restore the `state` that `get_state` returned, in a session that has not advanced."""
        self.cursor = SessionCursor.from_state(state["place"])
        if not state["block"]:
            return
        self.block = self._create_block()
        self.block.restore_state(state["block"])
        if self.cursor.active_probe:
            self.probe = self._create_probe(self.block, *self.cursor.active_probe)
            self.probe.restore_state(state["probe"])
