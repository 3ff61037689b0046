"""The weights of all of a network's convolutions, kept in one vector.

A variable for each would make the optimiser's bookkeeping cost more than a small network's arithmetic.
"""

import math
from typing import Any

import keras
import numpy as np
from keras import ops

from llrcore.arrays import Array

Tensor = Any
Filters = tuple[Tensor, Tensor]
"""One convolution's weights: a kernel ``(y, x, input, output)`` and a bias for each output."""


class WeightBank:
    """Lays out, in the order of `reserve`, each convolution's directions, gains and biases."""

    def __init__(self) -> None:
        self._reserved: list[tuple[tuple[int, ...], float]] = []

    def reserve(self, shape: tuple[int, int, int, int], *, gain: float) -> int:
        """Make room for a kernel whose filters start at the norm ``gain``, and return its number."""
        self._reserved.append((shape, gain))
        return len(self._reserved) - 1

    def initial(self, rng: np.random.Generator) -> Array:
        """Draw a vector of starting weights."""
        parts = []
        for shape, gain in self._reserved:
            direction = rng.normal(0, math.prod(shape[:-1]) ** -0.5, math.prod(shape))
            parts += [direction, np.full(shape[-1], gain), np.zeros(shape[-1])]
        return np.concatenate(parts).astype("float32")

    def split(self, vector: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Return each convolution's directions, in its kernel's shape, and its gains and biases."""
        sizes = [size for shape, _ in self._reserved for size in (math.prod(shape), shape[-1], shape[-1])]
        parts = ops.split(ops.convert_to_tensor(vector), np.cumsum(sizes[:-1]).tolist())
        return [
            (ops.reshape(parts[3 * number], shape), parts[3 * number + 1], parts[3 * number + 2])
            for number, (shape, _) in enumerate(self._reserved)
        ]

    def unpack(self, vector: keras.Variable) -> list[Filters]:
        """Return each convolution's weights, with every filter normalised (Salimans & Kingma 2016)."""
        return [
            (direction * (gain * ops.rsqrt(ops.sum(ops.square(direction), axis=(0, 1, 2)))), bias)
            for direction, gain, bias in self.split(vector)
        ]
