"""The results, arranged once in the way that the analyses need them."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from llrcore.columns import OBSERVED, TWINS
from llrcore.model.maps import Maps
from llrcore.report.canvas import pens
from llrcore.report.inputs import Results
from llrcore.report.peers import Peers
from llrcore.report.plate import LeftOutError
from llrcore.seeds import generator
from llrcore.stats.delta import delta_of_samples
from llrcore.stats.galaxies import SSFR, per_image
from llrcore.stats.matching import Matching
from llrcore.stats.sample import Sample
from llrcore.stats.subsets import PAPER_SUBSETS, select

FEWEST_IN_CELL = 5
"""Galaxies that each set needs in a cell, bin or ring."""


class Datasets:
    """One row per image in ``sets``, by dataset: observed, then the simulations by name, then the twins."""

    def __init__(self, results: Results) -> None:
        self.results = results
        groups = dict(list(per_image(results.scores).groupby("dataset", observed=True)))
        self.simulations = sorted(set(groups) - {OBSERVED, TWINS})
        self.others = [*self.simulations, TWINS] if TWINS in groups else self.simulations
        self.sets: dict[str, pd.DataFrame] = {name: groups[name] for name in (OBSERVED, *self.others)}
        self.pens = pens(self.simulations)
        self._rng = generator(results.seed, "report")
        self._wanted: dict[str, dict[str, int]] = {}
        self._stamps: dict[str, Maps] = {}

    @cached_property
    def whole(self) -> dict[str, Sample]:
        """Each dataset in the form that the statistics take."""
        return {name: Sample.of(rows) for name, rows in self.sets.items()}

    def having(self, *columns: str) -> list[str]:
        """Return the datasets that can be compared with the observed one in all these columns.

        Raises `LeftOutError` if the observed set lacks one, or no other set has them all.
        """
        if not self.others:
            raise LeftOutError("There is no simulation to compare with the observed galaxies.")
        for column in columns:
            if not self.has(OBSERVED, column):
                raise LeftOutError(f"The observed galaxies have no values of {column}.")
        names = [name for name in self.others if all(self.has(name, column) for column in columns)]
        if not names:
            raise LeftOutError(f"Only the observed galaxies have values of {' and '.join(columns)}.")
        return names

    def has(self, dataset: str, column: str) -> bool:
        """Return whether any image of the dataset has a value in the column."""
        rows = self.sets[dataset]
        return column in rows and bool(rows[column].notna().any())

    def by_star_formation(self, dataset: str) -> dict[str, pd.DataFrame]:
        """Return the dataset's rows as ``all`` and, where known, as ``star_forming`` and ``quiescent``."""
        rows = self.sets[dataset]
        known = ("star_forming", "quiescent") if self.has(dataset, SSFR) else ()
        return {"all": rows} | {name: select(rows, PAPER_SUBSETS[name]) for name in known}

    def lacking(self, shown: Sequence[str]) -> str:
        """Return a caption's sentence on the simulations that are not among those shown."""
        absent = [name for name in self.simulations if name not in shown]
        return f" Not shown, for lack of the columns: {', '.join(absent)}." if absent else ""

    def delta(self, observed: Sample, other: Sample, matching: Matching) -> tuple[float, float]:
        """Return Δ⟨LLR⟩ and its error for a selection that the comparison's tables do not hold."""
        # The draws serve only the bootstrap interval, which the figures do not show.
        delta = delta_of_samples(observed, other, matching, rng=self._rng, resamples=1)
        return delta.delta_llr, delta.delta_llr_err

    @cached_property
    def peers(self) -> Peers:
        """The observed galaxies as a yardstick for single galaxies."""
        return Peers(self.sets[OBSERVED], generator(self.results.seed, "report", "peers"))

    def need_images(self) -> Callable[[str, Sequence[str]], Maps]:
        """Return the loader of images, or raise `LeftOutError` if there is none."""
        if self.results.load_maps is None:
            raise LeftOutError("It needs the images, and only a table of scores was given.")
        return self.results.load_maps

    def order_stamps(self, rows: pd.DataFrame) -> None:
        """Note the rows' images as needed. All orders precede the first `stamp`, so each set is read once."""
        for dataset, identifier in zip(rows["dataset"], rows["id"], strict=True):
            wanted = self._wanted.setdefault(dataset, {})
            wanted.setdefault(identifier, len(wanted))

    def stamp(self, dataset: str, identifier: str) -> Maps:
        """Return one ordered image and its maps, each as a 2-D array."""
        if dataset not in self._stamps:
            self._stamps[dataset] = self.need_images()(dataset, list(self._wanted[dataset]))
        stamps, index = self._stamps[dataset], self._wanted[dataset][identifier]
        layers = (stamps.pixels, stamps.logp_observed, stamps.logp_sersic)
        return Maps(*(np.asarray(layer[index], float) for layer in layers))
