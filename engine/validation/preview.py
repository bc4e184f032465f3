"""Collects sample trials from the tasks of a study."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wuglab.engine.design.seeding import create_rng
from wuglab.engine.tasks.task import PreviewRequest, TrialStrip
from wuglab.engine.validation.validator import ValidatedStudy
from wuglab.subjects.registry import get_subject_spec


def get_subject_resolution(subject_kind: str, settings: Mapping[str, Any]) -> int:
    """Return the side in pixels of the frames that a subject with these `settings` receives."""
    return get_subject_spec(subject_kind).get_resolution(settings)


@dataclass(frozen=True)
class PreviewTrial:
    """A `PreviewSample`, with the condition and phase that it comes from."""

    condition: str
    phase: str
    trial_type: str
    instruction: str
    option_names: Sequence[str]
    """From left to right."""
    frame: np.ndarray
    """uint8 RGB, of shape (height, width, 3)."""


def render_preview_trials(study: ValidatedStudy, sample_count: int, for_log: bool = False) -> Iterator[PreviewTrial]:
    """Yield `sample_count` samples of each trial type in each condition, from the first phase that has the type.

    With `for_log`, tasks whose frames the log does not store are omitted.
    """
    shown_types: dict[str, set[str]] = defaultdict(set)
    for dry_run in study.dry_runs:
        if for_log and not dry_run.task.stores_preview:
            continue
        condition_name = dry_run.condition.name
        request = _create_request(study, condition_name, sample_count, frozenset(shown_types[condition_name]))
        for sample in dry_run.task.render_preview(dry_run.context, dry_run.summary, request):
            shown_types[condition_name].add(sample.trial_type)
            yield PreviewTrial(condition_name, dry_run.stage.phase.name, **vars(sample))


def render_trial_strips(study: ValidatedStudy) -> dict[str, TrialStrip]:
    """Return one strip for each task that has trials of several observations, by the name of its first such phase."""
    strips: dict[str, TrialStrip] = {}
    shown_tasks: set[str] = set()
    for dry_run in study.dry_runs:
        phase = dry_run.stage.phase
        if phase.task in shown_tasks:
            continue
        request = _create_request(study, dry_run.condition.name, 1, frozenset())
        if strip := dry_run.task.render_strip(dry_run.context, dry_run.summary, request):
            strips[phase.name] = strip
            shown_tasks.add(phase.task)
    return strips


def _create_request(
    study: ValidatedStudy, condition_name: str, sample_count: int, skipped_types: frozenset[str]
) -> PreviewRequest:
    assignment = study.get_first_assignment(condition_name)
    return PreviewRequest(
        sample_count=sample_count,
        skipped_types=skipped_types,
        resolution=get_subject_resolution(assignment.kind, assignment.settings),
        subject_settings=assignment.settings,
        rng=create_rng(study.resources.seed, "samples", condition_name),
    )
