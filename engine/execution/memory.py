"""Computes how many subjects fit in this machine's cores and memory."""

from pathlib import Path

import psutil
lazy from joblib import cpu_count

_CGROUP_LIMIT_FILES = {Path("/sys/fs/cgroup"): "memory.max", Path("/sys/fs/cgroup/memory"): "memory.limit_in_bytes"}
_CGROUP_MEMBERSHIP_FILE = Path("/proc/self/cgroup")


def get_available_memory() -> int:
    """Return the bytes that new processes can use, within the limits of a container or a Slurm allocation."""
    lines = _CGROUP_MEMBERSHIP_FILE.read_text().splitlines() if _CGROUP_MEMBERSHIP_FILE.is_file() else []
    groups = [Path(line.split(":", 2)[2].lstrip("/")) for line in lines]
    ancestors = {Path(), *groups, *(parent for group in groups for parent in group.parents)}
    paths = [root / group / name for root, name in _CGROUP_LIMIT_FILES.items() for group in ancestors]
    limits = [path.read_text().strip() for path in paths if path.is_file()]
    return min([psutil.virtual_memory().available, *(int(limit) for limit in limits if limit.isdigit())])


def get_default_job_count(core_count: int, memory_bytes: int) -> int:
    """Return how many subjects fit at once, and at least 1, if each needs `core_count` cores and `memory_bytes`."""
    return max(1, min(cpu_count() // core_count, get_available_memory() // memory_bytes))
