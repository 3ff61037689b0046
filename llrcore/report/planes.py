"""Δ⟨LLR⟩ over a plane of two columns: Figures 5–7 and users' planes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from contourpy import contour_generator

from llrcore.columns import MASS, OBSERVED, SFR, TWINS
from llrcore.report import canvas
from llrcore.report.cards import cards
from llrcore.report.contents import Contents, Plate
from llrcore.report.sheet import Panel, Sheet
from llrcore.report.spans import Span
from llrcore.report.wording import AXIS_LABELS, SUBSET_TITLES, first_kind
from llrcore.stats.datasets import FEWEST_IN_CELL
from llrcore.stats.galaxies import SSFR
from llrcore.stats.planes import FEWEST_FOR_CONTOURS, Plane, PlaneAxis, contours, plane_table
from llrcore.stats.sample import Sample
from llrcore.stats.subsets import ALL

_CONTOUR_MASS = 10.0
_CLEAR_SIGMA = 3.0
_Pairs = Mapping[tuple[str, str], tuple[Sample, Sample]]


def plane_map(data: Contents, plane: Plane) -> Plate:
    """Map Δ⟨LLR⟩ for each simulation (the twins if there is none), also by star formation if known."""
    names = data.having(plane.x, plane.y)
    names = [name for name in names if name != TWINS] or names
    x, y = plane.axes(data.observed)
    # On an axis of star formation, the split by it would only repeat the two halves of the plane.
    split = SSFR not in (plane.x, plane.y)
    baselines = data.by_star_formation(OBSERVED)
    pairs = {
        (name, subset): (baselines[subset], sample)
        for name in names
        for subset, sample in data.by_star_formation(name).items()
        if subset in baselines and (split or subset == ALL)
    }
    table = plane_table(pairs, x, y)
    kind, caption = first_kind(table, "cell")
    caption += (
        f" Blue is smoother and red more structured. A cell is filled if it is over {_CLEAR_SIGMA:g}σ from "
        "zero, and otherwise has a small square. It is grey unless both sets have "
        f"{FEWEST_IN_CELL} galaxies in it. The axes span 99% of the observed galaxies. Contours, where there "
        f"are {FEWEST_FOR_CONTOURS} galaxies, enclose 50 and 90% of the observed (solid) and of the other "
        "set (dashed)"
    )
    massive = all(side.has(MASS) for (_, subset), sides in pairs.items() for side in sides if subset == ALL)
    caption += f", above log M★ = {_CONTOUR_MASS:g}." if massive else "."
    if not split:
        caption += " Lower specific star-formation rates, and zero, are placed at log sSFR = −12.5."
    elif not data.observed.has(SSFR):
        caption += f" The split by star formation needs {SFR} and {MASS}."
    return Plate(
        caption + data.lacking(names), table, partial(_draw, data, pairs, table, kind, x, y, massive)
    )


def _draw(
    data: Contents,
    pairs: _Pairs,
    table: pd.DataFrame,
    kind: str,
    x: PlaneAxis,
    y: PlaneAxis,
    massive: bool,
    sheet: Sheet,
) -> float:
    names, subsets = (list(dict.fromkeys(keys)) for keys in zip(*pairs, strict=True))
    spans = (Span(one.edges[0], one.edges[-1], _title(one.column), one.log) for one in (x, y))
    parts = [SUBSET_TITLES[subset] for subset in subsets]
    laid_out, bottom = cards(sheet, data.headings(names), parts, *spans, aspect=0.8)
    table = table.dropna(subset=f"delta_llr_{kind}")
    value = table[f"delta_llr_{kind}"].to_numpy()
    clear = np.abs(value) > _CLEAR_SIGMA * table[f"delta_llr_{kind}_err"].to_numpy()
    # A scale from the cells alone would give a true simulation's noise the strongest colours.
    limit = (
        max(np.percentile(np.abs(value) * clear, 95), 2 * np.nan_to_num(data.observed.scatter("llr"))) or 1.0
    )
    scale, colours = (
        Span(-limit, limit, f"{kind.capitalize()} Δ⟨LLR⟩ [nats]"),
        mpl.colormaps[canvas.DIVERGING],
    )
    cells = table.groupby(["dataset", "subset"]).indices
    corners = table[["x_low", "y_low", "x_high", "y_high"]].to_numpy()

    outlines = {}
    for (name, subset), sides in pairs.items():
        panel = laid_out[names.index(name)][SUBSET_TITLES[subset]]
        sheet.boxes(panel.left, panel.top, panel.right, panel.bottom, sheet.ink, 0.09)
        if (at := cells.get((name, subset))) is not None:
            x0, x1 = panel.across(corners[at, ::2]).T
            y0, y1 = panel.down(corners[at, 1::2]).T
            sheet.boxes(x0, y0, x1, y1, sheet.paper)
            dx, dy = 0.3 * ~clear[at] * np.array([x1 - x0, y1 - y0])
            sheet.boxes(x0 + dx, y0 + dy, x1 - dx, y1 - dy, colours(scale.share(value[at]).clip(0, 1 - 1e-9)))
        for sample, dashes in zip(sides, ("-", (0, (3, 2))), strict=True):
            if (sample.name, subset) not in outlines:
                outlined = sample.where(sample.column(MASS) > _CONTOUR_MASS) if massive else sample
                outlines[sample.name, subset] = _outline(outlined, x, y, panel)
            panel.plot(*outlines[sample.name, subset], linewidth=0.45, linestyle=dashes, alpha=0.7)
    width = min(24 * sheet.em, 0.8 * sheet.width)
    bottom = sheet.colour_bar((sheet.width - width) / 2, bottom + 0.3 * sheet.em, width, scale, colours)
    key = (
        f"Small squares: within {_CLEAR_SIGMA:g}σ of zero. Grey: too few galaxies, or no match. "
        "Solid contours: observed."
    )
    return sheet.remark(bottom, key)


def _title(column: str) -> str:
    return AXIS_LABELS.get(column) or canvas.labels([column], 32)[0]


def _outline(sample: Sample, x: PlaneAxis, y: PlaneAxis, panel: Panel) -> list[list[float]]:
    """Return the x and y of the contours, with NaN between lines and beyond the panel."""
    if not (found := contours(sample, x, y)):
        return [[], []]
    *grid, levels = found
    gap, tracer = np.full((1, 2), np.nan), contour_generator(*grid, line_type="ChunkCombinedNan")
    chunks: list[Any] = [tracer.lines(level)[0][0] for level in levels]
    points = np.vstack([gap, *(part for lines in chunks if lines is not None for part in (lines, gap))])
    shares = np.transpose([panel.x.share(points[:, 0]), panel.y.share(points[:, 1])])
    points[(np.abs(shares - 0.5) > 0.51).any(axis=1)] = np.nan
    return list(points.T)
