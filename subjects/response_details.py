"""The scores and text behind a response, which a subject may supply for the log."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Alternative:
    """One key or option of a trial, as the subject evaluated it."""

    key: str | None
    """The key, or None for an option."""
    position: int | None
    """The option's position, from 0 at the left, or None for a key."""
    label: str | None = None
    """The text that stood for it in a prompt."""
    list_position: int | None = None
    """Its index in the prompt's list of choices."""
    score: float | None = None
    is_chosen: bool = False


@dataclass(frozen=True)
class ResponseDetail:
    """The details of one response, or of one rating."""

    alternatives: Sequence[Alternative] = ()
    reply: str | None = None
    """The generated text."""
    is_unparsable: bool = False
    """Whether `reply` gave no answer. The trial then ends without a choice, or the rating is missing."""
