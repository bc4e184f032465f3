"""Overrides of protocol values by dotted path, from a size or `--set`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike, fspath
from pkgutil import resolve_name
from typing import Any

from wuglab.common.errors import InputError, suggest_name
from wuglab.protocols.loading.document import Document, SourceLocation
from wuglab.protocols.loading.yaml_parser import parse_yaml
from wuglab.protocols.models.base import KeyPath


@dataclass(frozen=True)
class Override:
    """An override that has been applied to a document."""

    key: str
    """The dotted path, as written."""
    origin: SourceLocation
    """The flag, or the file and line, that gave it."""
    path: KeyPath
    previous_value: Any
    is_removal: bool


class MissingKeyError(InputError):
    """An override removes a key that the protocol does not have."""


def stringify_scalars(value: Any) -> Any:
    """Return `value` with all scalars but None converted to strings, as `parse_yaml` would return it."""
    if isinstance(value, type):
        return format_class_path(value)
    if hasattr(value, "tolist"):  # a numpy array or scalar, or a pandas Series
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): stringify_scalars(child) for key, child in value.items()}
    if isinstance(value, list | tuple | range):
        return [stringify_scalars(child) for child in value]
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, PathLike):
        return fspath(value)
    return None if value is None else str(value)


def format_class_path(definition: type) -> str:
    """Return the `module:Class` path of `definition`, or raise InputError if that path refers to something else."""
    class_path = f"{definition.__module__}:{definition.__qualname__}"
    with suppress(AttributeError, ImportError, ValueError):
        if resolve_name(class_path) is definition:
            return class_path
    raise InputError(
        f"{class_path}: this class is local to a function, or its name has been redefined. "
        "Define it at the top level, and pass the current definition."
    )


def parse_assignment(text: str) -> tuple[str, Any]:
    """Split `path=value` into the dotted path and the value, parsed as YAML."""
    dotted_path, separator, value = text.partition("=")
    if not separator:
        raise InputError(f"--set {text}: write path=value, as in subjects.per_condition=8.")
    return dotted_path.strip(), parse_yaml(value, f"--set {dotted_path}")[0]


def apply_override(document: Document, dotted_path: str, value: Any, origin: SourceLocation) -> Override:
    """Set or remove one value of `document` in place, and return a record of the change.

    Args:
        document: The protocol to modify.
        dotted_path: Keys joined by dots. A list entry is addressed by its `name` or its index.
        value: The new value, or None to remove the key.
        origin: The flag, or `file:line`, that error messages give as the location of the value.
    """
    container: Any = document.data
    path: KeyPath = ()
    remaining_path = dotted_path
    while True:
        keys, remaining_path = _resolve_next_keys(container, remaining_path, f"{origin}: {dotted_path}")
        for key in keys[:-1]:
            container = container[key]
        key = keys[-1]
        path = (*path, *keys)
        if path[:-1] == ("variables",) and key not in container:
            raise InputError(f'{origin}: {dotted_path}: no variable named "{key}". {suggest_name(str(key), container)}')
        if value is None and isinstance(container, dict) and key not in container:
            message = f'this has no effect: there is no key "{key}" to remove. {suggest_name(str(key), container)}'
            raise MissingKeyError(f"{origin}: {dotted_path}: {message}")
        if not remaining_path:
            break
        if isinstance(container, dict) and container.get(key) is None:
            container[key] = {}
            document.source_locations[path] = origin
        container = container[key]
    previous_value = _get_entry(container, key)
    if value is not None:
        container[key] = value
    elif isinstance(container, list):
        raise InputError(
            f"{origin}: {dotted_path}: a list entry cannot be removed. Set the whole list, or a phase's skip: true."
        )
    else:
        del container[key]
    document.source_locations = {
        key_path: source_location
        for key_path, source_location in document.source_locations.items()
        if key_path[: len(path)] != path
    } | {path: origin}
    return Override(dotted_path, origin, path, previous_value, is_removal=value is None)


def _get_entry(container: Any, key: Any) -> Any:
    return container.get(key) if isinstance(container, dict) else container[key]


def _resolve_next_keys(container: Any, remaining_path: str, error_location: str) -> tuple[KeyPath, str]:
    """Return the keys that the first component of `remaining_path` selects in `container`, and the remainder."""
    head, _, tail = remaining_path.partition(".")
    if isinstance(container, dict):
        # A key may contain a dot, as the level 0.5 does, so the longest matching key wins.
        key = max((key for key in container if f"{remaining_path}.".startswith(f"{key}.")), key=len, default=head)
        return (key,), remaining_path[len(key) + 1 :]
    if not isinstance(container, list):
        raise InputError(
            f'{error_location}: "{head}" cannot be set inside the scalar "{container}". Replace the whole value.'
        )
    paths_by_name = dict(_list_named_entries(container)) | {str(index): (index,) for index in range(len(container))}
    if head not in paths_by_name:
        raise InputError(f'{error_location}: no entry named "{head}". {suggest_name(head, paths_by_name)}')
    return paths_by_name[head], tail


def _list_named_entries(entries: list[Any]) -> Iterator[tuple[str, KeyPath]]:
    """Yield the name and relative path of each named entry, including nested phases."""
    for index, entry in enumerate(entries):
        if isinstance(entry, dict):
            if isinstance(entry.get("name"), str):
                yield entry["name"], (index,)
            if isinstance(entry.get("phases"), list):
                yield from ((name, (index, "phases", *path)) for name, path in _list_named_entries(entry["phases"]))
