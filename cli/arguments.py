"""The commands and their flags. An absent flag is omitted, so that each default is defined once, in the API."""

from argparse import SUPPRESS, ArgumentParser
from collections.abc import Callable
from importlib.metadata import version

type AddCommand = Callable[[str, str], ArgumentParser]
"""Adds a subcommand, given its name and description."""


def create_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="wuglab", description="Psychology experiments on learning machines.")
    parser.add_argument("--version", action="version", version=f"wuglab {version('wuglab')}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, description: str) -> ArgumentParser:
        return subparsers.add_parser(name, help=description, description=description, argument_default=SUPPRESS)

    _add_protocol_commands(add_command)
    _add_run_command(add_command)
    _add_serve_command(add_command)
    _add_import_command(add_command)
    _add_log_commands(add_command)
    _add_visualisation_commands(add_command)
    return parser


def _add_protocol_arguments(parser: ArgumentParser, has_subjects_flag: bool = True) -> None:
    parser.add_argument("protocol", help="a protocol file, or a bundled study's name")
    parser.add_argument("--size", help="one of the protocol's sizes (default: quick, if it has one)")
    parser.add_argument("--seed", type=int, help="replaces the protocol's seed")
    if has_subjects_flag:
        parser.add_argument(
            "--subjects", metavar="KIND", help="another kind of subject, such as random, oracle or human"
        )
    parser.add_argument(
        "--set", action="append", metavar="PATH=VALUE", help="override one value, as in subjects.per_condition=8"
    )


def _add_protocol_commands(add_command: AddCommand) -> None:
    add_command("list", "List the bundled studies.")

    new = add_command("new", "Write a commented copy of a study to edit.")
    new.add_argument("path", help="the file to write")
    new.add_argument("--from", dest="source", metavar="STUDY", help="the study to copy (default: first-words)")

    add_command("schema", "Print the JSON Schema of a protocol, for editors.")

    check = add_command("check", "Report every error, and print the design and its cost. Trains nothing.")
    _add_protocol_arguments(check)

    preview = add_command("preview", "Render sample trials as the subject sees them.")
    _add_protocol_arguments(preview)
    preview.add_argument("--out", help="the output directory (default: preview)")


def _add_run_command(add_command: AddCommand) -> None:
    run = add_command("run", "Start or resume a study, and write its report.")
    _add_protocol_arguments(run)
    run.add_argument("--out", help="the run directory (default: runs/NAME-SIZE)")
    run.add_argument("--jobs", type=int, help="subjects at once (default: as many as cores and memory allow)")
    run.add_argument("--device", help="cpu or cuda, for subjects with a network")
    run.add_argument(
        "--on", choices=["here", "slurm", "submitit"], help="where subjects run; submitit is its local mode"
    )
    run.add_argument(
        "--slurm", action="append", metavar="KEY=VALUE", help="a submitit parameter, as in slurm_partition=long"
    )
    run.add_argument(
        "--patience", type=float, metavar="SECONDS", help="fail a subject after this long with no step (default: 600)"
    )
    run.add_argument("--save-every", type=int, metavar="STEPS", help="the checkpoint interval (default: 20000)")
    run.add_argument("--participant", type=int, metavar="N", help="resume a participant who stopped")
    run.add_argument("--pilot", action="store_true", help="run a participant outside the cohort")
    run.add_argument("--no-report", dest="report", action="store_false", help="write the log only")


def _add_serve_command(add_command: AddCommand) -> None:
    serve = add_command("serve", "Serve a study to people in a browser, until Ctrl-C.")
    _add_protocol_arguments(serve, has_subjects_flag=False)
    serve.add_argument("--out", required=True, help="the run directory")
    serve.add_argument("--host", help="the address to bind (default: 127.0.0.1, this machine only)")
    serve.add_argument("--port", type=int, help="default: 8000")
    serve.add_argument("--pilot", action="store_true", help="collect outside the cohort, in OUT/pilot-N")


def _add_import_command(add_command: AddCommand) -> None:
    parser = add_command("import", "Create a run from people's responses that were collected elsewhere.")
    parser.add_argument("protocol", help="a protocol file, or a bundled study's name")
    parser.add_argument("tables", nargs="+", help="CSV, TSV or xlsx files with one row for each trial")
    parser.add_argument("--out", required=True, help="a new run directory")
    parser.add_argument(
        "--match",
        action="append",
        required=True,
        metavar="COLUMN=TEMPLATE",
        help="a column that identifies the item, as in 'word={s}'; a leading * is any text",
    )
    parser.add_argument("--phase", help="the phase of the responses (default: the only one)")
    parser.add_argument("--participant-column", metavar="COLUMN", help="default: participant")
    parser.add_argument("--response-column", metavar="COLUMN", help="the chosen option or key (default: response)")
    parser.add_argument("--condition-column", metavar="COLUMN", help="needed if the protocol has several conditions")
    parser.add_argument("--seconds-column", metavar="COLUMN", help="the response time in seconds")
    parser.add_argument("--milliseconds-column", metavar="COLUMN", help="the response time in milliseconds")
    parser.add_argument("--recode", action="append", metavar="VALUE=CHOICE", help="translate a response, as in f=same")
    parser.add_argument("--no-response", action="append", metavar="VALUE", help="a response that means a time-out")
    parser.add_argument("--where", action="append", metavar="COLUMN=VALUE", help="keep only these rows")
    parser.add_argument("--size", help="one of the protocol's sizes (default: quick, if it has one)")
    parser.add_argument("--set", action="append", metavar="PATH=VALUE", help="override one value of the protocol")
    parser.add_argument("--no-report", dest="report", action="store_false", help="write the log only")


def _add_run_directory_command(add_command: AddCommand, name: str, description: str) -> ArgumentParser:
    parser = add_command(name, description)
    parser.add_argument("run", help="a run directory")
    return parser


def _add_log_commands(add_command: AddCommand) -> None:
    status = _add_run_directory_command(add_command, "status", "Print each subject's progress.")
    status.add_argument("--watch", action="store_true", help="add learning curves, and refresh until the run ends")

    sql = _add_run_directory_command(add_command, "sql", "Query the log, read-only. With no query, list its views.")
    sql.add_argument("query", nargs="?")
    sql.add_argument("--format", choices=["table", "csv", "json"], help="default: table")

    report = _add_run_directory_command(
        add_command, "report", "Write the report from the log alone, also during a run."
    )
    report.add_argument("--analysis", metavar="FILE", help="further analyses, marked exploratory")

    _add_run_directory_command(add_command, "audit", "Check balance, leaks and time-outs from the log.")

    power = _add_run_directory_command(add_command, "power", "Estimate each prediction's sample size from a pilot run.")
    power.add_argument("--power", type=float, help="the target probability of a supported verdict (default: 0.8)")

    compare = add_command("compare", "Compare several runs of one protocol in one report.")
    compare.add_argument("runs", nargs="+")
    compare.add_argument("--out", help="the output directory")

    export = _add_run_directory_command(add_command, "export", "Write the data as a Psych-DS data set.")
    export.add_argument("--out", required=True, help="the output directory")


def _add_visualisation_commands(add_command: AddCommand) -> None:
    replay = _add_run_directory_command(add_command, "replay", "Render a logged trial with the subject's moves.")
    replay.add_argument("--resolution", type=int, help="default: the subject's resolution")

    dashboard = _add_run_directory_command(
        add_command, "dashboard", "Plot a trained agent's attention in a logged trial's room."
    )
    dashboard.add_argument("--say", dest="instruction", help="replaces the trial's instruction")

    for parser in replay, dashboard:
        parser.add_argument("--subject", type=int, required=True)
        parser.add_argument("--trial", type=int, required=parser is replay, help="its number in the view `trials`")
        parser.add_argument("--out", required=True, help="a .gif for the animation, or a .png")
