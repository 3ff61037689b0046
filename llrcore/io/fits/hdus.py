"""The HDUs of an open file, and which of them and of their planes is the image."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from llrcore.arrays import Array, Shape
from llrcore.errors import InputError, LlrError, UnusableImageError
from llrcore.io.fits.headers import Header, band_name, header_band

_BAND_ROWS = 128
_ANCILLARY = re.compile(
    r"(?<![a-z])(invvar|ivar|variance|var|rms|err|error|sigma|weight|wht|mask|dq|(?<!image_)(?<!no_)psf)$"
)


@dataclass(frozen=True)
class Hdu:
    """One header and its data. The header has the primary header's cards too, and no malformed ones."""

    name: str
    header: Header
    data: Any

    @property
    def is_image(self) -> bool:
        return self.data is not None and self.data.dtype.names is None

    @property
    def ancillary(self) -> str | None:
        """What its cards or name say that it holds in place of the sky: ``invvar``, ``psf`` and so on."""
        labels = (*map(self.header.get, ("IMAGETYP", "IMTYPE", "EXTTYPE")), self.name)
        return next((found[1] for label in labels if (found := _ANCILLARY.search(str(label).lower()))), None)

    @property
    def columns(self) -> set[str]:
        """The names of a table's columns. Anything else has none."""
        return set() if self.data is None else set(self.data.dtype.names or ())


class Sections:
    """An image that stays in its file. Whole numbers index its planes, and two slices then read a part.

    Rows are read in bands, which are kept: many cuts from one mosaic never cost more than reading it once.
    """

    def __init__(self, hdu: Any, plane: tuple[int, ...] = ()) -> None:
        self._hdu, self._plane, self._bands = hdu, plane, dict[int, Array]()
        self.shape, self.dtype = hdu.shape[len(plane) :], np.dtype("float64")
        self.ndim, self.size = len(self.shape), math.prod(self.shape)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __array__(self, *_: Any, **__: Any) -> Array:
        with rejecting_damage():
            return as_float64(self._hdu.section[(*self._plane, ...)])

    def __getitem__(self, key: tuple[Any, ...]) -> Any:
        if not key or not isinstance(key[0], slice):
            return Sections(self._hdu, self._plane + key)
        top, bottom, _ = key[0].indices(len(self))
        step = max(_BAND_ROWS, getattr(self._hdu, "tile_shape", (0, 0))[-2])
        starts = range(top - top % step, bottom, step)
        with rejecting_damage():
            for row in (row for row in starts if row not in self._bands):
                self._bands[row] = self._hdu.section[(*self._plane, slice(row, min(row + step, len(self))))]
        parts = [self._bands[row][max(top - row, 0) : bottom - row, key[1]] for row in starts]
        return as_float64(np.vstack(parts))


@contextmanager
def rejecting_damage() -> Iterator[None]:
    """Turn Astropy's many errors for a damaged file into a reject. A failure of storage stays what it is."""
    try:
        with warnings.catch_warnings(action="ignore"):  # SDSS headers break the standard in harmless ways
            yield
    except (LlrError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).partition(". ")[0][:200]
        raise UnusableImageError(f"the file is cut short, damaged or not FITS ({cause})") from error


def image_hdu(hdus: list[Hdu], choice: int | str | None, url: str, band: str | None = None) -> Hdu:
    """Pick the image: the chosen HDU, else the primary one, ``SCI``, ``IMAGE`` or the only one.

    Given a ``band``, HDUs that state another and `Hdu.ancillary` ones give way. If none is of the band,
    a primary image is still returned: its header is all that a caller needs to read to refuse it.
    """
    images = [hdu for hdu in hdus if hdu.is_image]
    if choice is not None:
        wanted = str(choice).upper()
        images = [hdu for i, hdu in enumerate(hdus) if hdu.is_image and wanted in (str(i), hdu.name.upper())]
        if not images:
            raise InputError(f"{url} has no image in `hdu` {choice}.")
    if band and images:
        images = [hdu for hdu in images if not hdu.ancillary] or images
        of_band = [hdu for hdu in images if header_band(hdu.header) in (None, band_name(band))]
        if not of_band and images[0] is not hdus[0]:
            raise UnusableImageError(f"the image is in the {' or '.join(bands_of(images))} band, not {band}")
        images = of_band or images
    if images and images[0] is hdus[0]:
        images = images[:1]
    images = [hdu for hdu in images if {hdu.name, hdu.header.get("EXTTYPE")} & {"SCI", "IMAGE"}] or images
    if len(images) > 1:
        names = (f"{i} {hdu.name}".strip() for i, hdu in enumerate(hdus) if any(hdu is one for one in images))
        raise InputError(f"{url} holds several images (HDUs {', '.join(names)}). Set `hdu`.")
    if not images or images[0].data.size == 0:
        raise UnusableImageError("the file holds no image")
    return images[0]


def bands_of(hdus: list[Hdu]) -> list[str]:
    """Return the bands that the headers of images state, each once."""
    return list(dict.fromkeys(filter(None, (header_band(hdu.header) for hdu in hdus if hdu.is_image))))


def as_float64(stored: Array) -> Array:
    """Return a copy of stored values. Some writers mark a missing one with a signalling NaN."""
    with np.errstate(invalid="ignore"):
        return np.array(stored, "float64")


def stored_plane(hdu: Hdu, plane: int | None, url: str) -> Array:
    """Return the data, or one plane of a cube, without a copy: in their stored type, or as `Sections`."""
    area = math.prod(stored_shape(hdu))
    if (count := hdu.data.size // area) > 1 and (plane is None or plane >= count):
        raise InputError(f"{url} is a cube of {count} images. Set `plane`, from 0 to {count - 1}.")
    chosen: Array = hdu.data[tuple(map(int, np.unravel_index((plane or 0) % count, hdu.data.shape[:-2])))]
    return chosen


def stored_shape(hdu: Hdu) -> Shape:
    """Return the height and width of an image, or of each plane of a cube."""
    if hdu.data.ndim < 2:
        raise UnusableImageError("the file holds a list of values, not an image")
    if hdu.data.size == 0:
        raise UnusableImageError("the file holds no image")
    return tuple(hdu.data.shape[-2:])
