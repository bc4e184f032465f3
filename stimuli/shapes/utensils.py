"""Tools and other hand-held objects. All are thicker than real ones, so that they stay visible edge-on."""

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
    create_torus,
    create_tube,
    extrude_polygon,
    revolve_profile,
)


def create_pencil() -> Mesh:
    profile = [(0, 0), (0.05, 0.12), (0.125, 0.32), (0.125, 0.92), (0.125, 1.0), (0.125, 1.12), (0, 1.13)]
    return revolve_profile(profile, 6, [DARK_BRIGHTNESS, 0.75, 1, DARK_BRIGHTNESS, 1, 1]).rotate("z", -28)


def create_toothbrush() -> Mesh:
    path = [(0.04, 0), (0.03, 0.04), (-0.02, 0.3), (0, 0.58), (-0.03, 0.72), (-0.03, 0.99), (-0.03, 1)]
    return merge_meshes(
        create_tube(path, [0, 0.08, 0.105, 0.06, 0.08, 0.08, 0], 6).scale(z=1.3),
        *(
            create_cuboid(0.24, 0.075, 0.18).translate(0.14, y).with_brightness(DIM_BRIGHTNESS)
            for y in (0.75, 0.845, 0.94)
        ),
    )


def create_hair_brush() -> Mesh:
    bristle = create_tube([(0.12, 0), (0.36, 0)], [0.055, 0], 3, DARK_BRIGHTNESS).repeat_radially(7)
    profile = [(0, 0), (0.08, 0.02), (0.06, 0.38), (0.17, 0.46), (0.17, 0.96), (0, 1)]
    return merge_meshes(
        revolve_profile(profile, 7),
        *(bristle.rotate("y", 25 * index).translate(y=0.52 + 0.13 * index) for index in range(4)),
    )


def create_key() -> Mesh:
    return merge_meshes(
        create_torus(0.18, 0.085).scale(1.15, 1, 1.7).translate(y=0.77),
        create_cylinder(0.085, 0.6, 6).translate(y=0.3),
        *(create_cuboid(0.24, 0.1, 0.13).translate(0.15, y) for y in (0.07, 0.26)),
    )


def create_fork() -> Mesh:
    tine = create_tube([(0, 0.62, 0), (0, 0.82, 0), (0, 1.04, 0.13)], [0.055, 0.05, 0.015], 4).scale(z=1.5)
    return merge_meshes(
        create_tube([(0, 0, 0.02), (0, 0.03, 0.02), (0, 0.35, 0.1), (0, 0.56, 0)], [0, 0.11, 0.08, 0.07], 5),
        extrude_polygon([(-0.05, 0.5), (0.05, 0.5), (0.22, 0.6), (0.22, 0.67), (-0.22, 0.67), (-0.22, 0.6)], 0.13),
        *(tine.translate(x) for x in (-0.18, 0, 0.18)),
    )


def create_knife() -> Mesh:
    return merge_meshes(
        extrude_polygon([(-0.08, 0.38), (0.19, 0.38), (0.19, 0.64), (0.11, 0.86), (-0.08, 1.05)], 0.14),
        create_cuboid(0.36, 0.06, 0.3).translate(0.04, 0.37).with_brightness(DIM_BRIGHTNESS),
        create_cuboid(0.16, 0.36, 0.19).translate(-0.01, 0.18).with_brightness(DARK_BRIGHTNESS),
    )


def create_spoon() -> Mesh:
    bowl = revolve_profile(
        [(0, -0.13), (0.13, -0.09), (0.21, 0.04), (0.17, 0.04), (0, -0.06)], 10, [1, 1, 1, DIM_BRIGHTNESS]
    )
    return merge_meshes(
        bowl.scale(z=1.25).rotate("x", 75).translate(y=0.78),
        create_tube([(0, 0, -0.03), (0, 0.03, -0.03), (0, 0.35, 0.07), (0, 0.58, 0.03)], [0, 0.1, 0.07, 0.065], 5),
    )


def create_hammer() -> Mesh:
    path = [
        (0.36, 0.86),
        (0.359, 0.86),
        (0.22, 0.86),
        (0.17, 0.86),
        (0.1, 0.86),
        (-0.1, 0.86),
        (-0.27, 0.81),
        (-0.42, 0.66),
    ]
    return merge_meshes(
        create_tube(path, [0, 0.14, 0.14, 0.09, 0.14, 0.14, 0.09, 0], 6),
        revolve_profile(
            [(0, 0), (0.09, 0), (0.085, 0.33), (0.06, 0.34), (0.06, 0.8)], 6, [DIM_BRIGHTNESS, DIM_BRIGHTNESS, 1, 1]
        ),
    )


def create_pincer() -> Mesh:
    path = [(0.3, 0), (0.29, 0.03), (0.23, 0.3), (0, 0.56), (-0.19, 0.73), (-0.18, 0.9), (-0.04, 1.02)]
    arm = create_tube(path, [0, 0.065, 0.065, 0.06, 0.08, 0.07, 0], 4).scale(z=1.6)
    return merge_meshes(
        arm.repeat_radially(2),
        create_cylinder(0.1, 0.3, 6).rotate("x", 90).translate(y=0.56).with_brightness(DARK_BRIGHTNESS),
    )


def create_tennis_racket() -> Mesh:
    strings = [create_cuboid(0.5, 0.025, 0.03).translate(y=y) for y in (-0.1, 0, 0.1)]
    head = merge_meshes(
        create_torus(0.27, 0.06, 10).scale(z=2.3),
        *(string.rotate("z", angle).with_brightness(DIM_BRIGHTNESS) for string in strings for angle in (0, 90)),
    )
    return merge_meshes(
        head.scale(y=1.15).translate(y=0.74),
        revolve_profile(
            [(0, 0), (0.08, 0), (0.08, 0.24), (0.06, 0.25), (0.07, 0.44)], 5, [DARK_BRIGHTNESS, DARK_BRIGHTNESS, 1, 1]
        ),
    )


def create_ice_lolly() -> Mesh:
    outline = [(-0.23, 0.3), (0.23, 0.3), *compute_arc_points(0, 0.8, 0.21, 0, 180, 5)]
    grooves = merge_meshes(
        *(create_decal(0.05, 0.42, brightness=DIM_BRIGHTNESS).translate(x, 0.62, 0.132) for x in (-0.08, 0.08))
    )
    return merge_meshes(
        extrude_polygon(outline, 0.24),
        grooves.repeat_radially(2),
        create_cuboid(0.11, 0.3, 0.08).translate(y=0.15).with_brightness(DIM_BRIGHTNESS),
    )


def create_guitar() -> Mesh:
    side = [(0.13, 0), (0.26, 0.08), (0.27, 0.21), (0.15, 0.35), (0.2, 0.46), (0.11, 0.56)]
    waist_first = [(0, 0.56), *((-x, y) for x, y in reversed(side)), *side]
    lower, upper = waist_first[3:11], [*waist_first[10:], *waist_first[1:4]]
    return (
        merge_meshes(
            extrude_polygon(lower, 0.2),
            extrude_polygon(upper, 0.2),
            merge_meshes(
                create_decal(0.15, 0.15, 8).translate(0, 0.35, 0.112),
                create_decal(0.2, 0.045).translate(0, 0.15, 0.112),
            ).repeat_radially(2),
            create_cuboid(0.08, 0.4, 0.09).translate(y=0.74).with_brightness(DIM_BRIGHTNESS),
            create_cuboid(0.15, 0.15, 0.11).translate(y=0.99),
        )
        .scale(1.1, 1, 1.35)
        .rotate("z", -18)
    )


def create_saxophone() -> Mesh:
    path = [
        (-0.44, 0.95),
        (-0.3, 0.99),
        (-0.15, 0.92),
        (-0.12, 0.6),
        (-0.12, 0.22),
        (-0.03, 0.09),
        (0.12, 0.09),
        (0.21, 0.24),
        (0.25, 0.42),
        (0.3, 0.54),
    ]
    mouth = revolve_profile([(0.21, 0), (0, -0.08)], 7, DARK_BRIGHTNESS).rotate("z", -23).translate(0.3, 0.54)
    return merge_meshes(
        create_tube(
            path, [0.02, 0.04, 0.055, 0.08, 0.1, 0.105, 0.11, 0.11, 0.12, 0.22], 7, [DARK_BRIGHTNESS, *[1] * 8]
        ),
        mouth,
        *(create_sphere(0.05, 4, 2, DARK_BRIGHTNESS).scale(z=2.8).translate(-0.12, y) for y in (0.36, 0.52, 0.68)),
    )


MESH_FACTORIES: dict[str, Callable[[], Mesh]] = {
    "pencil": create_pencil,
    "toothbrush": create_toothbrush,
    "hair-brush": create_hair_brush,
    "key": create_key,
    "fork": create_fork,
    "knife": create_knife,
    "spoon": create_spoon,
    "hammer": create_hammer,
    "pincer": create_pincer,
    "tennis-racket": create_tennis_racket,
    "ice-lolly": create_ice_lolly,
    "guitar": create_guitar,
    "saxophone": create_saxophone,
}
