"""A protocol as plain data with the source location of each value, and the errors that refer to those locations."""

import pathlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ValidationError

from wuglab.common.errors import InputError
from wuglab.protocols.loading.error_messages import explain_validation_error
from wuglab.protocols.loading.yaml_parser import MAX_PROTOCOL_BYTE_COUNT, parse_yaml
from wuglab.protocols.models.base import KeyPath

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class SourceLocation:
    """Where a protocol value was written."""

    source: str
    """A file name, or a command-line flag such as `--set`."""
    line_number: int | None = None

    def __str__(self) -> str:
        return self.source if self.line_number is None else f"{self.source}:{self.line_number}"


class LocatedError(InputError):
    """An input error that records the source location of each line of its message."""

    locations: dict[str, SourceLocation | None]

    @classmethod
    def from_locations(cls, locations: dict[str, SourceLocation | None]) -> Self:
        """Return an error whose message has one line for each key of `locations`."""
        error = cls("\n".join(locations))
        error.locations = locations
        return error


@dataclass
class Document:
    """The unvalidated contents of a protocol file. All scalars in `data` are strings."""

    data: dict[str, Any]
    name: str = "protocol"
    protocol_directory: pathlib.Path = field(default_factory=pathlib.Path.cwd)
    """The base directory of relative paths in the protocol."""
    source_locations: dict[KeyPath, SourceLocation] = field(default_factory=dict)
    text: str = ""

    def format_location(self, path: KeyPath) -> str:
        """Return the source location and dotted form of `path`, such as `study.yaml:31: phases.training.count`."""
        source_location = self._find_source_location(path)
        if not path:
            return str(source_location)
        key_names = []
        node = self.data
        for key in path:
            node = _get_child(node, key)
            is_list_entry = isinstance(key, int) and isinstance(node, dict)
            key_names.append(str(node.get("name", key) if is_list_entry else key))
        return f"{source_location}: {'.'.join(key_names)}"

    def _find_source_location(self, path: KeyPath) -> SourceLocation:
        """Return the source location of the longest prefix of `path` that has one, or the document's name."""
        for length in range(len(path), -1, -1):
            if path[:length] in self.source_locations:
                return self.source_locations[path[:length]]
        return SourceLocation(self.name)

    def create_error(self, path: KeyPath, message: str) -> LocatedError:
        """Return an error that prefixes `message` with the location of `path`."""
        lines = f"{self.format_location(path)}: {message}".splitlines()
        return LocatedError.from_locations(dict.fromkeys(lines, self._find_source_location(path)))

    def validate_model(self, model: type[Model], data: Any, path: KeyPath = ()) -> Model:
        """Validate `data`, which is at `path` in this document, as an instance of `model`.

        Raises:
            InputError: With one line for each invalid value.
        """
        try:
            return model.model_validate(data)
        except ValidationError as validation_error:
            errors = validation_error.errors()
        # A missing key beside an unknown key is usually one misspelling, so only the unknown key is reported.
        parents_of_unknown_keys = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
        messages: dict[KeyPath, str] = {}
        for error in errors:
            if error["type"] == "missing" and error["loc"][:-1] in parents_of_unknown_keys:
                continue
            error_path = (*path, *_select_written_keys(data, error["loc"]))
            messages.setdefault(error_path, explain_validation_error(model, error, path))
        locations: dict[str, SourceLocation | None] = {}
        for error_path, message in messages.items():
            locations |= self.create_error(error_path, message).locations
        raise LocatedError.from_locations(locations) from None


class ErrorCollector:
    """Accumulates distinct error messages, so that all of them are reported at once."""

    def __init__(self) -> None:
        self.messages: dict[str, SourceLocation | None] = {}

    def add_error(self, error: InputError) -> None:
        """Record each line of the message of `error`."""
        if isinstance(error, LocatedError):
            self.messages |= error.locations
        else:
            self.messages |= dict.fromkeys(str(error).splitlines())

    @contextmanager
    def collect_errors(self) -> Iterator[None]:
        """Record and suppress an `InputError` that is raised in the context."""
        try:
            yield
        except InputError as error:
            self.add_error(error)

    def combine_errors(self) -> LocatedError:
        """Return one error with all recorded messages, sorted by file and line. Those without a line come first."""
        entries = sorted(self.messages.items(), key=lambda entry: _get_sort_key(entry[1]))
        return LocatedError.from_locations(dict(entries))

    def raise_if_any(self) -> None:
        """Raise the combined error if any message was recorded."""
        if self.messages:
            raise self.combine_errors()


def _get_sort_key(location: SourceLocation | None) -> tuple[str, int]:
    if location is None or location.line_number is None:
        return "", 0
    return location.source, location.line_number


def read_document(path: pathlib.Path) -> Document:
    """Parse the protocol file at `path`.

    Raises:
        InputError: If the file is unreadable, too large, not UTF-8, or not a YAML mapping.
    """
    try:
        byte_count = path.stat().st_size
        if byte_count > MAX_PROTOCOL_BYTE_COUNT:
            raise InputError(
                f"{path}: the file has {byte_count:,} bytes, and a protocol may have "
                f"{MAX_PROTOCOL_BYTE_COUNT:,} bytes at most. Move long lists to a table."
            )
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    data, line_numbers = parse_yaml(text, str(path))
    if not isinstance(data, dict):
        raise InputError(f"{path}:1: expected keys and values, such as `name: my-study`.")
    source_locations = {key_path: SourceLocation(str(path), line) for key_path, line in line_numbers.items()}
    return Document(data, str(path), path.resolve().parent, source_locations, text)


def _get_child(value: Any, key: str | int) -> Any:
    if isinstance(value, list):
        return value[key] if isinstance(key, int) and key < len(value) else None
    return value.get(key) if isinstance(value, dict) else None


def _select_written_keys(data: Any, location: KeyPath) -> Iterator[str | int]:
    """Yield the keys of a pydantic `location` that exist in `data`, omitting shorthand keys and union tags."""
    for key in location:
        if _get_child(data, key) is not None or (isinstance(data, dict) and key in data):
            data = _get_child(data, key)
            yield key
