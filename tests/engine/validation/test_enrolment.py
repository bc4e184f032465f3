"""An enrolled subject meets the sets and settings that it was trained with, unless the protocol says otherwise."""

import pytest

SHUFFLED = {"from": "shapes", "shuffle": True, "first": 3}


@pytest.mark.parametrize(
    "set_definition",
    [SHUFFLED, {"from": "pool.taught"}, {"zip": {"word": ["dax", "wug", "fep"], "shape": "some"}, "shuffle": True}],
)
def test_sets_drawn_from_another_seed_are_refused(study_runner, set_definition):
    pool = {"from": "shapes", "split": {"taught": 3, "other": "rest"}}
    text = study_runner.naming_protocol.replace("sets:", f"sets:\n  pool: {pool}\n  some: [cow, mug, hat]")
    study = {"sets__things": set_definition, "subjects__per_condition": 2}
    study_runner.run_study(text, out="first", **study)
    study["subjects__enrol"] = {"run": "first"}
    study_runner.check_study(text, **study)
    assert "Use that run's seed: 1." in study_runner.get_check_error(text, seed=2, **study)
    study_runner.check_study(
        text, seed=2, subjects__enrol__transfer=True, sets__things=set_definition, subjects__enrol__run="first"
    )


def test_rewritten_or_renamed_set_is_deliberate_transfer(study_runner):
    study_runner.run_study(out="first", sets__things=SHUFFLED)
    enrol = {"subjects__enrol": {"run": "first"}, "seed": 2}
    assert study_runner.check_study(sets__things=["fork", "ball"], **enrol).phases[0]["items"] == 2
    assert (
        study_runner.check_study(
            study_runner.naming_protocol.replace("things", "novel"), sets__novel=SHUFFLED, **enrol
        ).phases[0]["items"]
        == 3
    )


def test_edited_table_is_refused(study_runner):
    study_runner.write_file("shape\ncow\nmug\n", "things.csv")
    study_runner.run_study(out="first", sets__things={"table": "things.csv"})
    study_runner.write_file("shape\ncow\nhat\n", "things.csv")
    message = study_runner.get_check_error(sets__things={"table": "things.csv"}, subjects__enrol={"run": "first"})
    assert "had things = [cow, mug], and here it would have [cow, hat]" in message


def test_settings_that_change_what_weights_mean_are_refused(study_runner):
    walking = {"phases__training__task": "navigate", "phases__training__count": 2}
    study_runner.run_study(out="first", subjects=study_runner.tiny_a3c_settings, **walking)
    subjects = study_runner.tiny_a3c_settings | {"enrol": {"run": "first", "transfer": True}}
    changes = {"resolution": 22, "strides": [1, 1, 2], "padding": [0, 0, 1], "mixing_relu": False, "encoder": "none"}
    for name, value in changes.items():
        expected = f"subjects.{name}: subject 1 of first was trained with {name}"
        assert expected in study_runner.get_check_error(subjects=subjects | {name: value})
    assert "is of kind a3c" in study_runner.get_check_error(subjects__enrol={"run": "first"})
    study_runner.check_study(subjects=subjects | {"learning_rate": 0.1, "rooms": 2, "strides": [1, 2, 1]})

    study_runner.check_study(subjects=subjects, world__action_repeat=2, **walking)
    subjects["enrol"] = {"run": "first"}
    assert "action_repeat: 4" in study_runner.get_check_error(subjects=subjects, world__action_repeat=2, **walking)
