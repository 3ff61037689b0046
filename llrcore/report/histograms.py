"""The figure that most analyses share: panels of histograms with 1σ bands, one curve for each dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from llrcore.arrays import Array
from llrcore.report import canvas
from llrcore.report.datasets import FEWEST_IN_CELL
from llrcore.report.plate import Plate
from llrcore.stats.sample import Sample

_KEY_WIDTH = 70
_BANDS = "Bands are ±1σ. The outermost bins include the tails beyond the axis."


@dataclass(frozen=True)
class Curve:
    """The histogram of one dataset, in which a galaxy counts once however many views it has."""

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


def shares(bins: Array, count: int, weights: Array, galaxies: Array) -> tuple[Array, Array]:
    """Return the weighted share of each of ``count`` bins and its standard error.

    ``bins`` holds each image's bin and ``galaxies`` its galaxy, both numbered from zero. Views of one
    galaxy count as one draw. For equal weights and single views, the error is sqrt(p (1 − p) / n).
    """
    weights = weights / weights.sum()
    share = np.bincount(bins, weights, count)
    cell_of_image, cells = pd.factorize(galaxies * count + bins)
    in_cell, in_galaxy = np.bincount(cell_of_image, weights), np.bincount(galaxies, weights)
    # The sum over galaxies of (weight in the bin − share × whole weight)², multiplied out.
    variance = (
        np.bincount(cells % count, in_cell**2, count)
        - 2 * share * np.bincount(cells % count, in_cell * in_galaxy[cells // count], count)
        + share**2 * np.sum(in_galaxy**2)
    )
    return share, np.sqrt(np.maximum(variance, 0))


def histograms(caption: str, panels: Sequence[Panel]) -> Plate:
    """Return the plate of these panels, which share their bins. At least one curve must have a value.

    LLRs are binned evenly in arcsinh, because of their tails; other columns are binned evenly.
    """
    values = [_finite(curve.sample.rows[panel.column]) for panel in panels for curve in panel.curves]
    values = [each for each in values if len(each)]
    ends = np.array([np.percentile(each, [0.5, 99.5]) for each in values])
    low, high = float(ends.min()), float(ends.max())
    if high - low < 1e-6:
        low, high = low - 1, high + 1
    count = int(np.clip(1.2 * np.sqrt(np.percentile([len(each) for each in values], 75)), 10, 50))
    width = None
    edges = np.linspace(low, high, count + 1)
    if panels[0].column == "llr":
        width = float(np.median([np.median(np.abs(each)) for each in values])) or 1.0
        edges = width * np.sinh(np.linspace(np.arcsinh(low / width), np.arcsinh(high / width), count + 1))
    tables = [[_count(panel, curve, edges) for curve in panel.curves] for panel in panels]
    table = pd.concat([each for row in tables for each in row], ignore_index=True)
    scale = " The LLR axis is linear near zero and logarithmic far from it." if width else ""
    if (table["n"] < FEWEST_IN_CELL).any():
        caption += f" A set of fewer than {FEWEST_IN_CELL} galaxies has no curve."
    return Plate(f"{caption} {_BANDS}{scale}", table, partial(_draw, panels, tables, edges, width))


def _finite(column: pd.Series) -> Array:
    values: Array = column.to_numpy(float)
    return values[np.isfinite(values)]


def _count(panel: Panel, curve: Curve, edges: Array) -> pd.DataFrame:
    values = curve.sample.column(panel.column)
    known = np.isfinite(values)
    weights = (curve.sample.weights if curve.weights is None else curve.weights)[known]
    share = error = np.full(len(edges) - 1, np.nan)
    if weights.sum() > 0:
        galaxies = curve.sample.galaxy[known]
        share, error = shares(np.digitize(values[known], edges[1:-1]), len(edges) - 1, weights, galaxies)
    return pd.DataFrame(
        {
            "panel": panel.title,
            "dataset": curve.dataset,
            "column": panel.column,
            "bin_low": [-np.inf, *edges[1:-1]],
            "bin_high": [*edges[1:-1], np.inf],
            "share": share,
            "share_err": error,
            "n": np.count_nonzero(np.bincount(curve.sample.galaxy[known])),
            **curve.numbers,
        }
    )


def _key_text(curve: Curve, table: pd.DataFrame) -> str:
    name = f"{canvas.label(curve.dataset, 56)} ({table['n'].iloc[0]:,})"
    if not curve.remark:
        return name
    return (
        f"{name}: {curve.remark}" if len(name + curve.remark) <= _KEY_WIDTH else f"{name}:\n   {curve.remark}"
    )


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
                steps = np.repeat(edges, 2)[1:-1]
                axes.fill_between(
                    steps, share - error, share + error, color=curve.pen.colour, alpha=0.15, lw=0
                )
                axes.plot(steps, share, zorder=2 + curve.pen.width, **curve.pen.line)  # bold ones on top
                tallest = max(tallest, (share + error).max())
        axes.set(xlim=edges[[0, -1]], ylim=(0, 1.05 * tallest), xlabel=panel.axis, ylabel="Share per bin")
        axes.set_title(canvas.label(panel.title, 58))
        canvas.plain_ticks(axes.yaxis)
        if width is None:
            canvas.plain_ticks(axes.xaxis)
        else:
            canvas.stretch(axes, edges[0], edges[-1], width)
        canvas.key(axes, entries)
    return figure
