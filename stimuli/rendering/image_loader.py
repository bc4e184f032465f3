"""Users' images as square tiles, for cards and textures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from wuglab.stimuli.rendering.image_decoder import decode_image, list_raster_formats

TILE_SIZE = 128
MAX_PICTURE_COUNT = 2000
# Grey levels, in order of preference.
BACKGROUND_LEVELS = (255, 128, 0)
_MIN_CONTRAST = 32
_MAX_HIDDEN_OUTLINE_FRACTION = 1 / 3


def read_cards(paths: Sequence[Path]) -> np.ndarray:
    """Return (len(paths), TILE_SIZE, TILE_SIZE, 3) uint8 tiles, each holding a whole image at its own aspect ratio.

    All tiles share one background level, so that the background does not distinguish one card from another.
    """
    tiles = np.zeros((len(paths), TILE_SIZE, TILE_SIZE, 4), np.uint8)
    hidden_fractions = np.zeros(len(BACKGROUND_LEVELS))
    for index, path in enumerate(paths):
        image = decode_image(path)
        width, height = (max(1, round(length / max(image.size) * TILE_SIZE)) for length in image.size)
        pixels = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
        hidden_fractions = np.maximum(hidden_fractions, _measure_hidden_outline(pixels))
        top = round((TILE_SIZE - height) / 2)
        left = round((TILE_SIZE - width) / 2)
        tiles[index, top : top + height, left : left + width] = pixels
    level = _select_background(hidden_fractions)
    return np.array([_composite_tile(tile, level) for tile in tiles], np.uint8).reshape(-1, TILE_SIZE, TILE_SIZE, 3)


def read_texture(path: Path) -> np.ndarray:
    """Return a (TILE_SIZE, TILE_SIZE, 3) uint8 tile that the image at `path` is stretched to fill."""
    pixels = np.asarray(decode_image(path).resize((TILE_SIZE, TILE_SIZE), Image.Resampling.BICUBIC))
    return _composite_tile(pixels, _select_background(_measure_hidden_outline(pixels)))


def read_format_1_picture(path: Path) -> np.ndarray:
    """Return the (TILE_SIZE, TILE_SIZE, 3) uint8 tile of log format 1: unmanaged colour, padded with white."""
    with Image.open(path, formats=list_raster_formats()) as image:
        tile = ImageOps.pad(ImageOps.exif_transpose(image).convert("RGBA"), (TILE_SIZE, TILE_SIZE), color=(0, 0, 0, 0))
    return _composite_tile(np.asarray(tile), 255)


def _measure_hidden_outline(pixels: np.ndarray) -> np.ndarray:
    """For (height, width, 4) `pixels`, the fraction of the alpha outline that each background level would hide."""
    alpha = pixels[..., 3]
    is_figure = alpha > alpha.max() // 2
    padded = np.pad(is_figure, 1, mode="edge")
    is_interior = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    outline = pixels[is_figure & ~is_interior, :3].astype(int)
    if not len(outline):
        return np.zeros(len(BACKGROUND_LEVELS))
    return np.array([np.mean(np.abs(outline - level).max(axis=1) < _MIN_CONTRAST) for level in BACKGROUND_LEVELS])


def _select_background(hidden_fractions: np.ndarray) -> int:
    """Return the first level that hides little of any outline, or else the level that hides least."""
    return BACKGROUND_LEVELS[np.argmin(np.maximum(hidden_fractions, _MAX_HIDDEN_OUTLINE_FRACTION))]


def _composite_tile(pixels: np.ndarray, level: int) -> np.ndarray:
    background = Image.new("RGBA", (TILE_SIZE, TILE_SIZE), (level, level, level, 255))
    return np.asarray(Image.alpha_composite(background, Image.fromarray(pixels)).convert("RGB"))
