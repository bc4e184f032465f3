"""One handler for each command: it calls the API with the parsed arguments, and prints the result."""

import json
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

from wuglab import api
from wuglab.cli import output
lazy from wuglab.cli.progress import show_progress_bars
lazy from wuglab.cli.watch import watch_run


def print_studies() -> None:
    output.print_table([{**study, "sizes": ", ".join(study["sizes"])} for study in api.list_studies()])


def create_protocol(**arguments: Any) -> None:
    path = api.new(**arguments)
    print(f"Wrote {path}. Edit it, then: wuglab check {path}")


def print_schema() -> None:
    print(json.dumps(api.schema(), indent=1))


def check_protocol(**arguments: Any) -> None:
    summary = api.check(**arguments)
    title = f"{summary.name} ({summary.size})" if summary.size else summary.name
    print(f"{title}: no mistakes. {_format_subject_count(summary.subject_count)}.\n")
    output.print_table(summary.format_table())
    print('\n"At most" counts the trials, or epochs, of one repetition.')
    print('"Without instruction" is the best accuracy from the picture and the earlier trials.')
    for note in summary.notes:
        print(f"Note: {note}")
    cpu_time = "" if summary.cpu_seconds is None else f"{output.format_duration(summary.cpu_seconds)} of one core and "
    print(f"If every phase runs to its cap: about {cpu_time}{output.format_byte_count(summary.log_byte_count)} of log.")


def write_preview(**arguments: Any) -> None:
    paths = api.preview(**arguments)
    print(*paths or ["No phase of this study shows objects in the room."], sep="\n")


def parse_slurm_options(assignments: list[str]) -> dict[str, Any]:
    """Parse `--slurm KEY=VALUE` flags. A value is literal text, unless it is a YAML list or mapping.

    Each repeat of `slurm_setup` or `slurm_teardown` adds lines to the batch script.
    """
    options: dict[str, Any] = {}
    for assignment in assignments:
        key, separator, text = (part.strip() for part in assignment.partition("="))
        if not separator:
            raise api.InputError(f"--slurm {assignment}: write KEY=VALUE, as in slurm_partition=long.")
        is_script = key.endswith(("setup", "teardown"))
        is_yaml = text.startswith(("[", "{", '"', "'")) and not (is_script and text.startswith("[ "))
        value = api.parse_assignment(assignment)[1] if is_yaml else text
        if is_script:
            lines = value if isinstance(value, list) else [value]
            value = [*options.get(key, ()), *lines]
        options[key] = value
    return options


def run_study(**arguments: Any) -> int:
    with show_progress_bars() as update_progress:
        result = api.run(**arguments, progress=update_progress)
    print(f"{_format_status_counts(result)}. Log: {result.run_directory / 'study.sqlite'}")
    _print_failures(result)
    for subject in result.subjects:
        if subject["status"] == "running":
            print(f"Participant {subject['subject']} stopped early. To resume: --participant {subject['subject']}")
    if result.report:
        _print_verdicts(result.report)
    if result.failed:
        print(f"Tracebacks are in {result.run_directory / 'logs'}.", file=sys.stderr)
        print("The same command tries the failed subjects again.", file=sys.stderr)
    return int(bool(result.failed) or not result.is_complete)


def _print_failures(status: api.RunStatus) -> None:
    for subject in status.failed:
        print(f"Subject {subject['subject']} failed: {subject['reason']}", file=sys.stderr)


def serve_study(**arguments: Any) -> None:
    def print_address(address: Any) -> None:
        print(f"Serving {address.url}\nLog: {address.run_directory / 'study.sqlite'}\nCtrl-C stops.", flush=True)

    status = api.serve(**arguments, on_ready=print_address)
    print(f"{_format_status_counts(status)}. Every response is stored.")


def _parse_text_assignments(flag: str, assignments: list[str]) -> dict[str, str]:
    """Parse the `KEY=VALUE` arguments of `--flag`, with each value as literal text."""
    values: dict[str, str] = {}
    for assignment in assignments:
        key, separator, value = assignment.partition("=")
        if not separator or key in values:
            raise api.InputError(f"--{flag} {assignment}: write KEY=VALUE, and give each key once.")
        values[key] = value
    return values


def import_responses(**arguments: Any) -> None:
    for flag in arguments.keys() & {"match", "recode", "where"}:
        arguments[flag] = _parse_text_assignments(flag, arguments[flag])
    result = api.import_responses(**arguments)
    trial_count = sum(subject["trials"] for subject in result.subjects)
    print(f"Imported {trial_count:,} trials of {_format_subject_count(len(result.subjects))}.")
    print(f"Log: {result.run_directory / 'study.sqlite'}")
    if result.report:
        _print_verdicts(result.report)


def _format_subject_count(count: int) -> str:
    return "1 subject" if count == 1 else f"{count:,} subjects"


def _format_status_counts(status: api.RunStatus) -> str:
    counts = Counter(subject["status"] for subject in status.subjects)
    breakdown = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    return f"{_format_subject_count(len(status.subjects))}: {breakdown}"


def _print_verdicts(report: api.Report) -> None:
    for prediction in report.predictions.to_dict("records"):
        print(f"  {prediction['verdict']:<13} {prediction['claim']}{output.format_estimate(prediction)}")
    print(f"Report: {report.path}")


def print_status(run: str, watch: bool = False) -> None:
    if watch:
        status = watch_run(run)
        _print_failures(status)
    else:
        status = api.status(run)
        output.print_table(status.subjects)
        print()
    activity = "A run is writing here now" if status.is_active else "Nothing is running"
    print(f"{_format_status_counts(status)}. {activity}.")


def print_query_result(run: str, query: str | None = None, format: str = "table") -> None:
    output.ROW_PRINTERS[format](api.stream_sql_rows(run, query))


def write_report(**arguments: Any) -> None:
    _print_verdicts(api.report(**arguments))


def print_audit(run: str) -> None:
    output.print_table(api.audit(run).to_dict("records"))


def print_sample_sizes(**arguments: Any) -> None:
    output.print_table(api.power(**arguments).to_dict("records"))


def compare_runs(**arguments: Any) -> None:
    print(f"Report: {api.compare(**arguments).path}")


def export_dataset(**arguments: Any) -> None:
    print(f"Wrote {api.export(**arguments)}")


def write_replay(**arguments: Any) -> None:
    print(f"Wrote {api.replay(**arguments)}")


def write_dashboard(**arguments: Any) -> None:
    print(f"Wrote {api.dashboard(**arguments)}")


COMMAND_HANDLERS: dict[str, Callable[..., int | None]] = {
    "list": print_studies,
    "new": create_protocol,
    "schema": print_schema,
    "check": check_protocol,
    "preview": write_preview,
    "run": run_study,
    "serve": serve_study,
    "import": import_responses,
    "status": print_status,
    "sql": print_query_result,
    "report": write_report,
    "audit": print_audit,
    "power": print_sample_sizes,
    "compare": compare_runs,
    "export": export_dataset,
    "replay": write_replay,
    "dashboard": write_dashboard,
}
"""By command name. A handler returns the exit status, or None for 0."""
