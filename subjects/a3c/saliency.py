"""Saliency maps: the gradient of each layer's attention with respect to the pixels (Simonyan et al., 2014)."""

from typing import NamedTuple

import numpy as np
import torch

from wuglab.subjects.a3c.agent import A3CAgent
from wuglab.subjects.a3c.network import normalise_frames
from wuglab.subjects.base import View


class SaliencyResult(NamedTuple):
    frame: np.ndarray
    """(resolution, resolution, 3) uint8."""
    attention: list[np.ndarray]
    """For each layer, (height, width) weights. They sum to 1 over all layers together."""
    saliency: list[np.ndarray]
    """For each layer, (resolution, resolution): the absolute gradient of its total weight, maximised over RGB."""


def compute_saliency(agent: A3CAgent, view: View) -> SaliencyResult:
    """Compute attention and saliency for the first room of `view`. `agent` must have `mixing: attention`."""
    images = normalise_frames(view.frames[:1], agent.settings.device).requires_grad_()
    layer_weights = agent.compute_outputs(view, slice(1), images).attention
    gradients = [torch.autograd.grad(weights.sum(), images, retain_graph=True)[0] for weights in layer_weights]
    return SaliencyResult(
        frame=view.frames[0],
        attention=[weights[0].detach().float().numpy() for weights in layer_weights],
        saliency=[gradient[0].abs().amax(0).numpy() for gradient in gradients],
    )
