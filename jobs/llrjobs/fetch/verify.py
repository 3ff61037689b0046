"""Whether a downloaded file is what its name says, and all of it."""

import bz2
import gzip
import io
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import h5py

from llrcore.io.fits.layout import extents

_FITS_MAGIC = b"SIMPLE  ="
_PACKED: dict[str, tuple[bytes, Callable[[Path], Any]]] = {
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
    except (OSError, EOFError, zlib.error, ValueError, OverflowError) as error:
        raise DamagedError("the archive's copy is cut short or corrupt") from error


def _walk_fits(file: IO[bytes]) -> None:
    """Pass over every HDU, and so over a packed file's checksums."""
    if file.read(len(_FITS_MAGIC)) != _FITS_MAGIC:
        raise WrongContentError("the answer is not FITS")
    file.seek(0)
    for extent in extents(file):
        if extent.data_bytes:
            file.seek(extent.data_bytes - 1, io.SEEK_CUR)
            if not file.read(1):
                raise EOFError
    file.seek(0, io.SEEK_END)
