"""The `analysis:` section's measures of agreement between subjects on the same items."""

from typing import TYPE_CHECKING

from pydantic import Field

from wuglab.protocols.models.filters import Selection
from wuglab.protocols.models.measures import Measure

if TYPE_CHECKING:
    from wuglab.protocols.models.conditions import Stage


class AgreementMeasure(Measure):
    """The keys of the measures of agreement. A subject's value is its mean over the reference subjects."""

    result_columns = ("own_mean", "references", "items")

    reference: Selection = Field(default={}, alias="with")
    """The conditions whose subjects are the reference. By default, the others in the subject's own condition."""

    def find_errors(self, stages: list[Stage]) -> list[tuple[str, str]]:
        if any(stage.is_in_probe for stage in stages):
            return [("phase", "agreement would pool all occurrences of this probe. Name a test phase.")]
        return []


class ErrorConsistency(AgreementMeasure):
    """Cohen's κ on right and wrong, item by item: 0 where two subjects agree only as their accuracies imply."""

    needs_answer = True


class RankCorrelation(AgreementMeasure):
    """Spearman's ρ over items between two subjects' ratings, or their means of another column."""

    of: str = "choice"
    """The column or tag. `choice` is the rating in a trial with a `scale`."""
