"""Downloading many files side by side, and accounting for each."""

import glob
import posixpath
import random
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from multiprocessing.pool import ThreadPool

import pandas as pd
from rich.console import Console
from rich.progress import track

from llrcore.errors import InputError, TemporaryError
from llrcore.io import urls
from llrcore.io.frames import to_csv
from llrjobs.fetch.archive import Archive, GaveUpError, LackingError
from llrjobs.telemetry.logs import event

_MOST_FAILED_IN_A_ROW = 12
_MOST_LACKING_AT_FIRST = 200
_LOG_EVERY_SECONDS = 60


@dataclass
class Tally:
    """What became of some files. ``lacking`` gives the reason for each, by its name under the destination."""

    wanted: int
    kept: int
    fetched: int = 0
    size_bytes: int = 0
    lacking: dict[str, str] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        megabytes = self.size_bytes / 1e6
        parts = [f"{self.fetched:,} fetched ({megabytes:,.0f} MB)", f"{self.kept:,} already there"]
        parts += [f"{len(self.lacking):,} not in the archive"] if self.lacking else []
        parts += [f"{len(self.failed):,} failed"] if self.failed else []
        return f"of {self.wanted:,} files, {', '.join(parts)}"


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Files of one archive. ``files`` maps each name under the folder ``into`` to its path in the archive.

    Those that the archive lacks are listed at the name ``missing``; without one, none may be lacking.
    """

    title: str
    into: str
    files: Mapping[str, str]
    missing: str | None = None

    def fetch(self, archive: Archive, console: Console) -> None:
        """Download the files that are not there yet.

        Raises
        ------
        InputError
            If the archive refuses, or has none of the files.
        TemporaryError
            If a file that it may have did not come.
        """
        todo = self._absent()
        tally = Tally(wanted=len(self.files), kept=len(self.files) - len(todo))

        def download(name: str) -> tuple[str, int | Exception]:
            try:
                return name, archive.download(self.files[name], f"{self.into}/{name}")
            except (LackingError, GaveUpError) as error:
                return name, error

        with ThreadPool(archive.connections) as pool:
            try:
                outcomes = pool.imap_unordered(download, todo)
                hidden = not console.is_terminal
                bar = track(outcomes, self.title, len(todo), console=console, transient=True, disable=hidden)
                self._count(bar, tally)
                self._conclude(tally, archive, console)
            except BaseException:
                archive.close()
                pool.terminate()
                pool.join()  # so that the files in flight are stored or removed
                raise

    def _count(self, outcomes: Iterable[tuple[str, int | Exception]], tally: Tally) -> None:
        """Take in the outcomes, until they end or show that asking for more is pointless."""
        logged, in_a_row = time.monotonic(), 0
        for name, outcome in outcomes:
            in_a_row = in_a_row + 1 if isinstance(outcome, GaveUpError) else 0
            if isinstance(outcome, int):
                tally.fetched, tally.size_bytes = tally.fetched + 1, tally.size_bytes + outcome
            elif isinstance(outcome, LackingError):
                tally.lacking[name] = str(outcome)
            else:
                tally.failed.append(str(outcome))
            hopeless = not tally.kept + tally.fetched and len(tally.lacking) == _MOST_LACKING_AT_FIRST
            if hopeless or in_a_row == _MOST_FAILED_IN_A_ROW:
                break
            if time.monotonic() - logged > _LOG_EVERY_SECONDS:
                event(f"{self.title}: {tally} so far")
                logged = time.monotonic()

    def _absent(self) -> list[str]:
        """Return the names to fetch, shuffled so that a broken corner of an archive hides no other."""
        folder = posixpath.join(self.into, posixpath.commonpath(map(posixpath.dirname, self.files)), "")
        stored = {file.url for file in urls.find(f"{glob.escape(folder)}**") if file.size}
        names = [name for name in self.files if f"{self.into}/{name}" not in stored]
        return random.sample(names, len(names))

    def _conclude(self, tally: Tally, archive: Archive, console: Console) -> None:
        rows = [
            (name, f"{archive.root}/{self.files[name]}", why) for name, why in sorted(tally.lacking.items())
        ]
        line = f"{self.title}: {tally}"
        listing = f"{self.into}/{self.missing}"
        if self.missing and rows:
            urls.write(listing, to_csv(pd.DataFrame(rows, columns=["file", "url", "reason"])))
            line += f"; see {listing}"
        elif self.missing:
            urls.remove(listing)
        event(line)
        console.print(line)

        if rows and not self.missing:
            raise InputError(f"{self.title} cannot do without {rows[0][1]}: {rows[0][2]}.")
        if tally.failed:
            raise TemporaryError(f"{self.title}: not all files came, such as {tally.failed[0]}. Run again.")
        if not tally.kept + tally.fetched:
            raise InputError(
                f"{self.title}: the archive has none of the {len(rows)} files that it was asked for, such as "
                f"{rows[0][1]}. Check the settings under `fetch`, and the catalogue's `cuts`."
            )
