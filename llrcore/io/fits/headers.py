"""The header facts that all formats share: numbers, the band and the pixel scale."""

import math
import re
from contextlib import suppress
from typing import Any

from llrcore.errors import UnusableImageError

Header = dict[str, Any]


def number(header: Header, key: str) -> float | None:
    """Return a card's value as a number, even when it is quoted. A stand-in such as 1e30 gives None."""
    with suppress(KeyError, TypeError, ValueError):
        return value if abs(value := float(header[key])) < 1e30 else None
    return None


def band_name(label: Any) -> str | None:
    """Return the band in a label such as ``r``, ``r_SDSS.res`` or ``sloan/sdss_r``; None if blank."""
    if not isinstance(label, str) or not label.strip():
        return None
    # HSC's r2 and i2 replaced its r and i filters, and share their coadds.
    letters = re.findall(r"(?<![a-z0-9])([ugrizy])2?(?![a-z0-9])", label.lower())
    return letters[0] if len(letters) == 1 else label.strip().lower().removeprefix("nir_")


def header_band(header: Header) -> str | None:
    """Return the band that a survey image's header states. JWST has filters in its pupil wheel too."""
    if re.fullmatch(r"F\d{3}[WMN]", pupil := str(header.get("PUPIL"))):
        return band_name(pupil)
    return band_name(header.get("FILTER") or header.get("FPA.FILTER"))


def require_band(band: str | None, wanted: str) -> None:
    """Refuse an image that is known to be of another band."""
    if band is not None and band != band_name(wanted):
        raise UnusableImageError(f"the image is in the {band} band, not {wanted}")


def pixel_scale_arcsec(header: Header) -> float | None:
    """Return the angular size of a pixel where a header states it."""
    if scale := number(header, "PIXSCALE"):
        return scale
    unit = str(header.get("CUNIT1", "deg" if "--" in str(header.get("CTYPE1")) else "")).lower()
    if (arcsec := {"deg": 3600, "arcmin": 60, "arcsec": 1}.get(unit)) is None:
        return None

    def determinant(prefix: str, diagonal: float) -> float:
        a, b, c, d = (number(header, prefix + index) for index in ("1_1", "1_2", "2_1", "2_2"))
        return (diagonal if a is None else a) * (diagonal if d is None else d) - (b or 0) * (c or 0)

    steps = (number(header, "CDELT1") or 0) * (number(header, "CDELT2") or 0)
    return math.sqrt(abs(determinant("CD", 0) or determinant("PC", 1) * steps)) * arcsec or None
