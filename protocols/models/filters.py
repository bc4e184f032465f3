"""The `where` of an analysis: which values of a factor, tag or column to keep."""

from math import isfinite
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from wuglab.protocols.models.base import OneOrMany, ProtocolModel
from wuglab.stimuli.catalogue import SCALES


def parse_label(value: Any) -> float | str | None:
    """Return `value` as a float if it is numeric or boolean, None if it is missing, and otherwise as a string.

    This makes strings from a protocol comparable with numbers from the log.
    """
    if value is None or value != value:
        return None
    try:
        number = float(value == "true" if value in ("true", "false") else value)
    except ValueError:
        return value
    return number if isfinite(number) else str(value)


class ValueFilter(ProtocolModel):
    """The values of a factor, tag or column to keep. A bare value or list means `is`."""

    one_of: OneOrMany[str] | None = Field(None, alias="is", min_length=1)
    """Keep any of these values."""
    none_of: OneOrMany[str] = Field([], alias="not")
    """Exclude these values."""
    at_least: float | None = None
    """The minimum, inclusive."""
    at_most: float | None = None
    """The maximum, inclusive."""

    def matches(self, value: Any) -> bool:
        """Return whether `value` passes. `1`, `1.0` and `"1"` are the same, and a missing value never passes."""
        parsed_value = parse_label(value)
        if parsed_value is None or parsed_value in map(parse_label, self.none_of):
            return False
        if self.one_of is not None and parsed_value not in map(parse_label, self.one_of):
            return False
        if self.at_least is not None and not (isinstance(parsed_value, float) and parsed_value >= self.at_least):
            return False
        return self.at_most is None or (isinstance(parsed_value, float) and parsed_value <= self.at_most)

    def resolve_degrees(self, attribute: str) -> ValueFilter:
        """Return the filter with named degrees of `attribute` as numbers: the log holds `size: medium` as 1."""
        named_values = SCALES[attribute].named_values if attribute in SCALES else {}
        label_lists = {name: getattr(self, name) for name in ("one_of", "none_of") if getattr(self, name)}
        numbers = {
            name: [str(named_values.get(label, label)) for label in labels] for name, labels in label_lists.items()
        }
        return self.model_copy(update=numbers)

    def __str__(self) -> str:
        parts = [" or ".join(self.one_of or [])]
        if self.none_of:
            parts.append("not " + " or ".join(self.none_of))
        if self.at_least is not None:
            parts.append(f"≥ {self.at_least:g}")
        if self.at_most is not None:
            parts.append(f"≤ {self.at_most:g}")
        return ", ".join(filter(None, parts))


def create_filter(*values: Any) -> ValueFilter:
    """Return a filter that keeps exactly `values`."""
    return ValueFilter.model_validate({"is": [str(value) for value in values]})


def _expand_filter_shorthand(value: Any) -> Any:
    return value if isinstance(value, dict | ValueFilter) else {"is": value}


ColumnFilters = dict[str, Annotated[ValueFilter, BeforeValidator(_expand_filter_shorthand)]]


def _expand_selection_shorthand(value: Any) -> Any:
    return value if isinstance(value, dict) else {"condition": value}


Selection = Annotated[ColumnFilters, BeforeValidator(_expand_selection_shorthand)]
"""Factors, tags and columns with their values. A bare name is a condition, or a level of a factor."""
