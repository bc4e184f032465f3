"""A pointing or walking phase as a Gymnasium environment, single or vector."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any, ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from wuglab.common.errors import InputError, suggest_name
from wuglab.engine.rollout.batched_environment import compute_correctness
from wuglab.engine.rollout.stepped_environment import create_environment
from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.trial_sources import TrialSource, create_trial_source
from wuglab.engine.tasks.room.stage_validation import RoomStageSummary
from wuglab.engine.validation.validator import ValidatedStudy
from wuglab.protocols import Condition

Observation = dict[str, np.ndarray]

_RENDER_METADATA = {"render_modes": ["rgb_array"], "render_fps": 4}


def _validate_arguments(
    room_count: int, resolution: int, replicate: int, autoreset_mode: AutoresetMode | str, render_mode: str | None
) -> None:
    mode_names = [mode.value for mode in AutoresetMode]
    if autoreset_mode not in (*AutoresetMode, *mode_names):
        raise InputError(f"autoreset_mode: expected one of {', '.join(mode_names)}; found {autoreset_mode!r}.")
    if render_mode not in ("rgb_array", None):
        raise InputError(f'render_mode: expected "rgb_array" or None; found {render_mode!r}.')
    for name, value, minimum in ("rooms", room_count, 1), ("resolution", resolution, 1), ("replicate", replicate, 0):
        if not isinstance(value, int | np.integer) or value < minimum:
            raise InputError(f"{name}: expected an integer of at least {minimum}; found {value!r}.")


def _find_condition(study: ValidatedStudy, name: str | None) -> Condition:
    conditions = {condition.name: condition for condition in study.resources.study.conditions}
    name = name or next(iter(conditions))
    if name not in conditions:
        raise InputError(f'no condition named "{name}". {suggest_name(name, conditions)}')
    return conditions[name]


def _create_phase_plans(study: ValidatedStudy, condition: Condition, replicate: int) -> dict[str, PhasePlan]:
    """Return the plan of each room stage, by phase name. A repeated name is followed by the stage's loop values."""
    plans: dict[str, PhasePlan] = {}
    for dry_run in study.dry_runs:
        has_plan = isinstance(dry_run.summary, RoomStageSummary) and dry_run.summary.plan is not None
        if dry_run.condition.name != condition.name or not has_plan:
            continue
        stage = dry_run.stage
        name = stage.phase.name
        if name in plans:
            name = f"{name} {' '.join(stage.tags.values())}"
        set_resolver = study.resources.create_set_resolver(condition, stage, replicate)
        plans[name] = PhasePlan(study.resources, condition, stage, set_resolver)
    return plans


class PhaseVectorEnv(VectorEnv):
    """Rooms that are rendered in one pass. An episode is a trial. `api.vector_environment` documents the parameters."""

    def __init__(
        self,
        study: ValidatedStudy,
        phase: str | None,
        condition: str | None,
        replicate: int,
        room_count: int,
        resolution: int,
        autoreset_mode: AutoresetMode | str,
        render_mode: str | None,
    ) -> None:
        _validate_arguments(room_count, resolution, replicate, autoreset_mode, render_mode)
        selected_condition = _find_condition(study, condition)
        plans = _create_phase_plans(study, selected_condition, replicate)
        phase = phase or next(iter(plans), "")
        if phase not in plans:
            raise InputError(f'no pointing or walking phase named "{phase}". {suggest_name(phase, plans)}')
        self.plan = plans[phase]
        self.world = selected_condition.world
        self.renderer = study.resources.get_phase_renderer(self.plan.phase, resolution)
        sentences = [
            step.instruction.split() for plan in plans.values() for item in plan.items for step in item.list_steps()
        ]
        self.vocabulary = ["", *sorted({word for words in sentences for word in words})]
        """The word of each token; 0 pads. It is the same in every phase of a condition and replicate."""
        max_word_count = max(1, *map(len, sentences))
        token_ids = {word: index for index, word in enumerate(self.vocabulary)}
        empty_source = TrialSource(self.plan.items, np.zeros(0, self.plan.trial_dtype))
        self.environment = create_environment(
            empty_source, self.plan.phase, self.world, int(room_count), self.renderer.render_frames
        )
        self.tokens = np.zeros((len(self.environment.instructions), max_word_count), np.int64)
        for row, instruction in zip(self.tokens, self.environment.instructions):
            words = instruction.split()
            row[: len(words)] = [token_ids[word] for word in words]
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = _RENDER_METADATA | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode
        self.num_envs = int(room_count)
        self.source_masks: dict[TrialSource, np.ndarray] = {}
        """For each trial stream, the (num_envs,) mask of the rooms that draw from it. Empty before the first reset."""
        self.needs_reset = np.ones(room_count, bool)
        image_space = spaces.Box(0, 255, (resolution, resolution, 3), np.uint8)
        self.single_observation_space = spaces.Dict(
            image=image_space, instruction=spaces.MultiDiscrete([len(self.vocabulary)] * max_word_count)
        )
        self.single_action_space = spaces.Discrete(self.environment.move_count)
        self.observation_space = batch_space(self.single_observation_space, room_count)
        self.action_space = batch_space(self.single_action_space, room_count)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start a new trial in every room, or in those of `options["reset_mask"]`, a (num_envs,) boolean array.

        An integer `seed` starts one balanced trial stream that these rooms share. A list gives each room the stream of
        a single environment with that seed. With None, a room continues its stream.
        """
        mask = self._validate_reset_mask((options or {}).get("reset_mask"))
        if seed is None or isinstance(seed, int | np.integer):
            shared_seed = None if seed is None else int(seed)
            room_seeds = []
        else:
            shared_seed = None
            room_seeds = list(seed)
            if len(room_seeds) != self.num_envs:
                raise ValueError(f"seed: expected an integer or a list of {self.num_envs} seeds; found {seed!r}.")
        super().reset(seed=shared_seed)
        if shared_seed is not None or not self.source_masks:
            self._assign_source(mask, self.np_random)
        for index, room_seed in enumerate(room_seeds):
            if room_seed is not None and mask[index]:
                self._assign_source(np.arange(self.num_envs) == index, seeding.np_random(int(room_seed))[0])
        self._start_trials(mask)
        return self.get_observations(self.environment.room_states), self._get_info()

    def step(self, actions: Any) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Apply `actions`, (num_envs,) integers, and reset finished rooms as `autoreset_mode` says."""
        self._require_reset()
        actions = np.asarray(actions)
        move_count = self.environment.move_count
        if (
            actions.shape != (self.num_envs,)
            or actions.dtype.kind not in "iu"
            or not _are_valid_moves(actions, move_count)
        ):
            raise ValueError(
                f"actions: expected {self.num_envs} integers from 0 to {move_count - 1}; found {actions.tolist()}."
            )
        previously_ended = self.needs_reset.copy()
        if self.autoreset_mode is AutoresetMode.DISABLED and previously_ended.any():
            indices = np.flatnonzero(previously_ended).tolist()
            raise ResetNeeded(f'The trials in rooms {indices} have ended. Call reset(options={{"reset_mask": ...}}).')
        reward = np.zeros(self.num_envs)
        ended = np.zeros(self.num_envs, bool)
        for selected in self._select_rooms(~previously_ended):
            result = self.environment.step(actions[selected].astype(np.int64))
            reward[selected] = result.rewards
            ended[selected] = result.ended
        self.needs_reset |= ended
        # A pointing trial has no time limit, so it is never truncated.
        terminated = ended & ((self.environment.room_states["choice"] >= 0) | self.environment.is_pointing)
        info: dict[str, Any] = {
            "correct": ended & (compute_correctness(self.environment.room_states) == 1),
            "_correct": ended,
        }
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            last_observations = self.get_observations(self.environment.room_states[ended])
            final_observations = np.full(self.num_envs, None)
            final_observations[ended] = [
                dict(zip(last_observations, values)) for values in zip(*last_observations.values())
            ]
            info = {"final_obs": final_observations, "_final_obs": ended, "final_info": info, "_final_info": ended}
            self._start_trials(ended)
        else:
            self._start_trials(previously_ended)
        return (
            self.get_observations(self.environment.room_states),
            reward,
            terminated,
            ended & ~terminated,
            self._get_info() | info,
        )

    def close_extras(self, **kwargs: Any) -> None:
        """Free the OpenGL objects. `close` calls this."""
        self.renderer.close()

    def render(self) -> Any:
        """Return a (resolution, resolution, 3) uint8 frame for each room, or None if `render_mode` is None."""
        self._require_reset()
        return tuple(self.get_observations(self.environment.room_states)["image"]) if self.render_mode else None

    def get_observations(self, states: np.ndarray) -> Observation:
        """Return the batched observation of the (rooms,) room `states`."""
        return {
            "image": np.ascontiguousarray(self.environment.render_frames(states)),
            "instruction": self.tokens[self.environment.get_instruction_indices(states)],
        }

    def _get_info(self) -> dict[str, Any]:
        return {
            "allowed": self.environment.get_allowed_moves(self.environment.room_states),
            "_allowed": np.ones(self.num_envs, bool),
        }

    def _require_reset(self) -> None:
        if not self.source_masks:
            raise ResetNeeded("No trial has started. Call reset(), without reset_mask, first.")

    def _validate_reset_mask(self, mask: Any) -> np.ndarray:
        if mask is None:
            return np.ones(self.num_envs, bool)
        mask = np.array(mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask: expected {self.num_envs} booleans; found {mask.tolist()}.")
        if not mask.all():
            self._require_reset()
        return mask

    def _assign_source(self, mask: np.ndarray, rng: np.random.Generator) -> None:
        """Give the rooms in `mask` a new trial stream, seeded from `rng`."""
        source = create_trial_source(self.plan, ("environment", int(rng.integers(2**62))))
        remaining = {other: other_mask & ~mask for other, other_mask in self.source_masks.items()}
        self.source_masks = {other: other_mask for other, other_mask in remaining.items() if other_mask.any()}
        self.source_masks[source] = mask

    def _select_rooms(self, mask: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the part of `mask` that belongs to each trial stream, with `self.environment` restricted to it."""
        for source, source_mask in self.source_masks.items():
            selected = mask & source_mask
            if selected.any():
                self.environment.source = source
                self.environment.is_active[:] = selected
                yield selected

    def _start_trials(self, mask: np.ndarray) -> None:
        for selected in self._select_rooms(mask):
            self.environment.is_active[:] = ~selected  # `start_trials` fills every inactive room
            self.environment.start_trials()
        self.needs_reset &= ~mask


def _are_valid_moves(actions: np.ndarray, move_count: int) -> bool:
    return bool(actions.min() >= 0 and actions.max() < move_count)


class PhaseEnv(gymnasium.Env):
    """One room. An episode is a trial. `vector_env` has one room, and autoreset disabled."""

    metadata: ClassVar[dict[str, Any]] = _RENDER_METADATA  # type: ignore[misc]

    def __init__(self, vector_env: PhaseVectorEnv) -> None:
        self.vector_env = vector_env
        self.vocabulary = vector_env.vocabulary
        self.render_mode = vector_env.render_mode
        self.observation_space = vector_env.single_observation_space
        self.action_space = vector_env.single_action_space
        self.final_step: tuple[Observation, float, bool, bool, dict[str, Any]] | None = None
        """What `step` returns between the end of a trial and the next `reset`."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start a trial. A `seed` restarts the trial stream; without one the stream continues, and stays balanced."""
        super().reset(seed=seed)
        self.final_step = None
        observations, infos = self.vector_env.reset(seed=seed)
        return {key: value[0] for key, value in observations.items()}, {"allowed": infos["allowed"][0]}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Apply the integer `action`. After the trial's end, return its last observation with no reward."""
        if self.final_step is not None:
            return deepcopy(self.final_step)
        observations, rewards, terminated, truncated, infos = self.vector_env.step([action])
        observation = {key: value[0] for key, value in observations.items()}
        info = {"allowed": infos["allowed"][0]}
        if infos["_correct"][0]:
            self.final_step = deepcopy((observation, 0.0, True, False, info | {"correct": False}))
            info["correct"] = bool(infos["correct"][0])
        return observation, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info

    def render(self) -> Any:
        """Return the (resolution, resolution, 3) uint8 frame, or None if `render_mode` is None."""
        frames = self.vector_env.render()
        return None if frames is None else frames[0]

    def close(self) -> None:
        self.vector_env.close()
