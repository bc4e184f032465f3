"""Validates a room stage by generating its trials without a subject."""

from dataclasses import dataclass

import numpy as np

from wuglab.common.text_formatting import format_nearest_multiples
from wuglab.engine.design.seeding import create_rng
from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.shared_scenes import validate_shared_scenes
from wuglab.engine.sampling.trial_sources import create_trial_source
from wuglab.engine.tasks.room.block import get_trial_budget
from wuglab.engine.tasks.room.design_warnings import find_design_warnings
from wuglab.engine.tasks.room.flat_checks import check_flat_display
from wuglab.engine.tasks.room.memoryless_baseline import describe_memoryless_accuracy
from wuglab.engine.tasks.room.placement_checks import check_placement
from wuglab.engine.tasks.task import StageContext, StageSummary
from wuglab.protocols.models.base import KeyPath
from wuglab.protocols.models.room_phases import RoomPhase
from wuglab.subjects.base import ResponseFormat

_RNG_LABEL = "rehearsal"


@dataclass(frozen=True, kw_only=True)
class RoomStageSummary(StageSummary):
    plan: PhasePlan | None
    """None for a yoked phase, whose trials come from a log."""


def validate_room_stage(context: StageContext[RoomPhase]) -> RoomStageSummary:
    """Sample every item of the stage once, and return its summary or raise an InputError."""
    phase = context.phase
    reward = phase.reward if phase.is_learning and phase.feedback else None
    if phase.yoke:
        max_trial_count = get_trial_budget(context.stage, 0)
        return RoomStageSummary(item_count=0, max_trial_count=max_trial_count, feedback_reward=reward, plan=None)
    plan = PhasePlan(context.resources, context.condition, context.stage, context.set_resolver)
    if phase.is_flat:
        check_flat_display(plan)
    validate_shared_scenes(plan)
    rng = create_rng(context.resources.seed, _RNG_LABEL)
    for sampler in plan.samplers:
        sampler.sample_objects(np.arange(len(sampler.items)), rng)
    for sequence_sampler in plan.sequence_samplers.values():
        sequence_sampler.sample_sequences(
            np.resize(np.arange(len(sequence_sampler.items)), max(200, len(sequence_sampler.items))), rng
        )
    if phase.staircase or phase.in_a_row:
        create_trial_source(plan, (context.resources.seed, _RNG_LABEL))
    if phase.until and phase.until.has_trial_criterion and all(item.answer < 0 for item in plan.items):
        message = "no trial here has a right answer, so the criterion cannot be met. Use count."
        raise context.create_error("until", message)
    max_trial_count = get_trial_budget(context.stage, plan.default_count)
    warnings = [
        *find_design_warnings(plan, max_trial_count),
        *check_placement(plan),
        *describe_memoryless_accuracy(plan),
    ]
    notes = _describe_imbalance(phase, max_trial_count, plan.cycle_length)
    notes += [f"{context.condition.name}: {phase.name}: {warning}." for warning in warnings]
    return RoomStageSummary(
        item_count=len(plan.items),
        max_trial_count=max_trial_count,
        notes=notes,
        displayed_texts=_locate_texts(plan),
        max_label_count=max(len(step.labels) for sampler in plan.samplers for step in sampler.trial_type.list_steps()),
        formats=_list_formats(plan),
        has_steps=plan.max_step_count > 1,
        feedback_reward=reward,
        plan=plan,
    )


def _list_formats(plan: PhasePlan) -> list[ResponseFormat]:
    steps = [step for sampler in plan.samplers for step in sampler.trial_type.list_steps()]
    return list(dict.fromkeys(ResponseFormat(step.response_kind, tuple(step.labels)) for step in steps))


def _locate_texts(plan: PhasePlan) -> dict[str, KeyPath]:
    """Return the location in the protocol of each instruction and key label."""
    locations: dict[str, KeyPath] = {}
    for sampler in plan.samplers:
        for item in sampler.items:
            for index, step in enumerate(item.list_steps()):
                path = ("trials", sampler.name, *sampler.trial_type.get_step_path(index))
                locations[step.instruction] = (*path, "say")
                if step.response == "keys":
                    locations |= dict.fromkeys(step.choices, (*path, "keys"))
    return locations


def _describe_imbalance(phase: RoomPhase, trial_count: float, cycle_length: int) -> list[str]:
    is_balanced_order = not (phase.until or phase.staircase or phase.order == "fixed")
    if not (is_balanced_order and cycle_length and trial_count % cycle_length):
        return []
    return [
        f"{phase.name}: {trial_count:,} trials cannot give every item every position equally often; "
        f"{format_nearest_multiples(int(trial_count), cycle_length)} can. The remainder is drawn at random."
    ]
