"""Lists the pictures in a directory, and makes set items of them."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from wuglab.common.errors import InputError
from wuglab.common.file_name_pattern import FileNamePattern
from wuglab.db.reader import LOG_FILE_NAME
from wuglab.stimuli.rendering.flat_renderer import MAX_FLAT_PICTURE_COUNT
from wuglab.stimuli.rendering.image_decoder import has_image_suffix

MAX_ENTRY_COUNT = 200_000


class DirectoryPicture(NamedTuple):
    path: Path
    item: dict[str, str]
    """The set item: `name`, which is also the picture's shape label, `file`, and the fields of the pattern."""


def list_picture_files(directory: Path) -> list[str]:
    """Return the POSIX paths, relative to `directory`, of its pictures. Hidden entries and runs are skipped."""
    if not os.path.isdir(directory):
        raise InputError(f"{directory}: there is no such directory. Give its path relative to the protocol.")
    file_names = []
    try:
        for entry_count, (relative_path, entry) in enumerate(_walk_entries(directory), 1):
            if has_image_suffix(entry.name) and not entry.name.startswith(".") and not entry.is_dir():
                file_names.append(relative_path)
            if len(file_names) > MAX_FLAT_PICTURE_COUNT or entry_count > MAX_ENTRY_COUNT:
                raise InputError(
                    f"{directory}: a directory may hold {MAX_FLAT_PICTURE_COUNT:,} pictures and {MAX_ENTRY_COUNT:,} "
                    "entries at most. Name one of its subdirectories."
                )
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be listed ({error.strerror}). Check its permissions.") from error
    if not file_names:
        raise InputError(f"{directory}: it holds no picture. Name a directory of PNG, JPEG or other picture files.")
    return file_names


def _walk_entries(directory: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield each entry below `directory` with its relative path. Symbolic links are followed."""
    pending_prefixes = [""]
    prefix_by_real_path: dict[str, str] = {}
    while pending_prefixes:
        prefix = pending_prefixes.pop()
        earlier_prefix = prefix_by_real_path.setdefault(os.path.realpath(directory / prefix), prefix)
        if earlier_prefix != prefix:
            raise InputError(
                f"{directory / prefix}: it is the same directory as {directory / earlier_prefix}. Remove the link."
            )
        with os.scandir(directory / prefix) as entries:
            for entry in entries:
                yield prefix + entry.name, entry
                is_subdirectory = entry.is_dir() and not entry.name.startswith(".")
                if is_subdirectory and not os.path.exists(os.path.join(entry.path, LOG_FILE_NAME)):
                    pending_prefixes.append(f"{prefix}{entry.name}/")


def create_directory_pictures(
    written_directory: str, directory: Path, file_names: list[str], pattern: str | None
) -> list[DirectoryPicture]:
    """Return a picture for each of `file_names`, sorted by name.

    Args:
        written_directory: The directory as the protocol gives it. Names start with it or, if it is absolute, with
            its last component, so that they do not depend on the machine.
        directory: The directory to which `file_names` are relative.
        file_names: POSIX paths.
        pattern: The `FileNamePattern` that gives the fields.
    """
    name_prefix = PurePosixPath(directory.name if Path(written_directory).anchor else written_directory)
    compiled_pattern = FileNamePattern(unicodedata.normalize("NFC", pattern)) if pattern else None
    pictures = []
    for file_name in file_names:
        if any("\ud800" <= character <= "\udfff" for character in file_name):
            raise InputError(f"{directory}: the file name {file_name!a} is not valid UTF-8. Rename the file.")
        # macOS stores accents decomposed, and protocols are typed with them composed.
        composed_name = unicodedata.normalize("NFC", file_name)
        try:
            fields = compiled_pattern.extract_fields(composed_name) if compiled_pattern else {}
        except ValueError as error:
            raise InputError(str(error)) from None
        item = {"name": str(name_prefix / composed_name), "file": composed_name, **fields}
        pictures.append(DirectoryPicture(directory / file_name, item))
    return sorted(pictures, key=lambda picture: picture.item["file"])
