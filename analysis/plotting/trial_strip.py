"""The figure that shows one trial as a row of frames."""

from base64 import b64decode
from collections.abc import Sequence
from io import BytesIO

from matplotlib.figure import Figure
from PIL import Image

from wuglab.analysis.plotting.style import FIGURE_WIDTH, wrap_label

_MIN_COLUMN_COUNT = 5


def plot_trial_strip(images: Sequence[str], titles: Sequence[str], instructions: Sequence[str]) -> Figure:
    """Plot the base64 PNG `images` in a row, each with its title above it and its instruction below."""
    column_count = max(len(images), _MIN_COLUMN_COUNT)
    figure = Figure((FIGURE_WIDTH, FIGURE_WIDTH / column_count + 0.5), layout="constrained")
    panels = figure.subplots(1, len(images), squeeze=False)[0]
    for panel, image, title, text in zip(panels, images, titles, instructions):
        panel.imshow(Image.open(BytesIO(b64decode(image)), formats=["png"]), interpolation="none")
        panel.set(xticks=[], yticks=[])
        panel.spines[:].set(visible=True, color="0.6", linewidth=0.5)
        panel.set_title(title, fontsize=7)
        panel.set_xlabel(wrap_label(f"“{text}”", 120 // column_count) if text else "", fontsize=7)
    return figure
