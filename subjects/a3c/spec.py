"""The `a3c` kind of subject."""

from collections.abc import Iterator
from typing import Any

from wuglab.stimuli.room.movement import MOVES
from wuglab.subjects.a3c.method_description import describe_agent
from wuglab.subjects.a3c.precision import detect_cpu_precision
from wuglab.subjects.a3c.presets import PRESETS, merge_preset
from wuglab.subjects.a3c.settings import A3CSettings
from wuglab.subjects.spec import ErrorPath, SettingValues, StageDescription, SubjectSpec

_LEARNING_SETTINGS = frozenset({
    "device", "precision", "embed_init", "rooms", "workers", "unroll", "discount", "trace", "entropy_cost",
    "value_cost", "loss", "gradient_scale", "gradient_clip", "learning_rate", "muon_boost", "anneal_steps",
    "decay", "epsilon", "pointing", "preset",
})  # fmt: skip


def find_label_count_error(label_count: int) -> str | None:
    """Return an error message if an agent cannot choose among `label_count` keys or ratings."""
    if label_count <= len(MOVES):
        return None
    problem = f"a step has {label_count} keys or ratings, and an a3c agent has {len(MOVES)} actions"
    return f"{problem}. Use fewer, or another kind of subject."


class A3CSpec(SubjectSpec):
    def expand_preset(self, values: SettingValues) -> dict[str, Any]:
        # The settings model reports a preset name that is unknown.
        return merge_preset(PRESETS.get(str(values.get("preset")), {}), values)

    def resolve_hardware_settings(self, values: SettingValues, is_local: bool) -> dict[str, Any]:
        if values["precision"] != "auto":
            return dict(values)
        uses_this_cpu = is_local and values["device"] == "cpu"
        return {**values, "precision": detect_cpu_precision() if uses_this_cpu else "fp32"}

    def find_stage_errors(self, stage: StageDescription) -> Iterator[tuple[ErrorPath, str]]:
        if message := find_label_count_error(stage.max_label_count):
            yield (*stage.path, "trials"), message

    def describe_method(self, values: SettingValues) -> list[str]:
        return describe_agent(A3CSettings.model_validate(values))

    def get_weight_settings(self, values: SettingValues) -> dict[str, Any]:
        settings = A3CSettings.model_validate(values)
        layers = settings.layers
        return super().get_weight_settings(values) | {
            "normalisation": settings.normalisation,  # a dump omits it when it is None
            "kernels": [layer.kernel for layer in layers],
            "strides": [layer.stride for layer in layers],
        }


A3C_SPEC = A3CSpec(
    class_path="wuglab.subjects.a3c.agent:A3CAgent",
    description="advantage actor-critic agents, which learned from pixels and reward alone",
    settings_model=A3CSettings,
    learning_settings=_LEARNING_SETTINGS,
)
