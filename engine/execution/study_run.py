"""Starts or resumes the run of a validated study."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

from wuglab.common.errors import InputError
from wuglab.db.reader import LOG_FILE_NAME, get_metadata, open_database
from wuglab.engine.design.subject_assignment import assign_subjects, load_subject_specs
from wuglab.engine.execution.executor_factory import compute_job_requirements, create_executor
from wuglab.engine.execution.main_class import is_main_kind
from wuglab.engine.execution.participants import find_pilot_directory, select_participant_job
from wuglab.engine.execution.replacements import SERVED_KEY
from wuglab.engine.execution.run_directory import initialise_run_directory
from wuglab.engine.execution.run_lock import lock_run_directory
from wuglab.engine.execution.run_options import Backend, RunOptions
from wuglab.engine.execution.scheduler import RunProgress, Scheduler
from wuglab.engine.validation.validator import ValidatedStudy
lazy from wuglab.stimuli.rendering.gl_context import get_hidden_window


@dataclass(frozen=True)
class RunOutcome:
    run_directory: Path
    """The directory that was written. A pilot's is inside the requested one."""
    expected_subjects: set[int]
    """The subjects that are complete if the call succeeded: the cohort, or the one participant."""


def run_study(
    validated_study: ValidatedStudy,
    run_directory: Path,
    options: RunOptions,
    on_progress: Callable[[RunProgress], None],
) -> RunOutcome:
    """Run the unfinished subjects of a study. A subject's failure is logged, and does not raise.

    Args:
        validated_study: The study to run.
        run_directory: A new directory, or one that holds a run of the same study.
        options: Where and how the subjects run.
        on_progress: Called after every poll of the executor.
    """
    study = validated_study.resources.study
    specs = load_subject_specs(study)
    is_local = options.backend is Backend.LOCAL
    assignments = [
        replace(assignment, settings=specs[assignment.kind].resolve_hardware_settings(assignment.settings, is_local))
        for assignment in assign_subjects(study, specs)
    ]
    is_interactive = any(spec.is_interactive for spec in specs.values())
    _check_interactive_options(options, is_interactive)
    if is_interactive and study.protocol.browser.consent:
        message = "the desktop window cannot ask for consent. Use `wuglab serve`, which also works on this machine."
        raise study.document.create_error(("browser", "consent"), message)
    for kind_name in filter(is_main_kind, specs):
        if options.backend is not Backend.LOCAL:  # submitit would store the pickled class in the run directory
            raise InputError(f"--on {options.backend}: jobs cannot import {kind_name}. Move the class to a module.")
    if is_local and any(
        specs[assignment.kind].needs_offscreen_rendering(assignment.settings) for assignment in assignments
    ):
        get_hidden_window()  # without OpenGL, fail once here and not in every worker
    if options.is_pilot:
        run_directory = find_pilot_directory(run_directory)

    with lock_run_directory(run_directory):
        _check_not_served(run_directory)
        initialise_run_directory(validated_study, assignments, run_directory)
        scheduler = Scheduler(study, assignments, run_directory, options.save_every)
        expected_subjects = {assignment.subject for assignment in assignments}
        if is_interactive:
            job = select_participant_job(scheduler, options.participant)
            scheduler.pending_jobs = {job.subject: job}
            expected_subjects = {job.subject}
            options = replace(options, stall_timeout=inf)
        requirements = compute_job_requirements(assignments, specs)
        scheduler.run_jobs(create_executor(run_directory, options, requirements, len(assignments)), on_progress)
    return RunOutcome(run_directory, expected_subjects)


def _check_not_served(run_directory: Path) -> None:
    if not (run_directory / LOG_FILE_NAME).exists():
        return
    with open_database(run_directory) as log:
        if get_metadata(log, SERVED_KEY):
            raise InputError(
                f"{run_directory} holds participants of `wuglab serve`. Use that, or choose another --out."
            )


def _check_interactive_options(options: RunOptions, is_interactive: bool) -> None:
    if not is_interactive and (options.is_pilot or options.participant is not None):
        raise InputError("--pilot and --participant are for people. Add --subjects human.")
    if is_interactive and options.backend is not Backend.LOCAL:
        raise InputError(f"--on {options.backend}: people take part on this machine. Remove --on.")
