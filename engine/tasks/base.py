"""The `Block` interface: one subject's pass through one phase, as a state machine."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from wuglab.engine.design.item_sets import SetResolver
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.rollout.observation import ObservationSource, SubjectRequirements
from wuglab.engine.tasks.log_buffer import LogBuffer
from wuglab.engine.tasks.sharding import ShardCoordinator
from wuglab.protocols import Condition, Stage
from wuglab.subjects.base import Briefing

BlockOutcome = Literal["count", "criterion", "cap"]


@dataclass(frozen=True)
class BlockContext:
    """The inputs of a block."""

    resources: StudyResources
    condition: Condition
    stage: Stage
    replicate: int
    set_resolver: SetResolver
    requirements: SubjectRequirements
    log_buffer: LogBuffer
    block_number: int
    rng_key: tuple[Any, ...]
    """The prefix of the block's random streams: `create_rng(*rng_key, purpose)`."""
    trained_before: int
    """The subject's training trial count at the start of the block."""
    is_probe: bool
    run_directory: Path


class Block(ObservationSource):
    """The base class of blocks. A subclass implements `get_observation` and `apply_response`, and sets `outcome`.

    The caller alternates those two methods, and calls `commit_responses` after each rollout: the one or more responses
    after which the subject can be saved. A trial may take several responses, and a response may cover several trials.
    When `get_observation` returns None, `outcome` must be set by the end of the next `commit_responses`.

    The constructor has no side effects, because it also runs before `restore_state`.
    """

    outcome: BlockOutcome | None = None
    """Why the block ended, or None until it has."""
    trial_count: int = 0
    """The number of finished trials, or of epochs in a block that is measured in epochs."""
    step_count: int = 0
    criterion_at: int | None = None
    """The `trial_count` at which the stopping criterion was met."""
    shard_coordinator: ShardCoordinator | None = None
    """Set if asynchronous workers run the block. Their shards then receive all observations and responses."""

    def __init__(self, context: BlockContext) -> None:
        self.context = context

    @property
    def progress_fraction(self) -> float:
        """The fraction of the count or cap that is complete."""
        phase = self.context.stage.phase
        if phase.until:
            cap = phase.until.at_most
            counts_and_limits = [(self.trial_count, cap.trials or cap.epochs), (self.step_count, cap.steps)]
        else:
            counts_and_limits = [(self.trial_count, phase.trial_count)]
        return min(1, max((count / limit for count, limit in counts_and_limits if limit), default=0))

    @property
    def recent_accuracy(self) -> float | None:
        """The accuracy over the latest trials with a correct answer, if any, for the progress display."""
        return None

    def get_briefing(self) -> Briefing:
        """Return what the subject is told before the first observation."""
        phase = self.context.stage.phase
        return Briefing(phase.task, phase.is_learning, [], phase.message)

    def start(self) -> None:
        """Log the rows that describe the block. It is not called on resume."""

    def commit_responses(self) -> int:
        """End a rollout: update the counts and `outcome`, unless `apply_response` does that.

        Returns:
            The rollout's work in steps, which counts towards the checkpoint interval.
        """
        return 1

    def flush(self) -> None:
        """Move the committed rows that the block has buffered to `context.log_buffer`."""

    def get_state(self) -> dict[str, Any]:
        """Return the checkpoint form, whose keys must not change. It is valid after `commit_responses` and `flush`."""
        return {
            "outcome": self.outcome,
            "trials": self.trial_count,
            "steps": self.step_count,
            "criterion_at": self.criterion_at,
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        """Restore the `state` that `get_state` returned."""
        self.outcome = state["outcome"]
        self.trial_count = state["trials"]
        self.step_count = state["steps"]
        self.criterion_at = state["criterion_at"]
