"""Converts a pydantic validation error to a message with its cause and remedy."""

from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from wuglab.common.errors import suggest_name
from wuglab.protocols.models.analysis import MeasureEntry
from wuglab.protocols.models.base import KeyPath
from wuglab.protocols.models.cohort import Subjects
from wuglab.protocols.models.measure_registry import build_entry_model

_MAX_LISTED_KEY_COUNT = 12


def _find_nested_models(annotation: Any) -> list[type[BaseModel]]:
    if annotation is MeasureEntry:
        return [build_entry_model()]
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _find_nested_models(argument)]


def _list_valid_keys(model: type[BaseModel], location: KeyPath) -> list[str]:
    """Return the YAML keys that are valid at `location` inside `model`."""
    models = [model]
    for key in location:
        fields = [
            field for model in models for name, field in model.model_fields.items() if key == (field.alias or name)
        ]
        models = [model for field in fields for model in _find_nested_models(field.annotation)] or models
    return [field.alias or name for model in models for name, field in model.model_fields.items()]


def explain_validation_error(model: type[BaseModel], error: ErrorDetails, path: KeyPath) -> str:
    """Return the cause and remedy of `error`, which validating `model` at `path` in the protocol produced."""
    value = error["input"]
    location = error["loc"]
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            return _explain_unknown_key(model, error, path)
        case "missing" if isinstance(location[-1], int):
            return f"the list has too few values ({len(value)}). Add the remaining values."
        case "missing":
            return f'"{location[-1]}" is missing. Add it.'
        case "too_short":
            return "it is empty. Give it at least one entry."
        case "value_error":
            return f"{str(context['error']).rstrip('.')}."
        case "literal_error" if isinstance(value, str):
            allowed_values = context["expected"].split("'")[1::2]
            return f'"{value}" is not allowed. {suggest_name(value, allowed_values)}'
        case _:
            return _explain_invalid_value(model, error)


def _explain_unknown_key(model: type[BaseModel], error: ErrorDetails, path: KeyPath) -> str:
    key = str(error["loc"][-1])
    parent_location = error["loc"][:-1]
    if error["input"] is None and key.isdigit():
        return "inside { } a comma ends a value. Write numbers as 1000 or 0.5."
    if error["input"] is None and ":" in key:
        return f'a colon needs a space after it. Write "{key.replace(":", ": ", 1)}".'
    valid_keys = _list_valid_keys(model, parent_location)
    if (*path, *parent_location) == ("subjects",):
        # The settings of a subject kind share their mapping with the keys that are common to all kinds.
        valid_keys += Subjects.model_fields
    return f'unknown key "{key}". {suggest_name(key, valid_keys)}'


def _explain_invalid_value(model: type[BaseModel], error: ErrorDetails) -> str:
    value = error["input"]
    if error["type"] in ("model_type", "dict_type"):
        expectation = "expected keys and values"
    else:
        expectation = error["msg"].split(", unable")[0].replace("Input should be", "expected")
    message = f"{expectation}; found {_describe_value(value)}."
    if error["type"] == "string_type" and isinstance(value, dict) and list(value.values()) == [None]:
        # YAML parses an unquoted `{s}` as the mapping `{s: null}`.
        return f'{message} Put it in quotes: "{{{next(iter(value))}}}".'
    if error["type"] == "model_type":
        keys = _list_valid_keys(model, error["loc"])
        ending = ", ..." if len(keys) > _MAX_LISTED_KEY_COUNT else "."
        return f"{message} Write {{key: value}} with any of: {', '.join(keys[:_MAX_LISTED_KEY_COUNT])}{ending}"
    return message


def _describe_value(value: Any) -> str:
    match value:
        case None:
            return "nothing"
        case str():
            return f'"{value}"'
        case dict():
            return "a mapping"
        case list():
            return "a list"
        case _:
            return str(value)
