"""English lists and counts, for messages and reports."""

from collections.abc import Iterable

_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def format_list(words: Iterable[str], conjunction: str = "and") -> str:
    """Join `words` as in "a, b and c"."""
    *leading_words, last_word = list(words) or [""]
    return f"{', '.join(leading_words)} {conjunction} {last_word}" if leading_words else last_word


def format_count(count: int, noun: str) -> str:
    """Format `count` with the singular or regular plural of `noun`, as in "1,200 trials"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_nearest_multiples(count: int, unit: int) -> str:
    """Format the positive multiples of `unit` on either side of `count`, as in "12 or 18"."""
    lower = count - count % unit
    return f"{lower:,} or {lower + unit:,}" if lower else f"{unit:,}"


def spell_count(count: int, noun: str = "") -> str:
    """Format `count`, and `noun` if given, in APA style: as a word below 10, and otherwise in digits."""
    number, _, counted_noun = format_count(count, noun).partition(" ")
    number = _NUMBER_WORDS[count] if 0 <= count < len(_NUMBER_WORDS) else number
    return f"{number} {counted_noun}" if noun else number


def format_identifier(name: str) -> str:
    """Format a protocol's name as words: `taught_shapes` as "taught shapes", and `shapes.novel` as "novel shapes"."""
    parent, _, part = name.partition(".")
    return (f"{part} {parent}" if part[:1].isalpha() else name).replace("_", " ")


def capitalise_initial(text: str) -> str:
    """Return `text` with an upper-case initial, unless that is a symbol such as ρ."""
    return text[:1].upper() + text[1:] if text[:1].isascii() else text


def lowercase_initial(text: str) -> str:
    """Return `text` with a lower-case initial, unless it starts with an acronym."""
    return text if text[1:2].isupper() else text[:1].lower() + text[1:]


def format_template(text: str) -> str:
    """Return `text` with its `{placeholders}` in angle brackets, as prose shows a slot."""
    return text.replace("{", "⟨").replace("}", "⟩")
