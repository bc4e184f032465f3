"""The top-level keys of a protocol, and its `stimuli`, `world` and `subjects` sections."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from wuglab.protocols.models.analysis import AnalysisPlan
from wuglab.protocols.models.base import Count, ProtocolModel, RgbColour
from wuglab.protocols.models.browser import Browser


class CustomShape(ProtocolModel):
    """A custom shape. Paths are relative to the protocol file."""

    mesh: str | None = None
    """An OBJ, glTF or STL file. It is centred and scaled."""
    up: Literal["x", "y", "z", "-x", "-y", "-z"] = "y"
    """The axis that points up in the mesh's file. STL and CAD files usually have `z`."""
    picture: str | None = None
    """An image, shown on a card in its own colours."""
    category: str = ""
    """The category that `where` and `means` match."""

    @model_validator(mode="after")
    def _validate_source_file(self) -> Self:
        if (self.mesh is None) == (self.picture is None):
            raise ValueError("give either mesh or picture")
        if self.picture is not None and self.up != "y":
            raise ValueError("up applies only to a mesh. Remove it, and rotate the picture in an image editor")
        return self


class Stimuli(ProtocolModel):
    """Additions to the catalogue. They join no built-in set, so adding one changes no other trial."""

    shapes: dict[str, CustomShape] = {}
    """Meshes and picture cards, by name."""
    colours: dict[str, RgbColour] = {}
    """Colours by name, as `"#ff8800"` or `[255, 136, 0]`."""
    patterns: dict[str, str] = {}
    """Image files by name, each used as the texture of an object."""
    novel_shapes: Count = Field(0, le=20_000)
    """How many nonsense objects make up the built-in set `novel_shapes`."""
    novel_seed: Count = 0
    """The seed that generates the nonsense objects."""
    colour_noise: float = Field(0.04, ge=0, le=1)
    """The standard deviation of the noise on each of red, green and blue, which run from 0 to 1."""


def _expand_levels_shorthand(value: Any) -> Any:
    if isinstance(value, list):
        if not all(isinstance(level, str) for level in value) or len(set(value)) < len(value):
            raise ValueError("list distinct level names, or map each level's name to its variables")
        return {level: {} for level in value}
    if isinstance(value, dict):
        return {name: variables or {} for name, variables in value.items()}
    return value


class Protocol(AnalysisPlan):
    """A study. Any value under subjects, world, spatial, sets, trials or phases may be a `$variable`."""

    format: Annotated[Literal["1"], BeforeValidator(str)] = "1"
    """The version of this language."""
    name: str = Field(min_length=1)
    """The study's name."""
    question: str = ""
    """The research question."""
    seed: Count = 1
    """The seed from which all random streams are derived."""
    variables: dict[str, Any] = {}
    """Defaults, which levels and sizes may change."""
    factors: dict[
        str, Annotated[dict[str, dict[str, Any]], Field(min_length=1), BeforeValidator(_expand_levels_shorthand)]
    ] = {}
    """Crossed between subjects. A level sets variables, and the factor's own name stands for the level's name."""
    stimuli: Stimuli = Field(default_factory=lambda: Stimuli.model_validate({}))
    """Custom shapes, colours and patterns."""
    subjects: dict[str, Any] = {}
    """The kind, number and settings of the subjects."""
    world: dict[str, Any] = {}
    """The parameters of navigation."""
    spatial: dict[str, Any] | None = None
    """Templates and a grammar, for `study` and `rate`."""
    sets: dict[str, Any] = {}
    """Named sets of objects and words."""
    trials: dict[str, Any] = {}
    """Trial types."""
    phases: list[Any] = Field(min_length=1)
    """The phases that each subject completes, in order."""
    browser: Browser = Field(default_factory=lambda: Browser.model_validate({}))
    """Consent, debriefing and the other texts of `wuglab serve`."""
    departures: list[str] = []
    """How this study differs from the one it replicates. The report prints them."""
    sizes: dict[str, dict[str, Any]] = {}
    """Named overrides, by dotted path. `quick` is used unless another is asked for."""
