"""Renders the first frame of each step of sample room trials."""

import math
from collections.abc import Iterator

import numpy as np

from wuglab.engine.rollout.stepped_environment import SteppedEnvironment, create_environment
from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.trial_sources import TrialSource
from wuglab.engine.tasks.task import PreviewRequest, PreviewSample, StageContext
from wuglab.protocols.models.room_phases import RoomPhase

_MAX_FRAME_COUNT = 16  # of a longer trial, the last steps are shown
_GAP_WIDTH = 2  # pixels between the frames of two steps


def render_room_preview(
    context: StageContext[RoomPhase], plan: PhasePlan, request: PreviewRequest
) -> Iterator[PreviewSample]:
    """Yield `request.sample_count` samples of each trial type of `plan` that `request` does not skip."""
    for sampler, schedule, item_offset in zip(plan.samplers, plan.schedules, plan.item_offsets):
        if sampler.name in request.skipped_types:
            continue
        items, slots = schedule.build_balanced_set(request.sample_count, True, request.rng)
        source = TrialSource(plan.items, plan.generate_trials(item_offset + items, slots.astype(int), request.rng))
        render_function = context.resources.get_render_function(context.phase, request.resolution)
        environment = create_environment(
            source, context.phase, context.condition.world, request.sample_count, render_function
        )
        environment.start_trials()
        frames = environment.render_frames(environment.room_states)
        for index, (trial, frame) in enumerate(zip(source.trials, frames)):
            item = plan.items[trial["item"]]
            instruction = item.instruction
            if isinstance(environment, SteppedEnvironment):
                states = environment.list_step_states(environment.room_states[index : index + 1])[-_MAX_FRAME_COUNT:]
                frame = _join_frames(environment.render_frames(states))
                texts = [environment.instructions[code] for code in environment.get_instruction_indices(states)]
                instruction = " → ".join(dict.fromkeys(filter(None, texts)))
            left_to_right = trial["objects"]["position"][: sampler.option_count].argsort()
            option_names = [sampler.object_names[rank] for rank in left_to_right] or list(item.labels)
            yield PreviewSample(sampler.name, instruction, option_names, frame)


def _join_frames(frames: np.ndarray) -> np.ndarray:
    """Arrange (steps, size, size, 3) `frames` in reading order in a square grid, with white gaps."""
    side = math.ceil(math.sqrt(len(frames)))
    padding = [(0, side**2 - len(frames)), (0, _GAP_WIDTH), (0, _GAP_WIDTH), (0, 0)]
    cells = np.pad(frames, padding, constant_values=255)
    size = side * cells.shape[1]
    grid = cells.reshape(side, side, *cells.shape[1:]).swapaxes(1, 2).reshape(size, size, 3)
    return grid[:-_GAP_WIDTH, :-_GAP_WIDTH]
