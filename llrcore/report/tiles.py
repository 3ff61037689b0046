"""Galaxies and their maps as coloured pixels, for the figures and the page alike."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import matplotlib as mpl
import numpy as np
from matplotlib.colors import Colormap, ListedColormap
from PIL import Image

from llrcore.arrays import Array
from llrcore.model.maps import Maps
from llrcore.model.spec import IMAGE_PX
from llrcore.report import canvas
from llrcore.report.sheet import Sheet
from llrcore.report.spans import Span

_FAINTEST_PEAK = 0.03
_BAR_LENGTHS_ARCSEC = np.outer(10.0 ** np.arange(-2, 3), [1, 2, 5]).ravel()


@dataclass(frozen=True)
class Shading:
    """The colours of a span of values."""

    span: Span
    colours: Colormap

    def __call__(self, values: Array) -> Array:
        """Return RGBA bytes, turned so that y runs upwards."""
        return np.asarray(self.colours(self.span.share(values[::-1]).clip(0, 1), bytes=True))


# The paper's range, with white at zero.
LLR = Shading(
    Span(-2, 4, "LLR [nats per pixel]"),
    ListedColormap(
        mpl.colormaps[canvas.DIVERGING](np.interp(np.linspace(-2, 4, 241), [-2, 0, 4], [0, 0.5, 1]))
    ),
)


def light(images: Iterable[Maps]) -> Shading:
    """Return one stretch for images that are to be compared."""
    peak = max(float(np.percentile([maps.pixels.max() for maps in images], 75)), _FAINTEST_PEAK)
    return Shading(Span(-0.01 * peak, peak, "Pixel value", linear_width=peak / 18), mpl.colormaps["gray"])


def joined(tiles: Sequence[Sequence[Array]]) -> Array:
    """Join rows of tiles, with a transparent pixel between neighbours."""
    step = IMAGE_PX + 1
    whole = np.full((step * len(tiles) - 1, step * len(tiles[0]) - 1, 4), (255, 255, 255, 0), np.uint8)
    for row, line in enumerate(tiles):
        for column, tile in enumerate(line):
            whole[row * step :, column * step :][:IMAGE_PX, :IMAGE_PX] = tile
    return whole


def png(colours: Array) -> bytes:
    """Encode tiles for the page. A palette makes them a third of the size."""
    Image.fromarray(colours[..., :3]).quantize(128).save(file := io.BytesIO(), format="png")
    return file.getvalue()


def scale_bar(pixel_arcsec: float) -> tuple[float, str]:
    """Return the length of a bar as a share of a tile, and its text."""
    if not np.isfinite(pixel_arcsec):
        return 8 / IMAGE_PX, "8 px"
    length = _BAR_LENGTHS_ARCSEC[np.argmin(np.abs(np.log(_BAR_LENGTHS_ARCSEC / (8 * pixel_arcsec))))]
    return length / (IMAGE_PX * pixel_arcsec), f"{length:g}″"


def draw_scale_bar(sheet: Sheet, left: float, bottom: float, side: float, pixel_arcsec: float) -> None:
    """Draw it in the lower left corner of a galaxy's tile."""
    share, text = scale_bar(pixel_arcsec)
    x, y = left + 0.06 * side, bottom - 0.07 * side
    sheet.line([x, x + share * side], [y, y], color="w", linewidth=1)
    sheet.text(x, y - 0.55 * sheet.em, text, size=0.7, color="w")


def draw_colour_bars(sheet: Sheet, top: float, shadings: Sequence[Shading]) -> float:
    """Draw them side by side, as far as they fit, and return where they end."""
    step = min(22 * sheet.em, sheet.width / min(len(shadings), max(int(sheet.width / (15 * sheet.em)), 1)))
    bottom, abreast = top, int(sheet.width / step + 1e-9)
    for index, shading in enumerate(shadings):
        top = top if index % abreast else bottom
        left = index % abreast * step + 0.8 * sheet.em
        bottom = sheet.colour_bar(left, top, step - 2.4 * sheet.em, shading.span, shading.colours)
    return bottom
