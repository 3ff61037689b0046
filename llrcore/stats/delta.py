"""Δ⟨LLR⟩ = ⟨LLR⟩ of a dataset − ⟨LLR⟩ of the held-out observations, raw or matched."""

from dataclasses import dataclass

import numpy as np

from llrcore.arrays import Array
from llrcore.columns import OBSERVED, TWINS
from llrcore.stats.influence import difference, fold, mean_influence
from llrcore.stats.matching import Matching
from llrcore.stats.sample import Sample

RESAMPLES = 1000
_BOOTSTRAP_GROUPS = 256
_ONE_SIGMA = (0.158655, 0.841345)


@dataclass(frozen=True)
class Delta:
    """One difference in nats; NaN wherever the samples are too small or too far apart to define it.

    Attributes
    ----------
    n
        The dataset's galaxies before matching. Views of one galaxy count as one.
    mean_llr, delta_llr
        Its weighted mean, and that minus the weighted observed mean.
    delta_llr_err
        The 1σ error from the galaxies of both sides and from the weights.
    delta_llr_low, delta_llr_high
        The central 68% bootstrap interval, which is lopsided where a few galaxies dominate.
    n_effective, observed_uncovered, simulation_uncovered
        As in :class:`llrcore.stats.matching.Matching`.
    """

    n: int
    mean_llr: float
    delta_llr: float
    delta_llr_err: float
    delta_llr_low: float
    delta_llr_high: float
    n_effective: float
    observed_uncovered: float
    simulation_uncovered: float


def delta_of_samples(
    observed: Sample,
    other: Sample,
    matching: Matching,
    *,
    rng: np.random.Generator,
    resamples: int = RESAMPLES,
) -> Delta:
    """Return Δ⟨LLR⟩ between two samples, under the weights of ``matching``.

    Twins are paired with their parents; any other dataset is independent of ``observed``, whatever its
    IDs. ``observed`` against itself gives zero with the error of its own mean. Either side may be empty.
    ``rng`` and ``resamples`` affect only the interval: the error needs no random draws.
    """
    mean = float(matching.weights @ other.llr) if matching.n_effective else np.nan
    value = error = low = high = np.nan
    if matching.possible:
        value, influence = _value_and_influence(observed, other, matching)
        error = float(np.linalg.norm(influence))
        low, high = (value + _interval(influence, error, rng, resamples)).tolist()
    return Delta(
        n=other.n,
        mean_llr=mean,
        delta_llr=value,
        delta_llr_err=error,
        delta_llr_low=low,
        delta_llr_high=high,
        n_effective=float(matching.n_effective),
        observed_uncovered=matching.observed_uncovered,
        simulation_uncovered=matching.simulation_uncovered,
    )


def _value_and_influence(observed: Sample, other: Sample, matching: Matching) -> tuple[float, Array]:
    """Return Δ⟨LLR⟩ and the influence of each independent galaxy on it."""
    if other.name == OBSERVED and other.galaxy_ids.equals(observed.galaxy_ids):
        shift = other.weights @ other.llr - observed.weights @ observed.llr
        return float(shift), mean_influence(other, other.llr)
    result = difference(observed, other, matching, observed.llr, other.llr)
    observed_influence, influence = result.observed_influence, result.influence
    if other.name == TWINS:
        parent = observed.galaxy_ids.get_indexer(other.galaxy_ids)
        paired = parent >= 0
        observed_influence = observed_influence + np.bincount(parent[paired], influence[paired], observed.n)
        influence = influence[~paired]
    return float(result.value), np.concatenate([observed_influence, influence])


def _interval(influence: Array, error: float, rng: np.random.Generator, resamples: int) -> Array:
    """Return the ends of the studentised bootstrap interval, relative to the estimate."""
    if not error > 0:
        return np.array([error, error])
    units = fold(influence, min(len(influence), _BOOTSTRAP_GROUPS), rng)
    draws = (units - units.mean())[rng.integers(len(units), size=(resamples, len(units)))]
    spread = np.maximum(draws.std(axis=1, ddof=1), 1e-6 * error)
    studentised = draws.mean(axis=1) * np.sqrt(len(units)) / spread
    return np.asarray(-error * np.quantile(studentised, _ONE_SIGMA)[::-1])
