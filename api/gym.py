"""Importing this module registers `wuglab/Phase-v0` for `gymnasium.make` and `gymnasium.make_vec`."""

from typing import Any

import gymnasium

from wuglab.api.environments import environment, vector_environment
from wuglab.engine.gymnasium_adapter import PhaseVectorEnv


def create_vector_environment(num_envs: int, **options: Any) -> PhaseVectorEnv:
    """Call `vector_environment` with `num_envs` rooms, as `gymnasium.make_vec` names them."""
    return vector_environment(rooms=num_envs, **options)


gymnasium.register(
    "wuglab/Phase-v0",
    entry_point=f"{environment.__module__}:environment",
    vector_entry_point=f"{__name__}:create_vector_environment",
)
