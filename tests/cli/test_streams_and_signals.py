import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath

import pytest

from wuglab import api
from wuglab.cli import main
from wuglab.db.log_file import build_sqlite_uri
from wuglab.engine.execution.scheduler import Scheduler


def test_closed_output_pipe_does_not_give_an_incomplete_run_status_zero(study_runner):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = study_runner.build_command(
        "run", study_runner.write_file(), "--out", study_runner.directory / "a", "--no-report"
    )
    assert subprocess.run(command, stdout=write_end, stderr=write_end).returncode == 1
    os.close(write_end)


def test_exit_status_comes_from_the_log(study_runner, monkeypatch):
    monkeypatch.setattr(Scheduler, "run_jobs", lambda *_: None)
    assert main(["run", str(study_runner.write_file()), "--out", str(study_runner.directory / "a"), "--no-report"]) == 1


def test_closed_stdout_is_no_error(study_runner, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    assert main(["sql", str(study_runner.run_study()), "SELECT 1", "--format", "csv"]) == 0


def test_output_is_utf8_whatever_the_locale(study_runner):
    run = study_runner.run_study(trials__naming__say="é猫")
    command = study_runner.build_command("sql", run, "SELECT DISTINCT instruction FROM trials", "--format", "csv")
    output = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert output.decode("utf-8") == "instruction\né猫\n"


def test_sigint_stops_an_endless_query(study_runner):
    query = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT count(*) FROM c"
    # The timer's handler raises KeyboardInterrupt as SIGINT's does, but is certain to fire inside the query.
    code = f"""import signal
from wuglab import api, cli
signal.signal(signal.SIGVTALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)
raise SystemExit(cli.main(["sql", {str(study_runner.run_study())!r}, {query!r}]))"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr) == (1, "Stopped.\n")


def test_sighup_stays_ignored_under_nohup():
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    main(["sql", "nowhere"])
    assert signal.signal(signal.SIGHUP, previous) == signal.SIG_IGN


def test_query_with_undecodable_bytes_is_an_input_error(study_runner):
    with pytest.raises(api.LogError, match="character 9 is not valid text"):
        study_runner.query_rows(study_runner.run_study(), "SELECT '\udce9'")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (PureWindowsPath(r"\\server\share\a b\study.sqlite"), "file:////server/share/a%20b/study.sqlite"),
        (PureWindowsPath(r"C:\runs\study.sqlite"), "file:///C:/runs/study.sqlite"),
        (PurePosixPath("/runs/é?#%/study.sqlite"), "file:///runs/%C3%A9%3F%23%25/study.sqlite"),
    ],
)
def test_sqlite_uri(path, expected):
    assert build_sqlite_uri(path) == expected


def test_sqlite_accepts_the_uri_of_a_path_with_two_leading_slashes(tmp_path):
    with closing(sqlite3.connect(build_sqlite_uri(PurePosixPath(f"/{tmp_path}/a?.db")), uri=True)) as connection:
        connection.execute("CREATE TABLE t (x)")
    assert (tmp_path / "a?.db").exists()
