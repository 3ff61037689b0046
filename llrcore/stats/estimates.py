"""Numbers that keep each galaxy's influence on them, so that what two simulations share cancels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import log_ndtr, ndtri_exp

from llrcore.arrays import Array
from llrcore.seeds import generator
from llrcore.stats.regions import REGIONS
from llrcore.stats.sample import Sample

_MOST_UNITS = 2048
"""More galaxies are summed into this many random groups, which leaves an error uncertain by 1.6%."""


class Units:
    """A fixed place for each galaxy of a sample: a region of its box or sky, and a slot in that."""

    def __init__(self, sample: Sample) -> None:
        self.owner, self.galaxy_ids = sample.name, sample.galaxy_ids
        order, region = generator(0, "units").permutation(sample.n), sample.region
        regions = 1 if region is None else REGIONS
        region = order % regions if region is None else np.where(region < 0, order % regions, region)
        slots = min(np.bincount(region).max(), _MOST_UNITS // regions)
        self._shape, self._place = (regions, slots), region * slots
        self._place[np.lexsort([order, region])] += np.arange(sample.n) % slots

    def placed(self, sample: Sample, influence: Array) -> Array:
        """Return the ``(rows, galaxies)`` influence of some of its galaxies as ``(rows, regions, slots)``."""
        places = self._place[self.galaxy_ids.get_indexer(sample.galaxy_ids)]
        sums = sparse.coo_array(
            (np.ones(sample.n), (places, np.arange(sample.n))), (np.prod(self._shape), sample.n)
        )
        return np.reshape((sums @ influence.T).T, (-1, *self._shape))


@dataclass(frozen=True)
class Estimate:
    """Some ``(rows,)`` values, and the ``(rows, regions, slots)`` influence of each independent source."""

    value: Array
    influences: Mapping[tuple[str, str], Array]

    @classmethod
    def combined(cls, parts: Sequence["Estimate"], weights: ArrayLike) -> Self:
        """Return a weighted sum."""
        pairs = list(zip(np.asarray(weights), parts, strict=True))
        influences: dict[tuple[str, str], Array] = {}
        for weight, part in pairs:
            for source, influence in part.influences.items():
                influences[source] = influences.get(source, 0) + weight * influence
        return cls(np.sum([weight * part.value for weight, part in pairs], axis=0), influences)

    @classmethod
    def stacked(cls, parts: Sequence["Estimate"]) -> Self:
        """Return the rows of several, end to end."""
        shapes = {source: one.shape[1:] for part in parts for source, one in part.influences.items()}
        influences = {
            source: np.concatenate(
                [one.influences.get(source, np.zeros((len(one.value), *shape))) for one in parts]
            )
            for source, shape in shapes.items()
        }
        return cls(np.concatenate([one.value for one in parts]), influences)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate.combined([self, other], [1, -1])

    def mapped(self, matrix: ArrayLike) -> "Estimate":
        """Return ``matrix @`` its rows."""
        matrix = np.atleast_2d(matrix)
        influences = {source: np.tensordot(matrix, one, 1) for source, one in self.influences.items()}
        return Estimate(matrix @ self.value, influences)

    def covariance(self, other: "Estimate") -> Array:
        """Return that of its rows with another's, from their galaxies and training seeds."""
        shared = [source for source in self.influences if source in other.influences]
        products = [
            np.tensordot(self.influences[one], other.influences[one], ((1, 2), (1, 2))) for one in shared
        ]
        return np.asarray(np.sum(products, axis=0))

    @property
    def error(self) -> Array:
        """Each row's 1σ error. Cosmic variance is what regions scatter by, beyond what galaxies explain."""
        variance = 0 * self.value
        for influence in self.influences.values():
            within, regions = np.einsum("frs,frs->f", influence, influence), influence.shape[1]
            between = regions * influence.sum(axis=2).var(axis=1, ddof=1) if regions > 1 else 0
            variance += np.maximum(within, between)
        return np.asarray(np.sqrt(variance))

    @property
    def sigmas(self) -> float:
        """How surely some row is not zero, in σ, after Bonferroni's correction for their number."""
        with np.errstate(divide="ignore"):
            surest = np.max(np.abs(self.value) / np.where(self.value == 0, 1, self.error))
        return max(0.0, -float(ndtri_exp(min(log_ndtr(-surest) + np.log(len(self.value)), 0))))
