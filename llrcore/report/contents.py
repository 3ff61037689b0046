"""What the figures are made from, and what each hands to the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from llrcore.model.maps import Maps
from llrcore.report.canvas import pens
from llrcore.report.inputs import Results
from llrcore.report.wording import Origin
from llrcore.seeds import generator
from llrcore.stats.datasets import Datasets, LeftOutError
from llrcore.stats.peers import Peers


@dataclass(frozen=True)
class Plate:
    """A figure's caption and numbers, and the way to draw it."""

    caption: str
    table: pd.DataFrame
    draw: Callable[[], Figure]


class Contents(Datasets):
    """The datasets of some results, with their origin, their pens and their maps."""

    def __init__(self, results: Results) -> None:
        super().__init__(results.scores)
        self.results = results
        self.origin = Origin(results)
        self.pens = pens(self.simulations)
        self._wanted: dict[str, dict[str, int]] = {}
        self._maps: dict[str, Maps] = {}

    @cached_property
    def peers(self) -> Peers:
        """The observed galaxies as a yardstick for single galaxies."""
        return Peers(self.observed, generator(self.results.seed, "report", "peers"))

    def lacking(self, shown: Sequence[str]) -> str:
        """Return a caption's sentence on the simulations that are not among those shown."""
        absent = [name for name in self.simulations if name not in shown]
        return f" Not shown, for lack of the columns: {', '.join(absent)}." if absent else ""

    def need_images(self) -> Callable[[str, Sequence[str]], Maps]:
        """Return the loader of images, or raise `LeftOutError` if there is none."""
        if self.results.load_maps is None:
            raise LeftOutError("It needs the images, and only a table of scores was given.")
        return self.results.load_maps

    def order_maps(self, rows: pd.DataFrame) -> None:
        """Note the rows' images as needed. All orders precede the first `maps`, so each set is read once."""
        for dataset, identifier in zip(rows["dataset"], rows["id"], strict=True):
            wanted = self._wanted.setdefault(dataset, {})
            wanted.setdefault(identifier, len(wanted))

    def maps(self, dataset: str, identifier: str) -> Maps:
        """Return one ordered image and its maps, each as a 2-D array."""
        if dataset not in self._maps:
            self._maps[dataset] = self.need_images()(dataset, list(self._wanted[dataset]))
        index = self._wanted[dataset][identifier]
        return Maps(*(np.asarray(layer[index], float) for layer in vars(self._maps[dataset]).values()))
