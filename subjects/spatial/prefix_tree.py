"""A batch of sentences as a prefix tree, so that a recurrent network computes each common prefix once."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

START_TOKEN = 0
END_TOKEN = 1
PAD_TOKEN = -1
SPECIAL_TOKEN_COUNT = 2  # the ids of words start here


@dataclass(frozen=True)
class PrefixTree:
    """A root is a cell with one set of dropout masks. A node is a root and a prefix. Nodes are numbered by depth."""

    root_cells: torch.Tensor
    """(roots,): each root's cell index."""
    parents: list[torch.Tensor]
    """For each depth, each node's parent, as an index among the nodes of the previous depth."""
    input_indices: torch.Tensor
    """(nodes,): `root * vocabulary_size + token`, for the last token of each node's prefix."""
    nodes: torch.Tensor
    """(sentences, steps): the node of the prefix at each step. After the end of a sentence, its last node."""
    next_tokens: torch.Tensor
    """(sentences, steps): the token that follows the prefix, or PAD_TOKEN."""


def build_prefix_tree(
    token_ids: np.ndarray, cells: np.ndarray, vocabulary_size: int, merge_roots: bool, device: str = "cpu"
) -> PrefixTree:
    """Build the tree of a batch.

    Args:
        token_ids: (sentences, length). Each row runs from START_TOKEN to END_TOKEN and is padded with PAD_TOKEN.
        cells: (sentences,): the index of the cell that each sentence describes.
        vocabulary_size: The number of tokens, including START_TOKEN and END_TOKEN.
        merge_roots: Whether sentences with the same cell have one root. Otherwise each sentence has its own.
        device: The device of the tree's tensors.
    """
    if merge_roots:
        root_cells, current_nodes = np.unique(cells, return_inverse=True)
    else:
        root_cells = cells
        current_nodes = np.arange(len(cells))
    max_length = (token_ids != PAD_TOKEN).sum(axis=1).max()
    next_tokens = token_ids[:, 1:max_length]
    nodes = np.zeros(next_tokens.shape, np.int64)
    node_roots = np.arange(len(root_cells))
    parents = []
    input_indices = []
    node_count = 0
    for step in range(next_tokens.shape[1]):
        is_active = next_tokens[:, step] != PAD_TOKEN
        edges = current_nodes[is_active] * vocabulary_size + token_ids[is_active, step]
        unique_edges, edge_indices = np.unique(edges, return_inverse=True)
        current_nodes[is_active] = edge_indices
        step_parents, step_tokens = np.divmod(unique_edges, vocabulary_size)
        node_roots = node_roots[step_parents]
        parents.append(step_parents)
        input_indices.append(node_roots * vocabulary_size + step_tokens)
        nodes[:, step] = np.where(is_active, node_count + current_nodes, nodes[:, step - 1])
        node_count += len(unique_edges)
    to_tensor = partial(torch.as_tensor, device=device)
    return PrefixTree(
        root_cells=to_tensor(root_cells),
        parents=[to_tensor(step_parents) for step_parents in parents],
        input_indices=to_tensor(np.concatenate(input_indices)),
        nodes=to_tensor(nodes),
        next_tokens=to_tensor(next_tokens),
    )
