"""The paper's decoder (equations 12 and 15): h = LSTM([word; location], h), P(next word) = softmax(W h + b)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wuglab.subjects.spatial.prefix_tree import PAD_TOKEN, PrefixTree
from wuglab.subjects.spatial.settings import SpatialSettings

KEYPOINT_COUNT = 8


class VisionEncoder(nn.Module):
    """Two convolutions, a spatial softmax that gives each channel's expected coordinates, and a dense layer."""

    output_size = 32

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 8, 4, stride=2, padding=1), nn.ReLU(), nn.Conv2d(8, KEYPOINT_COUNT, 1)
        )
        self.keypoint_projection = nn.Linear(2 * KEYPOINT_COUNT, self.output_size)

    def forward(self, images: Tensor) -> Tensor:
        """Encode `images` (cells, resolution, resolution, 3), with values from 0 to 255, as (cells, output_size)."""
        feature_maps = self.features(images.permute(0, 3, 1, 2) / 64 - 2)
        coordinates = torch.linspace(-2, 2, feature_maps.shape[-1], device=feature_maps.device)
        keypoints = feature_maps.flatten(2).softmax(2) @ torch.cartesian_prod(coordinates, coordinates)
        return self.keypoint_projection(keypoints.flatten(1)).tanh()


class Decoder(nn.Module):
    """An LSTM language model conditioned on a location.

    The order of the attributes determines each one's initial weights. Their names are used by `checkpoint_names`.

    Args:
        settings: The architecture and dropout rates.
        vocabulary_size: The number of tokens, including START_TOKEN and END_TOKEN.
        cell_count: The number of grid cells.
        generator: The source of the initial weights.
    """

    def __init__(
        self, settings: SpatialSettings, vocabulary_size: int, cell_count: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.settings = settings
        self.cell_count = cell_count
        self.vision_encoder = VisionEncoder() if settings.place == "picture" else None
        location_size = VisionEncoder.output_size if self.vision_encoder else cell_count
        is_multiplicative = settings.binding == "multiply"
        input_size = settings.embedding + (1 if is_multiplicative else location_size)
        self.embedding = nn.Parameter(torch.empty(vocabulary_size, settings.embedding))
        self.location_weights = nn.Parameter(torch.empty(vocabulary_size, location_size)) if is_multiplicative else None
        # The four gates are stacked in the order input, forget, output, candidate.
        self.input_projection = nn.Linear(input_size, 4 * settings.hidden)
        self.recurrent_weight = nn.Parameter(torch.empty(4 * settings.hidden, settings.hidden))
        self.output_projection = nn.Linear(settings.hidden, vocabulary_size if settings.read_out == "words" else 1)
        self._initialise_parameters(generator)

    def _initialise_parameters(self, generator: torch.Generator) -> None:
        """Apply Keras's defaults: Glorot weights, orthogonal recurrent weights, forget bias 1, embeddings in ±0.05."""
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                nn.init.xavier_uniform_(layer.weight, generator=generator)
                nn.init.zeros_(layer.get_parameter("bias"))
        nn.init.uniform_(self.embedding, -0.05, 0.05, generator)
        if self.location_weights is not None:
            nn.init.uniform_(self.location_weights, -0.05, 0.05, generator)
        nn.init.orthogonal_(self.recurrent_weight, generator=generator)
        hidden_size = self.settings.hidden
        nn.init.ones_(self.input_projection.bias[hidden_size : 2 * hidden_size])

    def forward(self, tree: PrefixTree, images: Tensor, dropout_generator: torch.Generator | None = None) -> Tensor:
        """Score the sentences of `tree`.

        Args:
            tree: The sentences and their locations.
            images: (cells, resolution, resolution, 3). Used only with `place: picture`.
            dropout_generator: The source of dropout masks. None disables dropout.

        Returns:
            (sentences, steps): log P(next token | prefix, location), and 0 after the end of a sentence.
            With `read_out: count`, (sentences, 1): the predicted log count.
        """
        gate_inputs = self._project_inputs(tree, images, dropout_generator).index_select(1, tree.input_indices)
        hidden_states = self._run_lstm(tree, gate_inputs)
        logits = torch.addmm(self.output_projection.bias[:, None], self.output_projection.weight, hidden_states)
        if self.settings.read_out == "count":
            return logits[0, tree.nodes[:, -1:]]
        return _gather_log_probabilities(logits, tree)

    def _project_inputs(self, tree: PrefixTree, images: Tensor, generator: torch.Generator | None) -> Tensor:
        """Return (4 * hidden, roots * vocabulary): the input term of the gates for each token at each root."""
        settings = self.settings
        root_count = len(tree.root_cells)
        if self.vision_encoder:
            locations = self.vision_encoder(images)[tree.root_cells]
        else:
            locations = functional.one_hot(tree.root_cells, self.cell_count).float()
        locations = _apply_dropout(locations, locations.shape, settings.input_dropout, generator)
        embeddings = self.embedding.expand(root_count, -1, -1)
        embeddings = _apply_dropout(embeddings, embeddings.shape, settings.embedding_dropout, generator)
        embeddings = _apply_dropout(embeddings, (root_count, 1, settings.embedding), settings.input_dropout, generator)
        if self.location_weights is None:
            location_inputs = locations[:, None]
        else:
            location_inputs = (locations @ self.location_weights.T)[:, :, None]
        input_sizes = [settings.embedding, location_inputs.shape[2]]
        word_columns, location_columns = self.input_projection.weight.split(input_sizes, dim=1)
        word_term = functional.linear(embeddings, word_columns)
        location_term = functional.linear(location_inputs, location_columns, self.input_projection.bias)
        return (word_term + location_term).flatten(0, 1).T.contiguous()

    def _run_lstm(self, tree: PrefixTree, gate_inputs: Tensor) -> Tensor:
        """Compute the hidden states (hidden, nodes) from `gate_inputs` (4 * hidden, nodes), one depth at a time."""
        # With nodes on the last axis each gate is contiguous in memory, which lets the sigmoid vectorise.
        hidden_state = gate_inputs.new_zeros(self.settings.hidden, len(tree.root_cells))
        cell_state = torch.zeros_like(hidden_state)
        node_counts = [len(parents) for parents in tree.parents]
        hidden_states = []
        for parents, inputs in zip(tree.parents, gate_inputs.split(node_counts, dim=1)):
            gates = torch.addmm(inputs, self.recurrent_weight, hidden_state.index_select(1, parents))
            input_gate, forget_gate, output_gate, candidate = gates.view(4, -1, len(parents)).unbind()
            retained_state = forget_gate.sigmoid() * cell_state.index_select(1, parents)
            cell_state = torch.addcmul(retained_state, input_gate.sigmoid(), candidate.tanh())
            hidden_state = output_gate.sigmoid() * cell_state.tanh()
            hidden_states.append(hidden_state)
        return torch.cat(hidden_states, dim=1)


def _gather_log_probabilities(logits: Tensor, tree: PrefixTree) -> Tensor:
    """Return (sentences, steps) log-probabilities of `tree.next_tokens` under `logits` (vocabulary, nodes)."""
    # log_softmax is written out, because torch's is several times slower over the first axis.
    logits = logits - logits.detach().amax(dim=0)
    nodes = tree.nodes.flatten()
    flat_indices = tree.next_tokens.clamp(min=0).flatten() * logits.shape[1] + nodes
    target_logits = logits.flatten().index_select(0, flat_indices)
    log_normalisers = logits.exp().sum(dim=0).log().index_select(0, nodes)
    return (target_logits - log_normalisers).view_as(tree.nodes) * (tree.next_tokens != PAD_TOKEN)


def _apply_dropout(
    values: Tensor, mask_shape: tuple[int, ...], rate: float, generator: torch.Generator | None
) -> Tensor:
    """Apply inverted dropout. The mask is drawn on the CPU, so it is the same on every device."""
    if generator is None or not rate:
        return values
    mask = (torch.rand(mask_shape, generator=generator) >= rate) / (1 - rate)
    return values * mask.to(values.device)
