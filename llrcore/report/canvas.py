"""The style of every figure, users' text in it, and rendering."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import matplotlib.style
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from llrcore.errors import InputError
from llrcore.report import fonts
from llrcore.report.text import shortened

DIVERGING = "RdBu_r"
_DPI = 160
_NARROWEST_EM = 23.5
# Okabe and Ito's palette without its yellow, which is faint on white, then six darker colours.
_COLOURS = "0072B2 D55E00 009E73 CC79A7 E69F00 56B4E9 332288 999933 882255 44AA99 AA4499 8C510A"
_DEFAULTS: dict[str, Any] = {
    "font.family": fonts.FAMILY,
    "font.size": 7.5,
    "text.hinting": "none",  # text is then as long in a PNG as in a PDF
    "text.color": "#1c2430",
    "axes.edgecolor": "#7b8594",
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={_COLOURS.split()})",
    "lines.linewidth": 1.1,
    "lines.markersize": 3.6,
}
_FIXED: dict[str, Any] = {
    "text.parse_math": False,  # a $ in a user's label is a dollar sign
    "text.usetex": False,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "ps.fonttype": 42,  # the PDF writer reads this too, and would otherwise embed each font twice
    "pdf.use14corefonts": False,
    "image.composite_image": False,  # a PDF then holds each tile's own pixels
    "figure.autolayout": False,  # these three would change the figure's width
    "figure.constrained_layout.use": False,
    "savefig.bbox": None,
}


@contextmanager
def styled(style: str = "") -> Iterator[None]:
    """Apply the report's settings and then a Matplotlib style. A user's matplotlibrc has no effect."""
    with mpl.style.context(["default", _DEFAULTS]):
        try:
            mpl.style.use([style] if style else [])
        except (OSError, ValueError) as error:
            names = ", ".join(name for name in mpl.style.available if not name.startswith("_"))
            raise InputError(
                f"The style {style!r} is no readable .mplstyle file, nor one of {names}."
            ) from error
        # Few fonts have ⟨ and ★, so ours stands behind the style's.
        families = list(dict.fromkeys([*mpl.rcParams["font.family"], fonts.FAMILY]))
        mpl.style.use(_FIXED | {"font.family": families})
        yield


def palette(style: str = "") -> tuple[str, list[str]]:
    """Return the colour of a style's text, and those of its lines."""
    with styled(style):
        ink = mpl.rcParams["text.color"]
        return to_hex(ink), [
            to_hex(one) for one in mpl.rcParams["axes.prop_cycle"].by_key().get("color", [ink])
        ]


def require_room(style: str, width_inches: float) -> None:
    """Refuse a font whose labels would leave no room for the panels."""
    with styled(style):
        if (size := mpl.rcParams["font.size"]) > (largest := 72 * width_inches / _NARROWEST_EM):
            raise InputError(
                f"The style's font of {size:g} pt is too large for figures of {width_inches:.3g} inches. "
                f"Widen them, or set font.size to {int(largest)} or less."
            )


def colour(text: str) -> str:
    """Return any of Matplotlib's colours as ``#rrggbb``."""
    try:
        return to_hex(text)
    except ValueError:
        raise InputError(f"{text!r} is not a colour. Give a name such as teal, or #rrggbb.") from None


def printable(text: str) -> str:
    """Return text on one line, with the code point of each character that the font lacks."""
    glyphs = fonts.characters()
    return "".join(c if c.isprintable() and ord(c) in glyphs else f"U+{ord(c):04X}" for c in text)


def labels(texts: Iterable[str], limit: int) -> list[str]:
    """Return users' texts `printable` and `shortened`."""
    return shortened([printable(text) for text in texts], limit)


def encoded(figure: Figure, form: str) -> bytes:
    """Return a figure as ``png`` or ``pdf``. Neither holds a date, so a rerun gives the same bytes."""
    file = io.BytesIO()
    figure.savefig(file, format=form, dpi=_DPI, metadata={"CreationDate": None} if form == "pdf" else None)
    return file.getvalue()
