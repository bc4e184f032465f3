"""Renders the successive observations of one sample room trial, as a scripted responder completes it."""

import numpy as np

from wuglab.engine.rollout.stepped_environment import create_environment
from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.trial_sources import TrialSource
from wuglab.engine.tasks.task import PreviewRequest, StageContext, StripFrame, TrialStrip
from wuglab.protocols.models.room_phases import RoomPhase

_MAX_FRAME_COUNT = 8
_MAX_OBSERVATION_COUNT = 200


def render_room_strip(context: StageContext[RoomPhase], plan: PhasePlan, request: PreviewRequest) -> TrialStrip | None:
    """Return a sample of the first trial type of `plan` that has several observations, or None.

    The responder chooses the correct option, or else the first, and walks to it by the oracle's route.
    """
    for sampler, schedule, item_offset in zip(plan.samplers, plan.schedules, plan.item_offsets):
        if context.phase.is_pointing and len(plan.items[item_offset].steps) < 2:
            continue
        items, slots = schedule.build_balanced_set(1, True, request.rng)
        source = TrialSource(plan.items, plan.generate_trials(item_offset + items, slots.astype(int), request.rng))
        render_function = context.resources.get_render_function(context.phase, request.resolution)
        environment = create_environment(source, context.phase, context.condition.world, 1, render_function)
        environment.start_trials()
        frames: list[StripFrame] = []
        while environment.is_active.any() and len(frames) < _MAX_OBSERVATION_COUNT:
            view = environment.get_view(request.rng, trained_count=0)
            assert view.answer_key is not None
            instruction = environment.instructions[view.instruction[0]]
            frames.append(StripFrame(len(frames) + 1, instruction, view.frames[0].copy()))
            environment.step(view.answer_key.moves[:, max(view.answer_key.answer[0], 0)])
        indices = np.unique(np.linspace(0, len(frames) - 1, _MAX_FRAME_COUNT).round().astype(int))
        return TrialStrip(sampler.name, [frames[index] for index in indices])
    return None
