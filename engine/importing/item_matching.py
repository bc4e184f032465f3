"""Finds the item that a row of a response table refers to."""

import re
from collections.abc import Mapping
from itertools import product

from wuglab.common.errors import InputError, suggest_name
from wuglab.engine.importing.response_tables import normalise_label
from wuglab.engine.sampling.trial_sampler import TrialItem
from wuglab.protocols.design_index import get_tag

_PLACEHOLDER_PATTERN = re.compile(r"\{([^{}]*)\}")
_WILDCARD = "*"


class ItemMatcher:
    """An index of `items` by the text that each template in `match` gives them.

    Args:
        items: The items of one phase.
        match: For each column, a template such as `{s}`. A leading `*` stands for any text.
    """

    def __init__(self, items: list[TrialItem], match: Mapping[str, str]) -> None:
        self.match = match
        self.has_wildcard = [template.startswith(_WILDCARD) for template in match.values()]
        item_tags = [item.tags | {"trial_type": item.trial_type, "instruction": item.instruction} for item in items]
        for column, template in match.items():
            _validate_template(column, template, item_tags)
        self.item_indices: dict[tuple[str | float, ...], list[int]] = {}
        self.text_lengths: list[set[int]] = [set() for _ in match]
        self.example_texts: list[str] = []
        for index, tags in enumerate(item_tags):
            texts = [_fill_template(template.removeprefix(_WILDCARD), tags) for template in match.values()]
            complete_texts = [text for text in texts if text is not None]
            if len(complete_texts) < len(texts):
                continue
            self.example_texts = self.example_texts or complete_texts
            self.item_indices.setdefault(tuple(map(normalise_label, complete_texts)), []).append(index)
            for lengths, text in zip(self.text_lengths, complete_texts):
                lengths.add(len(text))

    def find_items(self, cells: tuple[str, ...]) -> list[int]:
        """Return the indices of the items that match `cells`, which has one text for each column of `match`."""
        candidates = [
            {normalise_label(cell[-length:]) for length in lengths} if has_wildcard else {normalise_label(cell)}
            for cell, lengths, has_wildcard in zip(cells, self.text_lengths, self.has_wildcard)
        ]
        return [index for key in product(*candidates) for index in self.item_indices.get(key, ())]

    def format_cells(self, cells: tuple[str, ...] | list[str]) -> str:
        """Return `cells` with their column names, for an error message."""
        return ", ".join(f'{column} "{cell:.80}"' for column, cell in zip(self.match, cells))


def _validate_template(column: str, template: str, item_tags: list[dict[str, str]]) -> None:
    names = _PLACEHOLDER_PATTERN.findall(template)
    known_names = list(dict.fromkeys(name for tags in item_tags for name in tags))
    if not names or _WILDCARD in template[1:]:
        raise InputError(
            f"--match {column}={template}: write a tag in braces, as in {column}={{{known_names[0]}}}, with * only at "
            "the start."
        )
    for name in names:
        if all(get_tag(tags, name) is None for tags in item_tags):
            raise InputError(f'--match {column}: no item has a tag named "{name}". {suggest_name(name, known_names)}')


def _fill_template(template: str, tags: dict[str, str]) -> str | None:
    """Return `template` with the values in `tags`, or None if one is missing."""
    values = {name: get_tag(tags, name) for name in _PLACEHOLDER_PATTERN.findall(template)}
    if None in values.values():
        return None
    return _PLACEHOLDER_PATTERN.sub(lambda placeholder: values[placeholder[1]] or "", template)
