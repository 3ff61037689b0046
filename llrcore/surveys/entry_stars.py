"""The stars of a sample of one entry's files: the PSF that they share, and how its PSF files compare."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError
from llrcore.imaging.star_psf import StarPsf, psf_of_stars
from llrcore.imaging.stars import Sources, find_sources
from llrcore.surveys.field_stars import field_sources
from llrcore.surveys.reading import SurveyReader
from llrcore.surveys.records import FieldGalaxy, ObservedGalaxy

_ENOUGH, _ENOUGH_FOR_A_GLANCE = 200, 20
"""Sources, after which no more files are read."""
_CUTOUT_PX = 512
_CLEARLY_WRONG = 0.1


@dataclass(frozen=True)
class FileCheck:
    """``ratio`` is the width of the PSFs in the files over that of the ``stars``."""

    stars: StarPsf
    ratio: float

    @property
    def is_wrong(self) -> bool:
        return abs(math.log(self.ratio)) > _CLEARLY_WRONG + 2 * self.stars.error

    @property
    def uncertainty(self) -> float:
        """The files' likely fractional error: their offset beyond its own error, and the stars' spread."""
        return math.sqrt(max(math.log(self.ratio) ** 2 - self.stars.error**2, 0) + self.stars.spread**2)


def pooled_psf(galaxies: Iterable[ObservedGalaxy], reader: SurveyReader) -> tuple[StarPsf | None, bool]:
    """Return the PSF of the stars in the galaxies' files, if any, and whether any file could be read."""
    found = [sources for _, sources in _sources(galaxies, reader, _ENOUGH)]
    return psf_of_stars(Sources.joined(found)) if found else None, bool(found)


def check_files(
    galaxies: Iterable[ObservedGalaxy], reader: SurveyReader, *, glance: bool
) -> FileCheck | None:
    """Compare each star with the PSF file of its own image. None if stars are too few."""
    found: list[Sources] = []
    psfs: list[Array] = []
    for galaxy, sources in _sources(galaxies, reader, _ENOUGH_FOR_A_GLANCE if glance else _ENOUGH):
        with suppress(InputError):
            if len(sources) and (psf := reader.file_psf(galaxy)) is not None:
                found.append(sources)
                psfs += [psf] * len(sources)
    if not found or not (stars := psf_of_stars(Sources.joined(found), Sources.of(np.stack(psfs)).size_px)):
        return None
    return FileCheck(stars, stars.width_ratio(np.average(psfs, axis=0, weights=stars.weights)))


def _sources(
    galaxies: Iterable[ObservedGalaxy], reader: SurveyReader, enough: int
) -> Iterator[tuple[ObservedGalaxy, Sources]]:
    for galaxy in galaxies:
        try:
            image = reader.open(galaxy)
        except InputError:  # the checks and the run say why
            continue
        if isinstance(galaxy, FieldGalaxy):
            sources = field_sources(image)
        else:
            sources = find_sources(image.middle(_CUTOUT_PX), but_middle=True)
        yield galaxy, sources
        if (enough := enough - len(sources)) <= 0:
            return
