"""Each simulation's own part of the page: where it differs, its galaxies, and its overlap.

All of it is markup and small images, so that a hundred simulations cost little time or space.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from llrcore.arrays import Array
from llrcore.columns import OBSERVED
from llrcore.findings import Finding
from llrcore.report import tiles
from llrcore.report.contents import Contents
from llrcore.report.differences import SHADING, Grid
from llrcore.report.spans import Span
from llrcore.report.suites import parameters
from llrcore.report.text import exact, number, percent, separation, with_error
from llrcore.report.wording import AXIS_LABELS, KINDS, SUBSET_TITLES, statistic_in_words
from llrcore.stats.counterparts import ALIKE, counterparts
from llrcore.stats.evidence import JOINT
from llrcore.stats.histograms import overlaps

_PAIRS = 4
_DARK_BEYOND = 1.7
_UNITS = {"nats": " nats", "sigma": "σ"}


@dataclass(frozen=True)
class Cell:
    """A test. It has a ``colour`` if it differs, and ``detail`` gives its error and limit."""

    text: str
    detail: str
    colour: str
    dark: bool


@dataclass(frozen=True)
class Pair:
    """An observed galaxy's row of the scores, and that of its simulated match."""

    kind: str
    alike: bool
    rows: tuple[Any, Any]


@dataclass(frozen=True)
class Overlap:
    """The histograms of one property as paths in a square of 100, and the ticks below them."""

    title: str
    observed: str
    simulated: str
    ticks: list[tuple[float, str]]


class Section:
    """Make every section before the first `picture`, so that each dataset's images are read once."""

    def __init__(self, data: Contents, row: Any, evidence: pd.DataFrame, grid: Grid) -> None:
        self._data, name = data, row.dataset
        self.row, self.label, self.colour = row, data.labels[name], data.colours[name]
        self.anchor = f"simulation-{data.simulations.index(name) + 1}"
        self.findings: list[Finding] = [one for one in data.origin.findings if one.dataset == name]
        self.warnings = sum(one.severity == "warning" for one in self.findings)
        self.facts = {"Name": name} if name != self.label else {}
        self.facts |= {"Galaxies": f"{row.n:,}"}
        self.facts |= {"Separation": separation(row.separation, row.separation_err)}
        self.facts |= {
            f"{kind.capitalize()} Δ⟨LLR⟩": with_error(
                *(getattr(row, f"delta_llr_{kind}{end}") for end in ("", "_err"))
            )
            for kind in ("matched", "raw")
        }
        values = parameters(data)
        self.parameters = values.loc[name].dropna().map(exact).to_dict() if name in values.index else {}

        tests = list(evidence.itertuples())
        self.subsets = {one.subset: SUBSET_TITLES[one.subset] for one in tests}
        self.cells = {at: _cell(one) for at, one in grid.cells(tests).items()}
        self.totals = {one.subset: _cell(one, nats=True) for one in tests if one.statistic == "llr"}
        self.other_tests = [
            f"{statistic_in_words(one.statistic)} ({one.subset.replace('_', '-')}, {_signed(one.value)}σ)"
            for one in tests
            if one.differs and one.statistic not in (*grid.places, "llr", JOINT)
        ]
        self.pairs = (
            self._pairs()
            if data.results.load_maps and not data.results.without_maps & {OBSERVED, name}
            else []
        )
        self.overlaps = [_overlap(*one) for one in overlaps(data.observed, data.samples[name])]
        self.coverage = (
            f"It has counterparts for {percent(1 - row.observed_uncovered)} of the observed galaxies, and "
            f"{percent(1 - row.simulation_uncovered)} of its own are like observed ones. "
            f"Matching leaves {row.n_effective:,.0f} effective galaxies."
        )

    def _pairs(self) -> list[Pair]:
        sides = self._data.observed, self._data.samples[self.row.dataset]
        found = counterparts(sides[0], sides[1:], _PAIRS)
        columns = ["dataset", "id", "llr", "mag"]
        ours, theirs = (
            side.rows.iloc[at][columns]
            for side, at in zip(sides, (found.observed, *found.others), strict=True)
        )
        self._data.order_maps(ours)
        self._data.order_maps(theirs)
        return [
            Pair(KINDS.get(kind, ""), distance <= ALIKE, (first, second))
            for kind, distance, first, second in zip(
                found.kinds, found.distance[0], ours.itertuples(), theirs.itertuples(), strict=True
            )
        ]

    def picture(self, pair: Pair) -> bytes:
        """Return the two galaxies above their maps, as a PNG."""
        images = [self._data.maps(row.dataset, row.id) for row in pair.rows]
        light = tiles.light(images)
        return tiles.png(
            tiles.joined([[light(m.pixels) for m in images], [tiles.LLR(m.llr) for m in images]])
        )


def sections(data: Contents) -> dict[str, Section]:
    """Return the section of each chosen simulation, in their order."""
    rows, evidence = (
        {row.dataset: row for row in data.comparison.ranking.itertuples()},
        data.comparison.evidence,
    )
    tests, grid = evidence.groupby("dataset").indices, Grid.of(data)
    return {
        name: Section(data, rows[name], evidence.iloc[tests.get(name, [])], grid) for name in data.simulations
    }


def _signed(value: float) -> str:
    return f"{value:+z.1f}".replace("-", "−").replace("+0.0", "0.0")


def _cell(test: Any, *, nats: bool = False) -> Cell:
    shade = np.sign(test.value) if nats else test.value
    return Cell(
        text=with_error(test.value, test.error) if nats else _signed(test.value),
        detail=f"{with_error(test.value, test.error)}{_UNITS[test.unit]}; limit {number(test.limit)}",
        colour=to_hex(SHADING.colours(float(SHADING.span.share(shade).clip(0, 1)))) if test.differs else "",
        dark=test.differs and abs(shade) > _DARK_BEYOND,
    )


def _overlap(column: str, edges: Array, log: bool, shares: Array) -> Overlap:
    across = np.linspace(0, 100, len(edges))[1:]
    observed, simulated = (
        "M0 100"
        + "".join(f"V{100 - 94 * y:.0f}H{x:.3g}" for x, y in zip(across, side / shares.max(), strict=True))
        + "V100"
        for side in shares
    )
    return Overlap(AXIS_LABELS[column], observed, simulated, Span(edges[0], edges[-1], log=log).ticks(5))
