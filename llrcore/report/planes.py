"""Δ⟨LLR⟩ over a plane of two columns: Figures 5–7 and users' planes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from llrcore.arrays import Array
from llrcore.columns import MASS, OBSERVED, SFR
from llrcore.report import canvas
from llrcore.report.datasets import FEWEST_IN_CELL, Datasets
from llrcore.report.inputs import Plane
from llrcore.report.plate import LeftOutError, Plate
from llrcore.stats.galaxies import SSFR
from llrcore.stats.matching import unmatched
from llrcore.stats.sample import Sample

_NUMERIC = ("floating", "integer", "mixed-integer-float", "boolean", "empty")
_SSFR_FLOOR = -12.5
_CONTOUR_MASS = 10.0
_CONTOUR_SHARES = (0.9, 0.5, 0.1)
_FEWEST_FOR_CONTOURS = 50
_AXIS_LABELS = {
    MASS: "log M★ [M☉]",
    SSFR: "log sSFR [yr⁻¹]",
    "re_arcsec": "Half-light radius [arcsec]",
    "sersic_n": "Sérsic index",
    "mag": "Magnitude",
}


@dataclass(frozen=True)
class _Axis:
    """One side of the plane. ``edges`` are evenly spaced, and logarithms if ``log`` is set."""

    column: str
    log: bool
    edges: Array

    def natural(self, values: Array) -> Array:
        return 10**values if self.log else values

    def cell(self, rows: pd.DataFrame) -> Array:
        """Return each row's bin, or −1 off the plane."""
        values = _coordinate(rows, self.column, self.log)
        inside = (values >= self.edges[0]) & (values <= self.edges[-1])
        return np.where(inside, np.digitize(values, self.edges[1:-1]), -1)


def plane_map(data: Datasets, plane: Plane) -> Plate:
    """Map raw Δ⟨LLR⟩ for each simulation (the twins if there is none), also by star formation if known."""
    names = data.having(plane.x, plane.y)
    names = [name for name in names if name in data.simulations] or names
    observed = data.sets[OBSERVED]
    bins = plane.bins or int(np.clip(np.sqrt(len(observed) / 18), 2, 10))
    x, y = _axis(observed, plane.x, plane.log_x, bins), _axis(observed, plane.y, plane.log_y, bins)
    baselines = data.by_star_formation(OBSERVED)
    baseline_cells = {subset: _cells(rows, x, y) for subset, rows in baselines.items()}
    panels, records = {}, []
    for name in names:
        for subset, rows in data.by_star_formation(name).items():
            if subset not in baselines:
                continue
            panels[name, subset] = (baselines[subset], rows)
            for (i, j), inside in _cells(rows, x, y).items():
                if (baseline := baseline_cells[subset].get((i, j))) is None:
                    continue
                delta = data.delta(baseline, inside, unmatched(baseline, inside))
                limits = (*x.natural(x.edges[i : i + 2]), *y.natural(y.edges[j : j + 2]))
                records.append((name, subset, i, j, *limits, baseline.n, inside.n, *delta))
    if not records:
        raise LeftOutError(f"No cell holds {FEWEST_IN_CELL} observed galaxies and as many of another set.")
    table = pd.DataFrame(
        records,
        columns=[
            *("dataset", "subset", "x_bin", "y_bin", "x_low", "x_high", "y_low", "y_high"),
            *("n_observed", "n", "delta_llr_raw", "delta_llr_raw_err"),
        ],
    ).assign(x_column=plane.x, y_column=plane.y)
    caption = (
        "Raw Δ⟨LLR⟩ against the observed galaxies of the same cell: blue is smoother, red more structured. "
        "Nothing is matched within a cell, so a difference in brightness shows too. A dot marks a cell more "
        f"than 2σ from zero, as a few are by chance. A cell is grey unless both sets have "
        f"{FEWEST_IN_CELL} galaxies in it. The axes span 99% of the observed galaxies. Contours, where there "
        f"are {_FEWEST_FOR_CONTOURS} galaxies to draw them from, enclose 10, 50 and 90% of the observed "
        "(solid) and of the other set (dashed)"
    )
    massive = all(data.has(name, MASS) for name in (OBSERVED, *names))
    caption += f", above log M★ = {_CONTOUR_MASS:g}." if massive else "."
    if SSFR in (plane.x, plane.y):
        caption += " Lower specific star-formation rates, and zero, are placed at log sSFR = −12.5."
    if not data.has(OBSERVED, SSFR):
        caption += f" The split by star formation needs {SFR} and {MASS}."
    return Plate(caption + data.lacking(names), table, partial(_draw, panels, table, x, y, massive))


def _coordinate(rows: pd.DataFrame, column: str, log: bool) -> Array:
    # Flags with gaps are held as objects.
    if pd.api.types.infer_dtype(rows[column]) not in _NUMERIC:
        raise LeftOutError(f"The column {column} is not numeric.")
    values: Array = rows[column].to_numpy(float, na_value=np.nan)
    if column == SSFR:
        values = np.maximum(values, _SSFR_FLOOR)
    return np.log10(np.where(values > 0, values, np.nan)) if log else values


def _axis(observed: pd.DataFrame, column: str, log: bool, bins: int) -> _Axis:
    values = _coordinate(observed, column, log)
    values = values[np.isfinite(values)]
    if not len(values):
        raise LeftOutError(f"No observed galaxy has a {'positive' if log else 'finite'} value of {column}.")
    low, high = np.percentile(values, 0.5, method="lower"), np.percentile(values, 99.5, method="higher")
    if low == high:
        raise LeftOutError(f"Nearly all observed galaxies have the same value of {column}.")
    return _Axis(column, log, np.linspace(low, high, bins + 1))


def _cells(rows: pd.DataFrame, x: _Axis, y: _Axis) -> dict[tuple[int, int], Sample]:
    """Return the galaxies of each cell that holds enough of them."""
    groups = rows[["dataset", "galaxy_id", "llr"]].groupby([x.cell(rows), y.cell(rows)])
    cells = {(int(i), int(j)): Sample.of(inside) for (i, j), inside in groups if min(i, j) >= 0}
    return {place: cell for place, cell in cells.items() if cell.n >= FEWEST_IN_CELL}


def _draw(
    panels: Mapping[tuple[str, str], tuple[pd.DataFrame, pd.DataFrame]],
    table: pd.DataFrame,
    x: _Axis,
    y: _Axis,
    massive: bool,
) -> Figure:
    subsets = list(dict.fromkeys(subset for _, subset in panels))
    names = list(dict.fromkeys(name for name, _ in panels))
    slots = [(name, subset) for name in names for subset in subsets]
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
        mesh = axes.pcolormesh(
            x.natural(x.edges), y.natural(y.edges), values, cmap=canvas.DIVERGING, norm=norm
        )
        sure = cells[cells["delta_llr_raw"].abs() > 2 * cells["delta_llr_raw_err"]]
        axes.plot(_centres(x)[sure["x_bin"]], _centres(y)[sure["y_bin"]], "o", color="k", mec="w", mew=0.6)
        for rows, dashes in zip(panels[name, subset], ("solid", "dashed"), strict=True):
            _contours(axes, rows[rows[MASS] > _CONTOUR_MASS] if massive else rows, x, y, dashes)
        axes.set(xlim=x.natural(x.edges[[0, -1]]), ylim=y.natural(y.edges[[0, -1]]))
        axes.set_title(f"{canvas.label(name, 34)}\n{subset.replace('_', '-')}")
        for axis, along in ((axes.xaxis, x), (axes.yaxis, y)):
            axis.set_label_text(_AXIS_LABELS.get(along.column) or canvas.label(along.column))
            canvas.plain_ticks(axis, log=along.log)
    bar = canvas.place(figure, across * columns + 0.25, 0.45, 0.13, side - 0.35)
    figure.colorbar(mesh, cax=bar, extend="both", label="Raw Δ⟨LLR⟩ [nats]")
    canvas.plain_ticks(bar.yaxis)
    return figure


def _centres(axis: _Axis) -> Array:
    return axis.natural((axis.edges[1:] + axis.edges[:-1]) / 2)


def _contours(axes: Axes, rows: pd.DataFrame, x: _Axis, y: _Axis, dashes: str) -> None:
    # The grid reaches beyond the axes, so that the shares count galaxies that lie off the plane.
    wide_x, wide_y = (
        _Axis(axis.column, axis.log, axis.edges[0] + np.ptp(axis.edges) * np.linspace(-0.5, 1.5, 61))
        for axis in (x, y)
    )
    down, along = (
        np.clip(_coordinate(rows, axis.column, axis.log), *axis.edges[[0, -1]]) for axis in (wide_y, wide_x)
    )
    known = np.isfinite(down) & np.isfinite(along)
    if known.sum() < _FEWEST_FOR_CONTOURS:
        return
    counts = np.histogram2d(down[known], along[known], [wide_y.edges, wide_x.edges])[0]
    density = gaussian_filter(counts, 5 * known.sum() ** (-1 / 6))
    # Levels come from the galaxies themselves, since smoothing spreads the density outwards.
    order = np.argsort(density, axis=None)[::-1]
    enclosed = np.cumsum(counts.ravel()[order]) / counts.sum()
    levels = np.unique(density.ravel()[order][np.searchsorted(enclosed, _CONTOUR_SHARES)])
    axes.contour(
        _centres(wide_x), _centres(wide_y), density, levels, colors="k", linewidths=0.6, linestyles=dashes
    )
