"""The steps of an item: each display with its bindings substituted, and the layout of its objects."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import isfinite

import numpy as np

from wuglab.common.errors import suggest_name
from wuglab.common.tables import describe_cell_origin
from wuglab.engine.design.item_sets import ErrorFactory
from wuglab.engine.sampling.bindings import Binding, Bindings
from wuglab.protocols.models.base import KeyPath
from wuglab.protocols.models.trials import ResponseKind, Step, TrialType
from wuglab.stimuli.room.layout import Layout

MAX_PASSIVE_OBSERVATION_COUNT = 200  # in one trial; a learner keeps the activations of a whole trial
_MAX_SECONDS = 3600
NO_ROLE, TARGET_ROLE, OTHER_ROLE, LURE_ROLE = range(4)
"""The stored role of a response in a sequence."""


@dataclass(frozen=True, slots=True)
class ItemStep:
    """A row of the log's `item_steps` table."""

    instruction: str
    response: ResponseKind
    choices: tuple[str, ...]
    """The names of the options, or the labels."""
    answer: int
    """An index into `choices`; -1 where there is none, and in a sequence, where it varies by trial."""
    objects: tuple[int, ...]
    """The indices of the visible objects."""
    exemplars: tuple[int, ...]
    """Those of `objects` that are in `show`."""
    duration: int = 1
    """The number of observations of a passive step."""
    seconds: float = 0
    """How long a person sees a passive step."""
    is_main: bool = False
    """Whether the trial's row describes this step's response."""


def parse_integer(text: str, minimum: int, maximum: int, create_error: ErrorFactory) -> int:
    """Return `text` as an integer from `minimum` to `maximum`, or raise an InputError."""
    if not (text.isdecimal() and len(text) < 10 and minimum <= int(text) <= maximum):
        raise create_error(
            f'expected an integer from {minimum} to {maximum}; found "{text}".{describe_cell_origin(text)}'
        )
    return int(text)


def _parse_seconds(text: str, create_error: ErrorFactory) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = np.nan
    if not (isfinite(seconds) and 0 <= seconds <= _MAX_SECONDS):
        raise create_error(f'expected a number from 0 to {_MAX_SECONDS}; found "{text}".{describe_cell_origin(text)}')
    return seconds


def resolve_correct_choices(step: Step, path: KeyPath, bindings: Bindings) -> list[str]:
    """Return the correct option or label of `step` in each item, or "" for none. `path` leads to the step."""
    create_error = bindings.get_error_factory(*path, "correct")
    choices = step.choices
    names = [bindings.substitute_bindings(row, step.correct or "", create_error) for row in bindings.rows]
    for name in names:
        if name and name not in choices:
            noun = {"options": "option", "keys": "key"}.get(step.response_kind, "rating")
            raise create_error(f'no {noun} named "{name}". {suggest_name(name, choices)}{describe_cell_origin(name)}')
    return names


def resolve_item_steps(trial_type: TrialType, bindings: Bindings) -> list[tuple[ItemStep, ...]]:
    """Return the steps of each item of `bindings`."""
    columns = [_resolve_step(trial_type, index, bindings) for index in range(len(trial_type.list_steps()))]
    steps_by_item = list(zip(*columns))
    for steps in steps_by_item:
        observation_count = sum(step.duration for step in steps if step.response == "none")
        if observation_count > MAX_PASSIVE_OBSERVATION_COUNT:
            raise bindings.get_error_factory("steps")(
                f"the passive steps have {observation_count} observations, more than "
                f"{MAX_PASSIVE_OBSERVATION_COUNT}. Lower a duration."
            )
    return steps_by_item


def _resolve_step(trial_type: TrialType, step_index: int, bindings: Bindings) -> list[ItemStep]:
    """Return one step of each item."""
    step = trial_type.list_steps()[step_index]
    path = trial_type.get_step_path(step_index)
    locations = list(enumerate(trial_type.list_object_locations()))
    objects = tuple(index for index, location in locations if location.step_index == step_index)
    exemplars = tuple(index for index in objects if locations[index][1].section == "show")
    choices = tuple(step.choices)
    is_main = step_index == trial_type.main_step_index
    error_factories = {key: bindings.get_error_factory(*path, key) for key in ("say", "duration", "seconds")}

    def substitute_key(row: Binding, key: str) -> str:
        return bindings.substitute_bindings(row, getattr(step, key) or "", error_factories[key])

    item_steps = []
    for row, correct in zip(bindings.rows, resolve_correct_choices(step, path, bindings)):
        duration_text = substitute_key(row, "duration")
        duration = parse_integer(duration_text, 0, MAX_PASSIVE_OBSERVATION_COUNT, error_factories["duration"])
        seconds = 0 if choices else duration
        if step.seconds is not None:
            seconds = _parse_seconds(substitute_key(row, "seconds"), error_factories["seconds"])
        item_steps.append(
            ItemStep(
                instruction=" ".join(substitute_key(row, "say").split()),
                response=step.response_kind,
                choices=choices,
                answer=choices.index(correct) if correct else -1,
                objects=objects,
                exemplars=exemplars,
                duration=duration,
                seconds=seconds,
                is_main=is_main,
            )
        )
    return item_steps


@dataclass(frozen=True)
class Display:
    """The objects of one step, by index, and their layout."""

    objects: list[int]
    front_count: int
    """How many of `objects` stand in the front row: the options, or else those in `show`."""
    has_options: bool
    layout: Layout


class TrialLayout:
    """The `Layout` of each step that has objects. All steps of a trial share the largest of their rooms.

    Args:
        trial_type: Objects are indexed as in its `list_object_locations`.
        landmarks: For each object that stands beside another, that landmark's index.
        fixed_positions: For each object with a fixed position, its x and z.
        relations: Every relation to a landmark that can be drawn.
        size: The largest size that can be drawn.
    """

    def __init__(
        self,
        trial_type: TrialType,
        landmarks: Mapping[int, int],
        fixed_positions: Mapping[int, tuple[float, float]],
        relations: Collection[str],
        size: float,
    ) -> None:
        locations = trial_type.list_object_locations()
        self.displays: list[Display] = []
        for step_index, step in enumerate(trial_type.list_steps()):
            objects = [index for index, location in enumerate(locations) if location.step_index == step_index]
            if not objects:
                continue
            ranks = {index: rank for rank, index in enumerate(objects)}
            front_count = len(step.options or step.show)
            layout = Layout(
                front_count,
                len(objects),
                {ranks[index]: ranks[landmark] for index, landmark in landmarks.items() if index in ranks},
                {ranks[index]: position for index, position in fixed_positions.items() if index in ranks},
                relations,
                size,
                has_exemplar=bool(step.options and step.show),
            )
            self.displays.append(Display(objects, front_count, bool(step.options), layout))
        self.room_half_width = max(display.layout.room_half_width for display in self.displays)

    def place_objects(self, objects: np.ndarray, slots: np.ndarray, rng: np.random.Generator) -> None:
        """Apply `Layout.place_objects` to each step of `objects` (trials, objects). `slots` is (trials, options)."""
        for display in self.displays:
            written_order = np.broadcast_to(np.arange(display.front_count), (len(objects), display.front_count))
            is_whole_trial = len(self.displays) == 1
            step_objects = objects if is_whole_trial else objects[:, display.objects]
            display.layout.place_objects(step_objects, slots if display.has_options else written_order, rng)
            if not display.has_options:
                step_objects["position"] = -1
            if not is_whole_trial:
                objects[:, display.objects] = step_objects
