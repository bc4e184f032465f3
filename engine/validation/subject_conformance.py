"""Checks on small studies that a subject class is deterministic and resumes exactly."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from wuglab.common.errors import InputError
from wuglab.db import segments
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.driver.session_driver import SessionDriver
from wuglab.engine.rollout.observation import SubjectRequirements
from wuglab.engine.session import Session, SessionContext
from wuglab.engine.tasks.log_buffer import LogBuffer
from wuglab.protocols import resolve_study
from wuglab.protocols.loading.document import Document
from wuglab.protocols.loading.overrides import stringify_scalars
from wuglab.subjects.base import Subject

_NAMING_TRIAL_TYPE = {
    "each": {"s": "shapes"},
    "say": "{s}",
    "options": {"target": {"shape": "$s"}, "foil": {}},
    "correct": "target",
}
_ROOM_PROTOCOL = {
    "trials": {"naming": _NAMING_TRIAL_TYPE},
    "phases": [{"name": task, "task": task, "trials": "naming", "count": 300} for task in ("point", "navigate")],
    "world": {"time_limit": 6},
}
_SPATIAL_PROTOCOL = {
    "spatial": {"templates": "geometric"},
    "sets": {"few": {"from": "phrases", "first": 12}},
    "phases": [
        {"name": "study", "task": "study", "phrases": "few", "until": {"at_most": {"epochs": 6}}},
        {"name": "rate", "task": "rate", "phrases": "few"},
    ],
}
_PROTOCOLS_BY_METHOD = {"respond": _ROOM_PROTOCOL, "rate": _SPATIAL_PROTOCOL}
_MAX_ADVANCE_COUNT = 10_000
_SUBJECT_NUMBER = 1
_SUBJECT_SEED = 1


def check_subject_conformance(subject_class: type[Subject], settings: dict[str, Any]) -> None:
    """Run `subject_class` with `settings` on a study for each response method that it implements.

    Raises:
        InputError: The subject raised an exception, or responded differently in a repeated or resumed run.
    """
    if not (isinstance(subject_class, type) and issubclass(subject_class, Subject)):
        raise InputError(f"{subject_class!r} is not a subclass of wuglab.subjects.Subject. Derive it from that class.")
    class_name = subject_class.__name__
    validated_settings = Document({}, class_name).validate_model(subject_class.Settings, settings)
    create_subject = partial(subject_class, validated_settings, _SUBJECT_SEED)
    protocols = [
        protocol
        for method_name, protocol in _PROTOCOLS_BY_METHOD.items()
        if getattr(subject_class, method_name) is not getattr(Subject, method_name)
    ]
    if not protocols:
        raise InputError(f"{class_name} implements neither respond nor rate. Implement one of them.")
    for protocol in protocols:
        resources = StudyResources(resolve_study(Document(stringify_scalars(protocol | {"name": "trial run"}))))
        with _wrap_subject_errors(class_name, "a trial run"):
            expected_responses = _collect_responses(resources, create_subject, is_interrupted=False)
            repeated_responses = _collect_responses(resources, create_subject, is_interrupted=False)
        if repeated_responses != expected_responses:
            raise InputError(
                f"{class_name}: one seed gave two different runs. Sample only from view.rng and from the seed."
            )
        with _wrap_subject_errors(class_name, "saving and restoring"):
            resumed_responses = _collect_responses(resources, create_subject, is_interrupted=True)
        if resumed_responses != expected_responses:
            raise InputError(
                f"{class_name}: it responds differently once restored. Return all its mutable state from state()."
            )


@contextmanager
def _wrap_subject_errors(class_name: str, activity: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # user code may raise any exception
        raise InputError(f"{class_name}: in {activity}: {type(error).__name__}: {error}") from error


def _collect_responses(
    resources: StudyResources, create_subject: Callable[[], Subject], is_interrupted: bool
) -> list[Any]:
    """Run the study and return the logged moves and ratings.

    If `is_interrupted`, the session is saved and resumed with a new subject, at increasing intervals.
    """
    condition = resources.study.conditions[0]
    log_buffer = LogBuffer(_SUBJECT_NUMBER)
    subject = create_subject()
    with TemporaryDirectory() as directory_name:
        run_directory = Path(directory_name)
        segments.get_spool_directory(run_directory).mkdir()
        requirements = SubjectRequirements.from_subject(subject)
        context = SessionContext(resources, condition, 0, log_buffer, run_directory, requirements)
        driver = SessionDriver(Session(context, condition.timeline), subject)
        for advance_count in range(1, _MAX_ADVANCE_COUNT):
            driver.advance()
            if driver.session.is_finished:
                break
            if is_interrupted and advance_count.bit_count() <= 2:
                driver.session.flush()
                segments.write_segment(run_directory, _SUBJECT_NUMBER, advance_count, {}, driver.get_state(), False)
                driver.close()
                checkpoint = segments.load_latest_checkpoint(run_directory, _SUBJECT_NUMBER)
                assert checkpoint
                driver = SessionDriver(Session(context, condition.timeline), create_subject())
                driver.restore_state(checkpoint["state"])
    moves = [move for batch in log_buffer.rows.get("trial_log", []) for move in np.asarray(batch["moves"]).tolist()]
    ratings = [row for batch in log_buffer.rows.get("rating_log", []) for row in batch]
    return moves + ratings
