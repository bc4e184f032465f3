"""Loads the parts of a model with transformers, without running the model's own code."""

from collections.abc import Collection
from typing import Any

import torch
from safetensors import SafetensorError
from transformers.utils import logging as transformers_logging

from wuglab.common.errors import InputError
from wuglab.subjects.devices import prepare_device
from wuglab.subjects.pretrained.model_files import ModelFiles, summarise_error

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}


def load_component(auto_class: Any, files: ModelFiles, **options: Any) -> Any:
    """Return `auto_class.from_pretrained` of `files`, with `options`.

    Raises:
        InputError: The model is not of that class, needs its own code, or is damaged.
    """
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        return auto_class.from_pretrained(files.directory, trust_remote_code=False, local_files_only=True, **options)
    except (OSError, ValueError, SafetensorError) as error:
        raise InputError(
            f"subjects.model: cannot load {files.name} with {auto_class.__name__} ({summarise_error(error)}). "
            "Use a model that transformers supports, and a method that suits it."
        ) from error


def load_network(
    auto_class: Any, files: ModelFiles, device: str, precision: str, optional_modules: Collection[str] = ()
) -> Any:
    """Return the network in evaluation mode on `device`. Any of `optional_modules` that has no weights is set to None.

    Raises:
        InputError: Other weights are missing, which transformers would initialise at random.
    """
    prepare_device(device)
    network, loading_info = load_component(
        auto_class,
        files,
        use_safetensors=True,
        dtype=_DTYPES[precision],
        output_loading_info=True,
        # Otherwise transformers may download compiled kernels, by default or as the configuration asks.
        use_kernels=False,
        attn_implementation=None,
    )
    for key in sorted(loading_info["missing_keys"]):
        module_name = key.partition(".")[0]
        if module_name not in optional_modules:
            raise InputError(
                f"subjects.model: {files.name} has no weights for {key}, which {type(network).__name__} needs. "
                "Use a model that was trained for this method."
            )
        setattr(network, module_name, None)
    return network.to(device).eval()
