"""Stored files as streams, so that one past the limits can be refused before it has been read."""

import io
from typing import Any, BinaryIO

from fsspec.compression import compr
from fsspec.utils import infer_compression

from llrcore.io import urls

BLOCK_BYTES = 2**24


def stored_stream(url: str) -> BinaryIO:
    """Open a file as it is stored. One that fits in a block costs a single request."""
    start = urls.read(url, start=0, end=BLOCK_BYTES)
    if len(start) < BLOCK_BYTES or (file := urls.stat(url)) is None:
        return io.BytesIO(start)
    return io.BufferedReader(_Ranges(file, start), 2**18)


def unpacked(stored: BinaryIO, url: str) -> BinaryIO:
    """Return a stream that undoes the compression that a file's name ends in, if any."""
    stream: BinaryIO = compr[infer_compression(url)](stored, mode="rb")
    return stream


class _Ranges(io.RawIOBase):
    """A stored file that is read a range at a time, so that a failure of storage stays a `TemporaryError`."""

    def __init__(self, file: urls.File, start: bytes) -> None:
        self._file, self._start, self._position = file, start, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, (0, self._position, self._file.size)[whence] + offset)
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + min(len(buffer), BLOCK_BYTES), self._file.size)
        data = self._start[self._position : end]
        if not data and end > self._position:
            data = urls.read(self._file.url, start=self._position, end=end)
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
