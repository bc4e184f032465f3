"""The `analysis:` section's measures. Each gives one value for a subject, or one for each of its `by` cells."""

from collections.abc import Collection
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from wuglab.common.errors import suggest_name
from wuglab.protocols.models.base import Count, OneOrMany, PositiveCount, Proportion, ProtocolModel
from wuglab.protocols.models.filters import Selection
from wuglab.protocols.models.tasks import TASK_SPECS

if TYPE_CHECKING:
    from wuglab.protocols.models.conditions import Stage

TRIAL_COLUMNS = (
    "trial", "trained", "serial", "choice", "correct", "timed_out", "score", "steps", "side", "reward", "milliseconds",
)  # fmt: skip
BLOCK_COLUMNS = ("phase", "block", "task", "learning", "probe", "due")


def list_probe_stages(stages: list[Stage]) -> list[Stage]:
    """Return the stages of all probes of `stages`."""
    return [inner for stage in stages for probe in stage.probes for inner in probe.list_stages()]


class Measure(ProtocolModel):
    """The keys that every measure accepts. A subclass declares its inputs and outputs in the class variables."""

    parts: ClassVar[tuple[str, ...]] = ("value",)
    """The names of its outputs. `name.part` selects one, and `name` alone the first."""
    tasks: ClassVar[Collection[str]] = ("navigate", "point")
    """The tasks of the phases that it can read."""
    measures_learning: ClassVar[bool] = False
    """Whether it measures learning itself, so that a condition that never learns is a result."""
    logged_columns: ClassVar[tuple[str, ...]] = TRIAL_COLUMNS + BLOCK_COLUMNS
    """The logged columns that it may be grouped and filtered by, beside a phase's tags."""
    reads_items: ClassVar[bool] = True
    """Whether it may also be grouped and filtered by trial type, instruction and item tags."""
    needs_answer: ClassVar[bool] = False
    """Whether it reads only trials that have a right answer."""
    result_columns: ClassVar[tuple[str, ...]] = ()
    """The columns that its tables add to those of every measure."""

    title: str = ""
    """Its heading in the report; by default its name."""
    phase: OneOrMany[str] = []
    """The phases or probes to read. By default the last test, or every learning phase for a measure of learning."""
    where: Selection = {}
    """Keep only these conditions, or the trials with these tags and columns."""
    by: OneOrMany[str] = Field(default=[], max_length=4)
    """Tags or columns for each of whose values a subject gets a value. Naming a factor pools the others."""
    fastest: PositiveCount | None = None
    """Also summarise this many of each condition's fastest learners, labelled as a selection on the outcome."""
    each_subject: bool = False
    """Print every subject's values as an open table."""

    def get_default_phases(self, stages: list[Stage]) -> list[str]:
        """Return the phases to read when `phase` is empty. `stages` are one condition's, without probes."""
        phases = [stage.phase for stage in stages if stage.phase.task in self.tasks]
        if self.measures_learning:
            return list(dict.fromkeys(phase.name for phase in phases if phase.is_learning))
        test_phases = [phase for phase in phases if not phase.is_learning]
        return [phase.name for phase in test_phases or phases][-1:]

    def get_columns(self) -> dict[str, set[str] | None] | None:
        """Return the columns for `where` and `by`, with their values if known, or None for the default columns."""
        return None

    def get_numeric_column(self) -> tuple[str, str] | None:
        """Return the key that names a column to read as a number, and that column; or None if there is none."""
        return None

    def get_required_keys(self, part: str) -> list[str]:
        """Return the columns by which `part` is always grouped, and in which a prediction must select a value."""
        return []

    def find_errors(self, stages: list[Stage]) -> list[tuple[str, str]]:
        """Return a key and an error message for each setting that is invalid for `stages`, which it reads."""
        return []


class TrialSelectionMeasure(Measure):
    """The keys of the measures that pool a selection of trials."""

    at: Count | Literal["common"] | None = None
    """Of probes: the one due at this many learning trials, or the last that all subjects reached. By default, each
    subject's own last."""
    first: PositiveCount | None = None
    """Only each cell's first trials."""
    last: PositiveCount | None = None
    """Only each cell's last trials."""

    def find_errors(self, stages: list[Stage]) -> list[tuple[str, str]]:
        errors = []
        if self.first and self.last:
            errors.append(("last", "give first or last, not both."))
        if self.at is not None and "due" in (*self.by, *self.where):
            errors.append(("at", "`at` and `due` both pick probes, and `at` would be ignored. Keep one."))
        if self.at is not None and not all(stage.is_in_probe for stage in stages):
            errors.append(("at", "`at` picks a probe. Name one as the phase, or use where: {trained: {at_most: N}}."))
        return errors


class TrialMeanMeasure(TrialSelectionMeasure):
    """The keys of the measures that average trials."""

    random_items: bool = False
    """Generalise over items as well as subjects, by Clark's min F′. A frozen model's tests are always over items."""


class Accuracy(TrialMeanMeasure):
    """Correct trials over all trials that have a right answer, time-outs included."""

    needs_answer = True


class Score(TrialMeanMeasure):
    """The mean of +10 for a right answer, -10 for a wrong one and 0 for a time-out."""

    needs_answer = True


class Preference(TrialMeanMeasure):
    """(toward - against) / (toward + against), over the trials on which one of them was chosen."""

    toward: OneOrMany[str] = Field(min_length=1)
    """The options that count as positive."""
    against: OneOrMany[str] = Field(min_length=1)
    """The options that count as negative."""
    scale: float = Field(1, gt=0)
    """The value when every choice is toward."""

    def find_errors(self, stages: list[Stage]) -> list[tuple[str, str]]:
        trial_types = [trial_type for stage in stages for trial_type in stage.trials.values()]
        options = list(dict.fromkeys(option for trial_type in trial_types for option in trial_type.main_step.choices))
        errors = super().find_errors(stages)
        for key, names in ("toward", self.toward), ("against", self.against):
            unknown_names = [name for name in names if options and name not in options]
            errors += [
                (key, f'no option named "{name}" in this phase. {suggest_name(name, options)}')
                for name in unknown_names
            ]
        if set(self.toward) & set(self.against):
            errors.append(("against", "an option cannot be both toward and against. Remove it from one."))
        return errors


class ChoiceShare(TrialMeanMeasure):
    """Of the choices that equal one of two tags, the proportion that equal the first, as in a test of conflicting cues.
    A trial on which the two tags are equal is not counted."""

    toward: str
    """The tag or binding field that names the option or key which counts as 1."""
    against: str
    """The one that names the option or key which counts as 0."""

    def find_errors(self, stages: list[Stage]) -> list[tuple[str, str]]:
        errors = super().find_errors(stages)
        if self.toward == self.against:
            errors.append(("against", "toward and against name the same tag. Name two tags."))
        return errors


class Mean(TrialMeanMeasure):
    """The mean of a logged column or a numeric tag, such as reaction time or a staircase's level."""

    of: str
    """The column or tag."""
    chance: float | None = None
    """A value to test it against."""

    def get_numeric_column(self) -> tuple[str, str]:
        return "of", self.of


class LearningCurve(Measure):
    """Accuracy against learning trials, and a curve fitted to each subject with its floor at chance."""

    parts = ("midpoint", "rate", "asymptote")
    result_columns = (*parts, "floor", "sudden", "accuracy", "fitted", "hit")
    needs_answer = True
    measures_learning = True

    family: Literal["logistic", "exponential", "power"] = "logistic"
    """The curve fitted to every subject."""
    clock: Literal["phase", "lifetime"] = "phase"
    """Count learning trials from the start of the first phase named, or from birth. Probes keep their own clock."""
    show: Literal["accuracy", "score"] = "accuracy"
    """What the figure plots."""


class TrialsToCriterion(Measure):
    """Learning trials until a phase's stopping rule was met. A subject that never met it is censored."""

    measures_learning = True
    result_columns = ("taken", "outcome")
    logged_columns = BLOCK_COLUMNS
    reads_items = False

    clock: Literal["phase", "lifetime"] = "phase"
    """Count from the start of the phase, or from birth. A looped phase counts to the end of its last block."""

    def get_default_phases(self, stages: list[Stage]) -> list[str]:
        return [stage.phase.name for stage in stages if stage.phase.until and stage.phase.task in self.tasks][-1:]

    def find_errors(self, stages: list[Stage]) -> list[tuple[str, str]]:
        if any(stage.phase.until for stage in stages):
            return []
        return [("phase", "this phase has no criterion. Name a phase that has `until`.")]


class WordKnowledgeMeasure(Measure):
    """The keys of the measures of known words. They read learning trials or probes, on the lifetime clock."""

    measures_learning = True
    needs_answer = True
    result_columns = ("the_word", "time", "hit", "known", "acquired")

    word: str = "instruction"
    """The tag or column that names a trial's word."""
    in_a_row: PositiveCount = 50
    """In learning trials, a word is known once this many of its trials in a row are correct."""
    accuracy: Proportion = 0.9
    """In a probe, a word is known if at least this proportion of its trials are correct."""


class Vocabulary(WordKnowledgeMeasure):
    """How many words a subject knows."""

    at: Count | Literal["common"] | None = None
    """After this many learning trials, or the most that all subjects reached. By default, at each subject's end."""


class AgeOfAcquisition(WordKnowledgeMeasure):
    """Learning trials until a word is first known: the median over a cell's words, censored if half never are."""


class RecordingMeasure(Measure):
    """The base of the measures that read each subject's last recording in the phase."""

    recording: ClassVar[str]
    logged_columns = BLOCK_COLUMNS

    def get_default_phases(self, stages: list[Stage]) -> list[str]:
        recording_stages = [stage for stage in stages if self.recording in stage.phase.record]
        recording_stages = recording_stages or [
            stage for stage in list_probe_stages(stages) if self.recording in stage.phase.record
        ]
        return [stage.phase.name for stage in recording_stages][-1:]

    def find_errors(self, stages: list[Stage]) -> list[tuple[str, str]]:
        if any(self.recording in stage.phase.record for stage in stages):
            return []
        return [("phase", f"this phase records no {self.recording}. Add `record: {self.recording}` to it.")]


class Attention(RecordingMeasure):
    """Attention on each `layer`, counted from 1: its `share`; its `density`, that divided by the layer's fraction of
    all locations; and `depth`, the mean layer when each is weighted by its density."""

    parts = ("share", "density", "depth")
    recording = "attention"
    result_columns = ("moment", "mass")
    logged_columns = (*BLOCK_COLUMNS, "layer")

    def get_required_keys(self, part: str) -> list[str]:
        return [] if part == "depth" else ["layer"]


class Embeddings(RecordingMeasure):
    """How far word embeddings cluster by class: their cosine silhouette, less its mean when classes are shuffled."""

    recording = "embeddings"
    result_columns = ("words", "silhouette", "shuffled")
    reads_items = False

    classes: str = "class"
    """The tag that gives a word's class."""
    word: str = "word"
    """The tag that names a trial's word. Without that tag, the instruction is the word."""


class Setting(Measure):
    """One of a subject's settings, such as a drawn learning rate, to correlate with another measure."""

    tasks = TASK_SPECS  # every installed task

    name: str
    """The setting."""

    def get_columns(self) -> dict[str, set[str] | None]:
        return {}
