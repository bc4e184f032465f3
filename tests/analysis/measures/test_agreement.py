from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa

from wuglab import api
from wuglab.engine.design import subject_assignment

PROTOCOL = """\
name: shared
subjects: {kind: random, per_condition: 4}
sets:
  things: [cow, mug, hat, pig, key, cake]
trials:
  naming:
    each: {s: things}
    say: "{s}"
    options:
      target: {shape: $s}
      foil: {shape: {from: things, except: $s}}
    correct: target
phases:
  - {name: test, task: point, learning: false, trials: [naming], count: 48, scenes: shared}
analysis:
  accuracy: {accuracy: {}}
  kappa: {error_consistency: {}}
predictions:
  - {claim: Above chance, measure: accuracy, greater_than: chance}
"""
SCENE_QUERY = """SELECT subject, group_concat(shape || rgb || x || ' ' || z || ' ' || angle), max(t.correct)
FROM trials t JOIN objects USING (subject, trial) GROUP BY subject, trial ORDER BY subject, trial"""


def read_scenes(study_runner, run):
    scenes = {}
    for subject, scene, correct in study_runner.query_rows(run, SCENE_QUERY):
        scenes.setdefault(subject, {})[scene] = correct
    return scenes


def compute_kappa(first, second):
    return cohens_kappa(stats.contingency.crosstab(list(first.values()), [second[key] for key in first])[1]).kappa


def test_shared_scenes_give_trial_by_trial_agreement_and_item_intervals(study_runner, monkeypatch):
    cohort_run = study_runner.run_study(PROTOCOL, out="cohort")
    get_spec = subject_assignment.get_subject_spec
    monkeypatch.setattr(subject_assignment, "get_subject_spec", lambda kind: replace(get_spec(kind), is_frozen=True))
    frozen_run = study_runner.run_study(PROTOCOL, out="frozen", subjects__kind="planted", subjects__per_condition=2)
    cohort = read_scenes(study_runner, cohort_run)
    frozen = read_scenes(study_runner, frozen_run)

    all_scenes = [*cohort.values(), *frozen.values()]
    assert all(scenes.keys() == cohort[1].keys() and len(scenes) == 48 for scenes in all_scenes)
    assert len({tuple(scenes) for scenes in cohort.values()}) == 4

    report = api.compare([cohort_run, frozen_run], study_runner.directory / "comparison")

    expected_ceiling = np.mean([compute_kappa(*pair) for pair in combinations(cohort.values(), 2)])
    expected_kappa = np.mean([compute_kappa(first, second) for first in frozen.values() for second in cohort.values()])
    assert report.tables["kappa"]["estimate"].tolist() == pytest.approx([expected_ceiling, expected_kappa])
    assert report.tables["kappa.differences"]["test"].tolist() == ["t from min F′"]
    assert (report.path.parent / "figures" / "kappa.ceiling.svg").exists()
    assert report.tables["accuracy"]["subjects"].tolist() == [4, 1]
    cohort_sentence, frozen_sentence = report.predictions["sentence"]
    assert "items" not in cohort_sentence
    assert "over 6 items" in frozen_sentence
    item_query = "SELECT DISTINCT item_id FROM item_ids ORDER BY 1"
    assert study_runner.query_rows(cohort_run, item_query) == study_runner.query_rows(frozen_run, item_query)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("[cow, mug, hat, pig, key, cake]", "{from: shapes, shuffle: true, first: 3}", '"things" is shuffled'),
        ("scenes: shared", "scenes: shared, in_a_row: {at_most: 3}", "Remove until, staircase, in_a_row"),
        ("error_consistency: {}", "error_consistency: {with: peple}", 'level named "peple"'),
    ],
)
def test_check_refuses_what_cannot_be_shared_or_compared(study_runner, old, new, expected):
    assert expected in study_runner.get_check_error(PROTOCOL.replace(old, new))
