"""Raw and matched Δ⟨LLR⟩ in the cells or bins of a figure.

A cell has too few galaxies for weights of its own, so it is matched by regression. Each image's LLR is taken
relative to that expected of an observed galaxy of the same magnitude, size, index and axis ratio.
"""

from typing import NamedTuple

import numpy as np

from llrcore.arrays import Array
from llrcore.columns import TWINS
from llrcore.stats.datasets import FEWEST_IN_CELL
from llrcore.stats.matching import FEWEST_EFFECTIVE, shared_properties
from llrcore.stats.sample import Sample

_FEWEST_FOR_CURVATURE = 100
_COVERED_PERCENTILE = 99.5
_LEAST_SHARE_MATCHED = 0.5
_PENALTY = 0.1
_LARGEST_IMBALANCE = 1.0
"""Between the two sides' mean properties in a cell, in observed standard deviations."""


def trend_terms(points: Array, fitted: int) -> Array:
    """Return the terms of a trend in ``(images, properties)``: quadratic, if enough images are fitted."""
    linear = np.column_stack([np.ones(len(points)), points])
    first, second = np.triu_indices(linear.shape[1])
    return linear[:, first] * linear[:, second] if fitted >= _FEWEST_FOR_CURVATURE else linear


def residuals(observed: Sample, other: Sample) -> tuple[Array, Array]:
    """Return each side's LLRs minus those expected of like observed galaxies, in nats.

    The trend is fitted to arcsinh LLR, so that bright galaxies do not decide it, and an observed galaxy is
    left out of its own fit. An image beyond the observed properties gets NaN: nothing is extrapolated.
    """
    ours, theirs = (side.properties(shared_properties(observed, other)).T for side in (observed, other))
    known = np.asarray(np.isfinite(ours).all(axis=1))
    own, others = np.full(len(ours), np.nan), np.full(len(theirs), np.nan)
    if observed.count(known) < FEWEST_EFFECTIVE:
        return own, others
    ours, llr = ours[known], observed.llr[known]
    covariance = np.cov(ours.T) + 1e-4 * np.eye(ours.shape[1])
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    points, other_points = ((side - ours.mean(axis=0)) @ whitening for side in (ours, theirs))

    width = float(np.percentile(np.abs(llr), 25)) or 1.0
    terms, compressed = trend_terms(points, len(llr)), np.arcsinh(llr / width)
    inverse = np.linalg.inv(terms.T @ terms + _PENALTY * np.eye(terms.shape[1]))
    slopes = inverse @ (terms.T @ compressed)
    leverage = np.einsum("it,it->i", terms @ inverse, terms)
    left_out = compressed - (compressed - terms @ slopes) / (1 - leverage)
    typical, other_typical = (
        width * np.sinh(np.clip(fitted, compressed.min(), compressed.max()))
        for fitted in (left_out, trend_terms(other_points, len(llr)) @ slopes)
    )
    distance, other_distance = (np.sum(side**2, axis=1) for side in (points, other_points))
    reach = np.percentile(distance, _COVERED_PERCENTILE)
    covered = distance <= reach
    # The fit gives the typical LLR, and the mean of a skewed distribution lies above that.
    total = typical[covered] @ np.sign(typical[covered])
    factor = np.clip(llr[covered] @ np.sign(typical[covered]) / total, 0, 2) if total else 1.0
    own[known] = np.where(covered, llr - factor * typical, np.nan)
    return own, np.where(other_distance <= reach, other.llr - factor * other_typical, np.nan)


class _Means(NamedTuple):
    """Each cell's galaxies and mean. Then, for each galaxy in each cell, a key and its pull on that mean."""

    n: Array
    mean: Array
    keys: Array
    influence: Array


def _means(galaxy: Array, cell: Array, values: Array, cells: int) -> _Means:
    used = (cell >= 0) & np.isfinite(values)
    keys, member = np.unique(galaxy[used] * cells + cell[used], return_inverse=True)
    of_galaxy, at = np.bincount(member, values[used]) / np.bincount(member), keys % cells
    n = np.bincount(at, minlength=cells)
    mean = np.bincount(at, of_galaxy, cells) / np.maximum(n, 1)
    return _Means(n, mean, keys, (of_galaxy - mean[at]) / np.sqrt(np.maximum(n * (n - 1), 1))[at])


def _cell_means(cell: Array, values: Array, cells: int) -> Array:
    used = (cell >= 0) & np.isfinite(values)
    return np.bincount(cell[used], values[used], cells) / np.maximum(
        np.bincount(cell[used], minlength=cells), 1
    )


def _scatter(values: Array) -> float:
    known = values[np.isfinite(values)]
    return float(known.std()) if known.size else 0.0


def cell_deltas(observed: Sample, other: Sample, observed_cell: Array, cell: Array) -> dict[str, Array]:
    """Return columns for each ``cell`` in which both sides have `FEWEST_IN_CELL` galaxies.

    The arguments give each image's cell from 0, or −1 for none. Views of a galaxy count as one, and a twin's
    error is paired with its parent's. A matched value needs as many galaxies, half of those in the cell, and
    two sides that are not far apart in any matched property.
    """
    cells = int(max(observed_cell.max(initial=0), cell.max(initial=0))) + 1
    numbers = observed.n + np.arange(other.n)
    if other.name == TWINS:
        parent = observed.galaxy_ids.get_indexer(other.galaxy_ids)
        numbers = np.where(parent >= 0, parent, numbers)

    def compared(observed_values: Array, values: Array) -> tuple[Array, Array, Array]:
        ours = _means(observed.galaxy, observed_cell, observed_values, cells)
        theirs = _means(numbers[other.galaxy], cell, values, cells)
        keys, member = np.unique(np.concatenate([ours.keys, theirs.keys]), return_inverse=True)
        influence = np.bincount(member, np.concatenate([-ours.influence, theirs.influence]))
        error = np.sqrt(np.bincount(keys % cells, influence**2, cells))
        return np.array([ours.n, theirs.n]), theirs.mean - ours.mean, error

    counts, raw, raw_error = compared(observed.llr, other.llr)
    covered, matched, matched_error = compared(*residuals(observed, other))
    enough = (covered >= np.maximum(FEWEST_IN_CELL, _LEAST_SHARE_MATCHED * counts)).all(axis=0)
    names = shared_properties(observed, other)
    for ours, theirs in zip(observed.properties(names), other.properties(names), strict=True):
        imbalance = _cell_means(observed_cell, ours, cells) - _cell_means(cell, theirs, cells)
        enough &= np.abs(imbalance) <= _LARGEST_IMBALANCE * max(_scatter(ours), 0.01)
    columns = {
        "cell": np.arange(cells),
        "n_observed": counts[0],
        "n": counts[1],
        "delta_llr_matched": np.where(enough, matched, np.nan),
        "delta_llr_matched_err": np.where(enough, matched_error, np.nan),
        "delta_llr_raw": raw,
        "delta_llr_raw_err": raw_error,
    }
    return {name: values[counts.min(axis=0) >= FEWEST_IN_CELL] for name, values in columns.items()}
