"""Validates a study without running a subject, and reports every error that a run would raise."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import inf
from typing import Any

from wuglab.common.errors import InputError
from wuglab.common.tables import describe_cell_origin
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.design.subject_assignment import SubjectAssignment, assign_subjects
from wuglab.engine.tasks.task import TASKS, StageContext, StageSummary, Task
from wuglab.engine.validation.enrolment import validate_enrolment
from wuglab.engine.validation.item_inventory import create_inventory, find_unknown_settings
from wuglab.engine.validation.links import find_link_errors
from wuglab.engine.validation.subject_compatibility import validate_stage_for_subject, validate_task_support
from wuglab.protocols import Condition, Stage, StageGroup, Study, load_study
from wuglab.protocols.analysis_validation import find_analysis_errors
from wuglab.protocols.loading.document import ErrorCollector
from wuglab.protocols.loading.loader import PartialProtocolError, ProtocolSource
from wuglab.protocols.models.room_phases import RoomPhase
from wuglab.stimuli.rendering.flat_renderer import MAX_FLAT_PICTURE_COUNT
from wuglab.stimuli.rendering.image_decoder import decode_image, verify_image
from wuglab.stimuli.rendering.image_loader import MAX_PICTURE_COUNT
from wuglab.stimuli.shapes import read_mesh

_MAX_FILE_ERROR_COUNT = 20
_DRY_RUN_BUDGET = 60  # stages; replicates after the first are validated while the total stays below this


@dataclass(frozen=True)
class DryRunResult:
    """One validated stage of one condition, for its first replicate."""

    task: Task[Any, Any]
    context: StageContext[Any]
    summary: StageSummary
    max_repetitions: float
    """The maximum number of blocks of the stage for one subject, which exceeds 1 for a probe."""

    @property
    def condition(self) -> Condition:
        return self.context.condition

    @property
    def stage(self) -> Stage:
        return self.context.stage


@dataclass(frozen=True)
class ValidatedStudy:
    """A study that can be run, with its subjects and the result of validating each stage."""

    resources: StudyResources
    assignments: list[SubjectAssignment]
    dry_runs: list[DryRunResult]

    def get_first_assignment(self, condition_name: str) -> SubjectAssignment:
        """Return the first subject of the condition named `condition_name`."""
        return next(assignment for assignment in self.assignments if assignment.condition == condition_name)


def load_and_validate_study(protocol: ProtocolSource, **load_options: Any) -> ValidatedStudy:
    """Load `protocol` with the `load_options` of `load_study`, and validate it.

    Raises:
        InputError: Lists the errors of loading and those of the parts that did load, in line order.
    """
    try:
        return validate_study(load_study(protocol, **load_options))
    except PartialProtocolError as load_error:
        errors = ErrorCollector()
        errors.add_error(load_error)
        with errors.collect_errors():
            validate_study(load_error.partial_study, load_error.has_all_phases)
        raise errors.combine_errors() from None


def validate_study(study: Study, has_all_phases: bool = True) -> ValidatedStudy:
    """Validate `study`. If `has_all_phases` is false, checks that a missing phase would fail are skipped.

    Raises:
        InputError: Has one line for each error.
    """
    resources = StudyResources(study)
    _check_picture_count(resources)
    errors = ErrorCollector()
    assignments: list[SubjectAssignment] = []
    with errors.collect_errors():
        assignments = assign_subjects(study)
    stage_count = sum(len(condition.timeline.list_stages(include_probes=True)) for condition in study.conditions)
    max_replicate_count = max(1, _DRY_RUN_BUDGET // max(1, stage_count))
    dry_runs: list[DryRunResult] = []
    for condition in study.conditions:
        if has_all_phases and not condition.timeline.list_stages():
            message = f'every phase is skipped in "{condition.name}". Keep one.'
            errors.add_error(study.document.create_error(("phases",), message))
        dry_runs += _validate_replicates(resources, condition, max_replicate_count, errors)
        if not has_all_phases:
            continue
        for error in find_link_errors(study, condition):
            errors.add_error(error)
        if condition.subjects.enrol and not errors.messages:
            enrolled = [assignment for assignment in assignments if assignment.condition == condition.name]
            with errors.collect_errors():
                validate_enrolment(resources, condition, enrolled)
    for error in islice(_find_stimulus_file_errors(resources), _MAX_FILE_ERROR_COUNT):
        errors.add_error(error)
    if has_all_phases:
        for path, message in find_analysis_errors(study.protocol, study.conditions, create_inventory(resources)):
            errors.add_error(study.document.create_error(path, message))
    for error in find_unknown_settings(study, assignments):
        errors.add_error(error)
    errors.raise_if_any()
    return ValidatedStudy(resources, assignments, dry_runs)


def _validate_replicates(
    resources: StudyResources, condition: Condition, max_replicate_count: int, errors: ErrorCollector
) -> list[DryRunResult]:
    """Validate replicates of `condition` until `errors` is not empty, and return the results of the first."""
    dry_runs = list(_validate_stages(resources, condition, condition.timeline, 0, 1, errors))
    for replicate in range(1, min(condition.subjects.per_condition, max_replicate_count)):
        if errors.messages:
            break
        list(_validate_stages(resources, condition, condition.timeline, replicate, 1, errors))
    return dry_runs


def _validate_stages(
    resources: StudyResources,
    condition: Condition,
    group: StageGroup,
    replicate: int,
    max_repetitions: float,
    errors: ErrorCollector,
) -> Iterator[DryRunResult]:
    for stage in group.list_stages():
        phase = stage.phase
        task = TASKS[phase.task]
        max_trial_count = inf
        with errors.collect_errors():
            validate_task_support(resources.document, condition, stage)
            set_resolver = resources.create_set_resolver(condition, stage, replicate)
            context = StageContext(resources, condition, stage, phase, set_resolver)
            summary = task.validate(context)
            max_trial_count = summary.max_trial_count
            validate_stage_for_subject(context, summary)
            yield DryRunResult(task, context, summary, max_repetitions)
        if phase.until and phase.until.at_most.steps:
            # Every trial takes at least one step.
            max_trial_count = min(max_trial_count, phase.until.at_most.steps)
        for probe, probe_group in zip(phase.probes, stage.probes):
            probe_count = 1 + max_trial_count // probe.every
            yield from _validate_stages(resources, condition, probe_group, replicate, probe_count, errors)


def _check_picture_count(resources: StudyResources) -> None:
    """The room's renderer holds every picture in memory, and the flat one decodes each on demand."""
    picture_count = len(resources.catalogue.cards) + len(resources.catalogue.textures)
    uses_room = any(isinstance(stage.phase, RoomPhase) and not stage.phase.is_flat for stage in resources.stages)
    if picture_count > (MAX_PICTURE_COUNT if uses_room else MAX_FLAT_PICTURE_COUNT):
        raise resources.document.create_error(
            ("sets",) if resources.catalogue.table_cards else ("stimuli",),
            f"a study may have {MAX_PICTURE_COUNT:,} pictures at most, or {MAX_FLAT_PICTURE_COUNT:,} if every phase "
            f"has display: flat. This one has {picture_count:,}.",
        )


def _find_stimulus_file_errors(resources: StudyResources) -> Iterator[InputError]:
    catalogue = resources.catalogue
    file_groups = [
        ("shapes", catalogue.cards, verify_image if resources.directory_pictures else decode_image),
        ("patterns", catalogue.textures, decode_image),
        ("shapes", catalogue.meshes, read_mesh),
    ]
    for section, paths, read_file in file_groups:
        for name, path in paths.items():
            try:
                read_file(path)
            except InputError as error:
                location = ("sets",) if name in catalogue.table_cards else ("stimuli", section, name)
                yield resources.document.create_error(location, f"{error}{describe_cell_origin(name)}")
