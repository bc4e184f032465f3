"""Each check passes on a valid log, and flags a corrupted log."""

import pytest

from wuglab.api.results import audit

LAST_BLOCK_FILTER = "subject = 2 AND block = (SELECT max(block) FROM block_log WHERE subject = 2)"
FIRST_TRIAL_FILTER = "subject = 2 AND trial = (SELECT min(trial) FROM trials WHERE subject = 2 AND trial_type = '{}')"
WITHHELD_COLOUR = "(SELECT code FROM labels JOIN withheld ON label = colour WHERE attribute = 'colour' AND subject = 2)"
KEEP_ONE_SUBJECT = "DELETE FROM trial_log WHERE subject != 2; DELETE FROM object_log WHERE subject != 2;"


def get_flagged_checks(run):
    return set(audit(run).query("result == 'flag'")["check"])


def test_a_valid_log_passes(bias_run, classes_run):
    # The nonsense words' objects are seen only when they are named, as in Hill et al.
    assert get_flagged_checks(bias_run) == {"Targets serve as foils"}
    assert audit(classes_run)["result"].value_counts().to_dict() == {"pass": 9, "not applicable": 3}


@pytest.mark.parametrize(
    ("script", "check"),
    [
        ("UPDATE object_log SET position = rank", "Balance of positions"),
        (
            f"UPDATE trial_log SET item = (SELECT min(item) FROM trial_log WHERE {LAST_BLOCK_FILTER}) "
            f"WHERE {LAST_BLOCK_FILTER} AND x > 0",
            "Balance of items",
        ),
        (
            f"UPDATE object_log SET colour = {WITHHELD_COLOUR} WHERE {FIRST_TRIAL_FILTER.format('shape-word')}",
            "Leaks into training",
        ),
        ("UPDATE withheld SET shape = NULL, colour = NULL, instruction = 'dax' WHERE rank = 0", "Leaks into training"),
        (f"UPDATE trial_log SET side = 0 WHERE {LAST_BLOCK_FILTER} AND trial % 2", "Side bias at test"),
        (
            f"UPDATE trial_log SET side = -1, choice = -1 WHERE {LAST_BLOCK_FILTER} AND trial % 4 = 0",
            "Time-outs at test",
        ),
        ("UPDATE assignments SET item = 'cow' WHERE set_name = 'shapes.named' AND rank = 0", "Rotation of sets"),
        ("UPDATE subject_log SET status = 'failed' WHERE subject = 3", "Unfinished subjects"),
    ],
)
def test_a_corrupted_log_is_flagged(bias_run, copy_and_modify_log, script, check):
    # Deleting the other subjects' trials, which saves time, leaves gaps.
    assert get_flagged_checks(copy_and_modify_log(bias_run, KEEP_ONE_SUBJECT + script)) == {
        "Targets serve as foils",
        "Gaps in the log",
        check,
    }


@pytest.mark.parametrize(
    ("trial_type", "change"),
    [
        ("colour-word", "colour = (SELECT colour FROM object_log WHERE {} AND rank = 0)"),
        ("larger", "size = 100"),
        ("negated", "shape = (SELECT shape FROM object_log WHERE {} AND rank = 1)"),
        ("category", "shape = (SELECT code FROM labels WHERE label = 'zebra')"),
    ],
)
def test_one_trial_with_an_unfair_option_is_flagged(classes_run, copy_and_modify_log, trial_type, change):
    trial = FIRST_TRIAL_FILTER.format(trial_type)
    checks = audit(
        copy_and_modify_log(
            classes_run, f"{KEEP_ONE_SUBJECT} UPDATE object_log SET {change.format(trial)} WHERE {trial}"
        )
    )
    assert checks.set_index("check")["detail"]["One option fits"].startswith("1 of ")


def test_a_split_of_a_set_that_is_drawn_for_each_subject_is_not_held_to_rotation(study_runner):
    sets = "drawn: {from: shapes, shuffle: true, first: 6}\n  things: {from: drawn, split: {a: 3, b: 3}}"
    run = study_runner.run_study(
        study_runner.naming_protocol.replace("things: [cow, mug, hat]", sets), subjects__per_condition=24
    )
    assert audit(run).set_index("check")["result"]["Rotation of sets"] == "not applicable"


@pytest.mark.parametrize(
    ("colour_target", "colour_foil", "expected"),
    [("mug", "cow", "pass"), ("[cow, mug]", "[cow, mug]", "flag"), ("cow", "mug", "flag")],
)
def test_one_role_is_excused_only_by_the_opposite_role_elsewhere(study_runner, colour_target, colour_foil, expected):
    run = study_runner.run_study(f"""\
name: roles
subjects: {{kind: oracle, per_condition: 1}}
trials:
  by-shape:
    say: cow
    means: {{shape: cow}}
    options: {{target: {{shape: cow}}, foil: {{shape: mug}}}}
    correct: target
  by-colour:
    each: {{c: [red, blue]}}
    say: "{{c}}"
    means: {{colour: $c}}
    options:
      target: {{shape: {colour_target}, colour: $c}}
      foil: {{shape: {colour_foil}, colour: {{from: [red, blue], except: $c}}}}
    correct: target
phases:
  - {{name: training, task: point, trials: [by-shape, by-colour], balance: types, count: 400}}
""")
    assert ("Targets serve as foils" in get_flagged_checks(run)) == (expected == "flag")
