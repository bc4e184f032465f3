"""The versions of the software that a subject's trials depend on."""

import platform
from functools import cache
from importlib.metadata import version

_DISTRIBUTIONS = ("wuglab", "numpy", "torch", "pyglet", "pillow", "trimesh")


@cache
def get_library_versions() -> dict[str, str]:
    """Return the versions by name, as at the first call in this process."""
    return {name: version(name) for name in _DISTRIBUTIONS} | {"python": platform.python_version()}
