"""Stored files as streams, so that only the parts that are needed are read."""

import io
from types import SimpleNamespace
from typing import BinaryIO

from fsspec.compression import compr
from fsspec.spec import AbstractBufferedFile
from fsspec.utils import infer_compression

from llrcore.errors import LlrError
from llrcore.io import urls

BLOCK_BYTES = 2**24


class Ranges(io.BufferedReader):
    """A file that is read in parts through `urls.read`, so that no handle stays open.

    Libraries catch errors and carry on, so a failure is raised again by each later read and by ``with``.
    """

    def __init__(self, file: urls.File, first: bytes = b"", read_ahead_bytes: int = 2**18) -> None:
        failures = self._failures = list[LlrError]()

        def cat_file(path: str, start: int, end: int) -> bytes:
            if failures:
                raise failures[0]
            try:
                return first[start:end] if end <= len(first) else urls.read(path, start=start, end=end)
            except LlrError as error:
                failures.append(error)
                raise

        ranges = SimpleNamespace(cat_file=cat_file)
        super().__init__(AbstractBufferedFile(ranges, file.url, size=file.size, block_size=read_ahead_bytes))

    def __exit__(self, *_: object) -> None:
        self.close()
        if self._failures:
            raise self._failures[0]


def stored_stream(url: str) -> BinaryIO:
    """Open a file as it is stored. One that fits in a block costs a single request, and is held in memory."""
    first = urls.read(url, start=0, end=BLOCK_BYTES)
    if len(first) < BLOCK_BYTES:
        return io.BytesIO(first)
    if (file := urls.stat(url)) is None:
        raise urls.MissingFileError(f"{url} was removed while it was being read.")
    return Ranges(file, first)


def unpacked(stored: BinaryIO, url: str) -> BinaryIO:
    """Return a stream that undoes the compression that a file's name ends in, if any."""
    stream: BinaryIO = compr[infer_compression(url)](stored, mode="rb")
    return stream
