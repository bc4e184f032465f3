"""Images of a target ball at each cell of a vertical grid around a landmark box."""

from contextlib import closing

import numpy as np

from wuglab.stimuli.catalogue import Catalogue
from wuglab.stimuli.room.scene import OBJECT_HEIGHT, create_empty_scenes
from wuglab.stimuli.spatial.templates import SpatialTemplates
lazy from wuglab.stimuli.rendering.opengl_renderer import Renderer

# In centimetres. At this size and distance the grid fills the view and stays above the floor.
_GRID_SIZE = 230
_GRID_DISTANCE = 240
_ROOM_HALF_WIDTH = 400
# Fixed, because the spatial tasks log no rendering version and stored models were trained on these images.
GRID_RENDERING_VERSION = 1
_SUPERSAMPLING = 4  # the ball is only a few pixels wide


def render_grid_images(templates: SpatialTemplates, resolution: int) -> np.ndarray:
    """Render one image for each of `templates.cells`, as (cells, resolution, resolution, 3) uint8."""
    catalogue = Catalogue()
    coordinates = np.array([(cell, templates.landmark) for cell in templates.cells], float)
    low = coordinates.min(axis=(0, 1))
    high = coordinates.max(axis=(0, 1))
    cell_size = _GRID_SIZE / ((high - low).max() + 1)
    objects = create_empty_scenes(len(coordinates), 2)
    objects["shape"] = [catalogue.encode_label("shape", shape) for shape in ("ball", "box")]
    objects["rgb"] = [int.from_bytes(bytes(catalogue.colour_rgb[colour])) for colour in ("red", "blue")]
    objects["size"] = round(0.9 * cell_size / OBJECT_HEIGHT)
    objects["x"] = np.rint(cell_size * (coordinates[..., 1] - (low[1] + high[1]) / 2))
    objects["y"] = np.rint(cell_size * (high[0] - coordinates[..., 0]))
    objects["z"] = _GRID_DISTANCE
    with closing(Renderer(catalogue, _SUPERSAMPLING * resolution)) as renderer:
        frames = renderer.render_frames(
            objects,
            np.zeros((len(coordinates), 3)),
            np.full(len(coordinates), _ROOM_HALF_WIDTH),
            rendering=GRID_RENDERING_VERSION,
        )
    blocks = frames.reshape(-1, resolution, _SUPERSAMPLING, resolution, _SUPERSAMPLING, 3)
    return blocks.mean(axis=(2, 4)).round().astype(np.uint8)
