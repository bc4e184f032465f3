"""Layerwise attention (Hill et al., section 4.4)."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class LayerwiseAttention(nn.Module):
    """One softmax over every location of every convolutional layer, with the instruction embedding as the query."""

    def __init__(self, channel_counts: list[int], embedding_size: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Linear(count, embedding_size) for count in channel_counts)

    def compute_weights(self, feature_maps: list[Tensor], instruction: Tensor) -> list[Tensor]:
        """Compute the attention weights.

        Args:
            feature_maps: For each layer, (batch, channels, height, width).
            instruction: (batch, embedding).

        Returns:
            For each layer, (batch, height, width). A sample's weights sum to 1 over all layers together.
        """
        scores = []
        for features, projection in zip(feature_maps, self.projections):
            assert isinstance(projection, nn.Linear)
            # (W v + b) . e is computed as v . (W' e) + b . e, which avoids projecting every location v.
            query = instruction @ projection.weight
            locations = features.permute(0, 2, 3, 1).flatten(1, 2)
            scores.append((locations * query[:, None]).sum(2) + (instruction @ projection.bias)[:, None])
        location_counts = [layer_scores.shape[1] for layer_scores in scores]
        flat_weights = torch.cat(scores, dim=1).softmax(1).split(location_counts, dim=1)
        return [weights.unflatten(1, features.shape[2:]) for weights, features in zip(flat_weights, feature_maps)]

    def forward(self, feature_maps: list[Tensor], instruction: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Weight the feature maps. The arguments are those of `compute_weights`.

        Returns:
            The weighted maps, pooled to the top layer's size, as (batch, sum of channels, height, width);
            and the weights.
        """
        layer_weights = self.compute_weights(feature_maps, instruction)
        # With this factor, uniform attention leaves the features unchanged.
        location_count = sum(weights[0].numel() for weights in layer_weights)
        *lower_maps, top_map = [
            features * (location_count * weights[:, None]) for features, weights in zip(feature_maps, layer_weights)
        ]
        pooled_maps = [pool_feature_maps(features, top_map.shape[-1]) for features in lower_maps]
        return torch.cat([*pooled_maps, top_map], dim=1), layer_weights


def pool_feature_maps(features: Tensor, output_size: int) -> Tensor:
    """Average-pool (batch, channels, size, size) to (batch, channels, output_size, output_size).

    This is `adaptive_avg_pool2d` as two matrix products, because its backward pass is nondeterministic on CUDA.
    """
    identity = torch.eye(features.shape[-1], device=features.device)
    pooling_matrix = functional.adaptive_avg_pool1d(identity, output_size).T
    pooled_rows = pooling_matrix @ features.permute(0, 2, 3, 1).flatten(2)
    return (pooling_matrix @ pooled_rows.unflatten(2, (-1, features.shape[1]))).permute(0, 3, 1, 2)
