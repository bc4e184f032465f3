"""Renders a batch of rooms off screen, with one instanced OpenGL draw call for each mesh."""

import threading
import weakref
from collections.abc import Callable
from ctypes import byref
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from wuglab.stimuli import shapes
from wuglab.stimuli.catalogue import PATTERNS, Catalogue
from wuglab.stimuli.rendering.gl_context import get_hidden_window
from wuglab.stimuli.rendering.image_loader import TILE_SIZE, read_cards, read_format_1_picture, read_texture
from wuglab.stimuli.room.geometry import create_card_mesh, create_mesh, load_mesh
from wuglab.stimuli.room.scene import CAMERA_PITCH, EYE_HEIGHT, FIELD_OF_VIEW, OBJECT_HEIGHT, RENDERING_VERSION

get_hidden_window()  # first, so that a machine without OpenGL is told what to install

from pyglet import gl  # noqa: E402
from pyglet.graphics.shader import Shader, ShaderProgram  # noqa: E402

MAX_INSTANCE_COUNT = 340  # what fits the smallest uniform buffer that OpenGL allows
_MAX_FRAMEBUFFER_HEIGHT = 8192

# A mesh key is `shape * _MORPH_STRIDE + morph`, or one of three negative values.
_MORPH_STRIDE = 128
_ROOM_KEY = -1
_CARD_KEY = -2
_CULLED_KEY = -3

# An instance is three vec4 of the vertex shader's `instance_data`. These are the indices of its fields.
_INSTANCE_FLOAT_COUNT = 12
_X, _Y, _Z, _SCALE, _YAW_COSINE, _YAW_SINE, _TILE_INDEX = range(7)
_RGB = slice(8, 11)
_PATTERN = 11


class _CompiledProgram(NamedTuple):
    shader_program: ShaderProgram
    first_instance_location: int
    tile_count_location: int


class _UploadedMesh(NamedTuple):
    vertex_array: int
    index_count: int


@dataclass(frozen=True)
class _Style:
    """What differs between rendering versions. A released version never changes."""

    version: int
    floor_colour: tuple[float, float, float]
    wall_colour: tuple[float, float, float]
    wall_shading: float
    """How much of the difference in brightness between the four walls is drawn, from 0 to 1."""
    depth_scale: float
    """1.002 puts the far clipping plane at 100 metres, and 1 removes it."""
    dark_limit: float
    """Stripes and checks are lighter than a colour whose channels are all below this, and otherwise darker."""
    spot_shear: float
    """Tilts the lattice of spots, so that no flat side of a shape lies between two of its layers."""
    picture_wrap: int
    read_layers: Callable[[Catalogue], np.ndarray]
    """Reads the textures and then the cards as (pictures, TILE_SIZE, TILE_SIZE, 3) uint8."""


def _read_format_1_layers(catalogue: Catalogue) -> np.ndarray:
    return np.stack([read_format_1_picture(path) for path in (*catalogue.textures.values(), *catalogue.cards.values())])


def _read_layers(catalogue: Catalogue) -> np.ndarray:
    return np.stack([*map(read_texture, catalogue.textures.values()), *read_cards(list(catalogue.cards.values()))])


_STYLES = {
    1: _Style(
        version=1,
        floor_colour=(0.66, 0.62, 0.50),
        wall_colour=(0.26, 0.44, 0.50),
        wall_shading=1.0,
        depth_scale=1.002,
        dark_limit=0.0,
        spot_shear=0.0,
        picture_wrap=gl.GL_REPEAT,
        read_layers=_read_format_1_layers,
    ),
    2: _Style(
        version=2,
        floor_colour=(0.88, 0.76, 0.52),
        wall_colour=(0.47, 0.68, 0.98),
        wall_shading=0.4,
        depth_scale=1.0,
        dark_limit=0.2,
        spot_shear=0.3,
        picture_wrap=gl.GL_MIRRORED_REPEAT,
        read_layers=_read_layers,
    ),
}

_CONTEXT_THREAD = threading.current_thread()
_deletion_queue: list[tuple[Any, int]] = []
"""The delete function and name of each OpenGL object whose renderer was closed or garbage-collected."""


class RenderError(RuntimeError):
    """No valid frame can be drawn."""


def _activate_context() -> None:
    """Make the context current, and delete the objects that are queued for deletion."""
    if threading.current_thread() is not _CONTEXT_THREAD:
        raise RenderError(
            f'cannot render in thread "{threading.current_thread().name}": the OpenGL context belongs to thread '
            f'"{_CONTEXT_THREAD.name}". Render in that thread only, or use one process for each environment.'
        )
    window = get_hidden_window()
    if gl.current_context is not window.context:
        window.switch_to()
    while _deletion_queue:
        delete, name = _deletion_queue.pop()
        delete(1, byref(gl.GLuint(name)))


def _check_errors(operation: str) -> None:
    if code := gl.glGetError():
        cause = "out of memory" if code == gl.GL_OUT_OF_MEMORY else f"error {code:#06x}"
        raise RenderError(f"OpenGL reported {cause} while {operation}. Try a lower resolution or fewer pictures.")


def _upload_buffer(target: int, data: Any, usage: int) -> None:
    gl.glBufferData(target, data.nbytes, data.ctypes.data, usage)


@cache
def _compile_program(style: _Style, *flags: str) -> _CompiledProgram:
    """Compile the shaders with the macros `flags` defined. Omitting an unused feature makes them faster."""
    defines = dict.fromkeys(flags, 1) | {
        "MAX_INSTANCE_COUNT": MAX_INSTANCE_COUNT,
        "PITCH": CAMERA_PITCH,
        "FOCAL_LENGTH": 1 / np.tan(FIELD_OF_VIEW / 2),
        "WALL_COLOUR": f"vec3{style.wall_colour}",
        "WALL_SHADING": style.wall_shading,
        "DEPTH_SCALE": style.depth_scale,
        "DARK_LIMIT": style.dark_limit,
        "SPOT_SHEAR": style.spot_shear,
    }
    preamble = "#version 330 core\n" + "".join(f"#define {name} {value}\n" for name, value in defines.items())
    shader_directory = files("wuglab.stimuli.rendering") / "shaders"
    program = ShaderProgram(
        *(
            Shader(preamble + (shader_directory / f"{stage}.glsl").read_text(), stage)
            for stage in ("vertex", "fragment")
        )
    )
    gl.glUniformBlockBinding(program.id, gl.glGetUniformBlockIndex(program.id, b"Instances"), 0)
    return _CompiledProgram(
        program,
        gl.glGetUniformLocation(program.id, b"first_instance"),
        gl.glGetUniformLocation(program.id, b"tile_count"),
    )


def _create_wall_mesh() -> shapes.Mesh:
    """Create the walls as a pyramid so tall that they appear vertical. The floor is the clear colour."""
    corners = [(-1, 0, 1), (1, 0, 1), (1, 0, -1), (-1, 0, -1), (0, 3000, 0)]
    return create_mesh([*corners], [[wall, 4, (wall + 1) % 4] for wall in range(4)], [0.8, 0.6, 0.75, 0.9, 1])


class Renderer:
    """Turns scenes into frames of one size. It works only in the thread that first imported this module."""

    def __init__(self, catalogue: Catalogue, resolution: int) -> None:
        self.catalogue = catalogue
        self.resolution = resolution
        self._uploaded_meshes: dict[tuple[int, int], _UploadedMesh] = {}
        self._max_tile_count = max(1, min(64, _MAX_FRAMEBUFFER_HEIGHT // resolution))
        # By shape code: 0, or the fragment shader's negative pattern code for a card.
        self._card_codes = np.zeros(len(catalogue.labels["shape"]), np.int32)
        for layer, name in enumerate(catalogue.cards, len(catalogue.textures)):
            self._card_codes[catalogue.encode_label("shape", name)] = -(len(PATTERNS) + 1 + layer)
        self._texture_arrays: dict[_Style, int] = {}
        self._gl_objects: list[tuple[Any, int]] = []
        # The garbage collector may run in any thread, so it only queues the objects.
        self._finalizer = weakref.finalize(self, _deletion_queue.extend, self._gl_objects)
        _activate_context()
        self._framebuffer = self._create_object(gl.glGenFramebuffers, gl.glDeleteFramebuffers)
        gl.glBindFramebuffer(gl.GL_FRAMEBUFFER, self._framebuffer)
        for internal_format, attachment in (
            (gl.GL_RGBA8, gl.GL_COLOR_ATTACHMENT0),
            (gl.GL_DEPTH_COMPONENT16, gl.GL_DEPTH_ATTACHMENT),
        ):
            buffer = self._create_object(gl.glGenRenderbuffers, gl.glDeleteRenderbuffers)
            gl.glBindRenderbuffer(gl.GL_RENDERBUFFER, buffer)
            gl.glRenderbufferStorage(gl.GL_RENDERBUFFER, internal_format, resolution, resolution * self._max_tile_count)
            gl.glFramebufferRenderbuffer(gl.GL_FRAMEBUFFER, attachment, gl.GL_RENDERBUFFER, buffer)
        self._instance_buffer = self._create_object(gl.glGenBuffers, gl.glDeleteBuffers)
        _check_errors(f"creating a framebuffer for resolution {resolution}")
        if (status := gl.glCheckFramebufferStatus(gl.GL_FRAMEBUFFER)) != gl.GL_FRAMEBUFFER_COMPLETE:
            raise RenderError(f"the framebuffer for resolution {resolution} is incomplete (status {status:#06x}).")

    def close(self) -> None:
        """Free the OpenGL objects. Called from another thread, it leaves that to the next use of any renderer."""
        self._finalizer()
        if threading.current_thread() is _CONTEXT_THREAD:
            _activate_context()

    def _create_object(self, generate: Any, delete: Any) -> int:
        name = gl.GLuint()
        generate(1, byref(name))
        self._gl_objects.append((delete, name.value))
        return name.value

    def render_frames(
        self,
        objects: np.ndarray,
        pose: np.ndarray,
        room_half_width: np.ndarray,
        tick: np.ndarray | int = 0,
        rendering: int = RENDERING_VERSION,
    ) -> np.ndarray:
        """Render one frame for each room.

        Args:
            objects: (rooms, objects) of `OBJECT_DTYPE`.
            pose: (rooms, 3), as in `movement.apply_moves`.
            room_half_width: (rooms,), in centimetres.
            tick: The ticks since each trial started, which set the angle of spinning objects.
            rendering: The rendering version; see `scene.RENDERING_VERSION`.

        Returns:
            (rooms, resolution, resolution, 3) uint8, top row first.

        Raises:
            RenderError: The renderer is closed, the thread does not own the context, or OpenGL reports an error.
        """
        if not self._finalizer.alive:
            raise RenderError("cannot render after close(). Create a new environment or renderer.")
        _activate_context()
        style = _STYLES[rendering]
        if style not in self._texture_arrays:
            self._texture_arrays[style] = self._upload_texture_array(style)
        gl.glBindFramebuffer(gl.GL_FRAMEBUFFER, self._framebuffer)
        gl.glBindBufferBase(gl.GL_UNIFORM_BUFFER, 0, self._instance_buffer)
        gl.glBindTexture(gl.GL_TEXTURE_2D_ARRAY, self._texture_arrays[style])
        for feature in gl.GL_CULL_FACE, gl.GL_CLIP_DISTANCE0, gl.GL_CLIP_DISTANCE1:
            gl.glEnable(feature)
        gl.glFrontFace(gl.GL_CW)
        instances, mesh_keys = self._build_instances(objects, pose, room_half_width, tick)
        frames = np.empty((len(objects), self.resolution, self.resolution, 4), np.uint8)
        batch_size = min(self._max_tile_count, MAX_INSTANCE_COUNT // mesh_keys.shape[1])
        for start in range(0, len(objects), batch_size):
            batch = slice(start, start + batch_size)
            self._draw_tiles(instances[batch], mesh_keys[batch], frames[batch], style)
        _check_errors("drawing frames")
        return frames[..., :3]

    def _build_instances(
        self, objects: np.ndarray, pose: np.ndarray, room_half_width: np.ndarray, tick: np.ndarray | int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the instances of each room: its walls at index 0, then its objects.

        Returns:
            The vertex shader's `instance_data` as (rooms, 1 + objects, 12) floats, and (rooms, 1 + objects) mesh keys.
        """
        room_count, object_count = objects.shape
        card_codes = self._card_codes[objects["shape"]]
        mesh_keys = np.full((room_count, object_count + 1), _ROOM_KEY)
        mesh_keys[:, 1:] = np.where(card_codes, _CARD_KEY, objects["shape"] * _MORPH_STRIDE + objects["morph"])
        # Horizontal offsets from the camera, as forward + 1j * right.
        offset = np.zeros(mesh_keys.shape, complex)
        offset[:, 1:] = (objects["z"] + 1j * objects["x"]) / 100
        offset = (offset - (pose[:, 1:2] + 1j * pose[:, :1])) * np.exp(-1j * pose[:, 2:])
        yaw = np.repeat(pose[:, 2:], object_count + 1, 1)
        yaw[:, 1:] += np.radians(objects["angle"] + objects["spin"] * np.reshape(tick, (-1, 1))) * (card_codes == 0)

        instances = np.zeros((room_count, object_count + 1, _INSTANCE_FLOAT_COUNT), np.float32)
        instances[..., _X] = offset.imag
        instances[..., _Y] = -EYE_HEIGHT
        instances[:, 1:, _Y] += objects["y"] / 100
        instances[..., _Z] = -offset.real
        instances[:, 0, _SCALE] = room_half_width / 100
        instances[:, 1:, _SCALE] = objects["size"] * (OBJECT_HEIGHT / 100)
        instances[..., _YAW_COSINE] = np.cos(yaw)
        instances[..., _YAW_SINE] = np.sin(yaw)
        instances[:, 1:, _RGB] = (objects["rgb"][..., None] >> (16, 8, 0) & 255) / 255
        instances[:, 1:, _PATTERN] = np.where(card_codes, card_codes, objects["pattern"])

        # Cull against the side planes of the view frustum. An instance's scale bounds its mesh's radius.
        depth = offset.real + EYE_HEIGHT * CAMERA_PITCH
        plane_distance = abs(offset.imag) * np.cos(FIELD_OF_VIEW / 2) - depth * np.sin(FIELD_OF_VIEW / 2)
        is_outside = plane_distance > instances[..., _SCALE]
        mesh_keys[:, 1:][(objects["shape"] < 0) | is_outside[:, 1:]] = _CULLED_KEY
        return instances, mesh_keys

    def _draw_tiles(self, instances: np.ndarray, mesh_keys: np.ndarray, frames: np.ndarray, style: _Style) -> None:
        """Draw one tile for each room of `instances`, and read them into `frames` (rooms, height, width, 4)."""
        tile_count = len(instances)
        height = self.resolution * tile_count
        instances[..., _TILE_INDEX] = np.arange(tile_count)[:, None]
        # Sorting by mesh allows one instanced draw call for each mesh.
        order = mesh_keys.argsort(None, kind="stable")
        instance_data = np.zeros((MAX_INSTANCE_COUNT, _INSTANCE_FLOAT_COUNT), np.float32)
        instance_data[: len(order)] = instances.reshape(-1, _INSTANCE_FLOAT_COUNT)[order]
        _upload_buffer(gl.GL_UNIFORM_BUFFER, instance_data, gl.GL_STREAM_DRAW)
        gl.glViewport(0, 0, self.resolution, height)
        gl.glClearColor(*style.floor_colour, 1)
        gl.glClear(gl.GL_COLOR_BUFFER_BIT | gl.GL_DEPTH_BUFFER_BIT)

        unique_keys, counts = np.unique(mesh_keys, return_counts=True)
        instance_ranges = {}
        first_instance = 0
        for key, count in zip(unique_keys.tolist(), counts.tolist()):
            if key != _CULLED_KEY:
                instance_ranges[key] = range(first_instance, first_instance + count)
            first_instance += count
        gl.glDisable(gl.GL_DEPTH_TEST)
        self._draw_meshes({_ROOM_KEY: instance_ranges.pop(_ROOM_KEY)}, tile_count, style, "ROOM")
        gl.glEnable(gl.GL_DEPTH_TEST)
        flags = []
        if instance_data[:, _PATTERN].any():
            flags.append("PATTERNS")
        if self._texture_arrays[style]:
            flags.append("PICTURES")
        self._draw_meshes(instance_ranges, tile_count, style, *flags)
        gl.glReadPixels(0, 0, self.resolution, height, gl.GL_RGBA, gl.GL_UNSIGNED_BYTE, frames.ctypes.data)

    def _draw_meshes(self, instance_ranges: dict[int, range], tile_count: int, style: _Style, *flags: str) -> None:
        """Draw each mesh key of `instance_ranges` for its range of the uniform buffer."""
        program = _compile_program(style, *flags)
        gl.glUseProgram(program.shader_program.id)
        gl.glUniform1f(program.tile_count_location, tile_count)
        for key, instance_range in instance_ranges.items():
            mesh = self._uploaded_meshes.get((key, style.version)) or self._upload_mesh(key, style.version)
            gl.glBindVertexArray(mesh.vertex_array)
            gl.glUniform1i(program.first_instance_location, instance_range.start)
            gl.glDrawElementsInstanced(gl.GL_TRIANGLES, mesh.index_count, gl.GL_UNSIGNED_INT, None, len(instance_range))

    def _load_mesh(self, key: int, version: int) -> shapes.Mesh:
        if key < 0:
            return _create_wall_mesh() if key == _ROOM_KEY else create_card_mesh()
        return load_mesh(self.catalogue, *divmod(key, _MORPH_STRIDE), version)

    def _upload_mesh(self, key: int, version: int) -> _UploadedMesh:
        vertices, faces = shapes.build_flat_shaded_buffers(self._load_mesh(key, version))
        vertex_array = self._create_object(gl.glGenVertexArrays, gl.glDeleteVertexArrays)
        gl.glBindVertexArray(vertex_array)
        for target, data in (gl.GL_ARRAY_BUFFER, vertices), (gl.GL_ELEMENT_ARRAY_BUFFER, faces):
            gl.glBindBuffer(target, self._create_object(gl.glGenBuffers, gl.glDeleteBuffers))
            _upload_buffer(target, data, gl.GL_STATIC_DRAW)
        for attribute, (start, size) in enumerate([(0, 4), (4, 3)]):
            gl.glEnableVertexAttribArray(attribute)
            gl.glVertexAttribPointer(attribute, size, gl.GL_FLOAT, False, vertices.strides[0], 4 * start)
        self._uploaded_meshes[key, version] = _UploadedMesh(vertex_array, faces.size)
        return self._uploaded_meshes[key, version]

    def _upload_texture_array(self, style: _Style) -> int:
        """Upload the textures and cards, and return the OpenGL name of their array, or 0 if there are none."""
        if not (self.catalogue.textures or self.catalogue.cards):
            return 0
        layers = style.read_layers(self.catalogue)
        texture = self._create_object(gl.glGenTextures, gl.glDeleteTextures)
        target = gl.GL_TEXTURE_2D_ARRAY
        gl.glBindTexture(target, texture)
        gl.glTexImage3D(
            target,
            0,
            gl.GL_RGB8,
            TILE_SIZE,
            TILE_SIZE,
            len(layers),
            0,
            gl.GL_RGB,
            gl.GL_UNSIGNED_BYTE,
            layers.ctypes.data,
        )
        gl.glTexParameteri(target, gl.GL_TEXTURE_MIN_FILTER, gl.GL_LINEAR_MIPMAP_LINEAR)
        for axis in gl.GL_TEXTURE_WRAP_S, gl.GL_TEXTURE_WRAP_T:
            gl.glTexParameteri(target, axis, style.picture_wrap)
        gl.glGenerateMipmap(target)
        return texture
