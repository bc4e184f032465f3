"""Rewriting a protocol's text so that its default size overrides nothing."""

import io
from copy import deepcopy
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.resolver import VersionedResolver

from wuglab.protocols.loading.document import Document, SourceLocation
from wuglab.protocols.loading.loader import DEFAULT_SIZE
from wuglab.protocols.loading.overrides import MissingKeyError, apply_override


class _TextResolver(VersionedResolver):
    """Treats every scalar but null and `<<` as text, as the protocol parser does, so that `007` stays as typed."""

    @property
    def versioned_resolver(self) -> dict[Any, Any]:
        return {
            first_character: [entry for entry in entries if entry[0].endswith((":null", ":merge"))]
            for first_character, entries in super().versioned_resolver.items()
        }


def inline_default_size(document: Document) -> str:
    """Return the text of `document` with the default size's overrides written into the body, and comments kept.

    The default size becomes empty. Every other size first restores what it changed, and so gives the same study.
    """
    sizes = document.data.get("sizes")
    if not isinstance(sizes, dict) or not isinstance(sizes.get(DEFAULT_SIZE), dict) or not sizes[DEFAULT_SIZE]:
        return document.text
    body = Document(deepcopy(document.data))
    inverse_overrides: dict[str, Any] = {}
    for key, value in sizes[DEFAULT_SIZE].items():
        override = apply_override(body, key, deepcopy(value), SourceLocation(document.name))
        inverse_overrides = {key: override.previous_value} | inverse_overrides

    yaml = YAML()
    yaml.Resolver = _TextResolver
    yaml.preserve_quotes = True
    yaml.width = 10_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    tree = yaml.load(document.text)
    _update_node(tree, document.data, body.data)
    for name, changes in sizes.items():
        rebased = {} if name == DEFAULT_SIZE else _rebase_size(body, inverse_overrides, changes or {})
        node = tree["sizes"][name]
        existing_nodes = {key: node[key] for key in rebased if key in (changes or {})}
        tree["sizes"][name] = CommentedMap(
            {key: _create_node(value) for key, value in rebased.items()} | existing_nodes
        )
    output = io.StringIO()
    yaml.dump(tree, output)
    return output.getvalue()


def _rebase_size(body: Document, inverse_overrides: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Return `inverse_overrides` followed by `changes`, without the entries that would have no effect on `body`."""
    restored = {
        key: value
        for key, value in inverse_overrides.items()
        if not any(f"{key}.".startswith(f"{changed_key}.") for changed_key in changes)
    }
    scratch = Document(deepcopy(body.data))
    rebased = {}
    for key, value in (restored | changes).items():
        try:
            apply_override(scratch, key, deepcopy(value), SourceLocation(body.name))
        except MissingKeyError:
            continue
        rebased[key] = value
    return rebased


def _update_node(node: Any, old: Any, new: Any) -> Any:
    """Return the round-trip `node`, which holds the data `old`, changed to hold `new`."""
    if old == new:
        return node
    is_mapping = isinstance(old, dict) and isinstance(new, dict) and bool(old and new)
    is_sequence = isinstance(old, list) and isinstance(new, list) and len(old) == len(new)
    # An anchored node is shared with its aliases, so it is replaced and not mutated.
    if not (is_mapping or is_sequence) or node.anchor.value or getattr(node, "merge", None):
        return _create_node(new)
    if isinstance(old, list) or isinstance(new, list):
        for index, value in enumerate(new):
            node[index] = _update_node(node[index], old[index], value)
        return node
    for key in old.keys() - new.keys():
        del node[key]
    for key, value in new.items():
        node[key] = _update_node(node[key], old[key], value) if key in old else _create_node(value)
    return node


def _create_node(value: Any) -> Any:
    """Return `value` as a node that is written on one line."""
    if not isinstance(value, dict | list):
        return value
    node = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    node.fa.set_flow_style()
    return node
