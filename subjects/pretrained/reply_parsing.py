"""Reads the answer from a generated reply."""

import re
from collections.abc import Sequence

_PREAMBLE = r"""[\s*_"'(\[]*(?:(?:the )?answer(?: is)?\b[\s:*_"'(\[]*)?"""
_TERMINATOR = r"""(?=[ \t]*(?:$|[\r\n])|[.,:;!)\]*_"'](?!\w))"""


def parse_reply(reply: str, labels: Sequence[str]) -> int | None:
    """Return the index in `labels` of the answer, or None if `reply` is unparsable.

    The reply must start with a label, optionally after "Answer:" or "The answer is". Punctuation or the end of the line
    must follow, and no other label may occur. So "B. a dog" is B, while "A dog" and "A, or else B" are unparsable.
    """
    # The longest label first, and an exact match before one in another case.
    order = sorted(range(len(labels)), key=lambda index: (-len(labels[index]), labels[index] not in reply))
    for index in order:
        if match := re.match(_PREAMBLE + re.escape(labels[index]) + _TERMINATOR, reply, re.IGNORECASE):
            remainder = reply[match.end() :]
            is_ambiguous = any(_contains_label(remainder, label) for label in labels if label != labels[index])
            return None if is_ambiguous else index
    return None


def _contains_label(text: str, label: str) -> bool:
    flags = re.IGNORECASE if len(label) > 1 else re.NOFLAG  # the article "a" is not the label "A"
    return bool(re.search(rf"(?<!\w){re.escape(label)}(?!\w)", text, flags))
