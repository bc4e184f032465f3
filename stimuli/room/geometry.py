"""The mesh that is drawn for each shape of a catalogue. Nothing here loads OpenGL."""

import numpy as np

from wuglab.stimuli import shapes
from wuglab.stimuli.catalogue import Catalogue
from wuglab.stimuli.room.scene import RENDERING_VERSION
from wuglab.stimuli.shapes.mesh_loader import read_format_1_mesh


def create_mesh(
    vertices: list[tuple[float, float, float]], faces: list[list[int]], brightness: list[float]
) -> shapes.Mesh:
    return shapes.Mesh(np.array(vertices, np.float32), np.array(faces, np.uint32), np.array(brightness, np.float32))


def create_card_mesh() -> shapes.Mesh:
    """Create a double-sided unit square in the plane z = 0."""
    corners = [(-0.5, 0, 0), (0.5, 0, 0), (0.5, 1, 0), (-0.5, 1, 0)]
    return create_mesh([*corners], [[0, 1, 2], [0, 2, 3], [3, 2, 1], [3, 1, 0]], [1, 1, 1, 1])


def load_mesh(catalogue: Catalogue, code: int, morph: int, rendering: int = RENDERING_VERSION) -> shapes.Mesh:
    """Return the mesh of the shape with this `code`, deformed by `morph` hundredths, in version `rendering`."""
    name = catalogue.labels["shape"][code]
    if name in catalogue.cards:
        return create_card_mesh()
    if name in catalogue.meshes and rendering == 1:
        mesh = read_format_1_mesh(catalogue.meshes[name])
    elif name in catalogue.meshes:
        mesh = shapes.read_mesh(catalogue.meshes[name], catalogue.up_axes.get(name, "y"))
    elif name in catalogue.novel_indices:
        mesh = shapes.generate_novel_mesh(catalogue.novel_seed, catalogue.novel_indices[name])
    else:
        mesh = shapes.get_built_in_mesh(name)
    return shapes.deform_mesh(mesh, morph / 100) if morph else mesh
