"""The learning curves of `status --watch`, and the design table of `check`."""

from dataclasses import replace

import pytest

from wuglab import api
from wuglab.api import monitoring
from wuglab.cli import main, watch


def test_watch_follows_a_run_until_it_ends(study_runner, monkeypatch, capsys):
    settings = {
        "out": "run",
        "subjects__kind": "planted",
        "subjects__midpoint": 200,
        "subjects__rate": 0.05,
        "phases__training__count": 480,
        "phases__training__probes": [{"trials": "naming", "count": 6, "every": 100}],
    }
    run = study_runner.run_study(**settings)
    statuses = iter([replace(api.status(run), is_active=True)])
    read_status = api.status
    monkeypatch.setattr(api, "status", lambda run: next(statuses, None) or read_status(run))
    monkeypatch.setattr(monitoring, "_CHUNK_TRIAL_COUNT", 37)
    monitor = api.LearningCurveMonitor(run)
    assert monitor.read_curves(4).keys() == {1}

    class Clock:
        @staticmethod
        def sleep(_):
            study_runner.run_study(**settings, subjects__per_condition=2)

    monkeypatch.setattr(watch, "time", Clock)
    assert main(["status", str(run), "--watch"]) == 0
    output = capsys.readouterr().out
    subject_lines = [line.split() for line in output.splitlines() if line[:1].isdigit() and "training" in line]
    assert [cells[0] for cells in subject_lines] == ["1", "1", "2"]
    assert all(len(cells[-2]) == 24 and cells[-2][0] < cells[-2][-1] == "█" for cells in subject_lines)
    assert output.endswith("2 complete. Nothing is running.\n")
    trials = api.load_trials(run, "training")
    curves = monitor.read_curves(4)
    for subject, rows in trials.groupby("subject"):
        expected = rows["correct"].to_numpy().reshape(4, -1).mean(1)
        assert curves[subject].values == pytest.approx(expected)


def test_check_prints_a_repeated_phase_once(study_runner, capsys):
    phases = "[{name: training, task: point, trials: naming, repeat: 5, count: 6, for_each: {order: [a, b]}}]"
    assert main(["check", str(study_runner.write_file()), "--set", f"phases={phases}"]) == 0
    rows = [line for line in capsys.readouterr().out.splitlines() if " training " in line and "point" in line]
    assert len(rows) == 2
    assert "training order=a ×5" in rows[0]
    assert "training order=b ×5" in rows[1]
