"""The result of an audit check."""

from enum import StrEnum
from typing import NamedTuple


class CheckStatus(StrEnum):
    """The value is the text in the column `result`."""

    PASS = "pass"
    FLAG = "flag"
    NOT_APPLICABLE = "not applicable"


class CheckResult(NamedTuple):
    name: str
    status: CheckStatus
    detail: str
    has_separate_caution: bool = False
    """Whether the report already states this finding at its top, so that a flag is not repeated there."""


def create_inapplicable_result(name: str) -> CheckResult:
    """Return the result of the check `name` for a log without relevant rows."""
    return CheckResult(name, CheckStatus.NOT_APPLICABLE, "The log holds nothing to check.")
