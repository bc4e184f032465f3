"""A multi-armed bandit task, with its settings, block, table and view."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field
from sqlalchemy import Column, Integer, MetaData, Table
lazy import numpy as np

from wuglab.db.task_schema import TaskSchema
from wuglab.engine.design.seeding import create_rng
from wuglab.engine.rollout.observation import Observation
from wuglab.engine.tasks.base import Block, BlockContext
from wuglab.engine.tasks.task import CostEstimate, StageContext, StageSummary, Task
from wuglab.protocols import Condition
from wuglab.protocols.models.base import PositiveCount, Proportion
from wuglab.protocols.models.phases import Phase
from wuglab.protocols.models.tasks import MethodDescription

PULL_LOG = Table(
    "pull_log",
    MetaData(),
    Column("subject", Integer, primary_key=True),
    Column("block", Integer, primary_key=True),
    Column("pull", Integer, primary_key=True),
    Column("arm", Integer),
    Column("arm_count", Integer),
    Column("is_best", Integer),
    Column("reward", Integer),
)
PULLS_VIEW = "SELECT b.condition, b.phase, b.tags, p.* FROM pull_log p JOIN blocks b USING (subject, block)"


class BanditPhase(Phase):
    """Repeated choices between arms that give a reward with fixed probabilities."""

    probe_keys = ("arms", "pulls")

    arms: list[Proportion] = Field(min_length=2)
    """The reward probability of each arm. Their order is shuffled for each block."""
    pulls: PositiveCount = 100
    """The number of choices."""

    @property
    def trial_count(self) -> int:
        return self.pulls


@dataclass(frozen=True)
class BanditObservation(Observation[int]):
    """The input for one choice. It does not contain the reward probabilities."""

    arm_count: int
    previous_arm: int | None
    was_rewarded: bool
    rng: np.random.Generator

    def request_response(self, subject: Any) -> int:
        return subject.choose_arm(self)


class BanditBlock(Block):
    """Each random stream is keyed by the trial number, so a checkpoint needs no generator state."""

    def __init__(self, context: BlockContext) -> None:
        super().__init__(context)
        self.phase = context.stage.get_phase(BanditPhase)
        self.probabilities = create_rng(*context.rng_key, "arms").permutation(self.phase.arms)
        self.previous_arm: int | None = None
        self.was_rewarded = False

    def get_observation(self) -> BanditObservation | None:
        if self.outcome:
            return None
        rng = create_rng(*self.context.rng_key, "subject", self.trial_count)
        return BanditObservation(len(self.probabilities), self.previous_arm, self.was_rewarded, rng)

    def apply_response(self, response: int) -> None:
        arm_count = len(self.probabilities)
        if response not in range(arm_count):
            raise ValueError(f"choose_arm returned {response!r}; expected an integer from 0 to {arm_count - 1}.")
        self.previous_arm = int(response)
        probability = self.probabilities[self.previous_arm]
        self.was_rewarded = bool(create_rng(*self.context.rng_key, "reward", self.trial_count).random() < probability)
        self.trial_count += 1
        self.step_count += 1
        row = {
            "subject": self.context.log_buffer.subject,
            "block": self.context.block_number,
            "pull": self.trial_count,
            "arm": self.previous_arm,
            "arm_count": arm_count,
            "is_best": int(probability == self.probabilities.max()),
            "reward": int(self.was_rewarded),
        }
        self.context.log_buffer.add_rows(PULL_LOG.name, [row])
        if self.trial_count == self.phase.pulls:
            self.outcome = "count"

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"previous_arm": self.previous_arm, "was_rewarded": self.was_rewarded}

    def restore_state(self, state: dict[str, Any]) -> None:
        super().restore_state(state)
        self.previous_arm = state["previous_arm"]
        self.was_rewarded = state["was_rewarded"]


class BanditTask(Task[BanditPhase, StageSummary]):
    phase_model = BanditPhase
    response_type = "choose_arm"

    def get_schema(self) -> TaskSchema:
        return TaskSchema(tables=[PULL_LOG], views={"pulls": PULLS_VIEW})

    def validate(self, context: StageContext[BanditPhase]) -> StageSummary:
        arms = context.phase.arms
        if arms.count(max(arms)) > 1:
            raise context.create_error("arms", f"several arms have the highest probability, {max(arms)}. Change one.")
        return StageSummary(item_count=len(arms), max_trial_count=context.phase.pulls)

    def estimate_cost(self, context: StageContext[BanditPhase], summary: StageSummary) -> CostEstimate:
        return CostEstimate(row_count=context.phase.pulls, step_count=context.phase.pulls)

    def describe_method(self, phase: BanditPhase, condition: Condition) -> MethodDescription:
        return MethodDescription(
            procedure="the subject chose one of several arms and was told whether it won",
            material=f"arms with the reward probabilities {', '.join(map(str, phase.arms))}",
        )

    def create_block(self, context: BlockContext) -> Block:
        return BanditBlock(context)


BANDIT_TASK = BanditTask()
