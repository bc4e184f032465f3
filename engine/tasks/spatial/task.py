"""The `study` and `rate` implementations of `Task`."""

from collections.abc import Iterator
from sqlite3 import Connection

from wuglab.engine.tasks.spatial.method_description import describe_spatial_materials, format_set_names
from wuglab.engine.tasks.task import CostEstimate, PreviewRequest, PreviewSample, StageContext, Task
from wuglab.protocols.models.conditions import Condition
from wuglab.protocols.models.spatial_phases import RatePhase, SpatialPhase, StudyPhase
from wuglab.protocols.models.tasks import MethodDescription
lazy from wuglab.engine.tasks.base import Block, BlockContext
lazy from wuglab.engine.tasks.spatial.blocks import RateBlock, StudyBlock
lazy from wuglab.engine.tasks.spatial.preview import render_rate_preview, render_study_preview
lazy from wuglab.engine.tasks.spatial.stage_validation import (
    SpatialStageSummary,
    validate_rate_stage,
    validate_study_stage,
)


class SpatialTask[PhaseT: SpatialPhase](Task[PhaseT, "SpatialStageSummary"]):
    """A task on pairs of a sentence and a grid cell."""

    stores_preview = False  # the report draws the templates instead

    def estimate_cost(self, context: StageContext[PhaseT], summary: SpatialStageSummary) -> CostEstimate:
        return CostEstimate(row_count=summary.item_count, step_count=summary.step_count)

    def describe_materials(self, condition: Condition, log: Connection) -> list[str]:
        return describe_spatial_materials(condition, log)


class StudyTask(SpatialTask[StudyPhase]):
    """The subject is trained on instances of each sentence at the cells that it fits."""

    phase_model = StudyPhase
    response_type = "study"

    def validate(self, context: StageContext[StudyPhase]) -> SpatialStageSummary:
        return validate_study_stage(context)

    def render_preview(
        self, context: StageContext[StudyPhase], summary: SpatialStageSummary, request: PreviewRequest
    ) -> Iterator[PreviewSample]:
        return render_study_preview(context, request)

    def describe_method(self, phase: StudyPhase, condition: Condition) -> MethodDescription:
        return MethodDescription(
            procedure="the subject studied descriptions paired with locations around a landmark",
            material=f"the phrases in {format_set_names(phase.phrases)}",
            progress_unit="epochs",
        )

    def create_block(self, context: BlockContext) -> Block:
        return StudyBlock(context)


class RateTask(SpatialTask[RatePhase]):
    """The subject rates every sentence at every cell."""

    phase_model = RatePhase
    response_type = "rate"

    def validate(self, context: StageContext[RatePhase]) -> SpatialStageSummary:
        return validate_rate_stage(context)

    def render_preview(
        self, context: StageContext[RatePhase], summary: SpatialStageSummary, request: PreviewRequest
    ) -> Iterator[PreviewSample]:
        return render_rate_preview(context, request)

    def describe_method(self, phase: RatePhase, condition: Condition) -> MethodDescription:
        return MethodDescription(
            procedure="the subject rated how well descriptions fitted locations around a landmark",
            material=f"the phrases in {format_set_names(phase.phrases)}",
        )

    def create_block(self, context: BlockContext) -> Block:
        return RateBlock(context)


STUDY_TASK = StudyTask()
RATE_TASK = RateTask()
