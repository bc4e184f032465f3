"""A batched environment as a source of observations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from wuglab.engine.rollout.batched_environment import BatchedEnvironment, concatenate_records
from wuglab.engine.rollout.object_frames import add_object_frames
from wuglab.engine.rollout.observation import Observation, ObservationSource, SubjectRequirements
from wuglab.subjects.base import Feedback, Subject, View
from wuglab.subjects.response_details import ResponseDetail


class RoomResponse(NamedTuple):
    moves: np.ndarray
    """(active rooms,) integers that `View.allowed` permits."""
    response_time_ms: int | None = None
    """The time since the step's start, logged for the steps that these moves end."""
    details: Sequence[ResponseDetail] = ()
    """Empty, or one entry for each active room."""


@dataclass
class RoomObservation(Observation[RoomResponse]):
    view: View

    def request_response(self, subject: Subject) -> RoomResponse:
        moves = subject.respond(self.view)
        return RoomResponse(moves, subject.response_time_ms, subject.response_details)


class RolloutResult(NamedTuple):
    finished_states: np.ndarray
    """(trials,) the final room states, in order of completion."""
    step_count: int


class RoomRollout(ObservationSource):
    """Steps `environment`, starts a new trial in each room whose trial ends, and accumulates the finished trials.

    Args:
        environment: The rooms.
        requirements: Selects the optional fields of each view.
        rng: The generator from which the subject samples its moves.
        is_learning: Whether responses receive feedback and count as training.
    """

    def __init__(
        self,
        environment: BatchedEnvironment,
        requirements: SubjectRequirements,
        rng: np.random.Generator,
        is_learning: bool,
    ) -> None:
        self.environment = environment
        self.requirements = requirements
        self.rng = rng
        self.is_learning = is_learning
        self._trained_count = 0
        self._observation: RoomObservation | None = None
        self._finished_batches: list[np.ndarray] = []
        self._step_count = 0

    @property
    def started_count(self) -> int:
        return self.environment.started_count

    @property
    def is_idle(self) -> bool:
        """Whether no trial is active."""
        return not self.environment.is_active.any()

    def configure_rollout(self, trial_budget: float, trained_count: int) -> None:
        """Set the upper bound on `started_count`, and the training trial count that the answer key reports."""
        self.environment.trial_budget = trial_budget
        self._trained_count = trained_count

    def get_observation(self) -> RoomObservation | None:
        if self._observation is None:
            if self.is_idle:
                self.environment.start_trials()
            self._update_observation()
        return self._observation

    def apply_response(self, response: RoomResponse) -> Feedback | None:
        observation = self.get_observation()
        if observation is None:
            raise ValueError("response: no trial is active, so no response is expected")
        moves = _validate_moves(response.moves, observation.view)
        if response.details:
            moves = self._discard_unparsable_moves(moves, response.details, observation.view)
        result = self.environment.step(moves, response.response_time_ms)
        self._finished_batches.append(result.finished_states)
        self._step_count += len(moves)
        if self.is_learning:
            self._trained_count += len(result.finished_states)
        # Trials with steps start together, so that a learner can update between trials and cut none short.
        if not self.environment.has_steps or self.is_idle:
            self.environment.start_trials()
        next_view = self._update_observation()
        return Feedback(result.rewards, result.ended, next_view) if self.is_learning else None

    def _discard_unparsable_moves(self, moves: np.ndarray, details: Sequence[ResponseDetail], view: View) -> np.ndarray:
        """Replace the move of each unparsable reply with one that chooses nothing, so that its step times out."""
        if len(details) != len(moves):
            raise ValueError(f"response_details must have {len(moves)} entries, one for each room, not {len(details)}")
        is_unparsable = np.array([detail.is_unparsable for detail in details])
        if is_unparsable.any() and not self.environment.is_pointing:
            raise ValueError("response_details: only a response in the task point can be unparsable")
        # A move that is not allowed chooses nothing. If a step has a label for every move, the next integer is used.
        return np.where(is_unparsable, np.pad(view.allowed, ((0, 0), (0, 1))).argmin(axis=1), moves)

    def _update_observation(self) -> View:
        """Render and cache the current observation. Return its view, which is empty if no trial is active."""
        trained_count = self._trained_count if self.requirements.needs_answer_key else None
        view = self.environment.get_view(self.rng, trained_count, self.requirements.needs_screen_positions)
        if self.requirements.needs_object_frames:
            view = add_object_frames(view, self.environment)
        self._observation = RoomObservation(view) if len(view.rooms) else None
        return view

    def take_result(self) -> RolloutResult:
        """Return and clear the trials and steps accumulated since the previous call."""
        batches = self._finished_batches or [self.environment.room_states[:0]]
        finished_states = batches[0] if len(batches) == 1 else concatenate_records(batches)
        result = RolloutResult(finished_states, self._step_count)
        self._finished_batches = []
        self._step_count = 0
        return result

    def get_state(self) -> dict[str, Any]:
        """Return the checkpoint form, whose keys must not change. It omits the result that `take_result` returns."""
        return {"rooms": self.environment.get_state(), "rng": self.rng.bit_generator.state}

    def restore_state(self, state: dict[str, Any]) -> None:
        """Restore the `state` that `get_state` returned."""
        self.environment.restore_state(state["rooms"])
        self.rng.bit_generator.state = state["rng"]
        self._observation = None


def _validate_moves(moves: Any, view: View) -> np.ndarray:
    moves = np.asarray(moves)
    if moves.shape != view.rooms.shape or moves.dtype.kind not in "iu":
        raise ValueError(
            f"respond must return {len(view.rooms)} integers, one for each room; "
            f"found dtype {moves.dtype} and shape {moves.shape}"
        )
    is_in_range = moves.min() >= 0 and moves.max() < view.allowed.shape[1]
    if not is_in_range or not view.allowed[np.arange(len(moves)), moves].all():
        raise ValueError("respond returned a move that view.allowed rules out")
    return moves
