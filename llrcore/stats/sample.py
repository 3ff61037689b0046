"""A set of images as arrays, in which the views of one galaxy count as one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import MEASURED, OBSERVED, TWINS
from llrcore.stats.regions import SKY_PATCHES, SUB_BOXES, split_into_regions
from llrcore.stats.subsets import BY_STAR_FORMATION, Subset, passes

_LOGARITHMIC = ("re_arcsec", "sersic_n")


@dataclass(frozen=True)
class Sample:
    """The images of one dataset, or of a subset of it.

    Attributes
    ----------
    rows
        Their rows of :func:`llrcore.stats.galaxies.per_image`.
    galaxy
        For each image, the position of its galaxy in ``galaxy_ids``, which is sorted.
    by_seed
        Each training seed's values of some columns, ``(images, seeds)``, under the index of ``rows``.
    """

    name: str
    rows: pd.DataFrame
    galaxy: Array
    galaxy_ids: pd.Index
    by_seed: Mapping[str, Array]
    _columns: dict[str, Array] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, rows: pd.DataFrame, by_seed: Mapping[str, Array] | None = None) -> Self:
        """Return the sample of these rows, which may be none."""
        galaxy, galaxy_ids = pd.factorize(rows["galaxy_id"], sort=True)
        return cls(str(rows["dataset"].iloc[0]) if len(rows) else "", rows, galaxy, galaxy_ids, by_seed or {})

    def where(self, chosen: Array) -> Self:
        """Return the images at these positions, or under this mask."""
        kept, galaxy = np.unique(self.galaxy[chosen], return_inverse=True)
        return replace(self, rows=self.rows.iloc[chosen], galaxy=galaxy, galaxy_ids=self.galaxy_ids[kept])

    def select(self, subset: Subset) -> Self:
        """Return the images that pass every cut."""
        return self.where(passes(self.rows, subset)) if subset else self

    def only(self, *columns: str) -> Self:
        """Return it without its other columns, to be kept while others are made."""
        return replace(self, rows=self.rows[list(columns)].copy())

    def having(self, columns: Sequence[str]) -> Self:
        """Return the images with a value in all these columns: the sample itself, if none lacks one."""
        whole = np.asarray(np.isfinite([self.column(name) for name in columns]).all(axis=0))
        return self if whole.all() else self.where(whole)

    def paired_with(self, copies: "Sample") -> tuple[Self, pd.DataFrame]:
        """Return the images that have a copy under their ID, and row for row those copies."""
        parent = pd.Index(self.rows["id"]).get_indexer(copies.rows["id"])
        return self.where(parent[parent >= 0]), copies.rows[parent >= 0]

    def split(self, *keys: Array) -> dict[Any, Self]:
        """Return the images under each value of the keys, in order. One whose key is NaN is in none."""
        return {key: self.where(at) for key, at in sorted(self.rows.groupby(list(keys)).indices.items())}

    def by_star_formation(self) -> dict[str, Self]:
        """Return it as ``all`` and, where known, as ``star_forming`` and ``quiescent``."""
        return {name: self.select(cuts) for name, cuts in BY_STAR_FORMATION.items() if self.has(*cuts)}

    def spread(self, column: str, count: int) -> pd.DataFrame:
        """Return the rows at the middle of ``count`` equal shares, in rising order of the column."""
        rows, count = self.rows.sort_values([column, "id"]), min(count, len(self.rows))
        return rows.iloc[[int((i + 0.5) / count * len(rows)) for i in range(count)]]

    def has(self, *columns: str) -> bool:
        """Return whether each of the columns has a value for some image."""
        return all(name in self.rows and self.rows[name].notna().any() for name in columns)

    @property
    def n(self) -> int:
        """The number of galaxies."""
        return len(self.galaxy_ids)

    @property
    def llr(self) -> Array:
        """Each image's LLR."""
        return self.column("llr")

    @cached_property
    def weights(self) -> Array:
        """Each image's weight: equal for every galaxy, divided among its views, and summing to one."""
        return np.asarray(1 / (self.n * np.bincount(self.galaxy)[self.galaxy]))

    def properties(self, names: Sequence[str] = MEASURED) -> Array:
        """Return columns with shape ``(names, images)``, with size and index as log10."""
        return np.stack(
            [np.log10(self.column(name)) if name in _LOGARITHMIC else self.column(name) for name in names]
        )

    @cached_property
    def region(self) -> Array | None:
        """Each galaxy's sub-box or, for observed galaxies without one, its patch of sky; None if unknown."""
        if self.name == TWINS:  # they count with their parents
            return None
        region = split_into_regions(self.rows, self.galaxy, SUB_BOXES)
        if region is None and self.name == OBSERVED:
            return split_into_regions(self.rows, self.galaxy, SKY_PATCHES)
        return region

    def column(self, name: str) -> Array:
        """Return one numeric column."""
        if name not in self._columns:
            self._columns[name] = np.asarray(self.rows[name], dtype=float)
        return self._columns[name]

    def of_each_seed(self, name: str) -> Array:
        """Return one column with shape ``(images, seeds)``."""
        return self.by_seed[name][self.rows.index] if name in self.by_seed else self.column(name)[:, None]

    def sum_by_galaxy(self, values: Array) -> Array:
        """Sum ``(..., images)`` over the views of each galaxy, to give ``(..., galaxies)``."""
        sums = [np.bincount(self.galaxy, row, self.n) for row in np.atleast_2d(values)]
        return np.reshape(sums, (*values.shape[:-1], self.n))

    def effective_size(self, weights: Array) -> float:
        """Return Kish's effective number of galaxies, 1 / Σw², for image weights that sum to one or zero."""
        squares = np.sum(self.sum_by_galaxy(weights) ** 2)
        return float(1 / squares) if squares else 0.0

    def count(self, chosen: Array) -> int:
        """Return the number of galaxies with an image under this mask."""
        return int(np.count_nonzero(np.bincount(self.galaxy[chosen])))

    def mean(self, name: str) -> float:
        """Return a column's mean over galaxies; NaN without any."""
        return float(self.weights @ self.column(name)) if self.n else np.nan

    def scatter(self, name: str) -> float:
        """Return a column's standard deviation; NaN below two galaxies."""
        variance = self.weights @ (self.column(name) - self.mean(name)) ** 2
        return float(np.sqrt(variance * self.n / (self.n - 1))) if self.n > 1 else np.nan
