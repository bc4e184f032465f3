import json
import subprocess
import sys

import numpy as np
import pytest
import trimesh

from wuglab.common.errors import InputError
from wuglab.stimuli.shapes import (
    SHAPE_NAMES,
    build_flat_shaded_buffers,
    deform_mesh,
    generate_novel_mesh,
    get_built_in_mesh,
    limits,
    read_mesh,
)
from wuglab.stimuli.shapes.mesh import normalise_mesh
from wuglab.stimuli.shapes.primitives import (
    create_cuboid,
    create_cylinder,
    create_sphere,
    create_torus,
    create_tube,
    extrude_polygon,
)

HILL_SHAPE_NAMES = (
    "chair suitcase tv ball balloon cow zebra cake can cassette guitar hair-brush hat ice-lolly ladder mug pencil "
    "toothbrush key bottle car cherries fork fridge hammer knife spoon apple banana flower jug pig pincer plant "
    "saxophone shoe tennis-racket tomato tree wine-glass"
)


def convert_to_trimesh(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces)


def assert_is_normalised(mesh):
    assert (mesh.vertices.dtype, mesh.faces.dtype, mesh.brightness.dtype) == (np.float32, np.uint32, np.float32)
    assert mesh.brightness.shape == (len(mesh.vertices),)
    assert mesh.faces.max() < len(mesh.vertices)
    x, y, z = mesh.vertices.T
    assert [y.min(), x.min() + x.max(), z.min() + z.max()] == pytest.approx([0, 0, 0], abs=1e-4)
    assert max(y.max(), np.hypot(x, z).max() / 0.55) == pytest.approx(1, abs=1e-4)


def test_the_shapes_are_those_of_hill_et_al_and_a_box():
    assert sorted([*HILL_SHAPE_NAMES.split(), "box"]) == list(SHAPE_NAMES)
    assert np.mean([len(get_built_in_mesh(name).faces) for name in SHAPE_NAMES]) <= 170
    with pytest.raises(InputError, match='Did you mean "zebra"'):
        get_built_in_mesh("zerba")


@pytest.mark.parametrize("name", SHAPE_NAMES)
def test_each_shape_has_few_triangles_outward_normals_and_enough_brightness(name):
    mesh = get_built_in_mesh(name)
    assert_is_normalised(mesh)
    assert len(mesh.faces) <= 320
    assert convert_to_trimesh(mesh).volume > 0
    assert mesh.brightness.min() >= 0.349
    areas = trimesh.triangles.area(mesh.vertices[mesh.faces])
    assert np.average(mesh.brightness[mesh.faces[:, 0]], weights=areas) > 0.65


@pytest.mark.parametrize(
    ("solid", "volume"),
    [
        (create_cuboid(1, 2, 3), 6),
        (create_cylinder(1, 2, 4), 4),
        (create_sphere(1, 4, 2), 4 / 3),
        (extrude_polygon([(0, 0), (2, 0), (0, 1)], 3), 3),
        (create_tube([(0, 0, 0), (0, 0, 1), (0, 0, 2)], [0, 1, 0], 4), 4 / 3),
        (create_tube([(2, 0), (1, 0), (0, 0)], [0, 1, 0], 4), 4 / 3),
        (create_torus(2, 0.5**0.5, 4, 4), 2 * (2.5**2 - 1.5**2)),
    ],
)
def test_solids_are_closed_with_volumes_worked_by_hand(solid, volume):
    assert convert_to_trimesh(solid).volume == pytest.approx(volume, rel=1e-5)
    assert convert_to_trimesh(normalise_mesh(solid)).is_volume


def test_a_cached_shape_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        get_built_in_mesh("cow").vertices[0] = 0


def test_built_in_shapes_do_not_load_trimesh():
    code = "import sys, wuglab.stimuli.shapes as s; s.get_built_in_mesh('cow'); s.generate_novel_mesh(1, 1)"
    code += "; print('trimesh' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_novel_objects_are_distinct_small_and_deterministic():
    meshes = [generate_novel_mesh(seed, index) for seed in (0, 1) for index in range(100)]
    for mesh in meshes:
        assert_is_normalised(mesh)
        assert len(mesh.faces) < 250
    assert len({mesh.vertices.tobytes() for mesh in meshes}) == 200
    generate_novel_mesh.cache_clear()
    assert np.array_equal(generate_novel_mesh(0, 7).vertices, meshes[7].vertices)


@pytest.mark.parametrize("name", ["box", "bottle", "cow", "car"])
def test_deformation_increases_monotonically_from_zero(name):
    mesh = get_built_in_mesh(name)
    assert np.array_equal(deform_mesh(mesh, 0).vertices, mesh.vertices)
    baseline, *deformed_meshes = (deform_mesh(mesh, amount) for amount in (1e-4, 0.01, 0.2, 0.5, 1))
    assert convert_to_trimesh(baseline).area == pytest.approx(convert_to_trimesh(mesh).area, rel=1e-3)
    displacements = [
        deformed.vertices[deformed.faces] - baseline.vertices[baseline.faces] for deformed in deformed_meshes
    ]
    mean_distances = [np.linalg.norm(displacement, axis=-1).mean() for displacement in displacements]
    assert mean_distances == sorted(mean_distances)
    assert mean_distances[0] < 0.02
    assert mean_distances[-1] > 0.1
    assert_is_normalised(deformed_meshes[-1])
    assert convert_to_trimesh(deformed_meshes[-1]).volume > 0


@pytest.mark.parametrize("amount", [-0.1, 1.1, float("nan")])
def test_deformation_out_of_range(amount):
    with pytest.raises(InputError, match="from 0"):
        deform_mesh(get_built_in_mesh("box"), amount)


@pytest.mark.parametrize("suffix", ["obj", "stl", "STL", "glb", "gltf"])
def test_a_users_mesh_is_centred_scaled_and_wound_outward(tmp_path, suffix):
    brick = trimesh.creation.box([100, 400, 200]).apply_translation([5000, -300, 70])
    brick.faces = np.concatenate([brick.faces[:3], brick.faces[3:, ::-1]])
    brick.export(tmp_path / f"brick.{suffix}")
    mesh = read_mesh(tmp_path / f"brick.{suffix}")
    assert_is_normalised(mesh)
    assert len(mesh.faces) == 12
    assert convert_to_trimesh(mesh).volume == pytest.approx(0.25 * 1 * 0.5)


def create_scene(part, heights):
    scene = trimesh.Scene({"part": part})
    for height in heights:
        scene.graph.update(f"copy{height}", geometry="part", translation=[0, height, 0])
    return scene


def test_a_scene_is_flattened_with_node_transforms_applied(tmp_path):
    create_scene(trimesh.creation.box(), [3]).export(tmp_path / "pair.glb")
    assert np.unique(read_mesh(tmp_path / "pair.glb").vertices[:, 1]) == pytest.approx([0, 0.25, 0.75, 1])


def test_an_open_surface_is_double_sided(tmp_path):
    (tmp_path / "leaf.obj").write_text("mtllib absent.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    assert sorted(convert_to_trimesh(read_mesh(tmp_path / "leaf.obj")).face_normals[:, 2]) == [-1, 1]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", None, "no such file"),
        ("a.obj", "", "is empty"),
        ("a.fbx", "x", "Export it as .obj"),
        ("a.obj", "hello", "no surface"),
        ("a.stl", "hello", "no surface"),
        ("a.glb", "hello", "broken"),
        ("a.gltf", "{", "broken"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\n", "no surface"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 2 0 0\nf 1 2 3\n", "no surface"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 9\n", "broken"),
        ("a.obj", "v 0 0 0\nv 1 0 0\nv 0 nan 0\nf 1 2 3\n", "not a number"),
    ],
)
def test_a_bad_mesh_file_is_named(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}(:4)?: .*{cause}"):
        read_mesh(tmp_path / name)


def test_limits_count_bytes_and_every_instance(tmp_path):
    (tmp_path / "big.stl").write_bytes(bytes(limits.MAX_BYTE_COUNT + 1))
    with pytest.raises(InputError, match="bytes and the limit"):
        read_mesh(tmp_path / "big.stl")
    create_scene(trimesh.creation.icosphere(3), range(1, 20)).export(tmp_path / "many.glb")
    with pytest.raises(InputError, match="25,600 triangles and the limit"):
        read_mesh(tmp_path / "many.glb")


@pytest.mark.parametrize(("prefix", "cause"), [("../", "outside its directory"), ("", "is missing")])
def test_a_gltf_reads_buffers_only_from_its_directory(tmp_path, prefix, cause):
    trimesh.creation.box().export(tmp_path / "box.gltf")
    tree = json.loads((tmp_path / "box.gltf").read_text())
    for buffer in tree["buffers"]:
        buffer["uri"] = prefix + buffer["uri"]
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/box.gltf").write_text(json.dumps(tree))
    with pytest.raises(InputError, match=cause):
        read_mesh(tmp_path / "inner/box.gltf")


def test_truncated_binary_stl_is_rejected(tmp_path):
    (tmp_path / "a.stl").write_bytes(trimesh.creation.box().export(file_type="stl")[:300])
    with pytest.raises(InputError, match="a.stl: .*(cut short|no surface)"):
        read_mesh(tmp_path / "a.stl")


@pytest.mark.parametrize(
    "mesh",
    [
        get_built_in_mesh("cow"),
        get_built_in_mesh("mug"),
        deform_mesh(get_built_in_mesh("key"), 0.5),
        generate_novel_mesh(0, 3),
    ],
)
def test_flat_shaded_buffers_keep_every_triangle_with_its_normal(mesh):
    vertex_buffer, faces = build_flat_shaded_buffers(mesh)
    assert (vertex_buffer[faces, :3] == mesh.vertices[mesh.faces]).all()
    assert (vertex_buffer[faces, 3] == mesh.brightness[mesh.faces]).all()
    normals = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).face_normals
    np.testing.assert_allclose(vertex_buffer[faces[:, 2], 4:], normals, atol=2e-4)
