"""The exception for invalid user input, and spelling suggestions for its messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Invalid input. The message gives the location, cause and remedy, and is shown without a traceback."""


def suggest_name(name: str, known_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `known_names` to `name`, or lists them if none is close."""
    names = list(known_names)
    names_by_casefold = {known.casefold(): known for known in names}
    if matches := get_close_matches(name.casefold(), names_by_casefold, n=1):
        return f'Did you mean "{names_by_casefold[matches[0]]}"?'
    if not names:
        return "There are none."
    return f"Choose from: {', '.join(names[:12])}{', ...' if len(names) > 12 else '.'}"
