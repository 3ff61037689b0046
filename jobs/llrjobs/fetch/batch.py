"""Downloading many files side by side, and accounting for each."""

import glob
import posixpath
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

import pandas as pd
from rich.console import Console
from rich.filesize import decimal

from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.frames import to_csv
from llrcore.seeds import stable_hash
from llrjobs.fetch.archive import Archive, GaveUpError, LackingError
from llrjobs.telemetry.logs import event
from llrjobs.telemetry.progress import Counter, Display

TRIAL_GROUPS = 32
_MOST_FAILED_IN_A_ROW = 12
_MOST_LACKING_AT_FIRST = 200

Outcomes = Mapping[str, int | LackingError | GaveUpError]
"""By name, the bytes that were stored or the reason why none were."""


class Size(NamedTuple):
    """How many bytes the archive sends, and how many of them are stored."""

    sent: float = 0
    kept: float = 0

    def __str__(self) -> str:
        sent, kept = (decimal(round(amount)) for amount in self)
        return f"about {sent} to download" + (f" and {kept} to keep" if kept != sent else "")


@dataclass
class Tally:
    """What became of some files. ``lacking`` gives the reason for each, by its name under the destination."""

    wanted: int
    kept: int
    fetched: int = 0
    size_bytes: int = 0
    lacking: dict[str, str] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)

    @property
    def present(self) -> int:
        return self.kept + self.fetched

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
    Names with the same value in ``together``, or else the same path, are a group that one connection
    fetches. ``typical`` has the size of each name, where that is known.
    """

    title: str
    into: str
    files: Mapping[str, str]
    missing: str | None = None
    together: Mapping[str, str] = field(default_factory=dict)
    typical: Mapping[str, Size] = field(default_factory=dict)

    def fetch(self, archive: Archive, console: Console) -> None:
        """Download the files that are not there yet.

        Raises
        ------
        InputError
            If the archive refuses, or has none of the files.
        GaveUpError
            If a file that it may have did not come.
        """
        self._conclude(self._download(list(self.files), archive, console), archive, console)

    def try_out(self, archive: Archive, console: Console) -> None:
        """Download a few groups, the same ones each time. If none comes, raise as `fetch` does."""
        groups = sorted(self._grouped(self.files), key=lambda names: stable_hash("trial", min(names)))
        for count in (TRIAL_GROUPS, _MOST_LACKING_AT_FIRST):
            tally = self._download([name for names in groups[:count] for name in names], archive, console)
            if tally.present:
                return
        self._conclude(tally, archive, console)

    def absent(self, names: Iterable[str]) -> list[str]:
        """Return those of some names that are yet to be downloaded."""
        folder = posixpath.join(self.into, posixpath.commonpath(map(posixpath.dirname, self.files)), "")
        stored = {file.url for file in urls.find(f"{glob.escape(folder)}**") if file.size}
        return [name for name in names if f"{self.into}/{name}" not in stored]

    def groups_left(self) -> int:
        """Count the groups that are yet to be downloaded."""
        return len(self._grouped(self.absent(self.files)))

    def store(self, archive: Archive, names: Sequence[str]) -> Outcomes:
        """Download some files of one group. An error that it raises is that of them all."""
        outcomes: dict[str, int | LackingError | GaveUpError] = {}
        for name in names:
            try:
                outcomes[name] = archive.download(self.files[name], f"{self.into}/{name}")
            except (LackingError, GaveUpError) as error:
                outcomes[name] = error
        return outcomes

    def _download(self, names: Sequence[str], archive: Archive, console: Console) -> Tally:
        absent = self.absent(names)
        tally, groups = Tally(wanted=len(names), kept=len(names) - len(absent)), self._grouped(absent)
        random.shuffle(groups)  # so that a broken corner of an archive hides no other
        with ThreadPool(archive.connections) as pool:
            try:
                outcomes = pool.imap_unordered(partial(self._outcomes, archive), groups)
                with Display(console) as display:
                    _count(outcomes, tally, display.counter(self.title, len(absent), "files"))
                if tally.fetched + len(tally.lacking) + len(tally.failed) < len(absent):
                    self._conclude(tally, archive, console)  # it gave up, so this raises
            except BaseException:
                archive.close()
                pool.terminate()
                pool.join()  # so that the files in flight are stored or removed
                raise
        return tally

    def _outcomes(self, archive: Archive, names: Sequence[str]) -> Outcomes:
        try:
            return self.store(archive, names)
        except (LackingError, GaveUpError) as error:
            return dict.fromkeys(names, error)

    def _grouped(self, names: Iterable[str]) -> list[list[str]]:
        groups = defaultdict(list)
        for name in names:
            groups[self.together.get(name, self.files[name])].append(name)
        return list(groups.values())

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
        say(line, console)

        if rows and not self.missing:
            name, url, why = rows[0]
            raise InputError(
                f"{self.title} cannot do without {url}: {why}. "
                f"If you have a copy, put it at {self.into}/{name}."
            )
        if tally.failed:
            raise GaveUpError(f"{self.title}: not all files came, such as {tally.failed[0]}. Run again.")
        if not tally.present:
            raise InputError(
                f"{self.title}: the archive has none of the {len(rows)} files that it was asked for, such as "
                f"{rows[0][1]} ({rows[0][2]}). Check the settings under `fetch`, and the catalogue's `cuts`."
            )


def size_left(batches: Sequence[Batch]) -> Size:
    """Estimate what is yet to be downloaded."""
    left = [batch.typical[name] for batch in batches for name in batch.absent(batch.typical)]
    return Size(sum(one.sent for one in left), sum(one.kept for one in left))


def say(line: str, console: Console) -> None:
    """Print a line, and record it in the log."""
    event(line)
    console.print(line)


def _count(groups: Iterable[Outcomes], tally: Tally, counter: Counter) -> None:
    """Take in the outcomes, until they end or show that asking for more is pointless."""
    in_a_row = 0
    for outcomes in groups:
        for name, outcome in outcomes.items():
            if isinstance(outcome, int):
                tally.fetched, tally.size_bytes = tally.fetched + 1, tally.size_bytes + outcome
            elif isinstance(outcome, LackingError):
                tally.lacking[name] = str(outcome)
            else:
                tally.failed.append(str(outcome))
        counter.advance(len(outcomes))
        failures = [one for one in outcomes.values() if isinstance(one, GaveUpError)]
        # The files that one request would have given share its error, and count as one.
        in_a_row = in_a_row + len(set(failures)) if len(failures) == len(outcomes) else 0
        hopeless = not tally.present and len(tally.lacking) >= _MOST_LACKING_AT_FIRST
        if hopeless or in_a_row >= _MOST_FAILED_IN_A_ROW:
            break
