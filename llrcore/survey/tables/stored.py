"""What the readers of all formats share: a table as its file stores it, and the limits on its size."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from fsspec.compression import compr
from fsspec.utils import infer_compression

from llrcore.errors import InputError, LlrError
from llrcore.store import urls

MOST_ROWS = 50_000_000
MOST_COLUMNS = 4096
MOST_BYTES = 2 * 2**30

_BLOCK_BYTES = 2**24


@dataclass(frozen=True)
class StoredTable:
    """Columns under the file's own labels: arrays, which may be masked or hold vectors, or Series.

    ``tables`` names all that the file holds. For text, ``lines`` has each row's line number.
    """

    format: str
    rows: int
    columns: list[tuple[str, Any]]
    units: dict[str, str] = field(default_factory=dict)
    tables: Sequence[str] = ()
    lines: Any = None
    delimiter: str | None = None


def column_name(label: object) -> str:
    """Return a column's name in lower case, with underscores for spaces and hyphens."""
    return re.sub(r"[\s\-]+", "_", str(label).strip().lower())


def check_size(url: str, *, rows: int = 0, columns: int = 0, size: int = 0) -> None:
    """Refuse a table past the limits, before it is read. A cell counts as at least 8 bytes."""
    for count, most, things in (
        (rows, MOST_ROWS, "rows"),
        (columns, MOST_COLUMNS, "columns"),
        (max(size, 8 * rows * columns), MOST_BYTES, "bytes once read"),
    ):
        if count > most:
            raise InputError(f"{url} has more than {most:,} {things}. Save the part that you need.")


def choose_table(url: str, names: Sequence[str], choice: int | str | None, *, first: int = 0) -> int:
    """Return the place of a table among ``names``, which are numbered from ``first``. By default, 0."""
    if not names:
        raise InputError(f"{url} holds no table.")
    if choice is None:
        return 0
    for place, name in enumerate(names):
        if str(choice).strip("/").lower() in (str(first + place), name.strip("/").lower()):
            return place
    raise InputError(f"{url} has no table {choice}. It has: {', '.join(names[:30])}.")


@contextmanager
def opened(url: str, kind: str) -> Iterator[BinaryIO]:
    """Open a file, which may be compressed, for a library to read the parts that it needs.

    Raises
    ------
    InputError
        For whatever the library raises inside the block, since each has many errors for a damaged file.
    """
    if (file := urls.stat(url)) is None:
        raise urls.MissingFileError(f"{url} does not exist, or is not a file.")
    if file.size == 0:
        raise InputError(f"{url} is empty, so it is not a table.")
    try:
        in_parts = file.size and file.size > _BLOCK_BYTES
        stream: BinaryIO = io.BufferedReader(_Ranges(file), 2**18) if in_parts else io.BytesIO(urls.read(url))
        with warnings.catch_warnings(action="ignore"), stream:
            compression = infer_compression(url)
            yield _inflated(compr[compression](stream, mode="rb"), url) if compression else stream
    except (LlrError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()).partition(". ")[0][:200]
        raise InputError(f"{url} is cut short, damaged or not {kind} ({cause}).") from error


def read_all(stream: BinaryIO, url: str) -> bytes:
    """Return the whole of a file that has no index, unless it is past the limit."""
    check_size(url, size=(size := stream.seek(0, io.SEEK_END)))
    stream.seek(0)
    return stream.read(size)


def _inflated(packed: BinaryIO, url: str) -> BinaryIO:
    # A first pass keeps nothing, so that a small file cannot fill the memory before it is refused.
    size = 0
    while block := packed.read(_BLOCK_BYTES):
        check_size(url, size=(size := size + len(block)))
    packed.seek(0)
    return io.BytesIO(packed.read(size))


class _Ranges(io.RawIOBase):
    """A stored file that is read a range at a time, so that a failure of storage stays a `TemporaryError`."""

    def __init__(self, file: urls.File) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._file.size)[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + min(len(buffer), _BLOCK_BYTES), self._file.size)
        data = urls.read(self._file.url, start=self._position, end=end) if end > self._position else b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
