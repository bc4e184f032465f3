"""A run keeps to the subject code and the stimulus files that its trials were made with."""

import re
import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from wuglab import api
from wuglab.db import segments
from wuglab.engine.execution import job
from wuglab.engine.execution.subject_code import compute_code_checksums
from wuglab.engine.replay import load_replay

LEARNER = """
from wuglab.subjects import Subject

class Learner(Subject):
    resolution = 0
    def respond(self, view):
        from edited_package.choices import choose
        return choose(view)
"""
CHOICES = "def choose(view):\n    return view.allowed.argmax(1)\n"
USER_SUBJECT = {"subjects__kind": "edited_learner:Learner"}


@pytest.fixture
def write_module(study_runner, monkeypatch):
    """Write a module beside the protocol, and unload the test's modules as a new process would have them."""

    def unload_modules():
        for name in [name for name in sys.modules if name.startswith("edited_")]:
            del sys.modules[name]

    def write(name, text):
        (study_runner.directory / name).parent.mkdir(parents=True, exist_ok=True)
        study_runner.write_file(text, name)
        unload_modules()

    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write("edited_learner.py", LEARNER)
    write("edited_package/choices.py", CHOICES)
    yield write
    unload_modules()


def write_picture(path, colour):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 8), colour).save(path)


def create_picture_study(study_runner, first="a.png", second="b.png"):
    write_picture(study_runner.directory / first, "red")
    write_picture(study_runner.directory / second, "blue")
    shapes = {"first": {"picture": first}, "second": {"picture": second}}
    return {"stimuli": {"shapes": shapes}, "sets__things": ["first", "second"], "phases__training__count": 4}


def draw_first_trial(run):
    return load_replay(run, 1, 1, 48).render_frames()[0]


def edit_metadata(run, key, old, new):
    with closing(sqlite3.connect(run / "study.sqlite", autocommit=True)) as log:
        log.execute("UPDATE study SET value = replace(value, ?, ?) WHERE key = ?", (old, new, key))


@pytest.mark.parametrize("name", ["edited_learner.py", "edited_package/choices.py"])
def test_edited_code_is_refused_until_the_edit_is_undone(study_runner, write_module, name):
    expected = study_runner.dump_tables(study_runner.run_study(out="run", **USER_SUBJECT))
    original = (study_runner.directory / name).read_text()
    write_module(name, original + "OFFSET = 1\n")
    with pytest.raises(api.InputError, match=f"{name}: it has changed"):
        study_runner.run_study(out="run", subjects__per_condition=2, **USER_SUBJECT)
    assert study_runner.dump_tables(study_runner.directory / "run") == expected
    write_module(name, original)
    write_module("edited_unrelated.py", "")
    assert (
        len(
            study_runner.dump_tables(study_runner.run_study(out="run", subjects__per_condition=2, **USER_SUBJECT))[
                "trial_log"
            ]
        )
        == 120
    )


def test_subject_that_failed_before_its_first_trial_can_be_corrected(study_runner, write_module):
    write_module("edited_package/choices.py", "def choose(view):\n    return 1 / 0\n")
    study = {"factors": {"kind": ["oracle", "edited_learner:Learner"]}, "subjects__kind": "$kind"}
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        study_runner.run_study(out="run", **study)
    write_module("edited_package/choices.py", CHOICES)
    assert study_runner.query_rows(
        study_runner.run_study(out="run", **study), "SELECT subject, count(*) FROM trials GROUP BY 1"
    ) == [
        (1, 60),
        (2, 60),
    ]


def test_code_checksums_follow_every_form_of_import(study_runner, write_module):
    write_module("edited_learner.py", "import numpy, json, absent\nimport edited_package.nested.first\n")
    write_module("edited_package/nested/first.py", "from . import second\nlazy from ..choices import choose\n")
    write_module("edited_package/nested/second.py", "import importlib\nimportlib.import_module('edited_dynamic')\n")
    write_module("edited_package/unused.py", "")
    write_module("edited_dynamic.py", "import edited_learner\n")
    assert list(compute_code_checksums("edited_learner:Learner", study_runner.directory)) == [
        "edited_dynamic",
        "edited_learner",
        "edited_package.choices",
        "edited_package.nested.first",
        "edited_package.nested.second",
    ]


@pytest.mark.parametrize("name", ["edited_learner.py", "a.png"])
def test_edit_during_a_run_stops_later_subjects(study_runner, write_module, monkeypatch, name):
    study = create_picture_study(study_runner) | USER_SUBJECT | {"subjects__per_condition": 2}
    write_segment = segments.write_segment

    def write_segment_and_edit_file(*arguments):
        write_segment(*arguments)
        with (study_runner.directory / name).open("ab") as file:
            file.write(b"\n")

    monkeypatch.setattr(segments, "write_segment", write_segment_and_edit_file)
    with pytest.raises(AssertionError, match="failed"):
        study_runner.run_study(out="run", **study)
    assert re.search(f"{name}: it .* during the run", api.status(study_runner.directory / "run").failed[0]["reason"])
    assert study_runner.query_rows(study_runner.directory / "run", "SELECT DISTINCT subject FROM trials") == [(1,)]


def test_pictures_that_exchanged_names_are_refused(study_runner):
    study = create_picture_study(study_runner)
    study_runner.run_study(out="run", **study)
    create_picture_study(study_runner, "b.png", "a.png")
    with pytest.raises(api.InputError, match="a.png: it has changed"):
        study_runner.run_study(out="run", subjects__per_condition=2, **study)


def test_picture_can_be_replaced_before_the_first_trial(study_runner, monkeypatch):
    study = create_picture_study(study_runner)
    with monkeypatch.context() as patch, pytest.raises(AssertionError, match="ZeroDivisionError"):
        patch.setattr(job, "run_job", lambda *arguments: 1 / 0)
        study_runner.run_study(out="run", **study)
    write_picture(study_runner.directory / "a.png", "green")
    run, expected_run = study_runner.run_study(out="run", **study), study_runner.run_study(**study)
    assert study_runner.dump_tables(run) == study_runner.dump_tables(expected_run)
    assert (draw_first_trial(run) == draw_first_trial(expected_run)).all()


@pytest.mark.parametrize("name", ["pictures/a.png", "../shared/a.png", "{root}/study/a.png", "{root}/shared/a.png"])
def test_moved_run_replays_without_the_original_files(study_runner, name):
    root = study_runner.directory
    study_runner.directory = root / "study"
    study_runner.directory.mkdir()
    study = create_picture_study(study_runner, name.format(root=root))
    run = study_runner.run_study(out="run", **study)
    expected = draw_first_trial(run)
    is_red = (expected[..., 0] > 150) & (expected[..., 1:].max(axis=-1) < 40)
    assert np.count_nonzero(is_red) > 10
    moved_run = run.rename(root / "received")
    write_picture(study_runner.directory / name.format(root=root), "green")
    (study_runner.directory / "b.png").unlink()
    assert (draw_first_trial(moved_run) == expected).all()


def test_changed_copy_is_refused_and_restored_by_run(study_runner):
    study = create_picture_study(study_runner)
    run = study_runner.run_study(out="run", **study)
    expected = draw_first_trial(run)
    write_picture(run / "stored-stimuli" / "a.png", "green")
    with pytest.raises(api.LogError, match="a.png: it is missing or does not have the checksum"):
        draw_first_trial(run)
    assert (draw_first_trial(study_runner.run_study(out="run", **study)) == expected).all()


@pytest.mark.parametrize("route", ["absolute", "relative", "manifest", "link"])
def test_replay_refuses_a_file_outside_the_run(study_runner, route):
    run = study_runner.run_study(out="run", **create_picture_study(study_runner))
    # It has the logged checksum, so only its location can be the reason for a refusal.
    outside_path = shutil.copy(study_runner.directory / "a.png", study_runner.directory / "outside.png")
    if route == "link":
        (run / "stored-stimuli" / "a.png").unlink()
        (run / "stored-stimuli" / "a.png").symlink_to(outside_path)
    else:
        name = str(outside_path) if route == "absolute" else "../../outside.png"
        for key in ["protocol", "files"] if route == "manifest" else ["protocol"]:
            edit_metadata(run, key, "a.png", name)
    with pytest.raises(api.LogError, match="checksum|outside"):
        draw_first_trial(run)


def test_reordered_levels_are_refused(study_runner):
    run = study_runner.run_study(out="run", factors={"group": {"x": {}, "y": {}}})
    expected = study_runner.dump_tables(run)
    with pytest.raises(api.InputError, match='subject 1 of .* is in condition "x", not "y"'):
        study_runner.run_study(out="run", factors={"group": {"y": {}, "x": {}}}, subjects__per_condition=2)
    assert study_runner.dump_tables(run) == expected


def test_replaced_source_run_is_refused(study_runner):
    study_runner.run_study(out="source", subjects__per_condition=2)
    study = {"subjects__enrol": {"run": "source"}}
    study_runner.run_study(out="run", **study)
    study_runner.run_study(out="run", **study)
    shutil.rmtree(study_runner.directory / "source")
    study_runner.run_study(out="source", subjects__per_condition=2, phases__training__count=6)
    with pytest.raises(api.InputError, match="source: it has changed"):
        study_runner.run_study(out="run", subjects__per_condition=2, **study)


def test_corrected_default_is_both_logged_and_used(study_runner, write_module):
    source = """
from wuglab.subjects import Settings, Subject

class Learner(Subject):
    class Settings(Settings):
        divisor: int = {}
    resolution = 0
    def respond(self, view):
        return view.allowed.argmax(1) * (1 // self.settings.divisor)
"""
    write_module("edited_learner.py", source.format(0))
    with pytest.raises(AssertionError, match="failed"):
        study_runner.run_study(out="run", **USER_SUBJECT)
    write_module("edited_learner.py", source.format(1))
    assert study_runner.query_rows(
        study_runner.run_study(out="run", **USER_SUBJECT), "SELECT settings ->> 'divisor' FROM subjects"
    ) == [(1,)]
