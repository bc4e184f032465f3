"""Failures during a run, with real processes."""

import random
import resource
import signal
import subprocess
import time

import psutil
import pytest

FAILING_SUBJECT = """
import os, time
from wuglab.subjects import Settings, Subject

class Faulty(Subject):
    class Settings(Settings):
        fault: str
    resolution = 0

    def respond(self, view):
        print("a subject may print")
        if not os.path.exists("mended"):
            faults = {"raises": lambda: 1 / 0, "hangs": lambda: time.sleep(999), "dies": lambda: os._exit(3)}
            faults.get(self.settings.fault, int)()
        return view.allowed.argmax(1)
"""


def start_run(study_runner, *arguments, **changes):
    return psutil.Popen(
        study_runner.build_command("run", study_runner.write_file(), "--no-report", *arguments, **changes),
        cwd=study_runner.directory,
        stderr=subprocess.PIPE,
        text=True,
    )


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_kills_at_random_moments_leave_the_log_of_an_unbroken_run(study_runner):
    study = {
        "subjects": study_runner.tiny_a3c_settings | {"per_condition": 2},
        "phases__training__task": "navigate",
        "phases__training__count": 600,
    }
    rng, checkpoints = random.Random(1), study_runner.directory / "a" / "checkpoints"
    get_checkpoint_times = lambda: [path.stat().st_mtime_ns for path in checkpoints.glob("*.npz")]  # noqa: E731
    flags = "--out", "a", "--jobs", 2, "--save-every", 100
    for target, signal_number in (
        ("run", signal.SIGKILL),
        ("run", signal.SIGINT),
        ("run", signal.SIGTERM),
        ("worker", signal.SIGKILL),
    ):
        before, run = get_checkpoint_times(), start_run(study_runner, *flags, **study)
        wait_until(lambda before=before: get_checkpoint_times() != before)
        time.sleep(rng.uniform(0, 0.1))
        workers = run.children(recursive=True)
        (run if target == "run" else workers[0]).send_signal(signal_number)
        _, output = run.communicate()
        assert (
            run.returncode == (0 if target == "worker" else -9 if signal_number == signal.SIGKILL else 1)
            and "Traceback" not in output
        )
        wait_until(lambda workers=workers: not any(map(is_alive, workers)))
    assert study_runner.dump_tables(study_runner.directory / "a") == study_runner.dump_tables(
        study_runner.run_study(save_every=100, **study)
    )


def test_exception_stall_or_crash_fails_only_that_subject_and_can_be_retried(study_runner):
    study_runner.write_file(FAILING_SUBJECT, "faulty.py")
    study = {
        "factors": {"fault": ["raises", "hangs", "dies", "none"]},
        "subjects": {"kind": "faulty:Faulty", "fault": "$fault", "per_condition": 1},
    }
    result = study_runner.run_cli("run", study_runner.write_file(), "--out", "a", "--patience", 6, **study)
    rows = study_runner.query_rows(study_runner.directory / "a", "SELECT status, reason FROM subjects ORDER BY subject")
    assert result.returncode == 1 and [status for status, _ in rows] == ["failed"] * 3 + ["complete"]
    for (_, reason), cause in zip(rows, ("ZeroDivisionError", "it hung", "status 3")):
        assert (
            cause in reason
            and cause in result.stderr
            and cause in (study_runner.directory / "a" / "report.html").read_text()
        )
    study_runner.write_file("", "mended")
    assert study_runner.run_cli("run", "study.yaml", "--out", "a", "--no-report", **study).returncode == 0
    assert study_runner.query_rows(
        study_runner.directory / "a", "SELECT count(*), count(DISTINCT subject) FROM trials"
    ) == [(240, 4)]


def test_an_agent_that_diverges_is_recorded_as_failed(study_runner):
    result = study_runner.run_cli(
        "run",
        study_runner.write_file(),
        "--no-report",
        subjects=study_runner.tiny_a3c_settings | {"learning_rate": 1e30},
        phases__training__count=600,
    )
    assert result.returncode == 1 and "diverged" in result.stderr


@pytest.mark.parametrize("max_file_bytes", [20_000, 400_000, 1_500_000])
def test_full_disk_stops_the_run_and_it_resumes_afterwards(study_runner, max_file_bytes):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))

    command = study_runner.build_command(
        "run",
        study_runner.write_file(),
        "--out",
        "a",
        "--no-report",
        "--save-every",
        3000,
        phases__training__count=30_000,
    )
    result = subprocess.run(
        command, cwd=study_runner.directory, capture_output=True, text=True, preexec_fn=limit_file_size
    )
    assert result.returncode == 1 and "Free some space" in result.stderr and "Traceback" not in result.stderr
    assert subprocess.run(command, cwd=study_runner.directory, capture_output=True).returncode == 0
    assert study_runner.dump_tables(study_runner.directory / "a") == study_runner.dump_tables(
        study_runner.run_study(save_every=3000, phases__training__count=30_000)
    )


def test_during_a_run_a_second_is_refused_and_the_log_can_be_read(study_runner):
    study = {"subjects__kind": "planted", "phases__training__count": 10**9, "phases__training__task": "navigate"}
    run = start_run(study_runner, "--out", "a", "--save-every", 5000, **study)
    try:
        wait_until(lambda: (study_runner.directory / "a" / "checkpoints" / "subject-1.npz").exists())
        second = study_runner.run_cli("run", "study.yaml", "--out", "a", **study)
        assert second.returncode == 2 and "another run is writing here" in second.stderr
        assert "A run is writing here now" in study_runner.run_cli("status", "a").stdout
        assert study_runner.run_cli("report", "a").returncode == 0
        assert (
            study_runner.query_rows(study_runner.directory / "a", "SELECT count(*) FROM trials")[0][0] > 0
            and run.poll() is None
        )
    finally:
        run.kill()
        run.communicate()
