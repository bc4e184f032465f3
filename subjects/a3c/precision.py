"""Chooses the floating-point precision that is fastest on this processor, without importing torch."""

from pathlib import Path
from typing import Literal

_CPU_INFO_PATH = Path("/proc/cpuinfo")
_BF16_FLAGS = frozenset({"avx512_bf16", "amx_bf16"})


def detect_cpu_precision() -> Literal["fp32", "bf16"]:
    """Return `bf16` if Linux reports x86 bf16 instructions. Emulated bf16 is several times slower than fp32."""
    if _CPU_INFO_PATH.exists() and _BF16_FLAGS.intersection(_CPU_INFO_PATH.read_text(encoding="utf-8").split()):
        return "bf16"
    return "fp32"
