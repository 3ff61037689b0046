"""Which simulations some files, folders and globs hold."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count
from typing import Literal

from llrcore.columns import OBSERVED, SKY, TWINS
from llrcore.errors import InputError
from llrcore.io import urls
from llrjobs.study.drafting.catalogs import group_catalogs_of, home_of
from llrjobs.study.drafting.files import MOST_OPENED, Files, Kind, shape_of, split_by, without_chunk
from llrjobs.study.drafting.identities import show_one_galaxy
from llrjobs.study.drafting.particles import holds_a_box, star_columns
from llrjobs.study.drafting.patterns import shared_ends

Key = Literal["images", "particles", "snapshot"]
_GALAXIES = (Kind.IMAGE, Kind.PARTICLES, Kind.CHUNK)
_CATALOGS = (Kind.TABLE, Kind.GROUPCAT)
_COMPANION = re.compile(
    r"(?i)(?<![a-z])(?<!no[_-])(psf|mask|weight|wht|invvar|ivar|variance|segmap)(?![a-z])"
)
_TOTAL = re.compile(r"_total\.\w+(\.\w+)?$")
_BAND = re.compile(r"(?<![^_.-])[ugrizy](?=[_.-])")
_LAST_NUMBERED = re.compile(r"/[^/]*\d[^/]*(?=(/[^/\d]*)*$)")
_FEWEST_GALAXY_FOLDERS = 3
_LONGEST_NAME = 56
"""Which leaves room for a number."""


@dataclass
class Group:
    """The files of one simulation, and the ``key`` of a study that takes them."""

    key: Key
    files: list[str]
    notes: list[str] = field(default_factory=list)

    @cached_property
    def folder(self) -> str:
        """The innermost one that holds them all."""
        return urls.parent(shared_ends([min(self.files), max(self.files)])[0])


def grouped(
    locations: Sequence[str], files: Files, *, band: str, as_one: bool
) -> tuple[list[Group], list[str]]:
    """Return the simulations at some locations, and the files that were given as their catalogues.

    Each folder is a simulation, unless it is one of many that hold a galaxy each, or all are ``as_one``.
    """
    loose, folders = _expanded(locations)
    given = files.by_kind(loose)
    galaxies = {kind: [*given[kind]] for kind in _GALAXIES}
    catalogs = [url for kind in (*_CATALOGS, Kind.OTHER) for url in given[kind]]
    if odd := _companions(given[Kind.IMAGE], band):
        raise InputError(
            f"{min(odd)} looks like a PSF, a mask, another band than {band} or a part of SKIRT's total "
            "light. Leave such files out, or give their folder instead."
        )
    left_out = set[str]()
    for folder in folders:
        found = _in_folder(folder, files)
        left_out |= _companions(found[Kind.IMAGE], band)
        for kind in _GALAXIES:
            galaxies[kind] += [url for url in found[kind] if url not in left_out]
        if not any(found[kind] for kind in _GALAXIES):
            catalogs += found[Kind.GROUPCAT]
    if not any(galaxies.values()) and (stars := _star_tables([*given[Kind.TABLE], *given[Kind.OTHER]])):
        galaxies[Kind.PARTICLES], catalogs = stars, sorted(set(catalogs) - set(stars))

    groups = [Group("images", one) for one in _by_simulation(galaxies[Kind.IMAGE], as_one)]
    boxes = galaxies[Kind.CHUNK]
    virtual = set(map(without_chunk, boxes))  # SWIFT writes such a file beside the chunks
    for one in _by_simulation([url for url in galaxies[Kind.PARTICLES] if url not in virtual], as_one):
        if _are_boxes(one, catalogs, files):
            boxes += one
        else:
            groups.append(Group("particles", one))
    first_chunks = {without_chunk(url): url for url in sorted(boxes, reverse=True)}
    groups += [Group("snapshot", files.chunks_of(url)) for url in sorted(first_chunks.values())]
    if not groups:
        raise InputError(
            f"Found no simulation in {locations[0]}: no FITS images, HDF5 particles or tables of stars. "
            "`llr inspect FILE` says what a file is."
        )
    for group in groups if left_out else ():
        if others := [url for url in left_out if url.startswith(f"{group.folder}/")]:
            group.notes.append(
                f"Left out {len(others):,} of the FITS files, such as {urls.name(min(others))}. "
                "To read those, name them instead of their folder."
            )
    places = {url: number for number, url in enumerate([*loose, *folders])}
    return sorted(groups, key=lambda group: _place(group.files[0], places)), catalogs


def names_of(groups: Sequence[Group], chosen: str | None) -> list[str]:
    """Name each simulation after its folder, with as much of its path as tells it from the others."""
    if chosen:
        if len(groups) > 1:
            raise InputError(
                f"--name is for one simulation, but {groups[0].files[0]} and {groups[1].files[0]} cannot be "
                "of one. Leave it out."
            )
        return [chosen]
    choices = [list(_names(group)) for group in groups]
    counts = Counter(name for names in choices for name in set(names))
    found: list[str] = []
    for names in choices:
        numbered = (f"{names[0]}-{number}" for number in count(1))
        own = chain(
            (name for name in names if counts[name] == 1), (one for one in numbered if one not in counts)
        )
        found.append(next(name for name in own if name not in found))
    return found


def _place(url: str, places: Mapping[str, int]) -> int:
    """Return how early the user gave a file, or a folder above it."""
    while url and url not in places:
        url = urls.parent(url)
    return places.get(url, 0)


def _names(group: Group) -> Iterator[str]:
    *_, parent, home = ["", *home_of(group.folder).split("/")]
    own = urls.name(without_chunk(group.files[0])).rpartition(".")[0] if group.key == "snapshot" else ""
    for parts in ((home,), (parent, home), (home, own or urls.name(group.folder)), (home, group.key)):
        text = "-".join(filter(None, parts))
        name = "".join(one if one.isprintable() else "_" for one in text)[-_LONGEST_NAME:].strip()
        yield f"my-{name or 'simulation'}" if name.lower() in ("", OBSERVED, TWINS, SKY) else name


def _expanded(locations: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the files and the folders that the user names. A name is a glob only if nothing has it."""
    loose, folders, here = [], [], os.getcwd()
    for location in locations:
        if urls.stat(url := urls.resolve(location, here)):
            loose.append(url)
        elif _holds_anything(url):
            folders.append(url)
        elif glob.has_magic(location) and any(found := _matching(urls.resolve_pattern(location, here))):
            loose += found[0]
            folders += found[1]
        else:
            raise urls.MissingFileError(f"There is no file at or under {location}.")
    return list(dict.fromkeys(loose)), list(dict.fromkeys(folders))


def _matching(pattern: str) -> tuple[list[str], list[str]]:
    """Return the files and the folders that a shell would give for a glob."""
    below, depth = [] if "**" in pattern else urls.find(f"{pattern}/**"), pattern.count("/") + 1
    return [file.url for file in urls.find(pattern)], ["/".join(one.url.split("/")[:depth]) for one in below]


def _holds_anything(url: str) -> bool:
    if not urls.is_remote(url):
        return os.path.isdir(url)
    return bool(urls.folders(url) or urls.find(f"{glob.escape(url)}/*"))


def _in_folder(folder: str, files: Files) -> defaultdict[Kind, list[str]]:
    """Sort a folder's own files or, if they hold no galaxy, those of the folders in it."""
    found = files.by_kind(files.listing(folder))
    if any(found[kind] for kind in _GALAXIES):
        return found
    below = files.by_kind(file.url for file in urls.find(f"{glob.escape(folder)}/**"))
    if not any(below[kind] for kind in _GALAXIES):
        below[Kind.PARTICLES] = _star_tables(found[Kind.TABLE]) or _star_tables(below[Kind.TABLE])
    if not any(below[kind] for kind in (*_GALAXIES, Kind.GROUPCAT)):
        raise InputError(
            f"{folder} holds no FITS images, HDF5 particles or tables of stars. `llr inspect FILE` says what "
            "a file is."
        )
    return below


def _companions(images: Sequence[str], band: str) -> set[str]:
    """Return the PSFs, masks and other bands among a folder's images, and all beside SKIRT's totals."""
    found = set[str]()
    for members in split_by(images, urls.parent).values():
        kept = list(filter(_TOTAL.search, members)) or members
        kept = [url for url in kept if not _COMPANION.search(urls.name(url))] or kept
        letters = {url: _BAND.findall(urls.name(url)) for url in kept}
        seen = set(chain(*letters.values()))
        if band in seen and seen & set("ugri"):  # y and z alone may be axes
            kept = [url for url, one in letters.items() if band in one or not one]
        found |= set(members) - set(kept)
    return found


def _star_tables(tables: Sequence[str]) -> list[str]:
    """Return the tables that have the commonest columns, among those that may be of stars."""
    alike = sorted(split_by(tables, lambda url: shape_of(urls.name(url))).values(), key=len, reverse=True)
    by_columns = defaultdict(list)
    for members in alike[:MOST_OPENED]:
        with suppress(InputError):
            by_columns[star_columns(members[0])] += members
    stars = max((one for columns, one in by_columns.items() if columns), key=len, default=[])
    endings = tuple({os.path.splitext(url)[1] for url in stars})
    return sorted(
        [*stars, *(url for members in alike[MOST_OPENED:] for url in members if url.endswith(endings))]
    )


def _by_simulation(galaxies: Sequence[str], as_one: bool) -> list[list[str]]:
    by_folder = split_by(sorted(set(galaxies)), lambda url: "" if as_one else urls.parent(url))
    kin = defaultdict(list)
    kept = urls.distinct(by_folder)  # a link such as `latest` leads to one of the others
    for folder in filter(kept.__contains__, by_folder):
        kin[_LAST_NUMBERED.sub(lambda name: shape_of(name[0]), folder, count=1)].append(by_folder[folder])
    found = []
    for folders in kin.values():
        if len(folders) >= _FEWEST_GALAXY_FOLDERS and all(map(show_one_galaxy, folders)):
            found.append([url for one in folders for url in one])
        else:
            found += folders
    return found


def _are_boxes(particles: list[str], catalogs: Sequence[str], files: Files) -> bool:
    """Tell snapshots of a single file each from galaxies."""
    name = urls.name(particles[0]).lower()
    if "snap" in name and not re.search("cutout|sub|halo|gal", name):
        given = files.by_kind(catalogs)[Kind.GROUPCAT] if len(particles) == 1 else []
        if given or group_catalogs_of(particles[0], files):
            return True
    return holds_a_box(particles[0])
