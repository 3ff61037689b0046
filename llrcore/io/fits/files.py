"""Opening a FITS file, or only its first headers, within the limits."""

import io
import lzma
import math
import re
import warnings
import zlib
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from llrcore.errors import LlrError, UnusableImageError
from llrcore.io import urls
from llrcore.io.fits.hdus import Hdu
from llrcore.io.fits.headers import Header
from llrcore.io.fits.layout import RECORD_BYTES, extents
from llrcore.io.limits import MOST_BYTES, MOST_GALAXY_PX
from llrcore.io.streams import BLOCK_BYTES, stored_stream, unpacked

FITS_SUFFIX = re.compile(r"\.(fits|fit|fts)(\.(gz|bz2|xz|fz))?$", re.IGNORECASE)

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError)
_START_BYTES = 100 * RECORD_BYTES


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


def open_checked(stream: BinaryIO) -> Any:
    """Hand a file to Astropy once all of its headers have been found to be of a possible size."""
    stream.seek(0)
    list(extents(stream))
    stream.seek(0)
    return fits.open(stream, memmap=False)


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
