"""Initialises a run directory: creates its log, or checks that the log holds the same study and extends it."""

import io
import json
import os
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from PIL import Image

from wuglab.common.atomic_write import TEMPORARY_SUFFIX
from wuglab.common.errors import InputError
from wuglab.db import segments
from wuglab.db.migration import create_database
from wuglab.db.reader import LOG_FILE_NAME, get_metadata, open_database
from wuglab.db.writer import LogWriter
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.design.stimulus_files import STIMULUS_DIRECTORY, create_manifest, find_changed_files, store_files
from wuglab.engine.design.subject_assignment import SubjectAssignment
from wuglab.engine.execution.library_versions import get_library_versions
from wuglab.engine.execution.linked_inputs import find_changed_inputs, identify_linked_inputs
from wuglab.engine.execution.plugin_records import list_plugin_records, list_task_schemas, list_trial_tasks
from wuglab.engine.execution.replacements import IDENTIFIER_FILE_NAME, load_replacements
from wuglab.engine.execution.resumption import recover_segments
from wuglab.engine.execution.subject_code import check_logged_code
from wuglab.engine.validation.preview import render_preview_trials, render_trial_strips
from wuglab.engine.validation.validator import ValidatedStudy
from wuglab.protocols.loading.document import Document
from wuglab.protocols.models.base import KeyPath
from wuglab.stimuli.rendering.gl_context import OpenGLUnavailableError
from wuglab.subjects.registry import is_custom_kind

_RESERVED_NAMES = (
    "spool",
    "checkpoints",
    STIMULUS_DIRECTORY,
    "report.html",
    "results.json",
    "figures",
    "tables",
    IDENTIFIER_FILE_NAME,
)
_MAX_FRAME_COUNT = 60
_FRAMES_PER_TRIAL_TYPE = 2
_MAX_VALUE_LENGTH = 80
_PROTOCOL_DIRECTORY_KEY = "folder"  # as stored in the table `study`
_CHANGE_REMEDY = "Undo that to resume, or choose another --out."

type _TableRows = dict[str, list[dict[str, Any]]]


class _Difference(NamedTuple):
    path: KeyPath
    stored_value: Any
    current_value: Any


def initialise_run_directory(
    validated_study: ValidatedStudy, assignments: list[SubjectAssignment], run_directory: Path
) -> None:
    """Create the log, or add the new subjects among `assignments` to the existing one. The caller holds the lock."""
    if (run_directory / LOG_FILE_NAME).exists():
        _extend_log(validated_study, assignments, run_directory)
    else:
        _check_no_reserved_names(run_directory)
        _create_log(validated_study, assignments, run_directory)
    store_files(validated_study.resources, run_directory)


def initialise_imported_directory(
    validated_study: ValidatedStudy, assignments: list[SubjectAssignment], run_directory: Path, record: dict[str, Any]
) -> None:
    """Create the log of an imported run, with `record` as its `imported` metadata, and with no frames or stimuli."""
    _create_log(validated_study, assignments, run_directory, record)


def _check_no_reserved_names(run_directory: Path) -> None:
    for name in _RESERVED_NAMES:
        if (run_directory / name).exists():
            raise InputError(
                f"{run_directory}: it holds {name} but no {LOG_FILE_NAME}, and nothing is overwritten. "
                "Choose another --out."
            )


def _create_log(
    validated_study: ValidatedStudy,
    assignments: list[SubjectAssignment],
    run_directory: Path,
    import_record: dict[str, Any] | None = None,
) -> None:
    resources = validated_study.resources
    catalogue = resources.catalogue
    metadata = create_manifest(resources) | {
        "run_id": uuid4().hex,
        "linked_inputs": identify_linked_inputs(resources),
        "protocol": resources.document.data,
        "source": resources.document.text,
        _PROTOCOL_DIRECTORY_KEY: os.path.relpath(resources.document.protocol_directory, run_directory.resolve()),
        "size": resources.study.size,
        "versions": get_library_versions(),
        "plugins": list_plugin_records(resources.study),
        "trial_tasks": list_trial_tasks(resources.study),
        "subject_kinds": _describe_subject_kinds(assignments),
        "trial_strips": [] if import_record else _render_strip_records(validated_study),
        "created": _get_timestamp(),
        "extensions": [],
    }
    metadata |= {"imported": import_record} if import_record else {}
    rows = _build_design_rows(resources, metadata, assignments)
    rows["labels"] = [
        {"attribute": attribute, "code": code, "label": label, "category": catalogue.categories.get(label) or None}
        for attribute, names in catalogue.labels.items()
        for code, label in enumerate(names)
    ]
    rows["frames"] = [] if import_record else _render_frame_rows(validated_study)
    create_database(run_directory / LOG_FILE_NAME, rows, list_task_schemas(resources.study))


def _describe_subject_kinds(assignments: list[SubjectAssignment]) -> dict[str, dict[str, str | bool]]:
    """Return what a report needs from each `SubjectSpec`, by kind name, so that it needs only the log."""
    specs = {assignment.kind: assignment.spec for assignment in assignments}
    return {
        name: {"description": spec.description, "is_interactive": spec.is_interactive, "is_frozen": spec.is_frozen}
        for name, spec in specs.items()
    }


def _build_design_rows(
    resources: StudyResources, metadata: dict[str, Any], assignments: list[SubjectAssignment]
) -> _TableRows:
    return {
        "study": [{"key": key, "value": value} for key, value in metadata.items()],
        "conditions": [
            {
                "condition": condition.name,
                "rank": rank,
                "levels": condition.levels,
                "design": condition.model_dump(mode="json", by_alias=True, exclude_unset=True),
            }
            for rank, condition in enumerate(resources.study.conditions)
        ],
        "subject_log": [
            asdict(assignment) | {"status": "waiting", "reason": None, "segments": 0} for assignment in assignments
        ],
    }


def _render_frame_rows(validated_study: ValidatedStudy) -> list[dict[str, Any]]:
    rows = []
    with suppress(OpenGLUnavailableError):  # scripted subjects run without OpenGL, and their report has no frames
        samples = render_preview_trials(validated_study, _FRAMES_PER_TRIAL_TYPE, for_log=True)
        for rank, sample in enumerate(islice(samples, _MAX_FRAME_COUNT)):
            labels = {name: getattr(sample, name) for name in ("condition", "phase", "trial_type", "instruction")}
            rows.append(labels | {"rank": rank, "png": _encode_png(sample.frame)})
    return rows


def _render_strip_records(validated_study: ValidatedStudy) -> list[dict[str, Any]]:
    """Return the metadata `trial_strips`, with each frame as a base64 PNG image."""
    records = []
    with suppress(OpenGLUnavailableError):
        for phase_name, strip in render_trial_strips(validated_study).items():
            frames = [
                {
                    "number": entry.number,
                    "instruction": entry.instruction,
                    "png": b64encode(_encode_png(entry.frame)).decode(),
                }
                for entry in strip.frames
            ]
            records.append({"phase": phase_name, "trial_type": strip.trial_type, "frames": frames})
    return records


def _encode_png(frame: np.ndarray) -> bytes:
    png = io.BytesIO()
    Image.fromarray(frame).save(png, "png")
    return png.getvalue()


def _extend_log(validated_study: ValidatedStudy, assignments: list[SubjectAssignment], run_directory: Path) -> None:
    resources = validated_study.resources
    document = resources.document
    with open_database(run_directory) as log:
        if get_metadata(log, "imported"):
            raise InputError(f"{run_directory}: it holds imported responses, and cannot be run. Choose another --out.")
        stored_protocol = get_metadata(log, "protocol")
        extensions = get_metadata(log, "extensions")
        logged_plugins = get_metadata(log, "plugins") or []
        logged_conditions = dict(log.execute("SELECT subject, condition FROM subject_log"))
        replacements = load_replacements(log)
    for replacement in replacements:
        del logged_conditions[replacement.subject]
    _check_protocol_unchanged(stored_protocol, document, run_directory)
    _check_cohort_preserved(logged_conditions, assignments, document, run_directory)
    recover_segments(assignments + replacements, run_directory)
    linked_inputs = identify_linked_inputs(resources)
    with open_database(run_directory) as log:
        changed_inputs = [*find_changed_files(resources, log), *find_changed_inputs(linked_inputs, log)]
        unstarted = {subject for (subject,) in log.execute("SELECT subject FROM subject_log WHERE segments = 0")}
        has_trials = log.execute("SELECT 1 FROM block_log WHERE trials").fetchone()
        check_logged_code(log, run_directory, document.protocol_directory)
    if changed_inputs and (has_trials or replacements):
        raise InputError(f"{changed_inputs[0]}: it has changed since {run_directory} began. {_CHANGE_REMEDY}")
    if changed_inputs:
        # Labels, sample frames and checkpoints derive from the files, and the log has no trial to lose.
        for subject in logged_conditions:
            segments.get_checkpoint_path(run_directory, subject).unlink(missing_ok=True)
        _create_log(validated_study, assignments, run_directory)
        return

    metadata = create_manifest(resources) | {
        _PROTOCOL_DIRECTORY_KEY: os.path.relpath(document.protocol_directory, run_directory.resolve()),
        "linked_inputs": linked_inputs,
        "plugins": list_plugin_records(resources.study, logged_plugins),
    }
    added = [assignment for assignment in assignments if assignment.subject not in logged_conditions]
    if added:
        extension = {
            "date": _get_timestamp(),
            "from": len(logged_conditions),
            "to": len(assignments),
            "after_report": (run_directory / "results.json").exists(),
        }
        metadata["protocol"] = stored_protocol | {"subjects": document.data["subjects"]}
        metadata["extensions"] = [*extensions, extension]
    # Jobs take their settings from the log. The defaults of a user's class may have been corrected with its code.
    retried = [entry for entry in assignments if entry.subject in unstarted and is_custom_kind(entry.kind)]
    rows = _build_design_rows(resources, metadata, added + retried)
    if not added:
        del rows["conditions"]
    LogWriter(run_directory).upsert_rows({table: [batch] for table, batch in rows.items()})
    for temporary_path in segments.get_spool_directory(run_directory).glob(f"*{TEMPORARY_SUFFIX}"):
        temporary_path.unlink(missing_ok=True)


def _check_protocol_unchanged(stored_protocol: Any, document: Document, run_directory: Path) -> None:
    for path, stored_value, current_value in _find_differences(stored_protocol, document.data, ()):
        if path == ("subjects", "per_condition"):
            continue
        message = (
            f"{run_directory} holds a study in which this is {_format_value(stored_value)}, "
            f"not {_format_value(current_value)}. {_CHANGE_REMEDY}"
        )
        if path[0] in ("analysis", "predictions", "display_names"):
            message += " To analyse it anew, use `report --analysis`."
        raise document.create_error(path, message)


def _check_cohort_preserved(
    logged_conditions: dict[int, str], assignments: list[SubjectAssignment], document: Document, run_directory: Path
) -> None:
    """Raise InputError unless every logged subject is still in the cohort, in the same condition."""
    if logged_conditions.keys() - {assignment.subject for assignment in assignments}:
        message = f"{run_directory} holds {len(logged_conditions)} subjects, and a cohort can only grow."
        raise document.create_error(("subjects", "per_condition"), f"{message} {_CHANGE_REMEDY}")
    for assignment in assignments:
        logged_condition = logged_conditions.get(assignment.subject, assignment.condition)
        if logged_condition != assignment.condition:
            message = (
                f"their order has changed: subject {assignment.subject} of {run_directory} is in condition "
                f'"{logged_condition}", not "{assignment.condition}". {_CHANGE_REMEDY}'
            )
            raise document.create_error(("factors",), message)


def _find_differences(stored: Any, current: Any, path: KeyPath) -> Iterator[_Difference]:
    if isinstance(stored, dict) and isinstance(current, dict):
        for key in stored | current:
            yield from _find_differences(stored.get(key), current.get(key), (*path, key))
    elif isinstance(stored, list) and isinstance(current, list) and len(stored) == len(current):
        for index, (stored_item, current_item) in enumerate(zip(stored, current)):
            yield from _find_differences(stored_item, current_item, (*path, index))
    elif stored != current:
        yield _Difference(path, stored, current)


def _format_value(value: Any) -> str:
    return "left out" if value is None else json.dumps(value, ensure_ascii=False)[:_MAX_VALUE_LENGTH]


def _get_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
