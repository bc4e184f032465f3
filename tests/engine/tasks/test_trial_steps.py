"""Trials with steps, exemplars, keys, scales and sequences."""

import itertools
import json
import sqlite3
from collections import defaultdict
from contextlib import closing

import numpy as np
import pytest

from wuglab import api
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.data.trial_table import TrialTable
from wuglab.db import open_database
from wuglab.engine.replay import load_replay
from wuglab.subjects.a3c.agent import A3CAgent
from wuglab.subjects.scripted import OracleSubject

PROTOCOL = """\
format: 1
name: steps
subjects: {kind: oracle, per_condition: 1}
sets:
  things: [cow, mug, hat, ball, car, chair]
trials:
  match:
    each: {s: things, delay: [0, 2]}
    steps:
      - {show: {sample: {shape: $s}}, say: "this is a {s}", seconds: 0.5}
      - {duration: $delay}
      - say: find it
        options:
          target: {shape: {same_as: sample}}
          foil: {shape: {from: things, different_from: sample}}
        correct: target
      - {say: how sure, scale: [1, 7]}
  exemplar:
    show: {standard: {shape: things}}
    options: {same: {shape: {same_as: standard}}, other: {shape: {from: things, different_from: standard}}}
    correct: same
  classify: {each: {s: things}, show: {thing: {shape: $s}}, keys: [cow, mug, hat, ball, car, chair], correct: $s}
  plain: {each: {s: things}, say: "{s}", options: {named: {shape: $s}, unnamed: {shape: things}}, correct: named}
  n-back:
    each: {n: [1, 2]}
    show: {letter: {shape: things}}
    keys: [match, other]
    sequence: {length: 6, back: $n, targets: 0.3, lures: 0.5}
phases:
  - {name: pointing, task: point, trials: &all [match, exemplar, classify, plain, n-back], balance: types, count: 120}
  - {name: walking, task: navigate, trials: *all, balance: types, count: 60}
"""


def select_trials(*names, count=24):
    return {"phases": [{"name": "pointing", "task": "point", "trials": list(names), "count": count}]}


def test_the_oracle_answers_every_step_and_the_log_agrees(study_runner):
    analysis = {"by-shape": {"accuracy": {"phase": "pointing", "by": "sample.shape"}}}
    run = study_runner.run_study(PROTOCOL, analysis=analysis)
    query = (
        "SELECT trial_type, count(*), min(correct), min(steps), max(steps) FROM trials WHERE task = 'point' GROUP BY 1"
    )
    assert study_runner.query_rows(run, query) == [
        ("classify", 24, 1, 1, 1), ("exemplar", 24, 1, 1, 1), ("match", 24, 1, 3, 5), ("n-back", 24, 1, 6, 6),
        ("plain", 24, 1, 1, 1),
    ]  # fmt: skip
    responses = api.sql(run, "SELECT * FROM responses")
    assert responses.groupby("trial_type").size().to_dict() == {
        "classify": 36, "exemplar": 36, "match": 72, "n-back": 18 * 5 + 18 * 4, "plain": 36,
    }  # fmt: skip
    ratings = responses[responses["instruction"] == "how sure"]
    assert set(ratings["rating"]) == set(range(1, 8)) and ratings["correct"].isna().all()
    assert (responses.drop(ratings.index)[["correct", "reward"]] == 1).all(axis=None)
    query = "SELECT min(t.choice = o.shape), count(side) FROM trials t JOIN objects o USING (subject, trial)"
    assert study_runner.query_rows(run, f"{query} WHERE trial_type = 'classify'") == [(1, 0)]
    query = "SELECT position, count(*) FROM trials JOIN options USING (subject, trial) WHERE option = 'target'"
    assert study_runner.query_rows(run, f"{query} GROUP BY 1") == [(0, 18), (1, 18)]
    assert "FLAG" not in set(api.audit(run)["result"].str.upper())
    assert list(api.export(run, study_runner.directory / "dataset").glob("data/*responses*"))

    # A yoked subject is given the same steps, objects and answers.
    yoked_phase = {"name": "pointing", "task": "point", "yoke": {"run": str(run)}}
    yoked_run = study_runner.run_study(PROTOCOL, phases=[yoked_phase])
    query = """SELECT t.serial, step, r.instruction, expected, role, name, shape, x FROM responses r
        JOIN trials t USING (subject, trial) JOIN objects USING (subject, trial)
        WHERE t.task = 'point' ORDER BY 1, 2, 6"""
    assert study_runner.query_rows(yoked_run, query) == study_runner.query_rows(run, query)


def test_a_sequence_has_the_stated_targets_and_lures(study_runner):
    run = study_runner.run_study(PROTOCOL, subjects__kind="random", **select_trials("n-back", count=2000))
    shapes = defaultdict(list)
    with closing(sqlite3.connect(run / "study.sqlite")) as log:
        for trial, shape in log.execute("SELECT trial, shape FROM object_log ORDER BY trial, rank"):
            shapes[trial].append(shape)
    is_target = defaultdict(list)
    lure_outcomes = []
    for trial, step, tags, expected, role in study_runner.query_rows(
        run, "SELECT trial, step, tags, expected, role FROM responses"
    ):
        lag = int(json.loads(tags)["n"])
        sequence = shapes[trial]
        lures = {sequence[step - other] for other in (lag - 1, lag + 1) if 0 < other <= step} - {sequence[step - lag]}
        true_role = (
            "target" if sequence[step] == sequence[step - lag] else "lure" if sequence[step] in lures else "other"
        )
        assert (role, expected) == (true_role, "match" if true_role == "target" else "other")
        is_target[trial].append(role == "target")
        if lures and role != "target":
            lure_outcomes.append(role == "lure")
    assert np.mean(lure_outcomes) == pytest.approx(0.5, abs=0.03)
    # A subject that counts the targets so far learns nothing about the last position.
    for earlier_count in range(3):
        last = [flags[-1] for flags in is_target.values() if sum(flags[:-1]) == earlier_count]
        assert np.mean(last) == pytest.approx(0.3, abs=0.07)


def test_always_choosing_the_most_frequent_key_is_not_above_chance(study_runner, monkeypatch):
    overrides = {"trials__classify__correct": "mug", **select_trials("n-back", "classify", "plain", count=140)}

    def get_accuracy_and_chance():
        with open_database(study_runner.run_study(PROTOCOL, **overrides)) as connection:
            history = StudyLog(connection).get_history(1)
            cells = TrialTable.from_blocks(history, [True]).group_by(["trial_type"])
            return {
                cell["trial_type"]: (trials.get_raw_column("correct").mean(), trials.bias_adjusted_chance)
                for cell, trials in cells
            }

    assert get_accuracy_and_chance()["n-back"][1] < 0.8
    monkeypatch.setattr(OracleSubject, "choose_options", lambda _, answer_key, guesses, rng: np.ones_like(guesses))
    results = get_accuracy_and_chance()
    assert results["n-back"][0] == results["n-back"][1] > 0.5
    assert (results["classify"], results["plain"]) == ((1, 1), (0, 0.5))


def test_check_finds_what_a_subject_without_memory_can_score(study_runner):
    def get_bound(name, **overrides):
        notes = study_runner.check_study(PROTOCOL, **select_trials(name), **overrides).notes
        (note,) = [note for note in notes if "no memory" in note]
        return int(note.partition("about ")[2].partition("%")[0])

    assert get_bound("match") == pytest.approx(50, abs=2)
    assert get_bound("n-back") == pytest.approx(70, abs=2)
    # The foil is one of 39 shapes, and 5 of those can also be samples: 1 - 5 / 39 / 2.
    wide_foil = {"trials__match__steps__2__options__foil__shape": {"different_from": "sample"}}
    assert get_bound("match", **wide_foil) == pytest.approx(94, abs=2)


def test_each_step_shows_only_its_own_objects_and_replays_exactly(study_runner):
    overrides = {"trials__match__each__delay": [2], **select_trials("match", count=2)}
    path = study_runner.write_file(PROTOCOL)
    environment = api.environment(path, resolution=42, set=study_runner.build_overrides(overrides))
    observation, info = environment.reset(seed=0)
    observations = []
    is_terminated = False
    while not is_terminated:
        words = " ".join(environment.vocabulary[token] for token in observation["instruction"]).strip()
        observations.append((words, info["allowed"].sum(), observation["image"]))
        observation, _, is_terminated, _, info = environment.step(info["allowed"].argmax())
    environment.close()
    instructions, allowed_counts, frames = zip(*observations)
    assert instructions[0].startswith("this is a") and instructions[1:] == ("", "", "find it", "how sure")
    assert allowed_counts == (1, 1, 1, 2, 7)
    assert [np.array_equal(frame, frames[1]) for frame in frames] == [False, True, True, False, True]

    run = study_runner.run_study(PROTOCOL, **overrides)
    replay = load_replay(run, 1, 1, resolution=42)
    move_names = [frame.move_name for frame in replay.iterate_frames()]
    ((rating,),) = study_runner.query_rows(run, "SELECT choice FROM responses WHERE trial = 1 AND step = 3")
    assert move_names[:3] == ["no response"] * 3 and move_names[4:] == [rating, None]
    assert replay.environment.room_states["choice"] == 0


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"trials__match__each__delay": ["soon"]}, 'steps.1.duration: expected an integer from 0 to 200; found "soon"'),
        ({"trials__match__steps__2__correct": "goal"}, 'steps.2.correct: no option named "goal"'),
        ({"trials__match__steps__3__options": {"a": {}}}, "options and scale cannot share a step"),
        ({"trials__match__say": "hello"}, "say cannot stand beside steps"),
        ({"trials__match__distinct": ["s", "t"]}, 'distinct: no binding or variable named "t"'),
        ({"trials__classify__keys": ["cow", "mug"]}, 'no key named "hat"'),
        ({"trials__n-back__show__letter__shape": ["cow", "mug"]}, "sequence: no shape is left"),
        ({"phases__pointing__never_shows": ["cow"]}, "never_shows forbids"),
        ({"subjects__kind": "a3c", "trials__match__steps__3__scale": [1, 9]}, "an a3c agent has 8 actions"),
    ],
)
def test_invalid_steps_are_refused(study_runner, overrides, message):
    phases = {"phases": [{"name": "pointing", "task": "point", "trials": ["match", "classify", "n-back"]}]}
    assert message in study_runner.get_check_error(PROTOCOL, **phases, **overrides)


def test_an_agent_updates_only_between_trials_and_resumes_exactly(study_runner, monkeypatch):
    subjects = study_runner.tiny_a3c_settings | {"unroll": 1}
    overrides = {"subjects": subjects, "save_every": 8, **select_trials("match", "n-back", count=32)}
    overrides["phases"].append(overrides["phases"][0] | {"name": "test", "learning": False})
    original_respond = A3CAgent.respond
    has_memory = []

    def record_memory(agent, view):
        if not view.first.any():
            state = agent.recurrent_state
            has_memory.append(bool(state[view.rooms].any()) and state.requires_grad == agent.briefing.learning)
        return original_respond(agent, view)

    monkeypatch.setattr(A3CAgent, "respond", record_memory)
    expected = study_runner.dump_tables(study_runner.run_study(PROTOCOL, **overrides))
    assert has_memory and all(has_memory)
    call_numbers = itertools.count()

    def respond_until_interrupted(agent, view):
        if next(call_numbers) in (9, 33):  # inside a learning trial, and inside a test trial
            raise KeyboardInterrupt
        return original_respond(agent, view)

    monkeypatch.setattr(A3CAgent, "respond", respond_until_interrupted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            study_runner.run_study(PROTOCOL, out="resumed", **overrides)
    assert study_runner.dump_tables(study_runner.run_study(PROTOCOL, out="resumed", **overrides)) == expected
