"""Checks that yokes and enrolments refer to subjects that exist, or that the run will create."""

from collections.abc import Iterator
from pathlib import Path

from wuglab.common.errors import InputError, suggest_name
from wuglab.db.reader import LogError, find_matching_subject, open_database
from wuglab.protocols import Condition, Study
from wuglab.protocols.models.phases import Yoke


def get_yoke_source_conditions(condition: Condition) -> set[str]:
    """Return the names of the conditions in the same run whose trials `condition` replays."""
    yokes = [stage.phase.yoke_source for stage in condition.timeline.list_stages(include_probes=True)]
    return {yoke.condition or condition.name for yoke in yokes if yoke and not yoke.run}


def find_link_errors(study: Study, condition: Condition) -> Iterator[InputError]:
    """Yield an error for each yoke or enrolment of `condition` that has no source."""
    enrol = condition.subjects.enrol
    if enrol and (message := _check_earlier_run(study, condition, enrol.run, enrol.condition)):
        yield study.document.create_error(("subjects", "enrol"), message)
    for stage in condition.timeline.list_stages(include_probes=True):
        yoke = stage.phase.yoke_source
        if yoke is None:
            continue
        if yoke.run:
            message = _check_earlier_run(study, condition, yoke.run, yoke.condition)
        else:
            message = _check_source_condition(study, condition, yoke, yoke.phase or stage.phase.name)
        if message:
            yield study.document.create_error((*stage.path, "yoke"), message)


def _check_source_condition(study: Study, condition: Condition, yoke: Yoke, phase_name: str) -> str | None:
    """Return an error message if `yoke` has no source in the same run."""
    source = next((other for other in study.conditions if other.name == yoke.condition), None)
    if source is None or get_yoke_source_conditions(source):
        unyoked_names = [other.name for other in study.conditions if not get_yoke_source_conditions(other)]
        return f"name a condition that is not yoked. {suggest_name(yoke.condition or '', unyoked_names)}"
    phase_names = [stage.phase.name for stage in source.timeline.list_stages(include_probes=True)]
    if phase_name not in phase_names:
        return f'"{source.name}" has no phase "{phase_name}". {suggest_name(phase_name, phase_names)}'
    if source.subjects.per_condition < condition.subjects.per_condition:
        return f'"{source.name}" has fewer subjects to follow. Give it as many.'
    return None


def _check_earlier_run(study: Study, condition: Condition, run: str, source_condition: str | None) -> str | None:
    """Return an error message if the log in `run` lacks a subject for a replicate of `condition`."""
    try:
        with open_database(study.document.protocol_directory / run) as log:
            for replicate in range(condition.subjects.per_condition):
                find_matching_subject(log, Path(run), source_condition, condition.name, replicate)
    except (InputError, LogError) as error:
        return str(error)
    return None
