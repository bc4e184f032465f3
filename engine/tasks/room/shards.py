"""The division of a room block among asynchronous workers."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wuglab.engine.design.resources import StudyResources
from wuglab.engine.design.seeding import create_rng
from wuglab.engine.rollout.batched_environment import concatenate_records
from wuglab.engine.rollout.observation import SubjectRequirements
from wuglab.engine.rollout.room_rollout import RolloutResult, RoomRollout
from wuglab.engine.rollout.stepped_environment import create_environment
from wuglab.engine.sampling.phase_plan import PhasePlan
from wuglab.engine.sampling.trial_sources import TrialStream
from wuglab.engine.tasks.base import BlockContext
from wuglab.engine.tasks.sharding import Shard, ShardCoordinator, ShardFactory
from wuglab.protocols import Stage, resolve_study
from wuglab.protocols.loading.document import Document
from wuglab.protocols.models.room_phases import RoomPhase

# A round ends with partly filled batches, since all its trials must finish. Long rounds amortise that cost.
_ROUND_TRIALS_PER_WORKER = 200
_ROUND_TRIALS_PER_ROOM = 60


@dataclass(frozen=True)
class RoomShardSpec:
    """The picklable part of a `BlockContext`, from which a worker rebuilds the phase."""

    document: Document
    condition_name: str
    stage: Stage
    replicate: int
    requirements: SubjectRequirements
    rng_key: tuple[Any, ...]


class RoundAssignment(NamedTuple):
    first_trial: int
    """The index in the block's trial stream."""
    trial_count: int
    trained_count: int


class RoundResult(NamedTuple):
    rollout_result: RolloutResult
    shard_state: dict[str, Any]


class RoomShard(RoomRollout, Shard):
    """The rooms of worker `worker_index`, restored from `state` unless that is None."""

    def __init__(self, spec: RoomShardSpec, worker_index: int, state: dict[str, Any] | None) -> None:
        resources = StudyResources(resolve_study(spec.document))
        condition = next(condition for condition in resources.study.conditions if condition.name == spec.condition_name)
        set_resolver = resources.create_set_resolver(condition, spec.stage, spec.replicate)
        plan = PhasePlan(resources, condition, spec.stage, set_resolver)
        self.stream = TrialStream(plan, (*spec.rng_key, "trials"), plan.balanced_count)
        resolution = spec.requirements.resolution
        phase = spec.stage.get_phase(RoomPhase)
        render_function = resources.get_render_function(phase, resolution) if resolution else None
        environment = create_environment(
            self.stream, phase, condition.world, spec.requirements.batch_size, render_function
        )
        rng = create_rng(*spec.rng_key, worker_index, "moves")
        super().__init__(environment, spec.requirements, rng, is_learning=True)
        if state:
            self.restore_state(state)

    def start_round(self, assignment: RoundAssignment) -> None:
        self.stream.seek_trial(assignment.first_trial)
        self.configure_rollout(self.started_count + assignment.trial_count, assignment.trained_count)

    def finish_round(self) -> RoundResult:
        return RoundResult(self.take_result(), self.get_state())


class RoomShardCoordinator(ShardCoordinator):
    """Replaces the `RoomRollout` of a sharded block. The block keeps the counts and the stopping criterion.

    Args:
        context: The block's context.
        state_dtype: The dtype of `BatchedEnvironment.room_states`.
    """

    is_idle = True
    """No trial is active between rounds."""

    def __init__(self, context: BlockContext, state_dtype: np.dtype) -> None:
        self.spec = RoomShardSpec(
            document=context.resources.document,
            condition_name=context.condition.name,
            stage=context.stage,
            replicate=context.replicate,
            requirements=context.requirements,
            rng_key=context.rng_key,
        )
        self.started_count = 0
        self.shard_states: list[dict[str, Any] | None] = [None] * context.requirements.worker_count
        self._trial_budget: float = 0
        self._trained_count = 0
        self._empty_result = RolloutResult(np.zeros(0, state_dtype), 0)
        self._result = self._empty_result

    def configure_rollout(self, trial_budget: float, trained_count: int) -> None:
        """Set the upper bound on `started_count`, and the training trial count that the answer key reports."""
        self._trial_budget = trial_budget
        self._trained_count = trained_count

    def create_shard_factories(self) -> list[ShardFactory]:
        return [partial(RoomShard, self.spec, index, state) for index, state in enumerate(self.shard_states)]

    def plan_round(self, max_trial_count: float) -> list[RoundAssignment]:
        worker_count = len(self.shard_states)
        trials_per_worker = _ROUND_TRIALS_PER_WORKER + _ROUND_TRIALS_PER_ROOM * self.spec.requirements.batch_size
        remaining_count = self._trial_budget - self.started_count
        round_size = int(min(remaining_count, max_trial_count, worker_count * trials_per_worker))
        if round_size <= 0:
            return []
        # Each worker takes a separate range of one trial stream, which keeps the phase exactly balanced.
        assignments = []
        first_trial = self.started_count
        for worker_index in range(worker_count):
            trial_count = len(range(worker_index, round_size, worker_count))
            assignments.append(RoundAssignment(first_trial, trial_count, self._trained_count))
            first_trial += trial_count
        return assignments

    def merge_round(self, results: list[RoundResult]) -> None:
        self.shard_states = [result.shard_state for result in results]
        batches = [result.rollout_result.finished_states for result in results]
        for batch in batches:
            batch["serial"] = self.started_count + batch["serial"].argsort().argsort()
            self.started_count += len(batch)
        # The workers ran concurrently, so their trials are interleaved.
        sort_keys = [index + len(batches) * np.arange(len(batch)) for index, batch in enumerate(batches)]
        finished_states = concatenate_records(batches)[np.concatenate(sort_keys).argsort()]
        self._result = RolloutResult(finished_states, sum(result.rollout_result.step_count for result in results))

    def take_result(self) -> RolloutResult:
        """Return and clear the trials and steps of the last round."""
        result = self._result
        self._result = self._empty_result
        return result

    def get_state(self) -> dict[str, Any]:
        """Return the checkpoint form, whose keys must not change."""
        return {"started": self.started_count, "workers": self.shard_states}

    def restore_state(self, state: dict[str, Any]) -> None:
        """Restore the `state` that `get_state` returned."""
        self.started_count = state["started"]
        self.shard_states = state["workers"]
