"""The figure that most analyses share: panels of histograms with 1σ bands, one curve for each dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from llrcore.arrays import Array
from llrcore.report import canvas
from llrcore.report.contents import Plate
from llrcore.stats.datasets import FEWEST_IN_CELL
from llrcore.stats.histograms import common_bins, histogram
from llrcore.stats.sample import Sample

_KEY_WIDTH = 70
_BANDS = "Bands are ±1σ. The outermost bins include the tails beyond the axis."


@dataclass(frozen=True)
class Curve:
    """The histogram of one dataset."""

    dataset: str
    sample: Sample
    pen: canvas.Pen
    weights: Array | None = None
    remark: str = ""
    """Follows the name and count in the key."""
    numbers: Mapping[str, float] = field(default_factory=dict)
    """Further columns of the table, such as those that the remark quotes."""


@dataclass(frozen=True)
class Panel:
    """Histograms of one column."""

    title: str
    curves: Sequence[Curve]
    column: str = "llr"
    axis: str = "LLR [nats]"


def histograms(caption: str, panels: Sequence[Panel]) -> Plate:
    """Return the plate of these panels, which share their bins. At least one curve must have a value."""
    values = (curve.sample.column(panel.column) for panel in panels for curve in panel.curves)
    edges, width = common_bins(values, stretched=panels[0].column == "llr")
    tables = [[_curve_table(panel, curve, edges) for curve in panel.curves] for panel in panels]
    table = pd.concat([each for row in tables for each in row], ignore_index=True)
    scale = " The LLR axis is linear near zero and logarithmic far from it." if width else ""
    if (table["n"] < FEWEST_IN_CELL).any():
        caption += f" A set of fewer than {FEWEST_IN_CELL} galaxies has no curve."
    return Plate(f"{caption} {_BANDS}{scale}", table, partial(_draw, panels, tables, edges, width))


def _curve_table(panel: Panel, curve: Curve, edges: Array) -> pd.DataFrame:
    counted = histogram(curve.sample, panel.column, edges, curve.weights)
    names = {"panel": panel.title, "dataset": curve.dataset, "column": panel.column}
    return pd.DataFrame({**names, **counted, **curve.numbers})


def _key_text(curve: Curve, table: pd.DataFrame) -> str:
    name = f"{canvas.label(curve.dataset, 56)} ({table['n'].iloc[0]:,})"
    separator = ": " if len(name + curve.remark) <= _KEY_WIDTH else ":\n   "
    return f"{name}{separator}{curve.remark}" if curve.remark else name


def _draw(
    panels: Sequence[Panel], tables: list[list[pd.DataFrame]], edges: Array, width: float | None
) -> Figure:
    keys = [
        [(curve.pen, _key_text(curve, table)) for curve, table in zip(panel.curves, counted, strict=True)]
        for panel, counted in zip(panels, tables, strict=True)
    ]
    key_lines = max(sum(1 + text.count("\n") for _, text in entries) for entries in keys)
    figure, all_axes = canvas.grid(len(panels), columns=2, key_lines=key_lines)
    for axes, panel, counted, entries in zip(all_axes, panels, tables, keys, strict=True):
        tallest = 0.01
        for curve, table in zip(panel.curves, counted, strict=True):
            share, error = (np.repeat(table[name].to_numpy(), 2) for name in ("share", "share_err"))
            if np.isfinite(share).all() and table["n"].iloc[0] >= FEWEST_IN_CELL:
                steps, low, high = np.repeat(edges, 2)[1:-1], share - error, share + error
                axes.fill_between(steps, low, high, color=curve.pen.colour, alpha=0.15, lw=0)
                axes.plot(steps, share, zorder=2 + curve.pen.width, **curve.pen.line)  # bold ones on top
                tallest = max(tallest, high.max())
        axes.set(xlim=edges[[0, -1]], ylim=(0, 1.05 * tallest), xlabel=panel.axis, ylabel="Share per bin")
        axes.set_title(canvas.label(panel.title, 58))
        canvas.plain_ticks(axes.xaxis, axes.yaxis)
        if width:
            canvas.stretch(axes, edges[0], edges[-1], width)
        canvas.key(axes, entries)
    return figure
