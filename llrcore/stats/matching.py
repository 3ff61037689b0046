"""Weights that give a dataset the observed distribution of magnitude, size, Sérsic index and axis ratio."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from llrcore.arrays import Array
from llrcore.columns import AXIS_RATIO, MEASURED
from llrcore.stats import balancing
from llrcore.stats.sample import Sample
from llrcore.stats.structure import ROUNDNESS

FEWEST_GALAXIES = 8
"""Matching needs this many covered galaxies on each side."""

FEWEST_EFFECTIVE = 20
"""A test needs this many effective galaxies on each side: with fewer, its errors are too uncertain."""

_LARGEST_IMBALANCE = 0.1
_SMALLEST_RATIO_LIMIT = 10.0
_ROUNDING = 1e-6


@dataclass(frozen=True, kw_only=True)
class Matching:
    """Both sides of a comparison, with weights in the order of their rows.

    Attributes
    ----------
    matched
        False for a raw comparison.
    observed_weights, weights
        Each sums to one, with zero for uncovered images. Both are all zero if matching is impossible.
    n_effective, observed_n_effective
        The effective numbers of galaxies under those weights.
    observed_uncovered, simulation_uncovered
        The share of each side's galaxies that has no counterpart on the other, or no measurements.
    properties
        The columns that are matched.
    observed_terms, terms, precision, leverage
        What errors need of the fit: the balanced terms ``(terms, images)`` about their weighted means,
        the inverse of their penalised covariance, and each image's leverage per unit of weight.
    """

    observed: Sample
    other: Sample
    matched: bool = False
    properties: tuple[str, ...] = ()
    observed_weights: Array
    weights: Array
    n_effective: float
    observed_n_effective: float
    observed_uncovered: float = 0.0
    simulation_uncovered: float = 0.0
    observed_terms: Array
    terms: Array
    precision: Array
    leverage: Array

    @property
    def possible(self) -> bool:
        """Whether there are weights."""
        return self.n_effective > 0 and self.observed_n_effective > 0

    @property
    def fewest_effective(self) -> float:
        """The effective number of galaxies on the poorer side."""
        return min(self.n_effective, self.observed_n_effective)

    @property
    def sides(self) -> tuple[Sample, Sample]:
        """The observed sample and the other."""
        return self.observed, self.other

    @property
    def coverage(self) -> dict[str, float]:
        """The columns by which tables say how many galaxies a result rests on."""
        names = ("n_effective", "observed_uncovered", "simulation_uncovered")
        return {"n": self.other.n} | {name: getattr(self, name) for name in names}

    def having(self, columns: Sequence[str]) -> "Matching":
        """Return the weights of the images that have all these columns: these very ones, if all do."""
        observed, other = (side.having(columns) for side in self.sides)
        if observed is self.observed and other is self.other:
            return self
        return match_samples(observed, other, self.properties) if self.matched else unmatched(observed, other)


def unmatched(observed: Sample, other: Sample) -> Matching:
    """Return the weights of a raw comparison, in which every galaxy counts equally."""
    return Matching(
        observed=observed,
        other=other,
        observed_weights=observed.weights,
        weights=other.weights,
        n_effective=other.n,
        observed_n_effective=observed.n,
        observed_terms=np.empty((0, len(observed.rows))),
        terms=np.empty((0, len(other.rows))),
        precision=np.empty((0, 0)),
        leverage=np.ones(len(other.rows)),
    )


def shared_properties(observed: Sample, other: Sample) -> tuple[str, ...]:
    """Return the columns to match: magnitude, size, index, and the best axis ratio that both sides have."""
    ratios = [name for name in (AXIS_RATIO, *ROUNDNESS.columns) if observed.has(name) and other.has(name)]
    return (*MEASURED, *ratios[:1])


def match_samples(observed: Sample, other: Sample, properties: tuple[str, ...] = ()) -> Matching:
    """Weight ``other`` to ``observed``, by default in their `shared_properties`.

    Images outside the region that both sides populate get no weight. The remaining observed galaxies
    keep equal weights, and the others are weighted by entropy balancing. No LLR is used.
    """
    properties = properties or shared_properties(observed, other)
    sides = [side.properties(properties) for side in (observed, other)]
    low, high = _common_range(sides)
    observed_covered, covered = (np.logical_and.reduce((side >= low) & (side <= high)) for side in sides)
    galaxies = min(observed.count(observed_covered), other.count(covered))
    if galaxies < FEWEST_GALAXIES:
        return _impossible(observed, observed_covered, other, covered, properties)

    # Images outside the range have no weight; fmin and fmax only keep their terms finite.
    observed_terms, terms = balancing.standard_terms(
        *(np.fmin(np.fmax(side, low), high) for side in sides), galaxies=galaxies
    )
    observed_shares, shares = observed.weights * observed_covered, other.weights * covered
    slopes = balancing.density_ratio_slopes(observed_terms, observed_shares, terms, shares, len(properties))
    observed_odds, odds = slopes @ observed_terms, slopes @ terms
    highest = _reach(odds, shares, observed_odds, observed_shares, other.n)
    lowest = -_reach(-observed_odds, observed_shares, -odds, shares, observed.n)
    observed_covered &= (observed_odds >= lowest) & (observed_odds <= highest)
    covered &= (odds >= lowest) & (odds <= highest)
    impossible = _impossible(observed, observed_covered, other, covered, properties)
    if min(observed.count(observed_covered), other.count(covered)) < FEWEST_GALAXIES:
        return impossible

    observed_weights = observed.weights * observed_covered
    observed_weights /= observed_weights.sum()
    target = observed_terms @ observed_weights
    penalty = balancing.ridge(len(terms), len(properties), other.count(covered))
    observed_terms -= target[:, None]
    settled = replace(
        impossible,
        observed_weights=observed_weights,
        observed_n_effective=observed.effective_size(observed_weights),
        observed_terms=observed_terms,
    )
    return balanced(settled, terms, covered, target, penalty) or impossible


def balanced(
    settled: Matching, terms: Array, covered: Array, target: Array, penalty: Array
) -> Matching | None:
    """Weight the other side's covered images so that their terms have a target's means; None if none can."""
    other = settled.other
    weights = balancing.balanced_weights(terms, other.weights * covered, target, penalty)
    reached = terms @ weights
    if np.abs(reached - target)[: len(settled.properties)].max() > _LARGEST_IMBALANCE:
        return None
    terms = terms - reached[:, None]
    precision = np.linalg.inv(balancing.covariance(terms, weights) + np.diag(penalty))
    return replace(
        settled,
        weights=weights,
        n_effective=other.effective_size(weights),
        terms=terms,
        precision=precision,
        leverage=1 + np.einsum("ti,ti->i", precision @ terms, terms),
    )


def _common_range(sides: Sequence[Array]) -> tuple[Array, Array]:
    """Return the limits, each ``(properties, 1)``, of the values that both sides reach."""
    lows = [np.fmin.reduce(side, axis=1, keepdims=True, initial=np.inf) for side in sides]
    highs = [np.fmax.reduce(side, axis=1, keepdims=True, initial=-np.inf) for side in sides]
    return np.maximum(lows[0], lows[1]), np.minimum(highs[0], highs[1])


def _reach(own_odds: Array, own_shares: Array, odds: Array, shares: Array, galaxies: int) -> float:
    """Return the odds against a sample beyond which it is too sparse to cover the other side.

    It may be √n times sparser, so that no galaxy dominates. The fitted odds blur a sharp edge or a hole,
    so they only order the images, and the sparseness comes from counting them.
    """
    sparsest = max(_SMALLEST_RATIO_LIMIT, np.sqrt(galaxies))
    order = np.flatnonzero(own_shares)
    order = order[np.argsort(-own_odds[order])]
    own_beyond = np.cumsum(own_shares[order]) - own_shares[order]
    own_beyond = own_beyond[sparsest * own_beyond < 1]
    limits = own_odds[order[: len(own_beyond)]] + _ROUNDING
    beyond = np.bincount(np.searchsorted(-limits, -odds, "right"), shares, len(limits) + 1).cumsum()[:-1]
    return float(limits[np.argmax(beyond - sparsest * own_beyond)])


def _impossible(
    observed: Sample, observed_covered: Array, other: Sample, covered: Array, properties: tuple[str, ...]
) -> Matching:
    return replace(
        unmatched(observed, other),
        matched=True,
        properties=properties,
        observed_weights=np.zeros(len(observed_covered)),
        weights=np.zeros(len(covered)),
        n_effective=0.0,
        observed_n_effective=0.0,
        observed_uncovered=min(1.0, float(observed.weights @ ~observed_covered)) if observed.n else np.nan,
        simulation_uncovered=min(1.0, float(other.weights @ ~covered)) if other.n else np.nan,
    )
