"""The `wuglab` command: `arguments` parses, `commands` calls the API, and `output` and `progress` print."""

import errno
import io
import os
import signal
import sys
from types import FrameType
from typing import Any

from wuglab.cli.arguments import create_parser
lazy from wuglab.api import InputError, LogError, parse_assignment
lazy from wuglab.cli.commands import COMMAND_HANDLERS, parse_slurm_options

__all__ = ["main"]


def main(arguments: list[str] | None = None) -> int:
    """Run a command. Return 0 for success, 2 for an input error, and 1 for a run that failed or was stopped."""
    # A stream is None if its file descriptor was closed at start-up.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = vars(create_parser().parse_args(arguments))
    name = options.pop("command")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        signal.signal(signal.SIGHUP, _handle_hangup)
    resume_hint = " Completed work is saved, and the same command resumes the run." if name == "run" else ""
    try:
        return _run_command(name, options)
    except BrokenPipeError:  # as with `| head`
        _discard_output()
        return int(name == "run")
    except KeyboardInterrupt:
        _print_error(f"Stopped.{resume_hint}")
        return 1
    except OSError as error:
        if error.errno in (None, errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            _print_error(f"Cannot write: {error}. Free some space.{resume_hint}")
            return 1
        _print_error(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}.{resume_hint}")
        return 2 if error.filename else 1


def _run_command(name: str, options: dict[str, Any]) -> int:
    try:
        if "set" in options:
            options["set"] = dict(map(parse_assignment, options["set"]))
        if "slurm" in options:
            options["slurm"] = parse_slurm_options(options["slurm"])
        status = COMMAND_HANDLERS[name](**options)
    except (InputError, LogError) as error:
        _print_error(str(error))
        return 2
    sys.stdout.flush()
    return status or 0


def _handle_hangup(signal_number: int, frame: FrameType | None) -> None:
    """Stop as for SIGINT. The terminal and the shell may each send SIGHUP, and the second must not abort clean-up."""
    signal.signal(signal_number, lambda *_: None)
    raise KeyboardInterrupt


def _print_error(message: str) -> None:
    try:
        print(message, file=sys.stderr, flush=True)
    except OSError:  # the pipe or terminal has closed
        _discard_output()


def _discard_output() -> None:
    """Redirect both streams to the null device, so that flushing them at exit cannot change the exit status."""
    for stream in sys.stdout, sys.stderr:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
