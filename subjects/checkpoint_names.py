"""The names under which checkpoints store the parameters of the built-in networks."""

_STORED_NAMES = {
    # A3CNetwork
    "word_embeddings": "words",
    "instruction_lstm": "reader",
    "mixing_layer": "mix",
    # The spatial language model's Decoder and VisionEncoder
    "vision_encoder": "eye",
    "keypoint_projection": "mix",
    "location_weights": "weighing",
    "input_projection": "inward",
    "recurrent_weight": "recurrent",
    "output_projection": "outward",
}
"""Python attribute name to stored name. The stored names are part of the checkpoint format and never change."""


def get_stored_name(parameter_name: str) -> str:
    """Translate a dotted name from `named_parameters()`. An attribute that is not in the table keeps its name."""
    return ".".join(_STORED_NAMES.get(attribute, attribute) for attribute in parameter_name.split("."))
