"""`similarity` with text, on a planted encoder whose correct scores are known."""

import numpy as np
import pytest

from wuglab.subjects.pretrained import subject
from wuglab.subjects.pretrained.model_files import ModelFiles

PROTOCOL = """
name: colours
subjects: {kind: pretrained, per_condition: 1, model: planted, method: similarity, resolution: 48, batch_size: 4}
spatial: {templates: geometric, words: {above: above, left: left_of}, grammar: [single]}
sets:
  hues: [red, blue]
trials:
  options:
    each: {c: hues}
    say: "{c}"
    options: {target: {shape: ball, colour: $c}, foil: {shape: ball, colour: {from: hues, except: $c}}}
    correct: target
  keys: {each: {c: hues}, show: {thing: {shape: ball, colour: $c}}, keys: [blue, red], correct: $c}
phases:
  - {name: choose, task: point, learning: false, trials: [options, keys], count: 12}
  - {name: rate, task: rate, phrases: phrases}
"""


class PlantedEncoder:
    """Its features are the presence of red pixels, their absence, and their height and leftness."""

    def __init__(self, *_):
        pass

    def embed_images(self, frames):
        features = []
        for frame in frames:
            rows, columns = np.nonzero(frame[..., 0] > 2.0 * frame[..., 1:].max(axis=2))
            features.append([1, 0, -rows.mean(), -columns.mean()] if len(rows) else [0, 1, 0, 0])
        return np.array(features, float)

    def embed_texts(self, texts):
        return np.eye(4)[[["red", "blue", "above", "left"].index(text) for text in texts]]


@pytest.fixture
def revisions(monkeypatch):
    """The revisions that `locate_model` returns; the last is current."""
    values = ["first"]
    monkeypatch.setattr(subject, "VisionModel", PlantedEncoder)
    monkeypatch.setattr(subject, "locate_model", lambda name, _, directory: ModelFiles(name, directory, values[-1]))
    return values


def test_text_is_compared_with_options_keys_and_cells(study_runner, revisions):
    run = study_runner.run_study(PROTOCOL)
    accuracies = study_runner.query_rows(run, "SELECT trial_type, avg(correct) FROM trials GROUP BY 1")
    assert accuracies == [("keys", 1), ("options", 1)]
    for phrase, coordinate in ("above", "row"), ("left", "col"):
        rows = study_runner.query_rows(run, f"SELECT {coordinate}, rating FROM ratings WHERE phrase = '{phrase}'")
        assert len(rows) == 48
        assert np.corrcoef(np.transpose(rows))[0, 1] < -0.98


def test_a_resume_refuses_other_weights(get_failure_reason, revisions, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(subject.PretrainedSubject, "rate")
        assert "cannot rate" in get_failure_reason(PROTOCOL, save_every=1)
    revisions.append("second")
    assert "have changed since this subject started" in get_failure_reason(PROTOCOL, save_every=1)
