"""The look of every figure: colours, the grid of panels, axes and rendering.

Panels are placed by hand, in inches, because Matplotlib's layout engines draw each figure twice.
"""

import functools
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from llrcore.columns import OBSERVED, TWINS

DPI = 130
KEY_LINE_INCHES = 0.155
FOOT_INCHES = 0.12
DIVERGING = "RdBu_r"

# Okabe and Ito's palette without its yellow, which is faint on white.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "osD^vP"
_FONT = "DejaVu Sans"
_SETTINGS = {
    "font.family": _FONT,
    "font.size": 8,
    "text.parse_math": False,  # a $ in a user's label is a dollar sign
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "lines.markersize": 3.5,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


@dataclass(frozen=True)
class Pen:
    """How one dataset is drawn, in every figure."""

    colour: str
    dashes: str = "-"
    marker: str = "o"
    width: float = 1.2

    @property
    def line(self) -> dict[str, Any]:
        """Keywords for Matplotlib's lines."""
        return {"color": self.colour, "linestyle": self.dashes, "linewidth": self.width}


def pens(simulations: Sequence[str]) -> dict[str, Pen]:
    """Return a pen for the observed set, the twins and each simulation; the first 24 all differ."""
    chosen = {OBSERVED: Pen("#000000", width=1.7)}
    for index, name in enumerate(simulations):
        lap, place = divmod(index, len(_COLOURS))
        chosen[name] = Pen(_COLOURS[place], _DASHES[lap % len(_DASHES)], _MARKERS[(place + lap) % 6])
    return chosen | {TWINS: Pen("#808080", ":", "x", 1.4)}


def label(text: str, limit: int = 32) -> str:
    """Return a user's text on one line of at most ``limit`` characters, all of which the font has."""
    glyphs = _glyphs()
    shown = "".join(c if c.isprintable() and ord(c) in glyphs else f"U+{ord(c):04X}" for c in text)
    if len(shown) <= limit:
        return shown
    tail = (limit - 1) // 2  # runs of one simulation tend to differ at the end of the name
    return f"{shown[: limit - 1 - tail]}…{shown[-tail:]}"


@functools.cache
def _glyphs() -> frozenset[int]:
    return frozenset(get_font(findfont(FontProperties(family=[_FONT]))).get_charmap())


def place(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Add axes at a position in inches from the figure's top left corner."""
    across, down = figure.get_size_inches()
    return figure.add_axes((left / across, 1 - (top + height) / down, width / across, height / down))


def grid(count: int, *, columns: int, key_lines: int) -> tuple[Figure, list[Axes]]:
    """Return a figure of ``count`` panels, in rows of ``columns``, each with room for a key below it."""
    columns = min(columns, count)
    width, height = (5.6, 2.7) if columns == 1 else (3.7, 2.0)
    across, down = width + 0.9, height + 0.9 + KEY_LINE_INCHES * key_lines
    figure = Figure(figsize=(across * columns, down * -(-count // columns) + FOOT_INCHES))
    cells = (divmod(index, columns) for index in range(count))
    return figure, [place(figure, 0.7 + across * x, 0.3 + down * y, width, height) for y, x in cells]


def key(axes: Axes, entries: Sequence[tuple[Pen, str]], *, markers: bool = False) -> None:
    """List the entries below a panel of :func:`grid`."""
    if not entries:
        return
    handles = [Line2D([], [], marker=pen.marker if markers else "", **pen.line) for pen, _ in entries]
    box = axes.get_window_extent()
    inch = axes.figure.dpi
    axes.legend(
        handles,
        [f" {text}" for _, text in entries],  # Matplotlib hides a label that starts with an underscore
        loc="upper left",
        bbox_to_anchor=(-0.45 * inch / box.width, -0.45 * inch / box.height),
        borderaxespad=0,
        borderpad=0,
        labelspacing=0.4,
        handletextpad=0.3,
    )


def plain_ticks(*all_axes: Axis) -> None:
    """Give each linear or logarithmic axis a few ticks, written as ordinary numbers."""
    for axis in all_axes:
        low, high = axis.get_view_interval()
        if axis.get_scale() == "log" and high > 5 * low:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 60 * low else (1,), numticks=6))
        else:
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:zg}".replace("-", "−")))


def stretch(axes: Axes, low: float, high: float, width: float) -> None:
    """Make the x axis linear within ``width`` of zero and logarithmic beyond, from ``low`` to ``high``."""
    axes.set_xscale("asinh", linear_width=width)
    axes.set_xlim(low, high)
    plain_ticks(axes.xaxis)
    gap = (np.arcsinh(high / width) - np.arcsinh(low / width)) / 9
    ticks = [0.0]
    decades = 10.0 ** np.arange(np.floor(np.log10(width)) - 1, np.log10(max(-low, high)) + 1)
    for value in np.concatenate([decades, 3 * decades]):
        if np.abs(np.arcsinh(value / width) - np.arcsinh(np.array(ticks) / width)).min() > gap:
            ticks += [value, -value]
    inside = sorted(tick for tick in ticks if low <= tick <= high)
    if len(inside) > 2:
        axes.xaxis.set_major_locator(FixedLocator(inside))


def render(draw: Callable[[], Figure], *, footnote: str) -> tuple[bytes, bytes]:
    """Return the figure as PNG and as PDF. Neither holds a date, so a rerun gives the same bytes."""
    png, pdf = io.BytesIO(), io.BytesIO()
    # From the defaults, so that a user's matplotlibrc (text.usetex, say) has no effect.
    with matplotlib.style.context(["default", _SETTINGS]):
        figure = draw()
        where = figure.dpi_scale_trans
        figure.text(0.04, 0.02, label(footnote, 100), transform=where, size=6, color="0.35", va="bottom")
        figure.savefig(png, format="png", dpi=DPI)
        figure.savefig(pdf, format="pdf", dpi=DPI, metadata={"CreationDate": None})
    return png.getvalue(), pdf.getvalue()
