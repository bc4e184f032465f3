"""The protocol language: its models, its loader, static validation of analyses, and the bundled studies."""

from wuglab.protocols.loading.loader import ProtocolSource, Study, list_bundled_studies, load_study, resolve_study
from wuglab.protocols.models.conditions import Condition, Stage, StageGroup
from wuglab.protocols.models.protocol import Protocol

__all__ = [
    "Condition",
    "Protocol",
    "ProtocolSource",
    "Stage",
    "StageGroup",
    "Study",
    "list_bundled_studies",
    "load_study",
    "resolve_study",
]
