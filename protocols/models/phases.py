"""The keys of the `phases:` section that are common to all tasks. Each task adds its own in a subclass of `Phase`."""

from difflib import get_close_matches
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from wuglab.common.errors import suggest_name
from wuglab.protocols.models.base import Count, OneOrMany, PositiveCount, Proportion, ProtocolModel

DEFAULT_TASK = "navigate"
RecordingName = Literal["attention", "embeddings"]


def _convert_names_to_weights(value: Any) -> Any:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list):
        return value
    if not all(isinstance(name, str) for name in names):
        raise ValueError("list the names of trial types, or map each name to a weight")
    return {name: names.count(name) for name in names}


Weights = Annotated[dict[str, Annotated[int, Field(ge=0, le=1000)]], BeforeValidator(_convert_names_to_weights)]


class PhaseCap(ProtocolModel):
    """Upper limits on the length of a phase. The first that is reached ends it."""

    trials: PositiveCount | None = None
    """The maximum number of trials started."""
    steps: PositiveCount | None = None
    """The maximum number of decisions. Trials in progress are still finished."""
    epochs: PositiveCount | None = None
    """The maximum number of passes over the data, in `study`."""

    @model_validator(mode="after")
    def _require_limit(self) -> Self:
        if not (self.trials or self.steps or self.epochs):
            raise ValueError("give trials, steps or epochs")
        return self


class ValidationLossRule(ProtocolModel):
    """A stopping rule on the validation loss."""

    rises_to: Literal["training_loss"]
    """Stop when the validation loss, having been below the training loss, is no longer below it."""


class StoppingRule(ProtocolModel):
    """A stopping rule. A subject that reaches the cap first is censored, and stays in the data."""

    accuracy: Proportion | None = None
    """The criterion proportion of correct trials. Time-outs count as incorrect."""
    score: Annotated[float, Field(ge=-10, le=10)] | None = None
    """The criterion mean score: +10 if correct, -10 if incorrect, and 0 for a time-out."""
    over: PositiveCount = Field(1000, le=100_000)
    """The window length, in trials. The window is reset at the start of each block."""
    each_type: bool = False
    """Keep a separate window for each trial type. All must meet the criterion at the same time."""
    validation_loss: ValidationLossRule | None = None
    """A criterion on the validation loss, in `study`."""
    at_most: PhaseCap
    """The cap on the length of the phase."""
    otherwise: Literal["continue", "stop"] = Field("continue", alias="else")
    """Whether a censored subject continues to the later phases."""

    @model_validator(mode="after")
    def _reject_multiple_criteria(self) -> Self:
        if sum(rule is not None for rule in (self.accuracy, self.score, self.validation_loss)) > 1:
            raise ValueError("give only one of accuracy, score and validation_loss")
        return self

    @property
    def has_trial_criterion(self) -> bool:
        return self.accuracy is not None or self.score is not None

    @property
    def uses_epochs(self) -> bool:
        return bool(self.at_most.epochs or self.validation_loss)


class Yoke(ProtocolModel):
    """Replay the logged trials of the same replicate in another condition or run, in the same order."""

    condition: str | None = None
    """The source condition; by default the condition of the same name."""
    run: str | None = None
    """The directory of the source run; by default the current run."""
    phase: str | None = None
    """The source phase; by default the phase of the same name."""


class Probe(ProtocolModel):
    """A test given to a disposable copy of the subject, at the start of a phase and at intervals through it.

    It also takes `record`, and those keys of its task that select the material: `count`, `balance`, `order` and
    `in_a_row`, or `phrases`, `frames` and `cells`.
    """

    model_config = ConfigDict(extra="allow")

    trials: Weights = {}
    """Trial types, as a list or with integer weights."""
    name: str | None = None
    """Its phase name in the log; by default the parent phase's name followed by `-probe`."""
    task: str | None = None
    """By default the parent phase's task, or `rate` during `study`."""
    every: PositiveCount
    """The number of learning trials between probes, or of epochs in `study`."""
    clock: Literal["phase", "lifetime"] = "phase"
    """Count from the start of the phase, or over the subject's lifetime."""
    phases: list[Any] = []
    """Instead of `trials`: a list of phases for the copy, in which it may learn."""

    @model_validator(mode="before")
    @classmethod
    def _reject_misspelt_interval(cls, data: Any) -> Any:
        # Extra keys are allowed here, so pydantic would report only that `every` is missing.
        if isinstance(data, dict) and "every" not in data:
            for key in get_close_matches("every", map(str, data), n=1, cutoff=0.75):
                raise ValueError(f'unknown key "{key}". {suggest_name(key, cls.model_fields)}')
        return data

    def get_phase_settings(self) -> dict[str, Any]:
        """Return the keys that were written for the probe's phase, as opposed to its schedule."""
        return self.model_dump(exclude_unset=True, exclude={"name", "task", "every", "clock", "phases"})


class Phase(ProtocolModel):
    """One part of a study. These keys apply to every task, and each task adds others."""

    supports_stopping_rule: ClassVar[bool] = False
    """Whether the task's block implements `until`."""
    logs_trials: ClassVar[bool] = False
    """Whether the task's block writes one row of `trial_log` for each trial that it counts."""
    probe_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of the subclass that a probe may set."""
    inherited_keys: ClassVar[tuple[str, ...]] = ()
    """Those of `probe_keys` that a probe of the same task takes from this phase by default."""

    name: str = Field(min_length=1)
    """Its name in the log, in analyses and in `--set`."""
    task: str = DEFAULT_TASK
    """What the subject does: `navigate`, `point`, `study`, `rate`, or the task of an installed plug-in."""
    learning: bool = True
    """False makes it a test, which leaves the subject unchanged. `rate` is always a test."""
    until: StoppingRule | None = None
    """A stopping rule, instead of `count`."""
    probes: list[Probe] = []
    """Tests given at intervals during the phase."""
    record: OneOrMany[RecordingName] = []
    """What to read from the subject's network at the end."""
    message: str = ""
    """The text shown to people before it starts."""

    @model_validator(mode="after")
    def _validate_schedule(self) -> Self:
        if self.until and not self.supports_stopping_rule:
            raise ValueError(f"a {self.task} phase has no stopping rule. Remove until")
        if self.probes and not self.is_learning:
            raise ValueError("probes follow learning, and this phase has none; make the probe a separate phase")
        return self

    @property
    def is_learning(self) -> bool:
        return self.learning

    @property
    def probe_task(self) -> str:
        """The task of a probe that names none."""
        return self.task

    @property
    def trial_weights(self) -> dict[str, int]:
        """The weight of each trial type that the phase presents."""
        return {}

    @property
    def trial_count(self) -> int | None:
        """The number of trials, where the protocol states it."""
        return None

    @property
    def yoke_source(self) -> Yoke | None:
        """The source of the logged trials that the phase replays, if any."""
        return None

    def list_references(self) -> list[str]:
        """Return the names of the sets and trial types that the phase refers to, besides `trial_weights`."""
        return []

    def restrict_trial_types(self, weights: dict[str, int]) -> Self:
        """Return a copy with only the trial types in `weights`, so that they can be validated when others are not."""
        return self


class Loop(ProtocolModel):
    """Keys that repeat the phase that they are written on, or the `phases` listed under them."""

    for_each: dict[str, OneOrMany[Any]] = {}
    """Variables and their values, crossed: a within-subjects factor. Each is logged as a tag."""
    counterbalance: Literal["fixed", "latin", "random"] = "fixed"
    """The order of those values, or else of the listed phases: as written, by a balanced Latin square, or random."""
    repeat: Count = Field(1, le=1000)
    """The number of repetitions. Logged as the tag `repeat`, from 1."""
    skip: bool = False
    """Omit the phase. The value is usually a variable, which a size or a factor sets."""
    phases: list[Any] | None = None
    """A group of phases, instead of the keys of a single phase."""
