"""The settings of the psychophysical measures: signal detection, the psychometric function and ratings."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from wuglab.common.errors import suggest_name
from wuglab.protocols.models.base import Count, OneOrMany
from wuglab.protocols.models.measures import TrialMeanMeasure, TrialSelectionMeasure

if TYPE_CHECKING:
    from wuglab.protocols.models.conditions import Stage
    from wuglab.protocols.models.trials import TrialType


def _list_trial_types(stages: list[Stage]) -> list[TrialType]:
    return [stage.trials[name] for stage in stages for name in stage.phase.trial_weights]


def _find_response_errors(key: str, names: list[str], choices: list[str]) -> list[tuple[str, str]]:
    """Return an error for each of `names` that is not in `choices`, and one if they leave no alternative."""
    errors = [
        (key, f'no key or option named "{name}" here. {suggest_name(name, dict.fromkeys(choices))}')
        for name in names
        if name not in choices
    ]
    if set(choices) <= set(names):
        errors.append((key, f"{key} includes every response. Leave one out."))
    return errors


class SignalDetection(TrialSelectionMeasure):
    """Sensitivity and bias in a yes/no task, from every response of a trial, under equal-variance Gaussian noise."""

    parts = ("d_prime", "criterion", "hit_rate", "false_alarm_rate")
    result_columns = (*parts, "hits", "signals", "false_alarms", "noises")

    signal: OneOrMany[str] = Field(min_length=1)
    """The keys that mean "yes". A signal is present where one of them is correct."""
    step: Count | None = None
    """Only the responses in this step, numbered from 0. By default, every step with a signal key."""
    noise: Literal["all", "lure", "other"] = "all"
    """In a sequence, the non-targets on which false alarms are counted."""

    def list_scored_keys(self, stages: list[Stage]) -> list[str]:
        """Return the keys of each step of `stages` that offers a signal key and has a correct response."""
        keys = [
            key
            for trial_type in _list_trial_types(stages)
            for step in trial_type.list_steps()
            if set(self.signal) & set(step.labels) and (step.correct or trial_type.sequence)
            for key in step.labels
        ]
        return list(dict.fromkeys(keys))

    def find_errors(self, stages: list[Stage]) -> list[tuple[str, str]]:
        errors = super().find_errors(stages)
        trial_types = _list_trial_types(stages)
        if not trial_types:  # the phases are yoked
            return errors
        keys = [key for trial_type in trial_types for step in trial_type.list_steps() for key in step.labels]
        if not keys:
            return [*errors, ("signal", "no trial here is answered by keys. Name another phase, or use accuracy.")]
        errors += _find_response_errors("signal", self.signal, keys)
        if not errors and not self.list_scored_keys(stages):
            errors.append(("signal", "no step with this key has a correct response. Add correct to it."))
        if self.noise != "all" and not any(trial_type.sequence for trial_type in trial_types):
            errors.append(("noise", f"noise: {self.noise} needs a trial type with a sequence. Remove noise."))
        return errors


class Psychometric(TrialSelectionMeasure):
    """A sigmoid fitted to each subject's accuracy, or rate of one response, against a stimulus level."""

    parts = ("threshold", "slope", "lapse_rate")
    result_columns = (*parts, "level", "positives", "responses", "proportion", "fitted", "floor")

    over: str
    """The binding, tag or object attribute that gives the stimulus level."""
    response: OneOrMany[str] = []
    """Fit the rate of these keys or options, which gives a point of subjective equality. By default, accuracy."""
    family: Literal["normal", "logistic"] = "normal"
    """The cumulative distribution that is fitted."""
    axis: Literal["linear", "log"] = "linear"
    """`log` fits against the base-10 logarithm of the level, and omits levels that are not positive."""
    max_lapse_rate: float = Field(0.06, ge=0, le=0.25)
    """The limit on how far from 1 the curve may level off, and from 0 with `response`."""

    @property
    def needs_answer(self) -> bool:  # pyright: ignore[reportIncompatibleVariableOverride]
        return not self.response

    def get_numeric_column(self) -> tuple[str, str]:
        return "over", self.over

    def find_errors(self, stages: list[Stage]) -> list[tuple[str, str]]:
        errors = super().find_errors(stages)
        trial_types = _list_trial_types(stages)
        if self.over in self.by:
            errors.append(("by", f'"{self.over}" is the level that the curve is fitted over. Remove it from by.'))
        if self.response and trial_types:
            choices = [choice for trial_type in trial_types for choice in trial_type.main_step.choices]
            errors += _find_response_errors("response", self.response, choices)
        return errors


class Rating(TrialMeanMeasure):
    """The mean of the numbers chosen on a `scale`, in any step of a trial."""

    step: Count | None = None
    """The step that has the scale, numbered from 0. It is required if a trial has several scales."""
    chance: float | None = None
    """A value to test it against."""

    def find_errors(self, stages: list[Stage]) -> list[tuple[str, str]]:
        errors = super().find_errors(stages)
        indices_by_type = [
            [index for index, step in enumerate(trial_type.list_steps()) if step.scale]
            for trial_type in _list_trial_types(stages)
        ]
        step_indices = sorted({index for indices in indices_by_type for index in indices})
        remedy = f"Set step to {' or '.join(map(str, step_indices))}; steps are numbered from 0."
        if indices_by_type and not step_indices:
            errors.append(("phase", "no trial here has a scale. Name another phase."))
        elif self.step is None and any(len(indices) > 1 for indices in indices_by_type):
            errors.append(("step", f"a trial here has several scales. {remedy}"))
        elif self.step is not None and step_indices and self.step not in step_indices:
            errors.append(("step", f"step {self.step} has no scale. {remedy}"))
        return errors
