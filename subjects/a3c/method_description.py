"""The methods text of an `a3c` subject. Values that are usually drawn or tuned are left to the table of settings."""

from wuglab.common.text_formatting import format_list
from wuglab.subjects.a3c.settings import A3CSettings

_ENCODERS = {
    "bow": "The instruction was encoded as the sum of its {}-dimensional word embeddings.",
    "lstm": "The instruction was encoded by an LSTM over its {}-dimensional word embeddings.",
    "none": "The instruction was withheld from the network.",
}
_MIXING_METHODS = {
    "concatenate": "",
    "gate": "The instruction set a gain on each channel of the second and third convolutions.",
    "filter": "The instruction was mapped to {} filters of 1 × 1 units, which were applied to the top feature maps.",
    "attention": "The instruction was the query of one softmax attention over all locations of the three convolutions.",
}
_NORMALISATION = (
    "The feature maps were centred over locations, and they and the instruction were each scaled to a root mean "
    "square of 1."
)
_OPTIMISERS = {
    "adam": "The optimiser was Adam (Kingma & Ba, 2015)",
    "rmsprop": "The optimiser was RMSProp (Tieleman & Hinton, 2012)",
    "muon": (
        "The optimiser was Muon (Jordan et al., 2024) for the hidden weight matrices and Adam (Kingma & Ba, 2015) for "
        "the other parameters"
    ),
}


def describe_agent(settings: A3CSettings) -> list[str]:
    """Return sentences on the network, loss and optimiser that `settings` define."""
    layers = settings.layers
    sentences = [
        "The network was based on that of Hill et al. (2017).",
        f"Each {settings.resolution} × {settings.resolution} pixel colour frame passed through three convolutions "
        f"({format_list(str(layer.channels) for layer in layers)} channels; kernel sizes "
        f"{format_list(str(layer.kernel) for layer in layers)}; strides "
        f"{format_list(str(layer.stride) for layer in layers)}).",
        _ENCODERS[settings.encoder].format(settings.embedding),
        _MIXING_METHODS[settings.mixing].format(settings.filters),
        _NORMALISATION if settings.normalisation else "",
        f"The visual features and the instruction were concatenated and passed to a "
        f"{'rectified ' if settings.mixing_relu else ''}linear layer of {settings.hidden} units.",
    ]
    if settings.core == "lstm":
        sentences.append(
            "This fed an LSTM of the same size (Hochreiter & Schmidhuber, 1997)"
            f"{', with a residual connection around it' if settings.skip else ''}."
        )
    returns = "n-step returns" if settings.trace == 1 else "generalised advantage estimation (Schulman et al., 2016)"
    annealing = " and the learning rate annealed linearly to zero" if settings.anneal_steps else ""
    if settings.workers == 1:
        updates = "Updates were synchronous, in one process."
    else:
        updates = f"Updates were made asynchronously by {settings.workers} worker processes that shared the parameters."
    sentences += [
        "Linear output layers gave the policy and the state value.",
        "The loss was the advantage actor-critic objective (Mnih et al., 2016): a policy-gradient term, the squared "
        f"error of the value, and an entropy bonus, with {returns}.",
        f"{_OPTIMISERS[settings.optimiser]}, with the gradient's norm clipped{annealing}.",
        updates,
    ]
    return list(filter(None, sentences))
