"""An analysis reads the names that the protocol wrote, and whatever passes `check` yields its table."""

import random

import pandas as pd
import pytest

from wuglab import api
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.hypotheses.study_analysis import StudyAnalysis
from wuglab.analysis.report.builder import load_added_analyses
from wuglab.analysis.report.result_sections import build_result_sections
from wuglab.db.reader import open_database
from wuglab.engine.validation import validator

TABLE = """\
word,shape,answer,Is Congruent,size,level,weight
dax,cow,left,yes,large,low,1
wug,hat,right,no,small,medium,2
fep,fork,left,yes,large,high,6
"""
STUDY = """\
name: names
factors: {group: [a, b]}
subjects: {kind: oracle, per_condition: 2}
sets: {list: {table: trials.csv}}
trials:
  naming:
    each: {t: list}
    say: "{t.word}"
    tags: {rate: "{t.level}", place: here}
    positions: fixed
    options: {left: {shape: $t.shape}, right: {shape: mug}}
    correct: $t.answer
  free:
    each: {s: [cow, mug]}
    options: {left: {shape: $s}, right: {shape: hat}}
phases:
  - name: training
    for_each: {payoff: [1, 5]}
    task: point
    trials: [naming]
    until: {accuracy: 0.9, over: 30, at_most: {trials: 60}}
    reward: {correct: $payoff}
    probes: [{trials: [naming], count: 6, every: 20}]
  - {name: choosing, task: point, learning: false, trials: [free], count: 8}
  - {name: test, task: point, learning: false, trials: [naming], count: 12}
"""


@pytest.fixture(autouse=True)
def write_table(study_runner):
    study_runner.write_file(TABLE, "trials.csv")


def read_tables(run, analysis_file=None):
    """Return each measure's tables by name, without drawing a figure."""
    with open_database(run) as connection:
        log = StudyLog(connection)
        study_analysis = (
            StudyAnalysis(log, *load_added_analyses(log, analysis_file))
            if analysis_file
            else StudyAnalysis(log, log.protocol)
        )
        return {table.name: table for section in build_result_sections(study_analysis) for table in section.tables}


def get_values(table, key):
    return table.rows.groupby(key, observed=True, sort=False)["value"].mean().to_dict()


def test_fields_of_items_can_be_grouped_filtered_and_averaged(study_runner):
    analysis = {
        "by": {"mean": {"of": "t.weight", "by": "t.Is Congruent"}},
        "where": {"mean": {"of": "t.weight", "where": {"t.size": "large", "t.word": {"not": "dax"}}}},
        "ordered": {"mean": {"of": "t.weight", "by": "t.level"}},
    }
    run = study_runner.run_study(STUDY, analysis=analysis)
    tables = read_tables(run)
    assert get_values(tables["by.subjects"], "t.Is Congruent") == {"yes": 3.5, "no": 2}
    assert set(tables["where.subjects"].rows["value"]) == {6}
    assert list(get_values(tables["ordered.subjects"], "t.level").items()) == [("low", 1), ("medium", 2), ("high", 6)]
    for name in analysis:
        table = tables[f"{name}.subjects"]
        assert sorted(api.sql(run, table.sql)["value"]) == sorted(table.rows["value"])


@pytest.mark.parametrize(
    ("analysis", "expected"),
    [
        ({"accuracy": {"by": "t.levle"}}, 'no item of t has the field "levle". Did you mean "t.level"?'),
        ({"accuracy": {"where": {"t.levle": {"not": "low"}}}}, 'the field "levle"'),
        ({"mean": {"of": "t.wieght"}}, 'the field "wieght"'),
        ({"mean": {"of": "t.word"}}, "is never a number"),
        ({"accuracy": {"where": {"t.level": "lwo"}}}, "no trial has t.level lwo"),
        ({"accuracy": {"where": {"left.colour": "rde"}}}, 'no colour named "rde"'),
        ({"accuracy": {"where": {"t.level": {"not": "meduim"}}}}, 'Did you mean "medium"?'),
        ({"accuracy": {"phase": "training-probe", "at": 20, "by": "due"}}, "`at` would be ignored"),
        ({"accuracy": {"by": "due"}}, "no selected trial has due"),
        ({"accuracy": {"phase": "choosing"}}, "no selected trial has a right answer"),
        ({"setting": {"name": "hiden"}}, 'no numeric setting named "hiden"'),
    ],
)
def test_analysis_without_data_is_refused(study_runner, analysis, expected):
    assert expected in study_runner.get_check_error(STUDY, analysis={"result": analysis})


@pytest.mark.parametrize(
    ("old_name", "name", "expected"),
    [
        ("payoff", "reward", "both a loop variable and a logged column"),
        ("payoff", "block", "both a loop variable and a logged column"),
        ("place", "side", "both a tag and a logged column"),
        ("place", "condition", "both a tag and a logged column"),
        ("place", "payoff", "both a loop variable and a tag"),
        ("place", "t", "both a binding and a tag"),
        ("payoff", "group", "both a factor and a loop variable"),
    ],
)
def test_name_with_two_meanings_is_refused_only_where_an_analysis_uses_it(study_runner, old_name, name, expected):
    text = STUDY.replace(old_name, name)
    accuracy = {"phase": "training"}
    study_runner.check_study(text, analysis={"result": {"accuracy": accuracy}})
    assert expected in study_runner.get_check_error(text, analysis={"result": {"accuracy": accuracy | {"by": name}}})
    prediction = {"claim": "It rises", "measure": "result", "increases_with": name}
    assert expected in study_runner.get_check_error(
        text, analysis={"result": {"accuracy": accuracy}}, predictions=[prediction]
    )


def test_loop_variable_that_equals_its_logged_column_is_accepted(study_runner):
    loop = {"phases__training__for_each": {"task": ["point"]}, "phases__training__task": "$task"}
    run = study_runner.run_study(analysis={"result": {"accuracy": {"by": "task"}}}, **loop)
    assert get_values(read_tables(run)["result.subjects"], "task") == {"point": 1}


def test_variables_that_replace_one_another_are_refused(study_runner):
    inner = {"name": "training", "for_each": {"n": [3, 4]}, "task": "point", "trials": ["naming"]}
    assert 'another loop also logs "n"' in study_runner.get_check_error(
        phases=[{"for_each": {"n": [1, 2]}, "phases": [inner]}]
    )
    factors = {"length": [6, 12], "speed": {"slow": {"length": 24}, "fast": {}}}
    assert '"length" is also a factor' in study_runner.get_check_error(
        factors=factors, phases__training__count="$length"
    )


def test_field_that_is_also_an_object_attribute_is_refused(study_runner):
    text = STUDY.replace("{t: list}", "{right: list}").replace("{t.", "{right.").replace("$t.", "$right.")
    message = study_runner.get_check_error(text, analysis={"result": {"accuracy": {"by": "right.shape"}}})
    assert "both a field of a binding and an attribute" in message


@pytest.mark.parametrize(
    ("old_name", "name", "column", "expected_levels"),
    [("payoff", "reward", "reward (tag)", ["1", "5"]), ("group", "value", "value (factor)", ["a", "b"])],
)
def test_stored_run_with_a_conflicting_name_reports_what_was_written(
    study_runner, monkeypatch, old_name, name, column, expected_levels
):
    text = STUDY.replace(old_name, name)
    analyses = {
        "analysis": {"result": {"accuracy": {"phase": "training", "by": name}}},
        "predictions": [{"claim": "It rises", "measure": "result", "increases_with": name}],
    }
    assert f'"{name}"' in study_runner.get_check_error(text, **analyses)
    monkeypatch.setattr(validator, "find_analysis_errors", lambda *_: [])  # as in the release that stored such runs
    tables = read_tables(study_runner.run_study(text, **analyses))
    assert tables["result"].rows[column].unique().tolist() == expected_levels
    assert tables["predictions"].rows[["verdict", "estimate"]].to_numpy().tolist() == [["inconclusive", 0]]


def test_added_analysis_is_checked_against_the_logged_fields(study_runner):
    run = study_runner.run_study(STUDY)
    added = study_runner.write_file("analysis: {late: {mean: {of: t.weight}}}", "added.yaml")
    assert set(read_tables(run, added)["late.subjects"].rows["value"]) == {3}
    with pytest.raises(api.InputError, match='added.yaml:1: .* the field "wieght"'):
        read_tables(run, study_runner.write_file("analysis: {late: {mean: {of: t.wieght}}}", "added.yaml"))


def test_factor_named_condition_does_not_pool_the_other_factor(study_runner):
    analysis = {"all": {"accuracy": {"where": "a"}}, "pooled": {"accuracy": {"by": "condition"}}}
    tables = read_tables(study_runner.run_study(STUDY, factors__condition=["x", "y"], analysis=analysis))
    assert tables["all"].rows["condition"].tolist() == ["a/x", "a/y"]
    assert tables["pooled"].rows["condition (factor)"].tolist() == ["x", "y"]


FILTERS = {
    "group": ["a"], "condition": ["b"], "payoff": [5, 2], "t.level": ["low", "lwo"], "t.weight": [6, {"at_least": 7}],
    "t.misspelt": [1], "s": ["cow"], "rate": ["high"], "place": ["here"], "instruction": ["dax", "cow"],
    "trial_type": ["naming", "free"], "phase": ["test"], "task": ["point", "navigate"], "learning": [0, 1],
    "probe": [1], "due": [0], "left.size": ["medium"], "correct": [1], "t.name": [{"not": "x"}],
}  # fmt: skip
COLUMNS = [*FILTERS, "t", "choice", "side", "score", "reward", "block", "timed_out", "chosen.category", "t.size"]
PHASES = ["training", "training-probe", "choosing", "test"]


def generate_analysis(rng):
    measure_name, settings = rng.choice(
        [
            ("accuracy", {}),
            ("score", {"last": 4}),
            ("preference", {"toward": "left", "against": "right"}),
            ("mean", {"of": rng.choice(COLUMNS)}),
            ("learning_curve", {}),
            ("trials_to_criterion", {}),
            ("vocabulary", {"word": rng.choice(COLUMNS), "in_a_row": 2}),
            ("age_of_acquisition", {"word": rng.choice(COLUMNS), "in_a_row": 2}),
        ]
    )
    where = {key: rng.choice(FILTERS[key]) for key in rng.sample(list(FILTERS), rng.randint(0, 1))}
    by = rng.sample(COLUMNS, rng.randint(0, 2))
    return {measure_name: settings | {"phase": rng.sample(PHASES, rng.choice([0, 1, 1, 2])), "where": where, "by": by}}


def test_every_generated_analysis_that_passes_check_yields_its_table(study_runner):
    rng = random.Random(0)
    candidates = {f"measure-{index}": generate_analysis(rng) for index in range(120)}
    errors = study_runner.get_check_error(STUDY, analysis=candidates)
    accepted = {name: analysis for name, analysis in candidates.items() if f"analysis.{name}." not in errors}
    assert 30 < len(accepted) < 90
    run = study_runner.run_study(STUDY, analysis=accepted)
    tables = read_tables(run)
    assert not {name: analysis for name, analysis in accepted.items() if name not in tables}
    for name, analysis in accepted.items():
        table = tables[f"{name}.subjects"]
        assert len(table.rows), analysis
        from_sql = api.sql(run, table.sql)
        assert len(from_sql), analysis
        if analysis.keys() & {"accuracy", "score", "preference", "mean"}:
            expected = sorted(pd.to_numeric(from_sql["value"]).dropna())
            assert sorted(table.rows["value"].dropna()) == pytest.approx(expected), analysis
