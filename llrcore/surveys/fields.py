"""Which field each galaxy of a catalogue is cut from, the cutting, and which fields overlap."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from llrcore.arrays import Array, Shape
from llrcore.errors import InputError, UnusableImageError
from llrcore.io.fits.files import image_headers, open_fits, read_start
from llrcore.io.fits.hdus import Hdu, image_hdu, stored_shape
from llrcore.io.fits.headers import header_band, require_band
from llrcore.surveys.astrometry import Astrometry, unit_vectors
from llrcore.surveys.observations import SurveyImage
from llrcore.surveys.sdss_names import FieldNumbers, named_field, sdss_fields
from llrcore.surveys.settings import Declared

_READERS, _BATCH = 16, 256
_SEARCH_MARGIN = 1.1


def fields_by_number(galaxies: pd.DataFrame, files: Sequence[str]) -> pd.Series:
    """Return the file of each galaxy's SDSS field, or a missing value. No file is read.

    Of two reductions of a field, that of the galaxy's ``rerun`` is taken, or else the latest.
    """
    reductions: dict[FieldNumbers, dict[int, str]] = {}
    for url in files:
        if named := named_field(url):
            reductions.setdefault(named.field, {}).setdefault(named.rerun or 0, url)

    def file_of(run: int, rerun: int, camcol: int, field: int) -> str | None:
        found = reductions.get((run, camcol, field))
        return (found.get(rerun) or found[max(found)]) if found else None

    numbers = sdss_fields(galaxies).fillna(-1).astype("int64")
    return pd.Series([file_of(*row) for row in numbers.to_numpy().tolist()], galaxies.index, "str")


def fields_by_position(
    galaxies: pd.DataFrame, files: Sequence[str], declared: Declared, *, band: str, margin_px: int
) -> tuple[pd.Series, dict[str, str]]:
    """Return the file in which each galaxy lies furthest from an edge, and why some files were of no use.

    A galaxy that is within ``margin_px`` of the edge of every field gets a missing value. Of each file only
    the first headers are read.
    """
    ra_deg, dec_deg = galaxies["ra_deg"].to_numpy(), galaxies["dec_deg"].to_numpy()
    directions = unit_vectors(ra_deg, dec_deg)
    chosen, best = np.full(len(galaxies), None), np.full(len(galaxies), margin_px - 1.0)
    unusable: dict[str, str] = {}
    for url, astrometry, (height, width) in _footprints(files, declared, band, unusable):
        if len(near := _near(directions, astrometry, (height, width))):
            room = room_px(*astrometry.pixel(ra_deg[near], dec_deg[near]), (height, width))
            better = room > best[near]
            chosen[near[better]], best[near[better]] = url, room[better]
    return pd.Series(chosen, galaxies.index, "str"), unusable


class Outline(NamedTuple):
    """The corners, as ``(4, 3)`` directions, of a field and of the part that its sky patches can show."""

    whole: Array
    sky: Array


def outlines(files: Sequence[str], declared: Declared, *, band: str, reach_px: int) -> dict[str, Outline]:
    """Return those of the fields that have a WCS. A patch shows ``reach_px`` beyond the central 80%."""
    found, corners = {}, np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    for url, astrometry, shape in _footprints(files, declared, band, {}):
        half = np.array(shape[::-1]) / 2
        inner = np.minimum(0.8 * half + reach_px, half)
        places = np.vstack([half + corners * half, half + corners * inner]) - 0.5
        found[url] = Outline(*np.split(unit_vectors(*astrometry.sky(*places.T)), 2))
    return found


def overlapping(fields: Mapping[str, Outline]) -> dict[str, set[str]]:
    """Return the fields that overlap each, if any do: one shows sky that the other's patches can show."""
    found: dict[str, set[str]] = {}
    if fields:
        names, whole = list(fields), np.array([one.whole for one in fields.values()])
        centres = whole.mean(axis=1)
        reach = 2 * np.linalg.norm(whole - centres[:, None], axis=2).max()
        for pair in KDTree(centres).query_pairs(reach):
            a, b = (names[number] for number in pair)
            if _meet(fields[a].sky, fields[b].whole) or _meet(fields[a].whole, fields[b].sky):
                found.setdefault(a, set()).add(b)
                found.setdefault(b, set()).add(a)
    return found


def _meet(first: Array, second: Array) -> bool:
    """Two convex outlines meet unless one lies wholly outside an edge of the other."""
    for own, other in ((first, second), (second, first)):
        normals = np.cross(own, np.roll(own, 1, axis=0) - own)
        inwards = normals * np.sign(normals @ own.mean(axis=0))[:, None]
        if (other @ inwards.T < 0).all(axis=0).any():
            return False
    return True


def room_px(x_px: Array, y_px: Array, shape: Shape) -> Array:
    """Return half the width of the largest square about a position that an image holds."""
    x, y = np.rint(x_px), np.rint(y_px)
    room: Array = np.minimum.reduce([x, y, shape[1] - x, shape[0] - y])
    return room


def locate(image: SurveyImage, ra_deg: float, dec_deg: float, *, margin_px: int) -> tuple[float, float]:
    """Return a galaxy's (x, y) in a field.

    Raises
    ------
    UnusableImageError
        If it is not at least ``margin_px`` from each edge.
    """
    x, y = image.astrometry.pixel(ra_deg, dec_deg)
    if not (room := float(room_px(x, y, image.shape))) >= 0:
        raise UnusableImageError("its position lies outside its field")
    if room < margin_px:
        raise UnusableImageError(f"it lies {room:.0f} pixels from its field's edge, and needs {margin_px}")
    return float(x), float(y)


def _footprints(
    files: Sequence[str], declared: Declared, band: str, unusable: dict[str, str]
) -> Iterator[tuple[str, Astrometry, Shape]]:
    """Yield where each field lies, from its first headers. Those of no use go into ``unusable``."""
    for url, start in _starts(files):
        try:
            hdu = _image_header(url, start, declared, band)
            require_band(header_band(hdu.header), band)
            yield url, Astrometry(hdu.header), stored_shape(hdu)
        except UnusableImageError as error:
            unusable[url] = str(error)


def _near(directions: Array, astrometry: Astrometry, shape: Shape) -> Array:
    """Return the numbers of the directions that lie within a circle around a field."""
    centre, corner = unit_vectors(*astrometry.sky(np.array([shape[1] / 2, 0]), np.array([shape[0] / 2, 0])))
    reach = _SEARCH_MARGIN * np.linalg.norm(corner - centre)
    return np.flatnonzero(directions @ centre > 1 - reach**2 / 2)


def _starts(files: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    with ThreadPoolExecutor(_READERS) as readers:
        for first in range(0, len(files), _BATCH):
            batch = files[first : first + _BATCH]
            yield from zip(batch, readers.map(read_start, batch), strict=True)


def _image_header(url: str, start: bytes, declared: Declared, band: str) -> Hdu:
    if hdus := image_headers(start):
        with suppress(InputError):
            return image_hdu(hdus, declared.hdu, url, band)
    return image_hdu(open_fits(url, field=True), declared.hdu, url, band)
