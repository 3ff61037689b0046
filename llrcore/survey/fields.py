"""Which field each galaxy of a catalogue is cut from, and the cutting."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.geometry import Shape
from llrcore.survey.archive import FieldNumbers, named_field
from llrcore.survey.astrometry import Astrometry
from llrcore.survey.fitsfile import (
    Hdu,
    header_band,
    image_hdu,
    image_headers,
    open_fits,
    read_start,
    require_band,
)
from llrcore.survey.objid import sdss_fields
from llrcore.survey.observations import SurveyImage
from llrcore.survey.settings import Declared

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
    directions = _directions(ra_deg, dec_deg)
    chosen, best = np.full(len(galaxies), None), np.full(len(galaxies), margin_px - 1.0)
    unusable = {}
    for url, start in _starts(files):
        try:
            hdu = _image_header(url, start, declared)
            require_band(header_band(hdu.header), band)
            astrometry, (height, width) = Astrometry(hdu.header), hdu.data.shape[-2:]
        except UnusableImageError as error:
            unusable[url] = str(error)
            continue
        centre, corner = _directions(*astrometry.sky(np.array([width / 2, 0]), np.array([height / 2, 0])))
        reach = _SEARCH_MARGIN * np.linalg.norm(corner - centre)
        if len(near := np.flatnonzero(directions @ centre > 1 - reach**2 / 2)):
            room = room_px(*astrometry.pixel(ra_deg[near], dec_deg[near]), (height, width))
            better = room > best[near]
            chosen[near[better]], best[near[better]] = url, room[better]
    return pd.Series(chosen, galaxies.index, "str"), unusable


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


def _starts(files: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    with ThreadPoolExecutor(_READERS) as readers:
        for first in range(0, len(files), _BATCH):
            batch = files[first : first + _BATCH]
            yield from zip(batch, readers.map(read_start, batch), strict=True)


def _image_header(url: str, start: bytes, declared: Declared) -> Hdu:
    if hdus := image_headers(start):
        with suppress(InputError):
            return image_hdu(hdus, declared, url)
    return image_hdu(open_fits(url, field=True), declared, url)


def _directions(ra_deg: Array, dec_deg: Array) -> Array:
    ra, dec = np.radians(ra_deg), np.radians(dec_deg)
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
