"""Decodes an image file to upright 8-bit sRGB with alpha."""

import io
import warnings
from collections.abc import Generator
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePath

import numpy as np
from PIL import Image, ImageCms, ImageOps, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError

from wuglab.common.errors import InputError
from wuglab.common.paths import require_file

MAX_PIXEL_COUNT = 50_000_000
# Pillow passes these to an external interpreter.
_VECTOR_FORMATS = ("EPS", "WMF")
# Their further frames are layers, previews or gain maps of the first.
_SINGLE_IMAGE_FORMATS = ("MPO", "PSD")
_UNSUPPORTED_SUFFIXES = (".svg", ".eps", ".ps", ".pdf", ".wmf", ".emf", ".heic", ".heif", ".jxl")
_DISPLAY_GAMMA = 2.2

# Image editors write XMP chunks above Pillow's default of 1 MB. MAX_TEXT_MEMORY still bounds their total.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


@cache
def list_raster_formats() -> list[str]:
    """Return the names of the formats that Pillow decodes in process."""
    Image.init()
    return [name for name in Image.ID if name not in _VECTOR_FORMATS]


def has_image_suffix(file_name: str) -> bool:
    """Return whether `file_name` ends in the suffix of an image format, supported or not."""
    suffix = PurePath(file_name).suffix.lower()
    return bool(suffix) and (suffix in _UNSUPPORTED_SUFFIXES or suffix in Image.registered_extensions())


def decode_image(path: Path) -> Image.Image:
    """Return the image at `path` in mode RGBA, with its orientation, bit depth and colour profile applied."""
    with _open_image(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return _convert_to_srgb(_convert_to_8_bit(path, image), image)


def verify_image(path: Path) -> None:
    """Raise the InputError that `decode_image` would, but faster: a PNG is checksummed and a JPEG decoded small."""
    with _open_image(path) as image:
        if image.format == "PNG":
            image.verify()
        else:
            image.draft(None, (1, 1))
            image.load()
            _convert_to_8_bit(path, image)


@contextmanager
def _open_image(path: Path) -> Generator[Image.Image]:
    """Open a supported image. An exception while it is open becomes an InputError that names `path`."""
    require_file(path)
    size_message = f"{path}: a picture may have {MAX_PIXEL_COUNT:,} pixels at most. Scale it down."
    try:
        # Pillow warns of large images, which are refused here, and of damaged metadata, which viewers skip.
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=list_raster_formats()) as image:
            if image.width * image.height > MAX_PIXEL_COUNT:
                raise InputError(size_message)
            if getattr(image, "is_animated", False) and image.format not in _SINGLE_IMAGE_FORMATS:
                raise InputError(f"{path}: animated and multi-page pictures are not supported. Save one frame as PNG.")
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(size_message) from error
    except UnidentifiedImageError as error:
        suffix = path.suffix.lower()
        cause = f"{suffix} is not supported" if suffix in _UNSUPPORTED_SUFFIXES else "unknown format or damaged header"
        raise InputError(f"{path}: cannot be read as a picture ({cause}). Save it as PNG or JPEG.") from error
    except Exception as error:  # Pillow's decoders raise OSError, ValueError, SyntaxError, struct.error and others.
        raise InputError(f"{path}: cannot be read as a picture ({error}). Save it again as PNG or JPEG.") from error


def _convert_to_8_bit(path: Path, image: Image.Image) -> Image.Image:
    """Rescale greyscale samples of more than 8 bits, which `Image.convert` would clip."""
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    samples = np.asarray(image)
    tags = image.tag_v2 if isinstance(image, TiffImagePlugin.TiffImageFile) else {}
    (bit_count, *_) = tags.get(TiffImagePlugin.BITSPERSAMPLE, (16,))
    if image.mode == "I" and image.format != "PPM":
        raise InputError(
            f"{path}: signed and 32-bit integer samples have no standard display range. Save it as 8- or 16-bit PNG."
        )
    maximum = 1 if image.mode == "F" else 2**bit_count - 1
    if not 0 <= samples.min() <= samples.max() <= maximum:
        raise InputError(
            f"{path}: its floating-point samples range from {samples.min():g} to {samples.max():g}, outside 0 to 1. "
            "Rescale them, or save it as 8- or 16-bit PNG."
        )
    levels = np.rint(samples * np.float32(255 / maximum)).astype(np.uint8)
    is_white_zero = tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0
    result = Image.fromarray(255 - levels if is_white_zero else levels)
    if "transparency" in image.info:
        result.putalpha(Image.fromarray(samples != image.info["transparency"]))
    return result


def _convert_to_srgb(image: Image.Image, source: Image.Image) -> Image.Image:
    """Apply the ICC profile or PNG gamma in the metadata of `source` to its 8-bit `image`."""
    result = image.convert("RGBA")
    if profile := source.info.get("icc_profile"):
        mode = "CMYK" if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
        try:
            managed = ImageCms.profileToProfile(
                image.convert(mode), io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
        except ImageCms.PyCMSError:
            return result  # Viewers also ignore a profile that is damaged or is for another colour space.
        assert managed is not None
        managed.putalpha(result.getchannel("A"))
        return managed
    if source.format == "PNG" and source.info.get("gamma") and "srgb" not in source.info:
        exponent = 1 / (source.info["gamma"] * _DISPLAY_GAMMA)
        curve = [round(255 * (level / 255) ** exponent) for level in range(256)]
        return result.point([*curve * 3, *range(256)])
    return result
