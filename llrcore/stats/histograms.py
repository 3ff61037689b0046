"""Histograms in which a galaxy counts once, however many views it has."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import AXIS_RATIO, MEASURED
from llrcore.stats.sample import Sample

_OVERLAP_BINS = 20


def common_bins(columns: Iterable[Array], *, stretched: bool) -> tuple[Array, float | None]:
    """Return edges that suit all these values, of which at least one must be finite.

    ``stretched`` bins, for heavy tails, are even in arcsinh(value / width). That width is returned too.
    """
    values = [each[np.isfinite(each)] for each in columns if np.isfinite(each).any()]
    ends = np.array([np.percentile(each, [0.5, 99.5]) for each in values])
    low, high = float(ends.min()), float(ends.max())
    if high - low < 1e-6:
        low, high = low - 1, high + 1
    count = int(np.clip(1.2 * np.sqrt(np.percentile([len(each) for each in values], 75)), 10, 50))
    if not stretched:
        return np.linspace(low, high, count + 1), None
    width = float(np.median([np.median(np.abs(each)) for each in values])) or 1.0
    return width * np.sinh(np.linspace(np.arcsinh(low / width), np.arcsinh(high / width), count + 1)), width


def histogram(sample: Sample, column: str, edges: Array, weights: Array | None) -> dict[str, Array | int]:
    """Return the columns of a histogram's table. The outer bins are open, so the shares sum to one."""
    values, inner = sample.column(column), edges[1:-1]
    known = np.isfinite(values)
    weights = (sample.weights if weights is None else weights)[known]
    share = error = np.full(len(edges) - 1, np.nan)
    if weights.sum() > 0:
        share, error = shares(np.digitize(values[known], inner), len(share), weights, sample.galaxy[known])
    limits = {"bin_low": np.append(-np.inf, inner), "bin_high": np.append(inner, np.inf)}
    return {**limits, "share": share, "share_err": error, "n": sample.count(known)}


def shares(bins: Array, count: int, weights: Array, galaxies: Array) -> tuple[Array, Array]:
    """Return the weighted share of each of ``count`` bins and its standard error.

    ``bins`` holds each image's bin and ``galaxies`` its galaxy, both numbered from zero. Views of one
    galaxy count as one draw. For equal weights and single views, the error is sqrt(p (1 − p) / n).
    """
    weights = weights / weights.sum()
    share = np.bincount(bins, weights, count)
    cell_of_image, cells = pd.factorize(galaxies * count + bins)
    in_cell, in_galaxy = np.bincount(cell_of_image, weights), np.bincount(galaxies, weights)
    # The sum over galaxies of (weight in the bin − share × whole weight)², multiplied out.
    variance = (
        np.bincount(cells % count, in_cell**2, count)
        - 2 * share * np.bincount(cells % count, in_cell * in_galaxy[cells // count], count)
        + share**2 * np.sum(in_galaxy**2)
    )
    return share, np.sqrt(np.maximum(variance, 0))


def overlaps(observed: Sample, other: Sample) -> Iterator[tuple[str, Array, bool, Array]]:
    """Yield each matched property, its bins, whether they are logarithmic, and both sides' shares in them."""
    for column in (*MEASURED, AXIS_RATIO):
        if observed.has(column) and other.has(column):
            values = [side.properties([column])[0] for side in (observed, other)]
            edges, _ = common_bins(values, stretched=False)
            edges = np.linspace(edges[0], edges[-1], min(len(edges), _OVERLAP_BINS + 1))
            counts = [
                np.histogram(each.clip(edges[0], edges[-1]), edges, weights=side.weights * np.isfinite(each))[
                    0
                ]
                for each, side in zip(values, (observed, other), strict=True)
            ]
            log = column in ("re_arcsec", "sersic_n")
            yield column, 10**edges if log else edges, log, np.array([each / each.sum() for each in counts])
