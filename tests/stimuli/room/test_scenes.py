"""What the first view shows, measured from rendered pixels."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import trimesh
from PIL import Image, ImageCms

from wuglab.stimuli.catalogue import COLOUR_RGB, PATTERNS, SHAPES, Catalogue
from wuglab.stimuli.rendering.opengl_renderer import Renderer, RenderError, gl
from wuglab.stimuli.room import layout
from wuglab.stimuli.room.movement import apply_moves, compute_approach_moves, compute_stride_scale
from wuglab.stimuli.room.scene import RENDERING_VERSION, clear_card_attributes, create_empty_scenes
from wuglab.stimuli.room.visibility import measure_visibility

SIDEWAYS_AND_ABOVE = ("left_of", "right_of", "above")
LAB_TRANSFORM = ImageCms.buildTransform(ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), "RGB", "LAB")
MIN_COLOUR_DISTANCE = 30  # CIE 1976 delta E, as docs/stimuli.md states


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    """With `drum`, a mesh that fills the bounding cylinder, and a red `card`."""
    directory = tmp_path_factory.mktemp("stimuli")
    drum = trimesh.creation.cylinder(0.55, 1, sections=24)
    drum.apply_transform(trimesh.transformations.rotation_matrix(np.pi / 2, [1, 0, 0])).export(directory / "drum.stl")
    Image.new("RGB", (8, 8), "red").save(directory / "card.png")
    return Catalogue(meshes={"drum": directory / "drum.stl"}, cards={"card": directory / "card.png"}, novel_count=1)


def create_objects(catalogue, shapes, size=1):
    """Red objects for `shapes` (trials, objects), standing 3.4 metres ahead."""
    objects = create_empty_scenes(*np.shape(shapes))
    objects["shape"] = [[catalogue.encode_label("shape", shape) for shape in row] for row in shapes]
    objects["size"] = round(100 * size)
    objects["rgb"] = 0xFF0000
    objects["z"] = 340
    return objects


def apply_layout(objects, option_count, size, rng, landmarks=None):
    """Return the poses and the rooms' half widths."""
    relations = SIDEWAYS_AND_ABOVE if landmarks else ()
    trial_layout = layout.Layout(option_count, objects.shape[1], landmarks or {}, {}, relations, size)
    slots = rng.permuted(np.tile(np.arange(option_count), (len(objects), 1)), axis=1)
    trial_layout.place_objects(objects, slots, rng)
    pose = np.zeros((len(objects), 3))
    pose[:, 0] = rng.choice([-1, 1], len(objects)) * layout.MAX_START_X / 100
    pose[:, 2] = rng.choice([-1, 1], len(objects)) * np.radians(layout.MAX_START_HEADING)
    return pose, np.full(len(objects), trial_layout.room_half_width)


def render_objects(renderer, objects, **settings):
    return renderer.render_frames(objects, np.zeros((len(objects), 3)), np.full(len(objects), 500), **settings)


def render_masks(renderer, objects, pose, room_half_width):
    """(objects, trials, height, width): the pixels of each object when it is drawn alone."""
    background = renderer.render_frames(create_empty_scenes(*objects.shape), pose, room_half_width)
    return np.stack(
        [
            (renderer.render_frames(objects[:, [index]], pose, room_half_width) != background).any(3)
            for index in range(objects.shape[1])
        ]
    )


def assert_whole_and_unoccluded(renderer, objects, pose, room_half_width):
    masks = render_masks(renderer, objects, pose, room_half_width)
    assert masks.any((2, 3)).all()
    assert not masks[..., [0, -1]].any()
    assert not masks[..., [0, -1], :].any()
    assert masks.sum(0).max() == 1
    return masks


@pytest.mark.parametrize("size", [1, 1.62, 3])
@pytest.mark.parametrize("scenery_count", [0, 1, 6])
def test_default_layout_shows_every_object_whole(catalogue, size, scenery_count):
    rng = np.random.default_rng(0)
    renderer = Renderer(catalogue, 96)
    for option_count in range(1, 7):
        shapes = np.full((8, option_count + scenery_count), "drum")
        shapes[-1] = "card"
        objects = create_objects(catalogue, shapes, size)
        masks = assert_whole_and_unoccluded(renderer, objects, *apply_layout(objects, option_count, size, rng))
        mean_columns = masks[:option_count].sum(2) @ np.arange(96) / masks[:option_count].sum((2, 3))
        np.testing.assert_array_equal(mean_columns.argsort(0).argsort(0).T, objects["position"][:, :option_count])


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize(
    ("option_count", "object_count", "landmarks"),
    [(2, 3, {0: 2, 1: 2}), (2, 4, {0: 2, 1: 3}), (4, 6, {0: 4, 2: 4}), (2, 4, {2: 3}), (3, 7, {0: 3, 4: 5})],
)
def test_objects_beside_landmarks_are_whole(catalogue, size, option_count, object_count, landmarks):
    rng = np.random.default_rng(1)
    objects = create_objects(catalogue, np.full((16, object_count), "drum"), size)
    codes = [catalogue.encode_label("relation", name) for name in SIDEWAYS_AND_ABOVE]
    objects["relation"][:, list(landmarks)] = rng.permuted(np.tile(codes, (16, 1)), axis=1)[:, : len(landmarks)]
    pose, room_half_width = apply_layout(objects, option_count, size, rng, landmarks)
    assert_whole_and_unoccluded(Renderer(catalogue, 96), objects, pose, room_half_width)
    for index, landmark in landmarks.items():
        relations = np.array(catalogue.labels["relation"])[objects["relation"][:, index]]
        x_signs = np.sign(objects["x"][:, index] - objects["x"][:, landmark])
        np.testing.assert_array_equal(np.array(["above", "right_of", "left_of"])[x_signs], relations)


@pytest.mark.parametrize("option_count", [2, 3, 6])
def test_options_fill_most_of_a_42_pixel_frame(catalogue, option_count):
    objects = create_objects(catalogue, np.full((40, option_count), "drum"))
    pose, room_half_width = apply_layout(objects, option_count, 1, np.random.default_rng(2))
    masks = assert_whole_and_unoccluded(Renderer(catalogue, 42), objects, pose, room_half_width)
    assert masks.any((0, 2)).mean() > 0.8


def test_positions_do_not_depend_on_drawn_sizes(catalogue):
    coordinates = []
    for size in 0.62, 1.62:
        objects = create_objects(catalogue, np.full((9, 3), "ball"), size)
        objects["relation"][:, 0] = catalogue.encode_label("relation", "left_of")
        objects["relation"][:, 1] = catalogue.encode_label("relation", "above")
        apply_layout(objects, 2, 1.62, np.random.default_rng(3), {0: 2, 1: 2})
        coordinates.append(objects[["x", "y", "z"]].tolist())
    assert coordinates[0] == coordinates[1]


@pytest.mark.parametrize("size", [1, 1.62, 3])
@pytest.mark.parametrize("option_count", range(1, 7))
def test_routes_reach_every_option_within_the_default_time_limit(catalogue, option_count, size):
    rng = np.random.default_rng(4)
    objects = create_objects(catalogue, np.full((300, option_count), "ball"))
    objects["size"] = rng.choice([10, 100, round(100 * size)], objects.shape)
    pose, room_half_width = apply_layout(objects, option_count, size, rng)
    stride_scale = compute_stride_scale(room_half_width, np.array(RENDERING_VERSION))
    touched = np.full(len(objects), -1)
    for _ in range(20):
        moves = compute_approach_moves(pose, 4, objects, stride_scale)[:, 0]
        pose, choice = apply_moves(pose, moves, 4, objects, room_half_width, stride_scale)
        touched = np.where(touched < 0, choice, touched)
    assert (touched == 0).all()


def convert_to_lab(rgb):
    image = Image.fromarray(np.rint(rgb).astype(np.uint8)[None])
    lab_pixels = np.array(ImageCms.applyTransform(image, LAB_TRANSFORM))[0]
    return np.column_stack([lab_pixels[:, 0] / 2.55, lab_pixels[:, 1:].view(np.int8)])


@pytest.mark.parametrize("colour", COLOUR_RGB)
def test_colour_stands_out_from_every_wall_and_the_floor(catalogue, colour):
    renderer = Renderer(catalogue, 42)
    headings = np.outer(np.arange(4) * np.pi / 2, [0, 0, 1])
    backgrounds = np.unique(
        renderer.render_frames(create_empty_scenes(4, 1), headings, np.full(4, 500)).reshape(-1, 3), axis=0
    )
    assert len(backgrounds) == 5

    objects = create_objects(catalogue, [[shape] for shape in SHAPES] * 2)
    objects["rgb"] = int.from_bytes(bytes(COLOUR_RGB[colour]))
    objects["angle"] = np.random.default_rng(5).integers(0, 360, objects.shape)
    frames = render_objects(renderer, objects)
    masks = (frames != render_objects(renderer, create_empty_scenes(1, 1))).any(3)
    for frame, mask in zip(frames, masks):
        distances = np.linalg.norm(convert_to_lab(frame[mask])[:, None] - convert_to_lab(backgrounds), axis=2)
        assert np.median(distances.min(1)) >= MIN_COLOUR_DISTANCE


@pytest.mark.parametrize("colour", ["black", "white", "blue"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_pattern_is_visible_on_every_shape(catalogue, pattern, colour):
    renderer = Renderer(catalogue, 84)
    objects = create_objects(catalogue, [[shape] for shape in (*SHAPES, "box", "drum", "novel-1")])
    objects["rgb"] = int.from_bytes(bytes(COLOUR_RGB[colour]))
    plain = render_objects(renderer, objects).astype(int)
    objects["pattern"] = catalogue.encode_label("pattern", pattern)
    assert (np.abs(render_objects(renderer, objects) - plain).max((1, 2, 3)) > 40).all()


@pytest.mark.parametrize("shape", ["cow", "drum", "novel-1"])
@pytest.mark.parametrize(("attribute", "code"), [("size", 62), ("morph", 50), ("angle", 40), ("spin", 3), ("rgb", 255)])
def test_attribute_changes_the_frame(catalogue, shape, attribute, code):
    objects = create_objects(catalogue, [[shape]] * 2)
    objects[attribute][1] = code
    first, second = render_objects(Renderer(catalogue, 84), objects, tick=7)
    assert (first != second).any(2).sum() > 20


def test_visibility_without_opengl_matches_rendered_pixels(catalogue):
    rng = np.random.default_rng(6)
    objects = create_objects(catalogue, rng.choice(["cow", "fridge", "ball", "chair", "card"], (24, 2)))
    objects["x"] = rng.integers(-250, 250, objects.shape)
    objects["z"][:, 1] = 560
    objects["angle"] = rng.integers(0, 360, objects.shape)
    clear_card_attributes(objects, catalogue)
    masks = render_masks(Renderer(catalogue, 200), objects, np.zeros((24, 3)), np.full(24, 900))
    expected = (masks[1] & ~masks[0]).sum((1, 2)) / masks[1].sum((1, 2))
    assert expected.min() < 0.3
    actual = [measure_visibility(trial[None], catalogue)[1] for trial in objects]
    np.testing.assert_allclose(actual, expected, atol=0.1)


def test_card_edges_do_not_wrap(tmp_path):
    image = Image.new("RGB", (64, 64), "#00ff00")
    image.paste("red", (0, 0, 64, 8))
    image.save(tmp_path / "edges.png")
    catalogue = Catalogue(cards={"card": tmp_path / "edges.png"})
    objects = create_objects(catalogue, [["card"]] * 12)
    objects["z"][:, 0] += 7 * np.arange(12)
    renderer = Renderer(catalogue, 84)
    frames = render_objects(renderer, objects)
    is_card = (frames != render_objects(renderer, create_empty_scenes(1, 1))).any(3)
    assert not frames[:, 42:, :, 0][is_card[:, 42:]].any()


def test_wide_texture_covers_the_object(tmp_path):
    Image.new("RGB", (256, 16), "red").save(tmp_path / "texture.png")
    catalogue = Catalogue(textures={"paint": tmp_path / "texture.png"})
    objects = create_objects(catalogue, [["box"]] * 2)
    objects["rgb"][1] = 0xFFFFFF
    objects["pattern"][1] = catalogue.encode_label("pattern", "paint")
    red, textured = render_objects(Renderer(catalogue, 84), objects).astype(int)
    assert np.abs(red - textured).max() <= 1


def test_second_thread_gets_an_exception(catalogue):
    renderer = Renderer(catalogue, 16)
    objects = create_objects(catalogue, [["cow"]])
    expected = render_objects(renderer, objects)
    with ThreadPoolExecutor(1) as executor:
        for future in executor.submit(render_objects, renderer, objects), executor.submit(Renderer, catalogue, 16):
            with pytest.raises(RenderError, match='belongs to thread "MainThread"'):
                future.result()
    np.testing.assert_array_equal(render_objects(renderer, objects), expected)


def count_opengl_objects():
    gc.collect()
    Renderer(Catalogue(), 1).close()
    predicates = gl.glIsFramebuffer, gl.glIsRenderbuffer, gl.glIsBuffer, gl.glIsTexture, gl.glIsVertexArray
    return [sum(map(predicate, range(1, 8000))) for predicate in predicates]


def test_closed_and_collected_renderers_free_their_objects(catalogue):
    expected = count_opengl_objects()
    renderers = [Renderer(catalogue, 16), Renderer(catalogue, 16)]
    objects = create_objects(catalogue, [["cow", "card"]])
    for index in range(2):
        render_objects(renderers[index], objects)
    assert all(np.greater(count_opengl_objects(), expected))
    renderers.pop()
    renderers[0].close()
    assert count_opengl_objects() == expected
    with pytest.raises(RenderError, match="after close"):
        render_objects(renderers[0], objects)


def test_opengl_errors_are_raised(catalogue):
    with pytest.raises(RenderError, match="resolution 100000"):
        Renderer(catalogue, 100_000)
    renderer = Renderer(catalogue, 16)
    gl.glEnable(0)
    with pytest.raises(RenderError, match="while drawing frames"):
        render_objects(renderer, create_objects(catalogue, [["cow"]]))
