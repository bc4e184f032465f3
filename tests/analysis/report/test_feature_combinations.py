"""The audit and the methods text where keys, yokes and shared scenes meet."""

import sqlite3
from contextlib import closing

import pytest

from wuglab import api
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.hypotheses.study_analysis import StudyAnalysis
from wuglab.analysis.report.procedure_section import build_procedure_section
from wuglab.analysis.report.statistics_section import describe_statistics
from wuglab.db.reader import open_database

PROTOCOL = """\
name: combinations
subjects: {kind: random, per_condition: 1}
sets:
  things: [cow, mug, hat]
trials:
  classify: {each: {s: things}, show: {thing: {shape: $s}}, keys: [cow, mug, hat], correct: $s}
  naming:
    each: {s: things}
    say: "{s}"
    options: {target: {shape: $s}, foil: {shape: {from: things, except: $s}}}
    correct: target
phases:
  - {name: labelling, task: point, trials: [classify], count: 60, scenes: shared, order: fixed}
  - {name: pointing, task: point, trials: [naming], count: 12}
"""


def read_procedure(run):
    with open_database(run) as connection:
        return " ".join(build_procedure_section(StudyLog(connection)).paragraphs)


def test_procedure_and_audit_follow_each_phase_and_its_yoke(study_runner):
    run = study_runner.run_study(PROTOCOL)
    procedure = read_procedure(run)
    assert "(“labelling”), the subject viewed one display, and responded by choosing a label" in procedure
    assert "(“pointing”), the subject viewed a display from a fixed position, and responded by pointing" in procedure
    assert "different order" not in procedure

    yoked_run = study_runner.run_study(
        PROTOCOL, phases=[{"name": "labelling", "task": "point", "yoke": {"run": str(run)}}]
    )
    assert "pointing at" not in read_procedure(yoked_run)
    assert "flag" not in set(api.audit(yoked_run)["result"])


def test_agreement_matches_items_if_one_subject_has_most_of_the_unshared_scenes(study_runner):
    def run_pointing(trial_count, subject_count):
        return study_runner.run_study(
            PROTOCOL,
            phases=[{"name": "test", "task": "point", "learning": False, "trials": ["naming"], "count": trial_count}],
            analysis={"kappa": {"error_consistency": {}}},
            subjects__per_condition=subject_count,
            seed=trial_count,
        )

    with open_database(run_pointing(600, 1)) as connection, open_database(run_pointing(24, 2)) as reference_connection:
        log = StudyLog(connection)
        log.reference_log = StudyLog(reference_connection)
        analysis = StudyAnalysis(log, log.protocol)
        result = analysis.evaluator.evaluate_measure(analysis.measures["kappa"])
    assert result.parts["value"].table[["references", "items"]].to_numpy().tolist() == [[2, 3]]


def test_abandoned_subject_does_not_change_the_training_check(study_runner):
    phases = [{"name": "training", "task": "point", "trials": ["naming"], "count": 60}]
    run = study_runner.run_study(PROTOCOL, phases=phases, subjects__per_condition=2)
    with closing(sqlite3.connect(run / "study.sqlite")) as connection, connection:
        connection.execute("UPDATE subject_log SET status = 'abandoned' WHERE subject = 2")
        connection.execute("UPDATE block_log SET trials = 400 WHERE subject = 2")
    with open_database(run) as connection:
        log = StudyLog(connection)
        assert "last 20 trials" in StudyAnalysis(log, log.protocol).training_check.description


def test_methods_state_when_the_chance_level_varies(study_runner):
    run = study_runner.run_study(
        PROTOCOL,
        subjects__per_condition=3,
        analysis={
            "whole": {"accuracy": {"phase": "labelling"}},
            "by-item": {"accuracy": {"phase": "labelling", "by": "s"}},
        },
    )
    with open_database(run) as connection:
        log = StudyLog(connection)
        texts = [
            describe_statistics([StudyAnalysis(log, log.protocol, [name])], [])[0] for name in ("whole", "by-item")
        ]
    assert ["shifted to the mean chance level" in text for text in texts] == [False, True]


def test_agent_refuses_a_yoke_with_more_keys_than_it_has_actions(study_runner):
    run = study_runner.run_study(PROTOCOL, trials__classify__keys=["cow", "mug", "hat", *"abcdef"])
    phases = [{"name": "labelling", "task": "point", "yoke": {"run": str(run)}}]
    with pytest.raises(AssertionError, match="failed"):
        study_runner.run_study(PROTOCOL, out="yoked", phases=phases, subjects=study_runner.tiny_a3c_settings)
    [(reason,)] = study_runner.query_rows(study_runner.directory / "yoked", "SELECT reason FROM subjects")
    assert "a step has 9 keys or ratings" in reason
