"""The clients of S3, Google Cloud Storage, Azure and fsspec's other remote stores, and where they differ."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import fsspec
from fsspec.utils import glob_translate

from llrcore.errors import InputError
from llrcore.io.disk import split_pattern
from llrcore.io.failures import MissingFileError, http_status, sorting_failures

Info = dict[str, Any]

_S3, _GOOGLE, _AZURE = ("s3://", "s3a://"), ("gs://", "gcs://"), ("az://", "abfs://", "abfss://")
_UPLOAD_PART_BYTES = 8 << 20


@contextmanager
def client(url: str) -> Iterator[tuple[Any, str]]:
    """Give a location's file system and path. Any error in the block is taken for the storage's."""
    if url.startswith(_AZURE) and "#" in url:
        raise InputError(f"Cannot use {url}: Azure's client drops what follows a #. Rename it.")
    if url.startswith(_GOOGLE):
        logging.getLogger("gcsfs").setLevel(logging.CRITICAL)  # it logs a traceback of what it then raises
    with sorting_failures(url, Exception):
        try:
            # Other processes write to the same folders, so a cached listing would be stale.
            fs, path = fsspec.url_to_fs(url, use_listings_cache=False, **_options(url))
        except (ValueError, ImportError) as error:
            raise InputError(f"Cannot open {url}: {error}") from error
        yield fs, path


def read(url: str, start: int | None, end: int | None) -> bytes:
    # To read in parallel, s3fs would first ask for the size: a second request for every small file.
    options = {"max_concurrency": 1} if url.startswith(_S3) else {}
    with client(url) as (fs, path):
        try:
            return bytes(fs.cat_file(path, start=start, end=end, **options))
        except Exception as error:
            if http_status(error) == 416:  # the range starts past the end
                return b""
            raise


def upload(source: Path, url: str) -> None:
    """Store a local file without holding all of it in memory. Azure's client chooses its own parts."""
    options = {"chunksize": _UPLOAD_PART_BYTES} if url.startswith(_S3 + _GOOGLE) else {}
    with client(url) as (fs, path):
        fs.put_file(str(source), path, **options)


def info(url: str) -> Info:
    with client(url) as (fs, path):
        return dict(fs.info(path))


def matching(pattern: str) -> dict[str, Info]:
    """Return the files that match a pattern, by URL."""
    root, parts = split_pattern(pattern)
    found = {}
    with suppress(MissingFileError):
        found = _listed(root, parts) if parts else {root: info(root)}
    return {url: one for url, one in found.items() if one["type"] == "file" and not url.endswith("/")}


def folders(url: str) -> list[str]:
    """Return the names of the folders in a folder."""
    listed = []
    with suppress(MissingFileError), client(url) as (fs, path):
        listed = [one for one in fs.ls(path, detail=True) if one["name"].rstrip("/") != path]
    return [one["name"].rstrip("/").rpartition("/")[2] for one in listed if one["type"] == "directory"]


def _listed(root: str, parts: list[str]) -> dict[str, Info]:
    """List a bucket without walking: fsspec's walk takes a folder whose listing failed for an empty one."""
    rest, stem = "/".join(parts), re.split(r"[*?[]", parts[0])[0]
    with client(root) as (fs, path):
        deep = "/" in rest or "**" in rest
        if not root.startswith(_S3 + _GOOGLE + _AZURE):
            listed = fs.glob(f"{path}/{rest}", detail=True).values()
        elif deep or stem:
            found = fs.find(path, prefix=stem, maxdepth=None if deep else 1, detail=True)
            listed = found.values() if isinstance(found, dict) else []  # adlfs, if the root is a file
        else:
            listed = fs.ls(path, detail=True)
        matches = re.compile(glob_translate(rest)).match
        inside = {one["name"][len(path) + 1 :]: one for one in listed if one["name"].startswith(f"{path}/")}
    return {f"{root}/{name}": one for name, one in inside.items() if name and matches(name)}


def _options(url: str) -> dict[str, Any]:
    """Many services that speak S3 refuse the checksums that AWS's client adds, or store them as content."""
    custom = url.startswith(_S3) and any(map(os.getenv, ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3")))
    keys = ("request_checksum_calculation", "response_checksum_validation")
    chosen = {key: os.getenv(f"AWS_{key.upper()}", "when_required").lower() for key in keys if custom}
    return {"config_kwargs": chosen} if chosen else {}
