"""The `subjects` and `world` sections, which each condition resolves separately."""

from pydantic import ConfigDict, Field

from wuglab.protocols.models.base import PositiveCount, ProtocolModel

MAX_SUBJECT_COUNT = 100_000


class World(ProtocolModel):
    """The parameters of navigation."""

    time_limit: PositiveCount = Field(20, le=5000)
    """Decisions before a time-out."""
    action_repeat: PositiveCount = Field(4, le=16)
    """Ticks for which each move is held."""
    largest: float | None = Field(None, ge=1, le=3)
    """The size of object that the row of options leaves room for: `large` if any trial type sets a size, else 1."""


class Enrolment(ProtocolModel):
    """Start from the trained subjects of an earlier run: each replicate from the same replicate."""

    run: str
    """The run directory, relative to the protocol file."""
    condition: str | None = None
    """Which of its conditions; by default the one of the same name, or its only one."""
    transfer: bool = False
    """Allow a set to hold other items than it did in that run, as under another seed, and another `action_repeat`."""


class Subjects(ProtocolModel):
    """The cohort. Other keys are the kind's settings; `{uniform: [a, b]}`, `{loguniform: [a, b]}` or
    `{choice: [a, b, c]}` draws one for each replicate."""

    model_config = ConfigDict(extra="allow")

    kind: str = "a3c"
    """`a3c`, `spatial-lm`, `pretrained`, `random`, `oracle`, `planted`, `human`, or your own `module:Class`."""
    per_condition: PositiveCount = Field(6, le=MAX_SUBJECT_COUNT)
    """Subjects in each condition."""
    enrol: Enrolment | None = None
    """Start from trained subjects."""
