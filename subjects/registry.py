"""Finds the `SubjectSpec` and the class of a kind of subject: a registered name, or a user's `module:Class`."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from wuglab.common.errors import InputError, suggest_name
from wuglab.common.registry import Registry
from wuglab.subjects.base import Subject
from wuglab.subjects.spec import ResponseType, SettingValues, SubjectSpec

SUBJECT_SPECS = Registry("wuglab.subjects", SubjectSpec)


@dataclass(frozen=True, kw_only=True)
class CustomSubjectSpec(SubjectSpec):
    """The spec of a `module:Class` kind. Its settings are the user's, so their names and types are not relied on."""

    def get_cpu_settings(self, values: SettingValues) -> dict[str, Any]:
        return dict(values)

    def get_resolution(self, values: SettingValues) -> int:
        return Subject.resolution

    def needs_offscreen_rendering(self, values: SettingValues) -> bool:
        return False

    def get_weight_settings(self, values: SettingValues) -> dict[str, Any]:
        return {"resolution": str(values["resolution"])} if "resolution" in values else {}


def is_custom_kind(kind_name: str) -> bool:
    """Return whether `kind_name` is a `module:Class` path, whose import would run a user's code."""
    return ":" in kind_name


def get_subject_spec(kind_name: str) -> SubjectSpec:
    """Return the spec for a value of `subjects.kind`. A `module:Class` is not imported, and has no settings model.

    Raises:
        InputError: No installed distribution registers `kind_name`.
    """
    if is_custom_kind(kind_name):
        return CustomSubjectSpec(
            class_path=kind_name,
            description=f"of the kind {kind_name}",
            settings_model=None,
            responses=frozenset(ResponseType),
        )
    if kind_name not in SUBJECT_SPECS:
        raise InputError(f'no kind named "{kind_name}". {suggest_name(kind_name, SUBJECT_SPECS)}')
    return SUBJECT_SPECS[kind_name]


def load_subject_spec(kind_name: str, protocol_directory: Path) -> SubjectSpec:
    """Return a spec that has a settings model, importing the class of a `module:Class` kind."""
    spec = get_subject_spec(kind_name)
    if spec.settings_model is not None:
        return spec
    return replace(spec, settings_model=load_subject_class(kind_name, protocol_directory).Settings)


def load_subject_class(kind_name: str, protocol_directory: Path) -> type[Subject]:
    """Import a subject's class. A `module:Class` is searched for in `protocol_directory`, then on `sys.path`."""
    if not is_custom_kind(kind_name):
        return resolve_name(get_subject_spec(kind_name).class_path)
    if str(protocol_directory) not in sys.path:
        sys.path.insert(0, str(protocol_directory))
    try:
        subject_class = resolve_name(kind_name)
    except Exception as error:  # importing runs the user's code, which may raise anything
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"cannot import {kind_name} from {protocol_directory}: {cause}.") from error
    if not (isinstance(subject_class, type) and issubclass(subject_class, Subject)):
        raise InputError(f"{kind_name} is not a subclass of wuglab.subjects.Subject. Derive it from that class.")
    return subject_class
