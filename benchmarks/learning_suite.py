"""Trains `preset: fast` on each task of learning_suite.yaml, and prints the trials and CPU seconds to 90%.

Each result is appended to --out, and a task and seed that are already there with the same --set are not run again.
Use another --out after changing the agent. One core is used, and the machine need not be idle.
"""

import argparse
import json
import os
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

lazy from inner_loop import InlineExecutor

from wuglab.api import run, stream_sql_rows
from wuglab.engine.execution import local_executor
from wuglab.protocols.loading.document import read_document

PROTOCOL = Path(__file__).with_name("learning_suite.yaml")
WARM_UP_OVERRIDES = {"phases.training.until.at_most.steps": 1}
RESULT_QUERY = """
WITH last_trials AS (SELECT coalesce(correct, 0) AS correct FROM trials ORDER BY trial DESC LIMIT 1000)
SELECT criterion_at, trials, steps, (SELECT avg(correct) FROM last_trials) FROM blocks"""


@dataclass(frozen=True)
class TaskResult:
    task: str
    seed: int
    overrides: dict[str, Any]
    trials_to_criterion: int | None
    """None if the step limit was reached first."""
    trial_count: int
    step_count: int
    final_accuracy: float
    """Over the last 1,000 trials."""
    cpu_seconds: float
    """Of validation, training, checkpoints and the log. Imports are excluded."""

    def format_summary(self) -> str:
        if self.trials_to_criterion is None:
            return f"failed: {self.final_accuracy:.0%} after {self.trial_count:,} trials, {self.cpu_seconds:.0f} s"
        return f"{self.trials_to_criterion:,} trials, {self.cpu_seconds:.0f} s"


def train_task(task: str, seed: int, overrides: dict[str, Any]) -> TaskResult:
    """Train one subject on the size `task` in this process, so that `time.process_time` covers all of the work."""
    with TemporaryDirectory() as run_directory, patch.object(local_executor, "LocalExecutor", InlineExecutor):
        start_seconds = time.process_time()
        result = run(PROTOCOL, run_directory, size=task, seed=seed, set=overrides, jobs=1, report=False)
        cpu_seconds = time.process_time() - start_seconds
        if result.failed:
            raise RuntimeError(f"task {task}, seed {seed}: {result.failed}")
        _, row = stream_sql_rows(run_directory, RESULT_QUERY)
    return TaskResult(task, seed, overrides, *row, cpu_seconds=cpu_seconds)


def read_results(path: Path, overrides: dict[str, Any]) -> dict[tuple[str, int], TaskResult]:
    """Return the results in the JSON Lines file `path` that were run with `overrides`, by task and seed."""
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    results = [TaskResult(**json.loads(line)) for line in lines]
    return {(result.task, result.seed): result for result in results if result.overrides == overrides}


def parse_arguments() -> argparse.Namespace:
    task_names = list(read_document(PROTOCOL).data["sizes"])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=task_names, default=task_names)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--set", type=json.loads, default={}, help='overrides as JSON: {"subjects.rooms": 64}')
    parser.add_argument("--out", type=Path, default=Path("runs/learning-suite.jsonl"))
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    results = read_results(arguments.out, arguments.set)
    # The allocator and the thread pools read their settings at start-up, so training needs a new process.
    os.environ.update(local_executor.WORKER_ENVIRONMENT)
    warm_up_arguments = (arguments.tasks[0], arguments.seeds[0], WARM_UP_OVERRIDES)
    with ProcessPoolExecutor(1, get_context("spawn"), train_task, warm_up_arguments) as pool:
        for seed in arguments.seeds:
            for task in arguments.tasks:
                result = results.get((task, seed))
                if result is None:
                    result = pool.submit(train_task, task, seed, arguments.set).result()
                    with arguments.out.open("a", encoding="utf-8") as file:
                        print(json.dumps(asdict(result)), file=file)
                print(f"{task:<20} seed {seed}: {result.format_summary()}", flush=True)


if __name__ == "__main__":
    main()
