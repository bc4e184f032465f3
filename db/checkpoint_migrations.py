"""Checkpoint versions, and the migration of older checkpoints as they are read. Stored files are never rewritten."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from wuglab.db.reader import LogError

CHECKPOINT_VERSION = 2

Checkpoint = dict[str, Any]
"""The `state` part of a segment file: `version`, `number` and `state`, which holds `ledger` and `course`."""


class NewerCheckpointError(LogError):
    """The checkpoint is intact, and was written by a later wuglab."""


def _migrate_version_1(checkpoint: Checkpoint) -> None:
    """Version 1 has no `version` key. A key that version 2 adds to `state` gets its version-1 value here."""
    checkpoint["version"] = 2


_MIGRATIONS: dict[int, Callable[[Checkpoint], None]] = {1: _migrate_version_1}


def migrate_checkpoint(checkpoint: Checkpoint, path: Path) -> Checkpoint:
    """Migrate `checkpoint` in place to CHECKPOINT_VERSION and return it. `path` is for the error message."""
    while (version := checkpoint.get("version", 1)) != CHECKPOINT_VERSION:
        if version not in _MIGRATIONS:
            raise NewerCheckpointError(
                f"{path}: checkpoint version {version}, and this wuglab reads up to {CHECKPOINT_VERSION}. "
                "Upgrade wuglab."
            )
        _MIGRATIONS[version](checkpoint)
    return checkpoint
