import itertools
import math

import numpy as np
import pytest
import torch

from wuglab import api
from wuglab.engine.replay import load_replay
from wuglab.subjects import Briefing
from wuglab.subjects.a3c.agent import A3CAgent
from wuglab.subjects.a3c.attention import LayerwiseAttention, pool_feature_maps
from wuglab.subjects.a3c.loss import compute_advantages, compute_total_loss
from wuglab.subjects.a3c.network import A3CNetwork, apply_linear, normalise_frames, step_lstm_cell
from wuglab.subjects.a3c.optimiser import Optimiser, orthogonalise_matrix
from wuglab.subjects.a3c.saliency import compute_saliency
from wuglab.subjects.a3c.settings import A3CSettings

COLOUR_STUDY = {
    "sets__things": ["red", "green"],
    "trials__naming__options": {"target": {"colour": "$s"}, "foil": {"colour": "things"}},
    "phases": [
        {"name": name, "task": "point", "trials": "naming", "learning": name == "training", "count": count}
        for name, count in (("training", 5000), ("test", 600))
    ],
}
SMALL_AGENT = {
    "resolution": 21,
    "kernels": [3, 3, 3],
    "strides": [2, 2, 1],
    "channels": [8, 8, 8],
    "hidden": 32,
    "embedding": 16,
    "rooms": 16,
}
SMALL_AGENT |= {"kind": "a3c", "per_condition": 1, "unroll": 1, "learning_rate": 0.003, "entropy_cost": 0.1}
TEST_ACCURACY_QUERY = "SELECT avg(correct) FROM trials WHERE phase = 'test'"


def test_returns_match_a_hand_worked_case():
    rewards, values = np.array([[0.0], [1], [2]]), np.array([[0.5], [0.25], [1], [4]])
    ended = np.array([[False], [True], [False]])
    # Returns at a discount of 0.5: 0 + 1/2, then 1 as the trial ends, then 2 + 4/2 from the last value.
    assert (compute_advantages(rewards, values, ended, 0.5, 1) + values[:-1]).ravel().tolist() == [0.5, 1, 4]
    assert compute_advantages(rewards, values, ended, 0.5, 0).ravel().tolist() == [0.125 - 0.5, 0.75, 3]


def test_the_loss_and_its_gradient_match_a_hand_worked_case():
    value = torch.tensor([0.5], requires_grad=True)
    loss = compute_total_loss(
        torch.tensor([[0.25, 0.75]]).log(), value, torch.tensor([0]), torch.tensor([2.0]), 0.5, 0.1
    )
    entropy = 0.25 * math.log(4) + 0.75 * math.log(4 / 3)
    assert loss.item() == pytest.approx(2 * math.log(4) + 0.5 * 4 - 0.1 * entropy)
    assert torch.autograd.grad(loss, value)[0].item() == pytest.approx(-2)


@pytest.mark.parametrize(("clip", "gradient"), [(100, 3), (2, 2)])
def test_rmsprop_matches_tensorflow_update_rule(clip, gradient):
    weight = torch.tensor([1.0], requires_grad=True)
    Optimiser({"w": weight}, A3CSettings(optimiser="rmsprop", gradient_clip=clip)).step(3 * weight.sum(), 0.1)
    assert weight.item() == pytest.approx(1 - 0.1 * gradient / math.sqrt(0.99 + 0.01 * gradient**2 + 0.1))


def test_adam_agrees_with_torch():
    weight, reference_weight = (torch.tensor([1.0, -2.0], requires_grad=True) for _ in range(2))
    optimiser = Optimiser({"w": weight}, A3CSettings(gradient_clip=100))
    reference = torch.optim.Adam([reference_weight], 0.1, (0.9, 0.99), 1e-6)
    for _ in range(3):
        optimiser.step((weight**3).sum(), 0.1)
        reference.zero_grad()
        (reference_weight**3).sum().backward()
        reference.step()
    assert weight.tolist() == pytest.approx(reference_weight.tolist())


def test_muon_updates_hidden_weights_and_adam_updates_the_rest_as_in_torch():
    torch.manual_seed(0)
    kernel = torch.randn(4, 3, 2, 2).contiguous(memory_format=torch.channels_last).requires_grad_()
    head = torch.randn(2, 3, requires_grad=True)
    matrix, reference_head = (tensor.detach().flatten(1).clone().requires_grad_() for tensor in (kernel, head))
    settings = A3CSettings(optimiser="muon", gradient_clip=1e6, precision="bf16")  # torch's Muon always uses bf16
    optimiser = Optimiser({"vision.0.weight": kernel, "heads.weight": head}, settings)
    references = torch.optim.Muon([matrix], 0.25, 0, 0.9), torch.optim.Adam([reference_head], 0.01, (0.9, 0.99), 1e-6)
    for _ in range(3):
        optimiser.step((kernel**3).sum() + (head**3).sum(), 0.01)
        matrix.grad, reference_head.grad = 3 * matrix.detach() ** 2, 3 * reference_head.detach() ** 2
        for reference in references:
            reference.step()
    torch.testing.assert_close((kernel.flatten(1), head), (matrix, reference_head), atol=0.01, rtol=0)


def test_newton_schulz_in_fp32_applies_its_polynomial_to_the_singular_values():
    matrix = torch.randn(6, 20, generator=torch.Generator().manual_seed(0))
    left, values, right = torch.linalg.svd(matrix.double() / matrix.norm(), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    expected = (left * values @ right).float()
    torch.testing.assert_close(orthogonalise_matrix(matrix, torch.float32), expected, atol=1e-4, rtol=0)


@torch.no_grad()
def test_attention_is_one_softmax_over_all_layers():
    attention = LayerwiseAttention([1, 1], 1)
    for projection, (weight, bias) in zip(attention.projections, [(1, 0), (2, math.log(2))]):
        projection.weight.fill_(weight)
        projection.bias.fill_(bias)
    maps = [torch.tensor([[[[1.0, 2], [3, 4]]]]).log(), torch.tensor([[[[5.0]]]]).log()]
    low, top = attention.compute_weights(maps, torch.ones(1, 1))
    assert [*low.ravel().tolist(), top.item()] == pytest.approx([n / 60 for n in (1, 2, 3, 4, 2 * 25)])


@pytest.mark.parametrize("side", [20, 9])
def test_pooling_agrees_with_torch(side):
    maps = torch.randn(2, 3, side, side, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(pool_feature_maps(maps, 7), torch.nn.functional.adaptive_avg_pool2d(maps, 7))


def test_default_architecture_matches_the_paper():
    assert A3CSettings().layers == [(32, 8, 4, 0, 20), (64, 4, 2, 0, 9), (64, 3, 1, 0, 7)]


@pytest.mark.parametrize(
    "agent_settings",
    [
        {},
        {"mixing": "gate", "core": "none", "precision": "bf16"},
        {"mixing": "attention", "skip": True},
        {"encoder": "lstm", "skip": True},
        {"mixing": "filter", "padding": [0, 1, 1], "optimiser": "muon", "skip": True},
    ],
)
def test_an_agent_learns_from_pixels_and_reward(study_runner, agent_settings):
    assert (
        study_runner.query_rows(
            study_runner.run_study(subjects=SMALL_AGENT | agent_settings, **COLOUR_STUDY), TEST_ACCURACY_QUERY
        )[0][0]
        > 0.9
    )


def test_agent_without_encoder_does_not_exceed_no_instruction_accuracy(study_runner):
    predictable_study = COLOUR_STUDY | {
        "trials__naming__options": {"target": {"colour": "$s"}, "foil": {"colour": ["things", "white"]}}
    }
    no_instruction_accuracy = study_runner.check_study(**predictable_study).phases[0]["no_instruction_accuracy"]
    run = study_runner.run_study(subjects=SMALL_AGENT | {"encoder": "none"}, **predictable_study)
    accuracy = study_runner.query_rows(run, TEST_ACCURACY_QUERY)[0][0]
    assert 0.65 < accuracy < no_instruction_accuracy + 0.05 < 0.82


def test_attention_is_logged_and_saliency_depends_on_the_weights(study_runner):
    run = study_runner.run_study(
        subjects=SMALL_AGENT | {"mixing": "attention"}, **COLOUR_STUDY, phases__test__record="attention"
    )
    layer_totals = study_runner.query_rows(
        run, "SELECT label, sum(value), count(*) FROM recordings WHERE name = 'attention' GROUP BY 1"
    )
    assert layer_totals == [("green", pytest.approx(1), 3), ("red", pytest.approx(1), 3)]
    rooms, trained = load_replay(run, 1, None).environment, api.trained_subject(run, 1)
    maps = []
    for agent in trained, trained.copy(), A3CAgent(trained.settings, 99):
        agent.begin(Briefing("point", False, rooms.instructions))
        maps.append(np.stack(compute_saliency(agent, rooms.get_view(np.random.default_rng(0))).saliency).reshape(3, -1))
    assert (maps[0] == maps[1]).all()
    assert all(
        np.corrcoef(trained_map, untrained_map)[0, 1] < 0.7 for trained_map, untrained_map in zip(maps[0], maps[2])
    )
    assert api.dashboard(run, 1, study_runner.directory / "d.gif", instruction="a new $word").stat().st_size > 5000


def test_a_large_layer_gives_the_same_values_and_gradients_through_onednn():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(3264, 256), torch.randn(9, 3264, requires_grad=True)
    actual, expected = (
        (output, *torch.autograd.grad(output.square().sum(), [inputs, *layer.parameters()]))
        for output in (apply_linear(inputs, layer.weight, layer.bias), layer(inputs))
    )
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("rooms", [2, 64])
def test_lstm_step_matches_torch_values_and_gradients(rooms):
    torch.manual_seed(0)
    core = torch.nn.LSTMCell(256, 256)
    inputs, recurrent_state = (
        torch.randn(rooms, 256, requires_grad=True),
        torch.randn(rooms, 2, 256, requires_grad=True),
    )
    actual, expected = (
        (output, *torch.autograd.grad(output.square().sum(), [inputs, recurrent_state, *core.parameters()]))
        for output in (
            step_lstm_cell(core, inputs, recurrent_state),
            torch.stack(core(inputs, recurrent_state.unbind(1)), 1),
        )
    )
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_every_byte_is_centred_and_scaled():
    rgba_frames = np.arange(4 * 257).astype(np.uint8)[1:1025].reshape(1, 16, 16, 4)
    for frames in rgba_frames[..., :3], rgba_frames[..., 1:]:
        assert (normalise_frames(frames, "cpu").permute(0, 2, 3, 1).numpy() == frames / 64 - 2).all()


@pytest.mark.parametrize("seed", range(12))
def test_every_weight_of_a_random_architecture_is_trained(study_runner, seed):
    rng = np.random.default_rng(seed)
    # A layer of one or two channels may have only inactive ReLUs at initialisation.
    minimum_sizes = {"channels": 6, "kernels": 1, "padding": 0}
    sizes = {key: (low + rng.integers(3, size=3)).tolist() for key, low in minimum_sizes.items()}
    agent_settings = {
        "mixing": ("concatenate", "gate", "filter", "attention")[seed % 4],
        "filters": int(rng.integers(1, 4)),
    }
    agent_settings |= {"optimiser": ("adam", "rmsprop", "muon")[seed % 3], "encoder": str(rng.choice(["bow", "lstm"]))}
    study = {"phases__training__task": "navigate", "phases__training__count": 24, "trials__naming__say": "the {s}"}
    run = study_runner.run_study(subjects=study_runner.tiny_a3c_settings | sizes | agent_settings, **study)
    trained = api.trained_subject(run, 1)
    initial_parameters = A3CAgent(trained.settings, trained.seed).network.state_dict()
    assert [
        name
        for name, parameter in trained.network.state_dict().items()
        if torch.equal(parameter, initial_parameters[name])
    ] == []


@pytest.mark.parametrize("mixing", ["concatenate", "gate", "filter", "attention"])
@pytest.mark.parametrize("encoder", ["bow", "lstm"])
def test_vision_is_trained_without_an_instruction(mixing, encoder):
    settings = A3CSettings(resolution=21, channels=[4, 4, 4], hidden=16, embedding=8, mixing=mixing, encoder=encoder)
    network = A3CNetwork(settings, 0)
    images = torch.randn(2, 3, 21, 21, generator=torch.Generator().manual_seed(0))
    output = network(images, torch.zeros(2, 1, dtype=torch.long), torch.zeros(2, 2, 16))
    output.value.sum().backward()
    assert not torch.equal(*output.logits)
    assert network.vision[0].weight.grad.any()


def test_checkpoint_uses_the_released_tensor_names():
    agent = A3CAgent(A3CSettings(resolution=21, hidden=4, embedding=4, encoder="lstm"), 0)
    stored_names = agent.state()["tensors"].keys()
    assert {"weights/words", "mean/reader.weight_ih_l0", "square/mix.bias", "updates/core.weight_hh"} <= stored_names


def test_muon_selects_the_hidden_weight_matrices_of_the_network():
    agent = A3CAgent(A3CSettings(resolution=21, hidden=4, embedding=4, encoder="lstm", optimiser="muon"), 0)
    agent.optimiser.step(sum(parameter.sum() for parameter in agent.network.parameters()), 0.01)
    # Only Adam counts its updates.
    muon_names = {name for name, count in agent.optimiser.statistics["updates"].items() if count == 0}
    convolution_names = {f"vision.{index}.weight" for index in range(3)}
    assert muon_names == convolution_names | {"mixing_layer.weight", "core.weight_ih", "core.weight_hh"}


@pytest.mark.parametrize(
    "overrides",
    [
        {"phases__training__learning": False, "phases__training__record": "attention"},
        {"phases__training__probes": [{"trials": ["naming"], "count": 60, "every": 1000, "record": "attention"}]},
    ],
)
def test_attention_recordings_survive_a_resume_inside_a_test(study_runner, monkeypatch, overrides):
    overrides = overrides | {"subjects": study_runner.tiny_a3c_settings | {"mixing": "attention"}, "save_every": 8}
    query = "SELECT label, part, value FROM recordings ORDER BY 1, 2"
    expected = study_runner.query_rows(study_runner.run_study(**overrides), query)
    original_respond = A3CAgent.respond
    call_numbers = itertools.count()

    def respond_until_interrupted(agent, view):
        if next(call_numbers) == 4:
            raise KeyboardInterrupt
        return original_respond(agent, view)

    monkeypatch.setattr(A3CAgent, "respond", respond_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        study_runner.run_study(out="resumed", **overrides)
    assert study_runner.query_rows(study_runner.run_study(out="resumed", **overrides), query) == expected != []
