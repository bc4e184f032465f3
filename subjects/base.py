"""The `Subject` interface, and the records that a subject receives."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from wuglab.subjects.response_details import ResponseDetail

State = dict[str, Any]
"""Nested dictionaries whose leaves are numpy arrays or JSON values. Nothing is ever pickled."""


class Settings(BaseModel):
    """The keys that a protocol may write under `subjects:`. Subclass it and add fields."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    def estimate_step_seconds(self, learning: bool) -> float | None:
        """Return the approximate CPU time of one step, for `check`'s estimate, or None if it is unknown."""
        return 0

    def estimate_memory_bytes(self) -> int:
        """Return the peak memory of one subject, all its processes included. It sets `--jobs` and Slurm's `--mem`."""
        return 10**9


_SettingsClass = type[Settings]


class ParticipantWithdrawal(Exception):
    """A person has stopped taking part. Their responses so far are kept."""


class ResponseFormat(NamedTuple):
    """How a step is answered."""

    kind: Literal["options", "keys", "scale", "none"]
    """`none` is a passive step, which allows only move 0."""
    labels: tuple[str, ...] = ()
    """The keys, or the points of the scale. Move `i` chooses `labels[i]`."""


@dataclass(frozen=True)
class Briefing:
    """Describes the block that is about to start."""

    task: str
    learning: bool
    instructions: Sequence[str]
    """Every instruction that the block can give, once each."""
    message: str = ""
    """The text shown to a person before the block."""
    feedback: bool = True
    """False where every reward will be zero."""
    formats: Sequence[ResponseFormat] = (ResponseFormat("options"),)
    """Every way of answering that the block uses, once each."""
    has_steps: bool = False
    """Whether a trial can have several steps. All rooms then start their trials together."""

    def get_format(self, view: View, row: int) -> ResponseFormat:
        """Return how row `row` of `view` is answered."""
        return self.formats[0 if view.format is None else view.format[row]]


@dataclass(frozen=True)
class AnswerKey:
    """The correct answers. Only a subject that sets `needs_answer_key` receives them.

    With keys or a scale, the options are the labels. A passive step has the next response's key, with every move 0.
    """

    answer: np.ndarray
    """(rooms,): the index of each trial's correct option, or -1."""
    option_names: Sequence[Sequence[str]]
    """The names of each trial's options."""
    moves: np.ndarray
    """(rooms, options): the move that leads to each option, or -1 where a trial has fewer."""
    trained_count: int
    """The number of learning trials that the subject has completed."""


class ObjectFrames(NamedTuple):
    """The objects of a step with options, each drawn alone as (resolution, resolution, 3) uint8."""

    options: Sequence[np.ndarray]
    """From left to right."""
    exemplar: np.ndarray | None
    """The first object in `show`."""


@dataclass(frozen=True)
class View:
    """One observation from each room with a trial in progress. Near the end of a block there are fewer rooms."""

    rooms: np.ndarray
    """(rooms,): the index of each room, below `Subject.rooms`."""
    frames: np.ndarray
    """(rooms, resolution, resolution, 3) uint8; empty where the subject's resolution is 0."""
    instruction: np.ndarray
    """(rooms,): indices into `Briefing.instructions`."""
    allowed: np.ndarray
    """(rooms, moves): whether each move is allowed. There are 8 moves, or as many as the most labels of a step."""
    first: np.ndarray
    """(rooms,): whether this is the first observation of the room's trial."""
    rng: np.random.Generator
    """Choices sampled from this generator are repeatable across probes and resumes."""
    answer_key: AnswerKey | None = None
    screen_positions: np.ndarray | None = None
    """(rooms, options), with `needs_screen_positions` in pointing: each position's x in the frame, from 0 to 1."""
    format: np.ndarray | None = None
    """(rooms,): indices into `Briefing.formats`. This and the next two are None if every trial is one plain choice."""
    seconds: np.ndarray | None = None
    """(rooms,): how long a person sees this observation of a passive step; 0 in other steps."""
    step_first: np.ndarray | None = None
    """(rooms,): whether this is the first observation of a step. `step_onsets` is never None."""
    object_frames: Sequence[ObjectFrames] | None = None
    """One entry for each room, with `needs_object_frames`."""

    @property
    def step_onsets(self) -> np.ndarray:
        """(rooms,): whether this is the first observation of a step."""
        return self.first if self.step_first is None else self.step_first


@dataclass(frozen=True)
class Feedback:
    """The result of the last response. `reward` and `ended` are (rooms,), for the rooms of the last view."""

    reward: np.ndarray
    ended: np.ndarray
    next: View


@dataclass(frozen=True)
class Sheet:
    """Sentences and grid cells. Every sentence is paired with every cell."""

    sentences: Sequence[str]
    vocabulary: Sequence[str]
    """Every word of the grammar and of these sentences."""
    cells: np.ndarray
    """(cells,): indices into `rows`, `columns` and `pictures`."""
    rows: np.ndarray
    """(cells of the whole grid,): the row of each cell. Rows increase downwards."""
    columns: np.ndarray
    """(cells of the whole grid,): the column of each cell. Columns increase to the right."""
    landmark: tuple[float, float]
    """The landmark's row and column."""
    pictures: np.ndarray
    """(cells of the whole grid, resolution, resolution, 3) uint8; empty where the resolution is 0."""
    rng: np.random.Generator
    answer_key: np.ndarray | None
    """(sentences, cells): the true fit. Only a subject that sets `needs_answer_key` receives it."""


@dataclass(frozen=True)
class Lesson(Sheet):
    """One epoch of `study`. The counts are the same in each epoch of a block."""

    training: np.ndarray
    """(sentences, cells): the number of training instances."""
    validation: np.ndarray
    """(sentences, cells): the number of validation instances."""
    epoch: int
    """From 0, and below `epochs`."""
    epochs: int


class Losses(NamedTuple):
    training: float | None
    validation: float | None


class Subject:
    """The base class of subjects. Only `respond` is required; a learner adds `feedback`, `state` and `restore`."""

    Settings: ClassVar[_SettingsClass] = Settings
    needs_answer_key: ClassVar[bool] = False
    needs_screen_positions: ClassVar[bool] = False
    needs_object_frames: bool = False

    resolution: int = 84
    """The side of a frame in pixels; 0 for a subject that needs no frames."""
    rooms: int = 32
    """The batch size: the number of concurrent trials."""
    worker_count: int = 1
    """The number of processes that it learns in. More than one requires `share_memory`."""
    validation_fraction: float = 0
    """The fraction of instances that is held out for validation in `study`."""
    cells_per_sheet: int | None = None
    """The maximum number of cells in one call to `rate`, so that a slow subject is saved between calls."""
    is_ready: bool = True
    """False while it is between updates. It is saved, copied and stopped only when this is true."""
    response_time_ms: int | None = None
    """A person's time from the start of the current step to the last response."""
    response_details: Sequence[ResponseDetail] = ()
    """Empty, or one entry for each room of the last view, or for each rating of the last sheet in row-major order."""

    def __init__(self, settings: Any, seed: int) -> None:
        self.settings = settings
        self.seed = seed

    def set_run_directories(self, protocol_directory: Path, cache_directory: Path) -> None:
        """Receive the directories of a run, before `restore` and `begin`. It is not called on a copy.

        Args:
            protocol_directory: The base of relative paths in the settings.
            cache_directory: A directory, not yet created, that is this subject's alone and persists across resumes.
        """

    def describe_model(self) -> dict[str, str]:
        """Return values that identify an external model, such as its revision, for the table `model_log`."""
        return {}

    def begin(self, briefing: Briefing) -> None:
        """Start a block. After a resume this is called again, following `restore`."""

    def respond(self, view: View) -> np.ndarray:
        """Return (rooms,) integers: an allowed move for each room of `view`."""
        raise NotImplementedError(f"{type(self).__name__} cannot point or navigate")

    def feedback(self, feedback: Feedback) -> None:
        """Called after each response, in blocks with learning only."""

    def study(self, lesson: Lesson) -> Losses:
        """Learn for one epoch. A subject that does not learn has no losses."""
        return Losses(None, None)

    def rate(self, sheet: Sheet) -> np.ndarray:
        """Return (sentences, cells): how well each sentence fits each cell, on any increasing scale."""
        raise NotImplementedError(f"{type(self).__name__} cannot rate")

    def state(self) -> State:
        """Return everything that a checkpoint must hold: parameters, optimiser state and recurrent state."""
        return {}

    def restore(self, state: State) -> None:
        """Load a `state` that the method `state` returned."""

    def get_recordings(self, name: str) -> dict[str, dict[str, np.ndarray]]:
        """Return vectors by recording name and label, at the end of a block whose `record` key lists `name`."""
        return {}

    def share_memory(self) -> None:
        """Move the parameters into shared memory, so that copies in other processes update the same ones."""
        raise NotImplementedError(f"{type(self).__name__} cannot learn in several processes")

    def copy(self) -> Subject:
        """Return an independent copy. Tests and probes run on one, so that they do not change the subject."""
        subject_copy = type(self)(self.settings, self.seed)
        subject_copy.restore(deepcopy(self.state()))
        return subject_copy
