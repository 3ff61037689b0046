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
from llrcore.stats.influence import Difference, difference
from llrcore.stats.matching import Matching
from llrcore.stats.noise import Term, draw_errors, student_scales
from llrcore.stats.sample import Sample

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


def signed_areas(
    observed: Sample, other: Sample, matching: Matching, observed_values: Array, values: Array, edges: Array
) -> Difference:
    """Return the signed area in each bin, with each galaxy's influence on it."""
    bins = len(edges) - 1
    areas = Difference(np.empty(bins), np.empty((bins, observed.n)), np.empty((bins, other.n)))
    for start in range(0, bins, _BINS_AT_ONCE):
        some = slice(start, start + _BINS_AT_ONCE)
        low, high = edges[:-1][some, None], edges[1:][some, None]
        part = difference(observed, other, matching, observed_values.clip(low, high), values.clip(low, high))
        areas.value[some] = part.value
        areas.observed_influence[some] = part.observed_influence
        areas.influence[some] = part.influence
    return areas


def clipped_means(values: Array, weights: Array, edges: Array) -> Array:
    """Return one side's part of the signed areas: its weighted mean when clipped to each bin."""
    return np.array([values.clip(low, high) @ weights for low, high in pairwise(edges)])


def measure_distance(areas: Array, terms: Sequence[Term], seed: int) -> Distance:
    """Return the distance from the signed area in each bin and the sources of its error, all finite."""
    errors = draw_errors(terms, seed)
    wide_errors = errors * student_scales(terms, seed)[:, None]
    noise = np.sqrt(sum(np.einsum("bu,bu->b", term.factor, term.factor) for term in terms))

    value = float(_estimate(areas, noise))
    # The floor is right on average only for differences that are either absent or resolved.
    floor_error = _FLOOR_UNCERTAINTY * float(_floor(areas, noise))
    scatter = float(_estimate(areas + errors, noise).std())
    draws = _estimate(areas + wide_errors, noise)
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


def _estimate(areas: Array, noise: Array) -> Array:
    return np.asarray(
        np.maximum(np.abs(areas.sum(axis=-1)), np.abs(areas).sum(axis=-1) - _floor(areas, noise))
    )


def _floor(areas: Array, noise: Array) -> Array:
    """Return what noise adds to W: σ √(2/π) in a bin whose area is zero, and nothing in a resolved one.

    Subtracting the whole floor from a resolved difference would flatter small samples.
    """
    significance = np.divide(areas, noise, out=np.zeros_like(areas), where=noise > 0)
    return np.asarray(np.sqrt(2 / np.pi) * np.exp(-(significance**2) / 2) @ noise)
