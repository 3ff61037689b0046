"""Folders that are written data first and manifest last, so that a partial one is never read as whole."""

import copy
import hashlib
import json
from typing import Any

import pandas as pd

from llrcore.errors import InputError
from llrcore.store import urls
from llrcore.store.tables import from_parquet, to_csv, to_parquet

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


def digest(*parts: Any) -> str:
    """Hash JSON-like values and tables into a key."""

    def table(value: pd.DataFrame) -> str:
        return hashlib.sha256(value.to_csv(index=False).encode()).hexdigest()

    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=table).encode()).hexdigest()[:20]


class Folder:
    """A finished folder. Every file is checked against its checksum as it is read."""

    def __init__(self, url: str, manifest: str = MANIFEST) -> None:
        self.url = url
        location = f"{url}/{manifest}"
        try:
            content = json.loads(urls.read(location))
            version, self.key, self.files = content["format_version"], content["key"], content["files"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{location} is damaged, or was not written by galaxy-llr.") from error
        if version != FORMAT_VERSION:
            raise InputError(
                f"{url} has format version {version}; this release reads {FORMAT_VERSION}. "
                "Upgrade galaxy-llr."
            )
        if any(part in ("", "..") for name in self.files for part in name.split("/")):
            raise InputError(f"{location} lists a file outside its folder.")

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

    def is_whole(self) -> bool:
        """Say whether every file is still there at its size."""
        found = ((urls.stat(f"{self.url}/{name}"), entry["size"]) for name, entry in self.files.items())
        return all(file is not None and file.size == size for file, size in found)

    def read(self, name: str) -> bytes:
        """Return a file's content."""
        data = urls.read(f"{self.url}/{name}")
        if hashlib.sha256(data).hexdigest() != self.files[name]["sha256"]:
            raise InputError(f"{self.url}/{name} is damaged: its checksum differs. Delete it and run again.")
        return data

    def read_json(self, name: str) -> Any:
        """Return the value in ``name.json``."""
        return json.loads(self.read(f"{name}.json"))

    def read_table(self, name: str) -> pd.DataFrame:
        """Return the table in ``name.parquet``."""
        return from_parquet(self.read(f"{name}.parquet")).to_pandas()


class FolderWriter:
    """Writes a folder. The first write removes what an earlier manifest there lists, and nothing else."""

    def __init__(self, url: str, key: str, manifest: str = MANIFEST) -> None:
        self.url, self._key, self._manifest = url, key, manifest
        self._files: dict[str, dict[str, Any]] = {}

    def write(self, name: str, data: bytes) -> None:
        """Store a file."""
        if not self._files and (earlier := Folder.find(self.url, self._manifest)):
            for stale in earlier.files:
                urls.remove(f"{self.url}/{stale}")
            urls.remove(f"{self.url}/{self._manifest}")
        urls.write(f"{self.url}/{name}", data)
        self._files[name] = {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()}

    def write_json(self, name: str, value: Any) -> None:
        """Store ``name.json``."""
        self.write(f"{name}.json", json.dumps(value, indent=1).encode())

    def write_table(self, name: str, table: pd.DataFrame, *, csv: bool = False) -> None:
        """Store ``name.parquet``, and ``name.csv`` for a table that users read."""
        self.write(f"{name}.parquet", to_parquet(table))
        if csv:
            self.write(f"{name}.csv", to_csv(table))

    def finish(self) -> None:
        """Write the manifest, which marks the folder as whole."""
        manifest = {"format_version": FORMAT_VERSION, "key": self._key, "files": self._files}
        urls.write(f"{self.url}/{self._manifest}", json.dumps(manifest, indent=1).encode())
