"""The Subjects section: the sample, each kind's own description, and the table of settings."""

import json
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any, Protocol, runtime_checkable

import pandas as pd

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.report.condition_merging import merge_sentences, merge_values
from wuglab.analysis.report_model import ReportSection, ReportTable
from wuglab.common.registry import Registry
from wuglab.common.text_formatting import format_count, format_list, lowercase_initial, spell_count
from wuglab.protocols import Condition

_MAX_VALUE_LENGTH = 200
_UNSET_TEXT = "not set"


@runtime_checkable
class SubjectDescriber(Protocol):
    """The members of `SubjectSpec` that a report uses."""

    def describe_method(self, values: Mapping[str, Any]) -> list[str]: ...

    def describe_settings(self) -> dict[str, str]: ...


_DESCRIBERS: Registry[SubjectDescriber] = Registry("wuglab.subjects", SubjectDescriber)


def count_subjects_with_data(log: StudyLog) -> int:
    """Count the subjects that are complete or have begun a block."""
    has_begun = log.subjects.index.isin(log.query_table("SELECT DISTINCT subject FROM block_log")["subject"])
    return int(((log.subjects["status"] == "complete") | has_begun).sum())


def describe_attrition(log: StudyLog) -> list[str]:
    """Return a sentence that counts the abandoned subjects of each condition, or none if there are none."""
    counts = Counter(log.abandoned_subjects["condition"])
    if not counts:
        return []
    conditions = log.design_index.conditions
    breakdown = f" ({format_list(f'{counts[name]} in {name}' for name in conditions)})" if len(conditions) > 1 else ""
    subjects = format_count(counts.total(), "further participant")
    return [f"The analyses omit {subjects} who abandoned the study{breakdown}; each slot was offered again."]


def build_subjects_section(log: StudyLog) -> ReportSection:
    """Return the section. A kind that is not installed has only its logged description and settings."""
    conditions = log.design_index.conditions
    kinds = {
        name: log.subject_descriptions.get(condition.subjects.kind, f"of the kind {condition.subjects.kind}")
        for name, condition in conditions.items()
    }
    sentences = [f"Subjects were {merge_values(log, kinds)}.", _describe_sample(log)]
    sentences += describe_attrition(log)
    sentences += merge_sentences(log, _describe_enrolment)
    paragraphs = [" ".join(sentences), " ".join(merge_sentences(log, partial(_describe_kind, log)))]
    paragraphs.append(" ".join(merge_sentences(log, partial(_describe_model_identity, log))))
    settings = build_settings_table(log)
    return ReportSection("Subjects", list(filter(None, paragraphs)), tables=[settings] if len(settings.rows) else [])


def _describe_sample(log: StudyLog) -> str:
    """State how many subjects were run, beside the planned count wherever the two differ."""
    subjects = log.subjects
    is_complete = subjects["status"] == "complete"
    sizes = {
        str(name): _describe_condition_size(flags)
        for name, flags in is_complete.groupby(subjects["condition"], sort=False)
    }
    if is_complete.all():
        total = f"The sample consisted of {spell_count(len(subjects), 'subject')}"
    else:
        total = (
            f"Of {format_count(len(subjects), 'planned subject')}, {count_subjects_with_data(log):,} gave data and "
            f"{is_complete.sum():,} completed the study"
        )
    if len(sizes) < 2:
        return f"{total}."
    return f"{total} ({merge_values(log, sizes)}{' in each condition' if len(set(sizes.values())) == 1 else ''})."


def _describe_condition_size(is_complete: pd.Series) -> str:
    if is_complete.all():
        return spell_count(len(is_complete))
    return f"{format_count(int(is_complete.sum()), 'complete subject')} of {len(is_complete):,} planned"


def _describe_enrolment(condition: Condition) -> list[str]:
    enrolment = condition.subjects.enrol
    return [f"Each began as a trained subject of the earlier run {enrolment.run}."] if enrolment else []


def _list_settings(log: StudyLog, condition: Condition) -> list[dict[str, Any]]:
    return log.subjects.loc[log.subjects["condition"] == condition.name, "settings"].tolist()


def _describe_kind(log: StudyLog, condition: Condition) -> list[str]:
    if condition.subjects.kind not in _DESCRIBERS or log.is_imported:
        return []
    describer = _DESCRIBERS[condition.subjects.kind]
    all_settings = _list_settings(log, condition)
    counts = Counter(sentence for values in all_settings for sentence in describer.describe_method(values))
    return [
        sentence
        if count >= len(all_settings)
        else f"For {spell_count(count, 'subject')}, {lowercase_initial(sentence)}"
        for sentence, count in counts.items()
    ]


def _describe_model_identity(log: StudyLog, condition: Condition) -> list[str]:
    query = "SELECT DISTINCT name, value FROM model_log JOIN subject_log USING (subject) WHERE condition = ?"
    pairs = [f"{name.replace('_', ' ')} {value}" for name, value in log.connection.execute(query, (condition.name,))]
    return [f"The log records {format_list(pairs)}."] if pairs else []


def build_settings_table(log: StudyLog) -> ReportTable:
    """Return every logged setting with its `value` in each condition and its `description`."""
    values_by_setting: dict[str, dict[str, str]] = {}
    descriptions: dict[str, str] = {}
    for name, condition in log.design_index.conditions.items():
        if condition.subjects.kind in _DESCRIBERS:
            descriptions |= _DESCRIBERS[condition.subjects.kind].describe_settings()
        all_settings = _list_settings(log, condition)
        for key in dict.fromkeys(key for settings in all_settings for key in settings):
            values = [settings.get(key) for settings in all_settings]
            declared = (condition.subjects.model_extra or {}).get(key)
            values_by_setting.setdefault(key, {})[name] = _summarise_setting(values, declared)
    rows = []
    for key, values in values_by_setting.items():
        description = descriptions.get(key, "")
        # Later sentences are advice to a protocol's author, except where they state what applies to an unset value.
        if _UNSET_TEXT not in values.values():
            description = description.partition(". ")[0]
        rows.append((key, merge_values(log, values), description.removesuffix(".")))
    return ReportTable(
        "methods.settings",
        "The subjects' settings, defaults included",
        pd.DataFrame(rows, columns=["setting", "value", "description"]),
        "SELECT DISTINCT condition, key, value FROM subjects, json_each(settings)",
    )


def _summarise_setting(values: list[Any], declared: Any) -> str:
    """Return the value that one condition's subjects share, or else how their `values` were drawn or range."""
    if len({json.dumps(value) for value in values}) == 1:
        text = _format_setting(values[0])
        return text if len(text) <= _MAX_VALUE_LENGTH else f"{text[:_MAX_VALUE_LENGTH]}…"
    match declared:
        case {"uniform": [low, high]}:
            return f"drawn uniformly from {low} to {high}"
        case {"loguniform": [low, high]}:
            return f"drawn log-uniformly from {low} to {high}"
        case {"choice": list(choices)}:
            return f"drawn from {format_list(map(_format_setting, choices))}"
    if all(isinstance(value, int | float) for value in values):
        return f"between {min(values):.3g} and {max(values):.3g}"
    return "varied by subject"


def _format_setting(value: Any) -> str:
    match value:
        case None:
            return _UNSET_TEXT
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.10g}"
        case dict():
            pairs = [f"{key} {_format_setting(inner)}" for key, inner in value.items() if inner is not None]
            return ", ".join(pairs) or _UNSET_TEXT
        case list():
            return f"[{', '.join(map(_format_setting, value))}]"
    return str(value)
