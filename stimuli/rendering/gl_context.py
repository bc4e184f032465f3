"""The OpenGL context: one for each process, created on first use."""

import os
import sys
from contextlib import suppress
from ctypes.util import find_library
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import pyglet

from wuglab.common.errors import InputError
from wuglab.stimuli.rendering.egl_devices import get_device_index

_MISSING_OPENGL_MESSAGE = (
    "OpenGL 3.3 is not available. On Debian or Ubuntu, run: "
    "sudo apt-get install libegl1 libgl1 libgl1-mesa-dri libglu1-mesa libegl-mesa0"
)

# Each process is given one core, and Mesa's software renderer is faster without threads of its own.
os.environ.setdefault("LP_NUM_THREADS", "0")
pyglet.options.debug_gl = False
pyglet.options.shadow_window = False
pyglet.options.headless = sys.platform == "linux" and find_library("EGL") is not None


class OpenGLUnavailableError(InputError):
    """No OpenGL context can be created."""


def _preload_triton() -> None:
    """Import triton, if it is installed, before an OpenGL driver is loaded.

    Mesa loads its LLVM with RTLD_GLOBAL. A later import of triton, as by `torch._dynamo`, timm or Stable-Baselines3,
    would bind to those symbols in place of its own LLVM's and crash with SIGSEGV.
    """
    if find_spec("triton") is not None:
        with suppress(ImportError):  # a triton that cannot be imported cannot crash later either
            import_module("triton")


def use_display() -> None:
    """Use the display server, which a visible window requires. Call this before the first rendering."""
    _preload_triton()
    pyglet.options.headless = False


@cache
def get_hidden_window() -> Any:
    """Return the invisible pyglet window that owns the context."""
    _preload_triton()
    if pyglet.options.headless and not pyglet.options.headless_device:  # PYGLET_HEADLESS_DEVICE takes precedence
        pyglet.options.headless_device = get_device_index()
    try:
        return pyglet.window.Window(1, 1, visible=False)
    except Exception as error:  # pyglet has a different error for each platform and missing library
        raise OpenGLUnavailableError(f"{_MISSING_OPENGL_MESSAGE} ({error})") from error
