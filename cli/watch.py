"""`status --watch`: prints each subject's status and learning curve until the run ends."""

import time
from collections.abc import Mapping
from typing import Any

from rich.console import Console

from wuglab import api
from wuglab.cli import output

_REFRESH_INTERVAL_SECONDS = 2
_CURVE_WIDTH = 24
_BARS = "▁▂▃▄▅▆▇█"
_NON_SUBJECT_LINE_COUNT = 5  # the header, the summary and the cursor


def watch_run(run: str) -> api.RunStatus:
    """Print the table whenever it changes, and return the status once no run is active in the directory `run`."""
    console = Console()
    monitor = api.LearningCurveMonitor(run)
    previous_rows = None
    while True:
        status = api.status(run)
        curves = monitor.read_curves(_CURVE_WIDTH)
        subjects = status.subjects
        if console.is_terminal and status.is_active:
            console.clear()
            # If the terminal cannot show every subject, it shows the running ones.
            subjects = sorted(subjects, key=lambda subject: subject["status"] != "running")
            subjects = subjects[: max(1, console.height - _NON_SUBJECT_LINE_COUNT)]
            subjects.sort(key=lambda subject: subject["subject"])
        elif console.is_terminal and previous_rows:
            console.clear()
        rows = [_create_row(subject, curves.get(subject["subject"])) for subject in subjects]
        if console.is_terminal or rows != previous_rows:
            output.print_table(rows)
            print(flush=True)
        if not status.is_active:
            return status
        previous_rows = rows
        time.sleep(_REFRESH_INTERVAL_SECONDS)


def _create_row(subject: Mapping[str, Any], curve: api.LearningCurve | None) -> dict[str, Any]:
    row = {name: value for name, value in subject.items() if name != "reason"}
    if curve is None:
        return row | {"learning curve": "", "latest": ""}
    is_accuracy = curve.quantity == "accuracy"
    maximum = 1 if is_accuracy else max(curve.values) or 1
    levels = [min(len(_BARS) - 1, max(0, int(len(_BARS) * value / maximum))) for value in curve.values]
    latest = f"{curve.values[-1]:.0%}" if is_accuracy else f"loss {curve.values[-1]:.3g}"
    return row | {"learning curve": "".join(_BARS[level] for level in levels), "latest": latest}
