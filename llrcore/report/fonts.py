"""The figures' font, and a small copy of it with the characters that nearly all of their text uses.

Matplotlib takes a font apart for each PDF that embeds it. With the whole font that is half a report's time.
"""

import hashlib
import io
from functools import cache
from pathlib import Path

import matplotlib as mpl
from matplotlib.font_manager import FontProperties, findfont, get_font

from llrcore.io import urls

FAMILY = "DejaVu Sans"
_COMMON = frozenset(map(chr, range(32, 127))) | frozenset("°±²·×éΔσ–—’“”†…″−≤≥⊙★☉⟨⟩")


@cache
def characters() -> frozenset[int]:
    """Return the code points that the font has."""
    return frozenset(get_font(_whole()).get_charmap())


def file_for(text: str) -> Path | None:
    """Return the small copy if it has this text's characters, and the present style uses its font."""
    return _small() if _COMMON.issuperset(text) and findfont(FontProperties()) == _whole() else None


@cache
def _whole() -> str:
    plain = FontProperties(
        family=[FAMILY], style="normal", variant="normal", weight="normal", stretch="normal"
    )
    return findfont(plain)


@cache
def _small() -> Path:
    whole, text = Path(_whole()).read_bytes(), "".join(sorted(_COMMON))
    path = Path(
        mpl.get_cachedir(), f"galaxy-llr-{hashlib.sha256(whole + text.encode()).hexdigest()[:16]}.ttf"
    )
    if not path.exists():
        from fontTools import subset, ttLib

        font = ttLib.TTFont(io.BytesIO(whole), recalcTimestamp=False)
        unused = ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]  # the table `kern` still spaces the letters
        cutter = subset.Subsetter(subset.Options(glyph_names=True, drop_tables=unused))
        cutter.populate(text=text)
        cutter.subset(font)
        font.save(file := io.BytesIO())
        urls.write(str(path), file.getvalue())
    return path
