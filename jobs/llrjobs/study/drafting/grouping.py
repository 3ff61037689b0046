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
from llrjobs.study.drafting.bands import companions
from llrjobs.study.drafting.catalogs import group_catalogs_of, home_of
from llrjobs.study.drafting.files import MOST_OPENED, Files, Kind, shape_of, split_by, without_chunk
from llrjobs.study.drafting.identities import show_one_galaxy
from llrjobs.study.drafting.particles import holds_a_box, star_columns
from llrjobs.study.drafting.patterns import shared_ends

Key = Literal["images", "particles", "snapshot"]
_GALAXIES = (Kind.IMAGE, Kind.PARTICLES, Kind.CHUNK)
_CATALOGS = (Kind.TABLE, Kind.GROUPCAT)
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
    is_folder = _expanded(locations)
    folders = [url for url in is_folder if is_folder[url]]
    given = files.by_kind(url for url in is_folder if not is_folder[url])
    galaxies = {kind: [*given[kind]] for kind in _GALAXIES}
    catalogs = [url for kind in (*_CATALOGS, Kind.OTHER) for url in given[kind]]
    if odd := companions(given[Kind.IMAGE], band):
        raise InputError(
            f"{min(odd)} looks like a PSF, a mask, another band than {band} or a part of SKIRT's total "
            "light. Leave such files out, or give their folder instead."
        )
    left_out = set[str]()
    for folder in folders:
        found = _in_folder(folder, files)
        left_out |= companions(found[Kind.IMAGE], band)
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
    places = {url: number for number, url in enumerate(is_folder)}
    groups.sort(key=lambda group: min(_place(url, places) for url in group.files))
    if left_out:
        groups[0].notes.append(
            f"Left out {len(left_out):,} of the FITS files, such as {min(left_out)}. "
            "To read those, name them instead of their folder."
        )
    for group in groups:
        is_flat = group.folder in folders and urls.parent(group.files[0]) == group.folder
        if is_flat and group.key != "snapshot" and (inner := urls.folders(group.folder)):
            group.notes.append(f"The folders beside these files were not searched, such as {inner[0]}.")
    return groups, catalogs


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
    return places.get(url, len(places))


def _names(group: Group) -> Iterator[str]:
    *_, parent, home = ["", *home_of(group.folder).split("/")]
    own = urls.name(without_chunk(group.files[0])).rpartition(".")[0] if group.key == "snapshot" else ""
    for parts in ((home,), (parent, home), (home, own or urls.name(group.folder)), (home, group.key)):
        text = "-".join(filter(None, parts))
        name = "".join(one if one.isprintable() else "_" for one in text)[-_LONGEST_NAME:].strip()
        yield f"my-{name or 'simulation'}" if name.lower() in ("", OBSERVED, TWINS, SKY) else name


def _expanded(locations: Sequence[str]) -> dict[str, bool]:
    """Say, in the user's order, which locations are folders. A name is a glob only if nothing has it."""
    is_folder, here = {}, os.getcwd()
    for location in locations:
        if urls.stat(url := urls.resolve(location, here)):
            is_folder[url] = False
        elif _holds_anything(url):
            is_folder[url] = True
        elif glob.has_magic(location) and (found := _matching(urls.resolve_pattern(location, here))):
            is_folder |= found
        else:
            raise urls.MissingFileError(f"There is no file at or under {location}.")
    return is_folder


def _matching(pattern: str) -> dict[str, bool]:
    """Do the same for the files and folders that a shell would give for a glob."""
    below, depth = [] if "**" in pattern else urls.find(f"{pattern}/**"), pattern.count("/") + 1
    folders = {"/".join(one.url.split("/")[:depth]): True for one in below}
    return {file.url: False for file in urls.find(pattern)} | folders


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


def _star_tables(tables: Sequence[str]) -> list[str]:
    """Return the tables that have the commonest columns, among those that may be of stars."""
    alike = sorted(split_by(tables, lambda url: shape_of(urls.name(url))).values(), key=len, reverse=True)
    by_columns = defaultdict[tuple[str, ...], list[str]](list)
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
