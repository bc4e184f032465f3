"""Locates the files of a local model, downloading them from the hub if necessary."""

import hashlib
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

lazy from huggingface_hub import snapshot_download
lazy from huggingface_hub.utils.tqdm import disable_progress_bars

from wuglab.common.errors import InputError

LIBRARIES = ("transformers", "timm", "torchvision")

# Configuration, tokenizers and safetensors weights; neither code nor pickles.
_FILE_PATTERNS = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]
_IGNORED_PATTERNS = ["*/*", "consolidated*"]  # copies of the weights for other runtimes


@dataclass(frozen=True)
class ModelFiles:
    name: str
    directory: Path
    revision: str
    """The hub's commit, or `sha256:` and the checksum of a local directory's files."""


def locate_model(name: str, revision: str, protocol_directory: Path) -> ModelFiles:
    """Return the files of the directory `name` under `protocol_directory`, or else of the hub's `name` at `revision`.

    Raises:
        InputError: The extra is not installed, the model is unavailable, or it has no safetensors weights.
    """
    if not all(map(find_spec, LIBRARIES)):
        raise InputError('subjects.kind: pretrained needs more libraries. Run: pip install "wuglab[pretrained]"')
    directory = protocol_directory / name
    if directory.is_dir():
        files = ModelFiles(name, directory, _compute_checksum(directory))
    elif name.startswith(".") or Path(name).is_absolute():
        raise InputError(f"subjects.model: there is no directory {directory}. Correct the path.")
    else:
        files = _download_model(name, revision)
    if not any(files.directory.glob("*.safetensors")):
        raise InputError(f"subjects.model: {name} has no .safetensors file. Convert its weights, or use another model.")
    return files


def _download_model(name: str, revision: str) -> ModelFiles:
    disable_progress_bars()  # they would overwrite the run's progress display
    try:
        path = snapshot_download(
            name, revision=revision, allow_patterns=_FILE_PATTERNS, ignore_patterns=_IGNORED_PATTERNS
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f"subjects.model: cannot download {name} at revision {revision} ({summarise_error(error)}). "
            "Check the name, the network and, for a gated model, HF_TOKEN; or name a local directory."
        ) from error
    return ModelFiles(name, Path(path), Path(path).name)


def _compute_checksum(directory: Path) -> str:
    checksum = hashlib.sha256()
    for path in sorted(path for pattern in _FILE_PATTERNS for path in directory.glob(pattern)):
        with path.open("rb") as file:
            checksum.update(hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{checksum.hexdigest()}"


def summarise_error(error: Exception) -> str:
    """Return the first line of a library's message."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
