"""The run's copy of a study's pictures, meshes and tables, and the manifest of their checksums in the log."""

import hashlib
import os
import re
import shutil
import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from wuglab.common.errors import InputError
from wuglab.db.reader import LogError, find_log_path, get_metadata, open_database
from wuglab.engine.design.item_sets import SetItem
from wuglab.engine.design.resources import StudyResources
from wuglab.protocols import Study, resolve_study
from wuglab.protocols.loading.document import Document
from wuglab.stimuli.catalogue import Catalogue
from wuglab.stimuli.rendering.image_decoder import has_image_suffix

STIMULUS_DIRECTORY = "stored-stimuli"

# Identifies the protocol's directory in absolute paths without disclosing it. A run that has this key has copies.
_DIRECTORY_CHECKSUM = "directory_checksum"
_SHAPE_LABEL_QUERY = "SELECT label FROM labels WHERE attribute = 'shape' ORDER BY code"


def check_files_unchanged(expected: Mapping[str, str]) -> None:
    """Raise InputError unless each path in `expected` has its checksum. Unmodified files are hashed only once."""
    for path, checksum in expected.items():
        if not _has_checksum(Path(path), checksum):
            raise InputError(f"{path}: it changed during the run. Undo that, and run the same command again.")


def check_no_added_pictures(resources: StudyResources, expected: Mapping[str, str]) -> None:
    """Raise InputError if a directory of pictures holds one whose path is not a key of `expected`."""
    directory = resources.document.protocol_directory
    for path, _ in resources.directory_pictures.values():
        if str(directory / _get_manifest_name(path, directory)) not in expected:
            raise InputError(f"{path}: it was added during the run. Remove it, and run the same command again.")


def create_manifest(resources: StudyResources) -> dict[str, Any]:
    """Return the rows of the `study` table that describe the study's files."""
    directory = resources.document.protocol_directory
    return {
        "files": {_get_manifest_name(path, directory): _hash_file(path) for path in resources.list_files()},
        _DIRECTORY_CHECKSUM: _hash_path(directory),
    }


def find_changed_files(resources: StudyResources, log: sqlite3.Connection) -> list[Path]:
    """Return the study's files whose content differs from the manifest in `log`."""
    directory = resources.document.protocol_directory
    expected = get_metadata(log, "files")
    actual = create_manifest(resources)["files"]
    changed_names = [name for name in actual if name in expected and actual[name] != expected[name]]
    # An absolute path gets another name when the protocol moves, so such files are matched by content.
    if {expected[name] for name in expected.keys() - actual.keys()} - set(actual.values()):
        changed_names += [name for name in actual if name not in expected and actual[name] not in expected.values()]
    # A picture that is added to or removed from a directory changes its set, and the codes of other pictures.
    if resources.directory_pictures:
        logged_labels = {label for (label,) in log.execute(_SHAPE_LABEL_QUERY)}
        changed_names += sorted(logged_labels.symmetric_difference(resources.catalogue.labels["shape"]))
    return [directory / name for name in changed_names]


def store_files(resources: StudyResources, run_directory: Path) -> None:
    """Copy each file in the log's manifest into `run_directory`, unless an intact copy is there."""
    with open_database(run_directory) as log:
        manifest = get_metadata(log, "files")
    root = _get_stored_root(run_directory, manifest)
    for path in resources.list_files():
        name = _get_manifest_name(path, resources.document.protocol_directory)
        destination = _get_stored_path(run_directory, root, name)
        if not _has_checksum(destination, manifest[name]):
            destination.parent.mkdir(parents=True, exist_ok=True)
            destination.unlink(missing_ok=True)
            shutil.copyfile(path, destination)
            if not _has_checksum(destination, manifest[name]):
                raise InputError(
                    f"{path}: it changed while it was copied to {run_directory}. Run the same command again."
                )


def load_stored_study(run_directory: Path) -> Study:
    """Return the study in a run's log. Its paths are untrusted: read files through `StoredResources` only."""
    path = find_log_path(run_directory)
    run_directory = path.resolve().parent
    with open_database(path) as log:
        if get_metadata(log, _DIRECTORY_CHECKSUM):
            directory = _get_stored_root(run_directory, get_metadata(log, "files"))
        else:
            directory = (run_directory / get_metadata(log, "folder")).resolve()
        return resolve_study(Document(get_metadata(log, "protocol"), str(path), directory), get_metadata(log, "size"))


class StoredResources(StudyResources):
    """A stored run's resources. Every file is the run's copy, verified against the manifest.

    A run written in format 1 has no copies, and uses the original of a file only if its checksum is in the manifest.
    """

    def __init__(self, run_directory: Path) -> None:
        super().__init__(load_stored_study(run_directory))
        self._run_directory = find_log_path(run_directory).resolve().parent
        with open_database(run_directory) as log:
            self._manifest: dict[str, str] = get_metadata(log, "files")
            self._directory_checksum: str | None = get_metadata(log, _DIRECTORY_CHECKSUM)

    @cached_property
    def catalogue(self) -> Catalogue:
        catalogue = super().catalogue
        return replace(
            catalogue,
            meshes={name: self._locate_file(path) for name, path in catalogue.meshes.items()},
            cards={name: self._locate_file(path) for name, path in catalogue.cards.items()},
            textures={name: self._locate_file(path) for name, path in catalogue.textures.items()},
        )

    def has_file(self, path: Path) -> bool:
        return _get_manifest_name(path, self.document.protocol_directory) in self._manifest

    def list_table_cards(self) -> list[str]:
        """Return every logged shape, so that a replay reads no table. `catalogue` skips those that it already has."""
        with open_database(self._run_directory) as log:
            return [name for (name,) in log.execute(_SHAPE_LABEL_QUERY)]

    def load_table(self, path: Path, sheet: str | None) -> list[SetItem]:
        return super().load_table(self._locate_file(path), sheet)

    def list_picture_files(self, directory: Path) -> list[str]:
        """Return the pictures that the manifest lists in `directory`."""
        prefix = f"{self._get_stored_name(directory)}/".removeprefix("./")
        names = (name for name in self._manifest if name.startswith(prefix) and has_image_suffix(name))
        return [name.removeprefix(prefix) for name in names]

    def _get_stored_name(self, path: Path) -> str:
        root = self.document.protocol_directory
        if path.is_relative_to(root):
            return _get_manifest_name(path, root)
        directories = (parent for parent in (path, *path.parents) if _hash_path(parent) == self._directory_checksum)
        return _get_manifest_name(path, next(directories, root))

    def _locate_file(self, path: Path) -> Path:
        if self._directory_checksum is None:
            return self._verify_original(path)
        name = self._get_stored_name(path)
        if name not in self._stored_paths:
            raise LogError(
                f"{self._run_directory}: the log names {name}, and has no checksum for it. Restore it from a copy."
            )
        return self._stored_paths[name]

    @cached_property
    def _stored_paths(self) -> dict[str, Path]:
        """All files are verified, since a mesh may refer to others."""
        paths = {
            name: _get_stored_path(self._run_directory, self.document.protocol_directory, name)
            for name in self._manifest
        }
        for name, path in paths.items():
            if not _has_checksum(path, self._manifest[name]):
                raise LogError(
                    f"{path}: it is missing or does not have the checksum in the log. "
                    "Restore it from a copy, or repeat the `wuglab run` command with the original files."
                )
        return paths

    def _verify_original(self, path: Path) -> Path:
        name = os.path.relpath(path, self.document.protocol_directory)
        checksums = [self._manifest[name]] if name in self._manifest else self._manifest.values()
        if not any(_has_checksum(path, checksum) for checksum in checksums):
            raise LogError(
                f"{path}: it is missing or does not have the checksum in the log of {self._run_directory}. "
                "A run of log format 1 holds no copy, so restore the original file."
            )
        return path


def _get_manifest_name(path: Path, directory: Path) -> str:
    """Return `path` as the protocol in `directory` refers to it, normalised."""
    written_path = path.relative_to(directory) if path.is_relative_to(directory) else path
    return Path(os.path.normpath(written_path)).as_posix()


def _get_stored_root(run_directory: Path, names: Iterable[str]) -> Path:
    """Return the copy of the protocol's directory, nested so that names beginning with ../ stay inside the run."""
    depth = max((PurePosixPath(name).parts.count("..") for name in names), default=0)
    return run_directory.joinpath(STIMULUS_DIRECTORY, *["_"] * depth)


def _get_stored_path(run_directory: Path, root: Path, name: str) -> Path:
    relative_name = re.sub(r"^(?:([A-Za-z]):)?/+", r"_absolute\1/", name)
    path = Path(os.path.normpath(root / relative_name))
    if not path.resolve().is_relative_to(run_directory.resolve() / STIMULUS_DIRECTORY):
        raise LogError(
            f"{path}: it leads outside {run_directory / STIMULUS_DIRECTORY}, and is not opened. Delete the link."
        )
    return path


def _has_checksum(path: Path, checksum: str) -> bool:
    return path.is_file() and _hash_file(path) == checksum


def _hash_path(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()


def _hash_file(path: Path) -> str:
    status = path.stat()
    return _hash_file_version(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _hash_file_version(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
