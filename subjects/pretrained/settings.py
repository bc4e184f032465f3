"""The protocol settings of a `pretrained` subject."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, StringConstraints, field_validator, model_validator

from wuglab.subjects.device_settings import DeviceSettings
from wuglab.subjects.pretrained.prompts import IMAGE_PLACEHOLDER

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class PretrainedSettings(DeviceSettings):
    model: str = Field(min_length=1)
    """A name on the Hugging Face hub, a directory relative to the protocol, or the server's name for a model."""
    method: Literal["classify", "similarity", "likelihood", "generate"]
    """How the model responds."""
    revision: str = Field("main", min_length=1)
    """A branch, tag or commit on the hub."""
    prompt: str = ""
    """A template with placeholders such as `{instruction}`. `likelihood` and `generate` require it."""
    chat: bool = True
    """Whether a local model's chat template, if it has one, wraps the prompt as a user's message."""
    classes: dict[str, Annotated[list[NonNegativeInt], Field(min_length=1)]] = {}
    """For `classify`, the indices of the model's classes that belong to each key."""
    labels: list[Label] = []
    """Labels such as `[A, B, C]` for the lines of `{choices}`. By default the model answers with the key itself."""
    rating_labels: list[Label] = []
    """For `rate`, the answers from the worst fit to the best, such as `[no, yes]`. They count as 1, 2, ..."""
    resolution: int = Field(224, ge=16, le=1024)
    """The side of a frame in pixels, before the model's own preprocessing."""
    image_options: dict[str, int | bool] = {}
    """Arguments of a local model's image processor, such as `{do_image_splitting: false}`."""
    batch_size: int = Field(16, ge=1, le=1024)
    """Trials, images or sequences in one batch."""
    precision: Literal["fp32", "bf16"] = "fp32"
    """The type of a local model's weights. `bf16` halves their memory, and changes the scores."""
    threads: int = Field(1, ge=1, le=1024)
    """The number of CPU cores that a local model uses."""
    memory_gb: float = Field(4, gt=0)
    """The memory that a local model needs. It sets the default of `--jobs`, and Slurm's `--mem`."""
    max_tokens: int = Field(16, ge=1)
    """For `generate`, the maximum length of a reply."""
    temperature: float = Field(0, ge=0, le=2)
    """For `generate`, the sampling temperature. At 0 the most probable token is taken."""
    server: bool = False
    """Whether `generate` uses the OpenAI-compatible server that the environment variable WUGLAB_SERVER_URL names."""
    concurrency: int = Field(4, ge=1, le=64)
    """The maximum number of one subject's simultaneous requests to the server."""
    retries: int = Field(5, ge=0, le=10)
    """How often a request is repeated after a timeout, a connection error, or status 429 or 5xx."""
    timeout: float = Field(60, gt=0, le=3600)
    """The seconds to wait for the server to connect, and to send data."""

    @property
    def is_prompted(self) -> bool:
        """Whether the method gives a prompt to a language model."""
        return self.method in ("likelihood", "generate")

    @property
    def uses_images(self) -> bool:
        return not self.is_prompted or IMAGE_PLACEHOLDER in self.prompt

    def estimate_step_seconds(self, learning: bool) -> None:
        """The cost depends on the model, which `check` does not load."""

    def estimate_memory_bytes(self) -> int:
        return super().estimate_memory_bytes() if self.server else int(self.memory_gb * 10**9)

    @field_validator("labels", "rating_labels")
    @classmethod
    def _require_distinct_labels(cls, labels: list[str]) -> list[str]:
        if len(labels) == 1 or len({label.casefold() for label in labels}) < len(labels):
            raise ValueError("list two or more labels that differ in more than case")
        return labels

    @model_validator(mode="after")
    def _validate_method(self) -> Self:
        if self.server and self.method != "generate":
            raise ValueError(f"server: true supports only method: generate, not {self.method}")
        if self.is_prompted and not self.prompt.strip():
            raise ValueError(f'method: {self.method} needs a prompt, such as prompt: "{{instruction}}"')
        if self.prompt.count(IMAGE_PLACEHOLDER) > 1:
            raise ValueError(f"prompt may contain {IMAGE_PLACEHOLDER} only once")
        if self.method == "classify" and not self.classes:
            raise ValueError("method: classify needs classes, such as classes: {cat: [281, 282], dog: [207]}")
        return self
