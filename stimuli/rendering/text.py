"""Renders text in any script with Pillow, because pyglet's labels lack shaping and bidirectional layout."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from PIL import Image, ImageDraw, ImageFont, features
lazy from matplotlib import get_data_path
lazy from matplotlib.font_manager import findSystemFonts
lazy from matplotlib.ft2font import FT2Font

from wuglab.common.errors import InputError


@cache
def _read_font_characters(path: str) -> frozenset[str]:
    try:
        return frozenset(map(chr, FT2Font(path).get_charmap()))
    except RuntimeError, OSError:  # such as a font of coloured bitmaps
        return frozenset()


def _iterate_font_paths() -> Iterator[str]:
    yield f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf"
    yield from _list_installed_fonts()


@cache
def _list_installed_fonts() -> list[str]:
    return sorted(findSystemFonts(), key=lambda path: (bool(re.search("Bold|Italic|Oblique|Serif", path)), path))


def find_font(text: str) -> str:
    """Return the path of a font with a glyph for every character of `text`: DejaVu Sans, or else a system font."""
    characters = {character for character in text if unicodedata.category(character)[0] not in "ZC"}
    if not features.check("raqm") and any(
        unicodedata.bidirectional(character) in ("R", "AL") for character in characters
    ):
        raise InputError(f'"{text:.40}" runs right to left, which Pillow cannot write without FriBiDi. Install that.')
    for path in _iterate_font_paths():
        if characters <= _read_font_characters(path):
            return path
    raise InputError(f'no font on this computer has all the letters of "{text:.40}". Install one, such as Noto Sans.')


def _wrap_paragraph(paragraph: str, font: ImageFont.FreeTypeFont, width: int) -> Iterator[str]:
    line = ""
    for word in re.findall(r"\s*\S+", paragraph):
        # A script without spaces is broken between any two characters.
        for segment in word if font.getlength(word) > width else [word]:
            if line and font.getlength(line + segment) > width:
                yield line
                line = ""
            line = (line + segment).lstrip()
    yield line


def render_text(text: str, size: int, width: int, height: int) -> Image.Image:
    """Render `text` white on black, wrapped and centred, at font `size` or smaller, in `width` by `height` pixels."""
    image = Image.new("RGB", (width, height))
    path = find_font(text)
    canvas = ImageDraw.Draw(image)
    centre = (width / 2, height / 2)
    while True:
        font = ImageFont.truetype(path, size)
        lines = "\n".join(line for paragraph in text.split("\n") for line in _wrap_paragraph(paragraph, font, width))
        _, top, _, bottom = canvas.textbbox(centre, lines, font, "mm", size / 3, "center")
        if size <= 8 or (top >= 0 and bottom <= height):
            break
        size -= 2
    canvas.text(centre, lines, "white", font, "mm", size / 3, "center")
    return image
