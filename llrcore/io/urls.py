"""Reading and writing whole files at a local path or an fsspec URL such as ``s3://bucket/key``."""

import glob
import os
import re
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from stat import S_ISREG

from llrcore.errors import InputError
from llrcore.io import buckets, disk
from llrcore.io.failures import MissingFileError as MissingFileError
from llrcore.io.failures import sorting_failures as sorting_failures
from llrcore.io.versions import DiskVersion, Signature, require_expected

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+]+://")
_SECRET = re.compile(rf"{_SCHEME.pattern}([^/]*:.*@|.*\?[^/]*=)|(?i:https?|s?ftp)://[^/]*@", re.DOTALL)
_Facts = os.stat_result | buckets.Info


@dataclass(frozen=True)
class File:
    """A stored file. ``version`` changes when it does: its ETag in a bucket, and on disk a `DiskVersion`.

    `manifest.digest` turns ``vars(file)`` into a key.
    """

    url: str
    size: int
    version: str | DiskVersion


def resolve(location: str, base: str = ".") -> str:
    """Return a location as a URL or an absolute path. A relative path starts from the folder ``base``."""
    if any(_SECRET.match(link) for link in location.split("::")) or _SECRET.match(location):
        raise InputError("A URL holds a password or key. Pass credentials in the environment instead.")
    location = os.path.expanduser(location.removeprefix("file://"))
    if _SCHEME.match(location):
        return location.rstrip("/")
    if not os.path.isabs(location) and (scheme := _SCHEME.match(base)):
        return scheme[0] + os.path.normpath(f"{base[scheme.end() :]}/{location}")
    return os.path.abspath(os.path.join(base, location))


def resolve_pattern(pattern: str, base: str) -> str:
    """Resolve a glob pattern, where a ``[`` or ``*`` in the name of ``base`` stands for itself."""
    return resolve(pattern, glob.escape(base))


def parent(url: str) -> str:
    """Return the folder that holds a location."""
    return url.rpartition("/")[0]


def name(url: str) -> str:
    """Return the last part of a location."""
    return url.rpartition("/")[2]


def is_remote(url: str) -> bool:
    return bool(_SCHEME.match(url))


def is_web(url: str) -> bool:
    return url.lower().startswith(("http://", "https://"))


def target(url: str) -> str:
    """Return a location with its links followed."""
    return url if is_remote(url) else os.path.realpath(url)


def distinct(locations: Iterable[str]) -> set[str]:
    """Keep one of the locations that lead to the same place: the one through the fewest links."""

    def links(url: str) -> int:
        return 0 if is_remote(url) else sum(map(os.path.islink, (Path(url), *Path(url).parents)))

    ways = defaultdict(list)
    for url in sorted(locations):
        ways[target(url)].append(url)
    return {min(found, key=links) if found[1:] else found[0] for found in ways.values()}


def read(url: str, *, start: int | None = None, end: int | None = None) -> bytes:
    """Return a file's content, or as much of a range of it as there is."""
    if is_remote(url):
        return buckets.read(url, start, end)
    with sorting_failures(url), open(url, "rb") as file:
        require_expected(url, facts := os.fstat(file.fileno()))
        first, last, _ = slice(start, end).indices(facts.st_size)
        file.seek(first)
        return file.read(max(last - first, 0))


def write(url: str, data: bytes) -> None:
    """Store a file so that readers see all of it or none."""
    if is_remote(url):
        with buckets.client(url) as (fs, path):
            fs.pipe_file(path, data)
    else:
        with staged(url) as partial:
            partial.write_bytes(data)


@contextmanager
def staged(url: str) -> Iterator[Path]:
    """Give a local path to write a file at. The file reaches ``url``, whole, unless the block raises."""
    folder = Path(tempfile.gettempdir()) if is_remote(url) else Path(url).parent
    partial = folder / f".{uuid.uuid4().hex}.partial"
    with sorting_failures(url):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            if is_remote(url):
                buckets.upload(partial, url)
            else:
                partial.replace(url)
        finally:
            partial.unlink(missing_ok=True)


def remove(url: str) -> None:
    """Delete a file if it is there."""
    with suppress(MissingFileError), sorting_failures(url):
        if is_remote(url):
            with buckets.client(url) as (fs, path):
                fs.rm_file(path)
        else:
            os.remove(url)


def stat(url: str) -> File | None:
    """Describe a file, or return None if there is none."""
    try:
        facts = _facts(url)
    except MissingFileError:
        return None
    is_file = facts["type"] == "file" if isinstance(facts, dict) else S_ISREG(facts.st_mode)
    return _file(url, facts) if is_file else None


def modified(url: str) -> datetime:
    """Return when a file was written, in UTC."""
    return _modified(_facts(url))


def find(pattern: str, *, hidden: bool = False) -> list[File]:
    """Return the files that match a glob pattern, in order, through linked folders too.

    As in a shell, ``hidden`` files are left out. A folder that cannot be listed is an error.
    """
    return [_file(*found) for found in _matching(pattern, hidden)]


def find_dated(pattern: str) -> dict[File, datetime]:
    """Return what `find` does, and when each file was written."""
    return {_file(url, facts): _modified(facts) for url, facts in _matching(pattern, hidden=False)}


def folders(url: str) -> list[str]:
    """Return the names of the folders in a folder, in order. Hidden ones are left out."""
    names = (buckets if is_remote(url) else disk).folders(url)
    return sorted(one for one in names if not one.startswith("."))


def _matching(pattern: str, hidden: bool) -> list[tuple[str, _Facts]]:
    found = buckets.matching(pattern) if is_remote(pattern) else disk.matching(pattern)
    return [(url, found[url]) for url in sorted(found) if hidden or not name(url).startswith(".")]


def _facts(url: str) -> _Facts:
    with sorting_failures(url):
        return buckets.info(url) if is_remote(url) else os.stat(url)


def _file(url: str, facts: _Facts) -> File:
    if not isinstance(facts, dict):
        return File(url, facts.st_size, DiskVersion(url, Signature.of(facts)))
    stamps = (facts.get(key) for key in ("ETag", "etag", "mtime", "created"))
    return File(url, facts["size"], str(next(filter(None, stamps), "")))


def _modified(facts: _Facts) -> datetime:
    if isinstance(facts, dict):  # under the name that S3, Azure or Google gives it
        when = next(facts[key] for key in ("LastModified", "last_modified", "mtime") if key in facts)
    else:
        when = facts.st_mtime
    return when.astimezone(UTC) if isinstance(when, datetime) else datetime.fromtimestamp(when, UTC)
