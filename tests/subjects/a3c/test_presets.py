import json

import pytest
import torch

from wuglab.engine.design.subject_assignment import assign_subjects
from wuglab.engine.execution.resumption import create_jobs
from wuglab.protocols import load_study
from wuglab.subjects.a3c import precision
from wuglab.subjects.a3c.network import A3CNetwork
from wuglab.subjects.a3c.presets import PRESETS
from wuglab.subjects.a3c.settings import A3CSettings
from wuglab.subjects.a3c.spec import A3C_SPEC


@pytest.fixture
def resolve_settings(study_runner):
    def resolve(**settings):
        subjects = json.dumps({"kind": "a3c", "per_condition": 8} | settings)
        text = study_runner.naming_protocol.replace("{kind: oracle, per_condition: 1}", subjects)
        return [assignment.settings for assignment in assign_subjects(load_study(study_runner.write_file(text)))]

    return resolve


@pytest.fixture
def cpu_info_path(tmp_path, monkeypatch):
    monkeypatch.setattr(precision, "_CPU_INFO_PATH", tmp_path / "cpuinfo")
    return tmp_path / "cpuinfo"


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_equals_its_settings_written_out(resolve_settings, name):
    expected = [settings | {"preset": name} for settings in resolve_settings(**PRESETS[name])]
    assert resolve_settings(preset=name) == expected


def test_written_keys_override_a_preset_and_its_pointing_settings(resolve_settings):
    settings = resolve_settings(preset="fast", hidden=7, learning_rate=0.5, pointing={"entropy_cost": 3})[0]
    assert (settings["hidden"], settings["mixing"]) == (7, "filter")
    pointing = A3C_SPEC.parse_settings(settings).resolve_for_task("point")
    assert (pointing.learning_rate, pointing.entropy_cost, pointing.unroll) == (0.5, 3, 1)


def test_a_drawn_preset_is_expanded(resolve_settings):
    cohort = resolve_settings(preset={"choice": ["fast", "paper"]})
    assert {(entry["preset"], entry["optimiser"]) for entry in cohort} == {("fast", "muon"), ("paper", "rmsprop")}


@pytest.mark.parametrize(
    ("settings", "key"),
    [({"preset": "fsat"}, "preset"), ({"preset": ["fast"]}, "preset"), ({"pointing": 3}, "pointing")],
)
def test_an_invalid_value_is_reported_at_its_key(study_runner, settings, key):
    assert f"subjects.{key}" in study_runner.get_check_error(subjects={"kind": "a3c", "preset": "fast"} | settings)


@pytest.mark.parametrize(
    ("flags", "settings", "is_local", "expected"),
    [
        ("avx2 avx512f", {}, True, "fp32"),
        ("avx2 avx512_bf16", {}, True, "bf16"),
        (None, {}, True, "fp32"),
        ("amx_bf16", {}, False, "fp32"),
        ("amx_bf16", {"device": "cuda"}, True, "fp32"),
        ("amx_bf16", {"precision": "fp32"}, True, "fp32"),
    ],
)
def test_auto_precision_needs_local_bf16_instructions(cpu_info_path, flags, settings, is_local, expected):
    if flags:
        cpu_info_path.write_text(f"flags\t: {flags}\n")
    values = {"precision": "auto", "device": "cpu"} | settings
    assert A3C_SPEC.resolve_hardware_settings(values, is_local)["precision"] == expected


def test_the_chosen_precision_is_logged_and_kept_on_another_processor(study_runner, cpu_info_path):
    subjects = study_runner.tiny_a3c_settings | {"preset": "fast"}
    cpu_info_path.write_text("flags\t: avx512_bf16\n")
    run = study_runner.run_study(out="run", subjects=subjects)
    cpu_info_path.write_text("flags\t: avx2\n")
    study_runner.run_study(out="run", subjects=subjects)
    assert study_runner.query_rows(run, "SELECT json_extract(settings, '$.precision') FROM subjects") == [("bf16",)]
    study = load_study(study_runner.write_file(), overrides={"subjects": subjects})
    job = create_jobs(assign_subjects(study), study_runner.directory, run, 1000)[1]
    assert job.assignment.settings["precision"] == "bf16"


@pytest.mark.parametrize("mixing", ["concatenate", "gate", "filter", "attention"])
@pytest.mark.parametrize("normalisation", [None, "rms"])
def test_only_normalisation_removes_the_scale_of_embeddings_and_features(mixing, normalisation):
    settings = A3CSettings(resolution=21, channels=(4, 4, 4), hidden=8, mixing=mixing, normalisation=normalisation)
    network = A3CNetwork(settings, 1)
    generator = torch.Generator().manual_seed(1)
    network.word_embeddings.data = torch.randn(3, settings.embedding, generator=generator)
    inputs = torch.randn(2, 3, 21, 21, generator=generator), torch.tensor([[1], [2]]), torch.zeros(2, 2, 8)
    original_logits = network(*inputs).logits
    network.word_embeddings.data *= 5
    if mixing != "attention":  # whose softmax depends on the scale of the features
        network.vision[-1].weight.data *= 5
    is_unchanged = torch.allclose(network(*inputs).logits, original_logits, rtol=1e-2, atol=1e-6)
    assert is_unchanged == bool(normalisation)


def test_normalisation_refuses_a_single_location(study_runner):
    subjects = {"kind": "a3c", "preset": "fast", "kernels": [42, 3, 3]}
    assert "would zero the 1 × 1 feature maps" in study_runner.get_check_error(subjects=subjects)


def test_an_agent_cannot_be_enrolled_with_another_normalisation(study_runner):
    study_runner.run_study(out="first", subjects=study_runner.tiny_a3c_settings)
    subjects = study_runner.tiny_a3c_settings | {"normalisation": "rms", "enrol": {"run": "first"}}
    assert "was trained with normalisation: None, not rms" in study_runner.get_check_error(subjects=subjects)
