"""Merges the descriptions of a study's conditions, so that what they share is stated once."""

from collections.abc import Callable, Iterable, Mapping

from wuglab.analysis.data.display_names import DisplayNames
from wuglab.analysis.data.study_log import StudyLog
from wuglab.common.text_formatting import capitalise_initial, lowercase_initial
from wuglab.protocols import Condition


def merge_sentences(log: StudyLog, describe: Callable[[Condition], Iterable[str]]) -> list[str]:
    """Return each distinct text from `describe` once, prefixed with its conditions unless it applies to all."""
    conditions_by_sentence: dict[str, list[str]] = {}
    order: list[str] = []
    for name, condition in log.design_index.conditions.items():
        insert_index = 0
        sentences = list(dict.fromkeys(describe(condition)))
        for index, sentence in enumerate(sentences):
            if sentence not in conditions_by_sentence:
                # Insert before the next sentence that is already in `order`, so that phases keep their order.
                later_indices = [order.index(text) for text in sentences[index:] if text in conditions_by_sentence]
                order.insert(max(insert_index, min(later_indices, default=len(order))), sentence)
            insert_index = order.index(sentence) + 1
            conditions_by_sentence.setdefault(sentence, []).append(name)
    names = DisplayNames(log)
    scopes = [names.describe_conditions(conditions_by_sentence[text]) for text in order]
    return [
        f"{capitalise_initial(scope)}, {lowercase_initial(text)}" if scope else text
        for scope, text in zip(scopes, order)
    ]


def merge_values(log: StudyLog, values_by_condition: Mapping[str, str]) -> str:
    """Return the value that all conditions share, or else each distinct value followed by its conditions."""
    conditions_by_value: dict[str, list[str]] = {}
    for name, value in values_by_condition.items():
        conditions_by_value.setdefault(value, []).append(name)
    names = DisplayNames(log)
    return "; ".join(
        f"{value} {names.describe_conditions(conditions)}".strip() for value, conditions in conditions_by_value.items()
    )
