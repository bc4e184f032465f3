"""Each design key of the protocol language, verified from the log."""

from collections import Counter
from itertools import groupby, pairwise

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from wuglab import api

FROM_OPTIONS = "FROM trials t JOIN options o USING (subject, trial)"
WALKING_PHASE = {"name": "walk", "task": "navigate", "trials": "naming"}


def get_max_run_length(values):
    return max(len(list(run)) for _, run in groupby(values))


def test_each_word_has_each_position_equally_often(study_runner):
    rows = study_runner.query_rows(
        study_runner.run_study(),
        f"SELECT instruction, position, count(*) {FROM_OPTIONS} WHERE option = 'target' GROUP BY 1, 2",
    )
    assert [count for *_, count in rows] == [10] * 6


def test_foil_that_matches_the_instruction_is_never_sampled(study_runner):
    run = study_runner.run_study(trials__naming__options__foil={"shape": "things"}, phases__training__count=600)
    assert study_runner.query_rows(run, f"SELECT option, avg(shape = instruction) {FROM_OPTIONS} GROUP BY 1") == [
        ("foil", 0),
        ("target", 1),
    ]


def test_never_shows_excludes_a_set_from_default_values(study_runner):
    changes = {
        "trials__naming__options__foil": {},
        "phases__training__count": 3000,
    }
    query = "SELECT count(DISTINCT colour), count(DISTINCT shape) FROM options"
    assert study_runner.query_rows(study_runner.run_study(**changes), query) == [(12, 40)]
    changes["sets__withheld"] = {"from": "colours", "first": 3}
    run = study_runner.run_study(**changes, phases__training__never_shows=["withheld", "fork"])
    assert study_runner.query_rows(run, query) == [(9, 39)]


def test_split_parts_rotate_identically_in_every_condition(study_runner):
    split = {"from": "colours", "split": {"a": 3, "b": "rest"}}
    changes = {
        "sets__paint": split,
        "trials__naming__options__target__colour": "paint.a",
        "factors": {"group": ["x", "y"]},
    }
    rows = study_runner.query_rows(
        study_runner.run_study(**changes, subjects__per_condition=4),
        "SELECT condition, replicate, item FROM assignments JOIN subjects USING (subject) WHERE set_name = 'paint.a'",
    )
    x_items, y_items = ({row[1:] for row in rows if row[0] == name} for name in "xy")
    assert x_items == y_items and len({item for _, item in x_items}) == 12


@pytest.mark.parametrize(("phases", "subjects"), [(2, 2), (3, 6), (4, 4)])
def test_a_latin_square_balances_position_and_succession(study_runner, phases, subjects):
    looped_phase = {
        "name": "part",
        "task": "point",
        "trials": "naming",
        "for_each": {"k": range(phases)},
        "counterbalance": "latin",
    }
    rows = study_runner.query_rows(
        study_runner.run_study(phases=[looped_phase], subjects__per_condition=subjects),
        "SELECT subject, tags FROM blocks ORDER BY subject, block",
    )
    orders = [[tags for _, tags in subject_rows] for _, subject_rows in groupby(rows, lambda row: row[0])]
    position_counts = Counter(pair for order in orders for pair in enumerate(order))
    succession_counts = Counter(pair for order in orders for pair in pairwise(order))
    assert (len(position_counts), len(succession_counts)) == (phases**2, phases * (phases - 1))
    assert len(set(position_counts.values())) == len(set(succession_counts.values())) == 1


def test_check_offers_the_nearest_design_that_balances(study_runner):
    looped_phase = {
        "name": "part",
        "task": "point",
        "trials": "naming",
        "count": 10,
        "for_each": {"k": range(4)},
        "counterbalance": "latin",
    }
    notes = " ".join(study_runner.check_study(phases=[looped_phase], subjects__per_condition=7).notes)
    assert "4 orders of phases evenly; 4 or 8 can" in notes and "6 or 12 can" in notes


def test_the_remainder_is_spread_at_random(study_runner):
    run = study_runner.run_study(phases__training__count=4, subjects__per_condition=30)
    extra = study_runner.query_rows(run, "SELECT instruction FROM trials GROUP BY subject, 1 HAVING count(*) = 2")
    assert len(extra) == 30 and min(Counter(extra).values()) >= 4 and len(set(extra)) == 3


def test_weights_and_fixed_order(study_runner):
    text = study_runner.naming_protocol.replace("  naming:", "  naming: &n").replace("phases:", "  other: *n\nphases:")
    run = study_runner.run_study(text, phases__training__trials={"naming": 3, "other": 1}, phases__training__count=240)
    assert study_runner.query_rows(run, "SELECT trial_type, count(*) FROM trials GROUP BY 1") == [
        ("naming", 180),
        ("other", 60),
    ]
    run = study_runner.run_study(phases__training__order="fixed", phases__training__count=6)
    assert [
        instruction for (instruction,) in study_runner.query_rows(run, "SELECT instruction FROM trials ORDER BY serial")
    ] == [
        "cow",
        "mug",
        "hat",
    ] * 2


def test_a_yoked_subject_takes_its_leaders_trials(study_runner):
    levels = {"follower": {"t": [], "y": {"condition": "leader"}}, "leader": {"t": "naming", "y": None}}
    run = study_runner.run_study(
        factors={"role": levels}, phases__training__trials="$t", phases__training__yoke="$y", subjects__per_condition=2
    )
    trials_by_subject = [
        study_runner.query_rows(
            run,
            f"SELECT instruction, option, shape, rgb, x {FROM_OPTIONS} WHERE subject = {subject} ORDER BY serial, 2",
        )
        for subject in range(1, 5)
    ]
    assert (
        len(trials_by_subject[0]) == 120
        and trials_by_subject[0] == trials_by_subject[1] != trials_by_subject[2] == trials_by_subject[3]
    )


def test_a_staircase_follows_the_answers(study_runner):
    run = study_runner.run_study(
        trials__naming__each__level=[0.8, 0.4, 0.2],
        trials__naming__options__target__morph="$level",
        phases__training__staircase={"over": "level", "down": 2},
        phases__training__count=1000,
    )
    levels = [
        morph
        for (morph,) in study_runner.query_rows(
            run, f"SELECT morph {FROM_OPTIONS} WHERE option = 'target' ORDER BY serial"
        )
    ]
    assert [level for level, _ in groupby(levels)] == [0.8, 0.4, 0.2]


def test_feedback_can_be_noisy_or_off_and_the_score_is_untouched(study_runner):
    query = "SELECT avg(reward < 0), avg(reward = 0), avg(score) FROM trials"
    ((swapped, _, score),) = study_runner.query_rows(
        study_runner.run_study(phases__training__reward={"noise": 0.25}, phases__training__count=6000), query
    )
    assert swapped == pytest.approx(0.25, abs=0.02) and score == 10
    assert study_runner.query_rows(study_runner.run_study(phases__training__feedback="off"), query) == [(0, 1, 10)]


def test_a_set_can_be_redrawn_for_each_block(study_runner):
    spec = {"from": "shapes", "shuffle": True, "first": 3}
    query = "SELECT count(DISTINCT instruction) FROM trials"
    assert study_runner.query_rows(study_runner.run_study(sets__things=spec, phases__training__repeat=5), query) == [
        (3,)
    ]
    assert (
        study_runner.query_rows(
            study_runner.run_study(sets__things=spec | {"redraw": "block"}, phases__training__repeat=5), query
        )[0][0]
        > 8
    )


def test_relations_between_options_and_to_a_landmark(study_runner):
    options = {
        "target": {"shape": "$s", "size": {"greater_than": "foil"}, "place": {"relation": "left_of", "to": "box"}},
        "foil": {"shape": {"same_as": "target"}, "size": "sizes", "place": {"relation": "right_of", "to": "box"}},
    }
    run = study_runner.run_study(trials__naming__options=options, trials__naming__scenery={"box": {"shape": "box"}})
    query = """SELECT min(a.size > b.size AND a.shape = b.shape AND a.x < c.x AND c.x < b.x), count(*)
        FROM objects a JOIN objects b USING (trial) JOIN objects c USING (trial)
        WHERE (a.name, b.name, c.name) = ('target', 'foil', 'box')"""
    assert study_runner.query_rows(run, query) == [(1, 60)]


@pytest.mark.parametrize("options", range(1, 7))
@pytest.mark.parametrize("task", ["point", "navigate"])
def test_oracle_is_always_correct_and_walks_at_least_four_steps(study_runner, task, options):
    option_specs = {"target": {"shape": "$s"}} | {f"foil-{n}": {} for n in range(1, options)}
    run = study_runner.run_study(
        trials__naming__options=option_specs,
        phases__training={**WALKING_PHASE, "task": task, "count": 900},
        world={"time_limit": 40},
    )
    ((count, accuracy, min_steps),) = study_runner.query_rows(
        run, "SELECT count(*), avg(correct), min(steps) FROM trials"
    )
    assert (count, accuracy) == (900, 1) and (min_steps == 1 if task == "point" else min_steps >= 4)


def test_random_is_at_chance_and_a_planted_bias_is_recovered(study_runner):
    run = study_runner.run_study(subjects__kind="random", phases__training={**WALKING_PHASE, "count": 6000})
    assert study_runner.query_rows(run, "SELECT avg(correct), avg(side) FROM trials")[0] == pytest.approx(
        (0.5, 0.5), abs=0.025
    )
    run = study_runner.run_study(
        subjects__kind="planted", subjects__bias=0.4, trials__naming__correct=None, phases__training__count=6000
    )
    assert study_runner.query_rows(run, "SELECT avg(choice = 'target'), count(correct) FROM trials")[
        0
    ] == pytest.approx((0.7, 0), abs=0.025)


def test_timeout_is_incorrect_with_zero_score_and_null_choice(study_runner):
    run = study_runner.run_study(phases__training={**WALKING_PHASE, "count": 30}, world={"time_limit": 2})
    assert study_runner.query_rows(run, "SELECT DISTINCT choice, correct, timed_out, score, steps FROM trials") == [
        (None, 0, 1, 0, 2)
    ]


def test_criterion_trial_matches_a_sliding_window(study_runner):
    until = {"accuracy": 0.9, "over": 100, "at_most": {"trials": 5000}}
    run = study_runner.run_study(
        subjects__kind="planted", subjects__midpoint=500, phases__training__count=None, phases__training__until=until
    )
    correct = [
        is_correct for (is_correct,) in study_runner.query_rows(run, "SELECT correct FROM trials ORDER BY trial")
    ]
    first = next(end for end in range(100, len(correct) + 1) if sum(correct[end - 100 : end]) >= 90)
    assert study_runner.query_rows(run, "SELECT outcome, criterion_at FROM blocks") == [("criterion", first)]


def test_a_subject_that_never_learns_is_censored_and_may_stop(study_runner):
    until = {"accuracy": 0.9, "over": 100, "at_most": {"trials": 500}, "else": "stop"}
    run = study_runner.run_study(
        subjects__kind="random", phases=[{**WALKING_PHASE, "until": until}, {**WALKING_PHASE, "name": "later"}]
    )
    assert study_runner.query_rows(run, "SELECT phase, outcome, trials FROM blocks") == [("walk", "cap", 500)]
    assert study_runner.query_rows(run, "SELECT status FROM subjects") == [("complete",)]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 1 / 2),
        ({"trials__naming__options__third": {"shape": {"from": "things", "different_from": "foil"}}}, 1 / 3),
        ({"trials__naming__options__foil": {"shape": "fork"}}, 1),
        ({"trials__naming__positions": "fixed"}, 1),
        # The foil is the fork on a third of the trials, and then the target is identifiable.
        ({"trials__naming__options__foil": {"shape": ["things", "fork"]}}, 1 / 3 + 2 / 3 / 2),
    ],
)
def test_the_best_accuracy_without_the_instruction_matches_hand_worked_cases(study_runner, changes, expected):
    assert study_runner.check_study(**changes).phases[0]["picture_only"] == pytest.approx(expected, abs=0.02)


@settings(max_examples=60)
@given(
    words=st.integers(1, 5),
    foils=st.integers(0, 3),
    weights=st.tuples(st.integers(0, 3), st.integers(1, 3)),
    balance=st.sampled_from(["items", "types"]),
    task=st.sampled_from(["point", "navigate"]),
    rule=st.none() | st.tuples(st.sampled_from(["trial_type", "instruction", "position"]), st.integers(1, 3)),
    withheld=st.lists(st.sampled_from(["red", "blue", "fork", "cow"]), max_size=2),
    seed=st.integers(0, 100),
)
def test_random_protocol_is_balanced_or_rejected_with_a_location(
    study_runner, words, foils, weights, balance, task, rule, withheld, seed
):
    def build_trial_type(attribute, pool):
        options = {"target": {attribute: "$w"}} | {f"foil{n}": {attribute: pool} for n in range(foils)}
        return {"each": {"w": pool}, "say": "{w}", "options": options, "correct": "target"}

    phase = {"name": "p", "task": task, "trials": dict(zip("ab", weights)), "balance": balance, "never_shows": withheld}
    changes = {
        "seed": seed,
        "sets": {"things": {"from": "shapes", "shuffle": True, "first": words}, "paints": ["green", "pink", "red"]},
        "trials": {"a": build_trial_type("shape", "things"), "b": build_trial_type("colour", "paints")},
        "phases": [phase | ({"in_a_row": {"of": rule[0], "at_most": rule[1]}} if rule else {}) | {"repeat": 2}],
    }
    try:
        run = study_runner.run_study(**changes)
    except api.InputError as error:
        event("refused")
        assert all(line.startswith(("--set: phases.p", "--set: trials.")) for line in str(error).splitlines())
        return
    query = (
        f"SELECT block, trial_type, instruction, position {FROM_OPTIONS} WHERE option = 'target' ORDER BY block, serial"
    )
    for _, block in groupby(study_runner.query_rows(run, query), lambda row: row[0]):
        rows = [row[1:] for row in block]
        cells = Counter(rows)
        types = Counter(row[0] for row in rows)
        for name, items, weight in ("a", words, weights[0]), ("b", 3, weights[1]):
            cell_counts = [count for cell, count in cells.items() if cell[0] == name]
            assert len(cell_counts) == (items * (foils + 1) if weight else 0) and len(set(cell_counts)) <= 1
        expected_weights = [weight * (items if balance == "items" else 1) for weight, items in zip(weights, (words, 3))]
        assert types["a"] * expected_weights[1] == types["b"] * expected_weights[0]
        if rule:
            assert (
                get_max_run_length(row[["trial_type", "instruction", "position"].index(rule[0])] for row in rows)
                <= rule[1]
            )
    assert study_runner.query_rows(
        run, f"SELECT min((instruction IN (shape, colour)) = (option = 'target')) {FROM_OPTIONS}"
    ) == [(1,)]
    assert not set(withheld) & {
        label for row in study_runner.query_rows(run, "SELECT DISTINCT shape, colour FROM options") for label in row
    }
