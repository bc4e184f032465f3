"""Rebuilds a logged trial's room, or a trained subject, from a run directory."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from wuglab.common.errors import InputError
from wuglab.db.reader import fetch_records, find_log_path, open_database
from wuglab.engine.design.stimulus_files import StoredResources
from wuglab.engine.execution.job import load_subject_state
from wuglab.engine.rollout.batched_environment import BatchedEnvironment
from wuglab.engine.rollout.stepped_environment import create_environment
from wuglab.engine.tasks.room.logged_trials import load_logged_trials
from wuglab.engine.validation.preview import get_subject_resolution
from wuglab.protocols.models.room_phases import RoomPhase
from wuglab.stimuli.room.movement import MOVES
from wuglab.subjects.base import Settings, Subject
from wuglab.subjects.registry import SUBJECT_SPECS, load_subject_class


@dataclass(frozen=True)
class ReplayFrame:
    pixels: np.ndarray
    """(resolution, resolution, 3) uint8."""
    instruction: str
    move_name: str | None
    """The move or label with which the subject responded; None after the last."""


@dataclass(frozen=True)
class TrialReplay:
    environment: BatchedEnvironment
    """One room, at the start of the trial."""
    trial: dict[str, Any]
    """The trial's row in the view `trials`."""

    def render_frames(self) -> list[np.ndarray]:
        """Replay the moves. Return a (resolution, resolution, 3) uint8 frame before each one and after the last."""
        return [frame.pixels for frame in self.iterate_frames()]

    def iterate_frames(self) -> Iterator[ReplayFrame]:
        """Replay the moves, and yield the observation before each one and after the last."""
        environment = self.environment
        rng = np.random.default_rng(0)
        instruction = ""
        for character in self.trial["moves"]:
            move = ord(character) - ord("0")
            view = environment.get_view(rng)
            instruction = environment.instructions[view.instruction[0]]
            kind, labels = environment.formats[0 if view.format is None else view.format[0]]
            move_name = "no response" if kind == "none" else (labels or MOVES)[move]
            yield ReplayFrame(view.frames[0], instruction, move_name)
            environment.step(np.array([move]))
        yield ReplayFrame(environment.render_frames(environment.room_states)[0], instruction, None)


@dataclass(frozen=True)
class _LoggedSubject:
    subject_kind: str
    condition_name: str
    settings: dict[str, Any]
    seed: int


def _load_logged_subject(run_directory: Path, subject: int) -> _LoggedSubject:
    with open_database(run_directory) as connection:
        rows = fetch_records(connection, "SELECT * FROM subjects WHERE subject = ?", subject)
    if not rows:
        raise InputError(
            f"{run_directory}: there is no subject {subject}. `wuglab status {run_directory}` lists the subjects."
        )
    row = rows[0]
    return _LoggedSubject(row["kind"], row["condition"], json.loads(row["settings"]), row["seed"])


def load_replay(
    run_directory: Path, subject: int, trial: int | None, resolution: int | None = None, instruction: str | None = None
) -> TrialReplay:
    """Rebuild a logged room trial.

    Args:
        run_directory: The run.
        subject: The subject's number.
        trial: The trial's number, from 1; None selects the last.
        resolution: The side of a frame in pixels; by default the subject's.
        instruction: Replaces the logged instruction.
    """
    resources = StoredResources(run_directory)
    logged_subject = _load_logged_subject(run_directory, subject)
    with open_database(run_directory) as connection:
        count_query = "SELECT coalesce(max(trial), 0) FROM trial_log WHERE subject = ?"
        trial_count: int = connection.execute(count_query, (subject,)).fetchone()[0]
        if trial is None:
            trial = trial_count
        if not 1 <= trial <= trial_count:
            raise InputError(
                f"{run_directory}: subject {subject} has {trial_count:,} trials in the room, numbered from 1; "
                f"there is no trial {trial}."
            )
        (trial_row,) = fetch_records(connection, "SELECT * FROM trials WHERE subject = ? AND trial = ?", subject, trial)
        source = load_logged_trials(connection, resources.catalogue, subject, "t.trial = ?", trial)
    if instruction is not None:
        item = source.items[0]
        steps = tuple(replace(step, instruction=instruction) if step.is_main else step for step in item.steps)
        source.items = [replace(item, instruction=instruction, steps=steps)]
    conditions = resources.study.conditions
    condition = next(condition for condition in conditions if condition.name == logged_subject.condition_name)
    stages = condition.timeline.list_stages(include_probes=True)
    phases = [stage.phase for stage in stages if isinstance(stage.phase, RoomPhase)]
    phase = next(phase for phase in phases if (phase.name, phase.task) == (trial_row["phase"], trial_row["task"]))
    resolution = resolution or get_subject_resolution(logged_subject.subject_kind, logged_subject.settings)
    render_function = resources.get_render_function(phase, resolution)
    environment = create_environment(source, phase, condition.world, 1, render_function)
    environment.start_trials()
    return TrialReplay(environment, trial_row)


def load_trained_subject(run_directory: Path, subject: int, subject_class: type[Subject] | None = None) -> Subject:
    """Restore a subject from its final checkpoint. A registered kind is restored on the CPU.

    Args:
        run_directory: The run.
        subject: The subject's number.
        subject_class: Required for an unregistered kind, because a module named in a log is never imported.
    """
    logged_subject = _load_logged_subject(run_directory, subject)
    is_registered = logged_subject.subject_kind in SUBJECT_SPECS
    if subject_class is None:
        if not is_registered:
            raise InputError(
                f"{run_directory}: subject {subject} is a {logged_subject.subject_kind}, and opening a run imports "
                "nothing. Pass its class as kind."
            )
        subject_class = load_subject_class(logged_subject.subject_kind, run_directory)
    settings = logged_subject.settings
    settings_model = subject_class.Settings
    if is_registered:
        spec = SUBJECT_SPECS[logged_subject.subject_kind]
        settings = spec.get_cpu_settings(settings)
        if settings_model is Settings:  # a plug-in may declare its settings in its spec alone
            settings_model = spec.settings_model or settings_model
    trained_subject = subject_class(settings_model.model_validate(settings), logged_subject.seed)
    trained_subject.restore(load_subject_state(find_log_path(run_directory).parent, subject))
    return trained_subject
