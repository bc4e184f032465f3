"""Learners on a GPU. Without one, torch's `meta` device shows that no tensor is left on the CPU."""

import numpy as np
import pytest
import torch

from wuglab import api
from wuglab.engine.replay import load_replay
from wuglab.subjects import Briefing
from wuglab.subjects.a3c.agent import A3CAgent
from wuglab.subjects.a3c.network import A3CNetwork, normalise_frames
from wuglab.subjects.a3c.settings import A3CSettings
from wuglab.subjects.spatial.network import Decoder
from wuglab.subjects.spatial.prefix_tree import END_TOKEN, START_TOKEN, build_prefix_tree
from wuglab.subjects.spatial.settings import SpatialSettings

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
AGENT_VARIANTS = [
    {},
    {"mixing": "gate", "core": "none", "precision": "bf16"},
    {"mixing": "attention", "skip": True},
    {"encoder": "lstm", "optimiser": "rmsprop"},
    {"mixing": "filter", "padding": [0, 1, 1], "optimiser": "muon"},
]
NAVIGATION_OVERRIDES = {"phases__training__task": "navigate", "phases__training__count": 200}
SPATIAL_PROTOCOL = """\
name: grid
spatial: {templates: geometric}
phases:
  - {name: study, task: study, phrases: phrases, until: {at_most: {epochs: 3}}}
  - {name: test, task: rate, phrases: phrases}
"""
SPATIAL_VARIANTS = [{}, {"place": "picture"}, {"binding": "multiply"}]


class SingleDeviceMode(torch.overrides.TorchFunctionMode):
    """Rejects float tensors on different devices in one call. CUDA always checks this, and `meta` does not."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        tensors = [
            tensor
            for tensor in args
            if isinstance(tensor, torch.Tensor) and tensor.is_floating_point() and tensor.dim()
        ]
        assert len({tensor.device for tensor in tensors}) < 2, function
        return function(*args, **kwargs or {})


def load_checkpoint_tensors(run):
    return api.trained_subject(run, 1).state()["tensors"]


def test_a_missing_gpu_is_named(study_runner):
    process = study_runner.run_cli(
        "run", study_runner.write_file(), "--device", "cuda:99", "--no-report", subjects=study_runner.tiny_a3c_settings
    )
    assert process.returncode and "device: cuda:99 is not available" in process.stdout + process.stderr


@pytest.mark.parametrize("agent_settings", AGENT_VARIANTS)
def test_an_agents_network_stays_on_its_device(agent_settings):
    network = A3CNetwork(A3CSettings(**agent_settings), 1).to("meta")
    image = normalise_frames(np.zeros((2, 84, 84, 3), np.uint8), "meta")
    with SingleDeviceMode():
        output = network(
            image, torch.zeros(2, 3, dtype=torch.int64, device="meta"), torch.zeros(2, 2, 256, device="meta")
        )
    assert all(gradient.is_meta for gradient in torch.autograd.grad(output.value.sum(), list(network.parameters())))


@pytest.mark.parametrize("variant", SPATIAL_VARIANTS)
def test_a_spatial_network_stays_on_its_device(variant):
    network = Decoder(SpatialSettings(**variant), 3, 2, torch.Generator()).to("meta")
    tree = build_prefix_tree(np.array([[START_TOKEN, 2, END_TOKEN]] * 2), np.arange(2), 3, False, "meta")
    with SingleDeviceMode():
        scores = network(tree, torch.zeros(2, 32, 32, 3, device="meta"), torch.Generator())
    assert all(gradient.is_meta for gradient in torch.autograd.grad(scores.sum(), list(network.parameters())))


@requires_gpu
@pytest.mark.parametrize("agent_settings", AGENT_VARIANTS)
def test_an_agent_repeats_bit_for_bit_with_or_without_probes(study_runner, agent_settings):
    subjects = {"kind": "a3c", "per_condition": 1, "device": "cuda"} | agent_settings
    probes = [{"trials": "naming", "count": 20, "every": 50}]
    plain = study_runner.run_study(subjects=subjects, **NAVIGATION_OVERRIDES)
    probed = study_runner.run_study(subjects=subjects, **NAVIGATION_OVERRIDES, phases__training__probes=probes)
    np.testing.assert_equal(load_checkpoint_tensors(plain), load_checkpoint_tensors(probed))


@requires_gpu
@pytest.mark.parametrize("mixing", ["concatenate", "gate", "attention"])
def test_an_agents_gradients_match_the_cpu(study_runner, mixing):
    rooms = load_replay(study_runner.run_study(), 1, None, 84).environment
    gradients = []
    for device in "cpu", "cuda":
        agent = A3CAgent(A3CSettings(device=device, mixing=mixing), 1)
        agent.begin(Briefing("point", True, rooms.instructions))
        output = agent.compute_outputs(rooms.get_view(np.random.default_rng(0)))
        gradient = torch.autograd.grad(output.value.sum(), agent.network.vision[0].weight)[0].cpu()
        gradients.append(gradient / gradient.abs().max())
    torch.testing.assert_close(*gradients, atol=2e-5, rtol=0)


@requires_gpu
@pytest.mark.parametrize("variant", SPATIAL_VARIANTS)
def test_a_spatial_model_repeats_and_agrees_with_the_cpu(study_runner, variant):
    subjects = {"kind": "spatial-lm", "per_condition": 1, "batches": 4} | variant
    runs = [
        study_runner.run_study(SPATIAL_PROTOCOL, subjects=subjects | {"device": device})
        for device in ("cuda", "cuda", "cpu")
    ]
    np.testing.assert_equal(load_checkpoint_tensors(runs[0]), load_checkpoint_tensors(runs[1]))
    gpu_ratings, cpu_ratings = (
        np.array(study_runner.query_rows(run, "SELECT rating FROM ratings")) for run in runs[1:]
    )
    np.testing.assert_allclose(gpu_ratings, cpu_ratings, rtol=1e-3)
