"""What the figures are made from, and what each hands to the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from llrcore.columns import COMPARED, MAP_PIXEL, OBSERVED, TWINS
from llrcore.errors import InputError
from llrcore.model.maps import Maps
from llrcore.report import canvas
from llrcore.report.inputs import Look, Results
from llrcore.report.sheet import Sheet
from llrcore.report.text import listed
from llrcore.report.wording import Origin
from llrcore.seeds import generator
from llrcore.stats.comparison import Comparison
from llrcore.stats.datasets import Datasets, LeftOutError
from llrcore.stats.galaxies import SSFR
from llrcore.stats.peers import Peers
from llrcore.stats.sample import Sample
from llrcore.stats.structure import ROUNDNESS

MOST_DRAWN = 12
"""A figure with a row or a card for each simulation has no more than these."""
_TWINS_COLOUR = "#7b8594"


@dataclass(frozen=True)
class Plate:
    """A figure's caption and numbers. ``draw`` fills a sheet, and returns the height that it used."""

    caption: str
    table: pd.DataFrame
    draw: Callable[[Sheet], float]


class Contents(Datasets):
    """The chosen datasets of some results, with their origin, labels, colours and maps.

    ``simulations`` are in the study's order or the look's, and ``hidden`` are those that the look leaves out.
    ``drawn`` are the `MOST_DRAWN` best ranked, and ``others`` adds any twins to these.
    """

    def __init__(self, results: Results, look: Look | None = None) -> None:
        super().__init__(results.scores)
        self.look = look = look or Look()
        described = results.comparison.simulations
        in_study = list(dict.fromkeys([*described["dataset"], *self.simulations]))
        if unknown := [
            name for name in (*look.datasets, *look.labels, *look.colours) if name not in self.samples
        ]:
            known = listed(self.samples, most=30)
            raise InputError(f"The run has no dataset named {unknown[0]!r}. It has {known}.")

        self.labels = {name: name for name in self.samples} | {TWINS: "Sérsic twins"}
        self.labels |= dict(zip(described["dataset"], described["label"], strict=True)) | dict(look.labels)
        for name, label in look.labels.items():
            if not label.strip() or list(self.labels.values()).count(label) > 1:
                raise InputError(f"The label {label!r} of {name} is blank, or is that of another dataset.")
        canvas.require_room(look.style, look.width_inches)
        ink, colours = canvas.palette(look.style)
        self.colours = {OBSERVED: ink, TWINS: _TWINS_COLOUR}
        self.colours |= {name: colours[index % len(colours)] for index, name in enumerate(in_study)}
        self.colours |= {name: canvas.colour(colour) for name, colour in look.colours.items()}

        chosen = dict.fromkeys(look.datasets or [*in_study, TWINS])
        self.simulations = [name for name in chosen if name in in_study]
        self.hidden = [name for name in in_study if name not in chosen]
        self.comparison = _without(results.comparison, self.hidden)
        self.results = replace(results, comparison=self.comparison)
        self.origin = Origin(self.results, self.labels)
        twins = [TWINS] if TWINS in chosen and TWINS in self.samples else []
        self.drawn = self.best(self.simulations)
        self.others = [*self.drawn, *twins]
        self.samples = {name: self.samples[name] for name in (OBSERVED, *self.simulations, *twins)}
        self._subsets: dict[str, dict[str, Sample]] = {}
        self._wanted: dict[str, dict[str, int]] = {}
        self._maps: dict[str, Maps] = {}

    def best(self, names: Sequence[str], most: int = MOST_DRAWN) -> list[str]:
        """Return the best ranked of some simulations, in the order given."""
        ranked = [name for name in self.comparison.ranking["dataset"] if name in names]
        return [name for name in names if name not in ranked[most:]]

    @cached_property
    def peers(self) -> Peers:
        """The observed galaxies as a yardstick for single galaxies."""
        return Peers(self.observed, generator(self.results.seed, "report", "peers"))

    @cached_property
    def pixel_arcsec(self) -> float:
        """The width of the pixels that the networks saw; NaN if unknown."""
        return self.observed.mean(MAP_PIXEL) if self.observed.has(MAP_PIXEL) else np.nan

    def by_star_formation(self, name: str) -> dict[str, Sample]:
        """Return a dataset's subsets with the columns that planes need. All planes share them."""
        if name not in self._subsets:
            needed = {"llr", *COMPARED, SSFR, *ROUNDNESS.columns}
            needed |= {column for plane in self.results.analysis.planes for column in (plane.x, plane.y)}
            sample = self.samples[name]
            self._subsets[name] = sample.only(*needed.intersection(sample.rows)).by_star_formation()
        return self._subsets[name]

    def headings(self, names: Sequence[str]) -> list[tuple[str, str]]:
        """Return each dataset's label and colour."""
        return [(self.labels[name], self.colours[name]) for name in names]

    def named(self, names: Sequence[str]) -> str:
        """Return a few labels, for a sentence."""
        return listed([self.labels[name] for name in names], most=6)

    def lacking(self, shown: Sequence[str], what: str = "the columns") -> str:
        """Return a caption's sentences on the simulations that are not among those shown."""
        absent = [name for name in self.drawn if name not in shown]
        text = f" Not shown, for lack of {what}: {self.named(absent)}." if absent else ""
        if len(self.drawn) < len(self.simulations):
            text += f" Only the best {len(self.drawn)} of {len(self.simulations)} simulations are drawn."
        return text

    def with_images(self, names: Sequence[str]) -> list[str]:
        """Return those of the datasets whose images are at hand, or raise `LeftOutError` if none is."""
        if self.results.load_maps is None:
            raise LeftOutError("It needs the images, and only a table of scores was given.")
        if not (found := [name for name in names if name not in self.results.without_maps]):
            raise LeftOutError("The images that it needs are no longer stored.")
        return found

    def order_maps(self, rows: pd.DataFrame) -> None:
        """Note the rows' images as needed. All orders precede the first `maps`, so each set is read once."""
        for dataset, identifier in zip(rows["dataset"], rows["id"], strict=True):
            wanted = self._wanted.setdefault(dataset, {})
            wanted.setdefault(identifier, len(wanted))

    def maps(self, dataset: str, identifier: str) -> Maps:
        """Return one ordered image and its maps, each as a 2-D array."""
        if dataset not in self._maps and self.results.load_maps:
            self._maps[dataset] = self.results.load_maps(dataset, list(self._wanted[dataset]))
        index = self._wanted[dataset][identifier]
        return Maps(*(np.asarray(layer[index], float) for layer in vars(self._maps[dataset]).values()))


def _without(comparison: Comparison, hidden: Sequence[str]) -> Comparison:
    """Drop every row about these simulations. Ranks and fits stay those of the whole run."""
    return Comparison(
        **{
            name: table[~table.filter(["dataset", "a", "b"]).isin(hidden).any(axis=1)]
            for name, table in comparison.tables().items()
        }
    )
