"""Real models from the hub, against direct calls to transformers and timm."""

import json
import os
import re
import socket
import subprocess
import sys
from functools import cache
from itertools import takewhile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from wuglab.api import InputError
from wuglab.subjects.pretrained.prompts import Prompt
from wuglab.subjects.pretrained.settings import PretrainedSettings

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
IMAGE_MODEL = "timm/resnet18.a1_in1k"
EXEMPLAR_PROTOCOL, KEY_PROTOCOL = re.findall(
    r"(?ms)^```yaml\n(.*?)^```", (Path(__file__).parents[3] / "docs" / "pretrained.md").read_text(encoding="utf-8")
)
RATING_PROTOCOL = f"""
name: ratings
subjects:
  kind: pretrained
  per_condition: 1
  model: {LANGUAGE_MODEL}
  method: likelihood
  chat: false
  batch_size: 4
  prompt: "Box: 0, 0. Ball: {{x}}, {{y}}. "
spatial: {{templates: geometric, words: {{above: above, next to: next_to}}, grammar: [single, neg]}}
sets:
  some: [r0c3, r1c1, r3c6, r5c2, r6c6]
phases:
  - {{name: test, task: rate, phrases: phrases, cells: some, frames: "It is {{phrase}} it"}}
"""
PICTURE_PROTOCOL = f"""
name: pictures
subjects:
  kind: pretrained
  per_condition: 1
  model: {IMAGE_MODEL}
  method: classify
  classes: {{few: [111], many: [6, 405, 549, 701]}}
sets:
  pictures: {{directory: pictures}}
trials:
  classify: {{each: {{p: pictures}}, show: {{picture: {{shape: $p}}}}, keys: [many, few]}}
phases:
  - {{name: test, task: point, display: flat, learning: false, trials: [classify], count: 3}}
"""


@cache
def download_model(name):
    from httpx2 import TransportError
    from huggingface_hub.errors import LocalEntryNotFoundError

    from wuglab.subjects.pretrained.model_files import locate_model

    try:
        return locate_model(name, "main", Path(__file__).parent)
    except InputError as error:
        if isinstance(error.__cause__, LocalEntryNotFoundError | TransportError):
            pytest.skip(f"the Hugging Face hub cannot be reached: {error}")
        raise


@pytest.fixture
def language_model():
    """The product's model, whose network and tokenizer the direct calls reuse so that it is loaded once."""
    from wuglab.subjects.pretrained.language import LanguageModel

    settings = PretrainedSettings(model=LANGUAGE_MODEL, method="likelihood", prompt="{x}")
    return LanguageModel(download_model(LANGUAGE_MODEL), settings)


@pytest.fixture(scope="module")
def run_resnet():
    """Return a function from images to (features, probabilities) that uses timm without transformers."""
    import timm
    import torch

    network = timm.create_model(f"local-dir:{download_model(IMAGE_MODEL).directory}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))

    @torch.inference_mode()
    def run(images):
        maps = network.forward_features(torch.stack([transform(image) for image in images]))
        return network.forward_head(maps, pre_logits=True).numpy(), network.forward_head(maps).softmax(1).numpy()

    return run


@pytest.fixture
def pictures(study_runner):
    directory = study_runner.directory / "pictures"
    directory.mkdir()
    rng = np.random.default_rng(0)
    images = {
        f"pictures/{side}.png": Image.fromarray(rng.integers(256, size=(side, side, 3), dtype=np.uint8)).resize(
            (224,) * 2
        )
        for side in (2, 9, 60)
    }
    for name, image in images.items():
        image.save(study_runner.directory / name)
    return images


def score_directly(language_model, prompt_text, answer):
    """Return the answer's log-probability from transformers' own loss, with no cache, batch or padding."""
    import torch

    prompt_ids, answer_ids = language_model.tokenizer([prompt_text, answer])["input_ids"]
    with torch.inference_mode():
        labels = torch.tensor([[-100] * len(prompt_ids) + answer_ids])
        loss = language_model.network(torch.tensor([prompt_ids + answer_ids]), labels=labels).loss
    return -loss.item() * len(answer_ids)


def format_chat(language_model, text):
    messages = [{"role": "user", "content": text}]
    return language_model.tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)


def test_sentence_ratings_equal_direct_scores(study_runner, language_model):
    run = study_runner.run_study(RATING_PROTOCOL)
    rows = study_runner.query_rows(run, "SELECT phrase, row, col, rating FROM ratings ORDER BY phrase, row")
    assert len(rows) == 20
    for phrase, row, column, rating in rows[::3]:
        expected = score_directly(language_model, f"Box: 0, 0. Ball: {column - 3}, {3 - row}.", f" It is {phrase} it")
        assert rating == pytest.approx(expected, abs=1e-3)
    logged = dict(study_runner.query_rows(run, "SELECT name, value FROM model_log"))
    assert logged["model"] == LANGUAGE_MODEL
    assert re.fullmatch("[0-9a-f]{40}", logged["revision"])


def test_nested_prefixes_are_computed_once(language_model, monkeypatch):
    from wuglab.subjects.pretrained import prefix_scoring

    monkeypatch.setattr(prefix_scoring, "_MIN_SAVED_TOKEN_COUNT", 1)
    prompts = [Prompt("The ball is high up.\n"), Prompt("The ball is low down.\n")]
    answers = ["It is", "It is not here", "It is above the box", "It is"]
    monkeypatch.setattr(language_model, "is_chat", False)
    token_counts = []
    embeddings = language_model.network.get_input_embeddings()
    with embeddings.register_forward_pre_hook(lambda _, inputs: token_counts.append(inputs[0].numel())):
        scores = language_model.score_continuations(prompts, [answers] * 2)
    # "The ball is" once. For each prompt: its other four tokens and "It"; "is"; "not" and "above the", padded.
    assert sum(token_counts) == 3 + 2 * (5 + 1 + 4)
    expected = [score_directly(language_model, prompts[1].text, answer) for answer in answers[:3]]
    assert scores[1] == pytest.approx([*expected, expected[0]], abs=1e-3)


def test_key_scores_equal_direct_scores_under_the_logged_rotation(study_runner, language_model):
    run = study_runner.run_study(KEY_PROTOCOL, phases__test__count=4)
    query = """SELECT instruction, choice, key, label, s.score, chosen FROM scores s JOIN trials USING (subject, trial)
        ORDER BY trial, list_position"""
    rows = study_runner.query_rows(run, query)
    assert len(rows) == 8
    for first, second in zip(rows[::2], rows[1::2]):
        best = max(first, second, key=lambda row: row[4])
        assert (best[1], best[5]) == (best[2], 1)
    for first, second in zip(rows[:4:2], rows[1::2]):
        text = f"{first[0]}\n{first[3]}. {first[2]}\n{second[3]}. {second[2]}\nAnswer with one letter."
        expected = score_directly(language_model, format_chat(language_model, text), second[3])
        assert second[4] == pytest.approx(expected, abs=1e-3)


def test_label_ratings_are_the_expected_label(study_runner, language_model):
    settings = {"subjects__prompt": "At {x}: {sentence}?", "subjects__rating_labels": ["no", "quite so"]}
    run = study_runner.run_study(RATING_PROTOCOL, sets__some=["r0c3", "r3c6"], **settings)
    [(rating,)] = study_runner.query_rows(run, "SELECT rating FROM ratings WHERE phrase = 'above' AND col = 6")
    no, yes = np.exp([score_directly(language_model, "At 3: It is above it?", text) for text in (" no", " quite so")])
    assert rating == pytest.approx((no + 2 * yes) / (no + yes), abs=1e-4)


def test_batched_generation_equals_single_generation(study_runner, language_model):
    settings = {"subjects__method": "generate", "subjects__chat": False, "subjects__max_tokens": 3}
    settings |= {"subjects__prompt": "A {instruction}", "subjects__labels": [], "trials__question__say": "{s} is an"}
    settings |= {"trials__question__show": {"thing": {}}}
    run = study_runner.run_study(
        KEY_PROTOCOL, sets__animals=["cow", "big brown horse"], phases__test__count=2, **settings
    )
    rows = study_runner.query_rows(run, "SELECT instruction, reply FROM replies JOIN trials USING (subject, trial)")
    assert len(set(rows)) == 2
    for instruction, reply in rows:
        input_ids = language_model.tokenizer(f"A {instruction}", return_tensors="pt")["input_ids"]
        output = language_model.network.generate(input_ids, max_new_tokens=3, do_sample=False)
        assert reply == language_model.tokenizer.decode(output[0, input_ids.shape[1] :], skip_special_tokens=True)


def test_classify_scores_equal_timm_for_a_local_directory(study_runner, run_resnet, pictures):
    (study_runner.directory / "network").symlink_to(download_model(IMAGE_MODEL).directory)
    run = study_runner.run_study(PICTURE_PROTOCOL, subjects__model="./network")
    _, probabilities = run_resnet(pictures.values())
    expected = {
        name: {"few": row[111], "many": row[[6, 405, 549, 701]].mean()} for name, row in zip(pictures, probabilities)
    }
    query = """SELECT shape, choice, json_group_object(key, s.score) FROM scores s JOIN trials USING (subject, trial)
        JOIN objects USING (subject, trial) GROUP BY trial"""
    rows = study_runner.query_rows(run, query)
    assert len(rows) == 3
    for name, choice, scores in rows:
        assert json.loads(scores) == pytest.approx(expected[name], rel=1e-3)
        assert choice == max(expected[name], key=expected[name].get)


def test_similarity_scores_equal_timm(study_runner, run_resnet, pictures):
    trial = {
        "each": {"p": "pictures"},
        "show": {"standard": {"shape": "$p"}},
        "options": {"same": {"shape": "$p"}, "other": {"shape": {"from": "pictures", "except": "$p"}}},
        "correct": "same",
    }
    run = study_runner.run_study(PICTURE_PROTOCOL, subjects__method="similarity", trials__classify=trial)
    features, _ = run_resnet(pictures.values())
    vectors = dict(zip(pictures, features / np.linalg.norm(features, axis=1, keepdims=True)))
    query = """SELECT o.shape, e.shape, score FROM scores JOIN options o USING (trial, option)
        JOIN objects e ON e.trial = o.trial AND e.name = 'standard'"""
    rows = study_runner.query_rows(run, query)
    assert len(rows) == 6
    for option, exemplar, score in rows:
        assert score == pytest.approx(vectors[option] @ vectors[exemplar], abs=1e-4)
    assert study_runner.query_rows(run, "SELECT avg(correct) FROM trials") == [(1,)]


def test_room_options_are_drawn_alone(study_runner):
    download_model(IMAGE_MODEL)
    run = study_runner.run_study(EXEMPLAR_PROTOCOL, phases__test__count=2)
    assert study_runner.query_rows(run, "SELECT count(DISTINCT score), max(score) < 1 FROM scores") == [(4, 1)]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"subjects__classes__few": [1000]}, "no class 1000. Use 0 to 999"),
        ({"subjects__method": "similarity"}, "has no text encoder"),
        ({"subjects__method": "likelihood", "subjects__prompt": "{image}"}, "cannot load timm/resnet18"),
        ({"subjects__model": "./absent"}, "there is no directory"),
        ({"subjects__model": "./pictures"}, "has no .safetensors file"),
        ({"subjects__model": "./headless"}, "has no weights for"),
    ],
)
def test_an_unsuitable_model_is_refused(study_runner, get_failure_reason, pictures, overrides, message):
    from safetensors.numpy import load_file, save_file

    source = download_model(IMAGE_MODEL).directory
    if overrides.get("subjects__model") == "./headless":
        directory = study_runner.directory / "headless"
        directory.mkdir()
        (source / "config.json").copy_into(directory)
        weights = load_file(source / "model.safetensors")
        del weights["fc.weight"]
        save_file(weights, directory / "model.safetensors")
    assert message in get_failure_reason(PICTURE_PROTOCOL, phases__test__count=1, **overrides)


def test_a_real_server_replies_as_the_local_model_does(study_runner, language_model, monkeypatch):
    directory = str(download_model(LANGUAGE_MODEL).directory)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    monkeypatch.setenv("WUGLAB_SERVER_URL", f"http://127.0.0.1:{port}/v1")
    monkeypatch.delenv("WUGLAB_SERVER_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    settings = {"subjects__method": "generate", "subjects__max_tokens": 4, "phases__test__count": 2}
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", directory, *options]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            output = "".join(takewhile(lambda line: "Uvicorn running" not in line, process.stdout))
            assert process.poll() is None, output
            served_run = study_runner.run_study(
                KEY_PROTOCOL, subjects__server=True, subjects__model=directory, **settings
            )
        finally:
            process.kill()
    local_run = study_runner.run_study(KEY_PROTOCOL, **settings)
    replies = study_runner.query_rows(served_run, "SELECT reply, unparsable FROM replies")
    assert len(replies) == 2
    assert all(reply for reply, _ in replies)
    assert replies == study_runner.query_rows(local_run, "SELECT reply, unparsable FROM replies")
