"""Differences of weighted means, and each galaxy's share in their errors.

A galaxy's *influence* is its pull on a result: to first order, what is lost by leaving it out and fitting
the matching weights again. The squared influences sum to the jackknife variance, which agrees with a
bootstrap over galaxies at the cost of one pass over the data.
"""

from dataclasses import dataclass

import numpy as np

from llrcore.arrays import Array
from llrcore.columns import TWINS
from llrcore.stats.matching import Matching
from llrcore.stats.sample import Sample

_LARGEST_LEVERAGE = 0.9


@dataclass(frozen=True)
class Difference:
    """The other side's means minus the observed ones, for one quantity or several.

    Attributes
    ----------
    value
        Shape ``(...)``.
    observed_influence, influence
        Shape ``(..., galaxies)`` of each side; NaN for a side with one galaxy.
    """

    value: Array
    observed_influence: Array
    influence: Array


def difference(matching: Matching, observed_values: Array, values: Array) -> Difference:
    """Return the difference of the means of ``(..., images)`` values under a possible matching.

    Matching makes the difference blind to whatever the balanced terms explain, so only the residuals
    of a regression on those terms have influence. This is how the weights' uncertainty enters.
    """
    observed_mean, mean = observed_values @ matching.observed_weights, values @ matching.weights
    residuals = values - mean[..., None]
    slopes = (residuals * matching.weights) @ matching.terms.T @ matching.precision
    residuals -= slopes @ matching.terms
    observed_residuals = slopes @ matching.observed_terms
    observed_residuals -= observed_values
    observed_residuals += observed_mean[..., None]
    return Difference(
        mean - observed_mean,
        _influence(matching.observed, observed_residuals, matching.observed_weights, 1.0),
        _influence(matching.other, residuals, matching.weights, matching.leverage),
    )


def paired(matching: Matching, result: Difference) -> Difference:
    """Add each twin's influence to its parent's. Other datasets are independent, whatever their IDs."""
    if matching.other.name != TWINS:
        return result
    parent = matching.observed.galaxy_ids.get_indexer(matching.other.galaxy_ids)
    joint = result.observed_influence.copy()
    joint[..., parent[parent >= 0]] += result.influence[..., parent >= 0]
    return Difference(result.value, joint, result.influence[..., parent < 0])


def mean_influence(sample: Sample, values: Array) -> Array:
    """Return each galaxy's influence on the sample's plain mean of one value per image."""
    return _influence(sample, values - sample.weights @ values, sample.weights, 1.0)


def mean_and_error(sample: Sample, values: Array) -> tuple[float, float]:
    """Return the mean over galaxies of one value per image, and its error; NaN where undefined."""
    if not sample.n:
        return np.nan, np.nan
    return float(sample.weights @ values), float(np.linalg.norm(mean_influence(sample, values)))


def _influence(sample: Sample, residuals: Array, weights: Array, leverage: Array | float) -> Array:
    """Sum weighted residuals by galaxy, enlarged as in a jackknife: each pulls its own fit towards it."""
    if sample.n < 2:
        return np.full((*residuals.shape[:-1], sample.n), np.nan)
    own_share = np.minimum(sample.sum_by_galaxy(weights * leverage), _LARGEST_LEVERAGE)
    return np.asarray(sample.sum_by_galaxy(residuals * weights) / (1 - own_share) * np.sqrt(1 - 1 / sample.n))


def fold(influence: Array, groups: int, rng: np.random.Generator) -> Array:
    """Sum ``(..., galaxies)`` influences into ``groups`` random groups, which keeps the expected variance."""
    group = rng.permutation(influence.shape[-1]) % groups
    sums = [np.bincount(group, row, groups) for row in np.atleast_2d(influence)]
    return np.reshape(sums, (*influence.shape[:-1], groups))
