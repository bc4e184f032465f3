"""A batch of rooms whose trials have steps: exemplars, passive displays, keys and scales."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wuglab.engine.rollout.batched_environment import BatchedEnvironment, RenderFunction
from wuglab.engine.sampling.trial_sources import TrialSource
from wuglab.protocols.models.cohort import World
from wuglab.protocols.models.room_phases import RoomPhase
from wuglab.stimuli.room.movement import MOVES
from wuglab.subjects.base import AnswerKey, ResponseFormat, View

RESPONSE_DTYPE = np.dtype([("choice", np.int8), ("is_given", bool), ("milliseconds", np.int32), ("reward", float)])
"""The outcome of one step. `choice` indexes the step's choices, and is -1 on a timeout."""

_STEP_DTYPE = np.dtype(
    [
        *((name, np.int32) for name in ("instruction", "format", "choices", "label_count")),
        *((name, np.int32) for name in ("duration", "next_step", "next_response")),
        *((name, bool) for name in ("is_passive", "has_options", "is_main")),
        ("seconds", float),
    ]
)


def create_environment(
    source: TrialSource, phase: RoomPhase, world: World, room_count: int, render_function: RenderFunction | None
) -> BatchedEnvironment:
    """Create the environment that suits the trials of `source`. The arguments are those of `BatchedEnvironment`."""
    environment_class = SteppedEnvironment if any(item.steps for item in source.items) else BatchedEnvironment
    return environment_class(source, phase, world, room_count, render_function)


def _get_code[T](codes: dict[T, int], value: T) -> int:
    return codes.setdefault(value, len(codes))


class SteppedEnvironment(BatchedEnvironment):
    """Looks each room's current step up in arrays over (items, steps), so that a batch needs no loop over rooms.

    A room state adds `step`, the current step; `step_ticks`, the observations of that step so far; and `responses`.
    Its `choice` is that of the main step, and its `reward` the sum over the steps.
    """

    def list_step_states(self, state: np.ndarray) -> np.ndarray:
        """Return a copy of the (1,) room `state` at the start of each step that its trial shows."""
        steps = np.flatnonzero(self.step_table["duration"][state["trial"]["item"][0]])
        states = np.repeat(state, len(steps))
        states["step"] = steps
        return states

    def _index_items(self) -> None:
        items = self.source.items
        step_count = self.source.trials.dtype["answers"].shape[0]
        object_count = self.source.trials.dtype["objects"].shape[0]
        self.step_table = np.zeros((len(items), step_count), _STEP_DTYPE)
        self._first_steps = np.zeros(len(items), np.int32)
        self._object_steps = np.full((len(items), object_count), -1, np.int8)
        self._is_exemplar = np.zeros((len(items), object_count), bool)
        instruction_codes: dict[str, int] = {}
        format_codes: dict[ResponseFormat, int] = {}
        choice_codes: dict[tuple[str, ...], int] = {}
        response_duration = 1 if self.is_pointing else self.world.time_limit
        for item_index, item in enumerate(items):
            steps = item.list_steps()
            shown_steps = [index for index, step in enumerate(steps) if step.duration]
            response_steps = [index for index, step in enumerate(steps) if step.choices]
            self._first_steps[item_index] = shown_steps[0]
            for index, next_index in zip(shown_steps, [*shown_steps[1:], -1]):
                step = steps[index]
                has_options = step.response == "options"
                labels = () if has_options else step.choices
                self.step_table[item_index, index] = (
                    _get_code(instruction_codes, step.instruction),
                    _get_code(format_codes, ResponseFormat(step.response, labels)),
                    _get_code(choice_codes, step.choices),
                    len(labels),
                    response_duration if has_options else step.duration,
                    next_index,
                    next((later for later in response_steps if later >= index), response_steps[-1]),
                    not step.choices,
                    has_options,
                    step.is_main,
                    step.seconds / step.duration,
                )
                self._object_steps[item_index, list(step.objects)] = index
                self._is_exemplar[item_index, list(step.exemplars)] = True
        self.instructions = list(instruction_codes)
        self.formats = list(format_codes)
        self._choice_names = np.fromiter(choice_codes, object)
        self.has_steps = bool(((self.step_table["duration"] > 0).sum(1) > 1).any())
        self.move_count = max(len(MOVES), int(self.step_table["label_count"].max()))
        self.max_step_count = int(self.step_table["duration"].sum(1).max())

    def _list_state_fields(self) -> list[tuple[Any, ...]]:
        return [
            *super()._list_state_fields(),
            ("step", np.int32),
            ("step_ticks", np.int32),
            ("responses", RESPONSE_DTYPE, self.step_table.shape[1:]),
        ]

    def _initialise_states(self, states: np.ndarray) -> None:
        super()._initialise_states(states)
        states["step"] = self._first_steps[states["trial"]["item"]]
        states["choice"] = -1
        states["responses"]["milliseconds"] = -1

    def _get_steps(self, states: np.ndarray) -> np.ndarray:
        return self.step_table[states["trial"]["item"], states["step"]]

    def _get_visibility(self, states: np.ndarray) -> np.ndarray:
        return self._object_steps[states["trial"]["item"]] == states["step"][:, None]

    def get_visible_objects(self, states: np.ndarray) -> np.ndarray:
        objects = states["trial"]["objects"].copy()
        is_hidden = ~self._get_visibility(states)
        objects["shape"][is_hidden] = -1
        objects["position"][is_hidden] = -1
        return objects

    def get_exemplar_mask(self, states: np.ndarray) -> np.ndarray:
        return self._get_visibility(states) & self._is_exemplar[states["trial"]["item"]]

    def _get_ticks(self, states: np.ndarray) -> np.ndarray:
        return states["step_ticks"] * self.world.action_repeat

    def get_instruction_indices(self, states: np.ndarray) -> np.ndarray:
        return self._get_steps(states)["instruction"].astype(np.int64)

    def _annotate_view(self, view: View, states: np.ndarray) -> View:
        steps = self._get_steps(states)
        return replace(view, format=steps["format"], seconds=steps["seconds"], step_first=states["step_ticks"] == 0)

    def get_allowed_moves(self, states: np.ndarray) -> np.ndarray:
        steps = self._get_steps(states)
        allowed = np.arange(self.move_count) < np.maximum(steps["label_count"], 1)[:, None]
        has_options = steps["has_options"]
        allowed[has_options, : len(MOVES)] = super().get_allowed_moves(states)[has_options]
        return allowed

    def _create_answer_key(self, states: np.ndarray, trained_count: int) -> AnswerKey:
        """Describe each room's current response or, in a passive step, its next one."""
        steps = self._get_steps(states)
        trials = states["trial"]
        response_steps = self.step_table[trials["item"], steps["next_response"]]
        option_moves = self._compute_option_moves(states)
        label_moves = np.arange(max(option_moves.shape[1], self.move_count))
        moves = np.where(label_moves < response_steps["label_count"][:, None], label_moves, -1)
        has_options = response_steps["has_options"]
        moves[has_options, : option_moves.shape[1]] = option_moves[has_options]
        moves[steps["is_passive"][:, None] & (moves > 0)] = 0
        answers = trials["answers"][np.arange(len(states)), steps["next_response"]].astype(int)
        names: Sequence[Sequence[str]] = self._choice_names[response_steps["choices"]]  # type: ignore[assignment]
        return AnswerKey(answers, names, moves, trained_count)

    def _apply_moves(
        self, states: np.ndarray, moves: np.ndarray, response_time_ms: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        steps = self._get_steps(states)
        trials = states["trial"]
        poses = states["pose"].copy()
        has_options = steps["has_options"]
        choices = np.where(moves < steps["label_count"], moves, -1)
        if has_options.any():
            is_room_move = moves < len(MOVES)
            option_choices = self._choose_options(states, np.where(is_room_move, moves, 0))
            choices = np.where(has_options & is_room_move, option_choices, choices)
            states["pose"] = np.where((has_options & is_room_move)[:, None], states["pose"], poses)
        states["step_ticks"] += 1
        step_ended = (choices >= 0) | (states["step_ticks"] >= steps["duration"])
        has_responded = step_ended & ~steps["is_passive"]
        answers = trials["answers"][np.arange(len(states)), states["step"]]
        rewards = self._compute_rewards(trials, answers, choices, has_responded)

        rows = np.flatnonzero(has_responded)
        cells = (rows, states["step"][rows])
        responses = states["responses"]
        responses["choice"][cells] = choices[rows]
        responses["is_given"][cells] = True
        responses["reward"][cells] = rewards[rows]
        is_main = has_responded & steps["is_main"]
        states["choice"][is_main] = choices[is_main]
        states["reward"] += rewards
        if response_time_ms is not None:
            responses["milliseconds"][cells] = response_time_ms
            states["milliseconds"][is_main] = response_time_ms

        is_advancing = step_ended & (steps["next_step"] >= 0)
        states["step"][is_advancing] = steps["next_step"][is_advancing]
        states["step_ticks"][is_advancing] = 0
        if not self.is_pointing:
            states["pose"][is_advancing] = self._get_start_poses(trials)[is_advancing]
        return rewards, step_ended & ~is_advancing
