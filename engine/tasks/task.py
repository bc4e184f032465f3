"""The interface that every task implements, and the registry of installed tasks."""

# Without this, `dataclass` evaluates the annotations of fields and so resolves their lazy imports.
from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

lazy import numpy as np

from wuglab.common.errors import InputError
from wuglab.common.registry import Registry
from wuglab.protocols.models.base import KeyPath
from wuglab.protocols.models.conditions import Condition, Stage
from wuglab.protocols.models.phases import Phase
from wuglab.protocols.models.room_phases import Reward
from wuglab.protocols.models.tasks import TASK_GROUP, TaskSpec
lazy from wuglab.db.task_schema import TaskSchema
lazy from wuglab.engine.design.item_sets import SetResolver
lazy from wuglab.engine.design.resources import StudyResources
lazy from wuglab.engine.tasks.base import Block, BlockContext
lazy from wuglab.subjects.base import ResponseFormat


@dataclass(frozen=True)
class StageContext[PhaseT: Phase]:
    """One stage as one replicate receives it, without a subject."""

    resources: StudyResources
    condition: Condition
    stage: Stage
    phase: PhaseT
    """`stage.phase`, with the type of the task's phase model."""
    set_resolver: SetResolver

    def create_error(self, key: str, message: str) -> InputError:
        """Return an error that is located at `key` of the phase."""
        return self.resources.document.create_error((*self.stage.path, key), message)


@dataclass(frozen=True, kw_only=True)
class StageSummary:
    """The result of validating a stage. A task may subclass it to pass data to its other methods."""

    item_count: int
    max_trial_count: float
    """The maximum of `Block.trial_count`. It is infinite if only steps are capped."""
    notes: Sequence[str] = ()
    """Sentences for `check` to print."""
    displayed_texts: Mapping[str, KeyPath] = field(default_factory=dict)
    """Each text that the subject is shown, with its location in the protocol."""
    feedback_reward: Reward | None = None
    """The rewards that the subject is told, or None if the stage gives no feedback."""
    max_label_count: int = 0
    """The most keys, or points of a scale, in one step."""
    formats: Sequence[ResponseFormat] = ()
    """Every way of answering that the trials use, once each."""
    has_steps: bool = False
    """Whether a trial can have several steps."""


@dataclass(frozen=True)
class CostEstimate:
    """The maximum cost of one block."""

    row_count: float
    """Trials or comparable records written to the log."""
    step_count: float
    """Decisions or comparable units of the subject's work."""
    participant_seconds: float | None = None
    """A person's time for the trials, without feedback, or None if it is unknown."""


@dataclass(frozen=True)
class NoInstructionAccuracy:
    """The best accuracy that a subject could reach without understanding the instruction."""

    picture_only: float
    """From the current trial's picture."""
    overall: float
    """From the picture and the earlier trials."""


@dataclass(frozen=True)
class PreviewRequest:
    """The parameters of `Task.render_preview`."""

    sample_count: int
    """The number of samples of each trial type."""
    skipped_types: Collection[str]
    """Trial types that an earlier phase of the condition has already shown."""
    resolution: int
    """The side of the subject's frames, in pixels."""
    subject_settings: Mapping[str, Any]
    rng: np.random.Generator


@dataclass(frozen=True)
class PreviewSample:
    """One sample trial."""

    trial_type: str
    instruction: str
    option_names: Sequence[str]
    """From left to right."""
    frame: np.ndarray
    """uint8 RGB, of shape (height, width, 3)."""


@dataclass(frozen=True)
class StripFrame:
    """One observation of a `TrialStrip`."""

    number: int
    """Its position in the trial, from 1."""
    instruction: str
    frame: np.ndarray
    """uint8 RGB, of shape (height, width, 3)."""


@dataclass(frozen=True)
class TrialStrip:
    """Some observations of one sample trial, in order."""

    trial_type: str
    frames: Sequence[StripFrame]


class Task[PhaseT: Phase, SummaryT: StageSummary](TaskSpec[PhaseT]):
    """A value of a phase's `task` key. An entry point in the group `wuglab.tasks` names an instance.

    `check` and `report` import the module that defines it, so that module should import torch and OpenGL lazily.
    """

    response_type: str
    """The name of the `Subject` method that responds in this task. A `SubjectSpec` lists those that it implements."""
    stores_preview: bool = True
    """Whether the log stores preview frames, which the report shows as sample trials."""

    def get_schema(self) -> TaskSchema:
        """Return the tables and views to add to the log of a study that uses the task."""
        return TaskSchema()

    @abstractmethod
    def validate(self, context: StageContext[PhaseT]) -> SummaryT:
        """Raise the InputError that running the stage would raise, or else return its summary."""

    @abstractmethod
    def estimate_cost(self, context: StageContext[PhaseT], summary: SummaryT) -> CostEstimate:
        """Return the cost of one block that runs to its cap. `summary` is the result of `validate`."""

    @abstractmethod
    def create_block(self, context: BlockContext) -> Block:
        """Return a block in its initial state. This must log nothing, since a resumed run calls it again."""

    def render_preview(
        self, context: StageContext[PhaseT], summary: SummaryT, request: PreviewRequest
    ) -> Iterator[PreviewSample]:
        """Yield sample trials as the subject receives them, grouped by trial type. By default there are none."""
        return iter(())

    def render_strip(
        self, context: StageContext[PhaseT], summary: SummaryT, request: PreviewRequest
    ) -> TrialStrip | None:
        """Return a sample trial for the report to show frame by frame, or None if a trial has one observation."""
        return None

    def estimate_baseline(self, context: StageContext[PhaseT], summary: SummaryT) -> NoInstructionAccuracy | None:
        """Return the accuracy that is possible without the instruction, or None if that does not apply."""
        return None

    def list_transfer_settings(self) -> Sequence[str]:
        """Return the `world` keys that must be unchanged when a subject that learned this task is enrolled in it."""
        return ()


TASKS: Registry[Task[Any, Any]] = Registry(TASK_GROUP, Task)
