"""What kind of file each one is, judged from a few: names that differ only in their digits are alike."""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum, auto

from llrcore.catalogs import subfind
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.fits.files import FITS_SUFFIX, open_fits
from llrcore.io.gadget.files import HDF5_SUFFIX, chunk_number
from llrcore.simulations.particles.hdf5 import open_particles
from llrcore.simulations.particles.layout import Layout

_TABLE_SUFFIX = re.compile(
    r"\.(csv|tsv|ecsv|txt|dat|tbl|cat|mrt|npy|parquet|parq|pq|vot|votable)(\.(gz|bz2|xz))?$", re.IGNORECASE
)
MOST_OPENED = 24
"""Of the files that are sorted together. The others are taken for what their endings suggest."""


class Kind(Enum):
    IMAGE = auto()
    PARTICLES = auto()
    CHUNK = auto()
    GROUPCAT = auto()
    TABLE = auto()
    OTHER = auto()


_TO_OPEN = (Kind.IMAGE, Kind.PARTICLES)


def shape_of(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def split_by(files: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for url in files:
        found[key(url)].append(url)
    return found


def without_chunk(url: str) -> str:
    """Return what the chunks of one snapshot or catalogue share. Any other file is its own."""
    return re.sub(r"\.\d+\.hdf5$", ".hdf5", url)


class Files:
    """Lists each folder once, and opens one file for each shape of name."""

    def __init__(self) -> None:
        self._listings: dict[str, list[str]] = {}
        self._kinds: dict[str, Kind] = {}

    def listing(self, folder: str) -> list[str]:
        """Return the files that lie directly in a folder."""
        if folder not in self._listings:
            self._listings[folder] = [file.url for file in urls.find(f"{glob.escape(folder)}/*")]
        return self._listings[folder]

    def chunks_of(self, url: str) -> list[str]:
        """Return all chunks of the snapshot or catalogue that a file belongs to."""
        whole, near = without_chunk(url), self.listing(urls.parent(url))
        return [one for one in near if one != whole == without_chunk(one)] or [url]

    def by_kind(self, files: Iterable[str]) -> defaultdict[Kind, list[str]]:
        alike = split_by(files, lambda url: shape_of(urls.name(url)))
        # A catalogue among images is the odd one out.
        lengths = Counter(map(len, alike))
        suggested = {shape: _suggested(members[0]) for shape, members in alike.items()}
        unseen = [one for one in alike if one not in self._kinds and suggested[one] in _TO_OPEN]
        for shape in sorted(unseen, key=lambda one: lengths[len(one)] * len(alike[one]))[:MOST_OPENED]:
            self._kinds[shape] = _kind_of(alike[shape][0])
        found = defaultdict[Kind, list[str]](list)
        for shape, members in alike.items():
            found[self._kinds.setdefault(shape, suggested[shape])] += members
        return defaultdict(list, {kind: sorted(members) for kind, members in found.items()})


def _suggested(name: str) -> Kind:
    if FITS_SUFFIX.search(name):
        return Kind.IMAGE
    if HDF5_SUFFIX.search(name):
        return Kind.PARTICLES
    return Kind.TABLE if _TABLE_SUFFIX.search(name) else Kind.OTHER


def _kind_of(url: str) -> Kind:
    with suppress(InputError):  # a damaged file is reported when it is read
        if FITS_SUFFIX.search(url):
            hdus = open_fits(url)
            return Kind.IMAGE if any(hdu.is_image and hdu.data.ndim > 1 for hdu in hdus) else Kind.TABLE
        with open_particles(url, Layout()) as file:
            if len(file.stated.values(*subfind.TOTALS["Subhalo"])) or file.member("Subhalo") is not None:
                return Kind.GROUPCAT
            if all(file.member(name) is None for name in ("Header", "PartType4")):
                return Kind.TABLE
            is_chunk = (file.frame.header.files or 1) > 1 and chunk_number(url) >= 0
            return Kind.CHUNK if is_chunk else Kind.PARTICLES
    return _suggested(url)
