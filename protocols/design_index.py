"""Resolves `where` filters to conditions, stages and columns, for both `check` and the report."""

from collections.abc import Iterable, Mapping
from functools import cached_property

from wuglab.protocols.models.conditions import Condition, Stage
from wuglab.protocols.models.filters import ValueFilter, create_filter, parse_label
from wuglab.protocols.models.measures import Measure
from wuglab.protocols.models.predictions import Prediction, PublishedResult
from wuglab.protocols.models.spatial import list_phrase_types
from wuglab.protocols.models.spatial_phases import SpatialPhase

FilterMapping = Mapping[str, ValueFilter]

CATEGORICAL_ATTRIBUTES = ("shape", "colour", "pattern", "relation", "category")
NUMERIC_ATTRIBUTES = ("size", "shade", "morph", "hue")
OBJECT_ATTRIBUTES = (*CATEGORICAL_ATTRIBUTES, *NUMERIC_ATTRIBUTES, "position")
"""What may follow an option's name, or `right` or `chosen`, as in `target.size`."""
TAG_SUFFIX = " (tag)"
FACTOR_SUFFIX = " (factor)"
"""Suffixes that tell a protocol's own name from a logged or report column: see `column_names`."""


def list_tag_keys(name: str) -> list[str]:
    """Return the logged keys that `name` may stand for, in order of precedence."""
    bare_name = name.removesuffix(TAG_SUFFIX)
    binding, _, field = bare_name.partition(".")
    # A table's headers are read without regard to case, and an item's name is logged under its binding.
    header = field.casefold().replace(" ", "_")
    return list(dict.fromkeys([name, bare_name, binding if header in ("", "name") else f"{binding}.{header}"]))


def get_tag(tags: Mapping[str, str], name: str) -> str | None:
    """Return the value in `tags` of a tag, a binding or a binding's field, or None."""
    if name in tags:
        return tags[name]
    return next((tags[key] for key in list_tag_keys(name) if key in tags), None)


class DesignIndex:
    """The conditions of a study, their factors and their phases."""

    def __init__(self, conditions: Iterable[Condition], interactive_kinds: Iterable[str] = ()) -> None:
        self.interactive_kinds = frozenset(interactive_kinds)
        """The values of `subjects.kind` whose subjects are people. Only `pairing.can_pair` reads them."""
        self.conditions = {condition.name: condition for condition in conditions}

    @cached_property
    def factors(self) -> dict[str, list[str]]:
        """The levels of each factor, in protocol order."""
        levels_by_factor: dict[str, dict[str, None]] = {}
        for condition in self.conditions.values():
            for factor, level in condition.levels.items():
                levels_by_factor.setdefault(factor, {})[level] = None
        return {factor: list(levels) for factor, levels in levels_by_factor.items()}

    def find_factors_with_level(self, level: str) -> list[str]:
        """Return the factors that have a level named `level`."""
        return [factor for factor, levels in self.factors.items() if level in levels]

    def is_between_subjects(self, key: str) -> bool:
        """Return whether `key` is "condition" or a factor."""
        return key == "condition" or self.get_factor(key) is not None

    def get_factor(self, key: str) -> str | None:
        """Return the factor that `key` names. Plain "condition" always means the whole condition."""
        factor = key if key in self.factors else key.removesuffix(FACTOR_SUFFIX)
        return factor if factor in self.factors and key != "condition" else None

    def is_object_attribute(self, measure: Measure, key: str) -> bool:
        """Return whether `key` is an attribute such as `target.size`, and not a tag or a binding's field."""
        object_name, _, attribute = key.rpartition(".")
        if attribute not in OBJECT_ATTRIBUTES or "choice" not in measure.logged_columns:
            return False
        trial_types = [
            trial_type
            for stage in self.get_measure_stages(measure, self.conditions)
            for trial_type in stage.trials.values()
        ]
        if any(key in trial_type.tags for trial_type in trial_types):
            return False
        return object_name in ("right", "chosen") or any(
            object_name in trial_type.objects for trial_type in trial_types
        )

    def get_between_subject_filters(self, where: FilterMapping) -> dict[str, ValueFilter]:
        """Return the filters of `where` that select conditions."""
        return {key: value_filter for key, value_filter in where.items() if self.is_between_subjects(key)}

    def get_within_subject_filters(self, where: FilterMapping) -> dict[str, ValueFilter]:
        """Return the filters of `where` that select among a subject's trials."""
        return {key: value_filter for key, value_filter in where.items() if not self.is_between_subjects(key)}

    def select_conditions(self, where: FilterMapping) -> list[str]:
        """Return the names of the conditions that pass `where`."""

        def is_selected(condition: Condition) -> bool:
            if value_filter := where.get("condition"):
                names = {condition.name, *condition.levels.values()}
                if names & set(value_filter.none_of) or (
                    value_filter.one_of is not None and not names & set(value_filter.one_of)
                ):
                    return False
            return all(
                where[key].matches(condition.levels[factor]) for key in where if (factor := self.get_factor(key))
            )

        return [name for name, condition in self.conditions.items() if is_selected(condition)]

    def expand_condition_filter(self, where: FilterMapping) -> dict[str, ValueFilter]:
        """Return `where` with a single bare condition or level replaced by filters on its factors."""
        other_filters = {key: value_filter for key, value_filter in where.items() if key != "condition"}
        value_filter = where.get("condition")
        if value_filter and len(value_filter.one_of or []) == 1 and not value_filter.none_of:
            name = (value_filter.one_of or [])[0]
            levels = (
                self.conditions[name].levels
                if name in self.conditions
                else dict.fromkeys(self.find_factors_with_level(name), name)
            )
            if levels and not levels.keys() & other_filters.keys():
                return {factor: create_filter(level) for factor, level in levels.items()} | other_filters
        return dict(where)

    def list_contrast_terms(self, prediction: Prediction) -> list[tuple[float, str, dict[str, ValueFilter]]]:
        """Return the weight, measure reference and filters of each cell in the weighted sum that is tested."""
        first = self.expand_condition_filter(prediction.where)
        if prediction.contrast:
            terms = prediction.contrast
            return [
                (term.weight, term.measure or prediction.measure, first | self.expand_condition_filter(term.where))
                for term in terms
            ]
        if not isinstance(prediction.reference, dict):
            return [(1, prediction.measure, first)]
        second = self.expand_condition_filter(prediction.reference)
        second = first | second if second.keys() <= first.keys() else second
        return [(1, prediction.measure, first), (-1, prediction.measure, second)]

    def list_published_values(self, published: PublishedResult) -> list[tuple[dict[str, ValueFilter], float | None]]:
        """Return the filters and number of each published cell. The number is None for a verbal claim."""
        where = self.expand_condition_filter(published.where)
        values: list[tuple[dict[str, ValueFilter], float | None]] = []
        for row, numbers in published.values.items():
            row_filters = where | self.expand_condition_filter({published.rows: create_filter(row)})
            if isinstance(numbers, dict):
                column = published.columns or ""
                values += [
                    (row_filters | self.expand_condition_filter({column: create_filter(name)}), number)
                    for name, number in numbers.items()
                ]
            else:
                values.append((row_filters, numbers))
        return values or [(where, published.value)]

    def get_measure_phases(self, measure: Measure, condition: str) -> list[str]:
        """Return the names of the phases that `measure` reads in `condition`."""
        return measure.phase or measure.get_default_phases(self.conditions[condition].timeline.list_stages())

    def get_measure_stages(self, measure: Measure, conditions: Iterable[str] | None = None) -> list[Stage]:
        """Return the stages that `measure` reads in `conditions`, by default those that pass `measure.where`."""
        stages: list[Stage] = []
        for name in self.select_conditions(measure.where) if conditions is None else conditions:
            phases = self.get_measure_phases(measure, name)
            stages += [
                stage for stage in self.conditions[name].timeline.list_stages(True) if stage.phase.name in phases
            ]
        return stages

    def get_measure_columns(self, measure: Measure) -> dict[str, list[str] | None]:
        """Return the columns that `measure` can group and filter by, with their ordered values, or None if unlisted."""
        fixed_columns = measure.get_columns()
        if fixed_columns is not None:
            return {name: None if values is None else sort_labels(values) for name, values in fixed_columns.items()}
        stages = self.get_measure_stages(measure)
        listed_values: dict[str, list[str]] = {"phase": [stage.phase.name for stage in stages]}
        unlisted_columns = set(measure.logged_columns) - {"phase"}
        for stage in stages:
            for tag, value in stage.tags.items():
                listed_values.setdefault(tag, []).append(value)
            if not measure.reads_items:
                continue
            unlisted_columns |= {"instruction"}
            trial_types = {
                name: trial_type for name, trial_type in stage.trials.items() if name in stage.phase.trial_weights
            }
            if stage.phase.yoke_source:  # its trials are those of another condition
                trial_types = {
                    name: trial_type
                    for other in self.get_measure_stages(measure, self.conditions)
                    for name, trial_type in other.trials.items()
                }
            for name, trial_type in trial_types.items():
                listed_values.setdefault("trial_type", []).append(name)
                unlisted_columns |= {
                    *trial_type.each,
                    *(tag for tag, value in trial_type.tags.items() if "$" in value or "{" in value),
                }
                for tag, value in trial_type.tags.items():
                    listed_values.setdefault(tag, []).append(value)
                if "choice" in measure.logged_columns:
                    listed_values.setdefault("choice", []).extend(trial_type.main_step.choices)
                    object_names = (*trial_type.objects, "right", "chosen")
                    unlisted_columns |= {
                        f"{object_name}.{attribute}" for object_name in object_names for attribute in OBJECT_ATTRIBUTES
                    }
        if "phrase_type" in unlisted_columns:
            listed_values["phrase_type"] = [
                name for condition in self.conditions.values() for name in list_phrase_types(condition.spatial)
            ]
            spatial_phases = [stage.phase for stage in stages if isinstance(stage.phase, SpatialPhase)]
            listed_values["frame"] = [frame for phase in spatial_phases for frame in phase.frames]
        unlisted_columns -= {"choice", "phrase_type", "frame"} & listed_values.keys()
        return {name: list(dict.fromkeys(values)) for name, values in listed_values.items()} | dict.fromkeys(
            sorted(unlisted_columns)
        )


def sort_labels(labels: Iterable[str], listed_values: list[str] | None = None) -> list[str]:
    """Return the distinct `labels`: those in `listed_values` in its order, then numbers, then other strings."""
    rank = {label: index for index, label in enumerate(listed_values or [])}

    def get_sort_key(label: str) -> tuple[int, bool, float | str]:
        value = parse_label(label)
        return rank.get(label, len(rank)), not isinstance(value, float), value if isinstance(value, float) else label

    return sorted(set(labels), key=get_sort_key)


def intersect_filters(first: FilterMapping, second: FilterMapping) -> dict[str, ValueFilter]:
    """Return the filters that keep exactly the values that pass both `first` and `second`."""
    merged = {**first, **second}
    for key in first.keys() & second.keys():
        first_filter = first[key]
        second_filter = second[key]
        labels = second_filter.one_of if first_filter.one_of is None else first_filter.one_of
        if labels is not None:
            labels = [label for label in labels if first_filter.matches(label) and second_filter.matches(label)]
        limits = {
            "one_of": labels,
            "none_of": first_filter.none_of + second_filter.none_of,
            "at_least": max(
                (bound.at_least for bound in (first_filter, second_filter) if bound.at_least is not None), default=None
            ),
            "at_most": min(
                (bound.at_most for bound in (first_filter, second_filter) if bound.at_most is not None), default=None
            ),
        }
        merged[key] = first_filter.model_copy(update=limits)
    return merged


def describe_filters(where: FilterMapping) -> str:
    """Return `where` as text, such as `vocabulary 40, encoder lstm`."""
    return ", ".join(
        str(value_filter) if key == "condition" else f"{key} {value_filter}" for key, value_filter in where.items()
    )
