"""Log-probabilities of token sequences under a causal language model, with common prefixes computed once."""

from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from inspect import signature
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

_MIN_SAVED_TOKEN_COUNT = 32  # a prefix that saves fewer does not repay a forward pass of its own


class TokenSequence(NamedTuple):
    token_ids: tuple[int, ...]
    start: int
    """The index of the first token that is scored; at least 1."""


def count_common_tokens(sequences: Sequence[Sequence[int]]) -> int:
    """Return the length of the longest common prefix of `sequences`."""
    first = min(map(tuple, sequences))
    last = max(map(tuple, sequences))
    return next((index for index, (a, b) in enumerate(zip(first, last)) if a != b), len(first))


def score_sequences(network: Any, sequences: Sequence[TokenSequence], batch_size: int) -> np.ndarray:
    """Return (sequences,): the sum of the log-probabilities of each sequence's tokens from its `start`."""
    scorer = _Scorer(network, sequences, batch_size)
    indices = list(range(len(sequences)))
    with torch.inference_mode():
        if _has_attention_cache(network):
            scorer.score_branch(indices, DynamicCache(config=network.config), 0)
        else:
            scorer.score_leaves(indices, None, 0)
    return scorer.totals


def _has_attention_cache(network: Any) -> bool:
    """Return whether the cache holds keys and values alone. A recurrent state cannot be extended by many tokens."""
    if "cache" not in signature(network.forward).parameters:
        return False
    layers = DynamicCache(config=network.config).layers
    return all(type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers)


class _Scorer:
    """In each method, `cache` holds the first `offset` tokens, which the sequences at `indices` have in common."""

    def __init__(self, network: Any, sequences: Sequence[TokenSequence], batch_size: int) -> None:
        self.network = network
        self.sequences = sequences
        self.inputs = [sequence.token_ids[:-1] for sequence in sequences]
        self.batch_size = batch_size
        self.totals = np.zeros(len(sequences))

    def score_branch(self, indices: list[int], cache: Any, offset: int) -> None:
        """Run the common prefix once, then each branch that repays its own pass, then the rest in batches."""
        end = self._count_common_inputs(indices)
        if end > offset:
            cache = self._run_batch([indices], cache, offset, end)
        branches = defaultdict(list)
        for index in indices:
            if len(self.inputs[index]) > end:
                branches[self.inputs[index][end]].append(index)
        leaves = []
        for branch in branches.values():
            distinct_count = len({self.inputs[index] for index in branch})
            if (distinct_count - 1) * (self._count_common_inputs(branch) - end) >= _MIN_SAVED_TOKEN_COUNT:
                self.score_branch(branch, cache, end)
            else:
                leaves += branch
        self.score_leaves(leaves, cache, end)

    def score_leaves(self, indices: list[int], cache: Any, offset: int) -> None:
        """Run each distinct input to its end. Sequences that differ only in the last token have one row."""
        rows = defaultdict(list)
        for index in indices:
            rows[self.inputs[index]].append(index)
        for batch in batched(sorted(rows, key=len), self.batch_size, strict=False):
            self._run_batch([rows[tokens] for tokens in batch], cache, offset, len(batch[-1]))

    def _count_common_inputs(self, indices: list[int]) -> int:
        return count_common_tokens([self.inputs[index] for index in indices])

    def _run_batch(self, rows: list[list[int]], cache: Any, offset: int, end: int) -> Any:
        """Run the inputs from `offset` to `end`, add their predictions to `totals`, and return the extended cache."""
        device = self.network.device
        # The padding is on the right, where causal attention hides it from every scored position.
        input_ids = torch.zeros((len(rows), end - offset), dtype=torch.long)
        for row, indices in enumerate(rows):
            tokens = self.inputs[indices[0]][offset:end]
            input_ids[row, : len(tokens)] = torch.tensor(tokens)
        options: dict[str, Any] = {"use_cache": False}
        if cache is not None:
            cache = deepcopy(cache)
            cache.reorder_cache(torch.zeros(len(rows), dtype=torch.long, device=device))
            options = {"use_cache": True, "cache": cache}
        first_start = min(self.sequences[index].start for indices in rows for index in indices)
        first_position = min(max(offset, first_start - 1), end - 1)
        output = self.network(
            input_ids=input_ids.to(device),
            attention_mask=torch.ones((len(rows), end), dtype=torch.long, device=device),
            logits_to_keep=end - first_position,
            **options,
        )
        log_probabilities = output.logits[:, first_position - end :].float().log_softmax(dim=2)
        predictions = [
            (index, row, position - first_position, self.sequences[index].token_ids[position + 1])
            for row, indices in enumerate(rows)
            for index in indices
            for position in range(max(offset, self.sequences[index].start - 1), min(end, len(self.inputs[index])))
        ]
        if predictions:
            sequence_indices, *coordinates = map(list, zip(*predictions))
            np.add.at(self.totals, sequence_indices, log_probabilities[*coordinates].cpu().numpy())
        return cache
