"""The `pretrained` kind of subject, and the checks that need no model."""

from collections.abc import Iterator

from pydantic import ValidationError

from wuglab.subjects.pretrained.compatibility import STEPS_ERROR, find_pointing_errors, find_rating_errors
from wuglab.subjects.pretrained.method_description import describe_pretrained_method
from wuglab.subjects.pretrained.settings import PretrainedSettings
from wuglab.subjects.spec import ErrorPath, ResponseType, SettingValues, StageDescription, SubjectSpec


class PretrainedSpec(SubjectSpec):
    def get_core_count(self, values: SettingValues) -> int:
        return PretrainedSettings.model_validate(values).threads

    def needs_offscreen_rendering(self, values: SettingValues) -> bool:
        return False  # unknown: a flat phase or a prompt without {image} needs none

    def describe_method(self, values: SettingValues) -> list[str]:
        return describe_pretrained_method(PretrainedSettings.model_validate(values))

    def find_stage_errors(self, stage: StageDescription) -> Iterator[tuple[ErrorPath, str]]:
        """Check the method and the prompt against the task and the responses of `stage`."""
        if stage.has_steps:
            yield (*stage.path, "trials"), STEPS_ERROR
            return
        try:
            settings = PretrainedSettings.model_validate(stage.settings)
        except ValidationError:
            return  # invalid settings are reported with the cohort, and drawn ones are checked when a block starts
        if stage.task == "rate":
            errors = list(find_rating_errors(settings))
            if stage.subject_count > 1 and not (settings.method == "generate" and settings.temperature):
                message = f"the {stage.subject_count} subjects would be one model giving the same ratings. Set it to 1."
                errors.append(("per_condition", message))
        else:
            errors = list(find_pointing_errors(settings, stage.formats))
        for name, message in errors:
            yield ("subjects", name), message


PRETRAINED_SPEC = PretrainedSpec(
    class_path="wuglab.subjects.pretrained.subject:PretrainedSubject",
    description="pretrained models with frozen weights",
    settings_model=PretrainedSettings,
    responses=frozenset({ResponseType.MOVE, ResponseType.RATING}),
    tasks=("point", "rate"),
    is_frozen=True,
)
