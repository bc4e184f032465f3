"""Descriptions of process exit codes."""

import signal


def describe_exit_code(exit_code: int) -> str:
    """Describe a `subprocess` return code, which is the negated signal number for a process killed by a signal."""
    if -exit_code in signal.Signals:
        return f"was killed by {signal.Signals(-exit_code).name} ({signal.strsignal(-exit_code)})"
    return f"exited with status {exit_code}"
