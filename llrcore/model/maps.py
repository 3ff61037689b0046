"""Per-pixel likelihood maps in nats, and the numbers that tables take from them."""

import reprlib
from dataclasses import dataclass

import numpy as np

from llrcore.arrays import Array
from llrcore.model.spec import IMAGE_PX

_RING_EDGES_PX = np.array([0, 1.5, 3, 4.5, 6, 8, 10, 13, 16])
RING_RADII_PX = (_RING_EDGES_PX[1:] + _RING_EDGES_PX[:-1]) / 2


def log_likelihood_ratio(logp_observed: Array, logp_sersic: Array) -> Array:
    """Return the LLR: positive where an image is more like a real galaxy than like a smooth twin."""
    return logp_observed - logp_sersic


@dataclass(frozen=True, repr=False)
class Maps:
    """Images as the networks saw them, and each pixel's log-likelihood in nats under both networks.

    Each is ``(32, 32)`` for one image, or ``(n, 32, 32)``. Stored maps are means over training seeds.
    """

    pixels: Array
    """The image, after the transform and binning that the networks' input has."""
    logp_observed: Array
    """Each pixel's log-likelihood under the network that learned the observed galaxies."""
    logp_sersic: Array
    """Each pixel's log-likelihood under the network that learned their Sérsic twins."""

    @property
    def llr(self) -> Array:
        """Each pixel's share of the image's LLR."""
        return log_likelihood_ratio(self.logp_observed, self.logp_sersic)

    def __repr__(self) -> str:
        shape, llr = " × ".join(map(str, self.pixels.shape)), self.llr.sum(axis=(-2, -1)).mean()
        return f"<Maps: {shape} pixels, LLR {llr:.1f} nats>"


class MapsById(dict[str, Maps]):
    """A dictionary that prints only its first IDs."""

    def __repr__(self) -> str:
        return f"<{len(self):,} Maps by ID: {reprlib.repr(list(self))}>"


def ring_means(maps: Array) -> Array:
    """Return the mean of each map in rings around its centre, shape ``(n, ring)``."""
    offsets = np.arange(IMAGE_PX) - (IMAGE_PX - 1) / 2
    ring = np.digitize(np.hypot(offsets, offsets[:, None]), _RING_EDGES_PX) - 1
    means = [maps[:, ring == k].mean(axis=1, dtype="float64") for k in range(len(RING_RADII_PX))]
    return np.stack(means, axis=1)
