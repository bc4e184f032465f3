"""Resolves a set's `directory` that lies in the user's data directory."""

import os
from pathlib import Path

from wuglab.protocols.loading.document import Document

_VARIABLE = "WUGLAB_DATA"


def resolve_data_directories(document: Document) -> None:
    """Replace a leading `WUGLAB_DATA/` in each `sets.*.directory` of `document.data` by that environment variable."""
    sets = document.data.get("sets")
    for name, spec in sets.items() if isinstance(sets, dict) else ():
        directory = spec.get("directory") if isinstance(spec, dict) else None
        if not isinstance(directory, str) or not directory.startswith(f"{_VARIABLE}/"):
            continue
        relative_path = directory.removeprefix(f"{_VARIABLE}/")
        data_directory = os.environ.get(_VARIABLE)
        if not data_directory or not Path(data_directory, relative_path).is_dir():
            cause = f"{data_directory} has no {relative_path}" if data_directory else f"{_VARIABLE} is not set"
            remedy = f"Set the environment variable {_VARIABLE} to a directory that holds {relative_path}."
            raise document.create_error(("sets", name, "directory"), f"{cause}. {remedy}")
        spec["directory"] = str(Path(data_directory, relative_path).absolute())
