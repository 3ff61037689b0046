"""Listing a disk. Other globs pass over linked folders, or those that cannot be read, without a word."""

import fnmatch
import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress

from llrcore.io.failures import MissingFileError, sorting_failures

_ESCAPED = re.compile(r"\[([*?[])\]")


def split_pattern(pattern: str) -> tuple[str, list[str]]:
    """Return the location that a pattern names outright, and the parts from its first wildcard on."""
    parts = pattern.split("/")
    wild = (number for number, part in enumerate(parts) if glob.has_magic(_ESCAPED.sub("", part)))
    first = next(wild, len(parts))
    return _ESCAPED.sub(r"\1", "/".join(parts[:first])), parts[first:]


def matching(pattern: str) -> dict[str, os.stat_result]:
    """Return the files that match a pattern. Links are followed, and a broken one counts as a file."""
    root, parts = split_pattern(pattern)
    return dict(_matching(root, [*parts, "*"] if parts[-1:] == ["**"] else parts, ()))


def folders(path: str) -> list[str]:
    """Return the names of the folders in a folder."""
    with sorting_failures(path):
        return [entry.name for entry in list(os.scandir(path)) if entry.is_dir()]


def _matching(
    path: str, parts: Sequence[str], above: tuple[str, ...]
) -> Iterator[tuple[str, os.stat_result]]:
    if not parts:
        if (facts := _facts(path)) and not stat.S_ISDIR(facts.st_mode):
            yield path, facts
        return
    if _is_broken(path):  # as when a disk is not mounted
        raise MissingFileError(
            f"{path} is a link to {os.readlink(path)}, which cannot be reached. Restore or remove it."
        )
    part, rest = parts[0], parts[1:]
    if not glob.has_magic(part):
        yield from _matching(f"{path}/{part}", rest, above)
        return
    if deep := part == "**":
        yield from _matching(path, rest, above)
        above = (*above, os.path.realpath(path or "/"))
    for entry in _entries(path or "/"):
        if not fnmatch.fnmatchcase(entry.name, part):
            continue
        if not rest:
            yield from _matching(entry.path, (), above)
        elif _may_be_folder(entry, rest[-1] if deep else "", above):
            yield from _matching(entry.path, parts if deep else rest, above)


def _facts(path: str) -> os.stat_result | None:
    with sorting_failures(path):
        for look in (os.stat, os.lstat):
            with suppress(FileNotFoundError, NotADirectoryError):
                return look(path)
    return None


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with sorting_failures(folder), suppress(FileNotFoundError, NotADirectoryError):
        return list(os.scandir(folder))
    return []


def _may_be_folder(entry: os.DirEntry[str], files: str, above: Sequence[str]) -> bool:
    """A broken link may be one, unless it is hidden or has the name of the ``files`` that are wanted."""
    with sorting_failures(entry.path):
        if not entry.is_symlink():
            return entry.is_dir()
        if _is_broken(entry.path):
            return not (entry.name.startswith(".") or fnmatch.fnmatchcase(entry.name, files))
        return entry.is_dir() and not _leads_back(entry.path, above)


def _is_broken(path: str) -> bool:
    return os.path.islink(path) and not os.path.exists(path)


def _leads_back(link: str, above: Sequence[str]) -> bool:
    target = os.path.join(os.path.realpath(link), "")
    return any(f"{folder}/".startswith(target) for folder in above)
