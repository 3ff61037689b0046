"""Copying the body of an HTTP answer to a file, and checking that it is whole and what its name says."""

import base64
import hashlib
import io
import re
from pathlib import Path

import h5py
import requests

from llrcore.io.fits.files import hdu_sizes
from llrcore.io.streams import unpacked

_PIECE_BYTES = 1 << 20
_DIGEST = re.compile(r"\b(md5|sha|sha-256|sha-512)=:?([A-Za-z0-9+/]+)", re.IGNORECASE)
_MAGIC = {".gz": b"\x1f\x8b", ".bz2": b"BZh"}
_START_BYTES = 80
_PAGE = re.compile(rb"\s*($|<(!doctype html|html))", re.IGNORECASE)


class TransferError(Exception):
    """An attempt failed in a way that the next may not. The server may have sent an error page, say."""


class DamagedError(Exception):
    """A file begins as it should, but is cut short or corrupt."""

    def __init__(self) -> None:
        super().__init__("the archive's copy is cut short or corrupt")


def save_body(response: requests.Response, path: Path, *, gzipped: bool) -> None:
    """Write a streamed body, piece by piece. urllib3 raises if it is shorter than its stated length.

    Some servers label a ``gzipped`` file as a compressed transfer of its content. It is kept as it came.
    """
    decode = not gzipped and response.headers.get("Content-Encoding", "identity") != "identity"
    with path.open("wb") as file:
        file.writelines(response.raw.stream(_PIECE_BYTES, decode_content=decode))
    # A digest is of the bytes that were sent; a compressed transfer has a checksum of its own.
    for algorithm, stated in () if decode else _stated_digests(response):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, algorithm).digest()
        if stated not in (base64.b64encode(digest).decode().rstrip("="), digest.hex()):
            raise TransferError(f"its {algorithm} checksum differs from the server's")


def read_body(response: requests.Response, most_bytes: int) -> bytes:
    """Return a streamed body that is small enough to hold in memory."""
    body = bytearray()
    for piece in response.iter_content(_PIECE_BYTES):
        body += piece
        if len(body) > most_bytes:
            raise TransferError("the answer is far longer than expected")
    return bytes(body)


def has_marked_end(response: requests.Response) -> bool:
    """Say whether the end of a body can be told from a connection that broke."""
    return "Content-Length" in response.headers or response.raw.chunked


def _stated_digests(response: requests.Response) -> set[tuple[str, str]]:
    fields = [response.headers.get(name, "") for name in ("Content-Digest", "Repr-Digest", "Digest")]
    fields.append(f"md5={response.headers.get('Content-MD5', '')}")
    return {
        ("sha1" if name.lower() == "sha" else name.lower().replace("-", ""), value)
        for name, value in _DIGEST.findall(" ".join(fields))
    }


def verify(path: Path, suffix: str, *, is_fits: bool = True) -> None:
    """Check an ``.hdf5`` file, or a FITS file or any other, plain or packed as ``.gz`` or ``.bz2``."""
    try:
        if suffix == ".hdf5":
            if not h5py.is_hdf5(path):
                raise TransferError("the answer is not HDF5")
            h5py.File(path, locking=False).close()  # compares the length with the one that the file states
            return
        with path.open("rb") as stored:
            require_packing(stored.peek(), suffix)
            file = unpacked(stored, f"file{suffix}")
            start = file.read(_START_BYTES)
            if is_fits:
                require_fits(start)
                file.seek(0)
                list(hdu_sizes(file))
            elif _PAGE.match(start):
                raise TransferError("the answer is empty, or a web page")
            file.seek(0, io.SEEK_END)  # and so over a packed file's checksums
    except (TransferError, MemoryError):
        raise
    except Exception as error:  # each library has many errors for a damaged file
        raise DamagedError from error


def require_packing(start: bytes, suffix: str) -> None:
    """Refuse an answer that is not packed as its name says."""
    if not start.startswith(_MAGIC.get(suffix, b"")):
        raise TransferError(f"the answer is not a {suffix} file")


def require_fits(start: bytes) -> None:
    """Refuse unpacked content that is not FITS."""
    if not start.startswith(b"SIMPLE  ="):
        raise TransferError("the answer is not FITS")
