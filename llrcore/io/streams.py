"""Stored files as streams, so that only the parts that are needed are read."""

import io
from types import SimpleNamespace
from typing import BinaryIO

from fsspec.compression import compr
from fsspec.spec import AbstractBufferedFile
from fsspec.utils import infer_compression

from llrcore.io import urls

BLOCK_BYTES = 2**24


def stored_stream(url: str) -> BinaryIO:
    """Open a file as it is stored. One that fits in a block costs a single request, and is held in memory."""
    first = urls.read(url, start=0, end=BLOCK_BYTES)
    if len(first) < BLOCK_BYTES or (file := urls.stat(url)) is None:
        return io.BytesIO(first)

    # Through `urls.read`, no handle stays open, and no library can take a failure of storage for damage.
    def cat_file(path: str, start: int, end: int) -> bytes:
        return first[start:end] if end <= len(first) else urls.read(path, start=start, end=end)

    ranges = AbstractBufferedFile(SimpleNamespace(cat_file=cat_file), url, size=file.size, block_size=2**18)
    return io.BufferedReader(ranges)


def unpacked(stored: BinaryIO, url: str) -> BinaryIO:
    """Return a stream that undoes the compression that a file's name ends in, if any."""
    stream: BinaryIO = compr[infer_compression(url)](stored, mode="rb")
    return stream
