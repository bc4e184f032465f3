"""Trains one subject of throughput.yaml in this process: inner_loop.py [STEP_COUNT]

Prints the fraction of CPU time spent outside the network and renderer, the GFLOP/s of training, and the peak GFLOP/s
of torch.mm and of oneDNN.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch
from torch.utils.flop_counter import FlopCounterMode

from wuglab.api import run
from wuglab.engine.execution import local_executor
from wuglab.engine.execution.job import Job, JobEvent, run_job_and_report
from wuglab.stimuli.rendering.opengl_renderer import Renderer
from wuglab.subjects.a3c.agent import A3CAgent

PROTOCOL = Path(__file__).with_name("throughput.yaml")
DEFAULT_STEP_COUNT = 20_000
FLOP_SAMPLE_STEP_COUNT = 1500


class CpuTimer:
    """Accumulates the CPU time of the functions that it wraps."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def wrap_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call_with_timing(*arguments: Any, **keywords: Any) -> Any:
            start = time.process_time()
            result = function(*arguments, **keywords)
            self.seconds += time.process_time() - start
            return result

        return call_with_timing


class InlineExecutor(local_executor.LocalExecutor):
    """Runs jobs in this process, so that its CPU time includes the engine, the checkpoints and the log writer."""

    def submit_jobs(self, jobs: list[Job]) -> None:
        self.finished_events = [run_job_and_report(job) for job in jobs]

    def poll_events(self) -> list[JobEvent]:
        return self.finished_events


def train_subject(step_count: int) -> tuple[float, int]:
    """Train for `step_count` steps, and return the CPU seconds and the number of steps that were learned from."""
    learned_step_count = 0
    update_parameters = A3CAgent.update_parameters

    def count_and_update(agent: A3CAgent, next_view: Any) -> None:
        nonlocal learned_step_count
        learned_step_count += sum(len(step.room_indices) for step in agent.rollout_steps)
        update_parameters(agent, next_view)

    overrides = {"subjects.per_condition": 1, "phases.training.until.at_most.steps": step_count}
    start = time.process_time()
    with TemporaryDirectory() as run_directory, patch.object(A3CAgent, "update_parameters", count_and_update):
        assert not run(PROTOCOL, run_directory, set=overrides, jobs=1, report=False).failed
    return time.process_time() - start, learned_step_count


def measure_peak_gflops(matrix: torch.Tensor) -> float:
    durations = []
    for _ in range(5):
        start = time.process_time()
        torch.nn.functional.linear(matrix, matrix)
        durations.append(time.process_time() - start)
    return 2 * len(matrix) ** 3 / min(durations) / 1e9


def main(step_count: int) -> None:
    local_executor.LocalExecutor = InlineExecutor
    torch.backends.mkldnn.enabled = False  # FlopCounterMode does not count oneDNN's operators
    with FlopCounterMode(display=False) as counter:
        _, sample_step_count = train_subject(min(step_count, FLOP_SAMPLE_STEP_COUNT))
    torch.backends.mkldnn.enabled = True
    flops_per_step = counter.get_total_flops() / sample_step_count

    timer = CpuTimer()
    A3CAgent.respond = timer.wrap_function(A3CAgent.respond)
    A3CAgent.feedback = timer.wrap_function(A3CAgent.feedback)
    Renderer.render_frames = timer.wrap_function(Renderer.render_frames)
    seconds, learned_step_count = train_subject(step_count)
    overhead_fraction = 1 - timer.seconds / seconds
    gflops = flops_per_step * learned_step_count / seconds / 1e9
    matrix = torch.randn(2048, 2048)
    print(overhead_fraction, gflops, measure_peak_gflops(matrix), measure_peak_gflops(matrix.to_mkldnn()))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_STEP_COUNT)
