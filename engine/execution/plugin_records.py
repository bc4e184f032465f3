"""What a log records about the tasks, subjects and measures that its study uses."""

from collections.abc import Sequence
from typing import Any, TypedDict

from wuglab.common.registry import Registry
from wuglab.db.task_schema import TaskSchema
from wuglab.engine.tasks.task import TASKS
from wuglab.protocols import Study
from wuglab.protocols.models.measure_registry import MEASURE_SPECS
from wuglab.subjects.registry import SUBJECT_SPECS


class PluginRecord(TypedDict):
    """One entry of the log's `plugins` metadata."""

    group: str
    name: str
    distribution: str
    version: str


def list_plugin_records(study: Study, logged_records: Sequence[PluginRecord] = ()) -> list[PluginRecord]:
    """Return `logged_records`, followed by a record of each entry point that `study` uses and that they lack.

    A run that is resumed after an upgrade therefore records both versions.
    """
    names_by_registry: list[tuple[Registry[Any], set[str]]] = [
        (TASKS, set(_list_task_names(study))),
        (SUBJECT_SPECS, {condition.subjects.kind for condition in study.conditions}),
        (MEASURE_SPECS, {entry.kind for entry in study.protocol.analysis.values()}),
    ]
    records = list(logged_records)
    for registry, names in names_by_registry:
        for name in sorted(names.intersection(registry)):
            provider = registry.get_provider(name)
            record = PluginRecord(
                group=registry.group, name=name, distribution=provider.distribution, version=provider.version
            )
            if record not in records:
                records.append(record)
    return records


def list_task_schemas(study: Study) -> list[TaskSchema]:
    """Return the tables and views that the tasks of `study` add to its log."""
    return [TASKS[name].get_schema() for name in _list_task_names(study)]


def list_trial_tasks(study: Study) -> list[str]:
    """Return the names of the tasks of `study` whose blocks write to `trial_log`."""
    return [name for name in _list_task_names(study) if TASKS[name].phase_model.logs_trials]


def _list_task_names(study: Study) -> list[str]:
    stages = [stage for condition in study.conditions for stage in condition.timeline.list_stages(include_probes=True)]
    return sorted({stage.phase.task for stage in stages})
