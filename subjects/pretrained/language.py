"""Local causal language models and vision-language models: scoring continuations, and generating replies."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import batched
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
)

from wuglab.common.errors import InputError
from wuglab.subjects.pretrained.model_files import ModelFiles
from wuglab.subjects.pretrained.model_loading import load_component, load_network
from wuglab.subjects.pretrained.prefix_scoring import TokenSequence, count_common_tokens, score_sequences
from wuglab.subjects.pretrained.prompts import Prompt
from wuglab.subjects.pretrained.settings import PretrainedSettings


@lru_cache(maxsize=1)
def _load_model(files: ModelFiles, device: str, precision: str) -> tuple[Any, Any]:
    """Return the processor, or the tokenizer of a text-only model, and the network."""
    config = load_component(AutoConfig, files)
    is_masked = type(config) in MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False)
    if is_masked or config.is_encoder_decoder:
        raise InputError(f"subjects.model: {files.name} is a masked or encoder-decoder model. Use a causal one.")
    if type(config) in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return load_component(AutoProcessor, files), load_network(AutoModelForImageTextToText, files, device, precision)
    network = load_network(AutoModelForCausalLM, files, device, precision)
    return load_component(AutoTokenizer, files), network


class LanguageModel:
    """The model in `files`, loaded once for each process."""

    def __init__(self, files: ModelFiles, settings: PretrainedSettings) -> None:
        self.settings = settings
        self.processor, self.network = _load_model(files, settings.device, settings.precision)
        self.tokenizer = getattr(self.processor, "tokenizer", self.processor)
        self.is_multimodal = self.tokenizer is not self.processor
        self.is_chat = settings.chat and self.processor.chat_template is not None
        if settings.uses_images and not (self.is_multimodal and self.is_chat):
            raise InputError(
                f"subjects.prompt: {{image}} needs a vision-language model with a chat template, and chat: true. "
                f"Remove it, or use another model than {files.name}."
            )

    def score_continuations(self, prompts: Sequence[Prompt], answers: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """Return, for each of `prompts`, the log-probability of each of its `answers`, summed over tokens."""
        sequences = [self._encode_answers(prompt, texts) for prompt, texts in zip(prompts, answers)]
        if self.is_multimodal:
            return [self._score_multimodal(prompt, group) for prompt, group in zip(prompts, sequences)]
        flat_sequences = [sequence for group in sequences for sequence in group]
        self._check_length(max(len(sequence.token_ids) for sequence in flat_sequences))
        scores = score_sequences(self.network, flat_sequences, self.settings.batch_size)
        return np.split(scores, np.cumsum([len(group) for group in sequences])[:-1])

    @torch.inference_mode()
    def generate_replies(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> list[str]:
        """Return a reply to each of `prompts`. At a temperature above 0, `rng` seeds the sampling."""
        settings = self.settings
        sampling: dict[str, Any] = {"do_sample": False}
        if settings.temperature:
            sampling = {"do_sample": True, "temperature": settings.temperature, "top_k": 0, "top_p": 1.0}
            torch.manual_seed(int(rng.integers(2**31)))
        replies = []
        for batch in batched(prompts, settings.batch_size, strict=False):
            inputs = self._encode_prompts(batch)
            prompt_length = inputs["input_ids"].shape[1]
            self._check_length(prompt_length + settings.max_tokens)
            output = self.network.generate(
                **inputs, max_new_tokens=settings.max_tokens, pad_token_id=self.tokenizer.pad_token_id, **sampling
            )
            replies += self.tokenizer.batch_decode(output[:, prompt_length:], skip_special_tokens=True)
        return replies

    def _format_prompt(self, prompt: Prompt) -> str:
        """Return the model's input as text. It has no trailing space, since that belongs to the answer's token."""
        if not self.is_chat:
            return prompt.text.rstrip(" ")
        content = prompt.build_content({"type": "image"}) if self.is_multimodal else prompt.text
        messages = [{"role": "user", "content": content}]
        return self.processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)

    def _encode_answers(self, prompt: Prompt, answers: Sequence[str]) -> list[TokenSequence]:
        """Tokenise each answer together with the prompt, after a space unless the prompt ends in whitespace."""
        text = self._format_prompt(prompt)
        separator = "" if text[-1:].isspace() else " "
        texts = [text, *(text + separator + answer for answer in answers)]
        encodings = self.tokenizer(texts, add_special_tokens=not self.is_chat)["input_ids"]
        # If an answer merges with the prompt's last token, all answers are scored from there, so that they compare.
        start = count_common_tokens(encodings)
        if not start:
            raise InputError(f'subjects.prompt: "{text}" leaves no token before the answer. Add text to it.')
        return [TokenSequence(tuple(token_ids), start) for token_ids in encodings[1:]]

    def _encode_prompts(self, prompts: Sequence[Prompt]) -> Any:
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        self.tokenizer.padding_side = "left"
        options: dict[str, Any] = {"add_special_tokens": not self.is_chat, "padding": True, "return_tensors": "pt"}
        if images := [[Image.fromarray(prompt.image)] for prompt in prompts if prompt.image is not None]:
            options |= {"images": images, **self.settings.image_options}
        inputs = self.processor(text=[self._format_prompt(prompt) for prompt in prompts], **options)
        if self.is_multimodal:
            return inputs.to(self.network.device, self.network.dtype)
        return {name: inputs[name].to(self.network.device) for name in ("input_ids", "attention_mask")}

    @torch.inference_mode()
    def _score_multimodal(self, prompt: Prompt, sequences: Sequence[TokenSequence]) -> np.ndarray:
        """Score without a cache, which image positions complicate. One-token answers need one pass between them."""
        inputs = self._encode_prompts([prompt])
        prompt_tokens = self.tokenizer.encode(self._format_prompt(prompt), add_special_tokens=not self.is_chat)
        start = sequences[0].start
        prompt_shape = inputs["input_ids"].shape
        prefix_length = prompt_shape[1] - (len(prompt_tokens) - start)
        indices_by_input = defaultdict(list)
        for index, sequence in enumerate(sequences):
            indices_by_input[sequence.token_ids[start:-1]].append(index)
        scores = np.zeros(len(sequences))
        for tokens, indices in indices_by_input.items():
            self._check_length(prefix_length + len(tokens) + 1)
            suffix = inputs["input_ids"].new_tensor([tokens])
            suffixes = {"input_ids": suffix, "attention_mask": torch.ones_like(suffix)}
            extended_inputs = dict(inputs)
            for name, value in inputs.items():
                if name in suffixes or name.endswith("token_type_ids"):
                    extension = suffixes.get(name, torch.zeros_like(suffix))
                    extended_inputs[name] = torch.cat([value[:, :prefix_length], extension], dim=1)
            answer_length = len(tokens) + 1
            logits = self.network(**extended_inputs, logits_to_keep=answer_length).logits[0, -answer_length:]
            log_probabilities = logits.float().log_softmax(dim=1)
            for index in indices:
                scores[index] = log_probabilities[range(answer_length), list(sequences[index].token_ids[start:])].sum()
        return scores

    def _check_length(self, token_count: int) -> None:
        limit = getattr(self.network.config.get_text_config(), "max_position_embeddings", token_count)
        if token_count > limit:
            raise InputError(
                f"subjects.prompt: a prompt and its answer need {token_count:,} tokens, and the model takes "
                f"{limit:,}. Shorten the prompt."
            )
