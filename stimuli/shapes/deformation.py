"""A graded change of shape, for Landau, Smith and Jones's test of noun generalisation."""

import numpy as np
lazy from trimesh.remesh import subdivide

from wuglab.common.errors import InputError
from wuglab.stimuli.shapes.mesh import Mesh, normalise_mesh

# The deformation between the base and the top at `amount` 1.
TAPER = 0.55
TWIST = np.radians(80)
BEND = np.radians(75)
# Only vertices move, so faces are subdivided to approximate the curved surface.
MAX_SUBDIVIDED_TRIANGLE_COUNT = 1300


def deform_mesh(mesh: Mesh, amount: float) -> Mesh:
    """Taper, twist and bend `mesh` by `amount`, from 0 (unchanged) to 1 (a clearly different shape)."""
    if not 0 <= amount <= 1:
        raise InputError(f"A deformation of {amount} is out of range. Give a number from 0 (unchanged) to 1.")
    if amount == 0:
        return mesh
    vertex_attributes = np.column_stack([mesh.vertices, mesh.brightness])
    faces = mesh.faces.astype(np.int64)
    while 4 * len(faces) <= MAX_SUBDIVIDED_TRIANGLE_COUNT:
        vertex_attributes, faces, *_ = subdivide(vertex_attributes, faces)
    x, y, z, brightness = vertex_attributes.T
    height = max(y.max(), 0.5)
    relative_height = y / height

    cross_section = (
        (x + 1j * z) * (1 - amount * TAPER * relative_height) * np.exp(1j * amount * TWIST * relative_height)
    )
    # The bend's radius must exceed the object's, or the inner surface would intersect itself.
    bend_radius = max(height / BEND, 0.65) / amount
    radius = bend_radius - cross_section.real
    angle = y / bend_radius
    vertices = np.column_stack([bend_radius - radius * np.cos(angle), radius * np.sin(angle), cross_section.imag])
    return normalise_mesh(Mesh(vertices.astype(np.float32), faces.astype(np.uint32), brightness.astype(np.float32)))
