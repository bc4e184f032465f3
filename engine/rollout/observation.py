"""The records and interfaces through which a block and its caller exchange observations and responses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

from wuglab.subjects.base import Feedback, Subject


@dataclass(frozen=True)
class SubjectRequirements:
    """All that a block knows about the subject that responds to it."""

    resolution: int
    """The side of a frame in pixels, or 0 for no frames."""
    batch_size: int = 1
    """The number of concurrent trials."""
    needs_answer_key: bool = False
    needs_screen_positions: bool = False
    validation_fraction: float = 0
    """The fraction of training instances to hold out for validation."""
    worker_count: int = 1
    """The number of processes that respond in a learning block."""
    needs_object_frames: bool = False
    cells_per_sheet: int | None = None
    """The maximum number of cells in one observation of `rate`, or None for all."""

    @classmethod
    def from_subject(cls, subject: Subject) -> Self:
        """Copy the requirements that `subject` declares."""
        return cls(
            resolution=subject.resolution,
            batch_size=subject.rooms,
            needs_answer_key=subject.needs_answer_key,
            needs_screen_positions=subject.needs_screen_positions,
            validation_fraction=subject.validation_fraction,
            worker_count=subject.worker_count,
            needs_object_frames=subject.needs_object_frames,
            cells_per_sheet=subject.cells_per_sheet,
        )


class Observation[ResponseT](ABC):
    """The input for one response. Each task defines its observation types."""

    @abstractmethod
    def request_response(self, subject: Subject) -> ResponseT:
        """Call the method of `subject` that handles this observation type, and return the response."""


class ObservationSource(ABC):
    """A state machine that produces observations and accepts responses. It never calls or holds a subject."""

    @abstractmethod
    def get_observation(self) -> Observation[Any] | None:
        """Return the observation that awaits a response, or None if no response is required.

        Repeated calls return an equal observation until a response is applied.
        """

    @abstractmethod
    def apply_response(self, response: Any) -> Feedback | None:
        """Apply `response` to the current observation.

        Args:
            response: A value of the type that the observation's `request_response` returns.

        Returns:
            The feedback for the subject, or None if it receives none.

        Raises:
            ValueError: `response` is invalid. The state is unchanged.
        """
