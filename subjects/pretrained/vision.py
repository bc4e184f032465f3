"""Image classifiers, image encoders and image-text models."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import batched
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoModelForImageClassification, AutoTokenizer

from wuglab.common.errors import InputError
from wuglab.subjects.pretrained.model_files import ModelFiles
from wuglab.subjects.pretrained.model_loading import load_component, load_network
from wuglab.subjects.pretrained.settings import PretrainedSettings


@lru_cache(maxsize=1)
def _load_model(files: ModelFiles, is_classifier: bool, device: str, precision: str) -> tuple[Any, Any]:
    processor = load_component(AutoImageProcessor, files)
    if is_classifier:
        return processor, load_network(AutoModelForImageClassification, files, device, precision)
    return processor, load_network(AutoModel, files, device, precision, optional_modules=["pooler"])


class VisionModel:
    """The model in `files`, loaded once for each process. Each frame is (resolution, resolution, 3) uint8."""

    def __init__(self, files: ModelFiles, settings: PretrainedSettings) -> None:
        self.files = files
        self.settings = settings
        is_classifier = settings.method == "classify"
        self.processor, self.network = _load_model(files, is_classifier, settings.device, settings.precision)
        self._text_embeddings: dict[str, np.ndarray] = {}

    def compute_class_probabilities(self, frames: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Return (frames, classes) probabilities."""
        return self._map_batches(frames, lambda inputs: self.network(**inputs).logits.float().softmax(dim=1))

    def embed_images(self, frames: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
        """Return (frames, features) unit vectors."""
        encode = getattr(self.network, "get_image_features", self.network)
        return self._map_batches(frames, lambda inputs: _get_unit_vectors(encode(**inputs)))

    @torch.inference_mode()
    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Return (texts, features) unit vectors. Each distinct text is encoded once."""
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._text_embeddings]
        for batch in batched(new_texts, self.settings.batch_size, strict=False):
            tokenizer = self._tokenizer
            # SigLIP reads its last position, and was trained with this padding.
            max_length = min(tokenizer.model_max_length, self.network.config.text_config.max_position_embeddings)
            longest_text = max(batch, key=lambda text: len(tokenizer.encode(text)))
            if len(tokenizer.encode(longest_text)) > max_length:
                raise InputError(f'subjects.prompt: "{longest_text}" exceeds {max_length} tokens. Shorten it.')
            inputs = tokenizer(list(batch), padding="max_length", max_length=max_length, return_tensors="pt")
            output = self.network.get_text_features(**inputs.to(self.network.device))
            self._text_embeddings.update(zip(batch, _get_unit_vectors(output).cpu().numpy()))
        return np.array([self._text_embeddings[text] for text in texts])

    @cached_property
    def _tokenizer(self) -> Any:
        if not hasattr(self.network, "get_text_features"):
            raise InputError(
                f"subjects.model: {self.files.name} has no text encoder, so it can only compare options with an "
                "exemplar. Add show: to the trial, or use an image-text model."
            )
        return load_component(AutoTokenizer, self.files)

    @torch.inference_mode()
    def _map_batches(
        self, frames: Sequence[np.ndarray] | np.ndarray, function: Callable[[Any], torch.Tensor]
    ) -> np.ndarray:
        outputs = []
        for batch in batched(frames, self.settings.batch_size, strict=False):
            images = [Image.fromarray(frame) for frame in batch]
            inputs = self.processor(images, return_tensors="pt", **self.settings.image_options)
            outputs.append(function(inputs.to(self.network.device, self.network.dtype)))
        return torch.cat(outputs).cpu().numpy()


def _get_unit_vectors(output: Any) -> torch.Tensor:
    """Normalise the pooled output or, for a transformer with no trained pooler, the state of the class token."""
    pooled_output = getattr(output, "pooler_output", None)
    features = output.last_hidden_state[:, 0] if pooled_output is None else pooled_output
    return torch.nn.functional.normalize(features.flatten(1).float(), dim=1)
