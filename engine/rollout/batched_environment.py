"""A batch of rooms that step together, each with at most one active trial."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import assign_fields_by_name, rename_fields

from wuglab.engine.rollout.transitions import (
    apply_pointing_moves,
    apply_walking_moves,
    compute_pointing_option_moves,
    compute_walking_option_moves,
)
from wuglab.engine.sampling.trial_sources import TrialSource
from wuglab.protocols.models.cohort import World
from wuglab.protocols.models.room_phases import RoomPhase
from wuglab.stimuli.rendering.flat_renderer import compute_flat_screen_positions
from wuglab.stimuli.room.movement import MOVE_TO_POSITION, MOVES
from wuglab.stimuli.room.scene import compute_screen_positions
from wuglab.subjects.base import AnswerKey, ResponseFormat, View

RenderFunction = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int], np.ndarray]
_STORED_OBJECTS_FIELD = "things"
"""The name that the trial field `objects` has in checkpoints."""


class StepResult(NamedTuple):
    """The result of one step in the rooms that were active before it."""

    rewards: np.ndarray
    """(active rooms,)"""
    ended: np.ndarray
    """(active rooms,) whether the trial ended."""
    finished_states: np.ndarray
    """(ended trials,) the final room states."""


class BatchedEnvironment:
    """The room simulation that blocks, Gymnasium environments, previews and replays all use.

    Args:
        source: The trials to present.
        phase: Supplies the task, rewards and feedback setting.
        world: Supplies the time limit and action repeat.
        room_count: The number of concurrent trials.
        render_function: Renders a batch of frames, or None for frames without pixels.
    """

    formats: Sequence[ResponseFormat] = (ResponseFormat("options"),)
    has_steps = False
    """Whether a trial can have several steps."""
    move_count = len(MOVES)

    def __init__(
        self,
        source: TrialSource,
        phase: RoomPhase,
        world: World,
        room_count: int,
        render_function: RenderFunction | None,
    ) -> None:
        self.source = source
        self.phase = phase
        self.world = world
        self.render_function = render_function
        self.is_pointing = phase.is_pointing
        self._index_items()
        self.room_states = np.zeros(room_count, self._list_state_fields())
        self.is_active = np.zeros(room_count, bool)
        self.started_count = 0
        self.trial_budget: float = np.inf
        """The upper bound on `started_count`."""

    def _index_items(self) -> None:
        """Set `instructions`, `max_step_count` and the arrays that are indexed by item."""
        source = self.source
        self.instructions = list(dict.fromkeys(item.instruction for item in source.items))
        instruction_indices = {text: index for index, text in enumerate(self.instructions)}
        self._item_instructions = np.array([instruction_indices[item.instruction] for item in source.items])
        self._item_option_names = np.fromiter((item.object_names[: item.option_count] for item in source.items), object)
        self.max_step_count = 1 if self.is_pointing else self.world.time_limit

    def _list_state_fields(self) -> list[tuple[Any, ...]]:
        return [
            ("trial", self.source.trials.dtype),
            ("serial", np.int64),
            ("steps", np.int32),
            ("choice", np.int32),
            ("milliseconds", np.int32),
            ("reward", float),
            ("pose", float, 3),
            ("moves", np.uint8, (self.max_step_count,)),
        ]

    def start_trials(self) -> None:
        """Start a trial in each inactive room, as far as `trial_budget` allows."""
        max_count = int(max(0, min(len(self.is_active), self.trial_budget - self.started_count)))
        room_indices = np.flatnonzero(~self.is_active)[:max_count]
        if not len(room_indices):
            return
        trials = self.source.take_trials(len(room_indices))
        states = np.zeros(len(room_indices), self.room_states.dtype)
        _view_as_bytes(states["trial"])[:] = _view_as_bytes(trials)
        states["serial"] = self.started_count + np.arange(len(room_indices))
        self._initialise_states(states)
        _view_as_bytes(self.room_states)[room_indices] = _view_as_bytes(states)
        self.is_active[room_indices] = True
        self.started_count += len(room_indices)

    def _initialise_states(self, states: np.ndarray) -> None:
        states["milliseconds"] = -1
        states["pose"] = self._get_start_poses(states["trial"])

    def _get_start_poses(self, trials: np.ndarray) -> np.ndarray:
        poses = np.zeros((len(trials), 3))
        poses[:, 0] = trials["x"] / 100
        poses[:, 2] = np.radians(trials["heading"])
        return poses

    def get_visible_objects(self, states: np.ndarray) -> np.ndarray:
        """Return (rooms, objects) of `OBJECT_DTYPE`, in which the objects of other steps are unused elements."""
        return states["trial"]["objects"]

    def get_exemplar_mask(self, states: np.ndarray) -> np.ndarray:
        """Return (rooms, objects): whether each object is in the current step's `show`."""
        return np.zeros(states["trial"]["objects"].shape, bool)

    def get_instruction_indices(self, states: np.ndarray) -> np.ndarray:
        """Return (rooms,) indices into `self.instructions`."""
        return self._item_instructions[states["trial"]["item"]]

    def _get_ticks(self, states: np.ndarray) -> np.ndarray:
        return states["steps"] * self.world.action_repeat

    def _annotate_view(self, view: View, states: np.ndarray) -> View:
        return view

    def render_frames(self, states: np.ndarray) -> np.ndarray:
        """Return (rooms, resolution, resolution, 3) uint8 frames of the (rooms,) room `states`."""
        if self.render_function is None or not len(states):
            return np.zeros((len(states), 0, 0, 3), np.uint8)
        trials = states["trial"]
        versions = trials["rendering"]
        if (versions == versions[0]).all():
            objects = self.get_visible_objects(states)
            return self.render_function(
                objects, states["pose"], trials["room"], self._get_ticks(states), int(versions[0])
            )
        # Trials restored from an older checkpoint keep their rendering version.
        order = versions.argsort(kind="stable")
        frames = np.concatenate([self.render_frames(states[versions == version]) for version in np.unique(versions)])
        return frames[order.argsort()]

    def get_view(
        self, rng: np.random.Generator, trained_count: int | None = None, include_screen_positions: bool = False
    ) -> View:
        """Return the view of the active rooms.

        Args:
            rng: The generator from which the subject samples its moves.
            trained_count: The training trial count for the answer key, or None to omit the answer key.
            include_screen_positions: Whether to compute `View.screen_positions`.
        """
        room_indices = np.flatnonzero(self.is_active)
        states = self._copy_states(room_indices)
        answer_key = None if trained_count is None else self._create_answer_key(states, trained_count)
        screen_positions = None
        if include_screen_positions and self.phase.is_flat:
            screen_positions = compute_flat_screen_positions(self.get_visible_objects(states))
        elif include_screen_positions:
            screen_positions = compute_screen_positions(self.get_visible_objects(states), states["pose"])
        view = View(
            rooms=room_indices,
            frames=self.render_frames(states),
            instruction=self.get_instruction_indices(states),
            allowed=self.get_allowed_moves(states),
            first=states["steps"] == 0,
            rng=rng,
            answer_key=answer_key,
            screen_positions=screen_positions,
        )
        return self._annotate_view(view, states)

    def _compute_option_moves(self, states: np.ndarray) -> np.ndarray:
        if self.is_pointing:
            return compute_pointing_option_moves(states)
        return compute_walking_option_moves(states, self.world.action_repeat)

    def _create_answer_key(self, states: np.ndarray, trained_count: int) -> AnswerKey:
        option_moves = self._compute_option_moves(states)
        trials = states["trial"]
        option_names = self._item_option_names[trials["item"]]
        return AnswerKey(trials["answer"].copy(), option_names, option_moves, trained_count)  # type: ignore[arg-type]

    def get_allowed_moves(self, states: np.ndarray) -> np.ndarray:
        """Return the (rooms, moves) mask of the moves that are valid in the (rooms,) room `states`."""
        if self.is_pointing:
            return MOVE_TO_POSITION[states["trial"]["options"]] >= 0
        return np.ones((len(states), len(MOVES)), bool)

    def step(self, moves: np.ndarray, response_time_ms: int | None = None) -> StepResult:
        """Apply the (active rooms,) integer `moves`, and deactivate the rooms whose trials end.

        `response_time_ms` is recorded for the responses that these moves complete.
        """
        room_indices = np.flatnonzero(self.is_active)
        states = self._copy_states(room_indices)
        states["moves"][np.arange(len(states)), states["steps"]] = moves + ord("0")
        states["steps"] += 1
        rewards, ended = self._apply_moves(states, moves, response_time_ms)
        _view_as_bytes(self.room_states)[room_indices] = _view_as_bytes(states)
        self.is_active[room_indices] = ~ended
        finished_states = _view_as_bytes(states)[ended].view(states.dtype)
        self.source.record_outcomes(finished_states["trial"]["item"], compute_correctness(finished_states))
        return StepResult(rewards, ended, finished_states)

    def _choose_options(self, states: np.ndarray, moves: np.ndarray) -> np.ndarray:
        """Point or walk, and return the (rooms,) index of the chosen option, or -1."""
        if self.is_pointing:
            return apply_pointing_moves(states, moves)
        return apply_walking_moves(states, moves, self.world.action_repeat)

    def _apply_moves(
        self, states: np.ndarray, moves: np.ndarray, response_time_ms: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Update `states` in place. Return the (rooms,) rewards, and whether each trial has ended."""
        choices = self._choose_options(states, moves)
        ended = (choices >= 0) | (states["steps"] >= self.max_step_count)
        trials = states["trial"]
        rewards = self._compute_rewards(trials, trials["answer"], choices, ended)
        states["choice"] = choices
        states["reward"] = rewards
        if response_time_ms is not None:
            states["milliseconds"][ended] = response_time_ms
        return rewards, ended

    def _compute_rewards(
        self, trials: np.ndarray, answers: np.ndarray, choices: np.ndarray, ended: np.ndarray
    ) -> np.ndarray:
        reward_spec = self.phase.reward
        is_rewarded_as_correct = (choices == answers) != trials["swapped"].astype(bool)
        has_answer = answers >= 0
        choice_rewards = np.where(is_rewarded_as_correct, reward_spec.correct, reward_spec.wrong) * has_answer
        rewards = np.where(choices < 0, reward_spec.timeout, choice_rewards)
        rewards *= ended * self.phase.feedback
        return rewards

    def _copy_states(self, room_indices: np.ndarray) -> np.ndarray:
        return _view_as_bytes(self.room_states)[room_indices].view(self.room_states.dtype)

    def get_state(self) -> dict[str, Any]:
        """Return the checkpoint form, whose keys must not change."""
        return {
            "rooms": rename_fields(self.room_states, {"objects": _STORED_OBJECTS_FIELD}),
            "busy": self.is_active,
            "started": self.started_count,
            "source": self.source.get_state(),
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        """Restore the `state` that `get_state` returned."""
        self.room_states = np.zeros(len(state["rooms"]), self.room_states.dtype)
        self.room_states["trial"]["rendering"] = 1  # the value for a format-1 checkpoint, which lacks the field
        stored_states = rename_fields(state["rooms"], {_STORED_OBJECTS_FIELD: "objects"})
        assign_fields_by_name(self.room_states, stored_states, zero_unassigned=False)
        self.is_active = state["busy"]
        self.started_count = state["started"]
        self.source.restore_state(state["source"])


def compute_correctness(finished_states: np.ndarray) -> np.ndarray:
    """Return (trials,) 1 for a correct choice, 0 for a wrong choice or timeout, and -1 for a trial with no answer."""
    answers = finished_states["trial"]["answer"]
    return np.where(answers < 0, -1, finished_states["choice"] == answers)


def concatenate_records(batches: list[np.ndarray]) -> np.ndarray:
    """Concatenate one or more structured arrays of the same dtype."""
    return np.concatenate([_view_as_bytes(batch) for batch in batches]).view(batches[0].dtype)


def _view_as_bytes(records: np.ndarray) -> np.ndarray:
    """View `records` as opaque bytes, which numpy copies many times faster than structured fields."""
    return records.view(f"V{records.dtype.itemsize}")
