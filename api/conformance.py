"""The conformance check for a custom subject class."""

from typing import Any

lazy from wuglab.engine.validation.subject_conformance import check_subject_conformance
lazy from wuglab.subjects.base import Subject


def check_subject(kind: type[Subject], **settings: Any) -> None:
    """Run a few trials with the class `kind` and its `settings`, and raise InputError if it breaks the interface."""
    check_subject_conformance(kind, settings)
