import numpy as np
import pytest
import torch

from wuglab.subjects.base import Briefing, Lesson, Sheet
from wuglab.subjects.spatial.network import Decoder
from wuglab.subjects.spatial.prefix_tree import END_TOKEN, PAD_TOKEN, START_TOKEN, build_prefix_tree
from wuglab.subjects.spatial.settings import SpatialSettings
from wuglab.subjects.spatial.subject import SpatialLanguageModel

SENTENCES = ["up", "down", "up and down"]
COUNTS = np.array([[60, 10, 20], [20, 80, 20], [20, 10, 60]])
FULL_BATCH_SETTINGS = {
    "batches": 1,
    "shared_dropout": True,
    "embedding_dropout": 0,
    "input_dropout": 0,
    "learning_rate": 0.03,
}


def create_sheet_fields(sentences=SENTENCES, resolution=0, seed=0):
    pictures = np.zeros((3, resolution, resolution, 3), np.uint8)
    for cell, picture in enumerate(pictures):
        picture[4:8, 5 * cell : 5 * cell + 4, 0] = 255
    vocabulary = sorted({word for sentence in sentences for word in sentence.split()})
    return {
        "sentences": sentences,
        "vocabulary": vocabulary,
        "cells": np.arange(3),
        "rows": np.zeros(3, int),
        "columns": np.arange(3),
        "landmark": (1, 1),
        "pictures": pictures,
        "rng": np.random.default_rng(seed),
        "answer_key": None,
    }


def train_model(model, epochs, first_epoch=0, total_epochs=None):
    model.begin(Briefing("study", True, SENTENCES))
    counts = {"training": COUNTS, "validation": COUNTS // 10, "epochs": total_epochs or epochs}
    sheets = {
        epoch: create_sheet_fields(resolution=model.resolution, seed=epoch)
        for epoch in range(first_epoch, first_epoch + epochs)
    }
    return [model.study(Lesson(**fields, **counts, epoch=epoch)) for epoch, fields in sheets.items()]


def rate_sentences(model, sentences=SENTENCES):
    model.begin(Briefing("rate", False, sentences))
    return model.rate(Sheet(**create_sheet_fields(sentences, model.resolution)))


def create_model(**settings):
    return SpatialLanguageModel(SpatialSettings(**settings), 1)


@pytest.mark.parametrize("merge_roots", [False, True])
def test_prefix_tree_decoder_matches_torch_lstm_scores_and_gradients(merge_roots):
    rng = np.random.default_rng(3)
    hidden_size = 5
    tokens = np.full((60, 7), PAD_TOKEN)
    cells = rng.integers(4, size=60)
    for row in tokens:
        words = [START_TOKEN, *rng.integers(2, 5, rng.integers(1, 5)), END_TOKEN]
        row[: len(words)] = words
    decoder = Decoder(SpatialSettings(hidden=hidden_size, embedding=3), 5, 4, torch.Generator().manual_seed(0))
    order = torch.arange(4 * hidden_size).view(4, -1)[[0, 1, 3, 2]].flatten()  # torch stacks the candidate third
    weights = {"weight_ih_l0": decoder.input_projection.weight[order], "weight_hh_l0": decoder.recurrent_weight[order]}
    weights |= {"bias_ih_l0": decoder.input_projection.bias[order], "bias_hh_l0": torch.zeros(4 * hidden_size)}
    token_ids = torch.tensor(tokens).clamp(min=0)
    inputs = torch.cat([decoder.embedding[token_ids[:, :-1]], torch.eye(4)[cells][:, None].expand(-1, 6, -1)], dim=2)
    states, _ = torch.func.functional_call(torch.nn.LSTM(7, hidden_size, batch_first=True), weights, (inputs,))
    steps = decoder.output_projection(states).log_softmax(2).gather(2, token_ids[:, 1:, None])[..., 0]
    expected = (steps * torch.tensor(tokens[:, 1:] != PAD_TOKEN)).sum(dim=1)
    actual = decoder(build_prefix_tree(tokens, cells, 5, merge_roots), torch.zeros(0)).sum(dim=1)
    torch.testing.assert_close(actual, expected)
    gradients = (torch.autograd.grad(scores.mean(), list(decoder.parameters())) for scores in (actual, expected))
    torch.testing.assert_close(*gradients)


def test_initialisation_matches_keras_defaults():
    network = Decoder(SpatialSettings(), 16, 48, torch.Generator().manual_seed(0))
    torch.testing.assert_close(network.recurrent_weight.T @ network.recurrent_weight, torch.eye(15))
    assert network.input_projection.bias.tolist() == [0] * 15 + [1] * 15 + [0] * 30
    assert network.embedding.abs().max().item() == pytest.approx(0.05, abs=0.002)
    assert network.input_projection.weight.abs().max().item() == pytest.approx((6 / (63 + 60)) ** 0.5, abs=0.002)


@pytest.mark.parametrize("merge_roots", [False, True])
def test_dropout_masks_differ_between_sentences_unless_roots_are_merged(merge_roots):
    network = Decoder(SpatialSettings(), 3, 1, torch.Generator().manual_seed(0))
    tree = build_prefix_tree(np.tile([START_TOKEN, 2, END_TOKEN], (20, 1)), np.zeros(20, int), 3, merge_roots)
    scores = network(tree, torch.zeros(0), torch.Generator().manual_seed(0)).sum(dim=1)
    assert len(scores.unique()) == (1 if merge_roots else 20)
    assert not torch.allclose(scores, network(tree, torch.zeros(0)).sum(dim=1))


@pytest.mark.parametrize("location_settings", [{}, {"place": "picture", "resolution": 16, "learning_rate": 0.01}])
def test_model_learns_the_planted_probabilities_and_their_entropy(location_settings):
    model = create_model(**FULL_BATCH_SETTINGS | location_settings, schedule="anneal")
    losses = train_model(model, 300)
    probabilities = COUNTS / COUNTS.sum(axis=0)
    assert rate_sentences(model) == pytest.approx(probabilities, abs=0.02)
    assert losses[-1] == pytest.approx([-(COUNTS * np.log(probabilities)).sum() / COUNTS.sum()] * 2, abs=0.01)


def test_without_the_end_tag_a_word_also_counts_the_sentences_that_it_begins():
    model = create_model(**FULL_BATCH_SETTINGS, end_tag=False)
    train_model(model, 150)
    assert rate_sentences(model)[0] == pytest.approx([0.8, 0.2, 0.8], abs=0.03)


def test_the_count_read_out_learns_the_counts():
    model = create_model(**FULL_BATCH_SETTINGS, read_out="count", binding="multiply", schedule="anneal")
    train_model(model, 300)
    assert rate_sentences(model) == pytest.approx(COUNTS / COUNTS.mean(), abs=0.05)


def test_the_papers_settings_take_an_update_for_every_eight_instances():
    model = create_model()
    losses = train_model(model, 3)
    assert model.update_count == 3 * 38
    assert losses[2].training < losses[0].training


def test_a_restored_subject_continues_identically():
    uninterrupted, interrupted = (create_model(batches=4, learning_rate=0.02, schedule="anneal") for _ in range(2))
    train_model(uninterrupted, 6)
    train_model(interrupted, 3, total_epochs=6)
    resumed = interrupted.copy()
    train_model(resumed, 3, first_epoch=3, total_epochs=6)
    assert np.array_equal(rate_sentences(uninterrupted), rate_sentences(resumed))
    assert not np.array_equal(rate_sentences(uninterrupted), rate_sentences(interrupted))


def test_extending_the_vocabulary_preserves_ratings():
    model = create_model(**FULL_BATCH_SETTINGS)
    train_model(model, 100)
    before = rate_sentences(model)
    assert rate_sentences(model, [*SENTENCES, "wug"])[:3] == pytest.approx(before, abs=0.05)


def test_checkpoint_uses_the_released_tensor_names():
    model = create_model(place="picture", resolution=16, binding="multiply")
    rate_sentences(model)
    layer_names = ["eye.features.0", "eye.features.2", "eye.mix", "inward", "outward"]
    parameter_names = ["embedding", "weighing", "recurrent"]
    parameter_names += [f"{layer}.{suffix}" for layer in layer_names for suffix in ("weight", "bias")]
    expected = {prefix + name for prefix in ("", "first.", "second.") for name in parameter_names}
    assert model.state()["tensors"].keys() == expected
