"""One subject's sets: the resolved `sets:` section."""

from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from itertools import product
from math import floor, prod
from pathlib import Path
from typing import Any

import numpy as np

from wuglab.common.errors import InputError, suggest_name
from wuglab.common.tables import normalise_decimal_separator
from wuglab.engine.design.counterbalancing import assign_rotated_parts
from wuglab.engine.design.seeding import create_rng
from wuglab.protocols.loading.document import Document
from wuglab.protocols.models.sets import MAX_SET_SIZE, FieldFilters, NegatedValues, SetSpec

SetItem = dict[str, str]
"""Fields and their values. Every item has a `name`."""

ErrorFactory = Callable[[str], InputError]
"""Creates an error from a message, at a fixed location in the protocol."""


class SetResolver:
    """Resolves each set on first use. Its random choices depend only on its name, the seed and the replicate.

    Args:
        document: The protocol, for error locations and relative paths.
        specs: The set definitions, by name.
        built_in: The built-in sets, by name.
        read_table: Returns the items in a table, given its path and sheet name.
        read_directory: Returns the items in a directory of pictures, given the set's `directory` and `pattern`.
        seed: The study's seed.
        replicate: The replicate's index.
        block: Extends the random stream's name for sets with `redraw: block`.
    """

    def __init__(
        self,
        document: Document,
        specs: Mapping[str, SetSpec],
        built_in: Mapping[str, list[SetItem]],
        read_table: Callable[[Path, str | None], list[SetItem]],
        read_directory: Callable[[str, str | None], list[SetItem]],
        seed: int,
        replicate: int,
        block: tuple[Any, ...] = (),
    ) -> None:
        self.document = document
        self.specs = specs
        self.built_in_sets = built_in
        self.read_table = read_table
        self.read_directory = read_directory
        self.seed = seed
        self.replicate = replicate
        self.block_key = block
        self.resolved_sets: dict[str, list[SetItem]] = {}
        self.rotations: dict[str, list[tuple[int, ...]]] = {}
        """The sizes of the parts of each split that rotates."""
        self._resolution_stack: list[str] = []

    def list_names(self) -> list[str]:
        """Return the names of all sets and split parts, including built-in sets."""
        parts = [f"{name}.{part}" for name, spec in self.specs.items() for part in spec.split]
        return list(dict.fromkeys([*self.document.data.get("sets", ()), *parts, *self.built_in_sets]))

    def find_set(self, reference: str, create_error: ErrorFactory) -> list[SetItem] | None:
        """Return the items of `set`, `set.part`, `set.field` or `set.part.field`; None if `set` is not a set name."""
        name, _, field = reference.partition(".")
        # Inside its definition, a set's name refers to the built-in set of that name.
        is_self_reference = self._resolution_stack[-1:] == [name]
        if name in self.specs and not (is_self_reference and name in self.built_in_sets):
            if name not in self.resolved_sets:
                self._resolve_set(name)
            items = self.resolved_sets[name]
            part, _, part_field = field.partition(".")
            if part in self.specs[name].split:
                items = self.resolved_sets[f"{name}.{part}"]
                field = part_field
        elif name in self.built_in_sets:
            items = self.built_in_sets[name]
        else:
            return None
        if not field:
            return items
        is_empty_split = not items and name in self.specs and self.specs[name].split
        if is_empty_split or any(field not in item for item in items):
            fields = [f"{name}.{key}" for key in (items[0] if items else ())]
            raise create_error(f'no set named "{reference}". {suggest_name(reference, self.list_names() + fields)}')
        return [{"name": item[field]} for item in items]

    def get_items(self, references: Iterable[str], create_error: ErrorFactory) -> list[SetItem]:
        """Return the concatenated items of the sets in `references`."""
        items: list[SetItem] = []
        for reference in references:
            if (set_items := self.find_set(reference, create_error)) is None:
                raise create_error(f'no set named "{reference}". {suggest_name(reference, self.list_names())}')
            items += set_items
        return items

    def resolve_entries(self, entries: list[str], create_error: ErrorFactory) -> list[SetItem]:
        """Return the concatenated items of set names and labels. A single misspelt set name is an error."""
        if (
            len(entries) == 1
            and self.find_set(entries[0], create_error) is None
            and self._is_misspelt_set_name(entries[0])
        ):
            return self.get_items(entries, create_error)
        set_items = ((entry, self.find_set(entry, create_error)) for entry in entries)
        return [item for entry, items in set_items for item in ([{"name": entry}] if items is None else items)]

    def _is_misspelt_set_name(self, text: str) -> bool:
        close_matches = get_close_matches(text.casefold(), self.list_names(), n=1, cutoff=0.8)
        return bool(close_matches) and all(
            item["name"] != text for items in self.built_in_sets.values() for item in items
        )

    def check_spelling(self, requested: Iterable[str], present: Iterable[str], create_error: ErrorFactory) -> None:
        """Raise an InputError if a `requested` value is absent from `present` but close to a value in it."""
        present = set(present)
        for text in sorted(set(requested) - present):
            if text.startswith("$") or any(map(str.isdigit, text)):
                continue
            close_matches = get_close_matches(
                text.casefold(), {label.casefold() for label in present}, n=1, cutoff=0.82
            )
            if close_matches and all(
                text not in item.values() for items in self.built_in_sets.values() for item in items
            ):
                raise create_error(f'no item has the value "{text}". {suggest_name(text, sorted(present))}')

    def filter_items(
        self,
        items: list[SetItem],
        where: FieldFilters,
        create_error: ErrorFactory,
        substitute: Callable[[str], str] = str,
    ) -> list[SetItem]:
        """Return the `items` that match `where`. `substitute` is first applied to each value in `where`."""
        selected_items = items
        for field, field_filter in where.items():
            _require_field(selected_items, field, create_error)
            filter_values = field_filter.values if isinstance(field_filter, NegatedValues) else field_filter
            self.check_spelling(filter_values, (item[field] for item in items if field in item), create_error)
            values = {normalise_decimal_separator(substitute(text)) for text in filter_values}
            selected_items = [
                item
                for item in selected_items
                if (normalise_decimal_separator(item[field]) in values) != isinstance(field_filter, NegatedValues)
            ]
        return selected_items

    def _resolve_set(self, name: str) -> None:
        spec = self.specs[name]

        def get_error_factory(*keys: str) -> ErrorFactory:
            return lambda message: self.document.create_error(("sets", name, *keys), message)

        if name in self._resolution_stack:
            cycle = " > ".join([*self._resolution_stack, name])
            raise get_error_factory()(f"it depends on itself: {cycle}. Remove a reference from the cycle.")
        self._resolution_stack.append(name)
        try:
            block = self.block_key if spec.redraw == "block" else ()
            rng = create_rng(self.seed, "set", name, self.replicate, block)
            source = self._load_source_items(spec, rng, get_error_factory)
            items = self.filter_items(source, spec.where, get_error_factory("where"))
            labels = [entry for entry in spec.without if self.find_set(entry, get_error_factory("except")) is None]
            self.check_spelling(labels, (item["name"] for item in source), get_error_factory("except"))
            excluded_names = {item["name"] for item in self.resolve_entries(spec.without, get_error_factory("except"))}
        finally:
            self._resolution_stack.pop()
        items = [item for item in items if item["name"] not in excluded_names]
        if spec.shuffle and not spec.zip:
            items = [items[index] for index in rng.permutation(len(items))]
        if spec.first is not None and spec.first > len(items):
            raise get_error_factory("first")(
                f"{spec.first} exceeds the set's {len(items)} items. Reduce it, or add items."
            )
        items = items[: spec.first]
        self.resolved_sets |= self._split_items(name, spec, items, rng, block, get_error_factory) | {name: items}

    def _load_source_items(
        self, spec: SetSpec, rng: np.random.Generator, get_error_factory: Callable[..., ErrorFactory]
    ) -> list[SetItem]:
        if spec.sources is not None:
            items = self.get_items(spec.sources, get_error_factory("from"))
            return list({tuple(item.items()): item for item in items}.values()) if len(spec.sources) > 1 else items
        if spec.items is not None:
            return [{"name": item} if isinstance(item, str) else create_set_item(item) for item in spec.items]
        if spec.table is not None:
            return self.read_table(self.document.protocol_directory / spec.table, spec.sheet)
        if spec.directory is not None:
            try:
                return self.read_directory(spec.directory, spec.pattern)
            except InputError as error:
                raise get_error_factory()(str(error)) from error
        if spec.nonsense is not None:
            return [{"name": word} for word in generate_pseudowords(spec.nonsense, rng)]
        key, fields = ("zip", spec.zip) if spec.zip else ("product", spec.product or {})
        columns = [
            [item["name"] for item in self.resolve_entries(entries, get_error_factory(key, field))]
            for field, entries in fields.items()
        ]
        if spec.zip and len({len(column) for column in columns}) > 1:
            lengths = ", ".join(f"{field} has {len(column)}" for field, column in zip(fields, columns))
            raise get_error_factory(key)(f"the fields must be equally long, but {lengths}.")
        if spec.product and prod(map(len, columns)) > MAX_SET_SIZE:
            raise get_error_factory(key)(f"a set may have {MAX_SET_SIZE:,} items at most. Use fewer or smaller fields.")
        if spec.zip and spec.shuffle:
            columns = [[column[index] for index in rng.permutation(len(column))] for column in columns]
        rows = zip(*columns) if spec.zip else product(*columns)
        return [
            create_set_item(dict(zip(fields, row))) for row in rows if not spec.distinct or len(set(row)) == len(row)
        ]

    def _split_items(
        self,
        name: str,
        spec: SetSpec,
        items: list[SetItem],
        rng: np.random.Generator,
        block: tuple[Any, ...],
        get_error_factory: Callable[..., ErrorFactory],
    ) -> dict[str, list[SetItem]]:
        if not spec.split:
            return {}
        if spec.within:
            _require_field(items, spec.within, get_error_factory("within"))
        if spec.together not in ("none", "unordered"):
            _require_field(items, spec.together, get_error_factory("together"))
        strata: dict[str, dict[Any, list[SetItem]]] = {} if items else {"": {}}
        for index, item in enumerate(items):
            groups = strata.setdefault(item.get(spec.within or "", ""), {})
            groups.setdefault(item.get(spec.together, index), []).append(item)
        parts: list[list[SetItem]] = [[] for _ in range(len(spec.split) + 1)]
        for stratum, groups in strata.items():
            units = list(groups.values())
            sizes = compute_part_sizes(spec.split, len(groups), get_error_factory("split"))
            part_indices = np.repeat(np.arange(len(sizes)), sizes)
            if spec.counterbalance == "rotate":
                part_indices = assign_rotated_parts(
                    sizes, self.replicate, (self.seed, "rotation", name, stratum, block)
                )
                # Rotation assigns items by index, so it does not balance a shuffled set.
                if not spec.shuffle:
                    self.rotations.setdefault(name, []).append(sizes)
            elif spec.counterbalance == "random":
                part_indices = rng.permutation(part_indices)
            for index in range(len(units)) if spec.counterbalance == "fixed" else rng.permutation(len(units)):
                parts[part_indices[index]] += units[index]
        return {f"{name}.{part}": members for part, members in zip(spec.split, parts)}


def create_set_item(fields: Mapping[str, str]) -> SetItem:
    """Return an item with `fields`. Its default name is their values joined by spaces."""
    values = list(fields.values())
    return {"name": values[0] if len(values) == 1 else " ".join(values), **fields}


def _require_field(items: list[SetItem], field: str, create_error: ErrorFactory) -> None:
    if invalid_item := next((item for item in items if field not in item), None):
        raise create_error(f'"{invalid_item["name"]}" has no field "{field}". {suggest_name(field, invalid_item)}')


def compute_part_sizes(split: Mapping[str, str], total: int, create_error: ErrorFactory) -> tuple[int, ...]:
    """Return the size of each part in `split` of `total` items, followed by the number of unassigned items."""
    sizes: dict[str, int] = {}
    cumulative_fraction = 0.0
    for part, text in split.items():
        try:
            if text.isdecimal():
                sizes[part] = int(text)
            elif text != "rest":
                fraction = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
                if not 0 <= fraction <= 1:
                    raise ValueError
                # Cumulative rounding makes 0.5 and 0.5 of an odd total sum to that total.
                start = floor(cumulative_fraction * total + 0.5)
                cumulative_fraction += fraction
                sizes[part] = floor(cumulative_fraction * total + 0.5) - start
        except ValueError:
            raise create_error(f'{part}: "{text}" is not a count, a proportion from 0.0 to 1.0, or rest.') from None
    remainder = total - sum(sizes.values())
    if remainder < 0:
        raise create_error(
            f"the parts need {total - remainder} items, and there are only {total}. Reduce them, or add items."
        )
    rest_count = len(split) - len(sizes)
    if rest_count > 1:
        raise create_error(f"{rest_count} parts have the size rest. Give all but one a count or a proportion.")
    return *(sizes.get(part, remainder) for part in split), 0 if rest_count else remainder


def generate_pseudowords(count: int, rng: np.random.Generator) -> list[str]:
    """Return `count` distinct words of alternating consonants and vowels."""
    consonants = list("bdfgklmnprstvz")
    vowels = list("aeiou")
    words: dict[str, None] = {}
    while len(words) < count:
        letters = [rng.choice(vowels if index % 2 else consonants, count) for index in range(7 if count > 1000 else 5)]
        words |= dict.fromkeys("".join(word) for word in zip(*letters))
    return list(words)[:count]
