"""Opening a finished folder wherever it is, and unpacking it into a cache if it is an `archive`.

A copy is named by the checksum of its manifest, and not by an address or a date. The manifest starts the
file, so a few kilobytes show which copy is wanted, whatever the server says of its versions.
"""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

from llrcore.errors import AccessError, LlrError
from llrcore.io import archive, urls
from llrcore.io.manifest import Folder, copied, find_copy
from llrcore.io.streams import Ranges

_WITH_QUERY = re.compile(r"(?i)(https?://[^/?#]+/[^?#]*)([?#].*)", re.DOTALL)
_PIECE_BYTES = 2**23


class Address(NamedTuple):
    """Where something is. Only ``url`` may be shown or stored: a query may be a signature."""

    url: str
    query: str = ""

    @classmethod
    def of(cls, location: str) -> "Address":
        if found := _WITH_QUERY.fullmatch(location):
            urls.resolve(found[1])  # refuses a password
            return cls(found[1], found[2])
        return cls(urls.resolve(location))

    def __repr__(self) -> str:
        return self.url


def default_cache() -> str:
    return urls.resolve(f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/galaxy-llr/references")


def find_folder(address: Address, cache: str | None = None) -> Folder | None:
    """Open the folder at an address, or the copy in ``cache`` of the archive there. None if it is neither."""
    url, cache = address.url, cache or default_cache()
    if not urls.is_remote(url):
        if not os.path.isfile(url):
            return Folder.find(url)
        with urls.sorting_failures(url), open(url, "rb") as file:
            is_zip = file.read(len(archive.SIGNATURE)) == archive.SIGNATURE
            return _unpacked(file, url, cache) if is_zip else None
    if address.query or url.lower().endswith(".zip"):
        return _downloaded(address, cache)
    if not urls.is_web(url):
        return Folder.find(url) or _downloaded(address, cache)
    # The file is tried first: asked for a manifest under it, a web server may send a page or a refusal.
    with suppress(AccessError, urls.MissingFileError):
        if folder := _downloaded(address, cache):
            return folder
    return Folder.find(url)


def _downloaded(address: Address, cache: str) -> Folder | None:
    url = address.url
    with _reading(address) as read:
        start, listed = archive.read_manifest(read, url)
        if listed and (copy := find_copy(listed, cache)):
            return copy
        if not start.startswith(archive.SIGNATURE):
            return None
        # A file without a name, so that nothing is left of it if this process is killed.
        with urls.sorting_failures(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
            file.write(start)
            while piece := read(_PIECE_BYTES):
                archive.require_size(url, file.tell() + len(piece))
                file.write(piece)
            return _unpacked(file, url, cache)


@contextmanager
def _reading(address: Address) -> Iterator[Callable[[int], bytes]]:
    if urls.is_web(address.url):
        from llrcore.io import web  # slow to import, and no step needs it

        with web.reading(address.url, address.query) as (read, size):
            archive.require_size(address.url, size)
            yield read
    elif file := urls.stat(address.url):
        archive.require_size(address.url, file.size)
        with Ranges(file) as stream:
            yield stream.read
    else:
        yield lambda size: b""


def _unpacked(file: IO[bytes], url: str, cache: str) -> Folder | None:
    if not (folder := archive.opened(file, url)):
        return None
    try:
        return copied(folder, cache)
    except LlrError as error:
        if cache != default_cache():
            raise
        raise type(error)(f"{error} XDG_CACHE_HOME moves the cache of references.") from error
