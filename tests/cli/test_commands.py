import csv
import json
import subprocess
import sys

import pytest

from wuglab.cli import main

NO_OPENGL = {"__EGL_VENDOR_LIBRARY_FILENAMES": "absent.json"}


@pytest.fixture
def run_main(study_runner, capsys, monkeypatch):
    monkeypatch.chdir(study_runner.directory)

    def invoke_main(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return invoke_main


def test_cli_workflow(study_runner, run_main):
    assert "shape-bias" in run_main("list")
    run_main("new", "mine.yaml", "--from", "shape-bias")
    assert "nothing is overwritten" in run_main("new", "mine.yaml", status=2)
    assert "mine (quick): no mistakes" in run_main("check", "mine.yaml")
    assert (
        len(run_main("preview", "mine.yaml", "--out", "seen").split())
        == len(list((study_runner.directory / "seen").glob("*.png")))
        == 3
    )
    assert "Report: a/report.html" in run_main(
        "run", "mine.yaml", "--subjects", "oracle", "--set", "subjects.per_condition=2", "--out", "a"
    )
    assert len(json.loads((study_runner.directory / "a" / "results.json").read_text())["predictions"]) == 4
    assert run_main("sql", "a", "select avg(score) from trials", "--format", "csv") == "avg(score)\n10.0\n"
    assert (
        "6 complete" in run_main("status", "a")
        and "Leaks" in run_main("audit", "a")
        and "needed" in run_main("power", "a")
    )
    run_main("replay", "a", "--subject", 3, "--trial", 1200, "--out", "trial.gif")
    assert "no layerwise attention" in run_main("dashboard", "a", "--subject", 1, "--out", "d.png", status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check shape-bais", 'Did you mean "shape-bias"?'),
        ("check shape-bias --size dsek", 'Did you mean "desk"?'),
        ("check shape-bias --set subjects", "write path=value"),
        ("check shape-bias --set phases.trainig.count=4", 'Did you mean "training"?'),
        ("run shape-bias --jobs 0", "above 0"),
        ("sql nowhere", "no study.sqlite here"),
        ("report nowhere", "no study.sqlite here"),
    ],
)
def test_input_error_prints_one_message_and_exits_with_status_two(run_main, arguments, message):
    assert message in run_main(*arguments.split(), status=2)


def test_sql_is_read_only_and_keeps_text_as_text(study_runner, run_main):
    run = study_runner.run_study(trials__naming__say="=1+1")
    expected_tables = study_runner.dump_tables(run)
    for query in (
        "DELETE FROM trial_log",
        "DROP VIEW trials",
        "ATTACH 'x.db' AS x",
        "PRAGMA user_version = 9",
        "VACUUM INTO 'y.db'",
        "SELECT 1; DELETE FROM items",
    ):
        assert run_main("sql", run, query, status=2)
    assert study_runner.dump_tables(run) == expected_tables and not list(study_runner.directory.glob("*.db"))
    query = "SELECT instruction, -score AS loss, NULL AS nothing_ FROM trials LIMIT 1"
    assert list(csv.reader(run_main("sql", run, query, "--format", "csv").splitlines()))[1] == ["'=1+1", "-10", ""]
    assert run_main("sql", run, "select 'a' || char(13) || '=1+1' as x", "--format", "csv") == 'x\n"a\r=1+1"\n'
    assert json.loads(run_main("sql", run, query, "--format", "json")) == [
        {"instruction": "=1+1", "loss": -10, "nothing_": None}
    ]
    assert "timed_out" in run_main("sql", run)


def test_check_sql_and_report_load_neither_torch_nor_opengl(study_runner):
    code = f"""from wuglab import api; import sys
api.check("shape-bias"); api.sql({str(study_runner.run_study())!r}); api.report({str(study_runner.run_study())!r})
print([name for name in sys.modules if name in ("torch", "pyglet.gl")])"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.skipif(sys.platform != "linux", reason="EGL is Linux's")
def test_without_opengl_agents_are_told_what_to_install_and_controls_still_run(study_runner):
    result = study_runner.run_cli(
        "run", study_runner.write_file(), "--out", "a", env=NO_OPENGL, subjects=study_runner.tiny_a3c_settings
    )
    assert result.returncode == 2 and "apt-get install libegl1" in result.stderr and "Traceback" not in result.stderr
    assert study_runner.run_cli("run", "study.yaml", "--out", "a", "--no-report", env=NO_OPENGL).returncode == 0
