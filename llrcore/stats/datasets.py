"""A scores table as one sample for each dataset."""

import pandas as pd

from llrcore.columns import OBSERVED, TWINS
from llrcore.stats.galaxies import per_image
from llrcore.stats.sample import Sample

FEWEST_IN_CELL = 5
"""Galaxies that each set needs in a cell or bin of a figure."""


class LeftOutError(Exception):
    """The results lack what a figure needs. The message is shown in its place."""


class Datasets:
    """The ``samples`` by dataset: observed, then the ``simulations`` by name, then any twins."""

    def __init__(self, scores: pd.DataFrame) -> None:
        images, by_seed = per_image(scores)
        groups = dict(list(images.copy().groupby("dataset")))  # a copy is consolidated, and quick to slice
        self.simulations: list[str] = sorted(set(groups) - {OBSERVED, TWINS})
        self.others = [*self.simulations, TWINS] if TWINS in groups else self.simulations
        self.samples = {name: Sample.of(groups[name], by_seed) for name in (OBSERVED, *self.others)}
        self.observed = self.samples[OBSERVED]

    def having(self, *columns: str) -> list[str]:
        """Return the datasets that can be compared with the observed one in all these columns.

        Raises `LeftOutError` if the observed set lacks one, or no other set has them all.
        """
        if not self.others:
            raise LeftOutError("There is no simulation to compare with the observed galaxies.")
        for column in columns:
            if not self.observed.has(column):
                raise LeftOutError(f"The observed galaxies have no values of {column}.")
        if not (names := [name for name in self.others if self.samples[name].has(*columns)]):
            raise LeftOutError(f"Only the observed galaxies have values of {' and '.join(columns)}.")
        return names
