"""Phases as Gymnasium environments, for learners that bring their own training loop."""

from collections.abc import Mapping
from typing import Any

lazy from gymnasium.vector import AutoresetMode

from wuglab.protocols import ProtocolSource
lazy from wuglab.engine.gymnasium_adapter import PhaseEnv, PhaseVectorEnv
lazy from wuglab.engine.validation.validator import load_and_validate_study


def vector_environment(
    protocol: ProtocolSource,
    phase: str | None = None,
    *,
    rooms: int = 32,
    condition: str | None = None,
    replicate: int = 0,
    resolution: int = 84,
    size: str | None = None,
    set: Mapping[str, Any] | None = None,
    autoreset_mode: AutoresetMode | str = "SameStep",
    render_mode: str | None = "rgb_array",
) -> PhaseVectorEnv:
    """Create a Gymnasium vector environment that generates trials indefinitely.

    Args:
        protocol: A protocol file, a bundled study's name, or a dict with the keys of a protocol file.
        phase: A `point` or `navigate` phase; by default the first.
        rooms: The number of sub-environments, which are rendered in one pass.
        condition: By default the first.
        replicate: Selects the counterbalancing and the sampled sets, as for the subject with that replicate.
        resolution: The side of a frame in pixels. `observation["image"]` is (rooms, resolution, resolution, 3) uint8.
        size: One of the protocol's sizes.
        set: Protocol overrides by dotted path, as with `--set`.
        autoreset_mode: A `gymnasium.vector.AutoresetMode`, or its value: "SameStep", "NextStep" or "Disabled".
        render_mode: "rgb_array" or None.
    """
    validated_study = load_and_validate_study(protocol, size=size, overrides=set)
    return PhaseVectorEnv(validated_study, phase, condition, replicate, rooms, resolution, autoreset_mode, render_mode)


def environment(protocol: ProtocolSource, phase: str | None = None, **options: Any) -> PhaseEnv:
    """Create a one-room environment, with the options of `vector_environment` but `rooms` and `autoreset_mode`."""
    return PhaseEnv(vector_environment(protocol, phase, rooms=1, autoreset_mode="Disabled", **options))
