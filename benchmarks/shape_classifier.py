"""Can the 40 shapes be told apart, from angles and in colours that a small network never trained on?

python benchmarks/shape_classifier.py                    # train and test
python benchmarks/shape_classifier.py --sheet sheet.png  # a labelled contact sheet instead
"""

import argparse
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import nn

from wuglab.stimuli import shapes
from wuglab.stimuli.catalogue import COLOURS, SHAPES, Catalogue
from wuglab.stimuli.rendering.opengl_renderer import Renderer
from wuglab.stimuli.room.layout import Layout
from wuglab.stimuli.room.scene import assign_colours, create_empty_scenes

RESOLUTION = 84
TARGET_ACCURACY = 0.95
BATCH_SIZE = 64
# Every third colour, and every third ten-degree sector, is kept for the test.
TEST_COLOURS = COLOURS[2::3]
TRAINING_COLOURS = [colour for colour in COLOURS if colour not in TEST_COLOURS]
TEST_ANGLES = [angle for angle in range(360) if angle // 10 % 3 == 1]
TRAINING_ANGLES = [angle for angle in range(360) if angle not in TEST_ANGLES]

CATALOGUE = Catalogue()


def create_scenes(codes: np.ndarray, colours: Sequence[str], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return two-option scenes with only the first option present, and the half-width of each room."""
    scenes = create_empty_scenes(len(codes), 2)
    scenes["shape"][:, 0] = codes
    scenes["colour"][:, 0] = [CATALOGUE.encode_label("colour", colour) for colour in colours]
    scenes["size"] = scenes["shade"] = 100
    assign_colours(scenes, CATALOGUE, rng)
    slots = rng.permuted(np.tile([0, 1], (len(codes), 1)), axis=1)
    layout = Layout(2, 2, {}, {}, (), 1)
    layout.place_objects(scenes, slots, rng)
    return scenes, np.full(len(codes), layout.room_half_width)


def render_views(
    renderer: Renderer, views_per_shape: int, colours: Sequence[str], angles: Sequence[int], rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return `views_per_shape` frames of each shape, shape (n, 3, 52, 42), and the shape codes, shape (n,).

    Each frame is cropped to the half that contains the object.
    """
    codes = np.repeat(np.arange(len(SHAPES)), views_per_shape)
    scenes, room_half_widths = create_scenes(codes, rng.choice(colours, len(codes)).tolist(), rng)
    scenes["angle"][:, 0] = rng.choice(angles, len(codes))
    frames = renderer.render_frames(scenes, np.zeros((len(codes), 3)), room_half_widths)[:, 16:68]
    left = (scenes["x"][:, 0] < 0)[:, None, None, None]
    halves = np.where(left, frames[:, :, : RESOLUTION // 2], frames[:, :, RESOLUTION // 2 :])
    return torch.from_numpy(halves).permute(0, 3, 1, 2), torch.from_numpy(codes)


class EdgeFilter(nn.Module):
    """How much each pixel differs from its neighbours below and to the right, whatever the hue or direction."""

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        steps = pixels.diff(dim=2)[..., 1:], pixels.diff(dim=3)[:, :, 1:]
        edges = torch.stack([step.abs().sum(1) for step in steps], 1)
        return (edges / (edges + 0.2)).contiguous(memory_format=torch.channels_last)


def create_network(raw: bool) -> nn.Module:
    layers: list[nn.Module] = [] if raw else [EdgeFilter()]
    for fan_in, fan_out, stride in (3 if raw else 2, 16, 2), (16, 32, 2), (32, 64, 2), (64, 96, 1):
        layers += [nn.Conv2d(fan_in, fan_out, 3, stride, 1, bias=False), nn.BatchNorm2d(fan_out), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(96, len(SHAPES)))


def train_classifier(frames: torch.Tensor, codes: torch.Tensor, epochs: int, raw: bool) -> nn.Module:
    model = create_network(raw)
    batches = [batch for _ in range(epochs) for batch in torch.randperm(len(codes)).split(BATCH_SIZE)]
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=len(batches))
    for batch in batches:
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(frames[batch] / 127.5 - 1), codes[batch], label_smoothing=0.1).backward()
        optimiser.step()
        schedule.step()
    return model.eval()


def measure_accuracy(seed: int, epochs: int, raw: bool) -> float:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    renderer = Renderer(CATALOGUE, RESOLUTION)
    model = train_classifier(*render_views(renderer, 300, TRAINING_COLOURS, TRAINING_ANGLES, rng), epochs, raw)
    for label, colours, angles in (
        ("unseen angles", TRAINING_COLOURS, TEST_ANGLES),
        ("unseen colours", TEST_COLOURS, TRAINING_ANGLES),
        *((f"unseen angles, in {colour}", [colour], TEST_ANGLES) for colour in TEST_COLOURS),
        ("unseen angles and colours", TEST_COLOURS, TEST_ANGLES),
    ):
        frames, codes = render_views(renderer, 100, colours, angles, rng)
        with torch.no_grad():
            predictions = torch.cat([model(batch / 127.5 - 1).argmax(1) for batch in frames.split(BATCH_SIZE)])
        errors = Counter(
            (code, prediction) for code, prediction in zip(codes.tolist(), predictions.tolist()) if code != prediction
        )
        accuracy = 1 - errors.total() / len(codes)
        commonest_errors = ", ".join(
            f"{SHAPES[code]} as {SHAPES[prediction]} ({n})" for (code, prediction), n in errors.most_common(5)
        )
        print(f"{label}: {accuracy:.1%} of {len(codes):,}. Commonest errors: {commonest_errors or 'none'}")
    return accuracy


def save_sheet(path: Path) -> None:
    """Each shape at four times the resolution, beside two other views in the pixels that a subject gets."""
    codes = np.arange(len(SHAPES))
    scenes, room_half_widths = create_scenes(
        codes, [COLOURS[code % len(COLOURS)] for code in codes], np.random.default_rng(0)
    )
    scenes["x"][:, 0] = 0
    scenes["z"][:, 0] = 320
    width = 264
    height = 196
    column_count = 5
    sheet = Image.new("RGB", (column_count * (width + 4), len(codes) // column_count * height), "white")
    for zoom, angle, side, x, y in (4, 335, 176, 0, 0), (1, 90, 88, 176, 0), (1, 215, 88, 176, 88):
        scenes["angle"] = angle
        frames = Renderer(CATALOGUE, zoom * RESOLUTION).render_frames(
            scenes, np.zeros((len(codes), 3)), room_half_widths
        )
        for code, frame in enumerate(frames[:, 23 * zoom : 67 * zoom, 20 * zoom : 64 * zoom]):
            view = Image.fromarray(frame).resize((side, side), Image.Resampling.NEAREST)
            sheet.paste(view, (code % column_count * (width + 4) + x, code // column_count * height + 20 + y))
    for code, name in enumerate(SHAPES):
        corner = (code % column_count * (width + 4) + 2, code // column_count * height + 2)
        ImageDraw.Draw(sheet).text(corner, name, "black", font_size=14)
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path, optimize=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sheet", type=Path, metavar="PATH", help="save a contact sheet, and train nothing")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--raw", action="store_true", help="give the network colours in place of edges")
    arguments = parser.parse_args()
    if arguments.sheet:
        save_sheet(arguments.sheet)
        return 0
    triangles = [len(shapes.get_built_in_mesh(name).faces) for name in SHAPES]
    print(f"triangles: mean {np.mean(triangles):.0f}, from {min(triangles)} to {max(triangles)}")
    accuracy = measure_accuracy(arguments.seed, arguments.epochs, arguments.raw)
    outcome = "met" if accuracy >= TARGET_ACCURACY else "missed"
    print(f"target of {TARGET_ACCURACY:.0%} {outcome}, in {time.process_time():.0f} s of CPU")
    return int(accuracy < TARGET_ACCURACY)


if __name__ == "__main__":
    raise SystemExit(main())
