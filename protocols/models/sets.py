"""The `sets:` section: lists of objects and words, drawn and split for each subject."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from wuglab.common.file_name_pattern import FileNamePattern
from wuglab.protocols.models.base import Count, OneOrMany, ProtocolModel

MAX_SET_SIZE = 100_000
# Every picture has the first two. A field with one of the other names would be drawn instead of the picture.
_RESERVED_FIELD_NAMES = ("name", "file", "shape", "colour", "pattern")


class NegatedValues(ProtocolModel):
    """Any value but these."""

    values: OneOrMany[str] = Field(alias="not")


FieldFilters = dict[str, OneOrMany[str] | NegatedValues]


class SetSpec(ProtocolModel):
    """Items from one source, then filtered, shuffled, truncated and split, in that order. A bare list means `items`."""

    items: list[str | dict[str, str]] | None = None
    """Labels, or mappings of fields."""
    sources: OneOrMany[str] | None = Field(None, alias="from")
    """Sets to join. A set that names itself means the built-in set of that name."""
    table: str | None = None
    """A CSV or xlsx file: each row is an item and each column a field."""
    sheet: str | None = None
    """The sheet of an xlsx `table`, where more than one could be meant."""
    directory: str | None = Field(None, min_length=1)
    """A directory of pictures, searched with its subdirectories: each picture is an item, and can be a `shape`."""
    pattern: str | None = Field(None, min_length=1)
    """Takes fields from the paths in `directory`, as in `"{category}/{category}{number:d}-{texture}.png"`."""
    zip: dict[str, OneOrMany[str]] | None = None
    """Fields whose sets or lists are paired off in order."""
    product: dict[str, OneOrMany[str]] | None = None
    """Fields whose sets or lists are crossed."""
    nonsense: Count | None = Field(None, le=MAX_SET_SIZE)
    """The number of pronounceable pseudowords to generate."""
    distinct: bool = False
    """Leave out of a `product` the items in which two fields are equal."""
    where: FieldFilters = {}
    """Keep the items whose fields have these values."""
    without: OneOrMany[str] = Field([], alias="except")
    """Sets or labels to leave out."""
    shuffle: bool = False
    """Shuffle for each subject. In a `zip` each field is shuffled independently, which randomises the pairing."""
    first: Count | None = None
    """Keep only this many items, from the start."""
    split: dict[str, str] = {}
    """Parts, each with a count, a proportion written with a point (0.5), or `rest`."""
    counterbalance: Literal["rotate", "random", "fixed"] = "rotate"
    """How items fall into parts: spread evenly over subjects, drawn for each subject, or in the order given."""
    within: str | None = None
    """Stratify the split by this field."""
    together: str = "unordered"
    """Items that agree on this field go to the same part; `none` for no such rule."""
    redraw: Literal["subject", "block"] = "subject"
    """Draw once for a subject, or again for each repeat of a phase or probe."""

    @model_validator(mode="before")
    @classmethod
    def _expand_list_shorthand(cls, value: Any) -> Any:
        return {"items": value} if isinstance(value, list) else value

    @field_validator("pattern")
    @classmethod
    def _validate_pattern(cls, pattern: str | None) -> str | None:
        for name in FileNamePattern(pattern or "").field_names:
            if name in _RESERVED_FIELD_NAMES:
                raise ValueError(f'the field name "{name}" is reserved. Use another, such as {{picture_{name}}}')
        return pattern

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        sources = (self.items, self.sources, self.table, self.directory, self.zip, self.product, self.nonsense)
        if sum(source is not None for source in sources) != 1:
            raise ValueError("a set needs exactly one of: items, from, table, directory, zip, product, nonsense")
        if self.sheet is not None and self.table is None:
            raise ValueError("sheet requires table. Set table to the path of the xlsx file")
        if self.pattern is not None and self.directory is None:
            raise ValueError("pattern requires directory. To select items by their pattern, use where")
        if self.zip == {} or self.product == {}:
            raise ValueError("zip and product need at least one field")
        return self
