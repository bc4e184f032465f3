"""Validates and configures the torch device of a subject."""

import os

import torch

from wuglab.common.errors import InputError


def prepare_device(device: str) -> None:
    """Check that `device` exists. On CUDA, select deterministic algorithms and full fp32 precision in convolutions.

    Raises:
        InputError: `device` names a GPU that torch does not detect.
    """
    if device == "cpu":
        return
    gpu_count = torch.cuda.device_count()
    gpu_index = torch.device(device).index or 0
    if gpu_index >= gpu_count:
        raise InputError(
            f"device: {device} is not available; torch {torch.__version__} detects {gpu_count} GPU(s). "
            "Use device: cpu, or a machine with a GPU and a CUDA build of torch."
        )
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.use_deterministic_algorithms(True)
    torch.backends.cudnn.allow_tf32 = False
