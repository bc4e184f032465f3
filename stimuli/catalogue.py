"""The values of every stimulus attribute, and their integer codes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

lazy import numpy as np

CATEGORIES = {
    "animal": ("cow", "zebra", "pig"),
    "tool": ("hair-brush", "pencil", "toothbrush", "key", "fork", "hammer", "knife", "spoon", "pincer"),
    "vegetation": ("cherries", "apple", "banana", "flower", "plant", "tomato", "tree"),
    "clothing": ("hat", "shoe"),
    "container": ("can", "mug", "bottle", "jug", "wine-glass"),
}
_UNCATEGORISED = (
    "chair", "suitcase", "tv", "ball", "balloon", "cake", "cassette", "guitar", "ice-lolly", "ladder", "car", "fridge",
    "saxophone", "tennis-racket",
)  # fmt: skip
SHAPES = tuple(sorted([*_UNCATEGORISED, *(shape for members in CATEGORIES.values() for shape in members)]))

COLOUR_RGB = {
    "blue": (30, 60, 235),
    "brown": (125, 72, 28),
    "pink": (255, 160, 195),
    "yellow": (250, 235, 30),
    "red": (230, 25, 25),
    "green": (25, 175, 45),
    "cyan": (30, 230, 235),
    "magenta": (240, 30, 225),
    "white": (245, 245, 245),
    "grey": (135, 135, 135),
    "purple": (115, 35, 170),
    "orange": (255, 135, 15),
    "black": (28, 28, 28),
}
COLOURS = tuple(name for name in COLOUR_RGB if name != "black")
PATTERNS = ("diagonal-striped", "chequered", "spotted")

# An object's (x, y, z) offset from its landmark, in units that `room.layout` determines.
RELATION_OFFSETS = {
    "none": (0.0, 0.0, 0.0),
    "left_of": (-1.0, 0.0, 0.0),
    "right_of": (1.0, 0.0, 0.0),
    "in_front_of": (0.0, 0.0, -1.9),
    "behind": (0.0, 0.0, 2.2),
    "above": (0.0, 1.0, 0.0),
}


@dataclass(frozen=True)
class Scale:
    """The range of a continuous attribute. A value's code is round(100 * value)."""

    default: float
    minimum: float
    maximum: float
    named_values: Mapping[str, float] = field(default_factory=dict)


SCALES = {
    "size": Scale(1, 0.1, 3, {"small": 0.62, "medium": 1, "large": 1.62}),
    "shade": Scale(1, 0.1, 2, {"dark": 0.5, "normal": 1, "light": 1.5}),
    "morph": Scale(0, 0, 1),
    "hue": Scale(0, -180, 180),
}
_NUMBER_TRANSLATION = str.maketrans(",−．－", ".-.-")  # decimal comma, and Unicode minus signs and full stop
ATTRIBUTES = ("shape", "colour", "pattern", "relation", *SCALES)


@dataclass(frozen=True)
class Catalogue:
    """The built-in stimuli and those that a protocol declares."""

    meshes: Mapping[str, Path] = field(default_factory=dict)
    cards: Mapping[str, Path] = field(default_factory=dict)
    textures: Mapping[str, Path] = field(default_factory=dict)
    custom_colours: Mapping[str, tuple[int, int, int]] = field(default_factory=dict)
    custom_categories: Mapping[str, str] = field(default_factory=dict)
    novel_count: int = 0
    novel_seed: int = 0
    colour_noise: float = 0.04
    up_axes: Mapping[str, str] = field(default_factory=dict)
    """The up axis in the file of each of `meshes`; y by default."""
    table_cards: tuple[str, ...] = ()
    """The pictures that table cells name. They join no set and take the last codes, so they change no other code.

    One whose file is missing is not in `cards` and cannot be drawn, but its code stays reserved.
    """

    @cached_property
    def custom_shapes(self) -> list[str]:
        """The names of the shapes that the protocol declares."""
        table_cards = set(self.table_cards)
        return [*self.meshes, *(name for name in self.cards if name not in table_cards)]

    @cached_property
    def novel_indices(self) -> dict[str, int]:
        return {f"novel-{number}": number for number in range(1, self.novel_count + 1)}

    @cached_property
    def colour_rgb(self) -> dict[str, tuple[int, int, int]]:
        return {**COLOUR_RGB, **self.custom_colours}

    @cached_property
    def categories(self) -> dict[str, str]:
        return {shape: name for name, members in CATEGORIES.items() for shape in members} | dict(self.custom_categories)

    @cached_property
    def labels(self) -> dict[str, list[str]]:
        """Each labelled attribute's values, in the order of their codes."""
        return {
            "shape": list(dict.fromkeys([*SHAPES, "box", *self.custom_shapes, *self.novel_indices, *self.table_cards])),
            "colour": list(self.colour_rgb),
            "pattern": list(dict.fromkeys(["plain", *PATTERNS, *self.textures])),
            "relation": list(RELATION_OFFSETS),
        }

    @cached_property
    def is_card(self) -> np.ndarray:
        """(shapes,): whether each shape's code is a picture card's."""
        return np.array([label in self.cards for label in self.labels["shape"]])

    @cached_property
    def colour_channels(self) -> np.ndarray:
        """(colours, 3): the red, green and blue of each colour's code, from 0 to 255."""
        return np.array(list(self.colour_rgb.values()))

    @cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        codes = {name: {label: code for code, label in enumerate(labels)} for name, labels in self.labels.items()}
        for name in set(self.table_cards).difference(self.cards):
            del codes["shape"][name]
        return codes

    def encode_label(self, attribute: str, label: str) -> int | None:
        """Return the code of `label`, a name or a number, or None if `attribute` has no such value."""
        if attribute not in SCALES:
            return self._codes[attribute].get(label)
        scale = SCALES[attribute]
        if label in scale.named_values:
            return round(100 * scale.named_values[label])
        try:
            # No scale reaches 1000, so a comma can only be a decimal separator.
            value = float(label.translate(_NUMBER_TRANSLATION))
        except ValueError:
            return None
        return round(100 * value) if scale.minimum <= value <= scale.maximum else None

    def decode_value(self, attribute: str, code: int) -> str | float:
        """Return the label of `code` or, if `attribute` is continuous, its number."""
        return code / 100 if attribute in SCALES else self.labels[attribute][code]

    def build_sets(self) -> dict[str, list[dict[str, str]]]:
        """Return the predefined sets by name, each as a list of rows."""
        label_sets = {
            "colours": COLOURS,
            "patterns": PATTERNS,
            "categories": CATEGORIES,
            "sizes": SCALES["size"].named_values,
            "shades": SCALES["shade"].named_values,
            "own_colours": self.custom_colours,
            "own_patterns": self.textures,
        }
        shape_sets = {"shapes": SHAPES, "novel_shapes": self.novel_indices, "own_shapes": self.custom_shapes}
        return {name: [{"name": label} for label in labels] for name, labels in label_sets.items()} | {
            name: [{"name": label, "category": self.categories.get(label, "")} for label in labels]
            for name, labels in shape_sets.items()
        }
