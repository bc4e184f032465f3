"""Loads a protocol file or a bundled study, applies overrides, and validates the result."""

import io
import pathlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product
from math import prod
from typing import Any

from ruamel.yaml import YAML

from wuglab.common.errors import InputError, suggest_name
from wuglab.protocols.loading.data_directories import resolve_data_directories
from wuglab.protocols.loading.document import Document, ErrorCollector, LocatedError, SourceLocation, read_document
from wuglab.protocols.loading.expansion import ConditionExpander
from wuglab.protocols.loading.override_effects import find_ineffective_overrides
from wuglab.protocols.loading.overrides import Override, apply_override, stringify_scalars
from wuglab.protocols.loading.substitution import find_variable_names
from wuglab.protocols.loading.yaml_parser import parse_yaml
from wuglab.protocols.models.cohort import MAX_SUBJECT_COUNT
from wuglab.protocols.models.conditions import Condition
from wuglab.protocols.models.protocol import Protocol

MAX_CONDITION_COUNT = 1000
DEFAULT_SIZE = "quick"
_DESIGN_SECTIONS = ("variables", "factors", "subjects", "world", "sets", "trials", "phases")
_STIMULUS_SECTIONS = ("stimuli", "spatial")

type ProtocolSource = str | pathlib.Path | Mapping[str, Any]
"""A protocol file, the name of a bundled study, or a mapping with the keys of a protocol file."""


@dataclass(frozen=True)
class Study:
    """A validated protocol with its factors expanded into conditions."""

    document: Document
    protocol: Protocol
    conditions: list[Condition]
    size: str | None = None
    notes: tuple[str, ...] = ()
    """Notes on how the file was interpreted, which `check` prints."""


class PartialProtocolError(LocatedError):
    """Errors in a protocol whose valid part can be validated further.

    Attributes:
        partial_study: The study without its invalid parts.
        has_all_phases: Whether `partial_study` has every phase of every condition.
    """

    partial_study: Study
    has_all_phases: bool


def list_bundled_studies() -> dict[str, pathlib.Path]:
    """Return the path of each bundled protocol by study name."""
    return {path.stem: path for path in sorted((pathlib.Path(__file__).parents[1] / "studies").glob("*.yaml"))}


def find_protocol_path(source: str | pathlib.Path) -> pathlib.Path:
    """Return the path for `source`, which is a file or the name of a bundled study. A file takes precedence."""
    if pathlib.Path(source).is_file():
        return pathlib.Path(source)
    if str(source) in list_bundled_studies():
        return list_bundled_studies()[str(source)]
    raise InputError(f"{source}: no such file or bundled study. {suggest_name(str(source), list_bundled_studies())}")


def _load_document(source: ProtocolSource) -> Document:
    if not isinstance(source, Mapping):
        return read_document(find_protocol_path(source))
    # Passing through YAML applies a file's limits and normalisation, and gives the run a protocol text to store.
    stream = io.StringIO()
    YAML().dump(stringify_scalars(source), stream)
    return Document(parse_yaml(stream.getvalue(), Document.name)[0], text=stream.getvalue())


def load_study(
    source: ProtocolSource,
    *,
    size: str | None = None,
    seed: int | None = None,
    subjects: str | type | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Study:
    """Read a protocol, apply `size`, `subjects`, `seed` and `overrides` in that order, and validate it.

    Args:
        source: A protocol file, the name of a bundled study, or a mapping. A mapping's paths are relative to the
            working directory.
        size: A key of `sizes`. The default is `quick`, if the protocol defines it.
        seed: Replaces the protocol's seed.
        subjects: A subject kind or class. If it differs from the protocol's, only `per_condition` is kept.
        overrides: Values by dotted path. None removes a key.

    Raises:
        InputError: With one line for each error.
    """
    document = _load_document(source)
    sizes = document.data.get("sizes") or {}
    if not isinstance(sizes, dict) or not all(isinstance(changes or {}, dict) for changes in sizes.values()):
        raise document.create_error(
            ("sizes",), "expected size names, each mapping dotted paths to values, as in quick: {seed: 2}."
        )
    if size is not None and size not in sizes:
        raise document.create_error(("sizes",), f'no size named "{size}". {suggest_name(size, sizes)}')
    is_default_size = size is None
    size = size or (DEFAULT_SIZE if DEFAULT_SIZE in sizes else None)
    applied_overrides = []
    for dotted_path, value in (sizes.get(size) or {}).items():
        origin = document.source_locations.get(("sizes", size or "", dotted_path), SourceLocation(document.name))
        applied_overrides.append(apply_override(document, dotted_path, value, origin))
    notes = ()
    if applied_overrides and is_default_size and (isinstance(source, Mapping) or pathlib.Path(source).is_file()):
        keys = ", ".join(override.key for override in applied_overrides)
        notes = (f"The size {size} applies by default, and overrides what the file says for: {keys}.",)
    document.data.pop("sizes", None)
    if subjects:
        _replace_subject_kind(document, stringify_scalars(subjects))
    if seed is not None:
        apply_override(document, "seed", str(seed), SourceLocation("--seed"))
    applied_overrides += [
        apply_override(document, dotted_path, stringify_scalars(value), SourceLocation("--set"))
        for dotted_path, value in (overrides or {}).items()
    ]
    resolve_data_directories(document)
    return replace(resolve_study(document, size, applied_overrides), notes=notes)


def _replace_subject_kind(document: Document, subject_kind: str) -> None:
    section = document.data.get("subjects")
    if not isinstance(section, dict):
        section = {}
    if subject_kind == section.get("kind", "a3c"):
        return
    retained_keys = {key: value for key, value in section.items() if key == "per_condition"}
    # Keeping the old section as a variable stops the variables that only it references being reported as unused.
    document.data["variables"] = (document.data.get("variables") or {}) | {"replaced_subjects": section}
    apply_override(document, "subjects", retained_keys | {"kind": subject_kind}, SourceLocation("--subjects"))


def resolve_study(document: Document, size: str | None = None, overrides: Sequence[Override] = ()) -> Study:
    """Validate `document` and expand it into conditions.

    Args:
        document: The protocol data, with all overrides applied.
        size: The name of the size that was applied.
        overrides: The applied overrides. One that has no effect is an error.

    Raises:
        PartialProtocolError: If there are errors, but enough is valid for further validation.
        InputError: For other errors.
    """
    errors = ErrorCollector()
    protocol = _validate_top_level(document, errors)
    condition_count = prod(len(levels) for levels in protocol.factors.values())
    if condition_count > MAX_CONDITION_COUNT:
        message = f"the factors give {condition_count:,} conditions, more than {MAX_CONDITION_COUNT:,}. Remove levels."
        raise document.create_error(("factors",), message)
    _validate_level_variables(document, protocol, errors)
    expander = ConditionExpander(document, protocol, errors)
    conditions = []
    variables: dict[str, Any] = {}
    for level_combination in product(*protocol.factors.values()):
        levels = dict(zip(protocol.factors, level_combination))
        variables = protocol.variables | levels
        for factor, level in levels.items():
            variables |= protocol.factors[factor][level]
        if condition := expander.expand_condition(levels, variables):
            conditions.append(condition)
    expander.validate_unused_definitions(variables)
    if expander.is_complete:
        for error in find_ineffective_overrides(document, protocol, conditions, overrides):
            errors.add_error(error)
    if len({condition.name for condition in conditions}) < len(conditions):
        errors.add_error(
            document.create_error(("factors",), 'two conditions get the same name. Remove "/" from the level names.')
        )
    if sum(condition.subjects.per_condition for condition in conditions) > MAX_SUBJECT_COUNT:
        message = f"a study may have {MAX_SUBJECT_COUNT:,} subjects at most. Reduce per_condition."
        errors.add_error(document.create_error(("subjects", "per_condition"), message))
        errors.raise_if_any()
    study = Study(document, protocol, conditions, size)
    if errors.messages and conditions and not _is_missing_definitions(document, protocol):
        partial_error = PartialProtocolError.from_locations(errors.combine_errors().locations)
        partial_error.partial_study = study
        partial_error.has_all_phases = expander.is_complete
        raise partial_error
    errors.raise_if_any()
    return study


def _validate_top_level(document: Document, errors: ErrorCollector) -> Protocol:
    """Validate the top-level keys. After an error, return only the sections needed to validate the design."""
    data = {key: value for key, value in document.data.items() if value is not None}
    with errors.collect_errors():
        return document.validate_model(Protocol, data)
    for sections in (*_DESIGN_SECTIONS, *_STIMULUS_SECTIONS), _DESIGN_SECTIONS:
        with suppress(InputError):
            return document.validate_model(
                Protocol, {key: data[key] for key in sections if key in data} | {"name": "unnamed"}
            )
    raise errors.combine_errors()


def _is_missing_definitions(document: Document, protocol: Protocol) -> bool:
    """Return whether a section with definitions is misspelt or invalid, which would make every reference fail."""
    dropped_keys = [key for key, value in document.data.items() if value and key not in protocol.model_fields_set]
    return any(get_close_matches(key.casefold(), (*_DESIGN_SECTIONS, *_STIMULUS_SECTIONS)) for key in dropped_keys)


def _validate_level_variables(document: Document, protocol: Protocol, errors: ErrorCollector) -> None:
    """Record level variables that are ambiguous or unused. An unused one would leave conditions identical."""
    other_sections = {key: value for key, value in document.data.items() if key != "factors"}
    used_names = find_variable_names(other_sections)
    factor_by_variable: dict[str, str] = {}
    for factor, levels in protocol.factors.items():
        for level, variables in levels.items():
            for name in variables:
                if name not in used_names:
                    message = f"nothing uses ${name}. {suggest_name(name, sorted(used_names))}"
                elif name != factor and name in protocol.factors:
                    message = f'"{name}" is also a factor, so ${name} is ambiguous. Rename the variable.'
                elif factor_by_variable.setdefault(name, factor) != factor:
                    message = f'the factor "{factor_by_variable[name]}" also sets ${name}. Set it in one factor only.'
                else:
                    continue
                errors.add_error(document.create_error(("factors", factor, level, name), message))
