"""The `analysis:` section's measures of `rate` phases."""

from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

from wuglab.protocols.models.base import OneOrMany
from wuglab.protocols.models.measures import Measure, list_probe_stages

if TYPE_CHECKING:
    from wuglab.protocols.models.conditions import Stage


class RatingMeasure(Measure):
    """The keys of the measures of ratings. Of several blocks or probes they read each subject's last."""

    parts = ("pooled", "seen", "held_out")
    tasks = ("rate",)
    sentence_columns: ClassVar[tuple[str, ...]] = ("phrase_type", "phrase", "frame")
    logged_columns = ("phase", "block", "trained", *sentence_columns)
    reads_items = False
    result_columns = ("status", "trained_at", "rater", "model", "untrained", "counts", "first-word", "average")

    cells: Literal["all", "studied", "new"] = "all"
    """Correlate over every rated cell, over those that were studied, or over those that never were."""

    def get_default_phases(self, stages: list[Stage]) -> list[str]:
        return super().get_default_phases(stages) or super().get_default_phases(list_probe_stages(stages))


class TemplateFit(RatingMeasure):
    """Spearman's ρ between a phrase's ratings and its true template, averaged over phrases: all of them (`pooled`),
    those with a training instance (`seen`), and those that no `study` phase named (`held_out`)."""

    rater: Literal["model", "untrained", "counts", "first-word", "average"] = "model"
    """Whose ρ is the measure: the subject's, or a baseline's, to test the subject against."""
    figures: int = Field(4, ge=0, le=100)
    """How many conditions, spread evenly over the design, have their first subject's templates drawn."""
    draw: OneOrMany[str] = Field([], max_length=8)
    """Phrases to draw beside their true templates. By default each type's phrase of median ρ, seen and held out."""


class Composition(RatingMeasure):
    """Spearman's ρ between the rated and the true difference of two phrases with the same words. Chance is what
    averaging the words scores, when one type of phrase is simply rated higher than the other."""

    of: str = "or"
    """A type of phrase."""
    minus: str = "and"
    """The type to subtract."""

    def find_errors(self, stages: list[Stage]) -> list[tuple[str, str]]:
        return [("minus", "this subtracts a type from itself. Name another.")] if self.of == self.minus else []
