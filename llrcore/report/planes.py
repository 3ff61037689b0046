"""Δ⟨LLR⟩ over a plane of two columns: Figures 5–7 and users' planes."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from llrcore.columns import MASS, SFR
from llrcore.report import canvas
from llrcore.report.contents import Contents, Plate
from llrcore.report.wording import AXIS_LABELS
from llrcore.stats.datasets import FEWEST_IN_CELL
from llrcore.stats.galaxies import SSFR
from llrcore.stats.planes import FEWEST_FOR_CONTOURS, Plane, PlaneAxis, contours, plane_table
from llrcore.stats.sample import Sample

_CONTOUR_MASS = 10.0


def plane_map(data: Contents, plane: Plane) -> Plate:
    """Map raw Δ⟨LLR⟩ for each simulation (the twins if there is none), also by star formation if known."""
    names = data.having(plane.x, plane.y)
    names = [name for name in names if name in data.simulations] or names
    others, (x, y) = [data.samples[name] for name in names], plane.axes(data.observed)
    table = plane_table(data.observed, others, x, y)
    caption = (
        "Raw Δ⟨LLR⟩ against the observed galaxies of the same cell: blue is smoother, red more structured. "
        "Nothing is matched within a cell, so a difference in brightness shows too. A dot marks a cell more "
        f"than 2σ from zero, as a few are by chance. A cell is grey unless both sets have "
        f"{FEWEST_IN_CELL} galaxies in it. The axes span 99% of the observed galaxies. Contours, where there "
        f"are {FEWEST_FOR_CONTOURS} galaxies to draw them from, enclose 10, 50 and 90% of the observed "
        "(solid) and of the other set (dashed)"
    )
    massive = all(sample.has(MASS) for sample in (data.observed, *others))
    caption += f", above log M★ = {_CONTOUR_MASS:g}." if massive else "."
    if SSFR in (plane.x, plane.y):
        caption += " Lower specific star-formation rates, and zero, are placed at log sSFR = −12.5."
    if not data.observed.has(SSFR):
        caption += f" The split by star formation needs {SFR} and {MASS}."
    draw = partial(_draw, data.observed, others, table, x, y, massive)
    return Plate(caption + data.lacking(names), table, draw)


def _draw(
    observed: Sample, others: Sequence[Sample], table: pd.DataFrame, x: PlaneAxis, y: PlaneAxis, massive: bool
) -> Figure:
    baselines = observed.by_star_formation()
    panels = {
        (other.name, subset): (baselines[subset], sample)
        for other in others
        for subset, sample in other.by_star_formation().items()
        if subset in baselines
    }
    subsets = list(dict.fromkeys(subset for _, subset in panels))
    slots = [(other.name, subset) for other in others for subset in subsets]
    columns = min(3, len(slots))
    side, across, down = 2.1, 2.65, 2.7
    figure = Figure(figsize=(across * columns + 1.1, down * -(-len(slots) // columns) + canvas.FOOT_INCHES))
    limit = float(np.percentile(table["delta_llr_raw"].abs(), 95)) or 1.0
    norm = Normalize(-limit, limit)
    for index, (name, subset) in enumerate(slots):
        if (name, subset) not in panels:
            continue
        row, column = divmod(index, columns)
        axes = canvas.place(figure, 0.7 + across * column, 0.45 + down * row, side - 0.1, side - 0.35)
        cells = table[(table["dataset"] == name) & (table["subset"] == subset)]
        values = np.full((len(y.edges) - 1, len(x.edges) - 1), np.nan)
        values[cells["y_bin"], cells["x_bin"]] = cells["delta_llr_raw"]
        axes.set(xscale="log" if x.log else "linear", yscale="log" if y.log else "linear", facecolor="0.8")
        mesh = axes.pcolormesh(x.edges, y.edges, values, cmap=canvas.DIVERGING, norm=norm)
        sure = cells[cells["delta_llr_raw"].abs() > 2 * cells["delta_llr_raw_err"]]
        axes.plot(x.centres[sure["x_bin"]], y.centres[sure["y_bin"]], "o", color="k", mec="w", mew=0.6)
        for sample, dashes in zip(panels[name, subset], ("solid", "dashed"), strict=True):
            outlined = sample.where(sample.column(MASS) > _CONTOUR_MASS) if massive else sample
            if lines := contours(outlined, x, y):
                axes.contour(*lines, colors="k", linewidths=0.6, linestyles=dashes)
        axes.set(xlim=x.edges[[0, -1]], ylim=y.edges[[0, -1]])
        axes.set_title(f"{canvas.label(name, 34)}\n{subset.replace('_', '-')}")
        for axis, along in ((axes.xaxis, x), (axes.yaxis, y)):
            axis.set_label_text(AXIS_LABELS.get(along.column) or canvas.label(along.column))
            canvas.plain_ticks(axis)
    bar = canvas.place(figure, across * columns + 0.25, 0.45, 0.13, side - 0.35)
    figure.colorbar(mesh, cax=bar, extend="both", label="Raw Δ⟨LLR⟩ [nats]")
    canvas.plain_ticks(bar.yaxis)
    return figure
