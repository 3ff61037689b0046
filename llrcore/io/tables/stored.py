"""What the readers of all formats share: a table as its file stores it, and the limits on its size."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from llrcore.errors import InputError, LlrError
from llrcore.io import urls
from llrcore.io.limits import ANY_PACKING_BYTES, MOST_BYTES, MOST_COLUMNS, MOST_PACKING, MOST_ROWS
from llrcore.io.streams import BLOCK_BYTES, stored_stream, unpacked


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
        with warnings.catch_warnings(action="ignore"), stored_stream(url) as stored:
            stream = unpacked(stored, url)
            yield stream if stream is stored else _inflated(stream, stored, file)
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


def _inflated(stream: BinaryIO, stored: BinaryIO, file: urls.File) -> BinaryIO:
    # A first pass keeps nothing, so that a small file cannot fill the memory before it is refused.
    size = 0
    while block := stream.read(BLOCK_BYTES):
        check_size(file.url, size=(size := size + len(block)))
        if size > ANY_PACKING_BYTES and size > MOST_PACKING * stored.tell():
            raise InputError(
                f"{file.url} unpacks to more than {MOST_PACKING} times its size, as no catalogue does. "
                "If it is one, decompress it."
            )
        if size > ANY_PACKING_BYTES:
            # Rows pack alike all through a table, so the start shows the size of the whole to within half.
            check_size(file.url, size=size * file.size // stored.tell() // 2)
    stream.seek(0)
    return io.BytesIO(stream.read(size))
