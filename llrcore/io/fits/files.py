"""Opening a FITS file, or only its first headers, within the limits."""

import io
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from llrcore.errors import UnusableImageError
from llrcore.io import urls
from llrcore.io.fits.hdus import Hdu, Sections, rejecting_damage
from llrcore.io.fits.headers import merged_cards
from llrcore.io.limits import MOST_BYTES, MOST_GALAXY_PX, MOST_HDUS, MOST_HEADER_BYTES
from llrcore.io.streams import BLOCK_BYTES, stored_stream, unpacked

FITS_SUFFIX = re.compile(r"\.(fits|fit|fts)(\.(gz|bz2|xz|fz))?$", re.IGNORECASE)

_RECORD_BYTES = 2880
_START_BYTES = 100 * _RECORD_BYTES
_LAST_RECORD = re.compile(rb"(?s)(?:.{80})*?END(?![\w-])")
_SIZE_CARDS = re.compile(rb"(?is)((?=(?:Z?BITPIX|Z?NAXIS\d*|[PG]COUNT|TFIELDS) *=).{80})|.{80}")


def open_fits(url: str, *, field: bool = False) -> list[Hdu]:
    """Read a FITS file, which may be compressed. Only a ``field`` may have planes of any size.

    The images of a large field are `Sections`, unless the file is compressed as a whole.

    Raises
    ------
    UnusableImageError
        If it is empty, cut short, not FITS or past the limits.
    """
    with rejecting_damage():
        stream = unpacked(stored := stored_stream(url), url)
        in_parts = stream is stored and not isinstance(stored, io.BytesIO)
        copy, sizes = None if in_parts else io.BytesIO(), []
        for size, (width, height, *_) in hdu_sizes(stream, copy):
            sizes.append(size)
            if sum(sizes) > MOST_BYTES:
                raise UnusableImageError(
                    f"its data take more than {MOST_BYTES:,} bytes once read; save the part that you need"
                )
            if not field and width * height > MOST_GALAXY_PX:
                raise UnusableImageError(
                    f"it is {width:,} × {height:,} pixels; "
                    f"only a whole field may have more than {MOST_GALAXY_PX:,}"
                )
        if in_parts and field:
            return [
                Hdu(hdu.name, header, Sections(hdu) if hdu.is_image and hdu.size else hdu.data)
                for hdu, header in _hdus(stream, len(sizes))
            ]
        if copy is None:  # one request, which spares copying it block by block
            whole = urls.read(url, start=0, end=stream.tell())
            copy = io.BytesIO(whole + bytes(-len(whole) % _RECORD_BYTES))
        else:
            stream.read(BLOCK_BYTES)  # a compressed file's checksum is tested at its end
        with copy:
            return [Hdu(hdu.name, header, hdu.data) for hdu, header in _hdus(copy, len(sizes))]


def open_checked(stream: BinaryIO) -> Any:
    """Hand a file to Astropy once all of its headers have been found to be of a possible size."""
    stream.seek(0)
    with suppress(EOFError):  # the HDU that is cut short may not be the one that is wanted
        list(hdu_sizes(stream))
    stream.seek(0)
    return fits.open(stream, memmap=False)


def hdu_sizes(stream: BinaryIO, copy: BinaryIO | None = None) -> Iterator[tuple[int, list[int]]]:
    """Yield each HDU's bytes once read and its image's axes, then pass over its data, or ``copy`` all of it.

    This guards `fits.open`, which reads a header of any length and allocates for any size that it states.
    It raises `EOFError` for data that are cut short, and `ValueError` for a header that is impossible.
    """
    records, left, keep = [stream.read(_RECORD_BYTES)], MOST_HEADER_BYTES, copy.write if copy else len
    if not records[0].startswith(b"SIMPLE"):
        raise ValueError("it does not start with SIMPLE" if records[0] else "it is empty")
    for _ in range(MOST_HDUS):
        while (left := left - _RECORD_BYTES) >= 0 and records[-1] and not _LAST_RECORD.match(records[-1]):
            records.append(stream.read(_RECORD_BYTES))
        if left < 0:
            raise ValueError(f"its headers take more than {MOST_HEADER_BYTES:,} bytes")
        if len(records[-1]) < _RECORD_BYTES:
            raise ValueError("a header has no end")
        stored, unpacked_size, axes = _stated_sizes(header := b"".join(records))
        yield max(stored, unpacked_size), [*axes, 0, 0]
        keep(header)
        end, padding = stream.tell() + stored, -stored % _RECORD_BYTES
        if copy is None and stored:
            stream.seek(end - 1)
        while (unread := end - stream.tell()) > 0:
            if not keep(stream.read(min(unread, BLOCK_BYTES))):
                raise EOFError("it ends within its data")
        keep(stream.read(padding).ljust(padding, b"\0"))  # some writers leave out the last padding
        if not (records := [stream.read(_RECORD_BYTES)])[0].startswith(b"XTENSION"):
            return
    raise ValueError(f"it has more than {MOST_HDUS:,} HDUs")


def _stated_sizes(header: bytes) -> tuple[int, int, list[int]]:
    """Return the bytes of the data, those of its tiles once unpacked, and the axes of an image.

    Astropy's `Header.data_size` would make reading a small cutout a quarter slower.
    """
    cards = dict[str, int]()
    for card in filter(None, _SIZE_CARDS.findall(header)):
        key, value = (part.strip() for part in card.decode("latin1").upper().partition("/")[0].split("=", 1))
        if not re.fullmatch(r"[+-]?\d+" if "BITPIX" in key else r"\+?\d+", value):
            raise ValueError(f"its {key} is not a size")
        cards[key] = max(cards.get(key, 0), abs(int(value)))
    if any(cards.get(key, 0) > 999 for key in ("NAXIS", "ZNAXIS", "TFIELDS")):
        raise ValueError("it has more than 999 axes or columns")
    axes, tiled = (
        [cards.get(f"{key}{n + 1}", 0) for n in range(cards.get(key, 0))] for key in ("NAXIS", "ZNAXIS")
    )
    values = (math.prod(axes) + cards.get("PCOUNT", 0)) * cards.get("GCOUNT", 1) if axes else 0
    tile_bytes = math.prod(tiled) * cards.get("ZBITPIX", 0) // 8
    return values * cards.get("BITPIX", 0) // 8, tile_bytes, tiled if "TFIELDS" in cards else axes


def _hdus(stream: BinaryIO, count: int) -> Iterator[tuple[Any, dict[str, Any]]]:
    stream.seek(0)
    primary = None
    # Stray bytes may follow the last HDU.
    for hdu in islice(fits.open(stream, memmap=False, ignore_missing_end=True), count):
        header = merged_cards(hdu.header, primary or {})
        primary = primary or header
        yield hdu, header


def read_start(url: str) -> bytes:
    """Return the first part of a file, uncompressed: enough for its first headers. Threads may call it."""
    # bzip2 gives nothing until it has a whole block, of up to 900 kB.
    stored = urls.read(url, start=0, end=1_000_000 if url.endswith(".bz2") else _START_BYTES)
    start = b""
    with suppress(Exception), unpacked(io.BytesIO(stored), url) as stream:  # `open_fits` says what is wrong
        while len(start) < _START_BYTES and (block := stream.read(_RECORD_BYTES)):
            start += block
    return start


def image_headers(start: bytes) -> list[Hdu]:
    """Return the HDUs whose headers lie in the start of a file. An image is all zeros, and a table None."""
    sound, found = 0, list[Hdu]()
    with suppress(Exception):
        for _ in hdu_sizes(io.BytesIO(start)):
            sound += 1
    with suppress(UnusableImageError), rejecting_damage():
        for hdu, header in _hdus(io.BytesIO(start), sound) if sound else ():
            data = np.broadcast_to(0.0, hdu.shape) if hdu.is_image and hdu.shape else None
            found.append(Hdu(hdu.name, header, data))
    return found
