"""Serving a study to participants in a browser."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from wuglab.api.runs import RunStatus, status
from wuglab.protocols import ProtocolSource
lazy from wuglab.engine.validation.validator import load_and_validate_study
lazy from wuglab.engine.web.server import ServerAddress, serve_study


def serve(
    protocol: ProtocolSource,
    out: str | Path,
    *,
    size: str | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    pilot: bool = False,
    on_ready: Callable[[ServerAddress], None] | None = None,
) -> RunStatus:
    """Serve a study to people until the process is interrupted. It runs an event loop, so it cannot be in a notebook.

    Args:
        protocol: A protocol file, a bundled study's name, or a dict. Its subjects are replaced by `human`.
        out: The run directory. An existing one is resumed.
        size: One of the protocol's sizes.
        seed: Replaces the protocol's seed.
        set: Protocol overrides by dotted path, as with `--set`.
        host: The address to bind.
        port: The port to bind, or 0 for any free one.
        pilot: Write to a separate `pilot-N` directory, so that no slot is taken.
        on_ready: Called with the participants' link once connections are accepted.
    """
    study = load_and_validate_study(protocol, size=size, seed=seed, subjects="human", overrides=dict(set or {}))
    on_ready = on_ready or (lambda _: None)
    return status(serve_study(study, Path(out), host=host, port=port, is_pilot=pilot, on_ready=on_ready))
