"""Detection of overrides, from `--set` or a size, whose key has no effect on the study."""

from collections.abc import Iterator, Sequence
from typing import Any

from wuglab.common.errors import InputError, suggest_name
from wuglab.protocols.loading.document import Document, LocatedError
from wuglab.protocols.loading.overrides import Override
from wuglab.protocols.loading.substitution import find_variable_names, walk_strings
from wuglab.protocols.models.conditions import Condition
from wuglab.protocols.models.protocol import Protocol


def find_ineffective_overrides(
    document: Document, protocol: Protocol, conditions: Sequence[Condition], overrides: Sequence[Override]
) -> Iterator[InputError]:
    """Yield an error for each of `overrides` whose key nothing reads. `document` has all of them applied."""
    for override in overrides:
        if cause := _explain_no_effect(document, protocol, conditions, override):
            message = f"{override.origin}: {override.key}: this has no effect: {cause}"
            yield LocatedError.from_locations({message: override.origin})


def _explain_no_effect(
    document: Document, protocol: Protocol, conditions: Sequence[Condition], override: Override
) -> str | None:
    section, *keys = override.path
    if section == "sizes":
        return "sizes are applied first. Set the key itself."
    if override.is_removal or not keys:
        return None
    name = str(keys[0])
    if section == "variables":
        return _explain_unused_variable(document, protocol, name)
    if section in ("sets", "trials"):
        stages = [stage for condition in conditions for stage in condition.timeline.list_stages(include_probes=True)]
        used_names = sorted({used for stage in stages for used in getattr(stage, section)})
        # A name that only a skipped phase uses is still spelt correctly.
        referenced_names = {
            text.partition(".")[0]
            for path, text in walk_strings(document.data)
            if path[0] in ("variables", "factors", "sets", "trials", "phases")
            and path[:2] != (section, name)
            and (section == "sets" or path[0] != "trials")
        }
        if name not in used_names and name not in referenced_names:
            return f'no phase uses "{name}". {suggest_name(name, used_names)}'
    if section == "phases" and override.origin.source == "--set" and keys[-1] != "skip":
        node: Any = document.data
        for key in override.path[:-1]:
            try:
                node = node[key]
            except LookupError, TypeError:  # a later override replaced this node
                break
            if isinstance(node, dict) and node.get("skip") == "true":
                return "the phase is skipped. Also set its skip to false."
    return None


def _explain_unused_variable(document: Document, protocol: Protocol, name: str) -> str | None:
    for factor, levels in protocol.factors.items():
        if name == factor or all(name in variables for variables in levels.values()):
            return f'every level of the factor "{factor}" sets ${name}. Set it under factors.{factor}.'
    references = find_variable_names(document.data)
    if name not in references:
        return f"nothing uses ${name}. {suggest_name(name, sorted(references))}"
    return None
