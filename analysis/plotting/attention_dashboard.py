"""Hill et al.'s dashboard (their Figure 6): the view, attention by location, and each layer's saliency."""

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image

_LAYER_COLOURS = {"lowest": "#d55e00", "middle": "#009e73", "top": "#0072b2"}


def render_dashboard(
    title: str, frame: np.ndarray, attention: list[np.ndarray], saliency: list[np.ndarray]
) -> Image.Image:
    """Render the dashboard for one step as an RGB image.

    Args:
        title: The text above the frame.
        frame: The observation, uint8 of shape (height, width, 3).
        attention: For each of the three layers, its weights, shape (layer_height, layer_width).
        saliency: For each of the three layers, its saliency map, shape (height, width).
    """
    figure = Figure((6.4, 6), dpi=100)
    grid = figure.add_gridspec(3, 3, left=0.11, right=0.98, top=0.93, bottom=0.08, hspace=0.25, wspace=0.1)
    frame_panel = figure.add_subplot(grid[:2, :2])
    attention_panel = figure.add_subplot(grid[2, :2])
    frame_panel.imshow(frame, interpolation="nearest")
    frame_panel.set_title(title, parse_math=False)
    frame_panel.set_axis_off()
    greyscale = np.repeat(frame.mean(2, keepdims=True) / 255, 3, 2)
    location_count = 0
    for row, ((name, colour), weights, saliency_map) in enumerate(zip(_LAYER_COLOURS.items(), attention, saliency)):
        edges = location_count + np.arange(weights.size + 1)
        attention_panel.stairs(weights.ravel(), edges, fill=True, color=colour, linewidth=0.6, edgecolor=colour)
        location_count += weights.size
        opacity = (saliency_map / (np.quantile(saliency_map, 0.995) or 1)).clip(0, 1)[..., None]
        overlay = (1 - opacity) * (0.55 + 0.45 * greyscale) + opacity * np.array(to_rgb(colour))
        saliency_panel = figure.add_subplot(grid[row, 2])
        saliency_panel.imshow(overlay, interpolation="nearest")
        saliency_panel.set_title(f"{name} layer: {weights.sum():.0%}", color=colour, fontsize=10)
        saliency_panel.set_axis_off()
    attention_panel.set(xlim=(0, location_count), xlabel=f"location, of {location_count}", ylabel="attention")
    attention_panel.spines[["top", "right"]].set_visible(False)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
