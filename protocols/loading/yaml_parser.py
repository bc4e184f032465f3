"""YAML text to plain data, with the line of every value. Scalars stay as typed, so `no` and `007` are labels."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML, YAMLError, events

from wuglab.common.errors import InputError
from wuglab.protocols.models.base import KeyPath

MAX_PROTOCOL_BYTE_COUNT = 256_000
MAX_NESTING_DEPTH = 30
MAX_VALUE_COUNT = 100_000  # after aliases are expanded

# The likely remedy for a YAML syntax error, by a regular expression that matches the offending line.
_REMEDIES = {
    r"^\s*```": "Delete the lines of ``` around the protocol.",
    r"""(?<!["'])\$\{""": "Put text that contains ${...} in quotes.",
    r"^\s*say: *\{": 'Put the instruction in quotes, as in say: "{s} please".',
    r": #[0-9a-fA-F]{6}\b": 'A bare # starts a comment. Name the colour under stimuli, as in olive: "#808000".',
    r"""^[\s-]*\w+: [^\s"'{\[][^#]*: """: "Put text that contains a colon in quotes.",
    "\xa0": "Replace the no-break spaces, common in text copied from web pages, with ordinary spaces.",
}


class _DataBuilder:
    """Builds plain data from YAML parser events, recording line numbers and enforcing the size limits."""

    def __init__(self, text: str, name: str) -> None:
        self.name = name
        self.events: Iterator[Any] = YAML(typ="safe", pure=True).parse(text)
        self.line_numbers: dict[KeyPath, int] = {}
        self.anchors: dict[str, Any] = {}
        self.value_count = 0

    def create_error(self, event: Any, message: str) -> InputError:
        return InputError(f"{self.name}:{event.start_mark.line + 1}: {message}")

    def count_value(self, event: Any, depth: int) -> None:
        self.value_count += 1
        if depth > MAX_NESTING_DEPTH:
            raise self.create_error(event, f"nested more than {MAX_NESTING_DEPTH} levels deep. Flatten the structure.")
        if self.value_count > MAX_VALUE_COUNT:
            raise self.create_error(
                event, f"more than {MAX_VALUE_COUNT:,} values, counting aliases. Put long lists in a table."
            )

    def copy_aliased_value(self, value: Any, event: Any, depth: int) -> Any:
        self.count_value(event, depth)
        if isinstance(value, dict):
            return {key: self.copy_aliased_value(child, event, depth + 1) for key, child in value.items()}
        return (
            [self.copy_aliased_value(child, event, depth + 1) for child in value] if isinstance(value, list) else value
        )

    def build_value(self, event: Any, path: KeyPath) -> Any:
        self.line_numbers.setdefault(path, event.start_mark.line + 1)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.create_error(
                    event, f"*{event.anchor} refers to no complete anchor. Define &{event.anchor} above it."
                )
            return self.copy_aliased_value(self.anchors[event.anchor], event, len(path))
        self.count_value(event, len(path))
        if event.ctag is not None:
            raise self.create_error(event, "YAML tags (!) are not used in protocols. Put the text in quotes.")
        value: Any
        if isinstance(event, events.ScalarEvent):
            value = None if event.style is None and event.value in ("", "~", "null") else event.value
        elif isinstance(event, events.SequenceStartEvent):
            value = []
            while not isinstance(child := next(self.events), events.SequenceEndEvent):
                value.append(self.build_value(child, (*path, len(value))))
        else:
            value = self.build_mapping(path)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def build_mapping(self, path: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while not isinstance(key := next(self.events), events.MappingEndEvent):
            if not isinstance(key, events.ScalarEvent):
                raise self.create_error(key, "a key must be a string, not a list, mapping or alias. Put it in quotes.")
            key_path = (*path, key.value)
            if key.value in mapping:
                raise self.create_error(
                    key, f'"{key.value}" is repeated; it is also on line {self.line_numbers[key_path]}. Keep one.'
                )
            self.line_numbers[key_path] = key.start_mark.line + 1
            mapping[key.value] = self.build_value(next(self.events), key_path)
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise self.create_error(key, "<< merges mappings only. Give it a mapping or a list of mappings.")
            mapping |= {name: value for name, value in defaults.items() if name not in mapping}
        return mapping


def parse_yaml(text: str, name: str) -> tuple[Any, dict[KeyPath, int]]:
    """Parse the single YAML document in `text`. `name` identifies the source in error messages.

    Returns:
        The data, or None for an empty document, and the 1-based line number of each key path.
    """
    # Tables are also normalised to NFC, so composed and decomposed accents compare equal.
    text = unicodedata.normalize("NFC", text)
    builder = _DataBuilder(text, name)
    documents = []
    try:
        for event in builder.events:
            if isinstance(event, events.NodeEvent) and (document := builder.build_value(event, ())) is not None:
                documents.append(document)
                if len(documents) > 1:
                    raise builder.create_error(event, "a second document starts here. Keep one study to a file.")
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line_index = mark.line if mark else text.count("\n", 0, getattr(error, "position", 0))
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        remedy = _suggest_remedy(text, line_index, problem)
        raise InputError(f"{name}:{line_index + 1}: not valid YAML: {problem}. {remedy}") from error
    return documents[0] if documents else None, builder.line_numbers


def _suggest_remedy(text: str, line_index: int, problem: str) -> str:
    # The cause is often on the line before the one that the parser reports.
    candidate_lines = text.split("\n")[max(0, line_index - 1) : line_index + 1]
    for line in reversed(candidate_lines):
        for pattern, remedy in _REMEDIES.items():
            if re.search(pattern, line):
                return remedy
    if "'\\t'" in problem:
        return "Indent with spaces, not tabs."
    return "Check the indentation, brackets and quotes."
