"""Builds the SQL on the log's views that a report prints beside each measure."""

from collections.abc import Iterable
from typing import Any

from wuglab.analysis.data.study_log import StudyLog
from wuglab.protocols.design_index import list_tag_keys
from wuglab.protocols.models.filters import ValueFilter, parse_label
from wuglab.protocols.models.measures import Measure

_ROLE_PREDICATES = {"right": "o.correct", "chosen": "o.chosen"}


def quote_literal(value: Any) -> str:
    """Return `value` as an SQL string literal."""
    return "'" + str(value).replace("'", "''") + "'"


def quote_identifier(name: str) -> str:
    """Return `name` as a quoted SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def build_in_clause(values: Iterable[Any]) -> str:
    """Return `IN (...)`, with integers unquoted and all other values as string literals."""
    literals = [str(value) if isinstance(value, int) else quote_literal(value) for value in values]
    return f"IN ({', '.join(literals)})"


def build_column_expression(log: StudyLog, measure: Measure, name: str) -> str:
    """Return the expression for the column, tag or object attribute `name` of the row with the alias `t`."""
    if name in measure.logged_columns or (measure.reads_items and name in ("trial_type", "instruction")):
        return f"t.{name}"
    if log.design_index.is_object_attribute(measure, name):
        return _build_attribute_subquery(log, measure, name)
    lookups = [f"json_extract(t.tags, {quote_literal('$.' + quote_identifier(key))})" for key in list_tag_keys(name)]
    return f"coalesce({', '.join(lookups)})" if len(lookups) > 1 else lookups[0]


def _build_attribute_subquery(log: StudyLog, measure: Measure, name: str) -> str:
    object_name, _, attribute = name.rpartition(".")
    is_named_object = any(
        object_name in trial_type.objects
        for stage in log.design_index.get_measure_stages(measure)
        for trial_type in stage.trials.values()
    )
    if object_name in _ROLE_PREDICATES and not is_named_object:
        predicate = _ROLE_PREDICATES[object_name]
    else:
        predicate = f"o.name = {quote_literal(object_name)}"
    return f"(SELECT o.{attribute} FROM objects o WHERE o.subject = t.subject AND o.trial = t.trial AND {predicate})"


def _build_filter_predicates(log: StudyLog, measure: Measure, name: str, value_filter: ValueFilter) -> list[str]:
    if log.design_index.is_object_attribute(measure, name):
        value_filter = value_filter.resolve_degrees(name.rpartition(".")[2])
    expression = build_column_expression(log, measure, name)
    numeric_expression = f"CAST({expression} AS REAL)"
    predicates = []
    for negation, labels in ("", value_filter.one_of), ("NOT ", value_filter.none_of or None):
        if labels and all(isinstance(parse_label(label), float) for label in labels):
            numbers = ", ".join(f"{parse_label(label):.12g}" for label in labels)
            predicates.append(f"{numeric_expression} {negation}IN ({numbers})")
        elif labels is not None:
            predicates.append(f"{expression} {negation}{build_in_clause(labels)}")
    for operator, limit in (">=", value_filter.at_least), ("<=", value_filter.at_most):
        if limit is not None:
            predicates.append(f"{numeric_expression} {operator} {limit:.12g}")
    return predicates


def build_subject_predicates(log: StudyLog, measure: Measure) -> list[str]:
    """Return the predicates on `t` that select the conditions of `measure` and omit excluded subjects."""
    conditions = log.design_index.select_conditions(measure.where)
    predicates = []
    if len(conditions) < len(log.design_index.conditions):
        predicates.append(f"t.condition {build_in_clause(conditions)}")
    if omitted_subjects := [*log.excluded_subjects, *log.abandoned_subjects.index.tolist()]:
        predicates.append(f"t.subject NOT {build_in_clause(sorted(omitted_subjects))}")
    return predicates


def build_row_query(log: StudyLog, measure: Measure, columns: list[str], *predicates: str, view: str = "trials") -> str:
    """Return a query for the rows of `view` that a measure reads.

    Args:
        log: Provides the design and the excluded subjects.
        measure: Its `phase`, `where` and `by` select the rows.
        columns: Expressions on `t` to select after `subject`, `condition` and the `by` columns.
        *predicates: Additional conditions on `t`.
        view: A view with `subject`, `condition`, `phase`, `tags` and the measure's `logged_columns`.
    """
    where = [f"t.phase {build_in_clause(log.get_measure_phases(measure))}", *build_subject_predicates(log, measure)]
    for name, value_filter in log.design_index.get_within_subject_filters(measure.where).items():
        where += _build_filter_predicates(log, measure, name, value_filter)
    select_list = ["t.subject", "t.condition"]
    for name in measure.by:
        expression = build_column_expression(log, measure, name)
        where.append(f"{expression} IS NOT NULL")
        select_list.append(f"{expression} AS {quote_identifier(name)}")
    return f"SELECT {', '.join([*select_list, *columns])}\nFROM {view} t\nWHERE " + "\n  AND ".join(
        [*where, *predicates]
    )


def build_grouped_query(row_query: str, keys: list[str], aggregates: str, predicate: str = "") -> str:
    """Return a query with one row for each subject and combination of `keys`.

    Args:
        row_query: A query from `build_row_query`.
        keys: Columns of `row_query` to group by.
        aggregates: The comma-separated expressions to compute for each group.
        predicate: A condition on the rows of `row_query`, applied before grouping.
    """
    group_columns = ", ".join(["subject", "condition", *map(quote_identifier, keys)])
    indented_query = row_query.replace("\n", "\n  ")
    where_clause = f"WHERE {predicate} " if predicate else ""
    return (
        f"SELECT {group_columns}, {aggregates}\nFROM (\n  {indented_query}\n)\n{where_clause}GROUP BY {group_columns}"
    )
