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
TEXT_CARDS = ("HISTORY", "COMMENT")

_LETTER = re.compile(r"(?:(?<![a-z0-9])|(?<=sdss))([ugrizy])2?(?=sdss|[^a-z0-9]|$)")
"""HSC's r2 and i2 replaced its r and i filters, and share their coadds."""
_OTHER_SYSTEM = re.compile(
    r"johnson|cousins|bessell?|kron|harris|mould|landolt|stro?e?mgren|gaia|uvot|(?<![a-z])dss"
)
"""Filter systems that use SDSS's letters for other bands."""
_SPACE_FILTER = re.compile(r"(?<![a-z0-9])f\d{3,4}(?:n|m|w2?|lp|x)(?![a-z0-9])")
_NARROW_FIRST = "nmw2px"
_SURVEY_BAND = re.compile(r"(?:[-_. ]|^SDSS(?:dr\d+)?)([ugrizyYJHK]|Ks)$|^((?:DSS|GALEX|WISE|UVOT).*)")
"""As SkyView names its surveys. The case matters: SDSS-I is no band."""


def merged_cards(own: Any, primary: Header) -> Header:
    """Return the sound cards of an Astropy header, and those that it inherits from the primary header.

    Each of `TEXT_CARDS` has all of its lines.
    """
    cards, lines = {}, {key: [primary[key]] if key in primary else [] for key in TEXT_CARDS}
    for card in own.cards:
        try:
            key, value = card.keyword, card.value
        except fits.VerifyError:
            continue
        cards[key] = value
        if key in lines:
            lines[key].append(str(value))
    cards |= {key: "\n".join(text) for key, text in lines.items() if text}
    if primary and any(map(MATRIX_CARD.fullmatch, cards)):  # or the primary's PC would beat its own CD
        primary = {key: value for key, value in primary.items() if not MATRIX_CARD.fullmatch(key)}
    return primary | cards


def number(header: Header, key: str) -> float | None:
    """Return a card's value as a number, even when it is quoted. A stand-in such as 1e30 gives None."""
    with suppress(KeyError, TypeError, ValueError):
        return value if abs(value := float(header[key])) < 1e30 else None
    return None


def band_name(label: Any) -> str | None:
    """Return the band in a label such as ``r_SDSS.res`` or ``F444W-CLEAR``, in lower case; None if blank.

    A letter of another system keeps that system's name: ``Johnson_R`` is ``johnson r``.
    """
    if not isinstance(label, str) or not (label := label.strip().lower()):
        return None
    if filters := _SPACE_FILTER.findall(label):  # the light has passed through all of them
        return str(min(filters, key=lambda name: _NARROW_FIRST.index(name[-1])))
    label = re.sub(r"^([ri])_?c$", r"cousins \1", label)
    if len(letters := _LETTER.findall(label)) == 1:
        system = _OTHER_SYSTEM.search(label)
        return f"{system[0]} {letters[0]}" if system else str(letters[0])
    return re.sub(r"^(euclid[\W_])?((nir|nisp)[\W_])?(?=(vis|j|h)$)", "", label)


def header_band(header: Header) -> str | None:
    """Return the band that an image's header states. HST and JWST have filters in a second wheel."""
    numbered = () if "NAXIS3" in header else ("FILTER1", "FILTER2")  # in a cube, they name the planes
    wheels = " ".join(str(header.get(key, "")) for key in ("FILTER", "PUPIL", *numbered))
    if _SPACE_FILTER.search(wheels.lower()):
        return band_name(wheels)
    survey = _SURVEY_BAND.search(str(header.get("SURVEY", "")).strip())
    labels = (
        *map(header.get, ("FILTER", "FPA.FILTER", "BAND", "FILTNAME")),
        survey and (survey[1] or survey[2]),
    )
    return next(filter(None, map(band_name, labels)), None)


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
