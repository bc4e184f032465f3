"""Translate `--slurm KEY=VALUE` options into submitit parameters."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any

from pydantic import TypeAdapter, ValidationError

from wuglab.common.errors import InputError

MAX_ARRAY_SIZE = 1000  # Slurm's default MaxArraySize is 1001
DEFAULT_TIMEOUT_MINUTES = 240

# The parameters that `submitit.AutoExecutor` takes without the `slurm_` prefix.
_GENERIC_NAMES = (
    "name",
    "timeout_min",
    "mem_gb",
    "nodes",
    "cpus_per_task",
    "gpus_per_node",
    "tasks_per_node",
    "stderr_to_stdout",
)
_TYPES: dict[str, Any] = {
    **dict.fromkeys(("timeout_min", "nodes", "tasks_per_node", "ntasks_per_node", "cpus_per_task"), int),
    **dict.fromkeys(("gpus_per_node", "array_parallelism", "signal_delay_s"), int),
    **dict.fromkeys(("stderr_to_stdout", "use_srun"), bool),
    **dict.fromkeys(("setup", "teardown", "srun_args"), list[str]),
    "mem_gb": float,
    "additional_parameters": dict[str, Any],
}
_MEMORY_NAMES = {"mem_gb", "mem", "mem_per_cpu", "mem_per_gpu"}
_GPU_NAMES = {"gpus_per_node", "gpus_per_task", "gpus_per_socket", "gpus", "num_gpus"}


@dataclass(frozen=True)
class JobRequirements:
    """What one subject needs."""

    core_count: int
    gpu_count: int
    memory_bytes: int


def parse_time_limit(text: str) -> int:
    """Convert any of sbatch's `--time` formats to minutes, rounded up as Slurm does. 0 means no limit."""
    if text.lower() in ("unlimited", "infinite"):
        return 0
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text)
    if not match:
        raise InputError(f'--slurm slurm_time: expected minutes, HH:MM:SS or D-HH:MM:SS; found "{text}".')
    fields = [int(field) for field in match[2].split(":")]
    unit_seconds = (3600, 60, 1) if match[1] or len(fields) == 3 else (60, 1)
    seconds = 86400 * int(match[1] or 0) + sum(field * unit for field, unit in zip(fields, unit_seconds))
    return ceil(seconds / 60)


def build_parameters(options: Mapping[str, Any], requirements: JobRequirements) -> dict[str, Any]:
    """Return the arguments for `submitit.AutoExecutor.update_parameters`.

    Args:
        options: The user's parameters, whose values may be text.
        requirements: Requested only where `options` does not request the same resource in any of Slurm's ways.
    """
    parameters = {key.removeprefix("slurm_"): _convert_value(key, value) for key, value in options.items()}
    if "time" in parameters:
        # submitit multiplies the limit as a number when it requeues a job.
        parameters["timeout_min"] = parse_time_limit(str(parameters.pop("time")))
    requested = parameters | {
        key.replace("-", "_"): value for key, value in parameters.get("additional_parameters", {}).items()
    }
    for name in "nodes", "tasks_per_node", "ntasks_per_node", "ntasks":
        if str(requested.get(name, 1)) != "1":
            raise InputError(f"--slurm {name}: a subject is one task on one node; found {requested[name]}. Remove it.")
    memory_names = _MEMORY_NAMES & requested.keys()
    if len(memory_names) > 1:
        raise InputError(f"--slurm: {' and '.join(sorted(memory_names))} exclude each other. Give one of them.")

    defaults: dict[str, Any] = {
        "name": "wuglab",
        "timeout_min": DEFAULT_TIMEOUT_MINUTES,
        "array_parallelism": MAX_ARRAY_SIZE,
    }
    if not memory_names:
        defaults["mem_gb"] = 1 + ceil(requirements.memory_bytes / 2**30)
    if requirements.gpu_count and not (_GPU_NAMES & requested.keys() or "gpu" in str(requested.get("gres"))):
        defaults["gpus_per_node"] = requirements.gpu_count
    if "cpus_per_gpu" not in requested:
        defaults["cpus_per_task"] = requested.get("cpus_per_task", requirements.core_count)
        # In Slurm 22.05 and 23.02, srun does not inherit this option from sbatch.
        parameters["srun_args"] = [f"--cpus-per-task={defaults['cpus_per_task']}", *parameters.get("srun_args", ())]
    return {_add_prefix(name, value): value for name, value in (defaults | parameters).items()}


def _add_prefix(name: str, value: Any) -> str:
    is_typed_gpu = name == "gpus_per_node" and isinstance(value, str)  # the generic parameter takes only a count
    return name if (name in _GENERIC_NAMES and not is_typed_gpu) or name.startswith("local_") else f"slurm_{name}"


def _convert_value(key: str, value: Any) -> Any:
    name = key.removeprefix("slurm_").removeprefix("local_")
    if value is None or value == "":
        raise InputError(f"--slurm {key}: the value is empty. Write {key}=VALUE.")
    if name == "exclusive":
        return {"true": True, "false": None}.get(str(value).lower(), value)
    if name == "gpus_per_node" and ":" in str(value):
        return value
    if name == "additional_parameters" and isinstance(value, Mapping):
        return {flag: True if argument == "true" else argument for flag, argument in value.items()}
    try:
        if _TYPES.get(name) == list[str] and isinstance(value, str):
            return shlex.split(value) if name == "srun_args" else [value]
        if name in _TYPES:
            return TypeAdapter(_TYPES[name]).validate_python(value)
    except ValueError as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(f"--slurm {key}: {cause}; found {value!r}.") from error
    if isinstance(value, list | Mapping):
        raise InputError(f"--slurm {key}: expected one value; found {value!r}. Put it in quotes.")
    return value
