"""The base model and the field types that all protocol models share."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

T = TypeVar("T")


class ProtocolModel(BaseModel):
    """A mapping in a protocol. Scalars are parsed as strings, and converted only for numeric fields."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


def _wrap_in_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _parse_scientific_notation(value: Any) -> Any:
    # Pydantic does not parse a string such as "2e5" as an integer.
    return float(value) if isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?[eE]\+?\d+", value) else value


def _parse_hex_colour(value: Any) -> Any:
    if value is None:
        raise ValueError('put the colour in quotes, as in "#ff8800": in YAML a bare # starts a comment')
    return list(bytes.fromhex(value.removeprefix("#"))) if isinstance(value, str) else value


OneOrMany = Annotated[list[T], BeforeValidator(_wrap_in_list)]
"""A list, of which a single entry may be written bare."""

Count = Annotated[int, Field(ge=0, le=10**12), BeforeValidator(_parse_scientific_notation)]
PositiveCount = Annotated[int, Field(ge=1, le=10**12), BeforeValidator(_parse_scientific_notation)]
Proportion = Annotated[float, Field(ge=0, le=1)]
Byte = Annotated[int, Field(ge=0, le=255)]
RgbColour = Annotated[tuple[Byte, Byte, Byte], BeforeValidator(_parse_hex_colour)]

KeyPath = tuple[str | int, ...]
