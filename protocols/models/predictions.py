"""The sections that make claims about measures: predictions, exclusions, the training check and published values."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from wuglab.protocols.models.base import OneOrMany, PositiveCount, Proportion, ProtocolModel
from wuglab.protocols.models.filters import Selection

ALPHA = 0.05

Reference = Annotated[float | Literal["chance"] | Selection, Field(union_mode="left_to_right")]
"""A number, `chance`, or other cells of the same measure."""

COMPARISONS = ("greater_than", "less_than", "differs_from", "equivalent_to")
PATTERNS = ("increases_with", "decreases_with", "depends_on")


class ContrastTerm(ProtocolModel):
    """One weighted cell of a contrast."""

    where: Selection = {}
    """The cell, within the prediction's own `where`."""
    weight: float
    """The coefficient of the cell's mean."""
    measure: str | None = None
    """Another measure on the same scale; by default the prediction's."""


def _expand_contrast_shorthand(value: Any) -> Any:
    if isinstance(value, dict):
        return [{"where": name, "weight": weight} for name, weight in value.items()]
    return value


class Prediction(ProtocolModel):
    """A claim written before the run. It makes one comparison, or names one pattern."""

    claim: str = Field(min_length=1)
    """The claim in words."""
    measure: str
    """A name from `analysis`, or one of its parts, as in `curve.rate`."""
    where: Selection = {}
    """A condition, a level, or a mapping of factors, tags and columns. By default, everything."""
    greater_than: Reference | None = None
    """A number, `chance`, or other cells. Cells that change only some keys of `where` keep the rest."""
    less_than: Reference | None = None
    """Like `greater_than`, for a lower value."""
    differs_from: Reference | None = None
    """Like `greater_than`, for a difference in either direction."""
    equivalent_to: Reference | None = None
    """Like `greater_than`, for equivalence within the margin `within`, by two one-sided tests."""
    within: float | None = Field(None, gt=0)
    """The margin of equivalence, in the measure's units."""
    increases_with: str | None = None
    """A factor or a `by` column: a linear trend over its levels, in their order."""
    decreases_with: str | None = None
    """Like `increases_with`, for a negative trend."""
    depends_on: OneOrMany[str] | None = Field(None, min_length=1)
    """A factor or a `by` column, for its main effect; or several, for their interaction."""
    contrast: Annotated[list[ContrastTerm], BeforeValidator(_expand_contrast_shorthand)] = []
    """Compare this weighted sum of cells with a number. A mapping gives conditions or levels their weights."""
    correlated_with: str | None = None
    """Compare Spearman's correlation with this other measure, across subjects, with 0."""
    smallest_effect: float | None = Field(None, gt=0)
    """The claim is contradicted if the interval rules out a difference this large, in the measure's units."""
    paired: bool = True
    """Pair replicate k across conditions. False treats subjects as independent, as people always are."""
    needs_learning: bool = True
    """False gives a verdict even where the subjects did not learn their training task."""

    @model_validator(mode="after")
    def _validate_relation(self) -> Self:
        if sum(getattr(self, name) is not None for name in COMPARISONS + PATTERNS) != 1:
            raise ValueError(f"give exactly one of: {', '.join(COMPARISONS + PATTERNS)}")
        if (self.within is None) != (self.equivalent_to is None):
            raise ValueError("equivalent_to and within go together, as in {equivalent_to: 0, within: 1}")
        if self.contrast and (self.correlated_with or not isinstance(self.reference, float)):
            raise ValueError("compare a contrast with a number, as in greater_than: 0")
        if self.contrast and not any(term.weight for term in self.contrast):
            raise ValueError("give some cell of the contrast a weight that is not 0")
        if self.correlated_with and (self.reference != 0 or self.within):
            raise ValueError("a correlation takes greater_than: 0, less_than: 0 or differs_from: 0")
        if self.smallest_effect and (self.within or self.depends_on):
            raise ValueError(f"smallest_effect does not apply to {self.relation}. Remove it")
        return self

    @property
    def relation(self) -> str:
        """The key that makes the claim."""
        return next(name for name in COMPARISONS + PATTERNS if getattr(self, name) is not None)

    @property
    def reference(self) -> Any:
        """What the measure is compared with; None for a pattern."""
        return getattr(self, self.relation) if self.relation in COMPARISONS else None

    @property
    def varied_keys(self) -> list[str]:
        """The factors and columns that a pattern runs over."""
        trend = self.increases_with or self.decreases_with
        return [trend] if trend else self.depends_on or []


class Exclusion(ProtocolModel):
    """A rule that takes subjects out of every analysis. They stay in the log, and the report counts them."""

    reason: str = ""
    """The reason, which the report prints."""
    unlearned: bool = False
    """Exclude subjects who fail the `learned` check."""
    measure: str | None = None
    """Exclude by the value of this measure, instead of `unlearned`."""
    where: Selection = {}
    """The cells of the measure to judge by."""
    less_than: float | None = None
    """Exclude a subject whose value is below this."""
    greater_than: float | None = None
    """Exclude a subject whose value is above this."""

    @model_validator(mode="after")
    def _validate_rule(self) -> Self:
        has_threshold = self.less_than is not None or self.greater_than is not None
        if self.unlearned == bool(self.measure) or has_threshold != bool(self.measure):
            raise ValueError("write {unlearned: true}, or a measure with less_than or greater_than")
        return self


class TrainingCheck(ProtocolModel):
    """The training check. A prediction about subjects who did not learn is inconclusive."""

    phase: str | None = None
    """The phase to judge; by default the last learning phase that has correct answers."""
    accuracy: Proportion | None = None
    """The minimum accuracy at its end. By default a subject passes by meeting the phase's criterion, or by getting
    60% of the way from chance to perfect (80% with two options)."""
    over: PositiveCount | None = None
    """How many of its last trials count. By default 500, or a quarter of a shorter phase, but at least 20."""
    measure: str | None = None
    """Judge by this measure instead of a phase."""
    where: Selection = {}
    """The cells of that measure to judge by."""
    at_least: float | None = None
    """The minimum value of that measure."""
    share: Proportion = 0.75
    """The proportion of a condition's subjects who must pass; 0 turns the check off."""

    @model_validator(mode="after")
    def _validate_criterion(self) -> Self:
        if (self.measure is None) != (self.at_least is None):
            raise ValueError("measure and at_least go together. Give both or neither")
        if self.measure and self.model_fields_set & {"phase", "accuracy"} and (self.phase or self.accuracy):
            raise ValueError("judge by a phase's accuracy or by a measure, not both")
        return self


class PublishedResult(ProtocolModel):
    """A published value, table or claim, which the report shows beside this study's result."""

    measure: str
    """The corresponding measure under `analysis`."""
    source: str = ""
    """Where it was published, such as `Table 1`."""
    where: Selection = {}
    """The cells that the result applies to."""
    value: float | None = None
    """One number."""
    says: str = ""
    """A claim in words, where no number was published."""
    values: dict[str, float | dict[str, float]] = {}
    """A table: each row's number, or its numbers by column."""
    rows: str = "condition"
    """The factor, tag or column whose values name the table's rows; by default conditions or levels."""
    columns: str | None = None
    """The factor, tag or column whose values name the table's columns."""

    @model_validator(mode="after")
    def _validate_values(self) -> Self:
        if bool(self.values) == (self.value is not None or bool(self.says)):
            raise ValueError("give a table of values, or else value or says")
        if any(isinstance(row, dict) != bool(self.columns) for row in self.values.values()):
            raise ValueError("with `columns` each row maps columns to numbers; without it each row is one number")
        return self
