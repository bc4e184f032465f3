"""Substitution of `$variables`, whose values come from `variables`, factors and `for_each`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from wuglab.protocols.models.base import KeyPath

VARIABLE_PATTERN = re.compile(r"\$([^\W\d]\w*)|\$\{([^{}]+)\}")


def substitute_variables(value: Any, variables: Mapping[str, Any]) -> Any:
    """Return `value` with references to `variables` replaced, recursively.

    A string that is exactly `$name` or `$name.key` becomes the value, of any type. Inside a longer string, only
    string values are substituted. References to unknown names are unchanged.
    """
    if isinstance(value, dict):
        substituted = {_substitute_in_text(key, variables): child for key, child in value.items()}
        # A key from a variable overrides a literal key in any order, so that `<<` can give the defaults.
        substituted |= {_substitute_in_text(key, variables): child for key, child in value.items() if "$" in key}
        return {key: substitute_variables(child, variables) for key, child in substituted.items()}
    if isinstance(value, list):
        return [substitute_variables(child, variables) for child in value]
    if not isinstance(value, str) or "$" not in value:
        return value
    name, _, key = value[1:].partition(".")
    if value[0] == "$" and name in variables:
        if not key:
            return variables[name]
        if isinstance(variables[name], dict) and key in variables[name]:
            return variables[name][key]
    return _substitute_in_text(value, variables)


def find_key_collisions(value: Any, variables: Mapping[str, Any]) -> Iterator[tuple[KeyPath, str]]:
    """Yield the path and substituted text of each variable key that duplicates an earlier one in its mapping."""
    original_keys: dict[tuple[KeyPath, str], str] = {}
    for path, text in walk_strings(value):
        if "$" in text and path[-1:] == (text,):
            key = _substitute_in_text(text, variables)
            if original_keys.setdefault((path[:-1], key), text) != text:
                yield path, key


def _substitute_in_text(text: str, variables: Mapping[str, Any]) -> str:
    def replace_reference(match: re.Match[str]) -> str:
        value = variables.get(match[1] or match[2])
        return value if isinstance(value, str) else match[0]

    return VARIABLE_PATTERN.sub(replace_reference, text)


def walk_strings(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Yield the path and text of every key and string scalar in `value`, depth first."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield (*path, key), key
            yield from walk_strings(child, (*path, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from walk_strings(child, (*path, index))
    elif isinstance(value, str):
        yield path, value


def find_unresolved_variables(value: Any) -> Iterator[tuple[KeyPath, str]]:
    """Yield the path and variable name of each string in `value` that starts with a variable reference."""
    for path, text in walk_strings(value):
        if match := VARIABLE_PATTERN.match(text):
            yield path, match[1] or match[2]


def find_variable_names(value: Any) -> set[str]:
    """Return the names of all variables that the keys and strings of `value` reference."""
    return {bare or braced for _, text in walk_strings(value) for bare, braced in VARIABLE_PATTERN.findall(text)}
