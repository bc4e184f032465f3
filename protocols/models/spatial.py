"""The `spatial:` section: where templates come from, and the grammar that makes phrases of them."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from wuglab.common.errors import suggest_name
from wuglab.protocols.models.base import ProtocolModel
from wuglab.stimuli.spatial.grammar import COMPOSITIONS, SLOT_PATTERN, SLOTS, CompositionRule

DEFAULT_GRAMMAR = {
    "single": {"say": "{a}"},
    "neg": {"say": "not {a}", "compose": "complement"},
    "and": {"say": "{a} and {b}", "compose": "product"},
    "or": {"say": "either {a} or {b}", "compose": "probabilistic-sum"},
}
BUILT_IN_TEMPLATES = ("geometric", "logan-sadler-1996")


class RatingTable(ProtocolModel):
    """A custom table of ratings."""

    table: str
    """A CSV or xlsx file with the columns relation, row, column and rating. Rows count down, columns rightwards."""
    scale: tuple[float, float]
    """The ratings that mean no fit and a perfect fit."""
    landmark: tuple[int, int] | None = None
    """Its row and column, for pictures. By default the one cell that has no rating, or else the middle."""

    @model_validator(mode="after")
    def _validate_scale(self) -> Self:
        if self.scale[0] == self.scale[1]:
            raise ValueError("the ends of the scale must differ, as in scale: [1, 9]")
        return self


class PhraseType(ProtocolModel):
    """A type of phrase."""

    say: str
    """Its wording, with the slots `{a}`, `{b}` and `{c}`."""
    compose: str | dict[str, Any] | None = None
    """A composition of all its slots, or nested compositions, as in `{product: [a, {complement: b}]}`."""

    @model_validator(mode="after")
    def _validate_slots(self) -> Self:
        literal_text = SLOT_PATTERN.sub("", self.say)
        has_stray_brace = "{" in literal_text or "}" in literal_text
        if not self.slots or self.slots != list(SLOTS[: len(self.slots)]) or has_stray_brace:
            raise ValueError("say needs the slot {a}, and may have {b} and then {c}, but no other braces")
        if self.compose is None and len(self.slots) > 1:
            raise ValueError(f"say how the words combine, with compose: {', '.join(COMPOSITIONS)}")
        _ = self.rule  # raises ValueError if `compose` is invalid
        return self

    @property
    def slots(self) -> list[str]:
        """The sorted names of the slots in `say`."""
        return sorted(set(SLOT_PATTERN.findall(self.say)))

    @property
    def rule(self) -> CompositionRule:
        """`compose` in nested form. A bare composition name applies to all slots."""
        if isinstance(self.compose, str) and self.compose not in self.slots:
            return self._parse_rule({self.compose: self.slots})
        return self._parse_rule(self.compose or "a")

    def _parse_rule(self, rule: Any) -> CompositionRule:
        if isinstance(rule, str) and rule in self.slots:
            return rule
        if not isinstance(rule, dict) or len(rule) != 1:
            raise ValueError(f"compose: expected a slot ({', '.join(self.slots)}) or one composition; found {rule}")
        [(name, operands)] = rule.items()
        if name not in COMPOSITIONS:
            raise ValueError(f'compose: no composition named "{name}". {suggest_name(name, COMPOSITIONS)}')
        operands = operands if isinstance(operands, list) else [operands]
        if not operands or (name == "complement") != (len(operands) == 1):
            raise ValueError("compose: complement takes one operand, and the other compositions two or more")
        return {name: [self._parse_rule(operand) for operand in operands]}


class Spatial(ProtocolModel):
    """The language of `study` and `rate` phases. It defines the sets `relations`, `cells` and `phrases`."""

    templates: RatingTable | Literal["geometric", "logan-sadler-1996"]
    """`logan-sadler-1996` (people's ratings), `geometric` (not human data), or a table of your own."""
    words: dict[str, str] = {}
    """The words to use, each with the relation that it names. By default every relation, under its own name."""
    grammar: dict[str, PhraseType] = Field(DEFAULT_GRAMMAR, min_length=1, validate_default=True)  # type: ignore[assignment]
    """Types of phrase. `single`, `neg`, `and` and `or` default to the paper's definitions."""
    framing: Literal["random", "every"] = "random"
    """Each instance is studied in one frame drawn at random, or once in every frame."""

    @field_validator("templates", mode="plain")
    @classmethod
    def _parse_templates(cls, value: Any) -> Any:
        if isinstance(value, str) and value not in BUILT_IN_TEMPLATES:
            table_hint = "For a file, write {table: FILE, scale: [1, 9]}"
            raise ValueError(f'no templates named "{value}". {suggest_name(value, BUILT_IN_TEMPLATES)} {table_hint}')
        return value if isinstance(value, str) else RatingTable.model_validate(value)

    @field_validator("grammar", mode="before")
    @classmethod
    def _apply_default_grammar(cls, value: Any) -> Any:
        phrase_types = dict.fromkeys(map(str, value)) if isinstance(value, list) else value
        if not isinstance(phrase_types, dict):
            return phrase_types
        grammar = dict(phrase_types)
        for name, phrase_type in phrase_types.items():
            if isinstance(phrase_type, dict | None):
                grammar[name] = DEFAULT_GRAMMAR.get(name, {}) | (phrase_type or {})
        return grammar


def list_phrase_types(section: dict[str, Any] | None) -> list[str]:
    """Return the names of the phrase types in a `spatial` section, which need not be valid."""
    grammar = (section or {}).get("grammar")
    return list(map(str, grammar if isinstance(grammar, list | dict) else DEFAULT_GRAMMAR))
