"""Named sets of `a3c` settings, written as in a protocol."""

from collections.abc import Mapping
from typing import Any

from wuglab.subjects.spec import SettingValues

PRESETS: Mapping[str, SettingValues] = {
    # Tuned on benchmarks/learning_suite.yaml. It has no anneal_steps, because it must suit a run of any length.
    "fast": {
        "resolution": 42,
        "kernels": [6, 3, 3],
        "strides": [3, 2, 1],
        "padding": [0, 1, 1],
        "channels": [16, 32, 32],
        "embedding": 32,
        "embed_init": 0.1,  # with normalisation, a smaller embedding learns faster
        "mixing": "filter",
        "normalisation": "rms",
        "hidden": 128,
        "skip": True,
        "rooms": 128,
        "unroll": 3,
        "precision": "auto",
        "discount": 0.93,
        "trace": 0.6,
        "entropy_cost": 0.003,
        "value_cost": 3,
        "optimiser": "muon",
        "learning_rate": 0.002,
        "muon_boost": 15,
        "pointing": {"unroll": 1, "entropy_cost": 0.1, "value_cost": 0.1, "learning_rate": 0.002},
    },
    # Hill et al. (2017), Tables 1 and 2. The default architecture is already the paper's.
    "paper": {
        "workers": 32,
        "rooms": 1,
        "unroll": 50,
        "discount": 0.99,
        "trace": 1,
        "loss": "sum",
        "gradient_scale": 0.5,
        "gradient_clip": 100,
        "optimiser": "rmsprop",
        "decay": 0.99,
        "epsilon": 0.1,
        "anneal_steps": 640e6,
        "embed_init": {"uniform": [0.5, 1]},
        "entropy_cost": {"uniform": [0.0005, 0.005]},
        "learning_rate": {"loguniform": [0.0001, 0.002]},
    },
}


def merge_preset(preset: SettingValues, overrides: SettingValues) -> dict[str, Any]:
    """Return `preset` updated with `overrides`. Their `pointing` mappings are merged key by key.

    A top-level key of `overrides` also displaces that key of the preset's `pointing`, which would otherwise mask it.
    """
    settings = {**preset, **overrides}
    pointing_overrides = overrides.get("pointing", {})
    if "pointing" in preset and isinstance(pointing_overrides, Mapping):
        inherited = {name: value for name, value in preset["pointing"].items() if name not in overrides}
        settings["pointing"] = {**inherited, **pointing_overrides}
    return settings
