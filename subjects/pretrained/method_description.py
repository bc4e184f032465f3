"""The methods text on how a pretrained model responded."""

from wuglab.subjects.pretrained.settings import PretrainedSettings

_METHOD_SENTENCES = {
    "classify": "chose the key whose classes had the highest mean probability.",
    "similarity": (
        "responded by the cosine between embeddings: of each option, drawn alone, with the exemplar or the "
        "instruction, or of the frame with each key or sentence."
    ),
    "likelihood": "responded by the log-probability of each answer or sentence after the prompt, summed over tokens.",
    "generate": (
        "generated a reply to the prompt. A reply that did not start with one unambiguous answer was unparsable, and "
        "counted as a timeout or a missing rating."
    ),
}


def describe_pretrained_method(settings: PretrainedSettings) -> list[str]:
    """Return sentences on the model, method and rotation of answers in `settings`."""
    sentences = [f"The model {settings.model} {_METHOD_SENTENCES[settings.method]}"]
    if settings.prompt:
        sentences.append(f"The prompt template was “{settings.prompt.strip().replace('\n', ' ↵ ')}”.")
    if "{choices}" in settings.prompt:
        sentences.append("The order of keys and options, and any labels, were rotated at random in each trial.")
    if settings.rating_labels and settings.method == "likelihood":
        sentences.append("A rating was the mean rank of the rating labels under their normalised probabilities.")
    return sentences
