"""The device setting that torch subjects have in common."""

from pydantic import Field

from wuglab.subjects.base import Settings


class DeviceSettings(Settings):
    device: str = Field("cpu", pattern=r"^(cpu|cuda(:\d+)?)$")
    """`cpu` or `cuda`."""

    def estimate_memory_bytes(self) -> int:
        """Return the size of the process before any tensor is allocated, including the CUDA libraries if used."""
        return 10**9 if self.device == "cpu" else 3 * 10**9
