import numpy as np
import pytest
from PIL import Image

from wuglab import api
from wuglab.engine.validation.preview import render_preview_trials
from wuglab.engine.validation.validator import load_and_validate_study
from wuglab.stimuli.spatial.templates import create_geometric_templates

PROTOCOL = """
name: grid
subjects: {kind: spatial-lm, per_condition: 2}
spatial: {templates: geometric}
sets: {taught: {from: phrases, where: {type: [single, neg]}}}
phases:
  - {name: study, task: study, phrases: taught, frames: ["{phrase}", "it is {phrase}"], until: {at_most: {epochs: 2}}}
  - {name: test, task: rate, phrases: phrases}
"""


@pytest.fixture
def protocol_path(tmp_path):
    path = tmp_path / "grid.yaml"
    path.write_text(PROTOCOL)
    return path


def test_each_phrase_type_is_sampled_once_for_each_task(protocol_path):
    samples = list(render_preview_trials(load_and_validate_study(protocol_path), 2))
    expected = ["single (study)", "neg (study)", "single (rate)", "neg (rate)", "and (rate)", "or (rate)"]
    assert [sample.trial_type for sample in samples[::2]] == expected


def test_training_samples_highlight_a_cell_that_the_phrase_fits(protocol_path):
    templates = create_geometric_templates()
    for sample in list(render_preview_trials(load_and_validate_study(protocol_path), 20))[:20]:
        active_cell = tuple(np.argwhere(sample.frame[..., 0] == 255)[0] // 12)
        relation = sample.instruction.split()[-1]
        assert templates.by_relation[relation][templates.cells.index(active_cell)] >= 0.2


def test_picture_subjects_are_previewed_at_their_resolution(protocol_path):
    study = load_and_validate_study(protocol_path, overrides={"subjects.place": "picture"})
    assert next(render_preview_trials(study, 1)).frame.shape == (32, 32, 3)


def test_preview_writes_a_contact_sheet(protocol_path, tmp_path):
    [path] = api.preview(protocol_path, tmp_path / "preview", each=2)
    assert len(Image.open(path).getcolors(10**6)) > 3
