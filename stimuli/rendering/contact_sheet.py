"""Enlarges and captions frames, and arranges them in a grid for previews."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from wuglab.common.errors import InputError
from wuglab.stimuli.rendering.text import find_font

_MIN_TILE_SIZE = 252
_LINE_HEIGHT = 19
_MIN_FONT_SIZE = 8


def _load_font(text: str, size: int, width: int) -> ImageFont.FreeTypeFont:
    """Return a font of `size`, or as small as `_MIN_FONT_SIZE` if `text` would be wider than `width` pixels."""
    try:
        font = ImageFont.truetype(find_font(text), size)
    except InputError:  # missing glyphs in a caption must not prevent the preview
        font = ImageFont.truetype(find_font(""), size)
    while font.size > _MIN_FONT_SIZE and font.getlength(text) > width:
        font = font.font_variant(size=font.size - 1)
    return font


def add_caption(frame: np.ndarray, title: str, note: str = "") -> Image.Image:
    """Enlarge `frame` (size, size, 3) without interpolation, and write `title` and `note` below it."""
    size = max(_MIN_TILE_SIZE, len(frame))
    tile = Image.new("RGB", (size, size + 2 * _LINE_HEIGHT + 6), "white")
    tile.paste(Image.fromarray(frame).resize((size, size), Image.Resampling.NEAREST))
    canvas = ImageDraw.Draw(tile)
    canvas.text((4, size + 3), title, "black", _load_font(title, 14, size - 4))
    canvas.text((4, size + 3 + _LINE_HEIGHT), note, "#555", _load_font(note, 11, size - 4))
    return tile


def create_contact_sheet(tiles: list[Image.Image], column_count: int) -> Image.Image:
    """Arrange `tiles`, which have equal sizes, in rows of `column_count`."""
    width, height = (size + 6 for size in tiles[0].size)
    sheet = Image.new("RGB", (width * column_count, height * math.ceil(len(tiles) / column_count)), "white")
    for index, tile in enumerate(tiles):
        sheet.paste(tile, (3 + width * (index % column_count), 3 + height * (index // column_count)))
    return sheet
