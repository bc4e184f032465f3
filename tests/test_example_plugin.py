"""Installs examples/plugin with pip, and uses its task, subject and measure from the command line."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from wuglab import api
from wuglab.analysis.data.study_log import StudyLog
from wuglab.analysis.report.methods_section import build_methods_sections
from wuglab.db import open_database
from wuglab.engine.tasks.task import TASKS

PLUGIN_DIRECTORY = Path(__file__).parents[1] / "examples" / "plugin"
PROTOCOL_PATH = PLUGIN_DIRECTORY / "bandit.yaml"


@pytest.fixture(scope="module")
def run_with_plugin(tmp_path_factory):
    """Install the plug-in without an index, and return a function that runs `wuglab` with it on the path."""
    directory = tmp_path_factory.mktemp("plugin")
    source_directory = shutil.copytree(PLUGIN_DIRECTORY, directory / "source")
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    pip_command = [sys.executable, "-m", "pip", "install", *options, "--target", directory / "site", source_directory]
    subprocess.run(pip_command, check=True)

    def run_command(*arguments):
        command = [Path(sys.executable).with_name("wuglab"), *arguments]
        environment = os.environ | {"PYTHONPATH": str(directory / "site")}
        return subprocess.run(command, env=environment, cwd=directory, capture_output=True, text=True)

    return run_command


@pytest.fixture(scope="module")
def run_directory(run_with_plugin, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("bandit") / "run"
    result = run_with_plugin("run", PROTOCOL_PATH, "--out", output_directory, "--jobs", "1")
    assert result.returncode == 0, result.stderr
    return output_directory


def test_study_reaches_a_verdict(run_directory):
    results = json.loads((run_directory / "results.json").read_text())
    assert [prediction["verdict"] for prediction in results["predictions"]] == ["supported"]
    assert "chose one of several arms" in (run_directory / "report.html").read_text()


def test_view_matches_the_stationary_distribution(run_directory):
    # Win-stay leaves the arms with probabilities 0.2 and 0.8, so it is at the best one on 0.8 / (0.2 + 0.8) of trials.
    rows = api.sql(run_directory, "SELECT condition, count(*) AS n, avg(is_best) AS best FROM pulls GROUP BY condition")
    assert rows["n"].tolist() == [1200, 1200]
    assert dict(zip(rows["condition"], rows["best"])) == pytest.approx({"win-stay": 0.8, "guessing": 0.5}, abs=0.05)


def test_log_records_each_plugin_and_version(run_directory):
    with closing(sqlite3.connect(run_directory / "study.sqlite")) as log:
        (text,) = log.execute("SELECT value FROM study WHERE key = 'plugins'").fetchone()
    assert [tuple(record.values()) for record in json.loads(text)] == [
        ("wuglab.tasks", "bandit", "wuglab-bandit", "1.0.0"),
        ("wuglab.subjects", "win-stay", "wuglab-bandit", "1.0.0"),
        ("wuglab.measures", "best_arm", "wuglab-bandit", "1.0.0"),
    ]


def test_check_locates_errors_in_the_plugin_settings(run_with_plugin):
    result = run_with_plugin("check", PROTOCOL_PATH, "--set", "phases.choices.arms=[0.5, 0.5]")
    assert result.returncode == 2
    assert "phases.choices.arms: several arms have the highest probability" in result.stderr


def test_builtin_subject_is_rejected_for_the_plugin_task(run_with_plugin):
    result = run_with_plugin("check", PROTOCOL_PATH, "--subjects", "oracle")
    assert result.returncode == 2
    assert "a subject of kind oracle cannot bandit" in result.stderr


def test_stored_design_loads_without_the_plugin(run_directory, tmp_path):
    assert "bandit" not in TASKS
    shutil.copy(run_directory / "study.sqlite", tmp_path)
    with closing(sqlite3.connect(tmp_path / "study.sqlite")) as log, log:
        # The analysis names the plug-in's measure, which does need the plug-in.
        log.execute("UPDATE study SET value = json_remove(value, '$.analysis', '$.predictions') WHERE key = 'protocol'")
    with open_database(tmp_path) as log:
        sections = build_methods_sections(StudyLog(log))
    assert "a plug-in that is not installed" in str(sections)
