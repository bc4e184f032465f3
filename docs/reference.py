"""Writes reference.md from the models: python docs/reference.py"""

import inspect
import json
import types
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from wuglab.protocols.models.analysis import MeasureEntry
from wuglab.protocols.models.cohort import Subjects, World
from wuglab.protocols.models.measure_registry import build_entry_model
from wuglab.protocols.models.phases import Loop, Phase
from wuglab.protocols.models.protocol import Protocol
from wuglab.protocols.models.sets import SetSpec
from wuglab.protocols.models.spatial import Spatial
from wuglab.protocols.models.tasks import list_task_names_by_phase_model
from wuglab.protocols.models.trials import TrialType
from wuglab.subjects.registry import SUBJECT_SPECS

PAGE_PATH = Path(__file__).with_suffix(".md")
INTRODUCTION = """# Reference

Every key of a protocol. `python docs/reference.py` writes this page from the models. [Subjects](#subjects),
[World](#world) and [Spatial](#spatial) are sections; each entry of `sets` is a [SetSpec](#setspec), of `trials` a
[TrialType](#trialtype), and of `phases` a [Phase](#phase) with the keys of its [task](#tasks) and, optionally, those of
a [Loop](#loop).
"""
TYPE_NAMES = {str: "text", int: "whole number", float: "number", bool: "true or false", Any: "anything"}

type ModelQueue = list[type[BaseModel]]


def format_type(annotation: Any, queue: ModelQueue) -> str:
    """Describe `annotation` in Markdown, and append each model that it links to to `queue`."""
    if annotation is MeasureEntry:
        annotation = build_entry_model()
    origin = get_origin(annotation)
    arguments = [argument for argument in get_args(annotation) if argument is not type(None)]
    if origin is Annotated:
        return format_type(arguments[0], queue)
    if origin is Literal:
        return ", ".join(f"`{value}`" for value in arguments)
    if origin in (Union, types.UnionType):
        return " or ".join(format_type(argument, queue) for argument in arguments)
    if origin is dict:
        return f"mapping of {format_type(arguments[-1], queue)}"
    if origin in (list, tuple):
        return f"list of {format_type(arguments[0], queue)}"
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        if annotation not in queue:
            queue.append(annotation)
        return f"[{annotation.__name__}](#{annotation.__name__.lower()})"
    return TYPE_NAMES[annotation]


def format_default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, "", [], {}):
        return ""
    return f"`{json.dumps(field.default).strip('"')}`"


def format_row(name: str, field: FieldInfo, queue: ModelQueue) -> str:
    description = " ".join((field.description or "").split()).replace("|", "\\|")
    type_text = format_type(field.annotation, queue)
    return f"| `{field.alias or name}` | {type_text} | {format_default(field)} | {description} |"


def format_sections(queue: ModelQueue, heading_prefix: str) -> list[str]:
    """Return the lines of a section for each model in `queue`, which grows as nested models are found."""
    lines = []
    for model in queue:
        model.model_rebuild()
        inherited_keys = Phase.model_fields if issubclass(model, Phase) and model is not Phase else ()
        lines += [f"{heading_prefix} {model.__name__}", "", inspect.getdoc(model) or "", ""]
        lines += ["| key | takes | default | meaning |", "|---|---|---|---|"]
        lines += [
            format_row(key, field, queue) for key, field in model.model_fields.items() if key not in inherited_keys
        ]
        lines.append("")
    return lines


def format_registry_section(title: str, models: dict[str, type[BaseModel]]) -> list[str]:
    """Return the lines of a section that documents the model of each name in `models`."""
    index = "; ".join(f"`{name}` takes {format_type(model, [])}" for name, model in models.items())
    return [f"## {title}", "", f"{index}.", "", *format_sections(list(dict.fromkeys(models.values())), "###")]


def build_page() -> str:
    phase_models = {name: model for model, names in list_task_names_by_phase_model().items() for name in names}
    settings_models = {
        name: spec.settings_model
        for name, spec in SUBJECT_SPECS.items()
        if spec.settings_model and spec.settings_model.model_fields
    }
    lines = [
        INTRODUCTION,
        *format_sections([Protocol, Subjects, World, SetSpec, TrialType, Phase, Loop, Spatial], "##"),
    ]
    lines += format_registry_section("Tasks", phase_models)
    lines += format_registry_section("Settings", settings_models)
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE_PATH.write_text(build_page(), encoding="utf-8")
