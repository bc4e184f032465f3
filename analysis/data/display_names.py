"""The words that a report prints for a protocol's factors, levels, conditions and measures."""

import re
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import pandas as pd

from wuglab.analysis.data.study_log import StudyLog
from wuglab.common.text_formatting import format_identifier, format_list, format_template, lowercase_initial
from wuglab.protocols.design_index import TAG_SUFFIX, FilterMapping
from wuglab.protocols.models.analysis import AnalysisPlan
from wuglab.protocols.models.filters import create_filter, parse_label
from wuglab.protocols.models.measures import Measure


class DisplayNames:
    """Applies the `display_names` of the protocol in `log`. A name without an entry is printed as written."""

    def __init__(self, log: StudyLog) -> None:
        self._names = log.protocol.display_names
        self._design_index = log.design_index

    def format_key(self, key: str) -> str:
        """Return the name of a factor, tag or column."""
        factor = self._design_index.get_factor(key)
        if factor in self._names:
            return self._names[factor]
        return (factor or key.removesuffix(TAG_SUFFIX)).replace("_", " ")

    def format_level(self, factor: str, level: str) -> str:
        """Return the name of one of the levels of `factor`."""
        return self._names.get(f"{factor}.{level}") or self._names.get(level, level)

    def format_condition(self, name: str) -> str:
        """Return the names of the condition's levels, joined by `/`."""
        condition = self._design_index.conditions.get(name)
        if condition is None or not condition.levels:
            return name
        return "/".join(self.format_level(factor, level) for factor, level in condition.levels.items())

    def format_title(self, name: str, measure: Measure) -> str:
        """Return the heading of the measure `name`."""
        return measure.title or self._names.get(name) or name.replace("_", " ")

    def format_quantity(self, reference: str, label: str, plan: AnalysisPlan | None = None) -> str:
        """Return a noun phrase for a measure's value.

        Args:
            reference: A measure or one of its parts, such as `bias` or `curve.rate`.
            label: The axis label of that part, which is used if `reference` has no display name.
            plan: If it has several measures of this kind, the phrase ends with the measure's heading.
        """
        if reference in self._names:
            return self._names[reference]
        noun = re.sub(r"^([^(),]+), ([^()]+)$", r"\1 (\2)", lowercase_initial(label).removeprefix("mean "))
        name = reference.partition(".")[0]
        if plan and sum(entry.kind == plan.analysis[name].kind for entry in plan.analysis.values()) > 1:
            return f"{noun} for “{self.format_title(name, plan.analysis[name].measure)}”"
        return noun

    def describe_conditions(self, names: Collection[str]) -> str:
        """Return a phrase such as "in the balanced condition", or an empty string if `names` are all conditions."""
        conditions = self._design_index.conditions
        if not names or len(names) == len(conditions):
            return ""
        selected_levels = {
            factor: [level for level in levels if any(conditions[name].levels[factor] == level for name in names)]
            for factor, levels in self._design_index.factors.items()
        }
        crossed_count = sum(
            all(level in selected_levels[factor] for factor, level in condition.levels.items())
            for condition in conditions.values()
        )
        labels = [self.format_condition(name) for name in names]
        noun = "conditions" if len(names) > 1 else "condition"
        has_readable_labels = (len(selected_levels) == 1 or len(names) == 1) and not any(map(_is_numeric, labels))
        if has_readable_labels or crossed_count > len(names):
            return f"in the {format_list(labels)} {noun}"
        clauses = [
            f"{self.format_key(factor)} {format_list((_quote(self.format_level(factor, x)) for x in levels), 'or')}"
            for factor, levels in selected_levels.items()
            if levels != self._design_index.factors[factor]
        ]
        return f"in the {noun} with {format_list(clauses)}"

    def describe_selection(self, where: FilterMapping) -> str:
        """Return a phrase for the conditions and trials that `where` selects, or an empty string for all."""
        phrases = [self.describe_conditions(self._design_index.select_conditions(where))]
        clauses = []
        for key, value_filter in self._design_index.get_within_subject_filters(where).items():
            is_list = value_filter.model_fields_set == {"one_of"}
            if key == "trial_type" and is_list:
                phrases.append(f"on {format_list(map(format_identifier, value_filter.one_of or []))} trials")
            else:
                values = format_list(map(_quote, value_filter.one_of or []), "or") if is_list else value_filter
                clauses.append(f"{self.format_key(key)} {values}")
        if clauses:
            phrases.append(f"for {format_list(clauses)}")
        return " ".join(filter(None, phrases))

    def describe_cell(self, labels: Mapping[Any, str]) -> str:
        """Return `describe_selection` for the cell that has these `labels` of factors and columns."""
        condition = self._design_index.conditions.get(labels.get("condition", ""))
        where = {key: create_filter(label) for key, label in labels.items() if key != "condition"}
        phrases = (self.describe_conditions([condition.name]) if condition else "", self.describe_selection(where))
        return " ".join(filter(None, phrases))

    def rename_levels(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return `table` with display names in its columns of factors and conditions."""
        if not self._names:
            return table
        columns = {}
        for key in table.columns:
            if factor := self._design_index.get_factor(key):
                columns[key] = table[key].map(partial(self.format_level, factor), na_action="ignore")
            elif key == "condition":
                columns[key] = table[key].map(self.format_condition, na_action="ignore")
        return table.assign(**columns)


def _is_numeric(label: str) -> bool:
    return isinstance(parse_label(label), float)


def _quote(label: str) -> str:
    return label if _is_numeric(label) else f"“{format_template(label)}”"
