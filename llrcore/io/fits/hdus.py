"""The HDUs of an open file, and which of them and of their planes is the image."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from llrcore.arrays import Array, Shape
from llrcore.errors import InputError, UnusableImageError
from llrcore.io.fits.headers import Header


@dataclass(frozen=True)
class Hdu:
    """One header and its data. The header has the primary header's cards too, and no malformed ones."""

    name: str
    header: Header
    data: Any

    @property
    def is_image(self) -> bool:
        return self.data is not None and self.data.dtype.names is None


def image_hdu(hdus: list[Hdu], choice: int | str | None, url: str) -> Hdu:
    """Pick the image: the chosen HDU, else the primary one, ``SCI``, ``IMAGE`` or the only one."""
    images = [hdu for hdu in hdus if hdu.is_image]
    if choice is not None:
        wanted = str(choice).upper()
        images = [hdu for i, hdu in enumerate(hdus) if hdu.is_image and wanted in (str(i), hdu.name.upper())]
        if not images:
            raise InputError(f"{url} has no image in `hdu` {choice}.")
    elif hdus[0].is_image:
        images = hdus[:1]
    images = [hdu for hdu in images if {hdu.name, hdu.header.get("EXTTYPE")} & {"SCI", "IMAGE"}] or images
    if len(images) > 1:
        raise InputError(f"{url} holds several images ({', '.join(hdu.name for hdu in images)}). Set `hdu`.")
    if not images or images[0].data.size == 0:
        raise UnusableImageError("the file holds no image")
    return images[0]


def image_plane(hdu: Hdu, plane: int | None, url: str) -> Array:
    """Return a 2-D image as float64: the data themselves, or one plane of a cube."""
    return as_float64(stored_plane(hdu, plane, url))


def as_float64(stored: Array) -> Array:
    """Return a copy of stored values. Some writers mark a missing one with a signalling NaN."""
    with np.errstate(invalid="ignore"):
        return np.array(stored, "float64")


def stored_plane(hdu: Hdu, plane: int | None, url: str) -> Array:
    """Return what `image_plane` does without a copy, in the type that it is stored in."""
    planes = hdu.data.reshape(-1, *stored_shape(hdu))
    if len(planes) > 1 and (plane is None or plane >= len(planes)):
        raise InputError(
            f"{url} is a cube of {len(planes)} images. Set `plane`, from 0 to {len(planes) - 1}."
        )
    chosen: Array = planes[plane if len(planes) > 1 else 0]
    return chosen


def stored_shape(hdu: Hdu) -> Shape:
    """Return the height and width of an image, or of each plane of a cube."""
    if hdu.data.ndim < 2:
        raise UnusableImageError("the file holds a list of values, not an image")
    if hdu.data.size == 0:
        raise UnusableImageError("the file holds no image")
    return tuple(hdu.data.shape[-2:])
