"""Animals, plants and fruit."""

from collections.abc import Callable

from wuglab.stimuli.shapes.mesh import Mesh, merge_meshes
from wuglab.stimuli.shapes.primitives import (
    DARK_BRIGHTNESS,
    DIM_BRIGHTNESS,
    compute_arc_points,
    create_cuboid,
    create_decal,
    create_sphere,
    create_tube,
    revolve_profile,
)


def _create_legs(x: float, z: float, height: float, radius: float, brightness: tuple[float, ...]) -> Mesh:
    path = [(0, height * index / len(brightness)) for index in range(len(brightness) + 1)]
    leg = create_tube(path, radius, 4, brightness)
    return merge_meshes(*(leg.translate(leg_x, 0, leg_z) for leg_x in (-x, x) for leg_z in (-z, z)))


def create_cow() -> Mesh:
    spots = merge_meshes(
        create_decal(0.24, 0.22, 6).translate(-0.17, 0.54, 0.222),
        create_decal(0.15, 0.16, 5).translate(0.12, 0.46, 0.222),
    )
    return merge_meshes(
        create_cuboid(0.72, 0.38, 0.42).translate(y=0.5),
        spots.repeat_radially(2),
        _create_legs(0.28, 0.14, 0.32, 0.085, (1,)),
        create_cuboid(0.26, 0.26, 0.27).translate(0.44, 0.69),
        create_cuboid(0.12, 0.15, 0.23).translate(0.61, 0.63).with_brightness(DIM_BRIGHTNESS),
        create_tube(
            [(0, 0.99, -0.22), (0, 0.83, -0.2), (0, 0.8, 0), (0, 0.83, 0.2), (0, 0.99, 0.22)],
            [0, 0.05, 0.05, 0.05, 0],
            4,
        ).translate(0.43),
        create_cuboid(0.06, 0.08, 0.5).translate(0.38, 0.72).with_brightness(DARK_BRIGHTNESS),
        revolve_profile([(0, 0.19), (0.1, 0.23), (0.12, 0.32)], 5, DIM_BRIGHTNESS).translate(-0.1),
        create_tube([(-0.35, 0.66), (-0.44, 0.56), (-0.45, 0.28)], [0.03, 0.035, 0.05], 3, DARK_BRIGHTNESS),
    )


def create_zebra() -> Mesh:
    spine = [(x, 0.52) for x in (-0.42, -0.36, -0.24, -0.16, -0.04, 0.04, 0.16, 0.23, 0.31)]
    neck = [(0.15, 0.56), (0.22, 0.72), (0.25, 0.79), (0.29, 0.9), (0.32, 0.97)]
    return merge_meshes(
        create_tube(
            spine,
            [0, 0.15, *[0.17] * 5, 0.16, 0],
            6,
            [1, 1, DARK_BRIGHTNESS, 1, DARK_BRIGHTNESS, 1, DARK_BRIGHTNESS, 1],
        ),
        _create_legs(0.23, 0.09, 0.46, 0.062, (1, DARK_BRIGHTNESS, 1)).translate(-0.06),
        create_tube(neck, [0.14, 0.115, 0.11, 0.1, 0.08], 5, [1, DARK_BRIGHTNESS, 1, DARK_BRIGHTNESS]),
        create_tube(
            [(0.21, 1.0), (0.3, 0.95), (0.47, 0.84), (0.55, 0.78), (0.56, 0.77)],
            [0, 0.115, 0.085, 0.07, 0],
            5,
            [1, 1, DARK_BRIGHTNESS, DARK_BRIGHTNESS],
        ),
        *(create_tube([(0.28, 1.0, z), (0.26, 1.15, 1.5 * z)], [0.05, 0], 3) for z in (-0.06, 0.06)),
        create_tube([(-0.37, 0.6), (-0.48, 0.5), (-0.5, 0.26)], [0.03, 0.045, 0], 3, DARK_BRIGHTNESS),
    )


def create_pig() -> Mesh:
    spine = [(x, 0.38) for x in (-0.46, -0.37, -0.16, 0.12, 0.31, 0.42, 0.55, 0.551)]
    return merge_meshes(
        create_tube(spine, [0, 0.21, 0.3, 0.3, 0.23, 0.11, 0.115, 0], 8, [1, 1, 1, 1, 1, 1, DARK_BRIGHTNESS]),
        _create_legs(0.21, 0.14, 0.24, 0.085, (DIM_BRIGHTNESS,)).translate(-0.03),
        *(create_tube([(0.24, 0.52, z), (0.35, 0.78, 1.7 * z)], [0.12, 0], 4, DIM_BRIGHTNESS) for z in (-0.12, 0.12)),
        *(create_sphere(0.04, 4, 2, DARK_BRIGHTNESS).translate(0.36, 0.48, z) for z in (-0.13, 0.13)),
        create_tube(compute_arc_points(-0.46, 0.54, 0.08, 300, 30, 4), 0.03, 3),
    )


def create_apple() -> Mesh:
    profile = [(0, 0.03), (0.17, 0), (0.33, 0.17), (0.41, 0.43), (0.37, 0.64), (0.21, 0.74), (0, 0.65)]
    return merge_meshes(
        revolve_profile(profile, 10),
        create_tube([(0, 0.64), (-0.01, 0.85), (-0.07, 1.0)], 0.04, 4, DARK_BRIGHTNESS),
        create_tube([(0, 0.8), (0.17, 0.91), (0.38, 0.96)], [0, 0.1, 0], 4, DIM_BRIGHTNESS),
    )


def create_tomato() -> Mesh:
    profile = [(0, 0), (0.32, 0.03), (0.52, 0.19), (0.54, 0.38), (0.4, 0.56), (0.2, 0.61), (0, 0.57)]
    sepal = create_tube([(0, 0.6), (0.2, 0.65), (0.47, 0.54)], [0, 0.085, 0], 3, DARK_BRIGHTNESS)
    return merge_meshes(
        revolve_profile(profile, 10),
        sepal.repeat_radially(5),
        create_tube([(0, 0.58), (0.01, 0.76)], 0.045, 4, DARK_BRIGHTNESS),
    )


def create_banana() -> Mesh:
    radii = [0, 0.06, 0.125, 0.15, 0.155, 0.15, 0.125, 0.055, 0.055]
    return create_tube(
        compute_arc_points(0, 0, 0.52, 285, 125, 8), radii, 6, [DARK_BRIGHTNESS, 1, 1, 1, 1, 1, 1, DARK_BRIGHTNESS]
    )


def create_cherries() -> Mesh:
    fruit = create_sphere(0.24, 8, 5)
    stalk = create_tube([(0.28, 0.4), (0.2, 0.72), (0, 0.97)], 0.04, 3, DIM_BRIGHTNESS)
    return merge_meshes(
        merge_meshes(fruit.translate(0.29, 0.24), stalk).repeat_radially(2),
        create_tube([(0, 0.95, 0), (0.06, 0.95, 0.18), (0.14, 0.85, 0.4)], [0, 0.09, 0], 4, DIM_BRIGHTNESS),
    )


def create_flower() -> Mesh:
    petal = create_tube([(0.03, 0), (0.25, 0.05), (0.4, 0.13)], [0, 0.135, 0], 4)
    head = merge_meshes(petal.repeat_radially(6), create_sphere(0.13, 6, 3, DARK_BRIGHTNESS).translate(y=0.07))
    leaf = create_tube([(0, 0.05), (0.17, 0.2), (0.33, 0.3)], [0, 0.08, 0], 4, DIM_BRIGHTNESS)
    return merge_meshes(
        head.rotate("x", 55).translate(0, 0.76, 0.04),
        create_tube([(0, 0, 0), (0, 0.5, -0.05), (0, 0.78, 0.03)], 0.045, 4, DIM_BRIGHTNESS),
        leaf.repeat_radially(3),
    )


def create_plant() -> Mesh:
    pot = revolve_profile(
        [(0, 0), (0.17, 0), (0.25, 0.34), (0, 0.32)], 7, [DIM_BRIGHTNESS, DIM_BRIGHTNESS, DARK_BRIGHTNESS]
    )
    leaf = create_tube([(0.03, 0.3), (0.15, 0.58), (0.33, 0.74), (0.53, 0.68)], [0.03, 0.085, 0.08, 0], 4)
    return merge_meshes(pot, leaf.repeat_radially(5), create_tube([(0, 0.3), (0, 0.72), (0, 1.02)], [0.03, 0.09, 0], 4))


def create_tree() -> Mesh:
    tiers = [(0, 0.22), (0.48, 0.22), (0.19, 0.48), (0.37, 0.48), (0.12, 0.72), (0.25, 0.72), (0, 1.04)]
    return merge_meshes(revolve_profile(tiers, 8), revolve_profile([(0.12, 0), (0.09, 0.23)], 6, DARK_BRIGHTNESS))


MESH_FACTORIES: dict[str, Callable[[], Mesh]] = {
    "cow": create_cow,
    "zebra": create_zebra,
    "pig": create_pig,
    "apple": create_apple,
    "tomato": create_tomato,
    "banana": create_banana,
    "cherries": create_cherries,
    "flower": create_flower,
    "plant": create_plant,
    "tree": create_tree,
}
