"""The header facts that all formats share: numbers, the band and the pixel scale."""

import math
import re
from contextlib import suppress
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.wcs import Wcsprm

from llrcore.errors import UnusableImageError

Header = dict[str, Any]

MATRIX_CARD = re.compile(r"(CD|PC)0*[12](_0*|00)[12]|(CDELT|CROTA)[12]")
"""The cards, in old spellings too, that give the size and direction of a pixel."""
_ARCSEC = {"deg": 3600, "degree": 3600, "degrees": 3600, "arcmin": 60, "arcsec": 1}


def merged_cards(own: Any, primary: Header) -> Header:
    """Return the sound cards of an Astropy header, and those that it inherits from the primary header."""
    cards = {}
    for card in own.cards:
        try:
            cards[card.keyword] = card.value
        except fits.VerifyError:
            continue
    if primary and any(map(MATRIX_CARD.fullmatch, cards)):  # or the primary's PC would beat its own CD
        primary = {key: value for key, value in primary.items() if not MATRIX_CARD.fullmatch(key)}
    return primary | cards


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


def require_scale(scale_arcsec: float, survey_arcsec: float) -> None:
    """Refuse an image that is not on the survey's pixels."""
    if abs(scale_arcsec / survey_arcsec - 1) > 0.01:
        raise UnusableImageError(f"its pixels are {scale_arcsec:.4g}″, not the survey's {survey_arcsec}″")


def pixel_scale_arcsec(header: Header) -> float | None:
    """Return the angular size of a pixel where a header states it."""
    return number(header, "PIXSCALE") or wcs_scale_arcsec(header)


def wcs_scale_arcsec(header: Header) -> float | None:
    """Return the square root of a pixel's area in the WCS, where PC beats CD. None if it is not an angle."""
    unit = str(header.get("CUNIT1") or ("deg" if "--" in str(header.get("CTYPE1")) else "")).lower()
    if unit not in _ARCSEC:
        return None
    cards = {key: number(header, key) for key in filter(MATRIX_CARD.fullmatch, header)}
    text = "".join(f"{key:8}= {value:.17E}".ljust(80) for key, value in cards.items() if value is not None)
    with suppress(ValueError):
        wcs = Wcsprm(text.encode(), relax=True, warnings=False)  # a twentieth of the time of a whole WCS
        matrix = wcs.get_cdelt()[:, None] * wcs.get_pc()
        # The standard gives an axis with no stated step one of 1, which no writer means.
        unstated = [n for n in (1, 2) if not (cards.get(f"CDELT{n}") or cards.get(f"CD{n}_{n}"))]
        if len(matrix) == 2 and all(abs(math.hypot(*matrix[n - 1]) - 1) > 1e-3 for n in unstated):
            return math.sqrt(abs(np.linalg.det(matrix))) * _ARCSEC[unit] or None
    return None
