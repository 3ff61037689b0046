"""Whether a downloaded file is what its name says, and all of it."""

import io
from pathlib import Path

import h5py

from llrcore.io.fits.files import hdu_sizes
from llrcore.io.streams import unpacked

_MAGIC = {".gz": b"\x1f\x8b", ".bz2": b"BZh"}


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
        with path.open("rb") as stored:
            if not stored.peek().startswith(_MAGIC.get(suffix, b"")):
                raise WrongContentError(f"the answer is not a {suffix} file")
            file = unpacked(stored, f"file{suffix}")
            if file.read(9) != b"SIMPLE  =":
                raise WrongContentError("the answer is not FITS")
            file.seek(0)
            list(hdu_sizes(file))
            file.seek(0, io.SEEK_END)  # and so over a packed file's checksums
    except (WrongContentError, MemoryError):
        raise
    except Exception as error:  # each library has many errors for a damaged file
        raise DamagedError("the archive's copy is cut short or corrupt") from error
