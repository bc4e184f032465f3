"""The protocol settings of an `a3c` subject."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from wuglab.subjects.base import Settings
from wuglab.subjects.device_settings import DeviceSettings

LayerSize = Annotated[int, Field(ge=1, le=4096)]
Padding = Annotated[int, Field(ge=0, le=32)]
_ALLOCATOR_OVERHEAD = 2


def _is_none(value: object) -> bool:
    return value is None


class ConvolutionLayer(NamedTuple):
    """The hyperparameters of a convolution, and the height and width of its output."""

    channels: int
    kernel: int
    stride: int
    padding: int
    output_size: int


class PointingSettings(Settings):
    """Overrides for `point` phases, where a step is a whole trial and shorter rollouts and larger updates work."""

    unroll: int | None = Field(None, ge=1, le=1000)
    """Trials in each room between updates."""
    entropy_cost: float | None = Field(None, ge=0)
    """The weight of the entropy bonus. A large value, such as 0.2, keeps the policy from saturating on an error."""
    value_cost: float | None = Field(None, ge=0, exclude_if=_is_none)
    """The weight of the squared error of the value. At chance that error is noise, which a large weight lets
    dominate the gradient of the shared layers."""
    learning_rate: float | None = Field(None, gt=0)
    """The initial learning rate."""


class A3CSettings(DeviceSettings):
    """The default architecture is the paper's. The default optimisation is faster: minutes rather than days."""

    preset: Literal["fast", "paper"] | None = Field(None, exclude_if=_is_none)
    """A named set of settings, which the other keys override. `fast` is a small recurrent agent that learns in few
    trials, and `paper` is Hill et al.'s Tables 1 and 2."""
    precision: Literal["fp32", "bf16", "auto"] = "fp32"
    """`bf16` is faster only on hardware that supports it, and changes the results slightly. `auto` is `bf16` in a
    local run on a processor with bf16 instructions, and otherwise `fp32`. The choice is logged, and kept on resume."""
    resolution: int = Field(84, ge=21, le=512)
    """The height and width of a frame in pixels."""
    channels: tuple[LayerSize, LayerSize, LayerSize] = (32, 64, 64)
    """Feature maps in each of the three convolutions."""
    kernels: tuple[LayerSize, LayerSize, LayerSize] | None = None
    """Kernel sizes. By default the paper's 8, 4 and 3, with the first scaled to the resolution."""
    strides: tuple[LayerSize, LayerSize, LayerSize] | None = None
    """Convolution strides. By default the paper's 4, 2 and 1, with the first scaled to the resolution."""
    padding: tuple[Padding, Padding, Padding] = (0, 0, 0)
    """The zero padding of each convolution."""
    encoder: Literal["bow", "lstm", "none"] = "bow"
    """The instruction encoder: a bag of words or an LSTM. `none` ignores the instruction, as a control."""
    embedding: LayerSize = 128
    """The size of word and instruction embeddings."""
    embed_init: float = Field(0.75, gt=0)
    """The standard deviation of a new word's embedding."""
    mixing: Literal["concatenate", "gate", "filter", "attention"] = "concatenate"
    """How the instruction is combined with vision: concatenation, per-channel gains, 1×1 filters on the top
    feature maps, or layerwise attention."""
    filters: LayerSize = 12
    """With `mixing: filter`, the number of 1×1 filters that are computed from the instruction."""
    normalisation: Literal["rms"] | None = Field(None, exclude_if=_is_none)
    """`rms` scales the instruction embedding and the visual features to a root mean square of 1 before they are
    mixed, after subtracting each feature map's mean over locations."""
    mixing_relu: bool = True
    """A ReLU after the mixing layer. The paper says both "linear" and "multi-layer perceptron"."""
    hidden: LayerSize = 256
    """The number of units in the mixing layer and the core."""
    core: Literal["lstm", "none"] = "lstm"
    """The recurrent core."""
    skip: bool = False
    """Add a residual connection around the core."""

    rooms: int = Field(32, ge=1, le=1024)
    """Rooms that each worker steps together."""
    workers: int = Field(1, ge=1, le=256)
    """Processes that update shared parameters without locks. More than one is not repeatable bit for bit."""
    unroll: int = Field(4, ge=1, le=1000)
    """Steps between updates, and the length of backpropagation through time."""
    discount: float = Field(0.9, ge=0, le=1)
    """The discount factor γ, per step."""
    trace: float = Field(0.95, ge=0, le=1)
    """The λ of generalised advantage estimation. 1 gives the paper's n-step returns."""
    entropy_cost: float = Field(0.01, ge=0)
    """The weight of the entropy bonus."""
    value_cost: float = Field(0.5, ge=0)
    """The weight of the squared error of the value."""
    loss: Literal["mean", "sum"] = "mean"
    """How the loss is reduced over the steps of an update."""
    gradient_scale: float = Field(1.0, gt=0)
    """Multiplies every gradient: the paper's cost_base."""
    gradient_clip: float = Field(1.0, gt=0)
    """The limit on the norm of the whole gradient."""
    optimiser: Literal["adam", "rmsprop", "muon"] = "adam"
    """RMSProp is TensorFlow's, with ε inside the root and statistics that start at 1. `muon` updates the weight
    matrices of vision, mixing and the core with Muon, and the other parameters with Adam."""
    learning_rate: float = Field(7e-4, gt=0)
    """The initial learning rate."""
    muon_boost: float = Field(25, gt=0)
    """Muon's learning rate, as a multiple of `learning_rate`."""
    anneal_steps: float | None = Field(None, gt=0)
    """Steps over which the learning rate decays linearly to zero."""
    decay: float = Field(0.99, gt=0, lt=1)
    """The decay rate of the mean squared gradient (Adam's β₂)."""
    epsilon: float | None = Field(None, gt=0)
    """The optimiser's ε. By default 1e-6 for Adam and 0.1 for RMSProp."""
    pointing: PointingSettings = Field(default_factory=lambda: PointingSettings.model_validate({}))
    """Overrides for `point` phases."""

    def resolve_for_task(self, task: str) -> Self:
        """Return the settings that apply in a phase of `task`."""
        if task != "point":
            return self
        return self.model_copy(update=self.pointing.model_dump(exclude_none=True))

    @property
    def layers(self) -> list[ConvolutionLayer]:
        first_stride = self.resolution // 21
        kernels = self.kernels or (2 * first_stride, 4, 3)
        strides = self.strides or (first_stride, 2, 1)
        output_size = self.resolution
        layers = []
        for channels, kernel, stride, padding in zip(self.channels, kernels, strides, self.padding):
            output_size = (output_size + 2 * padding - kernel) // stride + 1
            layers.append(ConvolutionLayer(channels, kernel, stride, padding, output_size))
        return layers

    @property
    def visual_feature_count(self) -> int:
        """The number of visual inputs to the mixing layer."""
        channel_count = {"attention": sum(self.channels), "filter": self.filters}.get(self.mixing, self.channels[-1])
        return channel_count * self.layers[-1].output_size ** 2

    def estimate_step_seconds(self, learning: bool) -> float:
        multiply_add_count = sum(
            in_channels * layer.channels * (layer.kernel * layer.output_size) ** 2
            for in_channels, layer in zip([3, *self.channels], self.layers)
        )
        multiply_add_count += self.hidden * (self.visual_feature_count + 8 * self.hidden)
        # The backward pass costs twice the forward pass.
        flop_count = 2 * multiply_add_count * (3 if learning else 1)
        # The network at 60 GFLOP/s, the fixed and per-pixel cost of a frame, and the overhead of a batch.
        return flop_count / 6e10 + 3e-5 + 8e-9 * self.resolution**2 + 1.5e-3 / self.rooms

    def estimate_memory_bytes(self) -> int:
        """Each worker holds the activations of one unroll, and the weights with their gradients and statistics."""
        map_size = sum(layer.channels * layer.output_size**2 for layer in self.layers)
        activation_count = 3 * self.resolution**2 + map_size * (1 if self.mixing == "concatenate" else 2)
        activation_count += self.visual_feature_count + 12 * self.hidden
        unroll = max(self.unroll, self.pointing.unroll or 0)
        weight_count = self.hidden * (self.visual_feature_count + self.embedding + 8 * self.hidden)
        # 4 bytes a value. The allocator keeps freed blocks, and a checkpoint copies the weights and statistics.
        tensor_bytes = 4 * (_ALLOCATOR_OVERHEAD * activation_count * self.rooms * (unroll + 2) + 10 * weight_count)
        return self.workers * (super().estimate_memory_bytes() + tensor_bytes)

    @model_validator(mode="after")
    def _validate_combination(self) -> Self:
        if min(layer.output_size for layer in self.layers) < 1:
            raise ValueError(
                f"a kernel is larger than its input at resolution {self.resolution}. Raise resolution, or lower "
                "kernels or strides"
            )
        if self.normalisation and self.layers[-1].output_size == 1:
            raise ValueError(
                f"normalisation: rms would zero the 1 × 1 feature maps at resolution {self.resolution}. "
                "Raise resolution, or set normalisation: null"
            )
        if self.workers > 1 and self.device != "cpu":
            raise ValueError(
                f"workers: {self.workers} needs device: cpu, because workers share parameters in main memory"
            )
        if self.skip and self.core == "none":
            raise ValueError("skip: true bypasses the core, but core is none. Set skip: false, or core: lstm")
        return self
