"""The phase settings of the `study` and `rate` tasks."""

from typing import Self

from pydantic import Field, model_validator

from wuglab.protocols.models.base import OneOrMany, PositiveCount, ProtocolModel
from wuglab.protocols.models.phases import Phase


class InstanceRule(ProtocolModel):
    """How often a phrase is studied at a cell that it fits to degree s."""

    floor: PositiveCount | None = Field(None, le=10_000)
    """n, for floor(n * s) instances."""
    sample: PositiveCount | None = Field(None, le=10_000)
    """n, for a binomial number of instances: n draws with probability s."""

    @model_validator(mode="after")
    def _require_single_rule(self) -> Self:
        if (self.floor is None) == (self.sample is None):
            raise ValueError("give either floor or sample")
        return self


class SpatialPhase(Phase):
    """A phase of spatial phrases at the cells of a grid."""

    probe_keys = ("phrases", "frames", "cells")

    phrases: OneOrMany[str] = []
    """The sets of phrases."""
    frames: OneOrMany[str] = Field(["{phrase}"], min_length=1)
    """The sentences in which each phrase is embedded."""
    cells: OneOrMany[str] = ["cells"]
    """The sets of grid cells."""
    instances: InstanceRule = Field(default_factory=lambda: InstanceRule.model_validate({"floor": 5}))
    """The number of training instances, in `study`."""

    @model_validator(mode="after")
    def _require_phrases(self) -> Self:
        if not self.phrases:
            raise ValueError(f"a {self.task} phase needs phrases")
        return self

    def list_references(self) -> list[str]:
        return [*self.phrases, *self.cells]


class StudyPhase(SpatialPhase):
    """Training on pairs of a sentence and a cell, for a number of epochs."""

    supports_stopping_rule = True

    @model_validator(mode="after")
    def _require_epoch_cap(self) -> Self:
        if not (self.until and self.until.at_most.epochs):
            raise ValueError("a study phase needs until: {at_most: {epochs: N}}")
        return self

    @property
    def probe_task(self) -> str:
        return "rate"


class RatePhase(SpatialPhase):
    """A test in which the subject rates every sentence at every cell once."""

    @property
    def is_learning(self) -> bool:
        return False
