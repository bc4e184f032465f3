"""The `trials:` section: the steps, instructions, objects and correct responses of each trial type."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from wuglab.protocols.models.base import OneOrMany, Proportion, ProtocolModel
from wuglab.protocols.models.sets import FieldFilters

MAX_OPTION_COUNT = 6
MAX_SCENERY_COUNT = 6
MAX_LABEL_COUNT = 64
MAX_STEP_COUNT = 60
MAX_OBJECT_COUNT = 60
_STEP_KEYS = ("say", "show", "options", "scenery", "keys", "scale", "correct")

type ResponseKind = Literal["options", "keys", "scale", "none"]


class AttributeSpec(ProtocolModel):
    """How one attribute of an object is drawn. A bare label, binding, set or list means `from`."""

    sources: OneOrMany[str] | None = Field(None, alias="from")
    """Labels, numbers, bindings (`$s`) or sets to draw from. By default, every built-in value."""
    without: OneOrMany[str] = Field([], alias="except")
    """Labels, bindings or sets that are never drawn."""
    where: FieldFilters = {}
    """Draw only items whose fields have these values, such as `{category: {not: $c}}`."""
    same_as: str | None = None
    """Copy the value from this option."""
    different_from: OneOrMany[str] = []
    """Differ from these options."""
    greater_than: str | None = None
    """Exceed this option's value."""
    less_than: str | None = None
    """Fall below this option's value."""

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, value: Any) -> Any:
        return value if isinstance(value, dict | cls) else {"from": value}

    @model_validator(mode="after")
    def _validate_same_as(self) -> Self:
        if self.same_as and len(self.model_fields_set) > 1:
            raise ValueError("same_as cannot be combined with other keys. Remove them")
        return self


class PlacementSpec(ProtocolModel):
    """The position of an object: relative to a landmark, or as coordinates."""

    relation: AttributeSpec | None = None
    """`left_of`, `right_of`, `in_front_of`, `behind` or `above`."""
    to: str | None = None
    """The piece of scenery that the relation is to."""
    at: tuple[Annotated[float, Field(ge=-10, le=10)], Annotated[float, Field(ge=1.5, le=15)]] | None = None
    """Metres to the right of the start and ahead of it."""

    @model_validator(mode="after")
    def _validate_keys(self) -> Self:
        if self.model_fields_set not in ({"relation", "to"}, {"at"}):
            raise ValueError("write either {relation: ..., to: ...} or {at: [right, ahead]}")
        return self


class ObjectSpec(ProtocolModel):
    """An option, an exemplar or a piece of scenery."""

    shape: AttributeSpec = Field(default_factory=lambda: AttributeSpec.model_validate({}))
    """Any of the 40 by default."""
    colour: AttributeSpec = Field(default_factory=lambda: AttributeSpec.model_validate({}))
    """Any of the 12 by default."""
    pattern: AttributeSpec | None = None
    """`plain` by default."""
    size: AttributeSpec | None = None
    """`small`, `medium` (the default), `large`, or a number from 0.1 to 3."""
    shade: AttributeSpec | None = None
    """`dark`, `normal` (the default), `light`, or a number from 0.1 to 2."""
    morph: AttributeSpec | None = None
    """A change of shape, from 0 (the default) to 1."""
    hue: AttributeSpec | None = None
    """A hue rotation in degrees, from -180 to 180."""
    place: PlacementSpec | None = None
    """By default options stand in a row, and scenery behind and above it."""


def _is_absent(value: Any) -> bool:
    """Whether to omit a key from the stored design, which then has the same form for every trial type without it."""
    return not value


class Step(ProtocolModel):
    """One display of a trial. Without `options`, `keys` or `scale` it is passive: it is seen, and not answered."""

    say: str = ""
    """The instruction during this step."""
    show: dict[str, ObjectSpec] = Field({}, max_length=MAX_OPTION_COUNT)
    """Objects that cannot be chosen: in a row, or above the options if the step has any."""
    options: dict[str, ObjectSpec] = Field({}, max_length=MAX_OPTION_COUNT)
    """The objects to choose among. One step of a trial at most has them."""
    scenery: dict[str, ObjectSpec] = Field({}, max_length=MAX_SCENERY_COUNT)
    """Objects behind the others."""
    keys: list[str] = Field([], max_length=MAX_LABEL_COUNT)
    """The labels to choose among."""
    scale: tuple[int, int] | None = None
    """The lowest and the highest integer of a rating."""
    correct: str | None = None
    """The correct option, key or rating, or a binding that names it."""
    duration: str = "1"
    """The number of observations of a passive step, or a binding. 0 leaves the step out."""
    seconds: str | None = None
    """How long a person sees a passive step, or a binding. By default, one second for each observation."""

    @model_validator(mode="after")
    def _validate_keys(self) -> Self:
        _validate_response(self)
        if self.choices and (self.duration != "1" or self.seconds):
            raise ValueError("a step with a response lasts until it is answered. Remove duration and seconds")
        return self

    @property
    def response_kind(self) -> ResponseKind:
        if self.options:
            return "options"
        if self.keys:
            return "keys"
        return "scale" if self.scale else "none"

    @property
    def labels(self) -> list[str]:
        """The keys, or the points of the scale."""
        return [str(point) for point in range(self.scale[0], self.scale[1] + 1)] if self.scale else self.keys

    @property
    def choices(self) -> list[str]:
        """The names of the options, or else the labels. Empty for a passive step."""
        return list(self.options) or self.labels


def _validate_response(step: Step | TrialType) -> None:
    response_keys = [key for key in ("options", "keys", "scale") if getattr(step, key)]
    if len(response_keys) > 1:
        raise ValueError(f"{' and '.join(response_keys)} cannot share a step. Keep one, or write two steps")
    if step.correct and not response_keys:
        raise ValueError("correct needs options, keys or scale in the same step")
    if len(set(step.keys)) < len(step.keys) or "" in step.keys:
        raise ValueError("keys has an empty or repeated label. Give each key its own")
    if step.scale and not 0 < step.scale[1] - step.scale[0] < MAX_LABEL_COUNT:
        raise ValueError(f"scale needs 2 to {MAX_LABEL_COUNT} points, as [lowest, highest]; found {list(step.scale)}")
    if step.scenery and not (step.options or step.show):
        raise ValueError("scenery stands behind options or show, and there is neither. Write show instead")


class SequenceSpec(ProtocolModel):
    """Repeats a step with a new object each time. The first key is correct for a target, and the second otherwise."""

    length: int = Field(ge=2, le=MAX_OBJECT_COUNT)
    """The number of objects."""
    back: str = "1"
    """A target repeats the object this many positions earlier; a number or a binding. So many objects are passive."""
    attribute: Literal["shape", "colour", "pattern", "size", "shade", "morph", "hue"] = "shape"
    """The attribute that a target repeats."""
    targets: Proportion = 0.5
    """The probability of a target, drawn independently at each position."""
    lures: Proportion | None = None
    """The probability that a non-target repeats the object `back` ± 1 positions earlier, wherever it can. By default
    lures occur by chance."""


class TrialType(ProtocolModel):
    """A template from which trials are generated. Without `steps`, it is a trial of one step."""

    each: dict[str, OneOrMany[str]] = {}
    """Bindings, each over a set or a list. They are crossed, and each combination is an item."""
    distinct: list[str] = Field([], exclude_if=_is_absent)
    """Bindings that never have the same value in one item."""
    say: str = ""
    """The instruction. `{s}` and `{s.field}` stand for bindings."""
    means: dict[str, Any] | None = None
    """What matches the instruction: attribute and `category` values, `greatest` or `least` for a number, and `not`."""
    tags: dict[str, str] = {}
    """Logged with each trial, beside the bindings, for analyses to group and filter by."""
    options: dict[str, ObjectSpec] = Field({}, max_length=MAX_OPTION_COUNT)
    """The objects to choose among. A single one names without a choice."""
    scenery: dict[str, ObjectSpec] = Field({}, max_length=MAX_SCENERY_COUNT)
    """Objects that are seen but cannot be chosen."""
    show: dict[str, ObjectSpec] = Field({}, max_length=MAX_OPTION_COUNT, exclude_if=_is_absent)
    """Exemplars above the options, or the objects that `keys` or `scale` ask about."""
    keys: list[str] = Field([], max_length=MAX_LABEL_COUNT, exclude_if=_is_absent)
    """Instead of `options`: the labels to choose among."""
    scale: tuple[int, int] | None = Field(None, exclude_if=_is_absent)
    """Instead of `options`: the lowest and the highest integer of a rating."""
    correct: str | None = None
    """The correct option, key or rating, or a binding that names it. Without one, the choice itself is the measure."""
    positions: Literal["balanced", "fixed"] = "balanced"
    """`fixed` positions the options from left to right as written."""
    steps: list[Step] = Field([], max_length=MAX_STEP_COUNT, exclude_if=_is_absent)
    """Displays that follow one another. A subject's memory lasts through all of them."""
    sequence: SequenceSpec | None = Field(None, exclude_if=_is_absent)
    """Makes an n-back sequence of the one object in `show` and two `keys`."""

    @model_validator(mode="after")
    def _validate_steps(self) -> Self:
        if self.steps and (misplaced_keys := [key for key in _STEP_KEYS if getattr(self, key)]):
            raise ValueError(f"{misplaced_keys[0]} cannot stand beside steps. Move it into a step")
        _validate_response(self)
        steps = self.list_steps()
        if not any(step.choices for step in steps):
            raise ValueError("a trial needs a response. Add options, keys or scale")
        if sum(bool(step.options) for step in steps) > 1:
            raise ValueError("only one step can have options. Use keys in the others, or write two trial types")
        if not 1 <= len(self.objects) <= MAX_OBJECT_COUNT:
            raise ValueError(f"a trial needs 1 to {MAX_OBJECT_COUNT} objects; found {len(self.objects)}. Change show")
        if shared_names := self.objects.keys() & self.main_step.labels:
            raise ValueError(f'"{min(shared_names)}" is both a key and an object. Rename the object')
        if self.means and not self.main_step.options:
            raise ValueError("means describes options, and there are none. Remove means")
        if self.sequence and (len(self.show) != 1 or len(self.keys) != 2 or self.scenery or self.correct):
            raise ValueError("sequence needs one object in show and two keys, and no steps, scenery or correct")
        return self

    def list_steps(self) -> list[Step]:
        """Return `steps`, or the one step that the trial type's own keys describe."""
        return self.steps or [Step.model_construct(**{key: getattr(self, key) for key in _STEP_KEYS})]

    @property
    def is_simple(self) -> bool:
        """Whether a trial is one display with options and no exemplar."""
        return bool(self.options) and not self.show

    @property
    def main_step_index(self) -> int:
        """The step that the row in `trials` describes: that with options, or else the last with a correct response,
        or else the last with a response."""
        steps = self.list_steps()
        ranks = [
            (bool(step.options), bool(step.correct), bool(step.choices), index) for index, step in enumerate(steps)
        ]
        return max(ranks)[-1]

    @property
    def main_step(self) -> Step:
        return self.list_steps()[self.main_step_index]

    @property
    def has_answer(self) -> bool:
        """Whether the main response can be correct or wrong."""
        return bool(self.sequence or self.main_step.correct)

    def list_object_locations(self) -> list[ObjectLocation]:
        """Return the location of every object: the options, and then each step's `show` and `scenery`."""
        steps = list(enumerate(self.list_steps()))
        sections = [(index, step, "options") for index, step in steps]
        sections += [(index, step, section) for index, step in steps for section in ("show", "scenery")]
        return [
            ObjectLocation(index, section, name, spec)
            for index, step, section in sections
            for name, spec in getattr(step, section).items()
        ]

    @property
    def objects(self) -> dict[str, ObjectSpec]:
        """The objects of all steps by name, in the order of `list_object_locations`."""
        return {location.name: location.spec for location in self.list_object_locations()}

    def get_step_path(self, step_index: int) -> tuple[str | int, ...]:
        """Return the keys that lead from the trial type to a step."""
        return ("steps", step_index) if self.steps else ()


class ObjectLocation(NamedTuple):
    step_index: int
    section: str
    """`options`, `show` or `scenery`."""
    name: str
    spec: ObjectSpec
