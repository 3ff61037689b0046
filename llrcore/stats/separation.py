"""The separation of two samples: the Mahalanobis distance between the means of their features.

It is a root of a sum of squares, so a surplus in one feature cannot make up for a deficit in another.
Sampling noise adds a known amount to that sum, which is subtracted, so the samples' sizes do not change it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtri

from llrcore.arrays import Array
from llrcore.stats.noise import Noise, draw_errors


@dataclass(frozen=True)
class Separation:
    """In observed standard deviations.

    ``square`` is an unbiased estimate, and so may be negative. ``draws`` are its bootstrap values, which line
    up between the simulations of one table. ``noise`` holds the variances of the error along its own axes.
    """

    square: float
    draws: Array
    noise: Array

    @classmethod
    def of(cls, difference: Array, noises: Sequence[Noise], seed: int) -> Self:
        """Measure a whitened difference, given the sources of its error."""
        variances = np.maximum(np.linalg.eigvalsh(sum(one.factor @ one.factor.T for one in noises)), 0)
        length = float(difference @ difference)
        square = length - float(variances.sum())
        signal = difference * np.sqrt(square / length) if square > 0 else 0 * difference
        draws = np.sum((signal + draw_errors(noises, seed)) ** 2, axis=1)
        return cls(square, draws - draws.mean() + square, variances)

    @classmethod
    def pooled(cls, parts: Sequence["Separation"], shares: Sequence[float]) -> Self:
        """Return the root mean square over subsets that hold these shares of the galaxies."""
        weights = np.array(shares)
        noise = np.concatenate([share * one.noise for one, share in zip(parts, shares, strict=True)])
        return cls(
            float(weights @ [one.square for one in parts]), weights @ [one.draws for one in parts], noise
        )

    @property
    def value(self) -> float:
        return float(np.sqrt(max(self.square, 0)))

    @property
    def error(self) -> float:
        """Its 1σ error. One that is estimated as zero has the error of a true zero."""
        return float(np.sqrt(np.maximum(self.draws - min(self.square, 0), 0)).std())

    def limit(self, tolerance: float, chance: float) -> float:
        """Return the value that a true separation of ``tolerance`` exceeds with this chance.

        The squared length is taken as a scaled χ² of the same mean and variance (Satterthwaite).
        """
        added = self.noise.sum()
        if not added:
            return tolerance
        mean, variance = tolerance**2 + added, (2 + 4 * tolerance**2 / added) * np.sum(self.noise**2)
        return float(np.sqrt(variance / (2 * mean) * chdtri(2 * mean**2 / variance, chance) - added))
