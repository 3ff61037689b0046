"""The releases under a prefix, and whether each has been uploaded whole."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import fsspec

from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.manifest import digest
from llrjobs.telemetry.logs import log

MARKER = "READY"


@dataclass(frozen=True)
class Release:
    """A folder directly under the prefix.

    ``content`` hashes its files. ``marked`` is the time of its marker, and ``incomplete`` says why it must
    wait, if it must.
    """

    name: str
    url: str
    content: str
    marked: float | None
    incomplete: str

    @property
    def study_url(self) -> str:
        return f"{self.url}/study.yaml"


def list_releases(prefix: str) -> list[Release]:
    """Return every folder's state, in order of name, from one listing. Hidden files do not count."""
    try:
        with urls.sorting_failures(prefix):
            fs, root = fsspec.url_to_fs(prefix, use_listings_cache=False)
            listing = fs.find(root, detail=True)
    except (ValueError, ImportError) as error:
        raise InputError(f"Cannot list {prefix}: {error}") from error

    folders: dict[str, dict[str, Any]] = defaultdict(dict)
    for path, info in listing.items():
        name, *inside = parts = path.removeprefix(f"{root}/").split("/")
        if inside and inside[-1] and not any(part.startswith(".") for part in parts):
            folders[name]["/".join(inside)] = info
    if not folders:
        log.warning("There is no release under %s.", prefix)
    return [_release(name, f"{prefix}/{name}", files) for name, files in sorted(folders.items())]


def _release(name: str, url: str, files: dict[str, Any]) -> Release:
    marked = _modified(files.pop(MARKER)) if MARKER in files else None
    if marked is None:
        incomplete = f"It has no file named {MARKER}. Write one when the upload is complete."
    elif any(_modified(info) > marked for info in files.values()):
        incomplete = f"It has files newer than {MARKER}. Write {MARKER} again when the upload is complete."
    else:
        incomplete = ""
    versions = {path: (info["size"], info.get("ETag"), _modified(info)) for path, info in files.items()}
    return Release(name, url, digest(versions), marked, incomplete)


def _modified(info: dict[str, Any]) -> float:
    """Return when a file was written, under the name that S3, Azure, or a disk and Google give it."""
    time = next(info[key] for key in ("LastModified", "last_modified", "mtime") if key in info)
    return time.timestamp() if isinstance(time, datetime) else float(time)
