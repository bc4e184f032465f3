"""The time and memory of a report on one million trials and on ten million.

    python benchmarks/large_report.py [SCRATCH_DIRECTORY]

A planted study of 100,000 trials is run, and each of its trials is repeated in place. It needs a gigabyte of disk.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from wuglab.api import run

PROTOCOL = Path(__file__).parents[1] / "tests" / "analysis" / "studies" / "bias.yaml"
OVERRIDES = {
    "subjects.per_condition": 5,
    "phases.training.until": {"accuracy": 1, "over": 2000, "at_most": {"trials": 4967}},
    "analysis.speed": {"trials_to_criterion": {}},
    "analysis.words": {"vocabulary": {}},
    "analysis.order": {"age_of_acquisition": {"by": "class"}},
    "analysis.classes": {"accuracy": {"phase": "training", "by": "class"}},
}
SCALED_COLUMNS = {
    "trial": "(trial - 1) * :times + k + 1",
    "serial": "serial * :times + k",
    "trained": "trained * :times + k",
}
REPORT_SCRIPT = """
import sys
from wuglab.api.results import report
report(sys.argv[1])
"""


def create_enlarged_run(source_run: Path, run_directory: Path, repeat_count: int) -> int:
    """Copy the log of `source_run` with each trial repeated `repeat_count` times, and return its trial count."""
    run_directory.mkdir()
    with closing(sqlite3.connect(shutil.copy(source_run / "study.sqlite", run_directory))) as log, log:
        log.executescript("PRAGMA journal_mode = OFF; CREATE TEMP TABLE copies (k INTEGER PRIMARY KEY)")
        log.executemany("INSERT INTO copies VALUES (?)", [(k,) for k in range(repeat_count)])
        for table in "trial_log", "object_log":
            columns = ", ".join(
                SCALED_COLUMNS.get(row[1], row[1]) for row in log.execute(f"PRAGMA table_info({table})")
            )
            log.executescript(f"CREATE TEMP TABLE old_{table} AS SELECT * FROM {table}; DELETE FROM {table}")
            log.execute(
                f"INSERT INTO {table} SELECT {columns} FROM old_{table} CROSS JOIN copies", {"times": repeat_count}
            )
        counts = ", ".join(
            f"{name} = {name} * {repeat_count}" for name in ("due", "trained_before", "trials", "criterion_at")
        )
        log.execute(f"UPDATE block_log SET {counts}")
        return log.execute("SELECT count(*) FROM trial_log").fetchone()[0]


def main() -> None:
    with TemporaryDirectory(dir=sys.argv[1] if len(sys.argv) > 1 else None) as scratch_directory:
        source_run = run(PROTOCOL, Path(scratch_directory, "small"), set=OVERRIDES, jobs=1, report=False).run_directory
        print("| trials | CPU seconds | wall seconds | peak MB |\n|---|---|---|---|")
        for repeat_count in 10, 100:
            run_directory = Path(scratch_directory, str(repeat_count))
            trial_count = create_enlarged_run(source_run, run_directory, repeat_count)
            start = perf_counter()
            child = subprocess.Popen(
                [sys.executable, "-c", REPORT_SCRIPT, run_directory], env=os.environ | {"OMP_NUM_THREADS": "1"}
            )
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit("The report failed.")
            seconds = usage.ru_utime + usage.ru_stime
            wall_seconds = perf_counter() - start
            print(f"| {trial_count:,} | {seconds:.1f} | {wall_seconds:.1f} | {usage.ru_maxrss / 1024:.0f} |")


if __name__ == "__main__":
    main()
