"""Checks that a study can be served, opens its run directory, and runs the HTTP server."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import uvicorn

from wuglab.common.errors import InputError
from wuglab.db.reader import LOG_FILE_NAME, get_metadata, open_database
from wuglab.db.writer import LogWriter
from wuglab.engine.execution.participants import find_pilot_directory
from wuglab.engine.execution.replacements import REPLACEMENT_OFFSET, SERVED_KEY
from wuglab.engine.execution.run_directory import initialise_run_directory
from wuglab.engine.execution.run_lock import lock_run_directory
from wuglab.engine.validation.links import get_yoke_source_conditions
from wuglab.engine.validation.validator import ValidatedStudy
from wuglab.engine.web.application import create_application
from wuglab.engine.web.cohort import Cohort
from wuglab.protocols.loading.document import ErrorCollector
from wuglab.stimuli.rendering.gl_context import get_hidden_window

_MAX_PORT = 65_535
_SHUTDOWN_TIMEOUT_SECONDS = 5
_SYNCHRONISE_INTERVAL_SECONDS = 0.5

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ServerAddress:
    url: str
    """The participants' link, with an example identifier."""
    run_directory: Path
    """The directory that is written. A pilot's is inside the requested one."""


def serve_study(
    validated_study: ValidatedStudy,
    run_directory: Path,
    *,
    host: str,
    port: int,
    is_pilot: bool,
    on_ready: Callable[[ServerAddress], None],
) -> Path:
    """Serve a study until SIGINT, and return the directory that was written.

    Args:
        validated_study: A study whose subjects are people.
        run_directory: A new directory, or one in which the same study has been served.
        host: The address to bind.
        port: The port to bind, or 0 for any free one.
        is_pilot: Write to a new `pilot-N` inside `run_directory`.
        on_ready: Called once connections are accepted.
    """
    _validate_browser_support(validated_study)
    get_hidden_window()  # without OpenGL, fail before a participant arrives
    if is_pilot:
        run_directory = find_pilot_directory(run_directory)
    with _bind_socket(host, port) as listener, open_cohort(validated_study, run_directory) as cohort:
        config = uvicorn.Config(
            create_application(cohort),
            lifespan="off",
            ws="none",
            access_log=False,  # it would hold addresses and identifiers
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        url = _build_url(host, listener.getsockname()[1], cohort.settings.id_parameter)
        with suppress(KeyboardInterrupt):
            on_ready(ServerAddress(url, run_directory))
            asyncio.run(_run_server(uvicorn.Server(config), listener, cohort))
        cohort.drain_spool()
    return run_directory


async def _run_server(server: uvicorn.Server, listener: socket.socket, cohort: Cohort) -> None:
    task = asyncio.create_task(_synchronise_periodically(cohort))
    try:
        await server.serve([listener])
    finally:
        task.cancel()  # `asyncio.run` waits for a transaction that is in progress in another thread


async def _synchronise_periodically(cohort: Cohort) -> None:
    previous_message = ""
    while True:
        try:
            await cohort.synchronise_log()
            previous_message = ""
        except Exception as error:  # participants continue whatever the cause, since their responses are spooled
            if str(error) != previous_message:
                _logger.error("The log cannot be updated, and responses stay in the spool until it can: %s", error)
            previous_message = str(error)
        await asyncio.sleep(_SYNCHRONISE_INTERVAL_SECONDS)


@contextmanager
def open_cohort(validated_study: ValidatedStudy, run_directory: Path) -> Iterator[Cohort]:
    """Create or recover the run in `run_directory`, and hold its lock."""
    with lock_run_directory(run_directory):
        if (run_directory / LOG_FILE_NAME).exists():
            with open_database(run_directory) as log:
                has_data = log.execute("SELECT 1 FROM subject_log WHERE segments").fetchone()
                if has_data and not get_metadata(log, SERVED_KEY):
                    raise InputError(f"{run_directory} holds subjects of `wuglab run`. Choose another --out.")
        initialise_run_directory(validated_study, validated_study.assignments, run_directory)
        LogWriter(run_directory).upsert_rows({"study": [[{"key": SERVED_KEY, "value": True}]]})
        yield Cohort(validated_study.resources, run_directory)


def _validate_browser_support(validated_study: ValidatedStudy) -> None:
    study = validated_study.resources.study
    messages: dict[tuple[str, ...], str] = {}
    if not study.protocol.browser.consent.strip():
        messages["browser", "consent"] = "serve needs a consent form. Add its text, as in browser: {consent: ...}."
    if max(assignment.subject for assignment in validated_study.assignments) > REPLACEMENT_OFFSET:
        messages["subjects", "per_condition"] = f"serve takes {REPLACEMENT_OFFSET:,} participants at most. Lower it."
    for condition in study.conditions:
        if condition.subjects.enrol:
            messages["subjects", "enrol"] = "a participant cannot start from an earlier run's subject. Remove enrol."
        if get_yoke_source_conditions(condition):
            messages["phases",] = (
                "participants in a browser take part at the same time, so one cannot be yoked to another. "
                "Serve the source condition first, and name its directory in yoke.run."
            )
    errors = ErrorCollector()
    for path, message in messages.items():
        errors.add_error(study.document.create_error(path, message))
    errors.raise_if_any()


def _bind_socket(host: str, port: int) -> socket.socket:
    if not 0 <= port <= _MAX_PORT:
        raise InputError(f"--port: expected a number from 0 to {_MAX_PORT}; found {port}.")
    if not host:  # the operating system would bind every interface
        raise InputError("--host: the address is empty. Give one, such as 127.0.0.1.")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(f"--host {host} --port {port}: {cause}. Choose another address or port.") from error
    # Connections inherit this. Without it, a reply's body may wait 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _build_url(host: str, port: int, id_parameter: str) -> str:
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    query = f"?{urlencode({id_parameter: 'IDENTIFIER'})}" if id_parameter else ""
    return f"http://{authority}/{query}"
