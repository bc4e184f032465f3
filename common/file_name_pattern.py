"""Patterns that extract named fields from file paths, such as `{category}/{category}{number:d}.png`."""

import re
from string import Formatter

_MAX_WILDCARD_COUNT = 10
_FIELD_EXPRESSIONS = {"": "[^/]+", "d": "[0-9]+"}


class FileNamePattern:
    """A compiled pattern. `{x}` matches text without a slash, `{x:d}` digits, and `*` text that is not captured.

    Raises:
        ValueError: `pattern` is malformed.
    """

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.field_names: list[str] = []
        try:
            parts = list(Formatter().parse(pattern))
        except ValueError:
            raise ValueError(f'a brace is unmatched in "{pattern}". Write a field as {{name}}') from None
        shortest = ""
        longest = ""
        for literal, name, field_type, conversion in parts:
            literals = [re.escape(text) for text in re.split(r"\*+", literal)]
            shortest += "[^/]*?".join(literals)
            longest += "[^/]*".join(literals)
            if name is None:
                continue
            if not name.isidentifier() or conversion or field_type not in _FIELD_EXPRESSIONS:
                raise ValueError(
                    f'a field is malformed in "{pattern}". Write {{name}} for text or {{name:d}} for digits, '
                    "with only letters, digits and _ in the name"
                )
            if name in self.field_names:
                shortest += f"(?P={name})"
                longest += f"(?P={name})"
                continue
            self.field_names.append(name)
            # Digits are a whole number: `{word}{n:d}` reads cat10 as cat and 10, never as cat1 and 0.
            boundary = "(?<![0-9])" if field_type == "d" and not literal[-1:].isdigit() else ""
            shortest += f"{boundary}(?P<{name}>{_FIELD_EXPRESSIONS[field_type]}?)"
            longest += f"{boundary}(?P<{name}>{_FIELD_EXPRESSIONS[field_type]})"
        if len(self.field_names) + pattern.count("*") > _MAX_WILDCARD_COUNT:
            raise ValueError(f"a pattern may have {_MAX_WILDCARD_COUNT} fields and * at most. Use a table instead")
        self._shortest_expression = re.compile(shortest)
        self._longest_expression = re.compile(longest)

    def extract_fields(self, path: str) -> dict[str, str]:
        """Return the text of each field in `path`, whose separator is a slash.

        Raises:
            ValueError: `path` does not match, or matches in more than one way.
        """
        shortest_match = self._shortest_expression.fullmatch(path)
        longest_match = self._longest_expression.fullmatch(path)
        if shortest_match is None or longest_match is None:
            raise ValueError(
                f'"{path}" does not match "{self.pattern}". A pattern covers the subdirectories and the suffix. '
                "Change the pattern, or rename or move the file."
            )
        for name in self.field_names:
            if shortest_match[name] != longest_match[name]:
                raise ValueError(
                    f'"{path}" matches "{self.pattern}" in two ways: {name} could be "{shortest_match[name]}" or '
                    f'"{longest_match[name]}". Write a number as {{name:d}}, add a separator, or rename the file.'
                )
        return shortest_match.groupdict()
