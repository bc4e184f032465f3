"""The `point` and `navigate` implementations of `Task`."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from math import inf

from wuglab.common.text_formatting import spell_count
from wuglab.engine.tasks.room.method_description import (
    describe_display,
    describe_material,
    describe_step_procedure,
    describe_trial_rules,
)
from wuglab.engine.tasks.task import (
    CostEstimate,
    NoInstructionAccuracy,
    PreviewRequest,
    PreviewSample,
    StageContext,
    Task,
    TrialStrip,
)
from wuglab.protocols.models.cohort import World
from wuglab.protocols.models.conditions import Condition
from wuglab.protocols.models.room_phases import RoomPhase
from wuglab.protocols.models.tasks import MethodDescription
lazy from wuglab.engine.tasks.base import Block, BlockContext
lazy from wuglab.engine.tasks.room.block import RoomBlock
lazy from wuglab.engine.tasks.room.no_instruction_baseline import get_no_instruction_accuracy
lazy from wuglab.engine.tasks.room.preview import render_room_preview
lazy from wuglab.engine.tasks.room.stage_validation import RoomStageSummary, validate_room_stage
lazy from wuglab.engine.tasks.room.trial_strip import render_room_strip

_TICKS_PER_WALK = 32  # the mean of a navigation trial, early learning included
# Assumed times of a person.
_RESPONSE_SECONDS = 2
_FURTHER_MOVE_SECONDS = 0.4


class RoomTask(Task[RoomPhase, "RoomStageSummary"]):
    """A task in which the subject chooses one of the objects in a room."""

    phase_model = RoomPhase
    response_type = "respond"

    def validate(self, context: StageContext[RoomPhase]) -> RoomStageSummary:
        return validate_room_stage(context)

    @abstractmethod
    def estimate_steps_per_trial(self, world: World) -> float:
        """Return the mean number of decisions in a trial."""

    def estimate_cost(self, context: StageContext[RoomPhase], summary: RoomStageSummary) -> CostEstimate:
        steps_per_trial = self.estimate_steps_per_trial(context.condition.world)
        if summary.plan and summary.plan.max_step_count:
            step_counts = [
                sum(steps_per_trial if step.response == "options" else step.duration for step in item.list_steps())
                for item in summary.plan.items
            ]
            steps_per_trial = sum(step_counts) / len(step_counts)
        until = context.phase.until
        step_cap = until.at_most.steps if until else None
        step_count = min(summary.max_trial_count * steps_per_trial, step_cap or inf)
        trial_count = step_count / steps_per_trial
        return CostEstimate(trial_count, step_count, trial_count * self._estimate_trial_seconds(context, summary))

    def _estimate_trial_seconds(self, context: StageContext[RoomPhase], summary: RoomStageSummary) -> float:
        """Return a person's mean time for one trial."""
        further_move_count = self.estimate_steps_per_trial(context.condition.world) - 1
        option_seconds = _RESPONSE_SECONDS + _FURTHER_MOVE_SECONDS * further_move_count
        if not (summary.plan and summary.plan.max_step_count):
            return option_seconds
        steps = [step for item in summary.plan.items for step in item.list_steps() if step.duration]
        seconds_by_response = {"options": option_seconds, "keys": _RESPONSE_SECONDS, "scale": _RESPONSE_SECONDS}
        return sum(seconds_by_response.get(step.response, step.seconds) for step in steps) / len(summary.plan.items)

    def estimate_baseline(
        self, context: StageContext[RoomPhase], summary: RoomStageSummary
    ) -> NoInstructionAccuracy | None:
        return get_no_instruction_accuracy(summary.plan) if summary.plan else None

    def render_preview(
        self, context: StageContext[RoomPhase], summary: RoomStageSummary, request: PreviewRequest
    ) -> Iterator[PreviewSample]:
        if summary.plan:
            yield from render_room_preview(context, summary.plan, request)

    def render_strip(
        self, context: StageContext[RoomPhase], summary: RoomStageSummary, request: PreviewRequest
    ) -> TrialStrip | None:
        return render_room_strip(context, summary.plan, request) if summary.plan else None

    def create_block(self, context: BlockContext) -> Block:
        return RoomBlock(context)


class PointTask(RoomTask):
    """The subject chooses an option from a single view."""

    def estimate_steps_per_trial(self, world: World) -> float:
        return 1

    def describe_method(self, phase: RoomPhase, condition: Condition) -> MethodDescription:
        procedure = "the subject viewed a display from a fixed position, and responded by pointing at one object"
        return MethodDescription(
            procedure=describe_step_procedure(phase, condition) or procedure,
            apparatus=[describe_display(phase)],
            material=describe_material(phase),
            details=describe_trial_rules(phase),
        )


class NavigateTask(RoomTask):
    """The subject moves until it touches an object or times out."""

    def estimate_steps_per_trial(self, world: World) -> float:
        return min(world.time_limit, _TICKS_PER_WALK / world.action_repeat)

    def describe_method(self, phase: RoomPhase, condition: Condition) -> MethodDescription:
        world = condition.world
        procedure = "the subject saw a room in the first person, was given an instruction, and walked to an object"
        movement = (
            "At each decision a walking subject made one of eight moves (forward, back, a step or turn to either side, "
            f"or forward with a turn), which was held for {spell_count(world.action_repeat, 'simulation step')}. "
            f"A walk ended when an option was touched, or timed out after {spell_count(world.time_limit, 'decision')}."
        )
        return MethodDescription(
            procedure=describe_step_procedure(phase, condition) or procedure,
            material=describe_material(phase),
            details=describe_trial_rules(phase),
            apparatus=[describe_display(phase), movement],
        )

    def list_transfer_settings(self) -> Sequence[str]:
        return ("action_repeat",)


POINT_TASK = PointTask()
NAVIGATE_TASK = NavigateTask()
