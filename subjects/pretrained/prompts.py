"""Prompt templates, the values of their placeholders, and the lists of choices that they show."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wuglab.subjects.base import Sheet

IMAGE_PLACEHOLDER = "{image}"
CELL_PLACEHOLDERS = ("row", "column", "landmark_row", "landmark_column", "x", "y", "grid")

_PLACEHOLDER_PATTERN = re.compile(r"\{(\w+)\}")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth")
_POSITION_NAMES = {2: ("left", "right"), 3: ("left", "middle", "right")}


@dataclass(frozen=True)
class Prompt:
    """A user's message: `text`, then optionally `image` and `text_after_image`."""

    text: str
    image: np.ndarray | None = None
    """(resolution, resolution, 3) uint8"""
    text_after_image: str = ""

    def build_content(self, image_part: dict[str, Any]) -> list[dict[str, Any]]:
        """Return the parts of a chat message, with `image_part` for the image if there is one."""
        before = [{"type": "text", "text": self.text}] if self.text else []
        after = [{"type": "text", "text": self.text_after_image}] if self.text_after_image else []
        return before if self.image is None else [*before, image_part, *after]


@dataclass(frozen=True)
class ChoiceList:
    """The alternatives of one trial as a prompt lists them. Each sequence has one element for each alternative."""

    labels: Sequence[str]
    """The text with which the model answers."""
    list_positions: Sequence[int]
    text: str
    """The value of `{choices}`."""


def find_placeholders(template: str) -> set[str]:
    """Return the name in each `{name}` of `template`."""
    return set(_PLACEHOLDER_PATTERN.findall(template))


def fill_template(template: str, values: Mapping[str, str]) -> str:
    """Replace each `{name}` in `template` with its entry in `values`. Braces in the values are kept."""
    return _PLACEHOLDER_PATTERN.sub(lambda match: values[match[1]], template)


def create_prompt(template: str, values: Mapping[str, str], image: np.ndarray) -> Prompt:
    """Fill `template` with `values`. The (resolution, resolution, 3) `image` is used only if it has `{image}`."""
    before, separator, after = template.partition(IMAGE_PLACEHOLDER)
    return Prompt(fill_template(before, values), image if separator else None, fill_template(after, values))


def describe_cell(sheet: Sheet, cell: int) -> dict[str, str]:
    """Return the value of each of `CELL_PLACEHOLDERS` for the cell with index `cell` in the whole grid."""
    row = sheet.rows[cell]
    column = sheet.columns[cell]
    landmark_row, landmark_column = sheet.landmark
    numbers = {
        "row": row,
        "column": column,
        "landmark_row": landmark_row,
        "landmark_column": landmark_column,
        "x": column - landmark_column,
        "y": landmark_row - row,
    }
    marks = {(landmark_row, landmark_column): "L", (row, column): "T"}
    grid = "\n".join(
        " ".join(marks.get((grid_row, grid_column), ".") for grid_column in _get_span(sheet.columns, landmark_column))
        for grid_row in _get_span(sheet.rows, landmark_row)
    )
    return {name: f"{number:g}" for name, number in numbers.items()} | {"grid": grid}


def _get_span(coordinates: np.ndarray, landmark_coordinate: float) -> range:
    return range(int(min(coordinates.min(), landmark_coordinate)), int(max(coordinates.max(), landmark_coordinate)) + 1)


def get_position_names(option_count: int) -> Sequence[str]:
    """Return the word for each of `option_count` positions, from left to right."""
    return _POSITION_NAMES.get(option_count, _ORDINALS[:option_count])


def create_choice_list(names: Sequence[str], labels: Sequence[str], rng: np.random.Generator | None) -> ChoiceList:
    """List `names`, one on each line.

    Args:
        names: The keys, or the positions of the options.
        labels: At least as many labels as `names`, or none, in which case a name is its own label.
        rng: Rotates the order and, independently, the labels. None keeps both as they are.
    """
    count = len(names)
    order_shift, label_shift = (0, 0) if rng is None else rng.integers(count, size=2).tolist()
    list_positions = [(index + order_shift) % count for index in range(count)]
    if labels:
        assigned_labels = [labels[(position + label_shift) % count] for position in list_positions]
        lines = [f"{label}. {name}" for label, name in zip(assigned_labels, names)]
    else:
        assigned_labels = names
        lines = names
    listing = "\n".join(lines[int(index)] for index in np.argsort(list_positions))
    return ChoiceList(assigned_labels, list_positions, listing)
