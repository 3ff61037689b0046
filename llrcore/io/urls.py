"""Reading and writing whole files at a local path or an fsspec URL such as ``s3://bucket/key``."""

import errno
import glob
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from http.client import HTTPException
from pathlib import Path
from typing import Any

import aiohttp
import fsspec
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, ParamValidationError
from botocore.parsers import ResponseParserError
from fsspec.utils import glob_translate

from llrcore.errors import InputError, TemporaryError

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+]+://")
_SECRET = re.compile(rf"{_SCHEME.pattern}([^/]*:.*@|.*\?[^/]*=)|(?i:https?|s?ftp)://[^/]*@", re.DOTALL)
_STORAGE_ERRORS = (
    OSError,
    BotoCoreError,
    ClientError,
    ResponseParserError,
    HTTPException,
    aiohttp.ClientError,
)
_LASTING = (PermissionError, IsADirectoryError, NotADirectoryError, FileExistsError, ParamValidationError)
_UPLOAD_PART_BYTES = 8 << 20


class MissingFileError(InputError):
    """Nothing is stored at a location."""


@dataclass(frozen=True, order=True)
class File:
    """A stored file. ``version`` changes when it does: its ETag in a bucket, its time of change on disk."""

    url: str
    size: int
    version: str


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


def read(url: str, *, start: int | None = None, end: int | None = None) -> bytes:
    """Return a file's content, or as much of a range of it as there is."""
    with _open(url) as (fs, path):
        # To read in parallel, s3fs would first ask for the size: a second request for every small file.
        options = {"max_concurrency": 1} if url.startswith("s3://") else {}
        try:
            data: bytes = fs.cat_file(path, start=start, end=end, **options)
        except OSError as error:
            if isinstance(cause := error.__cause__, ClientError) and _is_past_end(cause):
                return b""
            raise
        return data


def write(url: str, data: bytes) -> None:
    """Store a file so that readers see all of it or none."""
    if _SCHEME.match(url):
        with _open(url) as (fs, path):
            fs.pipe_file(path, data)
    else:
        with staged(url) as partial:
            partial.write_bytes(data)


@contextmanager
def staged(url: str) -> Iterator[Path]:
    """Give a local path to write a file at. The file reaches ``url``, whole, unless the block raises."""
    with _open(url) as (fs, path):
        remote = _SCHEME.match(url)
        partial = Path(tempfile.gettempdir() if remote else Path(path).parent, f".{uuid.uuid4().hex}.partial")
        partial.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            if remote:
                fs.put_file(str(partial), path, chunksize=_UPLOAD_PART_BYTES)
            else:
                partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def remove(url: str) -> None:
    """Delete a file if it is there."""
    with _open(url) as (fs, path), suppress(FileNotFoundError):
        fs.rm_file(path)


def stat(url: str) -> File | None:
    """Describe a file, or return None if there is none."""
    with _open(url) as (fs, path):
        try:
            info = fs.info(path)
        except FileNotFoundError:
            return None
    return _file(url, info) if info["type"] == "file" else None


def modified(url: str) -> datetime:
    """Return when a file was written, in UTC."""
    with _open(url) as (fs, path):
        when: datetime = fs.modified(path)
    return when.astimezone(UTC)


def find(pattern: str) -> list[File]:
    """Return the files that match a glob pattern, in order. Hidden files are left out, as a shell would."""
    prefix = scheme[0] if (scheme := _SCHEME.match(pattern)) else ""
    with _open(pattern) as (fs, path):
        found = _glob_s3(fs, path) if prefix == "s3://" else fs.glob(path, detail=True)
        # A listing gives the size of a link, not of its target.
        links = [path for path, info in found.items() if info.get("islink") and fs.exists(path)]
        found = found | {path: fs.info(path) for path in links}
    return sorted(
        _file(prefix + path, info)
        for path, info in found.items()
        if info["type"] != "directory" and not name(path).startswith(".")
    )


def _glob_s3(fs: Any, pattern: str) -> dict[str, Any]:
    """List without walking: fsspec's walk takes a folder whose listing failed for an empty one."""
    root, _, stem = re.split(r"[*?[]", pattern)[0].rpartition("/")
    rest = pattern[len(root) + 1 :]
    if not root or not glob.has_magic(pattern):
        listed = fs.glob(pattern, detail=True).values()
    elif "/" in rest or "**" in rest:
        listed = fs.find(root, prefix=stem, detail=True).values()
    elif stem:
        listed = fs.find(root, prefix=stem, maxdepth=1, detail=True).values()
    else:
        listed = []
        with suppress(FileNotFoundError):
            listed = fs.ls(root, detail=True)
    matches = re.compile(glob_translate(pattern)).match
    return {info["name"]: info for info in listed if matches(info["name"])}


def _is_past_end(error: ClientError) -> bool:
    return error.response["Error"].get("Code") in ("InvalidRange", "416")


def _file(url: str, info: dict[str, Any]) -> File:
    stamps = (info.get(key) for key in ("ETag", "etag", "mtime", "created"))
    return File(url, info["size"], str(next(filter(None, stamps), "")))


@contextmanager
def _open(url: str) -> Iterator[tuple[Any, str]]:
    """Give a location's file system and path."""
    try:
        # Other processes write to the same folders, so a cached listing would be stale.
        fs, path = fsspec.url_to_fs(url, use_listings_cache=False)
    except (ValueError, ImportError) as error:
        raise InputError(f"Cannot open {url}: {error}") from error
    with sorting_failures(url):
        yield fs, path


@contextmanager
def sorting_failures(url: str) -> Iterator[None]:
    """Turn a failure of the storage at a location into an error that says whether a retry can help."""
    try:
        yield
    except FileNotFoundError as error:
        raise MissingFileError(f"{url} does not exist.") from error
    except NoCredentialsError as error:
        raise InputError(
            f"No credentials for {url}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        ) from error
    except _STORAGE_ERRORS as error:
        if isinstance(error, _LASTING) or getattr(error, "errno", None) in (errno.EROFS, errno.ENAMETOOLONG):
            raise InputError(f"Cannot use {url}: {error}") from error
        raise TemporaryError(f"Storage failed at {url}: {str(error) or type(error).__name__}") from error
