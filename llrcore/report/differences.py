"""Where a simulation differs: its evidence as a grid of subset, radius and scale."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd

from llrcore.imaging.convolution import FWHM_PER_SIGMA
from llrcore.report import canvas, tiles
from llrcore.report.cards import cards
from llrcore.report.contents import Contents, Plate
from llrcore.report.sheet import Sheet
from llrcore.report.spans import Span
from llrcore.report.wording import SUBSET_TITLES
from llrcore.stats import registry
from llrcore.stats.datasets import LeftOutError
from llrcore.stats.subsets import BY_STAR_FORMATION

WHOLE = -1
SHADING = tiles.Shading(Span(-3, 3, "Difference [observed scatter]"), mpl.colormaps[canvas.DIVERGING])


@dataclass(frozen=True)
class Grid:
    """The headings of its ``rows`` and ``radii``, and the ``places`` of the statistics among them.

    One that has a scale but no radius has `WHOLE` for that, and spans its row.
    """

    rows: list[str]
    radii: list[str]
    unit: str
    places: Mapping[str, tuple[int, int]]

    @classmethod
    def of(cls, data: Contents) -> "Grid":
        """Lay out every statistic that was tested by radius or by scale."""
        tested = set(data.comparison.evidence["statistic"])
        unit, size = ("″", data.pixel_arcsec) if np.isfinite(data.pixel_arcsec) else (" px", 1.0)

        def between(ends: tuple[float, float], factor: float) -> str:
            low, high = (f"{factor * end:.2g}" for end in ends)
            return f"{low}–{high}" if ends[0] else f"<{high}"

        rows: dict[str, int] = {}
        radii: dict[str, int] = {}
        places = {}
        for statistic in registry.STATISTICS:
            for column, place in statistic.places.items():
                ring, scale = WHOLE, place.scale_px
                if place.radii_px:
                    ring = radii.setdefault(between(place.radii_px, size), len(radii))
                if column in tested and (place.radii_px or scale):
                    title = place.more.removeprefix("more ") if place.radii_px else statistic.name
                    title += f", {between(scale, FWHM_PER_SIGMA * size)}{unit}" if scale else ""
                    places[column] = rows.setdefault(title.capitalize(), len(rows)), ring
        return cls(list(rows), list(radii), unit, places)

    def cells(self, rows: Iterable[Any]) -> dict[tuple[str, int, int], Any]:
        """Return the rows of one simulation's evidence, by subset, row and radius."""
        return {
            (row.subset, *self.places[row.statistic]): row for row in rows if row.statistic in self.places
        }


def differences(data: Contents) -> Plate:
    """The grids of all drawn simulations."""
    grid, evidence = Grid.of(data), data.comparison.evidence
    table = evidence[evidence["statistic"].isin(list(grid.places)) & evidence["dataset"].isin(data.drawn)]
    if table.empty:
        raise LeftOutError("No simulation was tested by radius and scale.")
    names = [name for name in data.drawn if (table["dataset"] == name).any()]
    caption = (
        "Each simulation minus matched observed galaxies, by radius and by the scale of the detail, in "
        "units of the scatter among those galaxies. Blue is less and red is more. A cell is filled if it is "
        "beyond its limit, and otherwise has a small mark."
    )
    draw = partial(_draw, data, grid, table, names)
    return Plate(caption + data.lacking(names, "these tests"), table.reset_index(drop=True), draw)


def _draw(data: Contents, grid: Grid, table: pd.DataFrame, names: list[str], sheet: Sheet) -> float:
    subsets = [subset for subset in BY_STAR_FORMATION if (table["subset"] == subset).any()]
    ends = [(index + 1, text.lstrip("<").rpartition("–")[2]) for index, text in enumerate(grid.radii)]
    x = Span(
        0,
        len(grid.radii),
        f"Radius [{grid.unit.strip().replace('″', 'arcsec')}]",
        marks=((0, "0"), *ends[:-1]),
    )
    marks = tuple((index + 0.5, text.replace("Symmetric d", "D")) for index, text in enumerate(grid.rows))
    y = Span(len(grid.rows), 0, marks=marks)
    parts = [SUBSET_TITLES[subset] for subset in subsets]
    laid_out, bottom = cards(
        sheet, data.headings(names), parts, x, y, aspect=0.25, height_em=0.8 * len(grid.rows)
    )
    for name, card in zip(names, laid_out, strict=True):
        cells = grid.cells(table[table["dataset"] == name].itertuples())
        for subset, panel in zip(subsets, card.values(), strict=True):
            found = [(*at, row.value, row.differs) for (part, *at), row in cells.items() if part == subset]
            if found:
                down, along, value, differs = np.array(found, float).T
                inset = np.where(differs, 0.02, 0.33)
                first, last = np.where(along == WHOLE, [[0], [len(grid.radii)]], [along, along + 1])
                x0, x1 = panel.across([first + inset, last - inset])
                y0, y1 = panel.down([down + inset, down + 1 - inset])
                sheet.boxes(x0, y0, x1, y1, SHADING.colours(SHADING.span.share(value).clip(0, 1)))
    bottom = tiles.draw_colour_bars(sheet, bottom + 0.3 * sheet.em, [SHADING])
    return sheet.remark(bottom, "Small marks: within the limit.")
