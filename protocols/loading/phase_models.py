"""Selects the model of a phase by its task, and rejects keys that belong to another task."""

from typing import Any

from wuglab.common.errors import suggest_name
from wuglab.common.text_formatting import format_list
from wuglab.protocols.loading.document import Document, ErrorCollector
from wuglab.protocols.models.base import KeyPath
from wuglab.protocols.models.phases import DEFAULT_TASK, Phase, Probe
from wuglab.protocols.models.tasks import TASK_SPECS


def select_phase_model(document: Document, data: dict[str, Any], path: KeyPath) -> type[Phase]:
    """Return the phase model of the task that `data`, the phase at `path`, names.

    Raises:
        InputError: The task is not installed, or `data` has a key that only other tasks take.
    """
    task_name = data.get("task", DEFAULT_TASK)
    if not isinstance(task_name, str):
        raise document.create_error((*path, "task"), f"expected one of {format_list(TASK_SPECS, 'or')}.")
    if task_name not in TASK_SPECS:
        message = f'no task named "{task_name}" is installed. {suggest_name(task_name, TASK_SPECS)}'
        raise document.create_error((*path, "task"), message)
    model = TASK_SPECS[task_name].phase_model
    errors = ErrorCollector()
    for key in data:
        if key in model.model_fields:
            continue
        other_tasks = [name for name, task in TASK_SPECS.items() if key in task.phase_model.model_fields]
        if other_tasks:
            remedy = f"Remove it, or set task to {format_list(other_tasks, 'or')}."
            message = f"{key} is not a setting of a {task_name} phase. {remedy}"
            errors.add_error(document.create_error((*path, key), message))
    errors.raise_if_any()
    return model


def validate_probe_keys(document: Document, data: dict[str, Any], path: KeyPath) -> None:
    """Raise an InputError for each key of `data`, the probe at `path`, that a probe of its task does not take."""
    allowed_keys = [*Probe.model_fields, "record", *select_phase_model(document, data, path).probe_keys]
    errors = ErrorCollector()
    for key in data:
        if key not in allowed_keys:
            message = f'unknown key "{key}". {suggest_name(key, allowed_keys)}'
            errors.add_error(document.create_error((*path, key), message))
    errors.raise_if_any()
