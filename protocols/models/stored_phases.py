"""Reads a stored phase into the phase model of its task."""

from typing import Any

from pydantic import ConfigDict

from wuglab.common.registry import Registry
from wuglab.protocols.models.phases import DEFAULT_TASK, Phase

TASK_GROUP = "wuglab.tasks"


class PhaseModelProvider[PhaseT: Phase]:
    """The part of a task that a `Stage` depends on."""

    phase_model: type[PhaseT]
    """The model of the keys of a phase with this task."""


_PROVIDERS: Registry[PhaseModelProvider[Any]] = Registry(TASK_GROUP, PhaseModelProvider)


class UninstalledTaskPhase(Phase):
    """A stored phase whose task is no longer installed. Its task-specific keys are kept without validation."""

    model_config = ConfigDict(extra="allow")
    supports_stopping_rule = True


def parse_stored_phase(value: Any) -> Any:
    """Convert a phase that was read from a log to the phase model of its task. Other values are returned as given."""
    if not isinstance(value, dict):
        return value
    task_name = value.get("task", DEFAULT_TASK)
    model = _PROVIDERS[task_name].phase_model if task_name in _PROVIDERS else UninstalledTaskPhase
    return model.model_validate(value)
