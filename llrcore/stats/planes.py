"""Δ⟨LLR⟩ in the cells of a plane of two columns, and where the galaxies lie on it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field
from scipy.ndimage import gaussian_filter

from llrcore.arrays import Array
from llrcore.stats.cells import cell_deltas
from llrcore.stats.datasets import FEWEST_IN_CELL, LeftOutError
from llrcore.stats.galaxies import SSFR
from llrcore.stats.sample import Sample

FEWEST_FOR_CONTOURS = 50
_CONTOUR_SHARES = (0.9, 0.5)
_NUMERIC = ("floating", "integer", "mixed-integer-float", "boolean", "empty")
_SSFR_FLOOR = -12.5


class Plane(BaseModel, frozen=True, extra="forbid"):
    """Two numeric columns of the scores table, over which Δ⟨LLR⟩ is mapped."""

    x: str
    """The column along the horizontal axis: any numeric one of `tables/scores`, or `log_ssfr_yr`."""
    y: str
    """The column along the vertical axis."""
    bins: int | None = Field(default=None, ge=2, le=30)
    """The number of cells along each axis. By default it follows the size of the observed sample."""
    log_x: bool = False
    """Whether the horizontal axis is logarithmic."""
    log_y: bool = False
    """Whether the vertical axis is logarithmic."""

    def axes(self, observed: Sample) -> tuple["PlaneAxis", "PlaneAxis"]:
        """Return x and y, each of which spans 99% of the observed galaxies."""
        bins = self.bins or int(np.clip(np.sqrt(len(observed.rows) / 18), 2, 10))
        return _axis(observed, self.x, self.log_x, bins), _axis(observed, self.y, self.log_y, bins)


@dataclass(frozen=True)
class PlaneAxis:
    """``steps`` are the bins' edges: evenly spaced, and logarithms if ``log`` is set."""

    column: str
    log: bool
    steps: Array

    @property
    def edges(self) -> Array:
        return 10**self.steps if self.log else self.steps

    @property
    def centres(self) -> Array:
        middles: Array = (self.steps[1:] + self.steps[:-1]) / 2
        return 10**middles if self.log else middles

    def bin_of(self, sample: Sample) -> Array:
        """Return each image's bin, or −1 off the plane."""
        values = _coordinate(sample, self.column, self.log)
        inside = (values >= self.steps[0]) & (values <= self.steps[-1])
        return np.where(inside, np.digitize(values, self.steps[1:-1]), -1)


def plane_table(
    pairs: Mapping[tuple[str, str], tuple[Sample, Sample]], x: PlaneAxis, y: PlaneAxis
) -> pd.DataFrame:
    """Return a row for each cell in which both sides have galaxies.

    ``pairs`` has the observed sample and the other one, by dataset and subset.
    """
    rows = len(y.steps) - 1

    def cell_of(sample: Sample) -> Array:
        i, j = x.bin_of(sample), y.bin_of(sample)
        return np.where((i >= 0) & (j >= 0), i * rows + j, -1)

    parts = []
    for (dataset, subset), (observed, other) in pairs.items():
        deltas = cell_deltas(observed, other, cell_of(observed), cell_of(other))
        i, j = np.divmod(deltas.pop("cell"), rows)
        edges = {"x_low": x.edges[i], "x_high": x.edges[i + 1], "y_low": y.edges[j], "y_high": y.edges[j + 1]}
        if len(i):
            names = {"dataset": dataset, "subset": subset, "x_bin": i, "y_bin": j}
            parts.append(pd.DataFrame(names | edges | deltas))
    if not parts:
        raise LeftOutError(f"No cell holds {FEWEST_IN_CELL} observed galaxies and as many of another set.")
    return pd.concat(parts, ignore_index=True).assign(x_column=x.column, y_column=y.column)


def contours(sample: Sample, x: PlaneAxis, y: PlaneAxis) -> tuple[Array, Array, Array, Array] | None:
    """Return a grid's x and y, the smoothed density and the levels that enclose 90 and 50% of images."""
    # The grid reaches beyond the axes, so that the shares count galaxies that lie off the plane.
    fractions = np.linspace(-0.5, 1.5, 61)
    x, y = (replace(one, steps=one.steps[0] + np.ptp(one.steps) * fractions) for one in (x, y))
    down, along = (np.clip(_coordinate(sample, one.column, one.log), *one.steps[[0, -1]]) for one in (y, x))
    known = np.isfinite(down) & np.isfinite(along)
    if known.sum() < FEWEST_FOR_CONTOURS:
        return None
    counts = np.histogram2d(down[known], along[known], [y.steps, x.steps])[0]
    density = gaussian_filter(counts, 5 * known.sum() ** (-1 / 6))
    # Levels come from the galaxies themselves, since smoothing spreads the density outwards.
    order = np.argsort(density, axis=None)[::-1]
    enclosed = np.cumsum(counts.ravel()[order]) / counts.sum()
    levels = np.unique(density.ravel()[order][np.searchsorted(enclosed, _CONTOUR_SHARES)])
    return x.centres, y.centres, density, levels


def _axis(observed: Sample, column: str, log: bool, bins: int) -> PlaneAxis:
    values = _coordinate(observed, column, log)
    if not (values := values[np.isfinite(values)]).size:
        raise LeftOutError(f"No observed galaxy has a {'positive' if log else 'finite'} value of {column}.")
    low, high = np.percentile(values, 0.5, method="lower"), np.percentile(values, 99.5, method="higher")
    if low == high:
        raise LeftOutError(f"Nearly all observed galaxies have the same value of {column}.")
    return PlaneAxis(column, log, np.linspace(low, high, bins + 1))


def _coordinate(sample: Sample, column: str, log: bool) -> Array:
    # Flags with gaps are held as objects.
    if pd.api.types.infer_dtype(sample.rows[column]) not in _NUMERIC:
        raise LeftOutError(f"The column {column} is not numeric.")
    values: Array = sample.rows[column].to_numpy(float, na_value=np.nan)
    if column == SSFR:
        values = np.maximum(values, _SSFR_FLOOR)
    return np.log10(np.where(values > 0, values, np.nan)) if log else values
