"""Repeatability, resuming, extending and refusing."""

import pytest

from wuglab import api
from wuglab.db import segments
from wuglab.engine.execution import job

PROBES = [
    {"trials": "naming", "count": 20, "every": 50},
    {
        "every": 70,
        "phases": [
            {"name": "lesson", "task": "point", "trials": "naming", "count": 40},
            {"name": "quiz", "learning": False, "trials": "naming", "count": 9},
        ],
    },
]
TRAINING = {
    "name": "training",
    "task": "navigate",
    "trials": "naming",
    "until": {"accuracy": 0.99, "over": 50, "at_most": {"trials": 150}},
}
TEST = {"name": "test", "task": "navigate", "learning": False, "trials": "naming", "count": 25}
TRAINING_TRIALS_QUERY = (
    "SELECT phase, trained, instruction, moves, choice FROM trials WHERE phase IN ('training', 'more') ORDER BY trial"
)


def test_training_is_identical_with_and_without_probes_and_tests(study_runner):
    more = TRAINING | {"name": "more"}
    plain = study_runner.run_study(subjects=study_runner.tiny_a3c_settings, phases=[TRAINING, more])
    probed = study_runner.run_study(
        subjects=study_runner.tiny_a3c_settings, phases=[TRAINING | {"probes": PROBES}, TEST, more]
    )
    assert study_runner.query_rows(plain, TRAINING_TRIALS_QUERY) == study_runner.query_rows(
        probed, TRAINING_TRIALS_QUERY
    )
    weights = [api.trained_subject(run, 1).state()["tensors"] for run in (plain, probed)]
    assert all((weights[0][name] == weights[1][name]).all() for name in weights[0])
    counts = dict(study_runner.query_rows(probed, "SELECT phase, count(*) FROM trials GROUP BY 1"))
    assert counts == {"training": 150, "more": 150, "test": 25, "training-probe": 80, "lesson": 120, "quiz": 27}


def test_stopping_after_every_segment_changes_nothing(study_runner, monkeypatch):
    study = {
        "subjects": study_runner.tiny_a3c_settings,
        "phases": [TRAINING | {"probes": PROBES}, TEST],
        "save_every": 150,
    }
    expected_tables, write_segment, interruption_count = (
        study_runner.dump_tables(study_runner.run_study(**study)),
        segments.write_segment,
        0,
    )

    def write_segment_and_interrupt(*segment):
        write_segment(*segment)
        raise KeyboardInterrupt

    monkeypatch.setattr(job.segments, "write_segment", write_segment_and_interrupt)
    while True:
        try:
            run = study_runner.run_study(out="stopped", **study)
            break
        except KeyboardInterrupt:
            interruption_count += 1
    assert interruption_count > 20 and study_runner.dump_tables(run) == expected_tables
    assert [path.name for path in run.rglob("*.npz")] == ["subject-1.npz"]


def test_the_log_does_not_depend_on_jobs(study_runner):
    study = {"subjects": study_runner.tiny_a3c_settings | {"per_condition": 3}, "phases": [TRAINING]}
    runs = [
        api.run(study_runner.write_file(), study_runner.directory / str(jobs), set=study, jobs=jobs, report=False)
        for jobs in (1, 2)
    ]
    assert (
        study_runner.dump_tables(runs[0]) == study_runner.dump_tables(runs[1])
        and len(study_runner.dump_tables(runs[0])["trial_log"]) == 450
    )


def test_adding_subjects_extends_the_cohort(study_runner):
    factors = {"group": ["x", "y"]}
    study_runner.run_study(out="a", factors=factors)
    extended_run = study_runner.run_study(out="a", factors=factors, subjects__per_condition=3)
    assert study_runner.dump_tables(extended_run) == study_runner.dump_tables(
        study_runner.run_study(factors=factors, subjects__per_condition=3)
    )
    assert (
        '"from": 2, "to": 6'
        in study_runner.query_rows(extended_run, "SELECT value FROM study WHERE key = 'extensions'")[0][0]
    )
    with pytest.raises(api.InputError, match="can only grow"):
        study_runner.run_study(out="a", factors=factors)


def test_a_changed_protocol_or_file_is_refused_and_nothing_is_lost(study_runner):
    study_runner.write_file("shape\ncow\nmug\n", "things.csv")
    text = study_runner.naming_protocol.replace("[cow, mug, hat]", "{table: things.csv}")
    before = study_runner.dump_tables(study_runner.run_study(text, "a"))
    with pytest.raises(api.InputError, match=r'study.yaml:14: phases.training.count: .* is "60", not "66"'):
        study_runner.run_study(text.replace("60", "66"), "a")
    study_runner.write_file("shape\ncow\nhat\n", "things.csv")
    with pytest.raises(api.InputError, match="things.csv: it has changed"):
        study_runner.run_study(text, "a")
    assert study_runner.dump_tables(study_runner.directory / "a") == before


def test_checkpoints_without_their_log_are_refused(study_runner):
    (study_runner.run_study(out="a") / "study.sqlite").unlink()
    with pytest.raises(api.InputError, match="nothing is overwritten"):
        study_runner.run_study(out="a")


def test_a_trained_subject_is_enrolled_in_another_study(study_runner):
    first = study_runner.run_study(out="first", subjects=study_runner.tiny_a3c_settings)
    second = study_runner.run_study(
        subjects=study_runner.tiny_a3c_settings | {"enrol": {"run": "first"}}, seed=9, phases=[TEST]
    )
    before, after = (api.trained_subject(run, 1).state()["tensors"] for run in (first, second))
    assert all((before[name] == after[name]).all() for name in before)
    assert "no finished subject for replicate 1" in study_runner.get_check_error(
        subjects={"per_condition": 2, "enrol": {"run": "first"}}
    )


def test_asynchronous_workers_leave_no_gap_and_update_one_network(study_runner):
    subjects, phases = study_runner.tiny_a3c_settings | {"workers": 2}, [TRAINING | {"probes": PROBES[:1]}, TEST]
    result = api.run(
        study_runner.write_file(),
        study_runner.directory / "a",
        set={"subjects": subjects, "phases": phases},
        report=False,
    )
    assert not result.failed
    assert study_runner.query_rows(result, "SELECT serial FROM trials WHERE phase = 'training' ORDER BY 1") == [
        (n,) for n in range(150)
    ]
    assert study_runner.query_rows(result, "SELECT due FROM blocks WHERE probe") == [(0,), (50,), (100,), (150,)]
    ((steps,),) = study_runner.query_rows(result, "SELECT steps FROM blocks WHERE phase = 'training'")
    # The count is shared without a lock, so an update may be missed; one worker alone would give half.
    assert 0.8 * steps < api.trained_subject(result, 1).state()["tensors"]["steps"] <= steps


def test_submitit_gathers_the_same_log(study_runner):
    result = api.run(
        study_runner.write_file(),
        study_runner.directory / "a",
        set={"subjects.per_condition": 2},
        on="submitit",
        slurm={"timeout_min": "5"},
        jobs=2,
        report=False,
    )
    assert study_runner.dump_tables(result) == study_runner.dump_tables(
        study_runner.run_study(subjects__per_condition=2)
    )
    assert not list(result.run_directory.rglob("*.pkl"))
