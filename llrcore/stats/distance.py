"""The 1-Wasserstein distance W between two weighted distributions, with its noise floor and error.

W is the area between the two cumulative distributions. The signed area between two values equals the
difference in the mean of the quantity clipped to them. So W is a sum of absolute differences of means,
one a bin, whose plain sum is the difference of the means, and one theory of errors serves both.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from llrcore.arrays import Array
from llrcore.stats.influence import Difference, difference, paired
from llrcore.stats.matching import Matching
from llrcore.stats.noise import Noise, draw_errors, student_scales

SIGNIFICANCE = 0.05

# Dense in the tails, where heavy-tailed LLRs keep much of their area.
_EDGE_QUANTILES = np.sin(np.linspace(0, np.pi / 2, 31)) ** 2
_FLOOR_UNCERTAINTY = 0.5
_BINS_AT_ONCE = 8  # bounds the memory


@dataclass(frozen=True)
class Distance:
    """A distance in the units of its quantity.

    Attributes
    ----------
    value
        ``max(|difference of means|, W - floor)``.
    error, upper
        Its 1σ error and 95% upper bound.
    p_value
        The chance of so large a W between two samples of one population.
    draws
        Bootstrap values, which line up between the simulations of one table.
    """

    value: float
    error: float
    upper: float
    p_value: float
    draws: Array


def bin_edges(observed_values: Array) -> Array:
    """Return bin edges from the observed values alone, so that all simulations share them."""
    return np.concatenate([[-np.inf], np.unique(np.quantile(observed_values, _EDGE_QUANTILES)), [np.inf]])


def signed_areas(matching: Matching, column: str, edges: Array) -> Difference:
    """Return a column's signed area in each bin, with each galaxy's influence on it."""
    bins = len(edges) - 1
    areas = Difference(np.empty(bins), *(np.empty((bins, side.n)) for side in matching.sides))
    for start in range(0, bins, _BINS_AT_ONCE):
        some = slice(start, start + _BINS_AT_ONCE)
        low, high = edges[:-1][some, None], edges[1:][some, None]
        part = difference(matching, *(side.column(column).clip(low, high) for side in matching.sides))
        areas.value[some] = part.value
        areas.observed_influence[some] = part.observed_influence
        areas.influence[some] = part.influence
    return paired(matching, areas)


def clipped_means(values: Array, weights: Array, edges: Array) -> Array:
    """Return one side's part of the signed areas: its weighted mean when clipped to each bin."""
    return np.array([values.clip(low, high) @ weights for low, high in pairwise(edges)])


def measure_distance(areas: Array, noises: Sequence[Noise], seed: int) -> Distance:
    """Return the distance from the signed area in each bin and the sources of its error, all finite."""
    errors = draw_errors(noises, seed)
    wide_errors = errors * student_scales(noises, seed)[:, None]
    sigma = np.sqrt(sum(np.einsum("bu,bu->b", noise.factor, noise.factor) for noise in noises))

    value = float(_estimate(areas, sigma))
    # The floor is right on average only for differences that are either absent or resolved.
    floor_error = _FLOOR_UNCERTAINTY * float(_floor(areas, sigma))
    scatter = float(_estimate(areas + errors, sigma).std())
    draws = _estimate(areas + wide_errors, sigma)
    reach = float(np.quantile(draws, 1 - SIGNIFICANCE) - np.median(draws))
    rounding = 1e-9 * (1 + np.abs(areas).sum())
    as_large = np.abs(wide_errors).sum(axis=1) >= np.abs(areas).sum() - rounding
    return Distance(
        value=value,
        error=float(np.hypot(scatter, floor_error)),
        upper=value + floor_error + reach,
        p_value=float((1 + as_large.sum()) / (1 + len(as_large))),
        draws=draws,
    )


def mean_distance(distances: Sequence[Distance], scales: Sequence[float]) -> Distance:
    """Return the mean of distances between the same samples, each over its scale, without a test or bound."""
    # The quantities are correlated; their draws share each galaxy's multiplier, and so are too.
    draws = np.array([one.draws for one in distances]) / np.array(scales)[:, None]
    spreads = draws.std(axis=1)
    coherence = draws.mean(axis=0).std() / spreads.mean() if spreads.any() else 1.0
    value, error = np.divide(np.transpose([(one.value, one.error) for one in distances]), scales).mean(axis=1)
    return Distance(value, coherence * error, upper=np.nan, p_value=np.nan, draws=draws.mean(axis=0))


def _estimate(areas: Array, sigma: Array) -> Array:
    shift, wasserstein = np.abs(areas.sum(axis=-1)), np.abs(areas).sum(axis=-1)
    return np.asarray(np.maximum(shift, wasserstein - _floor(areas, sigma)))


def _floor(areas: Array, sigma: Array) -> Array:
    """Return what noise adds to W: σ √(2/π) in a bin whose area is zero, and nothing in a resolved one.

    Subtracting the whole floor from a resolved difference would flatter small samples.
    """
    significance = np.divide(areas, sigma, out=np.zeros_like(areas), where=sigma > 0)
    return np.asarray(np.sqrt(2 / np.pi) * np.exp(-(significance**2) / 2) @ sigma)
