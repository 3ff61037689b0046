"""Which pixels of a survey image are missing."""

import numpy as np
from scipy import ndimage

from llrcore.arrays import Array, Shape
from llrcore.errors import UnusableImageError
from llrcore.imaging.background import noise_rms
from llrcore.imaging.geometry import central
from llrcore.io import urls
from llrcore.io.fits.files import open_fits
from llrcore.io.fits.hdus import as_float64, image_hdu, stored_plane
from llrcore.surveys.identifiers import file_stem
from llrcore.surveys.records import companion_url
from llrcore.surveys.settings import DeclaredObservation

_FAR_BELOW_SKY = 50
"""In units of the noise."""
_CHANCE = 1e-6
"""Zeros are missing pixels if fewer images than this would have so many together by chance."""
_SHAPES_PER_PIXEL = 7
"""There are fewer than 7ⁿ shapes of n touching pixels."""


def read_mask(declared: DeclaredObservation, image_id: str, url: str, shape: Shape) -> Array | None:
    """Return the mask of the image at ``url``: from the file `mask`, or else from its own `mask_hdu`."""
    if declared.mask is None and declared.mask_hdu is None:
        return None
    source = companion_url(declared.mask, image_id, file_stem(url)) if declared.mask else url
    if not urls.stat(source):
        raise UnusableImageError(f"its mask {source} does not exist")
    mask = stored_plane(image_hdu(open_fits(source, field=True), declared.mask_hdu, source), None, source)
    if mask.shape != shape:
        raise UnusableImageError(f"its mask has the shape {mask.shape}, and the image {shape}")
    return mask


def without_fill(stored: Array) -> Array:
    """Return a copy in float64, with NaN for the values that stand for missing pixels.

    Those are infinities and their float32 stand-ins; 5 × 5 blocks of zero or of the lowest value, which
    cutout tools put beyond the edge of a field; strips and other groups of zeros that are too large to be
    chance; and pixels such as −9999 that lie far below the sky.
    """
    values = as_float64(stored)
    values[np.abs(values) >= 1e30] = np.nan
    zeros = values == 0
    for fill in (0, np.fmin.reduce(values, axis=None)):
        if (same := values == fill).sum() >= 25:
            values[ndimage.binary_opening(same, np.ones((5, 5)))] = np.nan
    if by_chance := np.count_nonzero(values == 0):
        values[_improbable(zeros, by_chance / np.isfinite(values).sum())] = np.nan
    middle = central(values, tuple(min(size, 128) for size in values.shape))
    if np.isfinite(middle).mean() > 0.5 and min(middle.shape) > 4:
        values[values < np.nanquantile(middle, 0.05) - _FAR_BELOW_SKY * noise_rms(middle)] = np.nan
    return values


def _improbable(zeros: Array, share: float) -> Array:
    """Mark the zeros that touch more others than they would if that ``share`` of pixels were zero at random.

    Whole-number counts have many true zeros. There, only straight runs can be told from chance.
    """
    marked = np.zeros_like(zeros)
    along_row = np.outer([0, 1, 0], [1, 1, 1])
    for touching, shapes in ((np.ones((3, 3)), _SHAPES_PER_PIXEL), (along_row, 1), (along_row.T, 1)):
        if shapes * share < 1:
            groups = ndimage.label(zeros, touching)[0][zeros]
            marked[zeros] |= np.bincount(groups)[groups] > np.log(_CHANCE / zeros.size) / np.log(
                shapes * share
            )
    return marked
