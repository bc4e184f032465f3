"""Every speed figure from one run: speed.py [all | PART ...]. By default, `training` and `frames`.

Run it on an idle machine. It restricts itself to two cores.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil

from wuglab.api import stream_sql_rows
from wuglab.engine.execution.local_executor import WORKER_ENVIRONMENT

DIRECTORY = Path(__file__).parent
PROTOCOL = DIRECTORY / "throughput.yaml"
WUGLAB = Path(sys.executable).with_name("wuglab")
PEER_COMMAND = DIRECTORY.parent / ".venv-peers" / "bin" / "python", DIRECTORY / "peer_miniworld.py"
SCRATCH = TemporaryDirectory()
RUN_NUMBERS = count()
STEP_LIMIT_KEY = "phases.training.until.at_most.steps"
ORACLE_FLAGS = "--subjects", "oracle", "--jobs", "1", "--set=phases.training.task=point"


class TimedRun(NamedTuple):
    run_directory: Path
    seconds: float
    memory: list[int]
    """The resident bytes of the largest process, sampled four times per second."""

    def query_scalar(self, query: str) -> Any:
        return list(stream_sql_rows(self.run_directory, query))[1][0]

    @property
    def rate(self) -> float:
        """Steps per second of the whole command, start-up included."""
        return self.query_scalar("SELECT sum(steps) FROM blocks") / self.seconds


def time_run(*flags: str, **overrides: Any) -> TimedRun:
    run_directory = Path(SCRATCH.name, str(next(RUN_NUMBERS)))
    override_flags = [f"--set={key.replace('__', '.')}={value}" for key, value in overrides.items()]
    start = time.perf_counter()
    memory = []
    process = psutil.Popen(
        [WUGLAB, "run", PROTOCOL, "--out", run_directory, "--no-report", *flags, *override_flags],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while process.poll() is None:
        try:
            memory.append(max(member.memory_info().rss for member in [process, *process.children(recursive=True)]))
            process.wait(0.25)
        except psutil.Error:
            continue
    seconds = time.perf_counter() - start
    if list(stream_sql_rows(run_directory, "SELECT 1 FROM subjects WHERE status != 'complete'"))[1:]:
        raise SystemExit(f"a run failed: {flags} {overrides}")
    return TimedRun(run_directory, seconds, memory)


def run_commands(*commands: tuple[Any, ...], threads: int = 1) -> list[list[float]]:
    """Run commands two at a time, with the allocator settings that wuglab's workers have. Each prints numbers."""
    environment = os.environ | WORKER_ENVIRONMENT | {"OMP_NUM_THREADS": str(threads), "LP_NUM_THREADS": "0"}

    def run_command(command: tuple[Any, ...]) -> list[float]:
        result = subprocess.run(list(map(str, command)), env=environment, stdout=subprocess.PIPE, text=True, check=True)
        return [float(word) for word in result.stdout.splitlines()[-1].split()]

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(run_command, commands))


def measure_training() -> Iterator[str]:
    timed_run = time_run("--jobs", "2")
    best_peer_rate = 0.0
    early, late = (max(timed_run.memory[: len(timed_run.memory) * part // 4]) / 1e6 for part in (1, 4))
    memory = f"{early:.0f} MB in the first quarter, {late:.0f} MB in all"
    yield f"wuglab: {timed_run.rate:,.0f} steps/s; peak memory {memory}"
    for copies, mode, rooms, unroll, threads in (
        (2, "same-process", 8, 16, 1),
        (2, "same-process", 32, 5, 1),
        (2, "same-process", 32, 16, 1),
        (2, "same-process", 64, 5, 1),
        (2, "same-process", 128, 8, 1),
        (1, "same-process", 32, 5, 2),
        (1, "own-processes", 8, 5, 1),
    ):
        command = (*PEER_COMMAND, 10, mode, rooms, unroll, threads)
        rate = sum(process_rate for (process_rate,) in run_commands(*[command] * copies, threads=threads))
        best_peer_rate = max(best_peer_rate, rate)
        configuration = f"{copies} x {rooms} rooms x {unroll}, {mode}, {threads} thread(s)"
        yield f"Stable-Baselines3, {configuration}: {rate:,.0f}"
    yield f"ratio {timed_run.rate / best_peer_rate:.2f} (target 2.5)"


def measure_frames() -> Iterator[str]:
    repetitions = [
        run_commands((sys.executable, DIRECTORY / "frames.py", 8), (*PEER_COMMAND, 8, "frames")) for _ in range(3)
    ]
    wuglab_rate, peer_rate = (median(rate for (rate,) in results) for results in zip(*repetitions))
    ratio = wuglab_rate / peer_rate
    yield f"per core: wuglab {wuglab_rate:,.0f} frames/s, Miniworld {peer_rate:,.0f}; ratio {ratio:.2f} (target 10)"


def measure_cpu_usage() -> Iterator[str]:
    ((overhead, gflops, matmul, onednn),) = run_commands((sys.executable, DIRECTORY / "inner_loop.py"))
    yield f"outside the network and renderer: {overhead:.1%} (target under 10%)"
    yield f"{gflops:.0f} GFLOP/s: {gflops / matmul:.0%} of torch.mm's {matmul:.0f} (aim 60%)"
    yield f"and {gflops / onednn:.0%} of oneDNN's {onednn:.0f}"


def measure_parallel() -> Iterator[str]:
    short_run = {STEP_LIMIT_KEY: 120_000}
    one_job = time_run("--jobs", "1", **short_run)
    two_jobs = time_run("--jobs", "2", **short_run)
    yield f"two jobs against one: {one_job.seconds / two_jobs.seconds:.2f} (target 1.85)"
    two_workers = time_run(**short_run, subjects__workers=2, subjects__per_condition=1)
    one_worker_rate, two_worker_rate = (
        timed.query_scalar("SELECT sum(steps) / sum(seconds) FROM blocks") for timed in (one_job, two_workers)
    )
    rates = f"{two_worker_rate:,.0f} and {one_worker_rate:,.0f} steps/s"
    yield f"two asynchronous workers against one: {rates}; {two_worker_rate / one_worker_rate:.2f} (target 1.7)"


def measure_logging() -> Iterator[str]:
    timed_run = time_run(*ORACLE_FLAGS, **{STEP_LIMIT_KEY: 1_000_000}, subjects__per_condition=1)
    trial_count = timed_run.query_scalar("SELECT count(*) FROM trial_log")
    baseline_path = timed_run.run_directory / "bare.sqlite"
    baseline_seconds = 0.0
    with closing(sqlite3.connect(baseline_path)) as log:
        for table in "trial_log", "object_log":
            names, *rows = stream_sql_rows(timed_run.run_directory, f"SELECT * FROM {table}")
            log.execute(timed_run.query_scalar(f"SELECT sql FROM sqlite_master WHERE name = '{table}'"))
            start = time.perf_counter()
            with log:
                log.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(names))})", rows)
            baseline_seconds += time.perf_counter() - start
    yield f"oracle: {timed_run.rate:,.0f} trials/s, bare executemany {trial_count / baseline_seconds:,.0f}"
    yield f"ratio {baseline_seconds / timed_run.seconds:.2f} (target 0.33)"
    byte_count = (timed_run.run_directory / "study.sqlite").stat().st_size
    yield f"{byte_count / trial_count:.0f} bytes per pointing trial (target 200)"


def measure_commands() -> Iterator[str]:
    run_directory = time_run(*ORACLE_FLAGS, **{STEP_LIMIT_KEY: 1000}).run_directory
    for arguments in (
        ["--help"],
        ["list"],
        ["check", "shape-bias"],
        ["sql", run_directory, "SELECT avg(score) FROM trials"],
    ):
        times = []
        for _ in range(3):
            start = time.perf_counter()
            subprocess.run([WUGLAB, *arguments], stdout=subprocess.DEVNULL, check=True)
            times.append(time.perf_counter() - start)
        yield f"{arguments[0]}: {median(times):.2f} s (target 1)"


def measure_scaling() -> Iterator[str]:
    def create_word_overrides(word_count: int) -> dict[str, Any]:
        return {"stimuli.novel_shapes": word_count, "sets.things": "{from: novel_shapes}", "subjects.per_condition": 1}

    cases: dict[str, Callable[[int], TimedRun]] = {
        "100 and 1,000 short subjects": lambda n: time_run(
            *ORACLE_FLAGS, **{STEP_LIMIT_KEY: 200}, subjects__per_condition=100 * n
        ),
        "100 and 1,000 words, 20,000 steps of an agent": lambda n: time_run(
            "--size=criterion", **{STEP_LIMIT_KEY: 20_000}, **create_word_overrides(100 * n)
        ),
        "0.3 and 3 million trials": lambda n: time_run(
            *ORACLE_FLAGS, **{STEP_LIMIT_KEY: 300_000 * n}, subjects__per_condition=1
        ),
    }
    for name, case in cases.items():
        small = case(1)
        large = case(10)
        costs = (f"{timed.seconds:.1f} s in {max(timed.memory) / 1e6:.0f} MB" for timed in (small, large))
        yield f"{name}: {' and '.join(costs)}"
        shutil.rmtree(large.run_directory)


def measure_criterion() -> Iterator[str]:
    seeds = (1, 2, 3)
    query = "SELECT CASE outcome WHEN 'criterion' THEN seconds ELSE 1e999 END FROM blocks"
    with ThreadPoolExecutor(2) as pool:
        times = list(pool.map(lambda seed: time_run("--size=criterion", f"--seed={seed}").query_scalar(query), seeds))
    wuglab_seconds = median(times)
    best_peer_seconds = float("inf")
    yield f"wuglab: {', '.join(f'{seconds:.1f}' for seconds in times)} s"
    for algorithm in "A2C", "PPO":
        timeout = min(best_peer_seconds, 20 * wuglab_seconds)
        peers = [(sys.executable, DIRECTORY / "peer_criterion.py", algorithm, seed, timeout) for seed in seeds]
        results = run_commands(*peers[:2])
        # If both timed out, the third cannot change the median.
        if min(results)[0] != float("inf"):
            results += run_commands(peers[2])
        best_peer_seconds = min(best_peer_seconds, median(seconds for seconds, *_ in results))
        yield f"{algorithm}: {', '.join(f'{seconds:.0f} s at {accuracy:.0%}' for seconds, accuracy, _ in results)}"
    ratio = "over 20" if best_peer_seconds == float("inf") else f"{best_peer_seconds / wuglab_seconds:.1f}"
    yield f"ratio {ratio} (target 15)"


PARTS = {
    "training": measure_training,
    "frames": measure_frames,
    "shares": measure_cpu_usage,
    "parallel": measure_parallel,
    "logging": measure_logging,
    "commands": measure_commands,
    "scaling": measure_scaling,
    "criterion": measure_criterion,
}

if __name__ == "__main__":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for name in PARTS if sys.argv[1:] == ["all"] else sys.argv[1:] or ["training", "frames"]:
        for line in PARTS[name]():
            print(f"{name:<10} {line}", flush=True)
