"""Downloading only as much of the start of an SDSS frame or psField as is needed."""

import bz2
import math
import re
from collections.abc import Callable
from typing import NamedTuple

import requests

from llrjobs.fetch.archive import Archive, LackingError
from llrjobs.fetch.transfer import DamagedError, TransferError, read_body, require_fits, require_packing

_LEAST_BYTES = 300_000
"""Of one request. They hold a psField's models, or the first bzip2 block of a frame."""
_BLOCK_BYTES, _FRAME_BYTES = 900_000, 12_447_360
"""Unpacked. bzip2 gives nothing of a block until it has all of it, and has tested its checksum."""
_UNEVENNESS = 0.01
"""A frame's blocks pack to the same size, within about this share of the file."""
_MOST_BYTES = 2**25


class _Start(NamedTuple):
    """The first bytes of a file as they are ``stored``, their unpacked ``content``, and the file's size."""

    stored: bytes
    content: bytes
    file_bytes: int


def read_start(archive: Archive, path: str, needed: Callable[[bytes], int]) -> bytes:
    """Return the start of a plain or ``.bz2`` FITS file, unpacked.

    Given the content so far, ``needed`` says how long it must be. The errors are those of `Archive.ask`.
    """
    start = _extended(archive, path, b"", _LEAST_BYTES)
    while len(start.content) < (length := needed(start.content) if start.content else 1):
        if len(start.stored) >= start.file_bytes:
            raise LackingError(str(DamagedError()))
        share = math.ceil(length / _BLOCK_BYTES) * _BLOCK_BYTES / _FRAME_BYTES + _UNEVENNESS
        end = max(round(share * start.file_bytes), len(start.stored) + _LEAST_BYTES)
        start = _extended(archive, path, start.stored, end)
    return start.content


def _extended(archive: Archive, path: str, earlier: bytes, end: int) -> _Start:
    def receive(response: requests.Response) -> _Start:
        stored = read_body(response, _MOST_BYTES)
        file_bytes = len(stored)
        if response.status_code == 206:  # with 200, the server has sent the whole file instead
            expected = rf"bytes {len(earlier)}-{len(earlier) + len(stored) - 1}/(\d+)"
            if not (stored and (found := re.fullmatch(expected, response.headers.get("Content-Range", "")))):
                raise TransferError("the answer is not the part that was asked for")
            stored, file_bytes = earlier + stored, int(found[1])
        return _Start(stored, _unpacked(stored, path), file_bytes)

    return archive.ask(path, receive, headers={"Range": f"bytes={len(earlier)}-{end - 1}"})


def _unpacked(stored: bytes, path: str) -> bytes:
    if not path.endswith(".bz2"):
        require_fits(stored)
        return stored
    require_packing(stored, ".bz2")
    try:
        return bz2.BZ2Decompressor().decompress(stored, _MOST_BYTES)
    except OSError as error:
        raise DamagedError from error
