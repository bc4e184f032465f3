"""Kills runs of navigating agents at random times, and compares their logs with that of an uninterrupted run.

    python benchmarks/kills.py [KILL_COUNT [FLAG ...]]

The flags, such as --device=cuda, are passed to `wuglab run`. After each kill, the logged rows must be a subset of the
uninterrupted run's. After each completed run, they must be equal.
"""

import random
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

OVERRIDES = (
    "subjects.per_condition=2",
    "subjects.precision=fp32",
    "phases.training.until.at_most.steps=20000",
    "phases.training.probes=[{trials: shape-word, count: 64, every: 500}]",
)
COMMAND = [
    *(Path(sys.executable).with_name("wuglab"), "run", Path(__file__).with_name("throughput.yaml")),
    *("--size=criterion", "--jobs=2", "--save-every=600", "--no-report"),
    *(f"--set={override}" for override in OVERRIDES),
    *sys.argv[2:],
]


def read_rows(run_directory: Path) -> dict[str, set[tuple[object, ...]]]:
    with closing(sqlite3.connect(run_directory / "study.sqlite")) as log:
        tables = {name: set(log.execute(f"SELECT * FROM {name}")) for name in ("trial_log", "object_log", "items")}
        return tables | {"blocks": {row[:-1] for row in log.execute("SELECT * FROM block_log WHERE outcome NOT NULL")}}


def interrupt_run(process: psutil.Popen, rng: random.Random) -> None:
    """Signal `process`, sometimes after killing one of its workers, and assert that no worker survives."""
    workers = process.children(recursive=True)
    with suppress(psutil.NoSuchProcess):
        if workers and rng.random() < 0.3:
            rng.choice(workers).kill()
            time.sleep(rng.uniform(0, 0.5))
            workers = process.children(recursive=True)
        process.send_signal(rng.choice([signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT]))
    process.wait()
    _, survivors = psutil.wait_procs(workers, timeout=5)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in survivors), "a worker outlived its run"


def main(min_kill_count: int, scratch_directory: Path) -> None:
    start = time.monotonic()
    subprocess.run([*COMMAND, "--out", scratch_directory / "uninterrupted"], capture_output=True, check=True)
    duration = time.monotonic() - start
    expected_rows = read_rows(scratch_directory / "uninterrupted")
    rng = random.Random(0)
    kill_count = 0
    completed_count = 0
    while True:
        run_directory = scratch_directory / str(completed_count)
        process = psutil.Popen([*COMMAND, "--out", run_directory], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        timeout = rng.uniform(0.1, 0.7) * duration if kill_count < min_kill_count else None
        try:
            assert process.wait(timeout) == 0
        except psutil.TimeoutExpired:
            interrupt_run(process, rng)
            kill_count += 1
            if (run_directory / "study.sqlite").exists():
                for table, table_rows in read_rows(run_directory).items():
                    assert table_rows <= expected_rows[table], f"kill {kill_count} changed {table}"
            continue
        completed_count += 1
        assert read_rows(run_directory) == expected_rows, f"cohort {completed_count} differs"
        if kill_count >= min_kill_count:
            break
    trial_count = len(expected_rows["trial_log"])
    print(f"{kill_count} kills over {completed_count} cohorts of {trial_count:,} trials: no row differs")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary_directory:
        main(int(sys.argv[1]) if sys.argv[1:] else 50, Path(temporary_directory))
