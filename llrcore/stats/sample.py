"""A set of images as arrays, in which the views of one galaxy count as one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import OBSERVED
from llrcore.stats.regions import SKY_PATCHES, SUB_BOXES, split_into_regions


@dataclass(frozen=True)
class Sample:
    """The images of one dataset, or of a subset of it.

    Attributes
    ----------
    rows
        Their rows of :func:`llrcore.stats.galaxies.per_image`.
    galaxy
        For each image, the position of its galaxy in ``galaxy_ids``, which is sorted.
    """

    rows: pd.DataFrame
    galaxy: Array
    galaxy_ids: pd.Index

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        """Return the sample of these rows, which may be none."""
        galaxy, galaxy_ids = pd.factorize(rows["galaxy_id"], sort=True)
        return cls(rows, galaxy, galaxy_ids)

    @property
    def n(self) -> int:
        """The number of galaxies."""
        return len(self.galaxy_ids)

    @property
    def name(self) -> str:
        """The dataset, or an empty string for a sample without images."""
        return str(self.rows["dataset"].iloc[0]) if self.n else ""

    @cached_property
    def llr(self) -> Array:
        """Each image's LLR."""
        return self.column("llr")

    @cached_property
    def weights(self) -> Array:
        """Each image's weight: equal for every galaxy, divided among its views, and summing to one."""
        return np.asarray(1 / (self.n * np.bincount(self.galaxy)[self.galaxy]))

    @cached_property
    def properties(self) -> Array:
        """Magnitude, log10 size and log10 index, with shape ``(3, images)``."""
        return np.stack(
            [self.column("mag"), np.log10(self.column("re_arcsec")), np.log10(self.column("sersic_n"))]
        )

    @cached_property
    def region(self) -> Array | None:
        """Each galaxy's sub-box or, for observed galaxies without one, its patch of sky; None if unknown."""
        region = split_into_regions(self.rows, self.galaxy, SUB_BOXES)
        if region is None and self.name == OBSERVED:
            return split_into_regions(self.rows, self.galaxy, SKY_PATCHES)
        return region

    def column(self, name: str) -> Array:
        """Return one numeric column."""
        return np.asarray(self.rows[name], dtype=float)

    def sum_by_galaxy(self, values: Array) -> Array:
        """Sum ``(..., images)`` over the views of each galaxy, to give ``(..., galaxies)``."""
        sums = [np.bincount(self.galaxy, row, self.n) for row in np.atleast_2d(values)]
        return np.reshape(sums, (*values.shape[:-1], self.n))

    def effective_size(self, weights: Array) -> float:
        """Return Kish's effective number of galaxies, 1 / Σw², for image weights that sum to one or zero."""
        squares = np.sum(self.sum_by_galaxy(weights) ** 2)
        return float(1 / squares) if squares else 0.0

    def scatter(self, values: Array) -> float:
        """Return the standard deviation of one value per image; NaN below two galaxies."""
        if self.n < 2:
            return np.nan
        variance = self.weights @ (values - self.weights @ values) ** 2
        return float(np.sqrt(variance * self.n / (self.n - 1)))
