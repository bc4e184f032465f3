"""A trend is not tested if a planned within-subject level has no data."""

import pytest

from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.hypotheses.study_analysis import StudyAnalysis
from wuglab.db.reader import open_database

PROTOCOL = """\
name: trend
subjects: {kind: oracle, per_condition: 8}
trials:
  naming:
    say: cow
    options: {target: {shape: cow}, foil: {shape: mug}}
    correct: target
phases:
  - {name: early, task: point, trials: [naming], count: 4, learning: false}
  - {name: middle, task: point, trials: [naming], count: 4, learning: false}
  - {name: late, task: point, trials: [naming], count: 4, learning: false}
analysis:
  score: {accuracy: {phase: [early, middle, late]}}
predictions:
  - {claim: All phases, measure: score, increases_with: phase}
  - {claim: Two phases, measure: score, where: {phase: [early, middle]}, increases_with: phase}
"""
PLANT_TREND = """UPDATE trial_log SET correct = 0
    WHERE (subject, trial) IN (SELECT subject, trial FROM trials WHERE phase = 'early'
    AND trial % 4 <= subject % 2 + 1);"""
DELETE_LATE_PHASE = """
    DELETE FROM object_log WHERE (subject, trial) IN (SELECT subject, trial FROM trials WHERE phase = 'late');
    DELETE FROM trial_log WHERE (subject, block) IN (SELECT subject, block FROM block_log WHERE phase = 'late');
    DELETE FROM block_log WHERE phase = 'late';"""


@pytest.fixture(scope="module")
def trend_run(run_study):
    return run_study(PROTOCOL)


@pytest.mark.parametrize(
    ("script", "expected_verdicts"),
    [(PLANT_TREND, ["supported", "supported"]), (PLANT_TREND + DELETE_LATE_PHASE, ["inconclusive", "supported"])],
    ids=["complete", "unreached"],
)
def test_a_trend_needs_every_selected_level(trend_run, copy_and_modify_log, script, expected_verdicts):
    with open_database(copy_and_modify_log(trend_run, script)) as connection:
        log = StudyLog(connection)
        results = StudyAnalysis(log, log.protocol).prediction_results
    assert [result.verdict for result in results] == expected_verdicts
