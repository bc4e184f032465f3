"""The log records only what is drawn, and `check` finds what a protocol's own placement hides."""

import tarfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from wuglab import api
from wuglab.engine.replay import load_replay
from wuglab.stimuli.rendering.opengl_renderer import RenderError

BOX = {"box": {"shape": "box", "place": {"at": [0, 4]}}}


@pytest.fixture
def card_changes(study_runner):
    Image.new("RGB", (8, 8), "green").save(study_runner.directory / "card.png")
    return {"stimuli": {"shapes": {"card": {"picture": "card.png"}}}, "sets__things": ["card", "cow"]}


@pytest.mark.parametrize(
    ("attribute", "value"), [("colour", "red"), ("pattern", "spotted"), ("shade", "dark"), ("hue", 30), ("morph", 0.5)]
)
def test_attribute_on_a_card_is_refused(study_runner, card_changes, attribute, value):
    message = study_runner.get_check_error(**card_changes, **{f"trials__naming__options__foil__{attribute}": value})
    assert f"foil.{attribute}: foil can be a picture card" in message


def test_colour_in_the_meaning_of_a_card_is_refused(study_runner, card_changes):
    assert "Remove colour from means" in study_runner.get_check_error(
        **card_changes, trials__naming__means={"colour": "red"}
    )


def test_card_is_logged_without_colour_or_rotation(study_runner, card_changes):
    analysis = {"accuracy": {"accuracy": {"phase": "training", "by": "target.colour"}}}
    run = study_runner.run_study(**card_changes, analysis=analysis)
    query = "SELECT DISTINCT shape, colour IS NULL, rgb IS NULL, angle = 0 AND spin = 0 FROM objects ORDER BY shape"
    assert study_runner.query_rows(run, query) == [("card", 1, 1, 1), ("cow", 0, 0, 0)]
    expected_colours = study_runner.query_rows(
        run, "SELECT DISTINCT colour FROM objects WHERE name = 'target' AND shape = 'cow'"
    )
    actual_colours = api.report(run).tables["accuracy.subjects"]["target.colour"]
    assert {(colour,) for colour in actual_colours} == set(expected_colours)
    assert (load_replay(run, 1, 1).render_frames()[0] == (0, 128, 0)).all(2).mean() > 0.1


def test_hue_and_shade_are_drawn_only_on_colours_that_show_them(study_runner):
    changes = {"trials__naming__options__target__hue": 60, "trials__naming__options__foil__shade": "light"}
    run = study_runner.run_study(phases__training__count=300, **changes)
    hue_colours = {colour for (colour,) in study_runner.query_rows(run, "SELECT colour FROM objects WHERE hue = 60")}
    light_colours = {
        colour for (colour,) in study_runner.query_rows(run, "SELECT colour FROM objects WHERE shade = 1.5")
    }
    assert light_colours - hue_colours == {"grey"}
    assert len(light_colours) == 11
    assert "white" not in light_colours
    assert "hue would not be visible" in study_runner.get_check_error(
        trials__naming__options__target__colour="grey", **changes
    )


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("target", {"options__target__place": {"at": [9, 2]}}),
        ("a", {"scenery": {key: {"shape": "ball", "place": {"at": [0, 5]}} for key in "ab"}}),
        ("a", {"scenery": {"a": {"shape": "cow", "place": {"at": [2, 7]}}}, "options__foil__shape": "ball"}),
        ("a", {"scenery": BOX | {"a": {"shape": "cow", "size": 0.5, "place": {"relation": "behind", "to": "box"}}}}),
    ],
)
def test_hidden_object_is_refused_in_pointing_and_noted_in_walking(study_runner, name, changes):
    changes = {f"trials__naming__{key}": value for key, value in changes.items()}
    assert f"of {name} is visible from the start: it is behind" in study_runner.get_check_error(**changes)
    notes = study_runner.check_study(phases__training__task="navigate", **changes).notes
    assert f"of {name} is visible" in " ".join(notes)


def test_placement_that_hides_nothing_has_no_note(study_runner):
    changes = {
        "trials__naming__scenery": {"box": {"shape": "box", "place": {"at": [0, 6]}}},
        "trials__naming__options__target__place": {"relation": "left_of", "to": "box"},
        "trials__naming__options__foil__place": {"relation": "above", "to": "box"},
    }
    assert "visible" not in " ".join(study_runner.check_study(**changes).notes)


def test_positions_follow_the_order_in_the_frame(study_runner):
    near = {"trials__naming__options__target__place": {"at": [1.5, 4]}}
    run = study_runner.run_study(trials__naming__options__foil__place={"at": [2, 15]}, **near)
    assert study_runner.query_rows(run, "SELECT DISTINCT option FROM options WHERE position = 0") == [("foil",)]


def test_resumed_format_1_run_replays_each_trial_in_its_own_version(study_runner):
    with tarfile.open(Path(__file__).parents[2] / "stored_runs/format_1/interrupted.tar.xz") as archive:
        archive.extractall(study_runner.directory, filter="data")
    run = study_runner.run_study((study_runner.directory / "study.yaml").read_text(), out="run")
    # Only version 1 starts farther than 3 cm or 1 degree from the centre line, and only its wall is dark.
    query = """SELECT t.subject, t.trial, abs(t.x) > 3 OR abs(t.heading) > 1 FROM trial_log t
        WHERE t.subject = (SELECT max(subject) FROM rendering_log WHERE version = 1)"""
    rows = study_runner.query_rows(run, query)
    ((first_resumed,),) = study_runner.query_rows(
        run, f"SELECT min(first_trial) FROM rendering_log WHERE subject = {rows[0][0]}"
    )
    rows = [rows[0], *rows[first_resumed - 2 : first_resumed + 12], rows[-1]]
    is_dark = np.array(
        [load_replay(run, subject, trial, 8).render_frames()[0][0, 0, 2] < 128 for subject, trial, _ in rows]
    )
    assert is_dark[[bool(is_version_1) for *_, is_version_1 in rows]].all()
    assert is_dark[2]
    assert not is_dark[-1]


def test_closed_environment_releases_its_renderer(study_runner):
    environment = api.environment(study_runner.write_file(), resolution=16)
    environment.reset(seed=0)
    environment.close()
    with pytest.raises(RenderError, match="after close"):
        environment.reset(seed=0)
