"""Segments: consecutive rows of one subject and the checkpoint after them, in one file.

Workers write segments to the spool directory. The writer ingests each and keeps the latest as the checkpoint.
The file is a zip of numpy arrays and one JSON text, so opening it runs no code.
"""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from wuglab.common.atomic_write import write_atomically
from wuglab.db.checkpoint_migrations import CHECKPOINT_VERSION, Checkpoint, migrate_checkpoint
from wuglab.db.provenance import Provenance
from wuglab.db.reader import LogError

RowBatches = dict[str, list[Any]]
"""For each table, batches of rows: a dictionary of equally long arrays, or a list of dictionaries."""

_ARRAY_KEY = "__array__"
_SPOOL_NAME_PATTERN = re.compile(r"([0-9]+)-([0-9]+)\.npz")


def get_spool_directory(run_directory: Path) -> Path:
    return run_directory / "spool"


def get_checkpoint_path(run_directory: Path, subject: int) -> Path:
    return run_directory / "checkpoints" / f"subject-{subject}.npz"


def get_spool_path(run_directory: Path, subject: int, number: int) -> Path:
    return get_spool_directory(run_directory) / f"{subject}-{number}.npz"


def list_spooled_segments(run_directory: Path, subject: int | str = "*") -> list[tuple[int, int, Path]]:
    """Return the sorted (subject, number, path) of each segment in the spool."""
    # Other names, such as a file synchroniser's "1-4 (conflicted copy).npz", are not segments.
    matches = {
        path: _SPOOL_NAME_PATTERN.fullmatch(path.name)
        for path in get_spool_directory(run_directory).glob(f"{subject}-*.npz")
    }
    return sorted((int(match[1]), int(match[2]), path) for path, match in matches.items() if match)


def write_segment(
    run_directory: Path,
    subject: int,
    number: int,
    rows: RowBatches,
    state: dict[str, Any],
    finished: bool,
    provenance: Provenance | None = None,
) -> None:
    """Write a segment to the spool atomically.

    Args:
        run_directory: The directory of the run.
        subject: The subject's number.
        number: The segment's number, from 1.
        rows: The rows logged since the previous segment.
        state: The checkpoint: JSON values and numpy arrays.
        finished: Whether this is the subject's last segment.
        provenance: Identifies the run and the previous segment.
    """
    arrays: dict[str, Any] = {}

    def encode_numpy_value(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise TypeError(f"a state holds numpy arrays and JSON values only, not {type(value).__name__}")
        arrays[str(len(arrays))] = value
        return {_ARRAY_KEY: str(len(arrays) - 1)}

    header = {"provenance": provenance and asdict(provenance)}
    parts = {
        "rows": header | {"rows": rows, "finished": finished},
        "state": header | {"state": state, "number": number, "version": CHECKPOINT_VERSION},
    }
    json_arrays = {
        name: np.frombuffer(json.dumps(part, default=encode_numpy_value).encode(), np.uint8)
        for name, part in parts.items()
    }
    path = get_spool_path(run_directory, subject, number)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, **json_arrays, **arrays)


def read_segment(path: Path, part: str, verify: bool = False) -> dict[str, Any]:
    """Return a segment's `rows` and `finished`, or its `state`, `number` and `version`. Both have `provenance`.

    With `verify`, the CRC of every member of the file is checked, whether or not `part` refers to it.
    """
    with path.open("rb") as stream:
        try:
            with np.load(stream, allow_pickle=False) as file:
                if verify and (member := file.zip.testzip()):
                    raise BadZipFile(f"bad CRC in {member}")
                return json.loads(
                    file[part].tobytes(),
                    object_hook=lambda value: file[value[_ARRAY_KEY]] if _ARRAY_KEY in value else value,
                )
        except MemoryError:
            raise
        except Exception as error:  # zipfile and numpy raise a different type for each damaged header field
            raise LogError(f"{path}: the file is damaged ({error}). Restore it from a copy.") from error


def read_checkpoint(path: Path, verify: bool = False) -> Checkpoint:
    """Return the `state` part of a segment file in the current version. `verify` also checks its `rows` part."""
    if verify:
        read_segment(path, "rows", verify=True)
    return migrate_checkpoint(read_segment(path, "state"), path)


def get_provenance(part: dict[str, Any]) -> Provenance | None:
    """Return the provenance in either part of a segment file, or None for a file written with log format 1."""
    return Provenance(**part["provenance"]) if part.get("provenance") else None


def load_latest_checkpoint(run_directory: Path, subject: int) -> dict[str, Any] | None:
    """Return the checkpoint of a subject's last segment, ingested or not; None if there is no segment."""
    spooled_paths = [path for *_, path in list_spooled_segments(run_directory, subject)]
    for path in [*spooled_paths[-1:], get_checkpoint_path(run_directory, subject)]:
        try:
            return read_checkpoint(path)
        except FileNotFoundError:
            continue
    return None
