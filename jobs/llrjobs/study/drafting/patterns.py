"""A glob that selects exactly some files."""

import fnmatch
import glob
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from os.path import commonprefix

from llrcore.errors import InputError
from llrcore.io import urls

DIGITS = "0123456789"


def pattern_for(files: Sequence[str], listing: Callable[[str], Collection[str]]) -> str:
    """Return the plainest glob that matches these files and no other. ``listing`` gives a folder's files.

    Raises
    ------
    InputError
        If none is found.
    """
    wanted, folders = set(files), sorted(set(map(urls.parent, files)))
    if len({folder.count("/") for folder in folders}) == 1:
        levels = [sorted(set(names)) for names in zip(*(one.split("/") for one in folders), strict=True)]
        names = sorted(set(map(urls.name, files)))
        for above in _folder_patterns(levels):
            near = listing(folders[0]) if len(folders) == 1 else [one.url for one in urls.find(f"{above}/*")]
            for part in _candidates(names):
                matches = re.compile(fnmatch.translate(part)).match
                if {url for url in near if matches(urls.name(url))} == wanted:
                    return f"{above}/{part}"
    raise InputError(
        f"A study names files by one pattern, and none was found that selects just these {len(files):,}, "
        f"such as {files[0]}. Put them, or links to them, in a folder of their own."
    )


def shared_ends(names: Sequence[str]) -> tuple[str, str]:
    """Return the text that all names start with, and that which the rest of them all end with."""
    start = commonprefix(names)  # noqa: RUF071 - characters are meant
    return start, commonprefix([name[len(start) :][::-1] for name in names])[::-1]  # noqa: RUF071


def _folder_patterns(levels: list[list[str]]) -> Iterator[str]:
    """Yield ever narrower patterns of folders, given the names that they have at each level."""
    choices = [list(_candidates(names)) for names in levels]
    steps = range(max(map(len, choices)))
    yield from dict.fromkeys("/".join(one[min(k, len(one) - 1)] for one in choices) for k in steps)


def _candidates(names: Sequence[str]) -> Iterator[str]:
    """Yield patterns that may match all of these names, from the plainest to the narrowest."""
    if len(names) == 1:
        yield glob.escape(names[0])
        return
    start, end = shared_ends(names)
    stem, tail = start.rstrip(DIGITS), end.lstrip(DIGITS)
    if not stem.endswith((".", "_", "-")) and (
        ending := re.search(r"\.[A-Za-z]\w*(\.(gz|bz2|xz|fz))?$", end)
    ):
        yield f"*{ending[0]}"
    if not end:
        yield "*.fit*"  # only some are compressed
    middles = [name[len(start) : len(name) - len(end)] for name in names]
    yield f"{glob.escape(stem)}*{glob.escape(tail)}"
    start, end = glob.escape(start), glob.escape(end)
    yield f"{start}*{end}"
    pieces = [re.split(r"(\d+)", name) for name in names]
    if len(set(map(len, pieces))) == 1:
        parts = (glob.escape(one[0]) if len(set(one)) == 1 else "*" for one in zip(*pieces, strict=True))
        yield re.sub(r"\*\*+", "*", "".join(parts))
    firsts = [_one_of(set(one)) for one in zip(*middles, strict=False)]
    lasts = [_one_of(set(one)) for one in zip(*(middle[::-1] for middle in middles), strict=False)][::-1]
    if firsts:
        yield f"{start}{firsts[0]}*{end}"
        yield f"{start}*{lasts[-1]}{end}"
        rest = "*" if len(set(map(len, middles))) > 1 else ""
        yield f"{start}{''.join(firsts)}{rest}{end}"
        yield f"{start}{rest}{''.join(lasts)}{end}"


def _one_of(characters: set[str]) -> str:
    text = "".join(sorted(characters))
    if len(text) == 1:
        return glob.escape(text)
    return f"[{text.replace(DIGITS, '0-9')}]" if text.isalnum() else "?"
