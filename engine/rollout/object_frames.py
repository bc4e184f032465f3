"""Frames of a trial's options and exemplar, each alone, for subjects that compare objects."""

from dataclasses import replace

import numpy as np

from wuglab.engine.rollout.batched_environment import BatchedEnvironment, RenderFunction
from wuglab.stimuli.room.scene import CAMERA_PITCH, EYE_HEIGHT, FIELD_OF_VIEW, OBJECT_HEIGHT, OBJECT_RADIUS
from wuglab.subjects.base import ObjectFrames, View

_MARGIN = 0.2  # metres


def add_object_frames(view: View, environment: BatchedEnvironment) -> View:
    """Return `view`, which must be of the active rooms of `environment`, with its `object_frames`."""
    assert environment.render_function
    states = environment.room_states[view.rooms]
    scenes = environment.get_visible_objects(states)
    object_frames = []
    for objects, is_exemplar, version in zip(
        scenes, environment.get_exemplar_mask(states), states["trial"]["rendering"].tolist()
    ):
        options = np.sort(objects[objects["position"] >= 0], order="position")
        if not len(options):
            object_frames.append(ObjectFrames([], None))
            continue
        selected = np.concatenate([options, objects[is_exemplar][:1]])
        frames = list(_render_alone(selected, environment.render_function, version))
        object_frames.append(ObjectFrames(frames[: len(options)], frames[-1] if is_exemplar.any() else None))
    return replace(view, object_frames=object_frames)


def _render_alone(objects: np.ndarray, render_function: RenderFunction, version: int) -> np.ndarray:
    """Render each of the (objects,) straight ahead. All are at one distance, so that their sizes compare."""
    size = max(1, objects["size"].max() / 100)
    half_angle = FIELD_OF_VIEW / 2
    near_distance = max(
        EYE_HEIGHT / np.tan(half_angle + CAMERA_PITCH),
        (OBJECT_HEIGHT * size - EYE_HEIGHT) / np.tan(half_angle - CAMERA_PITCH),
    )
    distance = near_distance + OBJECT_RADIUS * size + _MARGIN
    scenes = objects[:, None].copy()
    for name in "x", "y", "position":
        scenes[name] = 0
    scenes["z"] = round(100 * distance)
    room_half_widths = np.full(len(scenes), round(100 * (distance + 2 * size)))
    return render_function(scenes, np.zeros((len(scenes), 3)), room_half_widths, np.zeros(len(scenes), int), version)
