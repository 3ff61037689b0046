"""A finished folder as one ZIP file, with its manifest first.

Anyone may have made the file, so its size and names are checked before any of it is unpacked.
"""

import hashlib
import io
import os
import re
import stat
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa

from llrcore.errors import DamagedFileError, InputError
from llrcore.io import limits, urls
from llrcore.io.manifest import MANIFEST, Folder, FolderWriter
from llrcore.io.parquet_size import decoded_bytes
from llrcore.io.streams import BLOCK_BYTES, Ranges

SIGNATURE = b"PK\x03\x04"

_FIRST_HEADER = struct.Struct(f"<4s4xH8xI4xHH{len(MANIFEST)}s")
"""ZIP's local header: the signature, compression, size, lengths of the name and extra field, and the name."""
_NAME = re.compile(r"([a-z0-9_-]{1,64}/){0,3}([a-z0-9_-]{1,64}\.[a-z]{1,16})?")
"""In lower case, and with a dot only in a file's name, so that no two names collide on any disk."""
_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""Python unpacks other kinds of compression whole, whatever size they claim."""
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, pa.ArrowException),
    *(EOFError, KeyError, OSError, OverflowError, RuntimeError, ValueError),
)


class Archive(Folder):
    """The folder in a ZIP file. Open it with `opened`."""

    def __init__(self, zipped: zipfile.ZipFile, url: str) -> None:
        self._zipped = zipped
        super().__init__(url, text=self._stored(MANIFEST))

    def _stored(self, name: str) -> bytes:
        with self._zipped.open(member := self._zipped.getinfo(name)) as file:
            return file.read(member.file_size)


class ArchiveWriter(FolderWriter):
    """Writes the file in `finish`. The same content always gives the same bytes, whose hash is ``sha256``."""

    def __init__(self, url: str, key: str, *, version: int, replace: bool) -> None:
        if not url.lower().endswith(".zip") or urls.is_web(url):
            raise InputError(f"Cannot write {url}. Give a name that ends in .zip, on disk or in a bucket.")
        super().__init__(url, key, version=version)
        self._replace, self.sha256 = replace, ""
        self._contents: dict[str, Callable[[], bytes]] = {}

    def finish(self) -> None:
        self._files = dict(sorted(self._files.items()))
        with urls.staged(self.url) as partial, partial.open("w+b") as file:
            with zipfile.ZipFile(file, "w") as zipped:
                zipped.writestr(_member(MANIFEST), self._encode_manifest())
                for name in self._files:
                    zipped.writestr(_member(name), self._contents[name]())
            opened(file, self.url)  # or it would be refused only when it has been published
            file.seek(0)
            self.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            if not self._replace and (there := urls.stat(self.url)) and _sha256(there) != self.sha256:
                raise InputError(f"{self.url} exists, and differs. Pass --replace, or choose another name.")

    def _add(self, name: str, entry: dict[str, Any], content: Callable[[], bytes]) -> None:
        self._files[name], self._contents[name] = entry, content


def opened(file: IO[bytes], url: str) -> Archive | None:
    """Check all of a ZIP file, and return its folder, or None if it has no manifest.

    Raises
    ------
    InputError
        If it is damaged, is beyond a limit, or holds anything but the plain files that its manifest lists.
    """
    require_size(url, size := file.seek(0, os.SEEK_END))
    room = min(max(limits.MOST_ARCHIVE_PACKING * size, limits.ANY_PACKING_BYTES), limits.MOST_ARCHIVE_BYTES)
    with _refusing_damage(url):
        zipped = zipfile.ZipFile(bounded := _Bounded(file, url))
        bounded.most_bytes = limits.MOST_BYTES
        if MANIFEST not in zipped.namelist():
            return None
        sizes = _checked_sizes(zipped.infolist(), url)
        _require_room(url, sum(sizes.values()), room)
        if sum(member.compress_size for member in zipped.infolist()) > size:
            raise DamagedFileError(url, "its members overlap")
        archive = Archive(zipped, url)
        listed = {name: entry["size"] for name, entry in archive.files.items()} | {MANIFEST: sizes[MANIFEST]}
        if odd := sorted(sizes.items() ^ listed.items()):
            raise DamagedFileError(url, f"its manifest and its content disagree about {odd[0][0]!r:.80}")
        decoded = 0
        for name in archive.files:
            data = archive.read(name)
            decoded += decoded_bytes(data, room) if name.endswith(".parquet") else len(data)
            _require_room(url, decoded, room)
    return archive


def read_manifest(read: Callable[[int], bytes], url: str) -> tuple[bytes, Folder | None]:
    """Read the start of a file. Return those bytes and, if they are a manifest, the folder that it lists."""
    start = read(_FIRST_HEADER.size)
    signature, compression, size, *name = _FIRST_HEADER.unpack(start.ljust(_FIRST_HEADER.size))
    expected = (SIGNATURE, zipfile.ZIP_STORED, [len(MANIFEST), 0, MANIFEST.encode()])
    if (signature, compression, name) != expected or not 0 < size <= limits.MOST_LISTING_BYTES:
        return start, None
    text = read(size)
    with _refusing_damage(url, caught=()):
        return start + text, Folder(url, text=text)


def require_size(url: str, size: int) -> None:
    if size > limits.MOST_ARCHIVE_BYTES:
        raise InputError(f"{url} is over {limits.MOST_ARCHIVE_BYTES >> 30} GiB, the limit for a packed file.")


@contextmanager
def _refusing_damage(url: str, caught: tuple[type[Exception], ...] = _UNREADABLE) -> Iterator[None]:
    """Give the remedy for a damaged archive, which no step can rebuild."""
    remedy = "Download it again, or make it again with `llr pack`."
    try:
        yield
    except DamagedFileError as error:
        raise InputError(f"{error.finding} {remedy}") from error
    except caught as error:
        raise InputError(f"{url} is damaged or cut short ({str(error)!r:.100}). {remedy}") from error


class _Bounded(io.RawIOBase):
    """Refuses a long read. zipfile reads the whole list of members at once, before they can be counted."""

    def __init__(self, file: IO[bytes], url: str) -> None:
        self._file, self._url, self.most_bytes = file, url, limits.MOST_LISTING_BYTES

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        return self._file.seek(offset, whence)

    def read(self, size: int = -1, /) -> bytes:
        if size > self.most_bytes:
            raise _too_many(self._url)
        return self._file.read(size)


def _checked_sizes(members: list[zipfile.ZipInfo], url: str) -> dict[str, int]:
    """Return the size of each file by name."""
    if len(members) > limits.MOST_MEMBERS:
        raise _too_many(url)
    sizes: dict[str, int] = {}
    for member in members:
        name = member.orig_filename
        most = limits.MOST_LISTING_BYTES if name == MANIFEST else limits.MOST_BYTES
        faults = {
            "could lie outside its folder, or is no name in a reference": not (
                name and _NAME.fullmatch(name)
            ),
            "is a link or a device": stat.S_IFMT(member.external_attr >> 16)
            not in (0, stat.S_IFREG, stat.S_IFDIR),
            "is there twice": name in sizes,
            "is encrypted, or compressed in an unusual way": member.flag_bits & 1
            or member.compress_type not in _BOUNDED,
            f"unpacks to over {most >> 20:,} MiB": member.file_size > most,
        }
        if fault := next((words for words, found in faults.items() if found), None):
            raise InputError(f"{url} is refused: {name!r:.80} {fault}. Make it again with `llr pack`.")
        if not member.is_dir():
            sizes[name] = member.file_size
    return sizes


def _require_room(url: str, size: int, room: int) -> None:
    if size > room:
        raise InputError(f"{url} is refused: it unpacks to over {room >> 20:,} MiB, the limit for its size.")


def _too_many(url: str) -> InputError:
    return InputError(f"{url} is refused: it lists more than {limits.MOST_MEMBERS:,} files.")


def _member(name: str) -> zipfile.ZipInfo:
    """Describe a file without its time, owner or compression, all of which differ between machines."""
    member = zipfile.ZipInfo(name)
    member.create_system, member.external_attr = 3, (stat.S_IFREG | 0o644) << 16
    return member


def _sha256(file: urls.File) -> str:
    with Ranges(file, read_ahead_bytes=BLOCK_BYTES) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
