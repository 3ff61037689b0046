"""The folders under ``--out`` that users see, and may keep files of their own in."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from llrcore.errors import DamagedFileError, InputError
from llrcore.io import lock, urls
from llrcore.io.manifest import MANIFEST, Folder, FolderWriter, checksum, digest, read_note, write_note

_log = logging.getLogger("llr")


class ForeignFileError(InputError):
    """A file that the product did not write stands where it has to write."""


class OutputWriter(FolderWriter):
    """Replaces a folder's content in `finish`, and destroys only what it knows by checksum to be its own.

    It knows that from the folder's manifest and from a journal under ``out/work``, which is written before
    any file, and so covers a write that was cut short and a damaged manifest. A file of its own that has
    changed, by damage or by a user's edit, is renamed. Any other file in its way stops it.
    """

    def __init__(self, url: str, key: str, manifest: str = MANIFEST, *, out: str) -> None:
        super().__init__(url, key, manifest)
        self._journal = f"{out}/work/outputs/{digest(url.removeprefix(out), manifest)}"
        self._contents: dict[str, Callable[[], bytes]] = {}

    def earlier_key(self) -> str | None:
        """Return the key of what the folder holds, whole or not, or None if nothing of it is left."""
        key, written = self._written()
        return key if any(urls.stat(f"{self.url}/{name}") for name in written) else None

    def earlier_names(self) -> set[str]:
        """Return the names of the product's files that the folder still holds."""
        return {name for name in self._written()[1] if urls.stat(f"{self.url}/{name}")}

    def require_room(self, names: Iterable[str] = ()) -> None:
        """Raise `ForeignFileError` now, if a user's file has the name of the manifest or one of these."""
        present = [name for name in (self._manifest, *names) if urls.stat(f"{self.url}/{name}")]
        self._require_written(present, self._written()[1])

    def withdraw(self) -> None:
        """Mark the folder as unfinished, if it was finished with this key, so that it is written again."""
        key, written = self._written()
        if key == self._key:
            self._record(written)
            if self._checksum(self._manifest) in written[self._manifest]:
                urls.remove(f"{self.url}/{self._manifest}")

    def finish(self) -> None:
        """Remove what is out of date, and then store what is new. Old and new never stand side by side."""
        lock.require_held()
        self.write(self._manifest, self._encode_manifest())
        wanted = {name: entry["sha256"] for name, entry in self._files.items()}
        names = dict.fromkeys([self._manifest, *wanted, *self._written()[1]])
        found = {name: stored for name in names if (stored := self._checksum(name))}
        outdated = {name: stored for name, stored in found.items() if stored != wanted.get(name)}
        written = self._written()[1]  # read again, for what a second copy of this step has stored meanwhile
        self._require_written(outdated, written)

        own = {name: [stored] for name, stored in outdated.items() if stored in written[name]}
        self._record(own | {name: [*own.get(name, []), stored] for name, stored in wanted.items()})
        for name, stored in outdated.items():
            url = f"{self.url}/{name}"
            if name not in own and name in wanted:
                with suppress(urls.MissingFileError):
                    urls.write(kept := f"{url}.{stored[:8]}.kept", urls.read(url))
                    _log.warning("%s is damaged or was edited. It is kept as %s.", url, urls.name(kept))
            if name in own or name in wanted:
                urls.remove(url)
        for name, content in self._contents.items():
            if found.get(name) != wanted[name]:
                urls.write(f"{self.url}/{name}", content())

    def _add(self, name: str, entry: dict[str, Any], content: Callable[[], bytes]) -> None:
        self._files[name], self._contents[name] = entry, content

    def _written(self) -> tuple[str | None, dict[str, list[str]]]:
        """Return the latest key, and the checksums of what the product has stored under each name."""
        key, written = read_note(self._journal) or (None, dict[str, list[str]]())
        with suppress(urls.MissingFileError, DamagedFileError):
            folder = Folder(self.url, self._manifest)
            listed = {name: entry["sha256"] for name, entry in folder.files.items()}
            key, listed[self._manifest] = folder.key, self._checksum(self._manifest)
            written |= {name: [*written.get(name, []), stored] for name, stored in listed.items()}
        return key, written

    def _record(self, written: dict[str, list[str]]) -> None:
        write_note(self._journal, [self._key, written])

    def _checksum(self, name: str) -> str | None:
        try:
            return checksum(urls.read(f"{self.url}/{name}"))
        except urls.MissingFileError:
            return None

    def _require_written(self, names: Iterable[str], written: dict[str, list[str]]) -> None:
        if foreign := [name for name in names if name not in written]:
            raise ForeignFileError(
                f"galaxy-llr has no record of writing {self.url}/{foreign[0]}, and will not replace it. "
                "Move it, or choose another --out."
            )
