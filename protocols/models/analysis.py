"""The sections of a protocol that say how its log is analysed."""

from typing import Annotated, Any

from pydantic import Field, SerializeAsAny, SerializerFunctionWrapHandler, model_serializer, model_validator

from wuglab.protocols.models.base import ProtocolModel
from wuglab.protocols.models.measure_registry import MEASURE_SPECS, build_entry_model
from wuglab.protocols.models.measures import Measure
from wuglab.protocols.models.predictions import Exclusion, Prediction, PublishedResult, TrainingCheck


class MeasureEntry(ProtocolModel):
    """One entry under `analysis`. It is read from and serialised to `{kind: settings}`: see `build_entry_model`."""

    kind: str
    """The name under which the measure is registered."""
    measure: SerializeAsAny[Measure]
    """An instance of that kind's settings model."""

    @model_validator(mode="before")
    @classmethod
    def _parse_entry(cls, value: Any) -> Any:
        # `accuracy`, `{accuracy: }` and `{accuracy: {}}` all take the defaults.
        if isinstance(value, str):
            value = {value: {}}
        if not isinstance(value, dict):
            return value
        if len(value) == 1:
            value = {name: settings or {} for name, settings in value.items()}
        names = [name for name in value if name in MEASURE_SPECS]
        # pydantic prefixes the locations of a nested ValidationError with this entry's location.
        entry = build_entry_model(names).model_validate(value)
        measures = {name: measure for name, (_, measure) in zip(names, entry) if measure is not None}
        if len(measures) != 1:
            raise ValueError(f"give exactly one of: {', '.join(MEASURE_SPECS)}")
        name, measure = measures.popitem()
        return {"kind": name, "measure": measure}

    @model_serializer(mode="wrap")
    def _serialise_entry(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {self.kind: handler(self)["measure"]}


class AnalysisPlan(ProtocolModel):
    """What is measured, and what is claimed of it. A file for `report --analysis` holds these keys alone."""

    analysis: dict[Annotated[str, Field(pattern=r"^[^.]+$", max_length=80)], MeasureEntry] = {}
    """Measures, by a name without a full stop. With none, the report shows learning curves and test accuracy."""
    predictions: list[Prediction] = []
    """Claims, stored with the run. The report gives each a verdict, with Holm's correction over all of them."""
    exclude: list[Exclusion] = []
    """Rules that take subjects out of every analysis."""
    learned: TrainingCheck = Field(default_factory=lambda: TrainingCheck.model_validate({}))
    """The training check that verdicts depend on."""
    published: list[PublishedResult] = []
    """Published values and claims to set beside ours."""
    display_names: dict[str, Annotated[str, Field(min_length=1, max_length=120)]] = {}
    """What the report's text and figures call a factor, a level (also as `factor.level`), or a measure or its part."""

    def resolve_measure(self, name: str) -> tuple[Measure, str]:
        """Return the measure and the part that a reference such as `bias` or `curve.rate` names."""
        measure_name, _, part = name.partition(".")
        measure = self.analysis[measure_name].measure
        return measure, part or measure.parts[0]
