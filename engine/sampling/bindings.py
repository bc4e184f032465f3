"""The items of a trial type: the Cartesian product of `each`, and the substitution of `$s` and `{s}` in each."""

import re
from collections.abc import Mapping
from itertools import product
from math import prod

from wuglab.common.errors import suggest_name
from wuglab.common.tables import describe_cell_origin
from wuglab.engine.design.item_sets import ErrorFactory, SetItem, SetResolver
from wuglab.engine.sampling.candidate_values import CandidateValues
from wuglab.protocols.loading.substitution import VARIABLE_PATTERN
from wuglab.protocols.models.sets import FieldFilters, NegatedValues
from wuglab.protocols.models.trials import TrialType
from wuglab.stimuli.catalogue import SCALES, Catalogue
from wuglab.stimuli.rendering.image_decoder import has_image_suffix

MAX_ITEM_COUNT = 50_000
_PLACEHOLDER_PATTERN = re.compile(r"\{([^{}]*)\}")
_SENTENCE_PATTERN = re.compile(r"\$[^.\s]*\s")  # matches `$s please`, but not the column name `$t.left shape`

Binding = Mapping[str, SetItem]
"""The set item that each key of `each` is bound to."""


def get_binding_tags(row: Binding) -> dict[str, str]:
    """Return the logged tags of `row`: each binding under its name, and each field as `binding.field`."""
    names = {key: item["name"] for key, item in row.items()}
    return names | {f"{key}.{field}": item[field] for key, item in row.items() for field in item if field != "name"}


class Bindings:
    """The bindings of the trial type `name`. `rows` has one Binding per item."""

    def __init__(self, name: str, trial_type: TrialType, set_resolver: SetResolver, catalogue: Catalogue) -> None:
        self.name = name
        self.trial_type = trial_type
        self.set_resolver = set_resolver
        self.catalogue = catalogue
        columns = [
            set_resolver.resolve_entries(entries, self.get_error_factory("each", key))
            for key, entries in trial_type.each.items()
        ]
        item_count = prod(map(len, columns))
        if item_count > MAX_ITEM_COUNT:
            raise self.get_error_factory("each")(
                f"its product has {item_count:,} items, more than {MAX_ITEM_COUNT:,}. Use fewer or smaller sets."
            )
        self.rows: list[Binding] = [dict(zip(trial_type.each, row)) for row in product(*columns)]
        if trial_type.distinct:
            self._remove_repeated_values(trial_type.distinct)

    def _remove_repeated_values(self, keys: list[str]) -> None:
        """Remove the rows in which two of the bindings `keys` have the same value."""
        create_error = self.get_error_factory("distinct")
        if len(set(keys)) < max(2, len(keys)):
            raise create_error("expected two or more different bindings, such as [a, b].")
        rows = [
            row
            for row in self.rows
            if len({self.resolve_reference(row, key, create_error) for key in keys}) == len(keys)
        ]
        if self.rows and not rows:
            raise create_error(f"{', '.join(keys)} cannot all differ. Give them more values.")
        self.rows = rows

    def get_error_factory(self, *keys: str | int) -> ErrorFactory:
        """Return a factory of InputErrors located at `keys` inside this trial type."""
        return lambda message: self.set_resolver.document.create_error(("trials", self.name, *keys), message)

    def resolve_reference(
        self, row: Binding, reference: str, create_error: ErrorFactory, attribute: str = "name"
    ) -> str:
        """Return the value of `reference`, which is `s` or `s.field`, in `row`.

        A plain `s` gives the item's field named `attribute` if there is such a field, and otherwise its name.
        """
        key, _, field = reference.strip("{}").partition(".")
        if key not in row:
            raise create_error(
                f'no binding or variable named "{key}". {suggest_name(key, row)} Define bindings in `each`.'
            )
        item = row[key]
        if not field:
            return item.get(attribute, item["name"])
        # A table's column names are case-insensitive.
        value = item.get(field, item.get(field.casefold().replace(" ", "_")))
        if value is None:
            raise create_error(f'"{item["name"]}" has no field "{field}". {suggest_name(field, item)}')
        return value

    def substitute_bindings(self, row: Binding, text: str, create_error: ErrorFactory) -> str:
        """Return `text` with `row` substituted. `text` is a whole `$s`, or contains `{s}` placeholders."""
        if text.startswith("$") and not _SENTENCE_PATTERN.match(text):
            return self.resolve_reference(row, text[1:], create_error)
        if variable_match := VARIABLE_PATTERN.search(text):
            name = variable_match[1] or variable_match[2]
            if name.partition(".")[0] in row:
                raise create_error(f"inside longer text, write {{{name}}} for {variable_match[0]}.")
            raise create_error(f'no variable named "{name}". Give it a value under variables, or in a factor.')
        if set("{}") & set(_PLACEHOLDER_PATTERN.sub("", text)):
            raise create_error(f'a brace is unmatched in "{text}". Write a binding as {{s}}.')
        return _PLACEHOLDER_PATTERN.sub(lambda match: self.resolve_reference(row, match[1], create_error), text)

    def encode_label(self, attribute: str, label: str, create_error: ErrorFactory) -> int:
        """Return the catalogue code of `label` as a value of `attribute`, or raise an InputError."""
        if (code := self.catalogue.encode_label(attribute, label)) is not None:
            return code
        cell_origin = describe_cell_origin(label)
        reference = label.strip("{}")
        if not cell_origin and reference.partition(".")[0] in self.trial_type.each:
            raise create_error(f'"{label}" is not a {attribute}. For the binding, write ${reference}.')
        if not cell_origin and label in self.trial_type.objects:
            raise create_error(
                f'"{label}" is an object of this trial. Write same_as: {label} or different_from: {label}.'
            )
        if not cell_origin and label in self.set_resolver.list_names():
            raise create_error(f'"{label}" is a set, but is used here as an item. Join sets with from: [...].')
        if attribute in SCALES:
            scale = SCALES[attribute]
            choices = ", ".join([*scale.named_values, f"a number from {scale.minimum:g} to {scale.maximum:g}"])
            raise create_error(f'"{label}" is not a {attribute} or a set. Write {choices}.{cell_origin}')
        if cell_origin and attribute == "shape" and has_image_suffix(label):
            remedy = "Check its spelling and letter case, and give its path relative to the protocol."
            raise create_error(f'there is no picture file "{label}". {remedy}{cell_origin}')
        known_names = [*self.catalogue.labels[attribute], *self.set_resolver.list_names()]
        remedy = suggest_name(label, known_names) if label else f"Specify a {attribute}."
        raise create_error(f'no {attribute} or set named "{label}". {remedy}{cell_origin}')

    def resolve_items(
        self, attribute: str, entries: list[str], row: Binding, create_error: ErrorFactory
    ) -> list[SetItem]:
        """Return the items of `entries`, each of which is a label, a set name or a `$` reference into `row`."""
        items: list[SetItem] = []
        for entry in entries:
            if entry.startswith("$"):
                items.append({"name": self.resolve_reference(row, entry[1:], create_error, attribute)})
            else:
                set_items = self.set_resolver.find_set(entry, create_error)
                items += [{"name": entry}] if set_items is None else set_items
        return items

    def build_candidates(
        self,
        attribute: str,
        entries: list[str],
        create_error: ErrorFactory,
        without: list[str] | None = None,
        where: FieldFilters | None = None,
    ) -> CandidateValues:
        """Return the codes that `attribute` may take in each item. Each distinct list is computed once.

        Args:
            attribute: The attribute, such as "shape".
            entries: Labels, set names and `$` references.
            create_error: Locates errors in the protocol.
            without: Labels and set names to exclude.
            where: Filters on the fields of the items.
        """
        where = where or {}
        filter_values = [
            text
            for values in where.values()
            for text in (values.values if isinstance(values, NegatedValues) else values)
        ]
        references = [text[1:] for text in [*entries, *filter_values] if text.startswith("$")]
        excluded_codes = self.encode_items(
            attribute, self.resolve_items(attribute, without or [], {}, create_error), create_error
        )
        codes_by_key: dict[tuple[str, ...], list[int]] = {}
        code_lists = []
        for row in self.rows:
            key = tuple(self.resolve_reference(row, reference, create_error, attribute) for reference in references)
            if key not in codes_by_key:
                items = self.resolve_items(attribute, entries, row, create_error)
                if where and attribute == "shape":
                    items = [{"category": self.catalogue.categories.get(item["name"], "")} | item for item in items]
                items = self.set_resolver.filter_items(
                    items, where, create_error, lambda text, row=row: self.substitute_bindings(row, text, create_error)
                )
                codes_by_key[key] = list(
                    set(self.encode_items(attribute, items, create_error)).difference(excluded_codes)
                )
            code_lists.append(codes_by_key[key])
        return CandidateValues(code_lists)

    def encode_items(self, attribute: str, items: list[SetItem], create_error: ErrorFactory) -> list[int]:
        """Return the catalogue code of each item's `attribute` field or, without that field, of its name."""
        return [self.encode_label(attribute, item.get(attribute, item["name"]), create_error) for item in items]
