"""Rendered frames and replays, through real pyglet."""

import zlib

import numpy as np
import pytest
import trimesh
from PIL import Image

from wuglab import api
from wuglab.engine.replay import load_replay
from wuglab.stimuli.rendering import text
from wuglab.stimuli.rendering.contact_sheet import add_caption

FRAME_RECORDER_SOURCE = """
import zlib
from wuglab.subjects import Subject

class FrameRecorder(Subject):
    resolution = 48
    rooms = 1

    def respond(self, view):
        with open({path!r}, "a") as file:
            print(zlib.crc32(view.frames.tobytes()), file=file)
        return view.rng.choice([0, 6, 7, 2], 1)
"""


def compute_red_fractions(frame):
    """Return the fraction of saturated red pixels in the left and right half of `frame`."""
    red = (frame[..., 0] > 110) & (frame[..., 1:] < 70).all(-1)
    return [half.mean() for half in np.array_split(red, 2, axis=1)]


def test_replay_reproduces_the_observed_frames(study_runner):
    study_runner.write_file(
        FRAME_RECORDER_SOURCE.format(path=str(study_runner.directory / "checksums")), "frame_recorder.py"
    )
    run = study_runner.run_study(
        subjects__kind="frame_recorder:FrameRecorder", phases__training__task="navigate", phases__training__count=5
    )
    replayed_frames = [frame for trial in range(1, 6) for frame in load_replay(run, 1, trial, 48).render_frames()[:-1]]
    assert [str(zlib.crc32(frame.tobytes())) for frame in replayed_frames] == (
        study_runner.directory / "checksums"
    ).read_text().split()
    ((steps,),) = study_runner.query_rows(run, "SELECT steps FROM trials WHERE trial = 3")
    assert Image.open(api.replay(run, 1, 3, study_runner.directory / "t.gif")).n_frames == steps + 1
    with pytest.raises(api.InputError, match="no trial 6"):
        api.replay(run, 1, 6, study_runner.directory / "t.gif")


@pytest.mark.parametrize(
    "target",
    [
        {"colour": "red"},
        {"shape": "карта"},
        {"shape": "lump", "colour": "赤"},
        {"shape": "novel-2", "colour": "white", "pattern": "paint"},
    ],
)
def test_target_is_rendered_at_its_logged_position(study_runner, target):
    Image.new("RGB", (40, 30), "red").save(study_runner.directory / "red.png")
    trimesh.creation.icosphere(1, 50).apply_translation([900, 0, 0]).export(study_runner.directory / "lump.stl")
    stimuli = {"shapes": {"карта": {"picture": "red.png"}, "lump": {"mesh": "lump.stl"}}, "colours": {"赤": "#ee1010"}}
    stimuli |= {"patterns": {"paint": "red.png"}, "novel_shapes": 2}
    run = study_runner.run_study(
        stimuli=stimuli, trials__naming__options={"target": {"shape": "ball"} | target, "foil": {"colour": "blue"}}
    )
    for trial, position in study_runner.query_rows(
        run, "SELECT trial, position FROM options WHERE option = 'target' LIMIT 6"
    ):
        red_fractions = compute_red_fractions(load_replay(run, 1, trial).render_frames()[0])
        assert red_fractions[position] > 0.02 > red_fractions[1 - position]


def test_check_reports_a_missing_stimulus_file(study_runner):
    assert "stimuli.shapes.toy: " in study_runner.get_check_error(stimuli={"shapes": {"toy": {"mesh": "toy.obj"}}})


def test_fixed_trial_list_is_read_from_a_spreadsheet_csv(study_runner):
    (study_runner.directory / "list.csv").write_bytes(
        "\ufeffMy trials\r\n\r\nWord;Left Shape;Size;Answer\r\n007;cow;0,5;left\r\nNA;mug;1,25;right\r\n".encode()
    )
    trial_type = {"each": {"t": "rows"}, "say": "{t.word}", "correct": "$t.answer", "positions": "fixed"}
    trial_type["options"] = {"left": {"shape": "$t.left_shape", "size": "$t.size"}, "right": {"shape": "hat"}}
    run = study_runner.run_study(
        sets={"rows": {"table": "list.csv"}},
        trials={"naming": trial_type},
        phases__training__order="fixed",
        phases__training__count=None,
    )
    query = "SELECT instruction, shape, size, choice FROM trials JOIN options USING (subject, trial) WHERE position = 0"
    assert study_runner.query_rows(run, query) == [("007", "cow", 0.5, "left"), ("NA", "mug", 1.25, "right")]


def test_caption_without_a_matching_font_keeps_its_frame(monkeypatch):
    monkeypatch.setattr(text, "_list_installed_fonts", list)
    tile = add_caption(np.full((8, 8, 3), 90, np.uint8), "猫")
    assert tile.getpixel((5, 5)) == (90, 90, 90)
