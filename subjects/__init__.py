"""Subjects: the `Subject` interface (`base`), its `SubjectSpec` (`spec`), the `registry`, and the built-in kinds."""

from wuglab.subjects.base import Briefing, Feedback, Lesson, Losses, Settings, Sheet, State, Subject, View
from wuglab.subjects.spec import ResponseType, StageDescription, SubjectSpec

__all__ = [
    "Briefing",
    "Feedback",
    "Lesson",
    "Losses",
    "ResponseType",
    "Settings",
    "Sheet",
    "StageDescription",
    "State",
    "Subject",
    "SubjectSpec",
    "View",
]
