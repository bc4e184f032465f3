"""Named random streams. Each is seeded from its name, so adding a stream changes no other."""

import json
from hashlib import blake2b
from typing import Any

import numpy as np


def compute_fingerprint(value: Any) -> str:
    """Return a 128-bit hexadecimal hash of the JSON `value`, independent of key order."""
    return blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=16).hexdigest()


def create_rng(*names: Any) -> np.random.Generator:
    """Create the generator of the stream identified by the JSON values `names`. The first is the study's seed."""
    return np.random.default_rng(np.random.SeedSequence(int(compute_fingerprint(names), 16)))
