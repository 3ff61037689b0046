"""Opening FITS files, and the header facts that all formats share."""

import io
import lzma
import math
import re
import warnings
import zlib
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from llrcore.arrays import Array
from llrcore.errors import InputError, LlrError, UnusableImageError
from llrcore.imaging.geometry import Shape
from llrcore.store import urls
from llrcore.survey.fitslayout import RECORD_BYTES, extents
from llrcore.survey.limits import MOST_BYTES, MOST_GALAXY_PX
from llrcore.survey.settings import Declared
from llrcore.survey.streams import BLOCK_BYTES, stored_stream, unpacked

Header = dict[str, Any]

FITS_SUFFIX = re.compile(r"\.(fits|fit|fts)(\.(gz|bz2|xz|fz))?$", re.IGNORECASE)

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError)
_START_BYTES = 100 * RECORD_BYTES


@dataclass(frozen=True)
class Hdu:
    """One header and its data. The header has the primary header's cards too, and no malformed ones."""

    name: str
    header: Header
    data: Any

    @property
    def is_image(self) -> bool:
        return self.data is not None and self.data.dtype.names is None


def open_fits(url: str, *, field: bool = False) -> list[Hdu]:
    """Read a whole FITS file, which may be compressed. Only a ``field`` may have planes of any size.

    Raises
    ------
    UnusableImageError
        If it is empty, cut short, not FITS or past the limits.
    """
    try:
        content = _within_limits(unpacked(stored_stream(url), url), math.inf if field else MOST_GALAXY_PX)
        # SDSS headers break the standard in harmless ways.
        with warnings.catch_warnings(action="ignore"), fits.open(content, memmap=False) as hdus:
            primary = _cards(hdus[0].header)
            return [
                Hdu(hdu.name, (primary | _cards(hdu.header)) if index else primary, hdu.data)
                for index, hdu in enumerate(hdus)
            ]
    except (LlrError, MemoryError):
        raise
    except Exception as error:  # Astropy has many errors for a damaged file
        cause = str(error).partition(". ")[0][:200]
        raise UnusableImageError(f"the file is cut short, damaged or not FITS ({cause})") from error


def _within_limits(stream: BinaryIO, most_px: float) -> BinaryIO:
    """Copy a file into memory, each HDU only once its header has shown that it fits."""
    content, total = io.BytesIO(), 0
    for extent in extents(stream):
        height, width = extent.plane
        if (total := total + extent.unpacked_bytes) > MOST_BYTES:
            raise UnusableImageError(
                f"its data take more than {MOST_BYTES:,} bytes once read; save the part that you need"
            )
        if height * width > most_px:
            raise UnusableImageError(
                f"it is {width:,} × {height:,} pixels; only a whole field may have more than {most_px:,}"
            )
        content.write(extent.header)
        for done in range(0, extent.data_bytes, BLOCK_BYTES):
            size = min(extent.data_bytes - done, BLOCK_BYTES)
            if content.write(stream.read(size)) < size:
                raise EOFError("it ends within its data")
        content.write(bytes(-extent.data_bytes % RECORD_BYTES))
    stream.read(BLOCK_BYTES)  # a compressed file's checksum is tested at its end
    content.seek(0)
    return content


def read_start(url: str) -> bytes:
    """Return the first part of a file, uncompressed: enough for its first headers. Threads may call it."""
    # bzip2 gives nothing until it has a whole block, of up to 900 kB.
    stored = urls.read(url, start=0, end=1_000_000 if url.endswith(".bz2") else _START_BYTES)
    start = b""
    with suppress(*_DAMAGE), unpacked(io.BytesIO(stored), url) as stream:
        while len(start) < _START_BYTES and (block := stream.read(RECORD_BYTES)):
            start += block
    return start


def image_headers(start: bytes) -> list[Hdu]:
    """Return the HDUs whose headers lie in the start of a file. An image is all zeros, and a table None."""
    sound, found = 0, list[Hdu]()
    with suppress(ValueError, OverflowError):
        for _ in extents(io.BytesIO(start)):
            sound += 1
    if sound:
        with (
            warnings.catch_warnings(action="ignore"),
            suppress(Exception),  # `open_fits` says what is wrong
            fits.open(io.BytesIO(start), memmap=False) as hdus,
        ):
            for hdu in islice(hdus, sound):
                data = np.broadcast_to(0.0, hdu.shape) if hdu.is_image and hdu.shape else None
                found.append(Hdu(hdu.name, (found[0].header if found else {}) | _cards(hdu.header), data))
    return found


def _cards(header: Any) -> Header:
    cards = {}
    for card in header.cards:
        with suppress(fits.VerifyError):
            cards[card.keyword] = card.value
    return cards


def number(header: Header, key: str) -> float | None:
    """Return a card's value as a number, even when it is quoted. A stand-in such as 1e30 gives None."""
    with suppress(KeyError, TypeError, ValueError):
        return value if abs(value := float(header[key])) < 1e30 else None
    return None


def image_hdu(hdus: list[Hdu], declared: Declared, url: str) -> Hdu:
    """Pick the image: the declared HDU, else the primary one, ``SCI``, ``IMAGE`` or the only one."""
    images = [hdu for hdu in hdus if hdu.is_image]
    if declared.hdu is not None:
        wanted = str(declared.hdu).upper()
        images = [hdu for i, hdu in enumerate(hdus) if hdu.is_image and wanted in (str(i), hdu.name.upper())]
        if not images:
            raise InputError(f"{url} has no image in `hdu` {declared.hdu}.")
    elif hdus[0].is_image:
        images = hdus[:1]
    images = [hdu for hdu in images if {hdu.name, hdu.header.get("EXTTYPE")} & {"SCI", "IMAGE"}] or images
    if len(images) > 1:
        raise InputError(f"{url} holds several images ({', '.join(hdu.name for hdu in images)}). Set `hdu`.")
    if not images or images[0].data.size == 0:
        raise UnusableImageError("the file holds no image")
    return images[0]


def image_plane(hdu: Hdu, plane: int | None, url: str) -> Array:
    """Return a 2-D image as float64: the data themselves, or one plane of a cube."""
    return as_float64(stored_plane(hdu, plane, url))


def as_float64(stored: Array) -> Array:
    """Return a copy of stored values. Some writers mark a missing one with a signalling NaN."""
    with np.errstate(invalid="ignore"):
        return np.array(stored, "float64")


def stored_plane(hdu: Hdu, plane: int | None, url: str) -> Array:
    """Return the same without a copy, in the type that it is stored in."""
    planes = hdu.data.reshape(-1, *stored_shape(hdu))
    if len(planes) > 1 and (plane is None or plane >= len(planes)):
        raise InputError(
            f"{url} is a cube of {len(planes)} images. Set `plane`, from 0 to {len(planes) - 1}."
        )
    chosen: Array = planes[plane if len(planes) > 1 else 0]
    return chosen


def stored_shape(hdu: Hdu) -> Shape:
    """Return the height and width of an image, or of each plane of a cube."""
    if hdu.data.ndim < 2:
        raise UnusableImageError("the file holds a list of values, not an image")
    if hdu.data.size == 0:
        raise UnusableImageError("the file holds no image")
    return tuple(hdu.data.shape[-2:])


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
