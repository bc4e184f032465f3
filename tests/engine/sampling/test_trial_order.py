"""Trial order is exactly balanced over a count, and says nothing about the next correct position."""

import json
from itertools import groupby
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wuglab.engine.sampling import trial_sequence
from wuglab.engine.sampling.run_limits import can_limit_runs, limit_runs
from wuglab.engine.sampling.trial_order import TrialTypeSchedule, sample_order
from wuglab.engine.sampling.trial_sources import TrialStream
from wuglab.engine.validation.validator import load_and_validate_study

TARGETS = "FROM trials JOIN options USING (subject, trial) WHERE option = 'target'"
ALTERNATING_SUBJECT = """\
import numpy as np
from wuglab.subjects import Subject


class Alternating(Subject):
    resolution = 0
    rooms = 1
    move = 6

    def respond(self, view):
        return np.array([self.move])

    def feedback(self, feedback):
        if feedback.reward[0] > 0:
            self.move = 13 - self.move


class Asynchronous(Alternating):
    worker_count = 2

    def share_memory(self):
        pass
"""


def create_schedule(item_count, option_count, weight=1):
    return TrialTypeSchedule(np.zeros(item_count, int), option_count, weight, True)


def lag_values(values, distance):
    return np.roll(values, distance)


def lag_within_item(values, items, distance):
    by_item = np.argsort(items, kind="stable")
    lagged = np.empty_like(values)
    lagged[by_item] = np.roll(values[by_item], distance)
    return lagged


def score_lookup_table(features, outcomes):
    """Fit the most frequent outcome for each combination of features on one half, and score it on the other half."""
    contexts = np.zeros(len(outcomes), np.int64)
    for feature in features:
        contexts = np.unique(contexts * (int(feature.max()) + 1) + feature, return_inverse=True)[1]
    half = len(outcomes) // 2
    table = np.zeros((contexts.max() + 1, int(outcomes.max()) + 1))
    np.add.at(table, (contexts[:half], outcomes[:half]), 1)
    return np.mean(table.argmax(1)[contexts[half:]] == outcomes[half:])


def score_best_predictor(items, positions):
    feature_sets = []
    for depth in 1, 2, 3, 5, 8:
        distances = range(1, depth + 1)
        recent_positions = [lag_values(positions, distance) for distance in distances]
        recent_items = [lag_values(items, distance) for distance in range(depth + 1)]
        item_positions = [lag_within_item(positions, items, distance) for distance in distances]
        feature_sets += [recent_positions, recent_items, recent_positions + recent_items, item_positions]
    return max(score_lookup_table(features, positions) for features in feature_sets)


@settings(max_examples=150)
@given(
    item_count=st.integers(1, 9),
    option_count=st.integers(1, 6),
    count=st.integers(0, 130),
    shuffled=st.booleans(),
    seed=st.integers(0, 100),
)
def test_cell_counts_differ_by_at_most_one(item_count, option_count, count, shuffled, seed):
    rng = np.random.default_rng(seed)
    answers = rng.integers(option_count, size=item_count)
    schedule = TrialTypeSchedule(answers, option_count, 1, True)
    items, slots = sample_order([schedule], "items", count, shuffled=shuffled, exact=True, rng=rng)
    assert (np.sort(slots[:, :option_count]) == np.arange(option_count)).all()
    cells = np.zeros((item_count, option_count), int)
    np.add.at(cells, (items, slots[np.arange(count), answers[items]]), 1)
    assert max(np.ptp(cells), np.ptp(cells.sum(0)), np.ptp(cells.sum(1))) <= 1
    if count % (item_count * option_count) == 0:
        for option in range(option_count):
            assert np.ptp(np.bincount(items * option_count + slots[:, option], minlength=cells.size)) == 0
    if not shuffled:
        assert items.tolist() == [index % item_count for index in range(count)]


@pytest.mark.parametrize(
    ("item_counts", "option_count", "shuffled", "exact"),
    [
        ([1], 2, True, True),
        ([2], 2, True, True),
        ([2], 2, True, False),
        ([3], 3, False, True),
        ([2, 5], 6, True, True),
        ([200], 2, True, True),
        ([3000], 4, True, False),
    ],
)
def test_history_does_not_predict_the_correct_position(item_counts, option_count, shuffled, exact):
    schedules = [create_schedule(item_count, option_count) for item_count in item_counts]
    rng = np.random.default_rng(0)
    items, slots = sample_order(schedules, "types", 30_000, shuffled=shuffled, exact=exact, rng=rng)
    assert score_best_predictor(items, slots[:, 0]) < 1 / option_count + 0.02


def test_the_predictor_detects_balance_in_short_blocks():
    rng = np.random.default_rng(0)
    blocks = [sample_order([create_schedule(2, 2)], "items", 4, shuffled=True, exact=True, rng=rng) for _ in range(500)]
    items, slots = map(np.concatenate, zip(*blocks))
    assert score_best_predictor(items, slots[:, 0]) > 0.6


@pytest.mark.parametrize("exact", [True, False])
def test_history_does_not_predict_the_item(exact):
    """The item is the answer where positions are fixed, or where a subject sees the objects."""
    rng = np.random.default_rng(0)
    items, _ = sample_order([create_schedule(3, 2)], "items", 30_000, shuffled=True, exact=exact, rng=rng)
    for depth in 1, 2, 5:
        recent_items = [lag_values(items, distance) for distance in range(1, depth + 1)]
        assert score_lookup_table(recent_items, items) < 1 / 3 + 0.02


@settings(max_examples=300)
@given(
    keys=st.lists(st.integers(0, 2), min_size=1, max_size=14),
    max_run=st.integers(1, 3),
    previous_keys=st.lists(st.integers(0, 2), max_size=1),
)
def test_limit_runs_succeeds_whenever_can_limit_runs_holds(keys, max_run, previous_keys):
    keys = np.array(keys)
    previous_keys = previous_keys * max_run
    if can_limit_runs(keys, max_run, repeating=bool(previous_keys)):
        rows = limit_runs(keys, max_run, previous_keys, np.random.default_rng(0))
        assert sorted(rows) == list(range(len(keys)))
        assert max(len(list(run)) for _, run in groupby([*previous_keys, *keys[rows]])) <= max_run


@pytest.mark.parametrize(
    "phase",
    [{"count": 2000}, {"until": {"accuracy": 0.99, "over": 500, "at_most": {"trials": 2000}}}],
    ids=["count", "until"],
)
def test_a_subject_that_alternates_sides_scores_chance(study_runner, phase):
    study_runner.write_file(ALTERNATING_SUBJECT, "alternating_subject.py")
    run = study_runner.run_study(
        subjects__kind="alternating_subject:Alternating",
        sets__things=["cow", "mug"],
        phases=[{"name": "training", "task": "point", "trials": "naming", **phase}],
    )
    assert study_runner.query_rows(run, "SELECT count(*), avg(correct) FROM trials") == [
        (2000, pytest.approx(0.5, abs=0.035))
    ]


def test_a_count_of_several_blocks_keeps_its_balance_and_run_limit(study_runner, monkeypatch):
    monkeypatch.setattr(trial_sequence, "_COUNTED_BLOCK_SIZE", 100)
    run = study_runner.run_study(
        phases__training__count=1500, phases__training__in_a_row={"of": "position", "at_most": 2}
    )
    assert study_runner.query_rows(run, f"SELECT count(*) {TARGETS} GROUP BY instruction, position") == [(250,)] * 6
    positions = study_runner.query_rows(run, f"SELECT position {TARGETS} ORDER BY serial")
    assert max(len(list(run)) for _, run in groupby(positions)) == 2


def test_many_short_repeats_are_balanced_together_and_unpredictable(study_runner):
    run = study_runner.run_study(sets__things=["cow", "mug"], phases__training__count=4, phases__training__repeat=100)
    assert set(study_runner.query_rows(run, "SELECT count(*) FROM trials GROUP BY block, instruction")) == {(2,)}
    assert study_runner.query_rows(run, f"SELECT count(*) {TARGETS} GROUP BY instruction, position") == [(100,)] * 4
    rows = study_runner.query_rows(run, f"SELECT min(position) = max(position) {TARGETS} GROUP BY block, instruction")
    assert np.mean(rows) == pytest.approx(0.5, abs=0.1)


def test_asynchronous_workers_share_one_balanced_sequence(study_runner):
    query = f"SELECT serial, instruction, position {TARGETS} ORDER BY serial"
    probes = [{"trials": "naming", "count": 1, "every": 25}]
    study_runner.write_file(ALTERNATING_SUBJECT, "alternating_subject.py")
    run = study_runner.run_study(subjects__kind="alternating_subject:Asynchronous", phases__training__probes=probes)
    assert study_runner.query_rows(run, query.replace("ORDER", "AND learning ORDER")) == study_runner.query_rows(
        study_runner.run_study(), query
    )


ENDLESS = {"count": None, "until": {"accuracy": 0.9, "at_most": {"trials": 5000}}}


@pytest.mark.parametrize(
    ("phase", "expected"),
    [
        (ENDLESS, 1 / 2),
        # Each item has each side once: its first occurrence is a guess, and its second is certain.
        ({"count": 4}, 3 / 4),
        ({"count": 4, "learning": False}, 1 / 2),
        # Guessing the colours of 2n cards, n of each, gets n - 1/2 + 4^n / (2 C(2n, n)) right; here n is 100.
        ({"count": 400}, (99.5 + 4**100 / (2 * comb(200, 100))) / 200),
        (ENDLESS | {"in_a_row": {"of": "position", "at_most": 1}}, 1),
        # Runs have length 1 or 2 equally often, so one trial in three is forced.
        (ENDLESS | {"in_a_row": {"of": "position", "at_most": 2}}, 1 / 3 + 2 / 3 / 2),
        # The item is known, so the picture shows where it is.
        (ENDLESS | {"in_a_row": {"of": "instruction", "at_most": 1}}, 1),
        (ENDLESS | {"order": "fixed"}, 1),
        ({"count": 400, "staircase": {"over": "s"}}, 1),
        # Only the items can be counted in a repeat: 1/2, 2/3, 2/3 and 1 over its four trials.
        ({"count": 4, "repeat": 100}, 17 / 24),
    ],
)
def test_no_instruction_accuracy_includes_history(study_runner, phase, expected):
    changes = {f"phases__training__{key}": value for key, value in phase.items()}
    row = study_runner.check_study(sets__things=["cow", "mug"], **changes).phases[0]
    assert (row["picture_only"], row["no_instruction_accuracy"]) == pytest.approx((1 / 2, expected), abs=0.02)


FIXED_PLACEMENTS = {
    "trials__naming__options__target__place": {"at": [-1, 4]},
    "trials__naming__options__foil__place": {"at": [1, 4]},
}


def test_no_instruction_accuracy_detects_a_fixed_target_position(study_runner):
    assert study_runner.check_study(**FIXED_PLACEMENTS).phases[0]["picture_only"] == pytest.approx(1)


def test_a_run_limit_on_positions_that_place_decides_is_refused(study_runner):
    message = study_runner.get_check_error(
        **FIXED_PLACEMENTS, phases__training__in_a_row={"of": "position", "at_most": 2}
    )
    assert '`place` decides the positions in "naming"' in message


@pytest.mark.parametrize(
    "phase",
    [{"count": 1500}, ENDLESS, ENDLESS | {"in_a_row": {"of": "position", "at_most": 2}}],
)
def test_a_restored_stream_continues_exactly(study_runner, phase):
    overrides = {f"phases.training.{key}": value for key, value in phase.items()}
    plan = load_and_validate_study(study_runner.write_file(), overrides=overrides).dry_runs[0].summary.plan
    original = TrialStream(plan, ("resume",), plan.balanced_count)
    original.take_trials(1100 if plan.balanced_count else 4500)
    restored = TrialStream(plan, ("resume",), plan.balanced_count)
    restored.restore_state(json.loads(json.dumps(original.get_state())))
    assert restored.take_trials(400).tobytes() == original.take_trials(400).tobytes()
