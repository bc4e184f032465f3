"""The network of Hill et al.'s Figure 1: vision V, language L, mixing M, an LSTM core A, a policy and a value."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wuglab.stimuli.room.movement import MOVES
from wuglab.subjects.a3c.attention import LayerwiseAttention
from wuglab.subjects.a3c.settings import A3CSettings

_MIN_ONEDNN_MULTIPLICATIONS = 2**22
_RMS_EPSILON = 1e-6
_INITIAL_GAINS = {"vision": 2**0.5, "mixing_layer": 2**0.5, "heads": 0.01, "attention": 0.05}
"""The gain of the orthogonal initialisation, by attribute of A3CNetwork. The default is 1."""


class NetworkOutput(NamedTuple):
    logits: Tensor
    """(batch, actions)."""
    value: Tensor
    """(batch,)."""
    recurrent_state: Tensor
    """(batch, 2, hidden): the core's hidden state and cell state."""
    attention: list[Tensor]
    """For each layer, (batch, height, width) weights. Empty unless `mixing` is `attention`."""


def normalise_frames(frames: np.ndarray, device: str) -> Tensor:
    """Convert uint8 `frames` (batch, height, width, 3) to channels-last floats (batch, 3, height, width) in [-2, 2)."""
    # Rendered frames are a strided view of RGBA data, which numpy copies many times faster one channel at a time.
    centred = np.empty(frames.shape, np.uint8)
    for channel in range(3):
        centred[..., channel] = frames[..., channel]
    centred -= 128
    return torch.from_numpy(centred.view(np.int8)).to(device).float().mul_(1 / 64).permute(0, 3, 1, 2)


def normalise_rms(values: Tensor) -> Tensor:
    """Scale each row of `values` (batch, features) to a root mean square of 1."""
    return functional.rms_norm(values, [values.shape[1]], eps=_RMS_EPSILON)


def apply_linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Compute `functional.linear`, using oneDNN for large CPU matrices: it is twice as fast on AMD processors."""
    has_onednn = inputs.is_cpu and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    is_large = len(inputs) * weight.numel() >= _MIN_ONEDNN_MULTIPLICATIONS
    if has_onednn and is_large and not torch.is_autocast_enabled("cpu"):
        return functional.linear(inputs.to_mkldnn(), weight, bias).to_dense()
    return functional.linear(inputs, weight, bias)


def step_lstm_cell(lstm: nn.LSTMCell, inputs: Tensor, recurrent_state: Tensor) -> Tensor:
    """Compute `lstm.forward` with `apply_linear`. `recurrent_state` and the result are (batch, 2, hidden)."""
    input_term = apply_linear(inputs, lstm.weight_ih, lstm.bias_ih)
    recurrent_term = apply_linear(recurrent_state[:, 0], lstm.weight_hh, lstm.bias_hh)
    input_gate, forget_gate, candidate, output_gate = (input_term + recurrent_term).chunk(4, dim=1)
    cell_state = forget_gate.sigmoid() * recurrent_state[:, 1] + input_gate.sigmoid() * candidate.tanh()
    hidden_state = output_gate.sigmoid() * cell_state.tanh()
    return torch.stack([hidden_state, cell_state], dim=1)


class A3CNetwork(nn.Module):
    """V is `vision`; L is `word_embeddings` and `instruction_lstm`; M is `mixing_layer`; A is `core`.

    The order of the attributes determines each one's initial weights. Their names are used by `checkpoint_names`,
    `_INITIAL_GAINS` and the optimiser's selection of parameters for Muon.
    """

    def __init__(self, settings: A3CSettings, seed: int) -> None:
        super().__init__()
        self.settings = settings
        channels = list(settings.channels)
        embedding_size = settings.embedding
        self.vision = nn.ModuleList(
            nn.Conv2d(in_channels, layer.channels, layer.kernel, layer.stride, layer.padding)
            for in_channels, layer in zip([3, *channels], settings.layers)
        )
        # Row 0 is padding. A3CAgent.extend_vocabulary appends a row for each token.
        self.word_embeddings = nn.Parameter(torch.zeros(1, embedding_size))
        self.instruction_lstm = (
            nn.LSTM(embedding_size, embedding_size, batch_first=True) if settings.encoder == "lstm" else None
        )
        mixing = settings.mixing
        self.gates = nn.Linear(embedding_size, sum(channels[1:])) if mixing == "gate" else None
        self.attention = LayerwiseAttention(channels, embedding_size) if mixing == "attention" else None
        self.filters = nn.Linear(embedding_size, channels[-1] * settings.filters) if mixing == "filter" else None
        self.mixing_layer = nn.Linear(settings.visual_feature_count + embedding_size, settings.hidden)
        self.core = nn.LSTMCell(settings.hidden, settings.hidden) if settings.core == "lstm" else None
        self.heads = nn.Linear(settings.hidden, len(MOVES) + 1)  # the policy's logits, then the value
        self._initialise_parameters(torch.Generator().manual_seed(seed))
        self.vision.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.no_grad()
    def _initialise_parameters(self, generator: torch.Generator) -> None:
        for name, parameter in self.named_parameters():
            if "weight" in name:
                gain = _INITIAL_GAINS.get(name.split(".")[0], 1)
                nn.init.orthogonal_(parameter, gain, generator)  # type: ignore[arg-type]
            else:
                parameter.zero_()

    def encode_instruction(self, token_ids: Tensor) -> Tensor:
        """Encode `token_ids` (batch, length), padded with 0, as (batch, embedding)."""
        embeddings = functional.embedding(token_ids, self.word_embeddings, padding_idx=0)
        if self.instruction_lstm is None:
            return embeddings.sum(1)
        last_indices = ((token_ids > 0).sum(1) - 1).clamp(min=0)
        outputs, _ = self.instruction_lstm(embeddings)
        return outputs[torch.arange(len(token_ids)), last_indices]

    def _compute_feature_maps(self, images: Tensor, instruction: Tensor) -> list[Tensor]:
        """Return the output of each convolution. With `mixing: gate`, `instruction` scales all but the first."""
        channel_gains = None
        if self.gates:
            channel_gains = (1 + self.gates(instruction))[..., None, None].split(self.settings.channels[1:], dim=1)
        features = images
        feature_maps = []
        for layer_index, convolution in enumerate(self.vision):
            features = convolution(features)
            if channel_gains and layer_index > 0:
                features = features * channel_gains[layer_index - 1]
            # The paper's last convolution has no activation. Gates and filters need one to select features.
            if layer_index < 2 or self.gates or self.filters:
                features = features.relu_()
            feature_maps.append(features)
        return feature_maps

    def forward(self, images: Tensor, token_ids: Tensor, recurrent_state: Tensor) -> NetworkOutput:
        """Compute one time step.

        Args:
            images: (batch, 3, resolution, resolution), from `normalise_frames`.
            token_ids: (batch, length), padded with 0.
            recurrent_state: (batch, 2, hidden), from the previous step.
        """
        instruction = self.encode_instruction(token_ids)
        if self.settings.normalisation:
            # An untrained LSTM's output is several times smaller than a bag of words, and barely modulates vision.
            instruction = normalise_rms(instruction)
        feature_maps = self._compute_feature_maps(images, instruction)
        features = feature_maps[-1]
        attention_weights = []
        if self.attention:
            features, attention_weights = self.attention(feature_maps, instruction)
        features = features.permute(0, 2, 3, 1).flatten(1, 2)  # (batch, locations, channels)
        if self.filters:
            # An empty instruction encodes to 0, which would make every filter 0 and block all gradients to vision.
            filter_input = instruction.masked_fill(token_ids[:, :1] == 0, 1)
            features = features @ self.filters(filter_input).unflatten(1, (-1, self.settings.filters))
        if self.settings.normalisation:
            # The mean over locations is mostly the background, which does not distinguish the options.
            features = normalise_rms((features - features.mean(1, keepdim=True)).flatten(1))

        mixing_input = torch.cat([features.flatten(1), instruction.to(features.dtype)], dim=1)
        mixed = apply_linear(mixing_input, self.mixing_layer.weight, self.mixing_layer.bias)
        if self.settings.mixing_relu:
            mixed = mixed.relu_()

        core_output = mixed
        if self.core:
            recurrent_state = step_lstm_cell(self.core, mixed, recurrent_state)
            core_output = recurrent_state[:, 0]
        if self.settings.skip:
            core_output = core_output + mixed
        outputs = self.heads(core_output).float()
        return NetworkOutput(outputs[:, :-1], outputs[:, -1], recurrent_state, attention_weights)
