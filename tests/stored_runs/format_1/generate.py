"""Write the format-1 archives in this directory. Run it with wuglab 0.1.0 (commit 20676d7) on Python 3.11.

Each archive holds `study.yaml`, its stimulus files, the run directory `run`, and `expected`, which has what 0.1.0
read from that run: the rows of every view, each subject's weights, replayed frames and the report's values.
"""

import json
import multiprocessing
import os
import shutil
import sqlite3
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from wuglab import api
from wuglab.db import segments
from wuglab.db.writer import Writer
from wuglab.engine import pool, replays
from wuglab.engine.job import attempt

AGENT = "kind: a3c, per_condition: 2, resolution: 21, channels: [4, 4, 4], hidden: 8, embedding: 4, rooms: 8"
ROOM_STUDY = """\
name: {name}
subjects: {{{agent}, {settings}}}
world: {{time_limit: 12}}
{stimuli}
sets:
  objects: {objects}
trials:
  naming:
    each: {{s: objects}}
    say: "the {{s}}"
    options:
      target: {{shape: $s}}
      foil: {{shape: {{from: objects, except: $s}}}}
    correct: target
phases:
{phases}
analysis:
  accuracy: {{accuracy: {{phase: test}}}}
predictions:
  - {{claim: Accuracy is above chance, measure: accuracy, greater_than: chance}}
"""
TWO_TASKS = """\
  - name: training
    task: point
    trials: [naming]
    until: {accuracy: 0.99, over: 60, at_most: {trials: 120}}
    probes: [{trials: [naming], count: 12, every: 64}]
  - name: walking
    task: navigate
    trials: [naming]
    count: 60
    probes: [{trials: [naming], count: 24, every: 30}]
  - {name: test, task: navigate, learning: false, trials: [naming], count: 12, record: embeddings}"""
POINTING = """\
  - {name: training, task: point, trials: [naming], count: 60}
  - {name: test, task: point, learning: false, trials: [naming], count: 12%s}"""
SPATIAL_STUDY = """\
name: spatial
subjects: {kind: spatial-lm, per_condition: 2, batches: 2, hidden: 8, embedding: 4}
spatial: {templates: geometric}
sets:
  taught: {from: phrases, where: {type: single}}
phases:
  - {name: before, task: rate, phrases: taught}
  - {name: study, task: study, phrases: taught, until: {at_most: {epochs: 6}}}
  - {name: test, task: rate, phrases: taught}
analysis:
  fit: {template_fit: {figures: 0}}
predictions:
  - {claim: The fit is positive, measure: fit, greater_than: 0}
"""
OWN_STIMULI = """\
stimuli:
  shapes: {flag: {picture: flag.png}, wedge: {mesh: wedge.obj}}"""
WEDGE = "v 0 0 0\nv 1 0 0\nv 0 0 1\nv 0 1 0\nf 1 2 3\nf 1 4 2\nf 1 3 4\nf 2 4 3\n"


def format_room_study(name, settings, phases, stimuli="", objects="[cow, mug, hat]"):
    return ROOM_STUDY.format(name=name, agent=AGENT, settings=settings, phases=phases, stimuli=stimuli, objects=objects)


# name: (protocol text, steps between checkpoints, predicate on a segment's course state that triggers the kill)
STUDIES = {
    "finished": (format_room_study("finished", "encoder: lstm, mixing: gate", TWO_TASKS), None, None),
    "interrupted": (
        format_room_study("interrupted", "mixing: filter, filters: 2, optimiser: muon", TWO_TASKS),
        40,
        lambda course: course["place"]["stage"] == 1 and not course["probe"] and course["block"]["trials"] > 10,
    ),
    "interrupted-probe": (
        format_room_study("interrupted-probe", "optimiser: rmsprop, skip: true", TWO_TASKS),
        40,
        lambda course: course["place"]["stage"] == 1 and course["probe"] and course["place"]["probing"][1] == 30,
    ),
    "attention": (
        format_room_study("attention", "mixing: attention, core: none", POINTING % ", record: attention"),
        None,
        None,
    ),
    "picture": (
        format_room_study("picture", "core: none", POINTING % "", OWN_STIMULI, "{table: objects.csv}"),
        None,
        None,
    ),
    "spatial": (SPATIAL_STUDY, None, None),
    "interrupted-spatial": (
        SPATIAL_STUDY,
        1,
        lambda course: course["place"]["stage"] == 1 and course["block"]["trials"] == 3,
    ),
}


class InlineExecutor:
    size = 1

    def __init__(self, *_):
        self.jobs = []

    def start(self, jobs):
        self.jobs += jobs

    def news(self):
        return [attempt(self.jobs.pop())]

    def close(self):
        pass


def run_until_killed(directory, save_every, should_kill):
    """Exit without clean-up during subject 2, leaving its last segment in the spool."""
    write_segment = segments.hand_over

    def write_segment_and_exit(run, subject, number, rows, state, finished):
        Writer(run).take_in(wait=True)
        write_segment(run, subject, number, rows, state, finished)
        if subject == 2 and state["course"]["block"] and should_kill(state["course"]):
            os._exit(0)

    segments.hand_over, pool.Pool = write_segment_and_exit, InlineExecutor
    api.run(directory / "study.yaml", directory / "run", save_every=save_every, report=False)
    raise SystemExit("the run finished before the kill")


def run_study(name, directory):
    _, save_every, should_kill = STUDIES[name]
    if should_kill:
        run_until_killed(directory, save_every, should_kill)
    api.run(directory / "study.yaml", directory / "run", report=False)


def write_expected_values(run, output_directory):
    output_directory.mkdir()
    with closing(sqlite3.connect(run / "study.sqlite")) as connection:
        views = {}
        for (view,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall():
            cursor = connection.execute(f"SELECT * FROM {view}")
            views[view] = {"columns": [column[0] for column in cursor.description], "rows": cursor.fetchall()}
        trials = connection.execute("SELECT min(trial), max(trial) FROM trials WHERE subject = 1").fetchone()
    (output_directory / "views.json").write_text(json.dumps(views))
    api.report(run)
    shutil.copy(run / "results.json", output_directory)
    state = api.trained_subject(run, 1).state()
    arrays = [value for group in state.values() if isinstance(group, dict) for value in group.values()]
    np.savez(output_directory / "state.npz", *(array for array in arrays if isinstance(array, np.ndarray)))
    frames = {str(trial): np.stack(replays.set_up(run, 1, trial, 64).frames()) for trial in trials if trial}
    np.savez(output_directory / "frames.npz", **frames)


def write_archive(name):
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory, name)
        directory.mkdir()
        (directory / "study.yaml").write_text(STUDIES[name][0])
        if name == "picture":
            flag = Image.new("RGB", (48, 32), "#2040d0")
            flag.paste("#f0d020", (0, 0, 24, 16))
            flag.save(directory / "flag.png")
            (directory / "wedge.obj").write_text(WEDGE)
            (directory / "objects.csv").write_text("name\nflag\nwedge\ncow\n")
        process = multiprocessing.get_context("spawn").Process(target=run_study, args=(name, directory))
        process.start()
        process.join()
        assert process.exitcode == 0, name
        copy = shutil.copytree(directory, Path(temporary_directory, "copy"))
        write_expected_values(copy / "run", directory / "expected")
        with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz"), "w:xz") as archive:
            for path in sorted(directory.iterdir()):
                archive.add(path, path.name)


if __name__ == "__main__":
    for study_name in STUDIES:
        write_archive(study_name)
