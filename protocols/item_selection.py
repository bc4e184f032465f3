"""Whether a measure selects any trial, judged from the items of its phases before anything runs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from wuglab.common.errors import suggest_name
from wuglab.protocols.design_index import CATEGORICAL_ATTRIBUTES, DesignIndex, FilterMapping, describe_filters, get_tag
from wuglab.protocols.models.conditions import Condition, Stage
from wuglab.protocols.models.filters import ValueFilter, parse_label
from wuglab.protocols.models.measures import Measure
from wuglab.stimuli.catalogue import SCALES


@dataclass(frozen=True)
class ItemRow:
    """The logged columns of one item."""

    columns: dict[str, str]
    """`trial_type`, `instruction`, tags, bindings and their fields."""
    has_answer: bool = True


@dataclass(frozen=True)
class ItemInventory:
    """The items and labels that a study's trials can contain."""

    list_items: Callable[[Condition, Stage], Iterable[ItemRow | None]] = lambda condition, stage: [None]
    """The items that a stage presents. None stands for further items that cannot be listed."""
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Every shape, colour, pattern, relation and category."""


class ItemSelection:
    """The items of the phases that `measure` reads, in the conditions that `where` keeps."""

    def __init__(self, design: DesignIndex, inventory: ItemInventory, measure: Measure, where: FilterMapping) -> None:
        self.design = design
        self.inventory = inventory
        self.measure = measure
        self.where = where

    def _list_rows(self) -> Iterator[ItemRow | None]:
        for name in self.design.select_conditions(self.where):
            for stage in self.design.get_measure_stages(self.measure, [name]):
                phase = stage.phase
                block_columns = {"phase": phase.name, "task": phase.task, "learning": str(int(phase.is_learning))}
                block_columns["probe"] = str(int(stage.is_in_probe))
                if stage.is_in_probe:
                    block_columns["due"] = "0"
                items: Iterable[ItemRow | None] = [ItemRow({})]
                if self.measure.reads_items:
                    items = self._list_items(self.design.conditions[name], stage)
                yield from (
                    item and ItemRow(stage.tags | item.columns | block_columns, item.has_answer) for item in items
                )

    def _list_items(self, condition: Condition, stage: Stage) -> Iterator[ItemRow | None]:
        yoke = stage.phase.yoke_source
        if yoke is None:
            yield from self.inventory.list_items(condition, stage)
        elif yoke.run or yoke.condition not in self.design.conditions:
            yield None
        else:
            leader = self.design.conditions[yoke.condition]
            for other in leader.timeline.list_stages(include_probes=True):
                if other.phase.name == (yoke.phase or stage.phase.name):
                    yield from self.inventory.list_items(leader, other)

    def _is_known_in_advance(self, key: str) -> bool:
        if self.design.is_between_subjects(key) or self.design.is_object_attribute(self.measure, key):
            return False
        return key not in self.measure.logged_columns or key in ("phase", "task", "learning", "probe")

    def _is_label_column(self, key: str) -> bool:
        """Whether `key` is the choice or an object's attribute, and none of its values is a number."""
        attribute = key.rpartition(".")[2]
        if key == "choice":
            labels = self.design.get_measure_columns(self.measure).get(key)
        elif attribute in CATEGORICAL_ATTRIBUTES and self.design.is_object_attribute(self.measure, key):
            labels = self.inventory.labels.get(attribute)
        else:
            return False
        return bool(labels) and not any(isinstance(parse_label(label), float) for label in labels or ())

    def describe_field_error(self, key: str) -> str | None:
        """Return an error message if `key` is a field that no item has, or is also an attribute of an object."""
        binding, _, attribute = key.partition(".")
        if not attribute or self.design.is_between_subjects(key):
            return None
        if self.design.is_object_attribute(self.measure, key):
            is_field = self._is_binding_independent_of_object(binding, attribute) and any(
                row and key in row.columns for row in self._list_rows()
            )
            message = f'"{key}" is both a field of a binding and an attribute of an object. Rename the binding.'
            return message if is_field else None
        valid_names: set[str] = set()
        for row in filter(None, self._list_rows()):
            if get_tag(row.columns, key) is not None:
                return None
            valid_names.update(name for name in row.columns if name.partition(".")[0] == binding)
        if not valid_names:
            return None
        return f'no item of {binding} has the field "{attribute}". {suggest_name(key, sorted(valid_names))}'

    def _is_binding_independent_of_object(self, binding: str, attribute: str) -> bool:
        """Whether a trial type has this binding, but does not give its value to the object of the same name."""
        for stage in self.design.get_measure_stages(self.measure):
            for trial_type in stage.trials.values():
                object_spec = trial_type.objects.get(binding)
                attribute_spec = getattr(object_spec, "shape" if attribute == "category" else attribute, None)
                sources = attribute_spec.sources if attribute_spec else None
                if binding in trial_type.each and sources not in ([f"${binding}"], [f"${binding}.{attribute}"]):
                    return True
        return False

    def describe_label_error(self, key: str, value_filter: ValueFilter) -> str | None:
        """Return an error message if `match` names a value that `key` cannot have."""
        if not self.design.is_object_attribute(self.measure, key):
            return self._describe_misspelt_value(key, value_filter)
        attribute = key.rpartition(".")[2]
        is_numeric = attribute in SCALES or attribute == "position"
        valid_names = (
            list(SCALES[attribute].named_values) if attribute in SCALES else self.inventory.labels.get(attribute, [])
        )
        if not self.inventory.labels:
            return None
        for label in [*(value_filter.one_of or []), *value_filter.none_of]:
            if label not in valid_names and not (is_numeric and isinstance(parse_label(label), float)):
                return f'no {attribute} named "{label}". {suggest_name(label, valid_names)}'
        return None

    def _describe_misspelt_value(self, key: str, value_filter: ValueFilter) -> str | None:
        """A list may name a value that no item has, but a misspelling would silently select the wrong trials."""
        labels = [*(value_filter.one_of or []), *value_filter.none_of]
        unknown_labels = {label for label in labels if not any(map(str.isdigit, label))}
        unknown_labels.difference_update(*self.inventory.labels.values())
        if not unknown_labels or not self._is_known_in_advance(key):
            return None
        values: set[str] = set()
        for row in ItemSelection(self.design, self.inventory, self.measure, {})._list_rows():
            if row is None or unknown_labels <= values:
                return None
            values.add(get_tag(row.columns, key) or "")
        for label in sorted(unknown_labels - values):
            if close_matches := get_close_matches(label, values.difference(labels), n=1, cutoff=0.75):
                return f'no item has {key} "{label}". Did you mean "{close_matches[0]}"?'
        return None

    def describe_empty_selection(self, required_keys: Sequence[str]) -> str | None:
        """Return an error message if no item passes `where`, has all `required_keys`, and suits the measure."""
        where = {key: value_filter for key, value_filter in self.where.items() if self._is_known_in_advance(key)}
        keys = [key for key in required_keys if self._is_known_in_advance(key) or key == "due"]
        if "due" in self.where:
            keys.append("due")
        _, numeric_column = self.measure.get_numeric_column() or (None, None)
        not_numeric_message = f'"{numeric_column}" is never a number. Name a numeric column.'
        if numeric_column and self._is_label_column(numeric_column):
            return not_numeric_message
        needs_answer = self.measure.needs_answer or bool({"correct", "score"} & {*required_keys, *self.where})
        tests_by_message: dict[str, Callable[[ItemRow], bool]] = {
            f"no trial has {describe_filters(where)}. Check the values under where.": lambda row: all(
                value_filter.matches(get_tag(row.columns, key)) for key, value_filter in where.items()
            ),
            f"no selected trial has {' and '.join(keys)}. Name other phases or columns.": lambda row: all(
                get_tag(row.columns, key) is not None for key in keys
            ),
            "no selected trial has a right answer. Name another phase, or use preference.": lambda row: (
                row.has_answer or not needs_answer
            ),
            not_numeric_message: lambda row: (
                numeric_column not in keys or isinstance(parse_label(get_tag(row.columns, numeric_column or "")), float)
            ),
        }
        # Report the test that rejects the row that passes the most tests.
        last_failed_index = -1
        for row in self._list_rows():
            failed_index = next(
                (index for index, test in enumerate(tests_by_message.values()) if row and not test(row)), None
            )
            if failed_index is None:
                return None
            last_failed_index = max(last_failed_index, failed_index)
        return list(tests_by_message)[last_failed_index] if last_failed_index >= 0 else None
