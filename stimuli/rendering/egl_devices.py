"""Which EGL device to render on. EGL lists every GPU of a node, whichever of them a scheduler has allocated."""

import os
from collections.abc import Mapping, Sequence
from ctypes import CDLL, CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_ssize_t, c_uint, c_void_p
from ctypes.util import find_library
from dataclasses import dataclass
from typing import Any

_EGL_EXTENSIONS = 0x3055
_EGL_CUDA_DEVICE_NV = 0x323A
_MAX_DEVICE_COUNT = 256


@dataclass(frozen=True)
class EglDevice:
    cuda_index: int | None
    """The index among the devices of CUDA_VISIBLE_DEVICES, or None if CUDA cannot use this device."""
    is_software: bool


def choose_device_index(devices: Sequence[EglDevice], environment: Mapping[str, str]) -> int:
    """Return the index of the first visible CUDA device or, in a Slurm job with no GPU, of the software renderer."""
    if "SLURM_JOB_ID" in environment and environment.get("CUDA_VISIBLE_DEVICES", "") in ("", "NoDevFiles"):
        return next((index for index, device in enumerate(devices) if device.is_software), 0)
    return next((index for index, device in enumerate(devices) if device.cuda_index == 0), 0)


def get_device_index() -> int:
    """Return the value for pyglet's `headless_device` option in this process."""
    if not os.environ.keys() & {"SLURM_JOB_ID", "CUDA_VISIBLE_DEVICES"}:
        return 0
    return choose_device_index(query_devices(), os.environ)


def query_devices() -> list[EglDevice]:
    """Return EGL's devices, in the order that pyglet's `headless_device` indexes."""
    get_address = CDLL(find_library("EGL")).eglGetProcAddress
    get_address.argtypes = [c_char_p]
    get_address.restype = c_void_p

    def load_function(name: str, *signature: Any) -> Any:
        address = get_address(name.encode())
        return address and CFUNCTYPE(*signature)(address)

    query_handles = load_function("eglQueryDevicesEXT", c_uint, c_int, POINTER(c_void_p), POINTER(c_int))
    query_string = load_function("eglQueryDeviceStringEXT", c_char_p, c_void_p, c_int)
    query_attribute = load_function("eglQueryDeviceAttribEXT", c_uint, c_void_p, c_int, POINTER(c_ssize_t))
    if not (query_handles and query_string and query_attribute):
        return []
    handles = (c_void_p * _MAX_DEVICE_COUNT)()
    device_count = c_int()
    query_handles(_MAX_DEVICE_COUNT, handles, byref(device_count))
    devices = []
    for handle in handles[: device_count.value]:
        extensions = (query_string(handle, _EGL_EXTENSIONS) or b"").split()
        index = c_ssize_t()
        has_index = b"EGL_NV_device_cuda" in extensions and query_attribute(handle, _EGL_CUDA_DEVICE_NV, byref(index))
        devices.append(EglDevice(index.value if has_index else None, b"EGL_MESA_device_software" in extensions))
    return devices
