"""The optional interface of a block that asynchronous workers run in parallel, in rounds.

All arguments and results that pass between a coordinator and its shards must be picklable.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from wuglab.engine.rollout.observation import ObservationSource


class Shard(ObservationSource):
    """One worker's part of a block. Its observation is None when its round is complete."""

    @abstractmethod
    def start_round(self, assignment: Any) -> None:
        """Start an `assignment` from `ShardCoordinator.plan_round`."""

    @abstractmethod
    def finish_round(self) -> Any:
        """Return this shard's result for `ShardCoordinator.merge_round`."""


ShardFactory = Callable[[], Shard]


class ShardCoordinator(ABC):
    """Divides a block's trials among its shards, and merges their results."""

    @abstractmethod
    def create_shard_factories(self) -> list[ShardFactory]:
        """Return for each worker a picklable function that creates its shard in the last merged state."""

    @abstractmethod
    def plan_round(self, max_trial_count: float) -> list[Any]:
        """Return an assignment for each shard, of at most `max_trial_count` trials in all; or [] if none remain."""

    @abstractmethod
    def merge_round(self, results: list[Any]) -> None:
        """Merge the shards' `results`, which the block's next `commit_responses` counts."""
