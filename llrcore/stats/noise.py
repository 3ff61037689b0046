"""The independent sources of error in a difference between two samples, and random draws of their sum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri

from llrcore.arrays import Array
from llrcore.columns import OBSERVED
from llrcore.seeds import generator
from llrcore.stats.influence import Difference, fold
from llrcore.stats.matching import Matching
from llrcore.stats.regions import REGIONS

OBSERVED_GALAXIES = "observed_galaxies"
SIMULATED_GALAXIES = "simulated_galaxies"
TRAINING_SEED = "training_seed"
COSMIC_VARIANCE = "cosmic_variance"

_DRAWS = 2000
_GROUPS = 512


@dataclass(frozen=True)
class Noise:
    """One source of error in a difference that is split into bins.

    Attributes
    ----------
    source
        Its row in the error budget.
    owner
        The dataset it belongs to. Those of one source and owner take the same draws, so what
        simulations have in common cancels when they are compared with each other.
    factor
        Shape ``(bins, units)``; the covariance is ``factor @ factor.T``.
    degrees_of_freedom
        How well that covariance is known.
    """

    source: str
    owner: str
    factor: Array
    degrees_of_freedom: float

    @property
    def variance(self) -> float:
        """The variance of the sum over bins."""
        return float(np.sum(self.factor.sum(axis=0) ** 2))


def total_error(noises: Sequence[Noise]) -> float:
    """Return the error of the sum over bins."""
    return float(np.sqrt(sum(noise.variance for noise in noises)))


def sampling_noise(matching: Matching, result: Difference, *, summed: bool = True) -> list[Noise]:
    """Return the noise from each side's galaxies, and from its regions where it has positions.

    The result's rows are bins of one quantity, which will be ``summed``, or else quantities of their own.
    """
    noises = []
    for source, sample, influence, n_effective in (
        (OBSERVED_GALAXIES, matching.observed, result.observed_influence, matching.observed_n_effective),
        (SIMULATED_GALAXIES, matching.other, result.influence, matching.n_effective),
    ):
        noises.append(Noise(source, sample.name, influence, max(n_effective - 1, 1)))
        if (region := sample.region) is not None:
            noises.append(
                Noise(COSMIC_VARIANCE, sample.name, _cosmic_factor(influence, region, summed), REGIONS - 1)
            )
    return noises


def seed_noise(differences: Array) -> list[Noise]:
    """Return the error of the mean over seeds of ``(bins, seeds)`` differences; nothing for one seed."""
    seeds = differences.shape[1]
    if seeds < 2:
        return []
    factor = (differences - differences.mean(axis=1, keepdims=True)) / np.sqrt(seeds * (seeds - 1))
    return [Noise(TRAINING_SEED, OBSERVED, factor, seeds - 1)]


def _cosmic_factor(influence: Array, region: Array, summed: bool) -> Array:
    """Return the scatter between regions, less the part that the galaxies' own scatter explains."""
    located = region >= 0
    sums = influence @ (region[:, None] == np.arange(REGIONS))
    factor = (sums - sums.mean(axis=1, keepdims=True)) * np.sqrt(REGIONS / (REGIONS - 1))
    between, within = (
        np.sum((one.sum(axis=0) if summed else one) ** 2) for one in (factor, influence[:, located])
    )
    excess = 1 - within / between if between > within else 0.0
    # Galaxies without a position lie in the same regions and share their offsets.
    return np.asarray(factor * np.sqrt(excess) / located.mean())


def draw_errors(noises: Sequence[Noise], seed: int) -> Array:
    """Return Gaussian draws, ``(draws, bins)``, of the summed error: a multiplier bootstrap."""
    total = np.zeros((_DRAWS, len(noises[0].factor)))
    for noise in noises:
        factor, names = noise.factor, (seed, noise.source, noise.owner)
        multipliers = _multipliers(*names, factor.shape[1])
        if factor.shape[1] > _GROUPS:
            factor = fold(factor, _GROUPS, _generator(*names))
            if folded_variance := np.sum(factor.sum(axis=0) ** 2):
                factor *= np.sqrt(noise.variance / folded_variance)
        total += multipliers @ factor.T
    return total


def _generator(seed: int, source: str, owner: str) -> np.random.Generator:
    return generator(seed, "errors", source, owner)


@lru_cache(maxsize=12)
def _multipliers(seed: int, source: str, owner: str, units: int) -> Array:
    """Every statistic of a sample takes the same ones, and drawing them costs more than using them."""
    rng = _generator(seed, source, owner)
    if units > _GROUPS:
        fold(np.zeros(units), _GROUPS, rng)  # passes over the draws that group the units
    return rng.standard_normal((_DRAWS, min(units, _GROUPS)))


def freedom(noises: Sequence[Noise], variances: ArrayLike) -> Array:
    """Return Welch and Satterthwaite's degrees of freedom for a sum of variances, one row for each noise."""
    parts = np.asarray(variances) + 1e-100
    return np.asarray(parts.sum(axis=0) ** 2 / ([1 / one.degrees_of_freedom for one in noises] @ parts**2))


def student_scales(noises: Sequence[Noise], seed: int) -> Array:
    """Return one factor a draw that makes it Student's t, for errors known from few seeds or regions."""
    degrees = freedom(noises, [one.variance for one in noises])
    quantiles = (generator(seed, "scales").permutation(_DRAWS) + 0.5) / _DRAWS
    return np.asarray(np.sqrt(degrees / chdtri(degrees, quantiles)))
