"""The `spatial-lm` subject. It trains on (sentence, cell) instances, and rates a pair by P(sentence | cell)."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from wuglab.subjects.base import Briefing, Lesson, Losses, Sheet, State, Subject
from wuglab.subjects.checkpoint_names import get_stored_name
from wuglab.subjects.devices import prepare_device
from wuglab.subjects.spatial.network import Decoder
from wuglab.subjects.spatial.prefix_tree import (
    END_TOKEN,
    PAD_TOKEN,
    SPECIAL_TOKEN_COUNT,
    START_TOKEN,
    PrefixTree,
    build_prefix_tree,
)
from wuglab.subjects.spatial.settings import SpatialSettings

MAX_RATING_BATCH_SIZE = 10_000


class Batch(NamedTuple):
    tree: PrefixTree
    instance_counts: Tensor
    """(sentences,): the number of instances that each sentence of `tree` represents."""


class SpatialLanguageModel(Subject):
    """Trains a `Decoder` with Adam. The decoder is built at the first block, which gives the vocabulary and grid.

    An item index is `sentence_index * len(sheet.cells) + cell_index`, a flat index into a lesson's counts.
    """

    Settings = SpatialSettings
    settings: SpatialSettings

    def __init__(self, settings: SpatialSettings, seed: int) -> None:
        super().__init__(settings, seed)
        prepare_device(settings.device)
        self.resolution = settings.resolution if settings.place == "picture" else 0
        self.validation_fraction = settings.validation
        self.vocabulary: dict[str, int] = {}
        self.network: Decoder | None = None
        self.moments: dict[str, list[Tensor]] = {}
        self.update_count = 0
        self._token_ids = np.empty((0, 0), np.int64)
        self._full_batches: dict[str, Batch] = {}

    def begin(self, briefing: Briefing) -> None:
        self._token_ids = np.empty((0, 0), np.int64)
        self._full_batches = {}

    def study(self, lesson: Lesson) -> Losses:
        network = self._prepare_network(lesson)
        images = self._to_tensor(lesson.pictures)
        dropout_generator = torch.Generator().manual_seed(int(lesson.rng.integers(2**63)))
        instance_count = int(lesson.training.sum())
        batch_count = min(instance_count, self.settings.batches or math.ceil(instance_count / self.settings.batch_size))
        training_loss = 0.0
        for batch_index, batch in enumerate(self._generate_batches(lesson, batch_count)):
            loss = self._compute_loss(network(batch.tree, images, dropout_generator), batch.instance_counts)
            progress = (lesson.epoch + batch_index / batch_count) / lesson.epochs
            self._update_parameters(network, loss, progress)
            training_loss += loss.item() * batch.instance_counts.sum().item() / instance_count
        if not lesson.validation.any():
            return Losses(training_loss, None)
        with torch.no_grad():
            batch = self._get_full_batch(lesson, "validation")
            validation_loss = self._compute_loss(network(batch.tree, images), batch.instance_counts)
        return Losses(training_loss, validation_loss.item())

    @torch.no_grad()
    def rate(self, sheet: Sheet) -> np.ndarray:
        network = self._prepare_network(sheet)
        images = self._to_tensor(sheet.pictures)
        item_count = len(sheet.sentences) * len(sheet.cells)
        ratings = []
        for item_indices in np.array_split(np.arange(item_count), math.ceil(item_count / MAX_RATING_BATCH_SIZE)):
            tree = self._build_tree(sheet, item_indices, merge_roots=True)
            scores = network(tree, images)
            if self.settings.read_out == "words" and not self.settings.end_tag:
                scores *= tree.next_tokens != END_TOKEN
            ratings.append(scores.double().sum(dim=1).exp())
        return torch.cat(ratings).view(len(sheet.sentences), -1).cpu().numpy()

    def _to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.settings.device)

    def _compute_loss(self, scores: Tensor, instance_counts: Tensor) -> Tensor:
        """Return the scalar loss of `scores`, the output of `Decoder.forward`."""
        if self.settings.read_out == "count":
            # Poisson loss. Counts are divided by their mean, so that training and validation losses are comparable.
            return (scores[:, 0].exp() - instance_counts / instance_counts.mean() * scores[:, 0]).mean()
        # Equation 13: the cross-entropy of a sentence, averaged over instances.
        return -(instance_counts @ scores).sum() / instance_counts.sum()

    def _update_parameters(self, network: Decoder, loss: Tensor, progress: float) -> None:
        """Take one Adam step on `loss`. `progress` is the completed fraction of the phase's epochs."""
        settings = self.settings
        parameters: list[Tensor] = list(network.parameters())
        gradients = list(torch.autograd.grad(loss, parameters))
        learning_rate = settings.learning_rate
        if settings.schedule == "anneal":
            learning_rate *= min(1, 2 * (1 - progress))
        step_counts = torch.full((len(parameters),), float(self.update_count), device=settings.device)
        # The functional form avoids torch.optim.Adam's import of torch._dynamo, which takes over a second.
        with torch.no_grad():
            adam(
                params=parameters,
                grads=gradients,
                exp_avgs=self.moments["first"],
                exp_avg_sqs=self.moments["second"],
                max_exp_avg_sqs=[],
                state_steps=list(step_counts.unbind()),
                fused=True,
                amsgrad=False,
                beta1=settings.betas[0],
                beta2=settings.betas[1],
                lr=learning_rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )
        self.update_count += 1

    def _generate_batches(self, lesson: Lesson, batch_count: int) -> Iterator[Batch]:
        """Shuffle the training instances of `lesson` and yield them in `batch_count` batches."""
        merge_roots = self.settings.shared_dropout
        if batch_count == 1 and merge_roots:
            yield self._get_full_batch(lesson, "training")
            return
        instance_items = lesson.rng.permutation(np.arange(lesson.training.size).repeat(lesson.training.ravel()))
        for item_indices in np.array_split(instance_items, batch_count):
            if merge_roots:
                item_indices, instance_counts = np.unique(item_indices, return_counts=True)
            else:
                instance_counts = np.ones(len(item_indices))
            yield Batch(self._build_tree(lesson, item_indices, merge_roots), self._to_tensor(instance_counts))

    def _get_full_batch(self, lesson: Lesson, split: Literal["training", "validation"]) -> Batch:
        """Return all instances of `split` as one batch, which is cached for the block."""
        if split not in self._full_batches:
            counts = lesson.training if split == "training" else lesson.validation
            if self.settings.read_out == "count":
                # A zero count is a target too, but only for a sentence that is trained at some cell.
                is_trained_sentence = lesson.training.any(axis=1, keepdims=True)
                item_indices = np.flatnonzero(np.broadcast_to(is_trained_sentence, counts.shape))
            else:
                item_indices = np.flatnonzero(counts)
            tree = self._build_tree(lesson, item_indices, merge_roots=True)
            self._full_batches[split] = Batch(tree, self._to_tensor(counts.flat[item_indices]))
        return self._full_batches[split]

    def _build_tree(self, sheet: Sheet, item_indices: np.ndarray, merge_roots: bool) -> PrefixTree:
        sentence_indices, cell_indices = np.divmod(item_indices, len(sheet.cells))
        return build_prefix_tree(
            self._token_ids[sentence_indices],
            sheet.cells[cell_indices],
            SPECIAL_TOKEN_COUNT + len(self.vocabulary),
            merge_roots,
            self.settings.device,
        )

    def _prepare_network(self, sheet: Sheet) -> Decoder:
        """Return the network. The first call in a block extends the vocabulary and tokenises `sheet.sentences`."""
        if self.network is None or not self._token_ids.size:
            words = list(dict.fromkeys([*self.vocabulary, *sheet.vocabulary]))
            if self.network is None or len(words) > len(self.vocabulary):
                self._build_network(words, len(sheet.pictures), self.state())
            self._token_ids = self._tokenise_sentences(sheet.sentences)
        assert self.network is not None
        return self.network

    def _tokenise_sentences(self, texts: Sequence[str]) -> np.ndarray:
        """Return (len(texts), length) token ids in the format that `build_prefix_tree` takes."""
        sentences = [[START_TOKEN, *(self.vocabulary[word] for word in text.split()), END_TOKEN] for text in texts]
        token_ids = np.full((len(sentences), max(map(len, sentences))), PAD_TOKEN)
        for row, sentence in zip(token_ids, sentences):
            row[: len(sentence)] = sentence
        return token_ids

    def _build_network(self, words: list[str], cell_count: int, state: State) -> None:
        """Create a network for `words`, and load `state`, which is empty or has a prefix of `words` as vocabulary."""
        self.vocabulary = {word: token_id for token_id, word in enumerate(words, SPECIAL_TOKEN_COUNT)}
        generator = torch.Generator().manual_seed(self.seed)
        self.network = Decoder(self.settings, SPECIAL_TOKEN_COUNT + len(words), cell_count, generator)
        self.network.to(self.settings.device)
        self.moments = {
            moment: [torch.zeros_like(parameter) for parameter in self.network.parameters()]
            for moment in ("first", "second")
        }
        self.update_count = state.get("updates", 0)
        if state:
            for name, tensor in self._get_checkpoint_tensors(self.network).items():
                stored_tensor = self._to_tensor(state["tensors"][name])
                tensor[: len(stored_tensor)] = stored_tensor

    def _get_checkpoint_tensors(self, network: Decoder) -> dict[str, Tensor]:
        """Return the parameters and Adam's moments by their stored names, without copying."""
        parameters = {get_stored_name(name): tensor for name, tensor in network.state_dict().items()}
        moments = {
            f"{moment}.{name}": tensor
            for moment, tensors in self.moments.items()
            for name, tensor in zip(parameters, tensors)
        }
        return parameters | moments

    def state(self) -> State:
        if self.network is None:
            return {}
        tensors = self._get_checkpoint_tensors(self.network)
        return {
            "words": list(self.vocabulary),
            "cells": self.network.cell_count,
            "updates": self.update_count,
            "tensors": {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()},
        }

    def restore(self, state: State) -> None:
        self.vocabulary = {}
        self.network = None
        self.moments = {}
        if state:
            self._build_network(state["words"], state["cells"], state)
