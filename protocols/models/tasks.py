"""The part of a task that the loader and the report use. `wuglab.engine.tasks.task.Task` adds the part that runs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any

from wuglab.common.registry import Registry
from wuglab.protocols.models.conditions import Condition
from wuglab.protocols.models.phases import Phase
from wuglab.protocols.models.stored_phases import TASK_GROUP, PhaseModelProvider


@dataclass(frozen=True)
class MethodDescription:
    """The text that the methods section of a report uses for one phase."""

    procedure: str
    """Completes "In the task X, ...", such as "the subject rated each word"."""
    material: str
    """Completes "The phase P used ...", such as "the words in nouns"."""
    details: Sequence[str] = ()
    """Further sentences about the phase."""
    apparatus: Sequence[str] = ()
    """Sentences that apply to every phase of the task in the condition. Each is printed once."""
    progress_unit: str = "learning trials"
    """The unit in which the interval between probes is counted."""


class TaskSpec[PhaseT: Phase](PhaseModelProvider[PhaseT], ABC):
    """The settings and methods text of a task. Using it must import neither torch nor OpenGL."""

    @abstractmethod
    def describe_method(self, phase: PhaseT, condition: Condition) -> MethodDescription:
        """Return the methods text of `phase` as it is given in `condition`."""

    def describe_materials(self, condition: Condition, log: Connection) -> list[str]:
        """Return sentences on the task's materials in `condition`, which may draw on the run's read-only `log`."""
        return []


TASK_SPECS: Registry[TaskSpec[Any]] = Registry(TASK_GROUP, TaskSpec)


def list_task_names_by_phase_model() -> dict[type[Phase], list[str]]:
    """Return the phase model of every installed task, with the names of the tasks that use it."""
    task_names: dict[type[Phase], list[str]] = {}
    for name, task in TASK_SPECS.items():
        task_names.setdefault(task.phase_model, []).append(name)
    return task_names
