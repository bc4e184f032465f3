import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from wuglab import api
from wuglab.common.file_name_pattern import FileNamePattern
from wuglab.engine.design import picture_directories
from wuglab.engine.design.resources import StudyResources
from wuglab.engine.design.stimulus_files import check_no_added_pictures
from wuglab.engine.replay import load_replay
from wuglab.engine.validation import validator
from wuglab.protocols import load_study
from wuglab.stimuli.catalogue import Catalogue
from wuglab.stimuli.rendering import flat_renderer
from wuglab.stimuli.rendering.flat_renderer import FlatRenderer, compute_flat_screen_positions
from wuglab.stimuli.room.scene import create_empty_scenes

MANUAL_PAGE = (Path(__file__).parents[3] / "docs" / "pictures.md").read_text(encoding="utf-8")
PROTOCOL = re.findall(r"(?ms)^```yaml\n(.*?)^```", MANUAL_PAGE)[0]
FILE_NAMES = ["cat/cat1-stripes2.png", "cat/cat10-dots1.png", "cow/cow007-dots12.png"]


@pytest.fixture
def pictures(tmp_path):
    """Write noise pictures of 24 by 24 pixels, and return their pixels by name."""
    rng = np.random.default_rng(0)
    pixels = {f"photos/{name}": rng.integers(0, 256, (24, 24, 3), np.uint8) for name in FILE_NAMES}
    for name, array in pixels.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(array).save(tmp_path / name)
    for name in ".DS_Store", "cat/._cat1-stripes2.png", "notes.txt":
        (tmp_path / "photos" / name).write_text("not a picture")
    return pixels


def create_scene(catalogue, positions):
    objects = create_empty_scenes(1, len(positions) + 1)
    objects["shape"][0, :-1] = [catalogue.encode_label("shape", name) for name in catalogue.cards][: len(positions)]
    objects["position"][0, :-1] = positions
    return objects


def test_options_stand_in_a_row_below_the_exemplar(pictures, tmp_path):
    catalogue = Catalogue(cards={name: tmp_path / name for name in pictures})
    first, second, third = pictures.values()
    expected = np.full((64, 64, 3), (1, 2, 3), np.uint8)
    expected[36:60, 36:60] = first
    expected[36:60, 4:28] = second
    expected[4:28, 20:44] = third
    objects = create_scene(catalogue, [1, 0, -1])
    assert (FlatRenderer(catalogue, 64, (1, 2, 3)).render_frames(objects)[0] == expected).all()
    assert compute_flat_screen_positions(objects)[0, :2].tolist() == [0.25, 0.75]
    for position in 0, -1:
        assert (
            FlatRenderer(catalogue, 24, (0, 0, 0)).render_frames(create_scene(catalogue, [position])) == first
        ).all()
    assert (FlatRenderer(catalogue, 24, (9, 9, 9)).render_frames(create_scene(catalogue, [])) == 9).all()


def test_large_pictures_keep_their_aspect_ratio_and_memory_is_bounded(tmp_path, monkeypatch):
    pixels = np.zeros((100, 200, 4), np.uint8)
    pixels[:, :100] = 255  # the right half is transparent
    Image.fromarray(pixels).save(tmp_path / "wide.png")
    catalogue = Catalogue(cards=dict.fromkeys("abcdef", tmp_path / "wide.png"))
    frame = FlatRenderer(catalogue, 40, (0, 0, 0)).render_frames(create_scene(catalogue, [0]))[0, ..., 0]
    assert np.flatnonzero(frame[:, 0]).tolist() == list(range(10, 30))
    assert (frame[10:30, :18] == 255).all() and not frame[:, 22:].any()
    monkeypatch.setattr(flat_renderer, "_CACHE_BYTES", 2 * 23 * 23 * 3)
    renderer = FlatRenderer(catalogue, 23, (0, 0, 0))
    for count in range(1, 7):
        frame = renderer.render_frames(create_scene(catalogue, list(range(count))))[0, ..., 0]
        assert np.count_nonzero(np.diff((frame.max(0) > 200).astype(int), prepend=0) == 1) == count
    assert renderer._get_tile.cache_info().currsize == 2


@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_run_logs_the_fields_and_replays_without_the_originals(study_runner, pictures, is_absolute):
    directory = study_runner.directory / "photos"
    overrides = {"sets__photos__directory": str(directory)} if is_absolute else {}
    probe = {"trials": ["naming"], "count": 2, "every": 100}
    run = study_runner.run_study(PROTOCOL, phases__test__probes=[probe], **overrides)
    query = (
        """SELECT DISTINCT tags ->> '$."p.category"', tags ->> '$."p.number"', tags ->> '$."p.texture"' FROM items"""
    )
    expected_fields = {("cat", "1", "stripes"), ("cat", "10", "dots"), ("cow", "007", "dots")}
    assert set(study_runner.query_rows(run, query)) == expected_fields
    shutil.rmtree(directory)
    for trial in 1, 8:  # the first is in the probe, which inherits the display
        query = f"SELECT shape FROM objects WHERE trial = {trial} ORDER BY position"
        left, right = (pictures[name] for (name,) in study_runner.query_rows(run, query))
        expected = np.full((48, 48, 3), 255)
        expected[12:36] = np.hstack([left, right])
        assert (load_replay(run, 1, trial, 48).render_frames()[0] == expected).all()


def test_gymnasium_observes_the_file_exactly(study_runner, pictures):
    overrides = {"trials.naming.options": {"target": {"shape": "$p"}}, "phases.test.order": "fixed"}
    environment = api.environment(study_runner.write_file(PROTOCOL), resolution=24, set=overrides)
    for index, pixels in enumerate(pictures.values()):
        observation, _ = environment.reset(seed=None if index else 0)
        assert (observation["image"] == pixels).all()
        environment.step(0)
    environment.close()


def test_steps_are_drawn_flat_and_clicks_find_the_options(study_runner, pictures):
    first, second, third = pictures
    options = {"left": {"shape": second}, "right": {"shape": third}}
    steps = [{"show": {"sample": {"shape": first}}}, {}, {"show": {"again": {"shape": first}}, "options": options}]
    run = study_runner.run_study(
        PROTOCOL, trials__naming={"each": {"p": "photos"}, "steps": steps, "positions": "fixed"}
    )
    expected = np.full((3, 48, 48, 3), 255)
    expected[0, 12:36, 12:36] = pictures[first]
    expected[2, :24, 12:36] = pictures[first]
    expected[2, 24:] = np.hstack([pictures[second], pictures[third]])
    assert (np.array(load_replay(run, 1, 1, 48).render_frames()[:3]) == expected).all()
    environment = load_replay(run, 1, 1, 48).environment
    for _ in range(2):
        environment.step(np.array([0]))
    view = environment.get_view(np.random.default_rng(0), include_screen_positions=True)
    assert view.screen_positions[0, :2].tolist() == [0.25, 0.75]


def test_a_run_does_not_go_on_after_a_picture_is_added_or_removed(study_runner, pictures):
    study_runner.run_study(PROTOCOL, out="run")
    directory = study_runner.directory
    shutil.copy(directory / "photos" / FILE_NAMES[0], directory / "photos/cat/cat0-dots1.png")
    with pytest.raises(api.InputError, match="cat0-dots1.png: it has changed"):
        study_runner.run_study(PROTOCOL, out="run", subjects__per_condition=2)
    resources = StudyResources(load_study(directory / "study.yaml"))
    with pytest.raises(api.InputError, match="cat0-dots1.png: it was added"):
        check_no_added_pictures(resources, {str(directory / name): "" for name in pictures})
    (directory / "photos/cat/cat0-dots1.png").unlink()
    (directory / "photos" / FILE_NAMES[0]).unlink()
    with pytest.raises(api.InputError, match="cat1-stripes2.png: it has changed"):
        study_runner.run_study(PROTOCOL, out="run", subjects__per_condition=2)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"sets__photos__directory": "fotos"}, "sets.photos: fotos: there is no such directory"),
        ({"sets__photos__pattern": "{category}.png"}, "does not match"),
        ({"sets__photos__pattern": "{category}/*-{texture}{number}.png"}, "in two ways: texture could be"),
        ({"sets__photos__pattern": "{shape}/*"}, 'sets.photos.pattern: the field name "shape" is reserved'),
        ({"sets__photos__pattern": "{category/*"}, "a brace is unmatched"),
        ({"sets__photos__pattern": "{category.real}/*"}, "a field is malformed"),
        ({"phases__test__task": "navigate"}, "no room to walk in"),
        ({"trials__naming__options__foil": {"shape": "cow"}}, 'foil can be "cow", which is not a picture'),
        ({"trials__naming__options__foil__size": "small"}, "foil has a size"),
        ({"trials__naming__options__foil__place": {"at": [1, 4]}}, "foil has a place"),
    ],
)
def test_invalid_input_is_refused(study_runner, pictures, overrides, expected):
    assert expected in study_runner.get_check_error(PROTOCOL, **overrides)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_check_finds_a_truncated_picture(study_runner, pictures, suffix):
    path = study_runner.directory / f"photos/cat/cat2-dots1.{suffix}"
    Image.fromarray(pictures[f"photos/{FILE_NAMES[0]}"]).save(path)
    study_runner.check_study(PROTOCOL, sets__photos__pattern="{category}/*")
    path.write_bytes(path.read_bytes()[:-100])
    error = study_runner.get_check_error(PROTOCOL, sets__photos__pattern="{category}/*")
    assert f"cat2-dots1.{suffix}: cannot be read" in error


def test_limits_and_link_cycles_are_refused(study_runner, pictures, monkeypatch):
    monkeypatch.setattr(validator, "MAX_PICTURE_COUNT", 2)
    study_runner.check_study(PROTOCOL)
    assert "2 pictures at most" in study_runner.get_check_error(PROTOCOL, phases__test__display="room")
    with monkeypatch.context() as patch:
        patch.setattr(picture_directories, "MAX_FLAT_PICTURE_COUNT", 2)
        assert "a directory may hold 2 pictures" in study_runner.get_check_error(PROTOCOL)
    (study_runner.directory / "photos/cat/cycle").symlink_to("..")
    assert "is the same directory as" in study_runner.get_check_error(PROTOCOL)


@settings(max_examples=30)
@given(st.text("abé猫.[(", min_size=1), st.text("0123456789", min_size=1), st.text("ab-", min_size=1))
def test_a_pattern_recovers_the_fields_that_made_a_path(word, number, other):
    pattern = FileNamePattern("{word}/{word}_{other}{number:d}.*")
    fields = {"word": word, "other": other, "number": number}
    assert pattern.extract_fields(f"{word}/{word}_{other}{number}.png") == fields
    with pytest.raises(ValueError, match="does not match"):
        pattern.extract_fields(f"{word}/x{word}_{other}{number}.png")
