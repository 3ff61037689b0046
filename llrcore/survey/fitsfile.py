"""Opening FITS files, and the header facts that all formats share."""

import io
import math
import re
import warnings
import zlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.io import fits
from fsspec.compression import compr
from fsspec.utils import infer_compression

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.store import urls
from llrcore.survey.settings import Declared

Header = dict[str, Any]

FITS_SUFFIX = re.compile(r"\.(fits|fit|fts)(\.(gz|bz2|xz|fz))?$", re.IGNORECASE)


@dataclass(frozen=True)
class Hdu:
    """One header and its data. The header has the primary header's cards too, and no malformed ones."""

    name: str
    header: Header
    data: Any

    @property
    def is_image(self) -> bool:
        return self.data is not None and self.data.dtype.names is None


def open_fits(url: str) -> list[Hdu]:
    """Read a whole FITS file, which may be compressed.

    Raises
    ------
    UnusableImageError
        If it is empty, cut short or not FITS.
    """
    stored = io.BytesIO(urls.read(url))
    try:
        content = compr[infer_compression(url)](stored, mode="rb").read()
        # SDSS headers break the standard in harmless ways. A truncated image still raises.
        with warnings.catch_warnings(action="ignore"), fits.open(io.BytesIO(content), memmap=False) as hdus:
            primary = _cards(hdus[0].header)
            return [
                Hdu(hdu.name, (primary | _cards(hdu.header)) if index else primary, hdu.data)
                for index, hdu in enumerate(hdus)
            ]
    except (OSError, EOFError, ValueError, TypeError, KeyError, zlib.error, fits.VerifyError) as error:
        cause = str(error).partition(". ")[0]
        raise UnusableImageError(f"the file is cut short, damaged or not FITS ({cause})") from error


def _cards(header: Any) -> Header:
    cards = {}
    for card in header.cards:
        with suppress(fits.VerifyError):
            cards[card.keyword] = card.value
    return cards


def number(header: Header, key: str) -> float | None:
    """Return a card's value as a finite number, even when it is quoted, or None."""
    with suppress(KeyError, TypeError, ValueError):
        return value if math.isfinite(value := float(header[key])) else None
    return None


def image_hdu(hdus: list[Hdu], declared: Declared, url: str) -> Hdu:
    """Pick the image: the declared HDU, else the primary one, ``SCI``, or the only one there is."""
    images = [hdu for hdu in hdus if hdu.is_image]
    if declared.hdu is not None:
        wanted = str(declared.hdu).upper()
        images = [hdu for i, hdu in enumerate(hdus) if hdu.is_image and wanted in (str(i), hdu.name.upper())]
        if not images:
            raise InputError(f"{url} has no image in `hdu` {declared.hdu}.")
    elif hdus[0].is_image:
        images = hdus[:1]
    images = [hdu for hdu in images if hdu.name == "SCI"] or images
    if len(images) > 1:
        raise InputError(f"{url} holds several images ({', '.join(hdu.name for hdu in images)}). Set `hdu`.")
    if not images or images[0].data.size == 0:
        raise UnusableImageError("the file holds no image")
    return images[0]


def image_plane(hdu: Hdu, plane: int | None, url: str) -> Array:
    """Return a 2-D image as float64: the data themselves, or one plane of a cube."""
    if hdu.data.ndim < 2:
        raise UnusableImageError("the file holds a list of values, not an image")
    planes = hdu.data.reshape(-1, *hdu.data.shape[-2:])
    if len(planes) > 1 and (plane is None or plane >= len(planes)):
        raise InputError(
            f"{url} is a cube of {len(planes)} images. Set `plane`, from 0 to {len(planes) - 1}."
        )
    return np.array(planes[plane if len(planes) > 1 else 0], "float64")


def band_name(label: Any) -> str | None:
    """Return the band in a label such as ``r``, ``r_SDSS.res`` or ``sloan/sdss_r``; None if blank."""
    if not isinstance(label, str) or not label.strip():
        return None
    letters = [word for word in re.split(r"[^a-z0-9]+", label.lower()) if word in tuple("ugrizy")]
    return letters[0] if len(letters) == 1 else label.strip().lower()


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
