"""Opening files so that only the rows asked for are read, and putting a snapshot's chunks in order."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import h5py

from llrcore.errors import InputError, LlrError
from llrcore.io import urls
from llrcore.io.streams import Ranges
from llrcore.io.tables.stored import check_size

HDF5_SUFFIX = re.compile(r"\.(hdf5|hdf|h5)$", re.IGNORECASE)
_READ_AHEAD_BYTES = 2**15


class DamagedHdf5Error(InputError):
    """A file was read, but is not what it should be. ``problem`` follows its name in a sentence."""

    def __init__(self, url: str, problem: str) -> None:
        super().__init__(url, problem)
        self.url, self.problem = url, problem

    def __str__(self) -> str:
        return f"{self.url} {self.problem}."


@contextmanager
def open_in_part(url: str) -> Iterator[h5py.File]:
    """Open a file of any size. A failure of its storage is raised as that, and never as damage."""
    if (file := urls.stat(url)) is None:
        raise urls.MissingFileError(f"{url} does not exist, or is not a file.")
    try:
        with Ranges(file, read_ahead_bytes=_READ_AHEAD_BYTES) as stream, h5py.File(stream, "r") as opened:
            yield opened
    except (LlrError, MemoryError):
        raise
    except Exception as error:
        raise DamagedHdf5Error(url, f"is cut short, damaged or not HDF5 ({str(error)[:200]})") from error


def member(file: h5py.File, path: str, url: str) -> Any:
    """Return a group or a dataset that the file itself holds, or None if there is none."""
    found = file
    for name in path.split("/"):
        if (link := found.get(name, getlink=True)) is None:
            return None
        found = found[name] if type(link) is h5py.HardLink else None
        if found is None or (isinstance(found, h5py.Dataset) and (found.is_virtual or found.external)):
            raise InputError(f"{url}: {path} refers to another file. Name the files that hold the data.")
    if isinstance(found, h5py.Dataset) and found.chunks:  # a chunk is unpacked whole
        check_size(url, size=math.prod(found.chunks) * found.id.get_type().get_size())
    return found


def chunk_number(url: str) -> int:
    """Return the K of ``name.K.hdf5``, or −1."""
    return int(found[1]) if (found := re.search(r"\.(\d+)\.hdf5$", url)) else -1


def in_order(files: Sequence[urls.File], pattern: str) -> list[urls.File]:
    """Sort chunks by number. Rows are counted through them, so a gap would shift all that follow."""
    numbers = {chunk_number(file.url) for file in files} - {-1}
    if absent := sorted(set(range(len(numbers))) - numbers):
        raise InputError(f"{pattern} matches no chunk {absent[0]}: a file is missing.")
    return sorted(files, key=lambda file: chunk_number(file.url))
