"""The methods text of a `spatial-lm` subject."""

from wuglab.subjects.spatial.settings import SpatialSettings


def describe_language_model(settings: SpatialSettings) -> list[str]:
    """Return sentences on the network, loss, optimiser and ratings that `settings` define."""
    sentences = [
        f"The network, based on that of Ghanimifard and Dobnik (2017), was an LSTM (Hochreiter & Schmidhuber, 1997) of "
        f"{settings.hidden} units over {settings.embedding}-dimensional word embeddings."
    ]
    if settings.place == "cell":
        sentences.append("The target's location was a one-hot vector over the cells.")
    else:
        sentences.append(
            f"The target's location was a {settings.resolution} × {settings.resolution} pixel picture of target and "
            "landmark, encoded by two convolutions and a spatial softmax."
        )
    if settings.binding == "concatenate":
        sentences.append("The location vector was appended to each word's embedding.")
    else:
        sentences.append(
            "Each word's embedding was extended by the dot product of the location with that word's weights."
        )
    if settings.read_out == "words":
        sentences += [
            "The loss was the cross-entropy of each next word, summed over the sentence.",
            "A rating was the probability of the sentence given the location, "
            f"{'including' if settings.end_tag else 'excluding'} the end-of-sentence token.",
        ]
    else:
        sentences += [
            "The network predicted the number of instances of a sentence at a location, under a Poisson loss.",
            "A rating was that predicted number.",
        ]
    annealing = ", with the learning rate lowered linearly to zero over the second half of training"
    sentences.append(f"The optimiser was Adam (Kingma & Ba, 2015){annealing if settings.schedule == 'anneal' else ''}.")
    if settings.validation:
        sentences.append(f"A share of {100 * settings.validation:g}% of the instances was set aside for validation.")
    return sentences
