"""The `spatial-lm` kind of subject."""

from wuglab.subjects.spatial.method_description import describe_language_model
from wuglab.subjects.spatial.settings import SpatialSettings
from wuglab.subjects.spec import ResponseType, SettingValues, SubjectSpec

_LEARNING_SETTINGS = frozenset({
    "device", "embedding_dropout", "input_dropout", "shared_dropout", "batch_size", "batches", "learning_rate",
    "betas", "schedule", "validation", "end_tag",
})  # fmt: skip


class SpatialSpec(SubjectSpec):
    def describe_method(self, values: SettingValues) -> list[str]:
        return describe_language_model(SpatialSettings.model_validate(values))


SPATIAL_LM_SPEC = SpatialSpec(
    class_path="wuglab.subjects.spatial.subject:SpatialLanguageModel",
    description="language models of spatial descriptions",
    settings_model=SpatialSettings,
    responses=frozenset({ResponseType.STUDY, ResponseType.RATING}),
    learning_settings=_LEARNING_SETTINGS,
)
