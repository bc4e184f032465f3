"""Renders pictures on a plain background, without a room, lighting or perspective. It does not use OpenGL."""

from functools import lru_cache

import numpy as np
from PIL import Image

from wuglab.common.errors import InputError
from wuglab.stimuli.catalogue import Catalogue
from wuglab.stimuli.rendering.image_decoder import decode_image

MAX_FLAT_PICTURE_COUNT = 50_000
_CACHE_BYTES = 256 * 2**20
_GAP_FRACTION = 1 / 16  # of a cell, left empty around a reduced picture that has neighbours


def compute_flat_screen_positions(objects: np.ndarray) -> np.ndarray:
    """Return (rooms, objects): the horizontal frame coordinate, from 0 to 1, of the option at each position.

    Args:
        objects: (rooms, objects) of `OBJECT_DTYPE`.
    """
    option_counts = ((objects["shape"] >= 0) & (objects["position"] >= 0)).sum(1, keepdims=True)
    return (np.arange(objects.shape[1]) + 0.5) / np.maximum(option_counts, 1)


class FlatRenderer:
    """Turns scenes of pictures into frames of one size. Pictures are decoded on demand, into a bounded cache.

    Args:
        catalogue: Gives the file of each picture.
        resolution: The side of a frame in pixels.
        background: Red, green and blue, from 0 to 255.
    """

    def __init__(self, catalogue: Catalogue, resolution: int, background: tuple[int, int, int]) -> None:
        self.catalogue = catalogue
        self.resolution = resolution
        self.background = background
        self._empty_frame = np.full((resolution, resolution, 3), background, np.uint8)
        self._get_tile = lru_cache(_CACHE_BYTES // self._empty_frame.nbytes)(self._load_tile)

    def close(self) -> None:
        """Free the decoded pictures."""
        self._get_tile.cache_clear()

    def render_frames(
        self,
        objects: np.ndarray,
        pose: np.ndarray | None = None,
        room_half_width: np.ndarray | None = None,
        tick: np.ndarray | int = 0,
        rendering: int = 0,
    ) -> np.ndarray:
        """Render one frame for each room: its options in a row by position, and its other objects in a row above.

        Args:
            objects: (rooms, objects) of `OBJECT_DTYPE`. Only `shape` and `position` are read.
            pose: Unused, as are the remaining parameters, which are those of `Renderer.render_frames`.

        Returns:
            (rooms, resolution, resolution, 3) uint8, top row first.
        """
        frames = np.repeat(self._empty_frame[None], len(objects), 0)
        for frame, shapes, positions in zip(frames, objects["shape"].tolist(), objects["position"].tolist()):
            visible_objects = [(position, shape) for position, shape in zip(positions, shapes) if shape >= 0]
            exemplars = [shape for position, shape in visible_objects if position < 0]
            options = [shape for position, shape in sorted(visible_objects) if position >= 0]
            if visible_objects:
                self._draw_rows(frame, [row for row in (exemplars, options) if row])
        return frames

    def _draw_rows(self, frame: np.ndarray, rows: list[list[int]]) -> None:
        """Draw `rows` of shape codes from the top. All cells have one size, so an exemplar has the options' scale."""
        cell_width = max(1, self.resolution // max(map(len, rows)))
        cell_height = max(1, self.resolution // len(rows))
        for row_index, row in enumerate(rows):
            for column_index, shape in enumerate(row):
                tile = self._get_tile(shape, cell_width, cell_height)
                height, width, _ = tile.shape
                top = self._centre_tile(height, row_index, len(rows))
                left = self._centre_tile(width, column_index, len(row))
                frame[top : top + height, left : left + width] = tile

    def _centre_tile(self, length: int, index: int, count: int) -> int:
        """Return the first pixel of a tile of `length` pixels that is centred in part `index` of `count`."""
        return max(0, ((2 * index + 1) * self.resolution - length * count) // (2 * count))

    def _load_tile(self, shape: int, cell_width: int, cell_height: int) -> np.ndarray:
        """Return the picture with code `shape` as (height, width, 3) uint8, reduced only if it exceeds the cell."""
        name = self.catalogue.labels["shape"][shape]
        if name not in self.catalogue.cards:
            raise InputError(f'"{name}" is not a picture, and display: flat shows only pictures. Use display: room.')
        picture = decode_image(self.catalogue.cards[name])
        image = Image.alpha_composite(Image.new("RGBA", picture.size, self.background), picture).convert("RGB")
        scale = min(cell_width / image.width, cell_height / image.height)
        if scale < 1:
            if min(cell_width, cell_height) < self.resolution:
                scale *= 1 - _GAP_FRACTION
            size = (max(1, round(scale * image.width)), max(1, round(scale * image.height)))
            image = image.resize(size, Image.Resampling.BICUBIC)
        return np.asarray(image)
