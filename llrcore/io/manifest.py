"""Folders that are written data first and manifest last, so that a partial one is never read as whole."""

import copy
import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa

from llrcore.errors import DamagedFileError, InputError
from llrcore.io import urls
from llrcore.io.frames import from_parquet, to_csv, to_parquet
from llrcore.io.versions import DiskVersion

FORMAT_VERSION = 2
MANIFEST = "manifest.json"

_CHECKSUM_LENGTH = 64
_Value = TypeVar("_Value")


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(*parts: Any) -> str:
    """Hash JSON-like values, tables and the versions of files into a key."""

    def text(value: pd.DataFrame | DiskVersion) -> str:
        return str(value) if isinstance(value, DiskVersion) else checksum(value.to_csv(index=False).encode())

    return checksum(json.dumps(parts, sort_keys=True, default=text).encode())[:20]


def read_stored(url: str, *, start: int | None = None, end: int | None = None) -> bytes:
    """Return a file that a manifest lists, or a range of it. The caller must check the content."""
    try:
        return urls.read(url, start=start, end=end)
    except urls.MissingFileError:
        raise DamagedFileError(url, "it is missing") from None


def write_sealed(url: str, data: bytes) -> None:
    """Store a file that no manifest lists, with its checksum at its end."""
    urls.write(url, data + checksum(data).encode())


def read_sealed(url: str) -> bytes:
    """Return what `write_sealed` stored."""
    sealed = urls.read(url)
    if checksum(data := sealed[:-_CHECKSUM_LENGTH]).encode() != sealed[-_CHECKSUM_LENGTH:]:
        raise DamagedFileError(url)
    return data


def write_note(url: str, value: Any) -> None:
    """Store a JSON-like value that a run can do without."""
    write_sealed(url, json.dumps(value).encode())


def read_note(url: str) -> Any:
    """Return what `write_note` stored, or None if it is missing or damaged."""
    try:
        return json.loads(read_sealed(url))
    except (urls.MissingFileError, DamagedFileError):
        return None


class Folder:
    """A finished folder. Every file is checked against its checksum as it is read.

    ``text`` is its manifest, if that has been read already. Its own ``checksum`` identifies all its content.
    """

    def __init__(self, url: str, manifest: str = MANIFEST, *, text: bytes | None = None) -> None:
        self.url = url
        location = f"{url}/{manifest}"
        try:
            content = json.loads(urls.read(location) if text is None else text)
            if (version := int(content["format_version"])) > FORMAT_VERSION:
                raise InputError(
                    f"{url} has format version {version}; this release reads {FORMAT_VERSION}. "
                    "Upgrade galaxy-llr."
                )
            self.version = version
            self.key: str = content["key"]
            self.files: dict[str, dict[str, Any]] = {
                name: {"size": int(entry["size"]), "sha256": str(entry["sha256"])}
                for name, entry in content["files"].items()
            }
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise DamagedFileError(location, "it is not a manifest of galaxy-llr") from error
        if any(part in ("", "..") for name in self.files for part in name.split("/")):
            raise DamagedFileError(location, "it lists a file outside its folder")
        self.checksum = digest(version, self.key, self.files)
        if content.get("checksum") != self.checksum:
            raise DamagedFileError(location)

    @classmethod
    def find(cls, url: str, manifest: str = MANIFEST) -> "Folder | None":
        """Open a folder if it has been finished."""
        try:
            return cls(url, manifest)
        except urls.MissingFileError:
            return None

    def inside(self, name: str) -> "Folder":
        """Return the part of this folder that lies under ``name/``."""
        part = copy.copy(self)
        part.url = f"{self.url}/{name}"
        part.files = {
            path.removeprefix(f"{name}/"): entry
            for path, entry in self.files.items()
            if path.startswith(f"{name}/")
        }
        return part

    def check_sizes(self) -> None:
        """Raise `DamagedFileError` unless every file is still there at its size."""
        for name, entry in self.files.items():
            file = urls.stat(url := f"{self.url}/{name}")
            if file is None or file.size != entry["size"]:
                raise DamagedFileError(url, "its size differs" if file else "it is missing")

    def check_contents(self) -> None:
        """Raise `DamagedFileError` unless every file still has its checksum."""
        for name in self.files:
            self.read(name)

    def read(self, name: str) -> bytes:
        """Return a file's content."""
        if name not in self.files:
            raise InputError(f"The manifest of {self.url} lists no {name}.")
        if checksum(data := self._stored(name)) != self.files[name]["sha256"]:
            raise DamagedFileError(f"{self.url}/{name}")
        return data

    def read_json(self, name: str) -> Any:
        """Return the value in ``name.json``."""
        return self._decoded(f"{name}.json", json.loads)

    def read_table(self, name: str) -> pd.DataFrame:
        """Return the table in ``name.parquet``."""
        return self._decoded(f"{name}.parquet", lambda data: from_parquet(data).to_pandas())

    def _stored(self, name: str) -> bytes:
        return read_stored(f"{self.url}/{name}")

    def _decoded(self, name: str, decode: Callable[[bytes], _Value]) -> _Value:
        try:
            return decode(self.read(name))
        except (ValueError, OSError, RecursionError, pa.ArrowException) as error:
            raise InputError(f"{self.url}/{name} cannot be decoded: {error}") from error


class FolderWriter:
    """Writes a folder that is the product's alone. It removes nothing, so two may write the same at once."""

    def __init__(
        self, url: str, key: str, manifest: str = MANIFEST, *, version: int = FORMAT_VERSION
    ) -> None:
        self.url, self._key, self._manifest, self._version = url, key, manifest, version
        self._files: dict[str, dict[str, Any]] = {}

    def write(self, name: str, data: bytes) -> None:
        """Store a file."""
        self._add(name, {"size": len(data), "sha256": checksum(data)}, lambda: data)

    def write_json(self, name: str, value: Any) -> None:
        """Store ``name.json``."""
        self.write(f"{name}.json", json.dumps(value, indent=1).encode())

    def write_table(self, name: str, table: pd.DataFrame, *, csv: bool = False) -> None:
        """Store ``name.parquet``, and ``name.csv`` for a table that users read."""
        self.write(f"{name}.parquet", to_parquet(table) if csv else table.to_parquet(index=False))
        if csv:
            self.write(f"{name}.csv", to_csv(table))

    def write_all(self, outputs: Iterable[tuple[str, bytes | pd.DataFrame]]) -> None:
        """Store named files that users read, and each table among them in both formats."""
        for name, content in outputs:
            if isinstance(content, bytes):
                self.write(name, content)
            else:
                self.write_table(name, content, csv=True)

    def copy(self, source: Folder, prefix: str = "", names: Iterable[str] = ()) -> None:
        """Store another folder's files, or some of them, with a prefix to their names."""
        for name in names or source.files:
            self._add(prefix + name, source.files[name], partial(source.read, name))

    def finish(self) -> None:
        """Write the manifest, which marks the folder as whole."""
        urls.write(f"{self.url}/{self._manifest}", self._encode_manifest())

    def _add(self, name: str, entry: dict[str, Any], content: Callable[[], bytes]) -> None:
        urls.write(f"{self.url}/{name}", content())
        self._files[name] = entry

    def _encode_manifest(self) -> bytes:
        manifest = {"format_version": self._version, "key": self._key, "files": self._files}
        return json.dumps(manifest | {"checksum": digest(*manifest.values())}, indent=1).encode()


def find_copy(source: Folder, root: str) -> Folder | None:
    """Open what `copied` has stored under ``root``, if every byte of it is still the source's."""
    with suppress(InputError):
        if (found := Folder(f"{root}/{source.checksum}")).checksum == source.checksum:
            found.check_contents()
            return found
    return None


def copied(source: Folder, root: str) -> Folder:
    """Return a copy of a folder under ``root``, which is made or repaired if need be.

    It is named by its content, so processes that make it at once write the same files.
    """
    if found := find_copy(source, root):
        return found
    writer = FolderWriter(f"{root}/{source.checksum}", source.key, version=source.version)
    writer.copy(source)
    writer.finish()
    return Folder(writer.url)
