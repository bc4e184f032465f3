"""The design of one condition: a protocol with its variables substituted and its loops unrolled."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, SerializeAsAny

from wuglab.protocols.models.base import KeyPath, ProtocolModel
from wuglab.protocols.models.cohort import Subjects, World
from wuglab.protocols.models.phases import Phase
from wuglab.protocols.models.sets import SetSpec
from wuglab.protocols.models.stored_phases import parse_stored_phase
from wuglab.protocols.models.trials import TrialType

# The log stores these models under their field aliases, which must not change.
_STORED_MODEL_CONFIG = ConfigDict(validate_by_name=True)


class Stage(ProtocolModel):
    """A phase, with the trial types and sets that it refers to, after substitution of the phase's variables."""

    phase: Annotated[SerializeAsAny[Phase], BeforeValidator(parse_stored_phase)]
    """An instance of the phase model of its task."""
    tags: dict[str, str]
    """The values of the enclosing loops' variables."""
    path: KeyPath
    """The location of the phase in the protocol."""
    trials: dict[str, TrialType]
    sets: dict[str, SetSpec]
    probes: list[StageGroup]
    """The stages of each of `phase.probes`."""

    @property
    def is_in_probe(self) -> bool:
        return "probes" in self.path

    def get_phase[PhaseT: Phase](self, phase_model: type[PhaseT]) -> PhaseT:
        """Return `phase` with the static type `phase_model`, of which it must be an instance."""
        if not isinstance(self.phase, phase_model):
            raise TypeError(f'phase "{self.phase.name}" is a {type(self.phase).__name__}, not a {phase_model.__name__}')
        return self.phase


class StageGroup(ProtocolModel):
    """Stages, or groups of stages, whose order may differ between subjects."""

    model_config = _STORED_MODEL_CONFIG

    children: Annotated[list[Stage | StageGroup], Field(alias="parts")]
    counterbalance: Literal["fixed", "latin", "random"] = "fixed"
    path: KeyPath = ()

    def list_stages(self, include_probes: bool = False) -> list[Stage]:
        """Return the stages in protocol order. With `include_probes`, each is followed by the stages of its probes."""
        stages: list[Stage] = []
        for child in self.children:
            if isinstance(child, StageGroup):
                stages += child.list_stages(include_probes)
                continue
            stages.append(child)
            if include_probes:
                for probe_group in child.probes:
                    stages += probe_group.list_stages(include_probes)
        return stages


class Condition(ProtocolModel):
    """One cell of the crossed factors. Its name is its levels joined by `/`, or `all` where there is no factor."""

    model_config = _STORED_MODEL_CONFIG

    name: str
    levels: dict[str, str]
    variables: dict[str, Any]
    subjects: Subjects
    world: World
    spatial: dict[str, Any] | None
    timeline: Annotated[StageGroup, Field(alias="course")]
