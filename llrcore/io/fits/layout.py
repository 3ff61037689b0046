"""How large each HDU of a FITS file is, from its header alone. Astropy would first trust the sizes."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from llrcore.io.limits import MOST_HDUS, MOST_HEADER_BYTES

RECORD_BYTES = 2880

_CARD_BYTES = 80
_END = re.compile(rb"END(?![\w-])")
_SIZE = re.compile(rb"(Z?BITPIX|Z?NAXIS\d*|[PG]COUNT|TFIELDS) *=([^/]*)", re.IGNORECASE)
_TABLE = re.compile(rb"XTENSION= *'\w*TABLE")
_MOST_AXES_OR_COLUMNS = 999
"""The standard's own limit."""


@dataclass(frozen=True)
class Extent:
    """One HDU. ``unpacked_bytes`` exceeds ``data_bytes`` for tiles; ``plane`` is (height, width), or 0s."""

    header: bytes
    data_bytes: int
    unpacked_bytes: int
    plane: tuple[int, int]


def extents(stream: IO[bytes]) -> Iterator[Extent]:
    """Yield each HDU with the stream at the start of its data, which need not be read.

    Raises
    ------
    ValueError
        If the file is not FITS, or a header is cut short, impossible or past the limits.
    """
    record, left = stream.read(RECORD_BYTES), MOST_HEADER_BYTES
    if not record.startswith(b"SIMPLE"):
        raise ValueError("it does not start with SIMPLE" if record else "it is empty")
    for _ in range(MOST_HDUS):
        extent = _extent(*_read_header(record, stream, left))
        left, end = left - len(extent.header), stream.tell() + extent.data_bytes
        yield extent
        stream.seek(end + -extent.data_bytes % RECORD_BYTES)
        if not (record := stream.read(RECORD_BYTES)).startswith(b"XTENSION"):
            return
    raise ValueError(f"it has more than {MOST_HDUS:,} HDUs")


def _read_header(record: bytes, stream: IO[bytes], most_bytes: int) -> tuple[bytes, dict[str, int]]:
    """Return the header that starts with ``record``, and the values of its cards that give sizes."""
    records, sizes = [], dict[str, int]()
    while len(record) == RECORD_BYTES:
        records.append(record)
        if len(records) * RECORD_BYTES > most_bytes:
            raise ValueError(f"its headers take more than {MOST_HEADER_BYTES:,} bytes")
        for start in range(0, RECORD_BYTES, _CARD_BYTES):
            if _END.match(record, start, start + _CARD_BYTES):
                return b"".join(records), sizes
            if card := _SIZE.match(record, start, start + _CARD_BYTES):
                key, text = card[1].decode().upper(), card[2].strip()
                if not re.fullmatch(rb"[+-]?\d+" if key.endswith("BITPIX") else rb"\+?\d+", text):
                    raise ValueError(f"its {key} is not a size")
                sizes[key] = max(sizes.get(key, 0), abs(int(text)))
        record = stream.read(RECORD_BYTES)
    raise ValueError("a header has no end")


def _extent(header: bytes, sizes: dict[str, int]) -> Extent:
    if any(sizes.get(key, 0) > _MOST_AXES_OR_COLUMNS for key in ("NAXIS", "ZNAXIS", "TFIELDS")):
        raise ValueError(f"it has more than {_MOST_AXES_OR_COLUMNS} axes or columns")
    stored, tiled = (
        [sizes.get(f"{key}{axis + 1}", 0) for axis in range(sizes.get(key, 0))] for key in ("NAXIS", "ZNAXIS")
    )
    values = (math.prod(stored) + sizes.get("PCOUNT", 0)) * sizes.get("GCOUNT", 1) if stored else 0
    data_bytes = values * sizes.get("BITPIX", 0) // 8
    width, height = [*(tiled if _TABLE.match(header) else stored), 0, 0][:2]
    return Extent(
        header, data_bytes, max(data_bytes, math.prod(tiled) * sizes.get("ZBITPIX", 0) // 8), (height, width)
    )
