"""Triangle meshes: built in, generated from a seed, or read from a user's file."""

from functools import cache

from wuglab.common.errors import InputError, suggest_name
from wuglab.stimuli.shapes import household, organisms, utensils
from wuglab.stimuli.shapes.deformation import deform_mesh
from wuglab.stimuli.shapes.mesh import Mesh, build_flat_shaded_buffers, normalise_mesh
from wuglab.stimuli.shapes.mesh_loader import read_mesh
from wuglab.stimuli.shapes.novel_objects import generate_novel_mesh

__all__ = [
    "SHAPE_NAMES",
    "Mesh",
    "build_flat_shaded_buffers",
    "deform_mesh",
    "generate_novel_mesh",
    "get_built_in_mesh",
    "read_mesh",
]

_MESH_FACTORIES = household.MESH_FACTORIES | organisms.MESH_FACTORIES | utensils.MESH_FACTORIES
SHAPE_NAMES = tuple(sorted(_MESH_FACTORIES))


@cache
def get_built_in_mesh(name: str) -> Mesh:
    """Return one of Hill et al.'s 40 shapes, or the plain `box` that serves as a landmark."""
    if name not in _MESH_FACTORIES:
        raise InputError(f'There is no built-in shape named "{name}". {suggest_name(name, SHAPE_NAMES)}')
    return normalise_mesh(_MESH_FACTORIES[name]())
