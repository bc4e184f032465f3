"""Chooses and sizes the executor of a run."""

from collections.abc import Mapping
from pathlib import Path

from wuglab.engine.design.subject_assignment import SubjectAssignment
from wuglab.engine.execution import local_executor
from wuglab.engine.execution.executor import Executor
from wuglab.engine.execution.memory import get_default_job_count
from wuglab.engine.execution.run_options import Backend, RunOptions
from wuglab.engine.execution.slurm_options import JobRequirements
from wuglab.subjects.spec import SubjectSpec
lazy from wuglab.engine.execution.slurm_executor import SlurmExecutor


def compute_job_requirements(assignments: list[SubjectAssignment], specs: Mapping[str, SubjectSpec]) -> JobRequirements:
    """Return the most of each resource that any subject needs. `specs` is the result of `load_subject_specs`."""
    subjects = [(specs[assignment.kind], assignment.settings) for assignment in assignments]
    return JobRequirements(
        core_count=max(spec.get_core_count(settings) for spec, settings in subjects),
        gpu_count=max(spec.get_gpu_count(settings) for spec, settings in subjects),
        memory_bytes=max(spec.estimate_memory_bytes(settings) for spec, settings in subjects),
    )


def create_executor(
    run_directory: Path, options: RunOptions, requirements: JobRequirements, subject_count: int
) -> Executor:
    """Return the executor for `options.backend`, for `subject_count` subjects that each have `requirements`."""
    if options.backend is Backend.SLURM:
        max_jobs = options.max_jobs or subject_count
    else:
        max_jobs = options.max_jobs or get_default_job_count(requirements.core_count, requirements.memory_bytes)
    if options.backend is Backend.LOCAL:
        return local_executor.LocalExecutor(max_jobs, options.stall_timeout)
    return SlurmExecutor(run_directory, max_jobs, options.backend, requirements, options.slurm_options)
