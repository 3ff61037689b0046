"""A figure as a sheet of a given width, and the panels on it. Lengths are inches from its top left corner.

A report has hundreds of panels. Matplotlib's own axes, with their ticks, would take most of its time.
"""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from numpy.typing import ArrayLike

from llrcore.arrays import Array
from llrcore.report import canvas, fonts
from llrcore.report.spans import Span

SMALL = 0.85
"""The size of ticks and remarks, relative to the style's font."""
_LETTER_EM = 0.6
_MOST_MEASURED = 12


class Sheet:
    """Make and finish it within `canvas.styled`. ``em`` is the size of the font, which sets all margins."""

    def __init__(self, width: float, figure: Figure | None = None) -> None:
        self.width, self.em = width, float(mpl.rcParams["font.size"]) / 72
        self.ink, self.paper = mpl.rcParams["text.color"], mpl.rcParams["figure.facecolor"]
        self.figure = figure or Figure()
        self._axes = self.figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[])
        self._axes.set_axis_off()

    def finish(self, height: float, footnote: str) -> Figure:
        """Add a footnote below ``height``, and return the figure."""
        height = self.remark(height, footnote, size=0.75)
        self.figure.set_size_inches(self.width, height)
        self._axes.set(xlim=(0, self.width), ylim=(height, 0))
        return self.figure

    def letters(self, length: float, size: float = 1.0) -> int:
        """Return about how many characters fit in a length."""
        return max(int(length / (_LETTER_EM * size * self.em)), 5)

    def names(self, texts: Iterable[str], size: float = 1.0) -> list[str]:
        """Return datasets' labels, cut to fit a margin beside their rows."""
        return canvas.labels(texts, self.letters(min(0.44 * self.width, 18 * self.em), size))

    def length(self, texts: Sequence[str], size: float = 1.0) -> float:
        """Return the length of the longest text. Only the few with most characters are measured."""
        font = FontProperties(size=72 * size * self.em)
        longest = sorted(set(texts), key=lambda text: (-len(text), text))[:_MOST_MEASURED]
        points = (text_to_path.get_text_width_height_descent(text, font, False)[0] for text in longest)
        return max(points, default=0.0) / 72

    def text(
        self, x: float, y: float, text: str, *, size: float = 1.0, faint: bool = False, **more: Any
    ) -> None:
        """Write one line, by default from the middle of its left edge."""
        more = {"va": "center_baseline", "alpha": 0.65 if faint else None, "rotation_mode": "anchor"} | more
        text = canvas.printable(text)
        font = FontProperties(size=72 * size * self.em, fname=fonts.file_for(text))
        self._add(Text(x, y, text, fontproperties=font, **more))

    def remark(self, top: float, text: str, *, size: float = SMALL) -> float:
        """Write a faint paragraph across the sheet, and return where it ends."""
        for line in textwrap.wrap(text, int(1.1 * self.letters(self.width, size))):
            self.text(0.3 * self.em, top + 0.8 * size * self.em, line, size=size, faint=True)
            top += 1.35 * size * self.em
        return top + 0.3 * self.em

    def line(self, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        """Draw a line, which breaks at each NaN."""
        self._add(Line2D(x, y, **{"color": self.ink, "solid_capstyle": "butt"} | style))

    def strokes(self, x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike, **style: Any) -> None:
        """Draw separate straight lines."""
        x0, y0, x1, y1, gap = np.broadcast_arrays(x0, y0, x1, y1, np.nan)
        self.line(np.stack([x0, x1, gap], -1).ravel(), np.stack([y0, y1, gap], -1).ravel(), **style)

    def shapes(self, corners: ArrayLike, colours: Any, alpha: float | None = None) -> None:
        """Fill polygons, given as ``(shapes, corners, 2)``."""
        self._add(PolyCollection(list(np.asarray(corners)), facecolors=colours, linewidths=0, alpha=alpha))

    def boxes(
        self,
        x0: ArrayLike,
        y0: ArrayLike,
        x1: ArrayLike,
        y1: ArrayLike,
        colours: Any,
        alpha: float | None = None,
    ) -> None:
        """Fill rectangles."""
        x0, y0, x1, y1 = np.broadcast_arrays(x0, y0, x1, y1)
        corners = np.stack([x0, y0, x1, y0, x1, y1, x0, y1], -1).reshape(-1, 4, 2)
        self.shapes(corners, colours, alpha)

    def image(self, colours: Array, left: float, top: float, width: float, height: float) -> None:
        """Show RGB(A) pixels, with the first row at the top."""
        extent = (left, left + width, top + height, top)
        image = AxesImage(self._axes, interpolation="none", origin="upper", extent=extent)
        image.set_data(colours)
        self._axes.add_image(image)

    def colour_bar(self, left: float, top: float, width: float, span: Span, colours: Colormap) -> float:
        """Draw the colours of a span, and return where its title ends."""
        bar = Panel(self, left, top, width, 0.7 * self.em, span, Span(0, 1))
        self.image(colours(np.linspace(0, 1, 128)[None], bytes=True), left, top, width, bar.height)
        bar.x_ticks()
        return bar.x_title()

    def _add(self, artist: Any) -> None:
        artist.set_transform(self._axes.transData)
        self.figure.add_artist(artist)


@dataclass(frozen=True)
class Panel:
    """A rectangle of a sheet, with its two axes. What lies beyond them is drawn at their ends."""

    sheet: Sheet
    left: float
    top: float
    width: float
    height: float
    x: Span
    y: Span

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def centre(self) -> float:
        return self.left + self.width / 2

    def across(self, values: ArrayLike) -> Array:
        return np.asarray(self.left + self.width * self.x.share(values).clip(0, 1))

    def down(self, values: ArrayLike) -> Array:
        return np.asarray(self.bottom - self.height * self.y.share(values).clip(0, 1))

    def plot(self, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
        self.sheet.line(self.across(x), self.down(y), **style)

    def fill(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: Any, alpha: float) -> None:
        """Shade between two curves."""
        x, low, high = np.broadcast_arrays(self.across(x), self.down(low), self.down(high))
        self.sheet.shapes([np.transpose([np.append(x, x[::-1]), np.append(low, high[::-1])])], colour, alpha)

    def points(
        self, x: ArrayLike, y: ArrayLike, error: ArrayLike, colour: str, *, hollow: bool = False, **style: Any
    ) -> None:
        """Draw values with their errors, joined by a line unless ``linestyle`` is empty."""
        x, (y, error) = self.across(x), np.asarray([y, error], float)
        self.sheet.strokes(x, self.down(y - error), x, self.down(y + error), color=colour, linewidth=0.7)
        face = self.sheet.paper if hollow else colour
        self.sheet.line(x, self.down(y), color=colour, mfc=face, mew=0.7, **{"marker": "o"} | style)

    def zero(self) -> None:
        """Draw the line y = 0."""
        self.plot([self.x.low, self.x.high], [0, 0], linewidth=0.5, alpha=0.6)

    def frame(self, *, x_labels: bool = True, y_labels: bool = True) -> None:
        """Draw the background, edges and ticks that the style asks for."""
        self.backdrop()
        self.x_ticks(labelled=x_labels)
        places, texts = _unzip(self.y.ticks(min(self.height / (1.7 * self.sheet.em), 6)))
        downs = self.bottom - self.height * places
        outer, inner = self._tick_ends(mpl.rcParams["ytick.direction"])
        self._rule(self.left - outer, downs, self.left + inner, downs)
        for y, text in zip(downs, texts if y_labels else (), strict=False):
            self.sheet.text(self.left - 0.5 * self.sheet.em, y, text, size=SMALL, ha="right")
        edges = [(self.left, self.top, self.left, self.bottom)]
        edges += [(self.left, self.top, self.right, self.top)] * mpl.rcParams["axes.spines.top"]
        edges += [(self.right, self.top, self.right, self.bottom)] * mpl.rcParams["axes.spines.right"]
        self._rule(*np.transpose(edges))

    def backdrop(self) -> None:
        if not mpl.colors.same_color(colour := mpl.rcParams["axes.facecolor"], self.sheet.paper):
            self.sheet.boxes(self.left, self.top, self.right, self.bottom, colour)

    def x_ticks(self, *, labelled: bool = True) -> None:
        """Draw the lower edge and its ticks. A label that would reach the next panel is left out."""
        places, texts = _unzip(self.x.ticks(min(self.width / (2.7 * self.sheet.em), 8)))
        along, (outer, inner) = (
            self.left + self.width * places,
            self._tick_ends(mpl.rcParams["xtick.direction"]),
        )
        self._rule(
            [self.left, *along],
            [self.bottom, *[self.bottom + outer] * len(along)],
            [self.right, *along],
            [self.bottom, *[self.bottom - inner] * len(along)],
        )
        for x, text in zip(along, texts if labelled else (), strict=False):
            if (
                len(text) * _LETTER_EM * SMALL * self.sheet.em / 2
                < min(x - self.left, self.right - x) + 0.5 * self.sheet.em
            ):
                self.sheet.text(x, self.bottom + self.sheet.em, text, size=SMALL, ha="center")

    def x_title(self) -> float:
        """Write the title of x below its ticks, and return where that ends."""
        self.sheet.text(self.centre, self.bottom + 2.4 * self.sheet.em, self.x.title, ha="center")
        return self.bottom + 3.5 * self.sheet.em

    def y_title(self, left: float = 0.0) -> None:
        """Write the title of y at the left edge of the sheet, or further right."""
        self.sheet.text(
            left + 0.8 * self.sheet.em, self.top + self.height / 2, self.y.title, ha="center", rotation=90
        )

    def _tick_ends(self, direction: str) -> tuple[float, float]:
        length = 0.28 * self.sheet.em
        return length * (direction != "in"), length * (direction != "out")

    def _rule(self, *ends: ArrayLike) -> None:
        style = {"color": mpl.rcParams["axes.edgecolor"], "linewidth": mpl.rcParams["axes.linewidth"]}
        self.sheet.strokes(*ends, **style, solid_capstyle="projecting", zorder=1.5)


def _unzip(ticks: Sequence[tuple[float, str]]) -> tuple[Array, list[str]]:
    return np.array([place for place, _ in ticks]), [text for _, text in ticks]
