"""Random draws and assignments that follow from names, so that sharding changes none of them."""

import hashlib
import json

import numpy as np


def stable_hash(*names: str | int) -> int:
    """Return a 64-bit hash of the names that is the same on every machine."""
    return int.from_bytes(hashlib.sha256(json.dumps(names).encode()).digest()[:8])


def stable_fraction(*names: str | int) -> float:
    """Return a number in [0, 1), uniform over different names."""
    return (stable_hash(*names) >> 11) / 2**53


def generator(seed: int, *names: str | int) -> np.random.Generator:
    """Return the generator for one purpose and object, such as ``generator(0, "twin", galaxy_id)``."""
    return np.random.default_rng(stable_hash(seed, *names))
