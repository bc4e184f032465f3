"""Describes a trial type in words, with no variable or template syntax."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from wuglab.common.text_formatting import (
    capitalise_initial,
    format_identifier,
    format_list,
    format_template,
    spell_count,
)
from wuglab.protocols.models.sets import FieldFilters
from wuglab.protocols.models.trials import AttributeSpec, ObjectSpec, SequenceSpec, Step, TrialType

_MAX_LISTED_COUNT = 12


def format_truncated_list(labels: Iterable[Any], conjunction: str = "and") -> str:
    """Join `labels` as prose. More than `_MAX_LISTED_COUNT` are shortened to the first ten and a count of the rest."""
    names = [str(next(iter(label.values()), "") if isinstance(label, dict) else label) for label in labels]
    if len(names) > _MAX_LISTED_COUNT:
        names = [*names[:10], f"{len(names) - 10:,} others"]
    return format_list(names, conjunction)


def describe_field_filters(where: FieldFilters) -> list[str]:
    """Return a phrase such as "with category not tool" for each filter."""
    return [
        f"with {key} {format_truncated_list(values, 'or')}"
        if isinstance(values, list)
        else f"with {key} not {format_truncated_list(values.values, 'or')}"
        for key, values in where.items()
    ]


def describe_trial_type(
    name: str, trial_type: TrialType, set_names: Collection[str], examples: Mapping[int, Sequence[str]]
) -> str:
    """Return a paragraph on the displays, objects and correct response of a trial type.

    Args:
        name: Its key under `trials`.
        trial_type: Its settings.
        set_names: The names that refer to sets and not to labels, without the suffix of a part.
        examples: Logged instructions, by step index.
    """
    describer = _TrialDescriber(trial_type, set_names)
    steps = trial_type.list_steps()
    texts = [describer.describe_step(step, examples.get(index, [])) for index, step in enumerate(steps)]
    if len(steps) == 1:
        sentences = [f"On {format_identifier(name)} trials, {texts[0]}"]
    else:
        sentences = [f"Each {format_identifier(name)} trial had {spell_count(len(steps), 'step')}."]
        sentences += [f"In Step {number}, {text}" for number, text in enumerate(texts, 1)]
    if trial_type.sequence:
        sentences.append(describer.describe_sequence(trial_type.sequence))
    elif not trial_type.has_answer:
        sentences.append("No response was correct or incorrect.")
    if trial_type.positions == "fixed":
        sentences.append("The options stood in this order from left to right.")
    return " ".join(sentences)


@dataclass(frozen=True)
class _TrialDescriber:
    trial_type: TrialType
    set_names: Collection[str]

    def describe_step(self, step: Step, examples: Sequence[str]) -> str:
        """Return sentences on `step`. The first has a lower-case initial."""
        sentences = []
        if "{" not in step.say:
            sentences.append(f"the instruction was “{step.say}”" if step.say else "there was no instruction")
        elif examples:
            sentences.append(f"the instruction varied by item (e.g., {', '.join(f'“{text}”' for text in examples)})")
        else:
            sentences.append(f"the instruction had the form “{format_template(step.say)}”")
        if step.show:
            sentences.append(f"the display showed {self._describe_objects(step.show)}")
        elif not step.options:
            sentences.append("the display was empty")
        if step.options:
            subject = "the options were" if len(step.options) > 1 else "the only option was"
            sentences.append(f"{subject} {self._describe_objects(step.options)}")
        if step.scenery:
            sentences.append(f"the scenery, which could not be chosen, was {self._describe_objects(step.scenery)}")
        if step.keys:
            sentences.append(f"the response keys were {format_truncated_list(f'“{key}”' for key in step.keys)}")
        if step.scale:
            sentences.append(f"the subject gave a rating from {step.scale[0]} to {step.scale[1]}")
        if step.correct and step.correct.startswith("$"):
            sentences.append("the correct response depended on the item")
        elif step.correct:
            sentences.append(f"the correct response was “{step.correct}”")
        if not step.choices:
            unit = "observation" if step.duration == "1" else "observations"
            duration = f"{self._describe_number(step.duration)} {unit}"
            seconds = f" ({self._describe_number(step.seconds)} s for a person)" if step.seconds else ""
            sentences.append(f"it lasted {duration}{seconds} and required no response")
        return ". ".join([sentences[0], *map(capitalise_initial, sentences[1:])]) + "."

    def describe_sequence(self, sequence: SequenceSpec) -> str:
        target_key, other_key = self.trial_type.keys
        text = (
            f"A trial was a sequence of {spell_count(sequence.length, 'such display')}. With probability "
            f"{sequence.targets:g}, an object repeated the {sequence.attribute} shown "
            f"{self._describe_number(sequence.back)} positions earlier, and “{target_key}” was correct; otherwise "
            f"“{other_key}” was."
        )
        if sequence.lures is not None:
            text += f" With probability {sequence.lures:g}, a non-target repeated a neighbour of that object (a lure)."
        return text

    def _describe_number(self, value: str) -> str:
        values = self.trial_type.each.get(value[1:]) if value.startswith("$") else [value]
        if values and not any(map(self._is_set, values)):
            return format_truncated_list(values, "or")
        return "an item-specific number of"

    def _describe_objects(self, objects: dict[str, ObjectSpec]) -> str:
        return format_list(f"“{name}” ({self._describe_object(spec)})" for name, spec in objects.items())

    def _describe_object(self, spec: ObjectSpec) -> str:
        parts = [
            self._describe_attribute(key, attribute)
            for key, attribute in spec
            if isinstance(attribute, AttributeSpec) and (attribute.model_fields_set or key not in ("shape", "colour"))
        ]
        if (
            len(parts) > 1
            and parts[0].startswith("the shape of ")
            and parts[1] == parts[0].replace("shape", "colour", 1)
        ):
            parts[:2] = [parts[0].replace("shape", "shape and colour", 1)]
        if spec.place and spec.place.relation:
            parts.append(f"{self._describe_attribute('relation', spec.place.relation)} to “{spec.place.to}”")
        elif spec.place and spec.place.at:
            parts.append(f"{spec.place.at[0]:g} m to the right and {spec.place.at[1]:g} m ahead")
        return "; ".join(parts) or "any object"

    def _describe_attribute(self, key: str, attribute: AttributeSpec) -> str:
        if attribute.same_as:
            return f"the {key} of “{attribute.same_as}”"
        parts = [self._describe_sources(key, attribute.sources) if attribute.sources else f"any {key}"]
        if attribute.without:
            parts.append(f"other than {self._describe_sources(key, attribute.without)}")
        where = describe_field_filters(attribute.where)
        for binding in self.trial_type.each:
            where = [text.replace(f"${binding}.", "the item's ").replace(f"${binding}", "the item's") for text in where]
        parts += where
        parts += [f"unlike that of “{other}”" for other in attribute.different_from]
        compared = {"greater": attribute.greater_than, "less": attribute.less_than}
        parts += [f"{relation} than that of “{other}”" for relation, other in compared.items() if other]
        return " ".join(parts)

    def _is_set(self, name: str) -> bool:
        return name.partition(".")[0] in self.set_names

    def _describe_sources(self, key: str, sources: list[str]) -> str:
        phrases = [self._describe_binding(key, name[1:]) for name in sources if name.startswith("$")]
        names = [name for name in sources if not name.startswith("$")]
        if sets := [f"“{format_identifier(name)}”" for name in names if self._is_set(name)]:
            phrases.append(f"a {key} from {format_truncated_list(sets, 'or')}")
        if labels := [name.replace("_", " ") for name in names if not self._is_set(name)]:
            phrases.append(f"{key} {format_truncated_list(labels, 'or')}")
        return " or ".join(phrases)

    def _describe_binding(self, key: str, reference: str) -> str:
        binding, _, field = reference.partition(".")
        instructions = " ".join(step.say for step in self.trial_type.list_steps())
        if f"{{{reference}}}" in instructions:
            return f"the named {key}"
        values = self.trial_type.each.get(binding, [])
        if len(values) == 1 and self._is_set(values[0]):
            source = f"“{format_identifier(values[0])}”"
            return f"the {format_identifier(field) or key} of the trial's item from {source}"
        return f"the trial's {key}, which was {format_truncated_list(values, 'or')}" if values else f"the trial's {key}"
