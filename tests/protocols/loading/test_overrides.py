"""Every override has an effect, and what `new` writes runs as it reads."""

import re

import pytest

from wuglab import api
from wuglab.protocols import list_bundled_studies, load_study

WITH_VARIABLES = """
variables: {n: 2, spare: 1}
factors: {vocabulary: {few: {n: 2}, many: {n: 3}}}
"""
WITH_DEFAULT_SIZE = """
  - &test {name: test, task: point, learning: false, trials: [naming], count: 12}  # a comment
  - {<<: *test, name: retest}
departures: [007, no, "1e3", 1_000]
sizes:
  quick: {phases.test.count: 6, phases.training.count: null, subjects.per_condition: 2, world.time_limit: 5}
  desk: {}
  paper: {phases.training.count: null, world.time_limit: 50}
"""


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("sets.thing", ["cow", "mug"], 'no phase uses "thing". Did you mean "things"?'),
        ("sets.shapes", ["cow", "mug"], 'no phase uses "shapes"'),
        ("trials.namng", {"options": {"only": {}}}, 'no phase uses "namng"'),
        ("phases.training.cuont", None, 'no key "cuont" to remove. Did you mean "count"?'),
        ("phases.training.untl.over", None, 'no key "untl" to remove'),
        ("variables.n", 3, 'every level of the factor "vocabulary" sets $n'),
        ("variables.spare", 3, "nothing uses $spare"),
        ("sizes.desk.seed", 3, "sizes are applied first"),
    ],
)
def test_override_without_effect_is_an_error(study_runner, key, value, expected):
    text = study_runner.naming_protocol.replace("[cow, mug, hat]", "{from: colours, first: $n}").replace(
        "shape:", "colour:"
    )
    text += WITH_VARIABLES
    study_runner.check_study(text)
    message = study_runner.get_check_error(text, **{key: value})
    assert f"--set: {key}: this has no effect" in message
    assert expected in message


def test_size_override_without_effect_names_its_line(study_runner):
    assert "study.yaml:15: sets.thing: this has no effect" in study_runner.get_check_error(
        study_runner.naming_protocol + "sizes: {quick: {sets.thing: [cow]}}"
    )


def test_override_inside_a_skipped_phase_is_an_error(study_runner):
    text = study_runner.naming_protocol + "  - {name: test, task: point, trials: [naming], skip: true}"
    assert "the phase is skipped" in study_runner.get_check_error(text, phases__test__count=6)
    assert study_runner.check_study(text, phases__test__count=6, phases__test__skip=False).phases[1]["at_most"] == 6


def test_new_set_that_another_override_uses_is_accepted(study_runner):
    assert study_runner.check_study(sets__few=["cow", "mug"], trials__naming__each__s="few").phases[0]["items"] == 2


def assert_same_study_at_every_size(source, copy, sizes):
    for size in sizes:
        expected = load_study(source, size=size)
        actual = load_study(copy, size=size)
        assert repr(actual.conditions) == repr(expected.conditions), size
        for section in "analysis", "predictions", "departures", "question":
            assert getattr(actual.protocol, section) == getattr(expected.protocol, section), (size, section)


@pytest.mark.parametrize("name", ["shape-bias", "negation", "spatial-composition"])
def test_copy_of_a_bundled_study_keeps_every_size(tmp_path, name):
    copy = api.new(tmp_path / "mine.yaml", name)
    assert_same_study_at_every_size(list_bundled_studies()[name], copy, [None, "desk", "paper"])
    assert not load_study(copy).notes


def test_edit_of_a_copy_takes_effect(study_runner):
    source = study_runner.write_file(study_runner.naming_protocol + WITH_DEFAULT_SIZE)
    copy = api.new(study_runner.directory / "mine.yaml", source)
    assert_same_study_at_every_size(source, copy, [None, "quick", "desk", "paper"])
    assert "# a comment" in copy.read_text()
    copy.write_text(re.sub(r"per_condition: \d+", "per_condition: 20", copy.read_text(), count=1))
    assert api.check(copy).subject_count == 20


def test_check_lists_what_a_default_size_overrides(study_runner):
    (note,) = [
        note
        for note in study_runner.check_study(study_runner.naming_protocol + WITH_DEFAULT_SIZE).notes
        if "by default" in note
    ]
    assert "subjects.per_condition" in note
