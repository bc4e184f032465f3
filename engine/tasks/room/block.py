"""The block of pointing or walking trials."""

from typing import Any

import numpy as np

from wuglab.engine.design.seeding import create_rng
from wuglab.engine.rollout.batched_environment import compute_correctness, concatenate_records
from wuglab.engine.rollout.room_rollout import RoomObservation, RoomResponse, RoomRollout
from wuglab.engine.rollout.stepped_environment import create_environment
from wuglab.engine.rollout.stopping_criterion import StoppingCriterion
from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.trial_sources import TrialStream, create_trial_source
from wuglab.engine.tasks.base import Block, BlockContext, BlockOutcome
from wuglab.engine.tasks.room.log_rows import log_items, log_response_details, log_trials, log_withheld
from wuglab.engine.tasks.room.logged_trials import load_yoked_trials
from wuglab.engine.tasks.room.shards import RoomShardCoordinator
from wuglab.protocols import Stage
from wuglab.protocols.models.room_phases import RoomPhase
from wuglab.subjects.base import Briefing, Feedback

_RECENT_TRIAL_COUNT = 500


def get_trial_budget(stage: Stage, default: int) -> float:
    """Return the maximum number of trials that `stage` may start; `default` if it has neither `until` nor `count`."""
    phase = stage.get_phase(RoomPhase)
    if phase.until:
        return phase.until.at_most.trials or np.inf
    return default if phase.count is None else phase.count


class RoomBlock(Block):
    """Runs trials until the count, criterion or cap is reached. The trials that are active at that point finish."""

    def __init__(self, context: BlockContext) -> None:
        super().__init__(context)
        stage = context.stage
        requirements = context.requirements
        self.phase = stage.get_phase(RoomPhase)
        if self.phase.yoke:
            self.plan = None
            source = load_yoked_trials(context)
            self.trial_budget = min(get_trial_budget(stage, len(source.trials)), len(source.trials))
        else:
            self.plan = PhasePlan(context.resources, context.condition, stage, context.set_resolver)
            source = create_trial_source(self.plan, (*context.rng_key, "trials"), self.plan.balanced_count)
            self.trial_budget = get_trial_budget(stage, self.plan.default_count)
        self.items = source.items
        resolution = requirements.resolution
        render_function = context.resources.get_render_function(self.phase, resolution) if resolution else None
        environment = create_environment(
            source, self.phase, context.condition.world, requirements.batch_size, render_function
        )
        self.instructions = environment.instructions
        self.formats = environment.formats
        self.has_steps = environment.has_steps
        self.rollout: RoomRollout | RoomShardCoordinator
        is_training = self.phase.learning and not context.is_probe
        # A staircase or a trial list is sequential, so only a `TrialStream` can be sharded.
        if requirements.worker_count > 1 and is_training and isinstance(source, TrialStream):
            self.rollout = RoomShardCoordinator(context, environment.room_states.dtype)
            self.shard_coordinator = self.rollout
        else:
            rng = create_rng(*context.rng_key, "moves")
            self.rollout = RoomRollout(environment, requirements, rng, self.phase.learning)
        rule = self.phase.until
        self.criterion = StoppingCriterion(rule, self.items) if rule and rule.has_trial_criterion else None
        self.first_item = 0
        self._unlogged_batches: list[np.ndarray] = []
        self._unscored_batches: list[np.ndarray] = []
        self._recent_correctness = np.zeros(0, int)
        self._configure_rollout()

    def get_briefing(self) -> Briefing:
        phase = self.phase
        return Briefing(
            phase.task, phase.learning, self.instructions, phase.message, phase.feedback, self.formats, self.has_steps
        )

    def start(self) -> None:
        self.first_item = log_items(self.context.log_buffer, self.items)
        if self.plan:
            log_withheld(self.context, self.plan)

    def get_observation(self) -> RoomObservation | None:
        return self._get_local_rollout().get_observation()

    def apply_response(self, response: RoomResponse) -> Feedback | None:
        rollout = self._get_local_rollout()
        if not response.details:
            return rollout.apply_response(response)
        states = rollout.environment.room_states[rollout.environment.is_active]
        feedback = rollout.apply_response(response)
        log_response_details(self.context, states, response.details)
        return feedback

    def _get_local_rollout(self) -> RoomRollout:
        if isinstance(self.rollout, RoomShardCoordinator):
            raise TypeError("a sharded block has no observations. Use shard_coordinator, or set worker_count to 1.")
        return self.rollout

    def commit_responses(self) -> int:
        finished_states, step_count = self.rollout.take_result()
        if self.criterion and self.criterion_at is None:
            trials_to_criterion = self.criterion.record_trials(finished_states)
            if trials_to_criterion:
                self.criterion_at = self.trial_count + trials_to_criterion
        if len(finished_states):
            self._unlogged_batches.append(finished_states)
            self._unscored_batches.append(finished_states)
        self.trial_count += len(finished_states)
        self.step_count += step_count
        if self.rollout.is_idle and self.rollout.started_count >= self._rollout_budget:
            self.outcome = self._get_outcome()
        self._configure_rollout()
        return step_count

    def _configure_rollout(self) -> None:
        """Set the next rollout's trial budget, which admits no new trial after the criterion or the step cap."""
        max_step_count = self.phase.until.at_most.steps if self.phase.until else None
        is_stopping = self.criterion_at is not None or self.step_count >= (max_step_count or np.inf)
        self._rollout_budget = self.rollout.started_count if is_stopping else self.trial_budget
        trained_count = self.context.trained_before + (self.trial_count if self.phase.learning else 0)
        self.rollout.configure_rollout(self._rollout_budget, trained_count)

    def _get_outcome(self) -> BlockOutcome:
        if self.criterion is None:
            return "count"
        return "criterion" if self.criterion_at else "cap"

    @property
    def recent_accuracy(self) -> float | None:
        self._update_recent_correctness()
        return float(self._recent_correctness.mean()) if len(self._recent_correctness) else None

    def _update_recent_correctness(self) -> None:
        """Score the trials committed since the last call. Scoring at every commit would slow short rollouts."""
        if not self._unscored_batches:
            return
        correctness = compute_correctness(concatenate_records(self._unscored_batches))
        self._unscored_batches = []
        history = np.concatenate([self._recent_correctness, correctness[correctness >= 0]])
        self._recent_correctness = history[-_RECENT_TRIAL_COUNT:]

    def flush(self) -> None:
        if not self._unlogged_batches:
            return
        self._update_recent_correctness()
        finished_states = concatenate_records(self._unlogged_batches)
        self._unlogged_batches = []
        trained_counts = np.full(len(finished_states), self.context.trained_before)
        # Learning in a probe changes only the subject's copy, so it does not count as training.
        if self.phase.learning and not self.context.is_probe:
            trained_counts += np.arange(self.trial_count - len(finished_states), self.trial_count)
        log_trials(self.context, finished_states, self.items, self.first_item, trained_counts)

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {
            "play": self.rollout.get_state(),
            "criterion": self.criterion.get_state() if self.criterion else None,
            "first_item": self.first_item,
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        super().restore_state(state)
        self.rollout.restore_state(state["play"])
        self.first_item = state["first_item"]
        if self.criterion:
            self.criterion.restore_state(state["criterion"])
        self._configure_rollout()
