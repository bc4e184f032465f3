"""Builds a JSON Schema of the protocol language from the models, for use in editors."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from wuglab.protocols.models.cohort import Subjects, World
from wuglab.protocols.models.measure_registry import build_entry_model
from wuglab.protocols.models.phases import Loop, Phase
from wuglab.protocols.models.protocol import Protocol
from wuglab.protocols.models.sets import SetSpec
from wuglab.protocols.models.spatial import Spatial
from wuglab.protocols.models.tasks import TASK_SPECS, list_task_names_by_phase_model
from wuglab.protocols.models.trials import TrialType

type Schema = dict[str, Any]

_SCALAR = {"type": ["string", "number", "boolean"]}
_VARIABLE = {"type": "string", "pattern": r"^\$"}
_SCALAR_OR_ARRAY = [_SCALAR, {"type": "array"}]
_SHORTHAND_FORMS = {
    "AttributeSpec": _SCALAR_OR_ARRAY,
    "ValueFilter": _SCALAR_OR_ARRAY,
    "SetSpec": [{"type": "array"}],
    "MeasureEntry": [_SCALAR],
}


def build_json_schema(settings_models: Mapping[str, type[BaseModel]]) -> Schema:
    """Return a schema that checks the keys of a protocol. `check` also validates the values.

    Args:
        settings_models: The settings model of each kind of subject.
    """
    models = [Protocol, Subjects, World, Spatial, SetSpec, TrialType, Phase, Loop, build_entry_model()]
    models += [*list_task_names_by_phase_model(), *dict.fromkeys(settings_models.values())]
    _, combined_schema = models_json_schema([(model, "validation") for model in models])
    definitions = combined_schema["$defs"]
    root = definitions.pop("Protocol")
    definitions["MeasureEntry"] = definitions.pop("MeasureKinds")  # the entry as it is written, not as it is parsed
    del definitions["Measure"]
    _merge_phase_definitions(definitions)
    phase_list = {"type": "array", "items": _create_reference("Phase")}
    for parent in root, definitions["Phase"], definitions["Probe"]:
        description = parent["properties"]["phases"].get("description", "")
        parent["properties"]["phases"] = phase_list | {"description": description}
    for model in settings_models.values():
        for name, field in definitions[model.__name__].get("properties", {}).items():
            definitions["Subjects"]["properties"][name] = {"description": field.get("description", "")}
    for section in "subjects", "world", "spatial":
        root["properties"][section] = _create_reference(section.title())
    for section, model_name in ("sets", "SetSpec"), ("trials", "TrialType"):
        root["properties"][section]["additionalProperties"] = _create_reference(model_name)
    relaxed_definitions = {
        name: {"anyOf": [_relax_schema(definition), *_SHORTHAND_FORMS.get(name, [])]}
        for name, definition in definitions.items()
    }
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **_relax_schema(root), "$defs": relaxed_definitions}


def _merge_phase_definitions(definitions: dict[str, Schema]) -> None:
    """Give `Phase` and `Probe` the keys of every task, since `task` may be a variable that an editor cannot resolve."""
    phase = definitions["Phase"]
    probe = definitions["Probe"]
    for model in list_task_names_by_phase_model():
        task_properties = definitions[model.__name__]["properties"]
        _merge_properties(phase, task_properties)
        _merge_properties(probe, {key: task_properties[key] for key in ("record", *model.probe_keys)})
    for definition in phase, probe:
        definition["properties"]["task"] |= {"type": "string", "enum": list(TASK_SPECS)}
        definition["properties"]["task"].pop("anyOf", None)
    phase["properties"] |= definitions["Loop"]["properties"]
    phase["required"] = []  # a group of phases has no name
    probe["additionalProperties"] = False


def _merge_properties(definition: Schema, new_properties: dict[str, Schema]) -> None:
    properties = definition["properties"]
    for key, schema in new_properties.items():
        if properties.setdefault(key, schema) != schema:
            properties[key] = {
                "description": properties[key].get("description", ""),
                "anyOf": [properties[key], schema],
            }


def _create_reference(model_name: str) -> Schema:
    return {"$ref": f"#/$defs/{model_name}"}


def _relax_schema(schema: Any) -> Any:
    """Also accept what the loader converts before validation: YAML scalars, `$variables` and shorthand."""
    if not isinstance(schema, dict):
        return schema
    annotations = {key: schema[key] for key in ("description", "default") if key in schema}
    type_name = schema.get("type")
    if "anyOf" in schema:
        return annotations | {"anyOf": [_relax_schema(alternative) for alternative in schema["anyOf"]]}
    if "properties" in schema:
        properties = {name: _relax_schema(field) for name, field in schema["properties"].items()}
        return schema | {"properties": properties, "patternProperties": {r"^\$": True}}
    if "$ref" in schema:
        return annotations | {"anyOf": [schema, _VARIABLE, {"type": "null"}]}
    if "enum" in schema:
        return annotations | {"anyOf": [schema, _VARIABLE]}
    if type_name == "array":
        item = _relax_schema(schema.get("items", True))
        return annotations | {"anyOf": [{"type": "array", "items": item}, item]}
    if type_name == "object":
        mapping = {"type": "object", "additionalProperties": _relax_schema(schema.get("additionalProperties", True))}
        return annotations | {"anyOf": [mapping, {"type": ["array", "null"]}, _SCALAR]}
    if type_name in ("string", "integer", "number", "boolean"):
        return annotations | _SCALAR
    return annotations | {"type": type_name} if type_name else annotations
