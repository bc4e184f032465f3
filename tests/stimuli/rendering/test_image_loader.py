import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw, PngImagePlugin

from wuglab.common.errors import InputError
from wuglab.stimuli.rendering.image_decoder import decode_image
from wuglab.stimuli.rendering.image_loader import read_cards, read_format_1_picture, read_texture

LEVELS = np.array([[0, 51, 102, 255]])


@pytest.fixture
def save_image(tmp_path):
    def save(image, name="image.png", **options):
        image.save(tmp_path / name, **options)
        return tmp_path / name

    return save


def draw_disc(colour):
    image = Image.new("RGBA", (64, 64))
    ImageDraw.Draw(image).ellipse((12, 12, 52, 52), colour)
    return image


@pytest.mark.parametrize(
    ("name", "samples"),
    [
        ("a.png", (LEVELS * 257).astype(np.uint16)),
        ("a.pgm", (LEVELS * 257).astype(np.uint16)),
        ("a.tif", (LEVELS * 257).astype("<u2")),
        ("a.tif", (LEVELS * 257).astype(">u2")),
        ("a.tif", (LEVELS / 255).astype(np.float32)),
    ],
)
def test_high_bit_depths_are_scaled(save_image, name, samples):
    pixels = np.asarray(decode_image(save_image(Image.fromarray(samples), name)))
    assert pixels[0].tolist() == [[level, level, level, 255] for level in LEVELS[0]]


def test_transparent_colours_become_alpha(save_image):
    grey = save_image(Image.fromarray((LEVELS * 257).astype(np.uint16)), transparency=51 * 257)
    assert np.asarray(decode_image(grey))[0, :, 3].tolist() == [255, 0, 255, 255]
    palette = Image.frombytes("P", (2, 1), bytes([0, 1]))
    palette.putpalette([9, 9, 9, 200, 0, 0])
    pixels = np.asarray(decode_image(save_image(palette, "a.gif", transparency=0)))
    assert pixels[0, 0, 3] == 0
    assert pixels[0, 1].tolist() == [200, 0, 0, 255]


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_exif_orientation_is_applied_once(save_image, name):
    image = Image.new("RGB", (64, 32), "white")
    image.paste("black", (0, 0, 32, 16))
    exif = Image.Exif()
    exif[0x0112] = 6  # Rotate 90 degrees clockwise, so that the top-left corner becomes the top-right.
    pixels = np.asarray(decode_image(save_image(image, name, exif=exif)))[..., 0]
    assert pixels.shape == (64, 32)
    assert (pixels[16::32, 8::16] > 128).tolist() == [[True, False], [True, True]]


def test_cmyk_jpeg_is_not_inverted(save_image):
    path = save_image(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "a.jpg")
    assert decode_image(path).getpixel((4, 4)) == pytest.approx((255, 0, 0, 255), abs=2)


def test_icc_profile_is_applied_and_keeps_alpha(save_image):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"temp").replace(b"bXYZ", b"rXYZ").replace(b"temp", b"bXYZ")
    image = Image.new("RGBA", (1, 1), (200, 50, 0, 99))
    assert decode_image(save_image(image, icc_profile=swapped)).getpixel((0, 0)) == pytest.approx(
        (0, 50, 200, 99), abs=1
    )
    assert decode_image(save_image(image, icc_profile=b"damaged")).getpixel((0, 0)) == (200, 50, 0, 99)


@pytest.mark.parametrize(("gamma", "expected"), [(100_000, 186), (45_455, 128)])
def test_png_gamma_is_applied(save_image, gamma, expected):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", gamma.to_bytes(4))
    assert decode_image(save_image(Image.new("L", (1, 1), 128), pnginfo=chunks)).getpixel((0, 0))[0] == expected


def test_large_metadata_is_accepted(save_image):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text("comment", "x" * 3_000_000, zip=True)
    assert (read_cards([save_image(Image.new("RGB", (4, 4), "red"), pnginfo=chunks)]) == (255, 0, 0)).all()


@pytest.mark.parametrize(("size", "row_count"), [((400, 100), 32), ((1000, 1), 1)])
def test_card_keeps_its_aspect_ratio_and_texture_fills_its_tile(save_image, size, row_count):
    path = save_image(Image.new("RGB", size, "black"))
    assert (read_cards([path])[0, ..., 0] == 0).sum() == 128 * row_count
    assert not read_texture(path).any()


@pytest.mark.parametrize("size", [(48, 32), (33, 301), (500, 333), (128, 128)])
def test_opaque_8_bit_card_is_unchanged_from_format_1(save_image, size):
    path = save_image(Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)))
    assert np.array_equal(read_cards([path])[0], read_format_1_picture(path))


@pytest.mark.parametrize(
    ("colours", "expected_level"),
    [(["black", "red"], 255), (["white"], 128), (["black", "white"], 128), (["white", "grey"], 0)],
)
def test_cards_share_a_background_that_hides_no_figure(save_image, colours, expected_level):
    tiles = read_cards([save_image(draw_disc(colour), f"{colour}.png") for colour in colours])
    assert (tiles[:, 0, 0] == expected_level).all()
    assert (np.abs(tiles[:, 64, 64].astype(int) - expected_level).max(axis=1) > 100).all()


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.webp", "a.tif"])
def test_several_frames_are_refused(save_image, name):
    path = save_image(draw_disc("red"), name, save_all=True, append_images=[draw_disc("blue")])
    with pytest.raises(InputError, match="animated and multi-page"):
        decode_image(path)


def test_camera_jpeg_with_a_preview_frame_is_accepted(save_image):
    preview = Image.new("RGB", (4, 4))
    path = save_image(Image.new("RGB", (8, 8)), "a.jpg", format="MPO", save_all=True, append_images=[preview])
    assert decode_image(path).size == (8, 8)


def test_errors_name_the_cause(save_image, tmp_path):
    (tmp_path / "short.png").write_bytes(save_image(draw_disc("red"), "disc.png").read_bytes()[:120])
    for path, cause in [
        (save_image(Image.fromarray(LEVELS.astype(np.float32)), "float.tif"), "range from 0 to 255"),
        (save_image(Image.fromarray(LEVELS.astype(np.int32)), "integer.tif"), "32-bit integer"),
        (save_image(Image.new("RGB", (4, 4)), "a.eps"), ".eps is not supported"),
        (save_image(Image.new("1", (8000, 8000)), "large.png"), "pixels at most"),
        (tmp_path / "short.png", "truncated"),
        (tmp_path / "Disc.jpg", "no such file"),
        (tmp_path / "discs.png", 'Did you mean "disc.png"'),
        (tmp_path / ".\\disc.png", "no such file.*backslash"),
    ]:
        with pytest.raises(InputError, match=cause):
            decode_image(path)
