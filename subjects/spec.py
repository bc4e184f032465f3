"""What the engine knows about a kind of subject before it imports the subject's class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from wuglab.subjects.base import ResponseFormat, Settings, Subject

type SettingValues = Mapping[str, Any]
"""One subject's settings as JSON, with drawn values resolved."""

type ErrorPath = tuple[str | int, ...]
"""The keys that lead from the top of a protocol to the value that an error is about."""


class ResponseType(StrEnum):
    """A way of responding. The value is the name of the `Subject` method that implements it."""

    MOVE = "respond"
    STUDY = "study"
    RATING = "rate"


@dataclass(frozen=True)
class StageDescription:
    """The parts of a stage that a spec can validate."""

    path: ErrorPath
    gives_feedback: bool
    """Whether the subject learns in this stage and is told its rewards."""
    correct_reward: float
    wrong_reward: float
    timeout_reward: float
    texts: Mapping[str, ErrorPath]
    """Each message and instruction that the stage shows, with its location in the protocol."""
    max_label_count: int = 0
    """The most keys, or points of a scale, in one step."""
    formats: Sequence[ResponseFormat] = ()
    """Every way of answering that the trials use, once each."""
    has_steps: bool = False
    """Whether a trial can have several steps."""
    task: str = ""
    settings: SettingValues = field(default_factory=dict)
    """The subjects' settings as the protocol has them: neither validated nor drawn."""
    subject_count: int = 1
    """The number of subjects in the condition."""


@dataclass(frozen=True, kw_only=True)
class SubjectSpec:
    """A kind of subject. An instance is registered in the entry-point group `wuglab.subjects`.

    The module that defines it is imported by `wuglab check`, so it must load neither torch nor OpenGL. The default
    methods read the conventional settings `workers`, `device` and `resolution`; subclass to override them.
    """

    class_path: str
    """The `Subject` subclass, as `module:Class`."""
    description: str
    """Completes "Subjects were ..." in the methods section."""
    settings_model: type[Settings] | None = Settings
    """None for a `module:Class` kind that has not been imported."""
    responses: frozenset[ResponseType] = frozenset({ResponseType.MOVE})
    tasks: tuple[str, ...] | None = None
    """The names of the tasks that it supports. None allows every task whose response type is in `responses`."""
    is_interactive: bool = False
    """A person responds: one runs at a time, locally and with no timeout; every response is saved at once and is
    never recomputed; and replicates are not paired across conditions."""
    is_copyable: bool = True
    """Whether tests and probes can be given to a copy. If not, the subject itself takes them."""
    is_frozen: bool = False
    """Whether it is one fixed model. It needs no copy, and its replicates count as one subject in an analysis."""
    learning_settings: frozenset[str] | None = None
    """The settings that may change when a trained subject is enrolled. None if the kind has no weights."""

    @property
    def needs_copy(self) -> bool:
        """Whether tests and probes are given to `Subject.copy()`."""
        return self.is_copyable and not self.is_frozen

    def expand_preset(self, values: SettingValues) -> dict[str, Any]:
        """Return a protocol's unvalidated `values` with the settings that they imply, which may be distributions."""
        return dict(values)

    def resolve_hardware_settings(self, values: SettingValues, is_local: bool) -> dict[str, Any]:
        """Return the `values` to log, with those that depend on the hardware chosen. A resumed job uses the log's.

        Args:
            values: Validated settings.
            is_local: Whether the subject will run on this machine.
        """
        return dict(values)

    def parse_settings(self, values: SettingValues) -> Settings:
        """Validate `values`. A `module:Class` kind's spec must come from `load_subject_spec`."""
        assert self.settings_model is not None
        return self.settings_model.model_validate(values)

    def estimate_memory_bytes(self, values: SettingValues) -> int:
        """Return the peak memory of one subject, all its processes included."""
        return self.parse_settings(values).estimate_memory_bytes()

    def estimate_step_seconds(self, values: SettingValues, is_learning: bool) -> float | None:
        """Return the time that one core takes over a step, or None if it is unknown."""
        if self.settings_model is None:
            return None
        return self.parse_settings(values).estimate_step_seconds(is_learning)

    def get_core_count(self, values: SettingValues) -> int:
        """Return the number of processes that one subject learns in."""
        worker_count = values.get("workers")
        return max(1, worker_count) if isinstance(worker_count, int) else 1

    def get_gpu_count(self, values: SettingValues) -> int:
        """Return the number of GPUs that one subject needs."""
        return int(str(values.get("device")).startswith("cuda"))

    def get_cpu_settings(self, values: SettingValues) -> dict[str, Any]:
        """Return `values`, changed so that the subject can be loaded without a GPU."""
        return {**values, "device": "cpu"} if "device" in values else dict(values)

    def get_resolution(self, values: SettingValues) -> int:
        """Return the side of a frame in pixels, for previews and replays."""
        return values.get("resolution") or Subject.resolution

    def needs_offscreen_rendering(self, values: SettingValues) -> bool:
        """Return whether the subject is known to need OpenGL without a window."""
        return not self.is_interactive and bool(values.get("resolution"))

    def get_weight_settings(self, values: SettingValues) -> dict[str, Any]:
        """Return the settings that determine what the subject's weights mean, with defaults resolved."""
        if self.learning_settings is None:
            return {}
        return self.parse_settings(values).model_dump(mode="json", exclude=set(self.learning_settings))

    def describe_method(self, values: SettingValues) -> list[str]:
        """Return sentences for a report on a subject with the logged `values`: its network, loss and optimiser.

        The report has a table of all settings, so the sentences need not state values that are drawn or tuned.
        """
        return []

    def describe_settings(self) -> dict[str, str]:
        """Return the description of each setting, on one line, for the report's table."""
        fields = self.settings_model.model_fields if self.settings_model else {}
        return {name: " ".join((info.description or "").replace("`", "").split()) for name, info in fields.items()}

    def find_stage_errors(self, stage: StageDescription) -> Iterator[tuple[ErrorPath, str]]:
        """Yield the location and message of each reason why this kind of subject cannot take `stage`."""
        return iter(())
