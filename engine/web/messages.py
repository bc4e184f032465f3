"""The records that the page and the server exchange. None holds an answer, an option's name or a condition."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from wuglab.subjects.human.presenter import Controls, Notice

MAX_RESPONSE_MILLISECONDS = 2**31 - 1


class RefusalReason(StrEnum):
    """Each value but the last two is also the key in `BrowserText` of the text that the page shows."""

    FULL = auto()
    DUPLICATE = auto()
    EXPIRED = auto()
    MISSING_IDENTIFIER = auto()
    UNKNOWN_TOKEN = auto()
    RATE_LIMITED = auto()


class RefusalError(Exception):
    """A request that is well formed, and cannot be granted."""

    def __init__(self, reason: RefusalReason) -> None:
        super().__init__(reason)
        self.reason = reason


class InvalidResponseError(Exception):
    """A response that the current screen does not offer. The session is unchanged."""


class JoinRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    consent: Literal[True]
    identifier: str = Field("", max_length=200)


class ResponseRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    number: int = Field(ge=1)
    """The `Screen.number` that is answered. A request with any other than the current number changes nothing."""
    control: int = Field(ge=0)
    """An index into `Controls.buttons`."""
    milliseconds: float = Field(ge=0, le=MAX_RESPONSE_MILLISECONDS)
    """From the painted frame to the input."""
    device: Literal["keyboard", "mouse", "touch"]
    focus_losses: int = Field(ge=0, le=1_000_000)
    """The number of times that the page lost focus while this screen's frames were shown."""
    resumed: bool
    """Whether the screen followed a reload, so that the participant may have seen its frame before."""


@dataclass(frozen=True)
class TimedFrame:
    """An observation that takes no response."""

    instruction: str
    frame: np.ndarray
    """(resolution, resolution, 3) uint8."""
    seconds: float


@dataclass(frozen=True)
class Screen:
    """An observation that takes a response, and everything that is shown between the previous response and it."""

    number: int
    """From 1, over the participant's session."""
    preceding: list[Notice | TimedFrame]
    instruction: str
    frame: np.ndarray
    """(resolution, resolution, 3) uint8."""
    controls: Controls
    progress: float
    """From 0 to 1."""


@dataclass(frozen=True)
class Completion:
    """Sent only once the last response is stored."""

    debriefing: str
    code: str
    url: str
