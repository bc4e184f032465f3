"""Displays a run's progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from wuglab.cli.output import format_duration
lazy from wuglab.api.runs import RunProgress

_MAX_SHOWN_SUBJECTS = 16
# Where standard error is not a terminal:
_SUMMARY_LINE_COUNT = 20  # over the whole run
_DETAIL_INTERVAL_SECONDS = 20  # between lists of running subjects


class _ProgressDisplay:
    def __init__(self) -> None:
        console = Console(stderr=True)
        self.is_terminal = console.is_terminal
        self.bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeRemainingColumn(),
            console=console,
            speed_estimate_period=1800,
            refresh_per_second=2,
            disable=not self.is_terminal,
        )
        self._cohort_bar = self.bars.add_task("starting", total=None)
        self._subject_bars: dict[int, TaskID] = {}
        self._last_summary_index = -1
        self._last_detail_time = time.monotonic()

    def update(self, progress: RunProgress) -> None:
        ended_count = progress.complete_count + progress.failed_count
        summary = f"{ended_count:,} of {progress.subject_count:,} subjects"
        if progress.failed_count:
            summary += f", {progress.failed_count:,} failed"
        completed = ended_count + sum(fraction for _, fraction in progress.running.values())
        self.bars.update(self._cohort_bar, description=summary, total=progress.subject_count, completed=completed)
        self._update_subject_bars(progress)
        if not self.is_terminal:
            self._print_lines(summary, _SUMMARY_LINE_COUNT * ended_count // progress.subject_count)

    def _update_subject_bars(self, progress: RunProgress) -> None:
        shown_subjects = dict(islice(progress.running.items(), _MAX_SHOWN_SUBJECTS))
        for subject in self._subject_bars.keys() - shown_subjects.keys():
            self.bars.remove_task(self._subject_bars.pop(subject))
        for subject, (description, fraction) in shown_subjects.items():
            if subject not in self._subject_bars:
                self._subject_bars[subject] = self.bars.add_task("", total=1)
            label = f"  subject {subject}: {description}"
            self.bars.update(self._subject_bars[subject], description=label, completed=fraction)

    def _print_lines(self, summary: str, summary_index: int) -> None:
        cohort_bar, *subject_bars = self.bars.tasks
        if summary_index != self._last_summary_index:
            self._last_summary_index = summary_index
            if cohort_bar.time_remaining:
                summary += f", about {format_duration(cohort_bar.time_remaining)} left"
            print(summary, file=sys.stderr)
        if time.monotonic() - self._last_detail_time > _DETAIL_INTERVAL_SECONDS:
            self._last_detail_time = time.monotonic()
            for bar in subject_bars:
                print(bar.description, file=sys.stderr)


@contextmanager
def show_progress_bars() -> Iterator[Callable[[RunProgress], None]]:
    """Yield a callback that draws bars for the cohort and its running subjects or, without a terminal, prints lines."""
    display = _ProgressDisplay()
    display.bars.start()
    try:
        yield display.update
    finally:
        if display.is_terminal:
            display.bars.stop()
