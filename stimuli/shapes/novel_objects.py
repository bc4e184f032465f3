"""Procedural novel objects, as in word-learning studies: a body with random limbs and a crest."""

from functools import lru_cache

import numpy as np

from wuglab.stimuli.shapes.mesh import Mesh, merge_meshes, normalise_mesh
from wuglab.stimuli.shapes.primitives import (
    compute_arc_points,
    create_cuboid,
    create_sphere,
    create_torus,
    create_tube,
    revolve_profile,
)

# At most 70 triangles in the body, 32 in each of four limbs and 32 in the crest.
_MAX_LIMB_COUNT = 4


def _generate_part(rng: np.random.Generator) -> Mesh:
    """Generate a random part that extends along +y from the origin."""
    length = rng.uniform(0.35, 0.6)
    radius = rng.uniform(0.09, 0.16)
    match rng.integers(7):
        case 0:  # spike
            return revolve_profile([(0, 0), (1.3 * radius, 0.1), (0, 1.2 * length)], 5)
        case 1:  # knob
            return merge_meshes(
                create_tube([(0, 0), (0, length)], 0.055, 3), create_sphere(1.2 * radius, 6, 3).translate(y=length)
            )
        case 2:  # paddle
            return create_cuboid(2.6 * radius, length, 0.11).translate(y=length / 2)
        case 3:  # hook
            return create_tube(
                compute_arc_points(-0.6 * length, 0, 0.6 * length, 0, 150, 4),
                [radius, radius, 0.8 * radius, 0.6 * radius, 0],
                4,
            ).scale(y=1.6)
        case 4:  # loop
            return create_torus(0.45 * length, 0.08, 5, 3).translate(y=0.55 * length)
        case 5:  # funnel
            return revolve_profile([(0.04, 0), (0.06, 0.55 * length), (1.6 * radius, length), (0, length)], 6)
        case _:  # crutch
            return merge_meshes(
                create_tube([(0, 0), (0, length)], 0.07, 4), create_cuboid(3.5 * radius, 0.13, 0.15).translate(y=length)
            )


@lru_cache(maxsize=1024)
def generate_novel_mesh(seed: int, index: int) -> Mesh:
    """Generate the normalised mesh that (`seed`, `index`) determines."""
    rng = np.random.default_rng([seed, index])
    height = rng.uniform(0.4, 0.9)
    levels = np.linspace(0, height, rng.integers(2, 6))
    radii = rng.permutation(np.linspace(rng.uniform(0.07, 0.16), rng.uniform(0.24, 0.4), len(levels)))
    body = revolve_profile([(0, 0), *zip(radii, levels), (0, height)], int(rng.integers(3, 8)))

    level = rng.uniform(0.15, 0.85) * height
    limb = _generate_part(rng).rotate("y", int(rng.choice([0, 90, 180]))).rotate("z", -rng.uniform(45, 135))
    limbs = limb.translate(0.4 * float(np.interp(level, levels, radii)), level).repeat_radially(
        int(rng.integers(2, _MAX_LIMB_COUNT + 1))
    )
    crest = _generate_part(rng).rotate("z", rng.uniform(-35, 35)).translate(y=height - 0.06)
    return normalise_mesh(merge_meshes(body, limbs, crest).rotate("z", int(rng.choice([0, 0, 25, 180]))))
