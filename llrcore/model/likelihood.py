"""Output layers: what a network is shown, and how its outputs become a distribution for each pixel.

Everything here is float32, whatever the precision of the network. Images are ``(n, y, x)``.
"""

import math

import numpy as np
from keras import ops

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
        count = len(_NEIGHBOURS)
        pulls, shifts, stretches, logits = ops.split(outputs, [count, count + 3, count + 6], axis=-1)
        mean = guess + 0.2 * ops.sum(pulls * (neighbours - guess[..., None]), axis=-1)
        log_widths = 5 * ops.tanh(stretches / 5) + np.log([0.9, 1.3, 1.5], dtype="float32")
        z = (((values - mean) / width)[..., None] - shifts) * ops.exp(-log_widths)
        log_weights = ops.log_softmax(5 * ops.tanh(logits / 5) + np.array([0, -1, -3], "float32"))

        normal, heavy = ops.split(z, [2], axis=-1)
        spread = 2 + ops.square(heavy)
        shapes = ops.concatenate([-0.5 * ops.square(normal) - _LOG_SQRT_2PI, -1.5 * ops.log(spread)], -1)
        density = ops.logsumexp(log_weights + shapes - log_widths, axis=-1) - ops.log(width)

        # The t tail, ½ − z / 2√(2 + z²), is written so that it keeps its precision at large z.
        far = 1 / (spread + ops.abs(heavy) * ops.sqrt(spread))
        tails = ops.concatenate(
            [0.5 * ops.erfc(normal / math.sqrt(2)), ops.where(heavy > 0, far, 1 - far)], -1
        )
        beyond = ops.log(ops.sum(ops.exp(log_weights) * tails, axis=-1))
        return ops.where(values >= CAP, beyond, density)

    def _guess(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        flat = ops.pad(ops.reshape(images, (-1, IMAGE_PX**2)), ((0, 0), (0, 1)))
        neighbours = ops.take(flat, self._index, axis=1)
        # Not a matrix product, which GPUs round to fewer digits than float32.
        faint, bright = (ops.sum(neighbours * blend, axis=-1) for blend in self._blends.T)
        brightness = ops.square(faint)
        guess = faint + (bright - faint) * brightness / (brightness + (6 * self.sky_rms) ** 2)
        return neighbours, guess, ops.sqrt(self.sky_rms**2 + 0.05**2 * brightness)


def _neighbour_index() -> Array:
    """Return each pixel's neighbours as flat indices, shape ``(y, x, neighbour)``.

    A neighbour beyond the edge is replaced by the nearest earlier pixel, so that a galaxy which fills the
    stamp does not seem to start from blank sky on every row. The first pixel gets the index of a zero.
    """
    y, x = np.indices((IMAGE_PX, IMAGE_PX))[..., None]
    dy, dx = np.array(list(_NEIGHBOURS)).T
    own = y * IMAGE_PX + x
    index = np.maximum(y + dy, 0) * IMAGE_PX + np.clip(x + dx, 0, IMAGE_PX - 1)
    index = np.where(index < own, index, np.where(y > 0, own - IMAGE_PX, own - 1))
    return np.where(index < 0, IMAGE_PX**2, index).astype("int32")
