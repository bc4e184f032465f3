"""Furniture, containers, clothes and toys."""

from collections.abc import Callable

from wuglab.stimuli.shapes.mesh import Mesh, merge_meshes
from wuglab.stimuli.shapes.primitives import (
    DARK_BRIGHTNESS,
    DIM_BRIGHTNESS,
    compute_arc_points,
    create_cuboid,
    create_cylinder,
    create_decal,
    create_sphere,
    create_tube,
    extrude_polygon,
    revolve_profile,
)


def create_chair() -> Mesh:
    return merge_meshes(
        create_cuboid(0.56, 0.09, 0.56).translate(y=0.44),
        *(create_cuboid(0.09, 0.4, 0.09).translate(x, 0.2, z) for x in (-0.23, 0.23) for z in (-0.23, 0.23)),
        *(create_cuboid(0.09, 0.24, 0.09).translate(x, 0.6, -0.23) for x in (-0.23, 0.23)),
        create_cuboid(0.56, 0.3, 0.1).translate(0, 0.85, -0.23),
    )


def create_suitcase() -> Mesh:
    return merge_meshes(
        create_cuboid(0.98, 0.62, 0.3).translate(y=0.31),
        *(create_cuboid(0.09, 0.65, 0.33).translate(x, 0.31).with_brightness(DARK_BRIGHTNESS) for x in (-0.3, 0.3)),
        create_tube([(0.17, 0.6), (0.15, 0.79), (-0.15, 0.79), (-0.17, 0.6)], 0.055, 4),
    )


def create_tv() -> Mesh:
    aerial = create_tube([(0, 0.68), (0.27, 1.0)], 0.03, 3)
    return merge_meshes(
        create_cuboid(0.84, 0.6, 0.44).translate(y=0.4),
        create_decal(0.58, 0.46).translate(-0.06, 0.4, 0.232),
        *(create_decal(0.08, 0.08, 6).translate(0.33, y, 0.232) for y in (0.4, 0.54)),
        create_cuboid(0.5, 0.36, 0.16).translate(0, 0.38, -0.3),
        *(create_cuboid(0.09, 0.1, 0.36).translate(x, 0.05).with_brightness(DIM_BRIGHTNESS) for x in (-0.3, 0.3)),
        aerial.repeat_radially(2),
    )


def create_fridge() -> Mesh:
    return merge_meshes(
        create_cuboid(0.54, 0.62, 0.5).translate(y=0.35),
        create_cuboid(0.54, 0.3, 0.5).translate(y=0.85),
        create_cuboid(0.5, 0.8, 0.46).translate(y=0.4).with_brightness(DARK_BRIGHTNESS),
        *(
            create_cuboid(0.05, height, 0.07).translate(-0.18, y, 0.28).with_brightness(DARK_BRIGHTNESS)
            for y, height in ((0.48, 0.24), (0.82, 0.14))
        ),
    )


def create_ladder() -> Mesh:
    side = merge_meshes(
        *(create_cuboid(0.075, 1.04, 0.075).translate(x, -0.52) for x in (-0.23, 0.23)),
        *(create_tube([(-0.23, y), (0.23, y)], 0.048, 4) for y in (-0.3, -0.56, -0.82)),
    )
    return merge_meshes(side.rotate("x", -18).repeat_radially(2), create_cuboid(0.56, 0.06, 0.18))


def create_cassette() -> Mesh:
    face = merge_meshes(
        create_decal(0.72, 0.26).translate(0, 0.38, 0.102),
        *(create_decal(0.17, 0.17, 6, 1).translate(x, 0.38, 0.114) for x in (-0.21, 0.21)),
        create_decal(0.56, 0.11, brightness=DIM_BRIGHTNESS).translate(0, 0.065, 0.102),
    )
    return merge_meshes(create_cuboid(1.0, 0.64, 0.18).translate(y=0.32), face.repeat_radially(2)).scale(z=1.3)


def create_car() -> Mesh:
    body = [(-0.52, 0.1), (0.52, 0.1), (0.52, 0.27), (0.25, 0.34), (-0.52, 0.34)]
    cabin = [(-0.42, 0.33), (0.25, 0.33), (0.1, 0.54), (-0.33, 0.54)]
    wheel = create_cylinder(0.135, 0.1, 7).rotate("x", 90).with_brightness(DARK_BRIGHTNESS)
    return merge_meshes(
        extrude_polygon(body, 0.46),
        extrude_polygon(cabin, 0.4).with_brightness(DARK_BRIGHTNESS),
        create_cuboid(0.47, 0.05, 0.43).translate(-0.115, 0.56),
        create_cuboid(0.06, 0.22, 0.425).translate(-0.11, 0.44),
        *(wheel.translate(x, 0.13, z) for x in (-0.3, 0.3) for z in (-0.21, 0.21)),
    )


def create_ball() -> Mesh:
    return create_sphere(0.5, 12, 8)


def create_balloon() -> Mesh:
    profile = [(0, 0.3), (0.07, 0.3), (0.025, 0.36), (0.18, 0.49), (0.29, 0.7), (0.26, 0.87), (0.14, 0.98), (0, 1)]
    return merge_meshes(
        revolve_profile(profile, 10),
        create_tube([(0.03, 0), (-0.05, 0.1), (0.04, 0.2), (0, 0.31)], 0.025, 3, DIM_BRIGHTNESS),
    )


def create_cake() -> Mesh:
    tiers = [(0, 0), (0.52, 0), (0.52, 0.13), (0.52, 0.2), (0.52, 0.33), (0.35, 0.33), (0.35, 0.58), (0, 0.58)]
    candle = revolve_profile([(0.04, 0.58), (0.04, 0.78), (0.06, 0.83), (0, 0.95)], 4, [DIM_BRIGHTNESS, 1, 1])
    return merge_meshes(
        revolve_profile(tiers, 10, [1, 1, DARK_BRIGHTNESS, 1, DIM_BRIGHTNESS, 1, 1]),
        candle.translate(0.21).repeat_radially(3),
    )


def create_hat() -> Mesh:
    profile = [(0, 0), (0.5, 0), (0.55, 0.08), (0.29, 0.07), (0.29, 0.22), (0.34, 0.7), (0, 0.7)]
    return revolve_profile(profile, 12, [1, 1, 1, DARK_BRIGHTNESS, 1, 1])


def create_shoe() -> Mesh:
    foot = [(-0.5, 0.2), (-0.44, 0.2), (-0.05, 0.19), (0.3, 0.14), (0.48, 0.12), (0.54, 0.11)]
    sole = [
        (-0.52, -0.1),
        (-0.4, -0.18),
        (0.3, -0.21),
        (0.55, -0.1),
        (0.55, 0.1),
        (0.3, 0.21),
        (-0.4, 0.18),
        (-0.52, 0.1),
    ]
    return merge_meshes(
        create_tube(foot, [0, 0.17, 0.2, 0.145, 0.1, 0], 6).scale(z=1.15),
        revolve_profile(
            [(0.24, 0.16), (0.18, 0.44), (0.19, 0.56), (0.14, 0.56), (0, 0.48)], 7, [1, 1, 1, DARK_BRIGHTNESS]
        )
        .scale(z=0.9)
        .translate(-0.27),
        extrude_polygon(sole, 0.08).rotate("x", 90).translate(y=0.02).with_brightness(DIM_BRIGHTNESS),
        *(
            create_cuboid(0.045, 0.05, 0.24).translate(x, y).with_brightness(DARK_BRIGHTNESS)
            for x, y in ((-0.04, 0.39), (0.07, 0.355), (0.18, 0.32))
        ),
    )


def create_can() -> Mesh:
    profile = [(0, 0), (0.3, 0), (0.33, 0.08), (0.33, 0.88), (0.28, 0.97), (0.29, 1), (0, 0.97)]
    return merge_meshes(
        revolve_profile(
            profile, 10, [DIM_BRIGHTNESS, DIM_BRIGHTNESS, 1, DIM_BRIGHTNESS, DIM_BRIGHTNESS, DIM_BRIGHTNESS]
        ),
        create_cuboid(0.2, 0.03, 0.1).translate(0.06, 1).with_brightness(DARK_BRIGHTNESS),
    )


def create_mug() -> Mesh:
    cup = revolve_profile(
        [(0, 0), (0.33, 0), (0.35, 0.72), (0.29, 0.72), (0.28, 0.3), (0, 0.3)],
        10,
        [1, 1, 1, DARK_BRIGHTNESS, DARK_BRIGHTNESS],
    )
    return merge_meshes(cup, create_tube(compute_arc_points(0.34, 0.37, 0.23, -100, 100, 5), 0.065, 4))


def create_jug() -> Mesh:
    profile = [(0, 0), (0.22, 0), (0.36, 0.2), (0.33, 0.45), (0.17, 0.72), (0.24, 0.96), (0, 0.8)]
    return merge_meshes(
        revolve_profile(profile, 9, [1, 1, 1, 1, 1, DARK_BRIGHTNESS]),
        create_tube([(-0.1, 0.82), (-0.42, 1.0)], [0.13, 0], 4),
        create_tube([(0.17, 0.84), (0.38, 0.88), (0.52, 0.72), (0.48, 0.48), (0.3, 0.32)], 0.055, 4),
    )


def create_bottle() -> Mesh:
    profile = [(0, 0), (0.2, 0), (0.2, 0.17), (0.2, 0.38), (0.2, 0.53), (0.075, 0.71), (0.07, 0.92), (0.085, 1), (0, 1)]
    return revolve_profile(profile, 8, [1, 1, DIM_BRIGHTNESS, 1, 1, 1, DARK_BRIGHTNESS, DARK_BRIGHTNESS])


def create_wine_glass() -> Mesh:
    profile = [(0, 0), (0.25, 0), (0.045, 0.07), (0.04, 0.43), (0.22, 0.54), (0.29, 0.73), (0.24, 1), (0, 0.7)]
    return revolve_profile(profile, 9, [1, 1, 1, 1, 1, 1, DARK_BRIGHTNESS])


def create_box() -> Mesh:
    return create_cuboid(1, 1, 1)


MESH_FACTORIES: dict[str, Callable[[], Mesh]] = {
    "chair": create_chair,
    "suitcase": create_suitcase,
    "tv": create_tv,
    "fridge": create_fridge,
    "ladder": create_ladder,
    "cassette": create_cassette,
    "car": create_car,
    "ball": create_ball,
    "balloon": create_balloon,
    "cake": create_cake,
    "hat": create_hat,
    "shoe": create_shoe,
    "can": create_can,
    "mug": create_mug,
    "jug": create_jug,
    "bottle": create_bottle,
    "wine-glass": create_wine_glass,
    "box": create_box,
}
