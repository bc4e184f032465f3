"""Whether the settings of a `pretrained` subject suit a task. Each error is a setting's name and a message."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from wuglab.common.errors import suggest_name
from wuglab.subjects.base import ResponseFormat
from wuglab.subjects.pretrained.prompts import CELL_PLACEHOLDERS, find_placeholders
from wuglab.subjects.pretrained.settings import PretrainedSettings

STEPS_ERROR = "a pretrained subject has no memory, so its trials must have one step."

type SettingError = tuple[str, str]


def find_rating_errors(settings: PretrainedSettings) -> Iterator[SettingError]:
    """Yield each reason why `settings` cannot take the task `rate`."""
    placeholders = find_placeholders(settings.prompt)
    if settings.method == "classify":
        yield "method", "classify cannot rate. Use similarity, likelihood or generate."
    elif settings.method == "similarity":
        yield from _find_similarity_prompt_errors(settings, "sentence", ["sentence"])
    else:
        yield from _find_unknown_placeholders(settings, ["sentence", "image", *CELL_PLACEHOLDERS])
        if not placeholders & {"row", "column", "x", "y", "grid", "image"}:
            yield "prompt", "the prompt does not describe the cell. Add {x} and {y}, {grid} or {image}."
        if settings.rating_labels:
            if "sentence" not in placeholders:
                yield "prompt", "with rating_labels the prompt must contain {sentence}."
            yield from _find_prefix_errors(settings, "rating_labels", settings.rating_labels)
        elif settings.method == "generate" or "sentence" in placeholders:
            yield "prompt", "a prompt that asks for a rating needs rating_labels, such as [no, yes]."


def find_pointing_errors(settings: PretrainedSettings, formats: Sequence[ResponseFormat]) -> Iterator[SettingError]:
    """Yield each reason why `settings` cannot answer one-step trials that have these response `formats`."""
    for response_format in formats:
        keys = response_format.labels
        if settings.method == "classify":
            if not keys:
                yield "method", "classify needs trials with keys, and these have options. Use similarity."
            elif missing_keys := [key for key in keys if key not in settings.classes]:
                yield "classes", f'the key "{missing_keys[0]}" has no entry. List its class indices.'
        elif settings.method == "similarity":
            required = "key" if keys else "instruction"
            yield from _find_similarity_prompt_errors(settings, required, sorted({required, "instruction"}))
        else:
            yield from _find_choice_prompt_errors(settings, response_format)


def _find_choice_prompt_errors(settings: PretrainedSettings, response_format: ResponseFormat) -> Iterator[SettingError]:
    placeholders = find_placeholders(settings.prompt)
    keys = response_format.labels
    yield from _find_unknown_placeholders(settings, ["instruction", "choices", "image"])
    if not keys and "image" not in placeholders:
        yield "prompt", "these trials have options, so the prompt must contain {image}."
    elif not placeholders & {"instruction", "image"}:
        yield "prompt", "the prompt does not describe the trial. Add {instruction} or {image}."
    if not settings.labels or response_format.kind == "scale":
        yield from _find_prefix_errors(settings, "method", keys)
        return
    if "choices" not in placeholders:
        yield "prompt", "with labels the prompt must contain {choices}."
    yield from find_label_count_errors(settings, len(keys))
    yield from _find_prefix_errors(settings, "labels", settings.labels)


def find_label_count_errors(settings: PretrainedSettings, choice_count: int) -> Iterator[SettingError]:
    """Yield an error if `settings.labels` is given and is shorter than `choice_count`."""
    if 0 < len(settings.labels) < choice_count:
        yield "labels", f"a trial has {choice_count} choices, and there are {len(settings.labels)} labels. Add labels."


def _find_similarity_prompt_errors(
    settings: PretrainedSettings, required: str, allowed: Sequence[str]
) -> Iterator[SettingError]:
    yield from _find_unknown_placeholders(settings, allowed)
    if settings.prompt and required not in find_placeholders(settings.prompt):
        yield "prompt", f"here the prompt must contain {{{required}}}."


def _find_unknown_placeholders(settings: PretrainedSettings, allowed: Sequence[str]) -> Iterator[SettingError]:
    for name in sorted(find_placeholders(settings.prompt).difference(allowed)):
        yield "prompt", f"this task and method have no placeholder {{{name}}}. {suggest_name(name, allowed)}"


def _find_prefix_errors(settings: PretrainedSettings, name: str, answers: Sequence[str]) -> Iterator[SettingError]:
    """The probability of "1" includes that of "10", so the longer answer could never win."""
    if settings.method != "likelihood":
        return
    for short, long in permutations(answers, 2):
        if long.startswith(short):
            remedy = "Use answers of which none starts with another, such as labels: [A, B], or method: generate."
            yield name, f'the likelihood of "{short}" includes that of "{long}". {remedy}'
            return
