"""The phase settings of the `point` and `navigate` tasks."""

from typing import Literal, Self

from pydantic import Field, model_validator

from wuglab.protocols.models.base import Count, OneOrMany, PositiveCount, Proportion, ProtocolModel, RgbColour
from wuglab.protocols.models.phases import Phase, Weights, Yoke


class Reward(ProtocolModel):
    """The training signal. The measured score is always +10, -10 or 0, whatever the reward."""

    correct: float = Field(1.0, ge=-1000, le=1000)
    """The reward for the correct option."""
    wrong: float = Field(-1.0, ge=-1000, le=1000)
    """The reward for any other option."""
    timeout: float = Field(0.0, ge=-1000, le=1000)
    """The reward when no option is reached within the time limit."""
    noise: Proportion = 0.0
    """The proportion of trials on which the `correct` and `wrong` rewards are swapped."""


class RunLengthLimit(ProtocolModel):
    """A limit on the number of consecutive trials with the same value."""

    of: str = "trial_type"
    """`trial_type`, `instruction`, `position` (of the correct option), or a tag."""
    at_most: PositiveCount
    """The maximum run length."""


class Staircase(ProtocolModel):
    """An adaptive procedure that sets the difficulty from the subject's responses."""

    over: str
    """A binding whose values are ordered from easy to hard. The staircase starts at the first."""
    down: PositiveCount = 2
    """The number of consecutive correct responses that increase the difficulty."""
    up: PositiveCount = 1
    """The number of consecutive incorrect responses that decrease the difficulty."""


class RoomPhase(Phase):
    """A phase of trials in the room."""

    supports_stopping_rule = True
    logs_trials = True
    probe_keys = ("trials", "count", "balance", "order", "in_a_row", "display", "background")
    inherited_keys = ("display", "background")

    trials: Weights = {}
    """Trial types, as a list or with integer weights."""
    count: Count | None = None
    """The number of trials. By default, each item is shown once in each position."""
    balance: Literal["items", "types"] = "items"
    """Present each item equally often, or each trial type."""
    order: Literal["shuffled", "fixed"] = "shuffled"
    """`fixed` presents the items in the order in which they are written."""
    scenes: Literal["per_subject", "shared"] = "per_subject"
    """`shared` gives every subject the very same scenes, each subject in its own order."""
    in_a_row: RunLengthLimit | None = None
    """Limits runs of similar trials."""
    feedback: bool = True
    """`off` makes every reward zero."""
    reward: Reward = Field(default_factory=lambda: Reward.model_validate({}))
    """The training signal."""
    never_shows: OneOrMany[str] = []
    """Sets whose shapes, colours, patterns or combinations never appear, and trial types whose words are never said."""
    staircase: Staircase | None = None
    """Adapts the difficulty."""
    yoke: Yoke | None = None
    """Instead of `trials`: replay the trials of another subject."""
    display: Literal["room", "flat"] = "room"
    """`flat` shows pictures pixel for pixel on a plain background, with no room, lighting or perspective."""
    background: RgbColour = (128, 128, 128)
    """The colour behind the pictures of a flat display, as `"#ff8800"` or `[255, 136, 0]`."""

    @model_validator(mode="after")
    def _validate_trial_settings(self) -> Self:
        if self.count is not None and self.until:
            raise ValueError("give count or until, not both")
        if bool(self.trials) == bool(self.yoke):
            raise ValueError(f"a {self.task} phase needs either trials or yoke")
        if self.scenes == "shared" and (self.until or self.staircase or self.in_a_row or self.yoke):
            raise ValueError("shared scenes are one shuffled list. Remove until, staircase, in_a_row and yoke")
        if self.until and self.until.uses_epochs:
            raise ValueError("epochs and validation_loss belong to study; cap this phase by trials or steps")
        if self.is_flat and not self.is_pointing:
            raise ValueError("display: flat has no room to walk in. Use task: point")
        if "background" in self.model_fields_set and "display" not in self.model_fields_set:
            raise ValueError("background applies only to a flat display. Add display: flat")
        return self

    @property
    def is_flat(self) -> bool:
        """Whether pictures are shown on a plain background, as opposed to in the room."""
        return self.display == "flat"

    @property
    def is_pointing(self) -> bool:
        """Whether the subject responds to a single view, as opposed to walking to an object."""
        return self.task == "point"

    @property
    def trial_weights(self) -> dict[str, int]:
        return self.trials

    @property
    def trial_count(self) -> int | None:
        return self.count

    @property
    def yoke_source(self) -> Yoke | None:
        return self.yoke

    def list_references(self) -> list[str]:
        return self.never_shows

    def restrict_trial_types(self, weights: dict[str, int]) -> Self:
        # These rules span trial types, and would give spurious errors on a subset.
        disabled_rules = {"never_shows": [], "until": None, "in_a_row": None, "staircase": None}
        return self.model_copy(update={"trials": weights} | disabled_rules)
