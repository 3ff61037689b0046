"""Whether a downloaded file is what its name says, and all of it."""

import bz2
import gzip
import zlib
from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path

import h5py
from astropy.io import fits

_BLOCK_BYTES, _CARD_BYTES = 2880, 80
_PACKED: dict[str, tuple[bytes, Callable[[Path], BufferedIOBase]]] = {
    ".gz": (b"\x1f\x8b", gzip.GzipFile),
    ".bz2": (b"BZh", bz2.BZ2File),
}


class WrongContentError(Exception):
    """The server sent something else, such as an error page."""


class DamagedError(Exception):
    """A file begins as it should, but is cut short or corrupt."""


def verify(path: Path, suffix: str) -> None:
    """Check an ``.hdf5`` file, a FITS file packed as ``.gz`` or ``.bz2``, or else a plain FITS file."""
    try:
        if suffix == ".hdf5":
            if not h5py.is_hdf5(path):
                raise WrongContentError("the answer is not HDF5")
            h5py.File(path, locking=False).close()  # compares the length with the one that the file states
            return
        magic, unpacked = _PACKED.get(suffix, (b"", lambda path: path.open("rb")))
        with path.open("rb") as file:
            if file.read(len(magic)) != magic:
                raise WrongContentError(f"the answer is not a {suffix} file")
        with unpacked(path) as file:
            _walk_fits(file)
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError, fits.VerifyError) as error:
        raise DamagedError("the archive's copy is cut short or corrupt") from error


def _walk_fits(file: BufferedIOBase) -> None:
    """Pass over every HDU, and so over a packed file's checksums."""
    block = file.read(_BLOCK_BYTES)
    if not block.startswith(b"SIMPLE  ="):
        raise WrongContentError("the answer is not FITS")
    while block.startswith((b"SIMPLE  =", b"XTENSION=")):
        if size := _read_sizes(block, file).data_size:
            file.seek(size - 1, 1)
            if not file.read(1):
                raise EOFError
            file.read(-size % _BLOCK_BYTES)
        block = file.read(_BLOCK_BYTES)
    file.seek(0, 2)


def _read_sizes(block: bytes, file: BufferedIOBase) -> fits.Header:
    """Read the header that starts with ``block``, keeping only the cards that give its data's size."""
    sizes = b""
    while len(block) == _BLOCK_BYTES:
        for card in (block[start : start + _CARD_BYTES] for start in range(0, _BLOCK_BYTES, _CARD_BYTES)):
            if card.startswith(b"END     "):
                return fits.Header.fromstring(sizes)
            if card.startswith((b"BITPIX", b"NAXIS", b"PCOUNT", b"GCOUNT")):
                sizes += card
        block = file.read(_BLOCK_BYTES)
    raise EOFError
