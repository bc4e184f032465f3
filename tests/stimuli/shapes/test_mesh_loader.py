import json

import numpy as np
import pytest
import trimesh

from wuglab.common.errors import InputError
from wuglab.stimuli.shapes.mesh_loader import list_mesh_files, read_format_1_mesh, read_mesh
from wuglab.stimuli.shapes.obj import read_obj

TETRAHEDRON = b"v 0 0 0\nv 1 0 0\nv 0 0 1\nv 0 2 0\nf 1 2 3\nf 1 4 2\nf 1 3 4\nf 2 4 3\n"
U_OUTLINE = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]


@pytest.fixture
def write_file(tmp_path):
    def write(content, name="mesh.obj"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.fixture
def write_gltf(tmp_path):
    def write(nodes, roots=(0,), edit_tree=None, **keys):
        path = tmp_path / "box.gltf"
        trimesh.creation.box().export(path)
        tree = json.loads(path.read_text()) | {"nodes": nodes, "scenes": [{"nodes": roots}]} | keys
        if edit_tree:
            edit_tree(tree)
        path.write_text(json.dumps(tree))
        return path

    return write


@pytest.mark.parametrize(
    "content",
    [
        TETRAHEDRON.replace(b" ", b"\t"),
        TETRAHEDRON.replace(b"\n", b"\r"),
        TETRAHEDRON.replace(b"\n", b" # f 9\r\n  "),
        TETRAHEDRON.replace(b"f 1 4", b"f 1 \\\n4"),
        TETRAHEDRON.replace(b"f 1 2 3", b"f 1/1/1 2//1 3/1"),
        TETRAHEDRON.replace(b"v 1 0 0", b"v 1 0 0 0.5 0.5 0.5"),
        TETRAHEDRON.replace(b"v 0 2 0\nf 1 2 3", b"f -3 -2 -1\nv 0 2 0"),
        b"\xef\xbb\xbf" + TETRAHEDRON,
        b"# W\xfcrfel\no caf\xe9\nmtllib ../absent.mtl\n" + TETRAHEDRON + b"l 1 2",
    ],
)
def test_obj_variants_read_like_the_plain_file(write_file, content):
    vertices = np.array([(0, 0, 0), (1, 0, 0), (0, 0, 1), (0, 2, 0)])
    assert np.array_equal(read_obj(write_file(content)), vertices[[(0, 1, 2), (0, 3, 1), (0, 2, 3), (1, 3, 2)]])


@pytest.mark.parametrize("start", range(8))
def test_concave_polygon_keeps_its_area_in_any_plane(write_file, start):
    rotation = trimesh.transformations.random_rotation_matrix(np.random.default_rng(start).random(3))[:3, :3]
    corners = np.pad(np.roll(U_OUTLINE, start, axis=0), [(0, 0), (0, 1)]) @ rotation
    text = "".join(f"v {x} {y} {z}\n" for x, y, z in corners) + "f 1 2 3 4 5 6 7 8"
    assert trimesh.triangles.area(read_obj(write_file(text.encode()))).sum() == pytest.approx(7)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"f 0 1 2", "numbered from 1"),
        (b"f -9 1 2", "numbered from 1"),
        (b"f 1 2", "at least 3"),
        (b"v 0,5 1 1", "decimal points"),
        (b"v 1 1", "three numbers"),
        (b"surf 0 1 0 1 1 2 3 4", "NURBS"),
    ],
)
def test_obj_errors_name_the_line(write_file, line, cause):
    with pytest.raises(InputError, match=f"mesh.obj:9: .*{cause}"):
        read_mesh(write_file(TETRAHEDRON + line))


def test_format_1_mesh_keeps_the_released_triangulation(write_file):
    path = write_file("".join([*(f"v {x} {y} 0\n" for x, y in U_OUTLINE), "f 1 2 3 4 5 6 7 8\n"]).encode())
    meshes = read_format_1_mesh(path), read_mesh(path)
    released_area, area = (trimesh.triangles.area(mesh.vertices[mesh.faces]).sum() for mesh in meshes)
    assert released_area > area == pytest.approx(2 * 7 / 9)


def test_stl_variants(write_file):
    text = trimesh.creation.box().export(file_type="stl_ascii").encode()
    binary = trimesh.creation.box().export(file_type="stl")
    named = text.replace(b"solid", b"solid W\xfcrfel")
    for content in named, text.upper().replace(b"\n", b"\r"), binary + b"\r\n", b"solid \xfc" + binary[7:]:
        assert len(read_mesh(write_file(content, "box.stl")).faces) == 12
    with pytest.raises(InputError, match="cut short"):
        read_mesh(write_file(text + b"\n" + text[:400], "box.stl"))


@pytest.mark.parametrize("up_axis", ["x", "y", "z", "-x", "-y", "-z"])
def test_up_axis_puts_the_apex_on_top_without_mirroring(write_file, up_axis):
    up = np.eye(3)["xyz".index(up_axis[-1])] * (-1 if "-" in up_axis else 1)
    side = np.roll(up, 1)
    vertices = [0 * up, side, 2 * np.cross(side, up), 4 * up]
    text = "".join(f"v {x} {y} {z}\n" for x, y, z in vertices).encode() + TETRAHEDRON[TETRAHEDRON.index(b"f") :]
    actual = read_mesh(write_file(text), up_axis).vertices
    apex = actual[actual[:, 1].argmax()]
    edges = actual - apex * (1, 0, 1)
    edges = edges[np.linalg.norm(edges, axis=1).argsort()[1:]]
    assert np.linalg.norm(edges, axis=1) == pytest.approx([0.25, 0.5, 1])
    assert np.cross(edges[0], edges[2]) == pytest.approx(edges[1] / 2)


def test_gltf_hidden_node_hides_its_children(write_gltf):
    hidden = {"mesh": 0, "translation": [0, 2, 0], "children": [2]}
    hidden["extensions"] = {"KHR_node_visibility": {"visible": False}}
    nodes = [{"mesh": 0}, hidden, {"mesh": 0, "translation": [0, 2, 0]}]
    assert len(read_mesh(write_gltf(nodes, [0, 1], extensionsRequired=["KHR_node_visibility"])).faces) == 12


def test_gltf_camera_node_keeps_its_mesh_and_transform(write_gltf):
    nodes = [{"mesh": 0}, {"camera": 0, "translation": [0, 3, 0], "children": [2]}, {"mesh": 0}]
    mesh = read_mesh(write_gltf(nodes, [0, 1], cameras=[{"type": "orthographic"}]))
    assert np.unique(mesh.vertices[:, 1]) == pytest.approx([0, 0.25, 0.75, 1])


@pytest.mark.parametrize(
    ("node", "keys", "feature"),
    [
        ({}, {"extensionsRequired": ["KHR_draco_mesh_compression"]}, "without Draco compression"),
        ({}, {"extensionsRequired": ["VENDOR_unknown"]}, "VENDOR_unknown"),
        ({}, {"asset": {"version": "1.0"}}, "version 1.0"),
        ({}, {"edit_tree": lambda tree: tree["accessors"][1].update(sparse={})}, "sparse accessors"),
        ({"extensions": {"EXT_mesh_gpu_instancing": {}}}, {}, "EXT_mesh_gpu_instancing"),
        ({"skin": 0}, {}, "skinning"),
        ({"weights": [0, 0.5]}, {}, "morph targets"),
        ({"children": [0]}, {}, "two parents"),
    ],
)
def test_unsupported_gltf_feature_is_named(write_gltf, node, keys, feature):
    with pytest.raises(InputError, match=feature):
        read_mesh(write_gltf([{"mesh": 0} | node], **keys))


@pytest.mark.parametrize(
    "uri", ["../a.bin", "..%2Fa.bin", "..\\a.bin", "{root}/a.bin", "file://{root}/a.bin", "link.bin"]
)
def test_gltf_buffer_outside_the_directory_is_refused(tmp_path, uri):
    (tmp_path / "a.bin").write_bytes(bytes(4))
    (directory := tmp_path / "inner").mkdir()
    (directory / "link.bin").symlink_to(tmp_path / "a.bin")
    (directory / "a.gltf").write_text(json.dumps({"buffers": [{"uri": uri.format(root=tmp_path)}]}))
    for read in read_mesh, list_mesh_files, read_format_1_mesh:
        with pytest.raises(InputError, match="outside its directory"):
            read(directory / "a.gltf")


def test_mesh_files_include_the_buffers(write_gltf, tmp_path):
    assert set(list_mesh_files(write_gltf([{"mesh": 0}]))) == set(tmp_path.iterdir())
