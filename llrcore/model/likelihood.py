"""Output layers: what a network is shown, and how its outputs become a distribution for each pixel.

Everything here is float32, whatever the precision of the network. Images are ``(n, y, x)``.
"""

import math

import numpy as np
from keras import ops
from numpy.typing import ArrayLike

from llrcore.arrays import Array
from llrcore.model.spec import CAP, IMAGE_PX
from llrcore.model.weights import Tensor

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)

# Earlier pixels as (dy, dx), with their starting weights on blank sky and on a bright, smooth profile.
_NEIGHBOURS = {
    (0, -1): (0.20, 0.75),
    (-1, 0): (0.20, 0.65),
    (-1, -1): (0.10, -0.35),
    (-1, 1): (0.15, 0.20),
    (0, -2): (0.08, -0.10),
    (-2, 0): (0.08, -0.10),
    (-1, -2): (0.04, 0.0),
    (-1, 2): (0.06, 0.0),
    (-2, -1): (0.03, 0.0),
    (-2, 1): (0.06, -0.05),
}


class Gaussian:
    """The paper's output layer: one Gaussian on the raw pixel values, with no account of the cap."""

    channels, outputs = 2, 2

    def features(self, images: Tensor) -> Tensor:
        """Return the network's input channels."""
        return ops.stack([images, ops.ones_like(images)], axis=-1)

    def log_prob(self, values: Tensor, images: Tensor, outputs: Tensor) -> Tensor:
        """Return the log density of ``values``."""
        width = ops.softplus(outputs[..., 1]) + 1e-4
        return -0.5 * ops.square((values - outputs[..., 0]) / width) - ops.log(width) - _LOG_SQRT_2PI


class Mixture:
    """Two Gaussians and a Student t (2 degrees of freedom) around a weighted sum of earlier pixels.

    The network gives corrections to a guess that is already good: a blend of the nearest earlier pixels,
    with a width of the sky noise plus 5% of the local brightness. Below the cap the result is a density;
    a pixel at the cap gets all the probability beyond it.
    """

    channels, outputs = 4, len(_NEIGHBOURS) + 9

    def __init__(self, sky_rms: float) -> None:
        self.sky_rms = sky_rms
        self._index = _neighbour_index()
        self._blends = np.array(list(_NEIGHBOURS.values()), "float32")

    def features(self, images: Tensor) -> Tensor:
        """Return the network's input channels. Each depends only on its own pixel and earlier ones."""
        _, guess, width = self._guess(images)
        surprise = ops.arcsinh((images - guess) / width)
        return ops.stack(
            [ops.arcsinh(images / self.sky_rms) / 3, 2 * images, surprise, ops.ones_like(images)], axis=-1
        )

    def log_prob(self, values: Tensor, images: Tensor, outputs: Tensor) -> Tensor:
        """Return the log probability of ``values``, given the earlier pixels of ``images``."""
        neighbours, guess, width = self._guess(images)
        count, planes = len(_NEIGHBOURS), ops.transpose(outputs, (3, 0, 1, 2))
        pulls, shifts, stretches, logits = ops.split(planes, [count, count + 3, count + 6])
        mean = guess + 0.2 * ops.sum(pulls * (neighbours - guess), axis=0)
        log_widths = 5 * ops.tanh(stretches / 5) + _by_plane(np.log([0.9, 1.3, 1.5]))
        z = ((values - mean) / width - shifts) * ops.exp(-log_widths)
        odds = ops.exp(5 * ops.tanh(logits / 5) + _by_plane([0, -1, -3]))

        # No logarithms are needed until the end: the heavy tail keeps each sum from underflowing.
        normal, heavy = ops.split(z, [2])
        spread = 2 + ops.square(heavy)
        root = ops.sqrt(spread)
        shapes = ops.concatenate([ops.exp(-0.5 * ops.square(normal) - _LOG_SQRT_2PI), 1 / (spread * root)])
        density = ops.sum(odds * shapes * ops.exp(-log_widths), axis=0) / width

        # The t tail, ½ − z / 2√(2 + z²), is written so that it keeps its precision at large z.
        far = 1 / (spread + ops.abs(heavy) * root)
        tails = ops.concatenate([0.5 * ops.erfc(normal / math.sqrt(2)), ops.where(heavy > 0, far, 1 - far)])
        beyond = ops.sum(odds * tails, axis=0)
        return ops.log(ops.where(values >= CAP, beyond, density) / ops.sum(odds, axis=0))

    def _guess(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        by_pixel = ops.pad(ops.transpose(ops.reshape(images, (-1, IMAGE_PX**2))), ((0, 1), (0, 0)))
        neighbours = ops.transpose(ops.take(by_pixel, self._index, axis=0), (0, 3, 1, 2))
        # Not a matrix product, which GPUs round to fewer digits than float32.
        faint, bright = (ops.sum(neighbours * _by_plane(blend), axis=0) for blend in self._blends.T)
        brightness = ops.square(faint)
        guess = faint + (bright - faint) * brightness / (brightness + (6 * self.sky_rms) ** 2)
        return neighbours, guess, ops.sqrt(self.sky_rms**2 + 0.05**2 * brightness)


def _by_plane(values: ArrayLike) -> Array:
    """Shape one value for each neighbour or part. That axis is first: a short last axis is slow on CPUs."""
    return np.asarray(values, "float32").reshape(-1, 1, 1, 1)


def _neighbour_index() -> Array:
    """Return each pixel's neighbours as flat indices, shape ``(neighbour, y, x)``.

    A neighbour beyond the edge is replaced by the nearest earlier pixel, so that a galaxy which fills the
    stamp does not seem to start from blank sky on every row. The first pixel gets the index of a zero.
    """
    y, x = np.indices((IMAGE_PX, IMAGE_PX))
    dy, dx = np.array(list(_NEIGHBOURS)).T[..., None, None]
    own = y * IMAGE_PX + x
    index = np.maximum(y + dy, 0) * IMAGE_PX + np.clip(x + dx, 0, IMAGE_PX - 1)
    index = np.where(index < own, index, np.where(y > 0, own - IMAGE_PX, own - 1))
    return np.where(index < 0, IMAGE_PX**2, index).astype("int32")
