"""What the names of images say of their band, and which of them show no galaxy."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

from llrcore.errors import InputError
from llrcore.io import urls
from llrjobs.study.drafting.entry import Entry
from llrjobs.study.drafting.files import split_by

_COMPANION = re.compile(
    r"(?i)(?<![a-z])(?<!no[_-])(psf|mask|weight|wht|invvar|ivar|variance|segmap)s?(?![a-z])"
)
_TOTAL = re.compile(r"_total\.\w+(\.\w+)?$")
_BAND = re.compile(r"(?<![^_.-])(?:sdss|hsc)?([ugrizy]|[fn]uv|ks|f\d{3}[wmn])(?:band)?(?![^_.-])")
_AXES = {"y", "z"}
"""Without another band beside them, these may be directions of view."""


def companions(images: Sequence[str], band: str) -> set[str]:
    """Return the PSFs, masks and other bands among some images, and all beside SKIRT's totals.

    They are told from their neighbours by their own names, or by those of their folders.
    """
    by_folder = split_by(images, urls.parent)
    folders = (one for near in split_by(by_folder, urls.parent).values() for one in _wanted(near, band))
    return set(images).difference(*(_wanted(by_folder[folder], band) for folder in folders))


def put_band(entry: Entry, files: Iterable[str], band: str, *, is_stated: bool) -> None:
    """Check the names of images whose headers give no band. ``is_stated`` if the user gave it."""
    for url in files:
        named = _bands(url) or _bands(urls.parent(url))
        if band.lower() in named:
            entry.chosen_by_band = True
        elif (others := named - _AXES) and not is_stated:
            raise InputError(
                f"{url} is in the {min(others)} band by its name, not {band}. Give the images' band with "
                "--band, or choose other files."
            )
    if not (entry.chosen_by_band or is_stated):
        entry.notes.append(f"The images do not state their band. They must be in the survey's, here {band}.")


def _wanted(neighbours: list[str], band: str) -> list[str]:
    kept = list(filter(_TOTAL.search, neighbours)) or neighbours
    kept = [url for url in kept if not _COMPANION.search(urls.name(url))] or kept
    named = {url: _bands(url) for url in kept}
    seen = set(chain(*named.values()))
    if band.lower() in seen and seen - _AXES:
        return [url for url, own in named.items() if band.lower() in own or not own]
    return kept


def _bands(url: str) -> set[str]:
    return set(_BAND.findall(urls.name(url).lower()))
