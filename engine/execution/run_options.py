"""The options of a run that are not part of its protocol."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from wuglab.common.errors import InputError

DEFAULT_CHECKPOINT_INTERVAL = 20_000  # steps
DEFAULT_STALL_TIMEOUT = 600  # seconds


class Backend(StrEnum):
    """Where subjects run: the values of `--on`."""

    LOCAL = "here"
    SLURM = "slurm"
    SUBMITIT_LOCAL = "submitit"


def parse_backend(name: str) -> Backend:
    if name not in Backend:
        raise InputError(f'--on: "{name}" is not allowed. Choose from: {", ".join(Backend)}.')
    return Backend(name)


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """Creating it raises InputError for an invalid value, which the message names by its flag."""

    backend: Backend
    slurm_options: Mapping[str, Any]
    max_jobs: int | None
    """None means as many as fit on this machine, or the whole cohort on Slurm."""
    stall_timeout: float
    save_every: int
    participant: int | None
    is_pilot: bool

    def __post_init__(self) -> None:
        if self.slurm_options and self.backend is Backend.LOCAL:
            raise InputError("--slurm has no effect on subjects that run on this machine. Add --on slurm.")
        values = {"--jobs": self.max_jobs, "--patience": self.stall_timeout, "--save-every": self.save_every}
        for flag, value in values.items():
            if value is not None and not value > 0:
                raise InputError(f"{flag}: expected a number above 0; found {value}.")
