"""The versions of files on disk, by which results are keyed.

Sizes and times cannot tell a copy of a file from a variant of it, so a version is a checksum of the content.
As in git, a checksum is reused while the file keeps its `Signature`, which no program can set back.
"""

import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

from llrcore.errors import InputError
from llrcore.io.failures import sorting_failures

MOST_HASHED_BYTES = 128 * 2**20
"""The version of a larger file, such as a snapshot, is its signature. A copy then counts as a change."""
SETTLING_SECONDS = 2
"""A file that changed so recently could change again within one tick of its file system's clock."""

_Value = TypeVar("_Value")


class Signature(NamedTuple):
    size: int
    modified_ns: int
    changed_ns: int
    inode: int

    @classmethod
    def of(cls, facts: os.stat_result) -> Self:
        return cls(facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns, facts.st_ino)


Ledger = dict[str, tuple[Signature, str, bool]]
"""By path: a file's signature, its version, and whether the one vouches for the other. JSON can hold it."""

_checksums: dict[tuple[str, Signature], str] = {}
_noted: ContextVar[Ledger | None] = ContextVar("noted", default=None)
_expected: ContextVar[Ledger | None] = ContextVar("expected", default=None)
_hashing = ContextVar("hashing", default=True)


@dataclass(frozen=True, repr=False)
class DiskVersion:
    """Stands for its text, so that a file that is listed but not used is never read."""

    path: str
    signature: Signature

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        text = repr(self.signature)
        if _hashing.get() and self.signature.size <= MOST_HASHED_BYTES:
            # Whoever needs a file that cannot be opened will say so.
            with sorting_failures(self.path), suppress(FileNotFoundError, PermissionError):
                text = _checksum(self.path, self.signature)
        if (noted := _noted.get()) is not None:
            noted[self.path] = (self.signature, text, (self.path, self.signature) in _checksums)
        return text


@contextmanager
def noting(earlier: Ledger) -> Iterator[Ledger]:
    """Give a ledger of the versions that the block uses. An ``earlier`` one saves reading files again."""
    for path, (signature, version, vouched) in earlier.items():
        if vouched:
            _checksums[path, Signature(*signature)] = version
    with _setting(_noted, noted := Ledger()):
        yield noted


@contextmanager
def expecting(ledger: Ledger) -> Iterator[None]:
    """Have `require_expected` refuse the files that differ from a ledger."""
    with _setting(_expected, ledger):
        yield


@contextmanager
def unhashed() -> Iterator[None]:
    """Read no file for its version, in a block that stores no result."""
    with _setting(_hashing, False):
        yield


def require_expected(path: str, facts: os.stat_result) -> None:
    """Refuse to read a file that has changed since the work that reads it was keyed."""
    if not (entry := (_expected.get() or {}).get(path)):
        return
    (planned, version, vouched), signature = entry, Signature.of(facts)
    if planned[0] > MOST_HASHED_BYTES:
        same = signature[:3] == tuple(planned[:3])  # another machine's mount may number inodes differently
    else:
        same = (vouched and signature == tuple(planned)) or _checksum(path, signature) == version
    if not same:
        raise InputError(f"{path} has changed since this run was planned. Start the run again.")


def _checksum(path: str, signature: Signature) -> str:
    if known := _checksums.get((path, signature)):
        return known
    with open(path, "rb", buffering=0) as file:
        opened, started = os.fstat(file.fileno()), time.time()
        checksum = hashlib.sha256(file.read()).hexdigest()[:32]
    if started - opened.st_ctime > SETTLING_SECONDS:
        _checksums[path, Signature.of(opened)] = checksum
    return checksum


@contextmanager
def _setting(variable: ContextVar[_Value], value: _Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
