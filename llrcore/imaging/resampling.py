"""Moving an image onto pixels of another size. Both ways keep its flux and its centre."""

from functools import lru_cache

import numpy as np

from llrcore.arrays import Array
from llrcore.imaging.geometry import Shape

SINC_REACH_PX = 12


def sinc_shares(distance_px: Array) -> Array:
    """Share a point's flux among pixels at these distances (last axis), keeping its position and width."""
    shares = np.sinc(distance_px) * np.exp(-(distance_px**2) / 18) * (np.abs(distance_px) < SINC_REACH_PX)
    normalised: Array = shares / shares.sum(axis=-1, keepdims=True)
    return normalised


def rebin(image: Array, ratio: float) -> Array:
    """Share each pixel's flux, by area, among pixels ``ratio`` times as wide, as RealSim does.

    The new pixels add their own blur, and how much a compact source gets depends on where it falls in them.
    """

    def shares(size: int) -> Array:
        old = (np.arange(size) - size / 2) / ratio
        count = _covering(size, ratio)
        edges = np.arange(count + 1) - count / 2
        overlaps: Array = np.diff(np.clip((edges - old[:, None]) * ratio, 0, 1))
        return overlaps

    rebinned: Array = shares(image.shape[0]).T @ image @ shares(image.shape[1])
    return rebinned


def resample(image: Array, ratio: float, *, within: Shape | None = None) -> Array:
    """Share each pixel's flux among pixels ``ratio`` times as wide by a windowed sinc, which adds no blur.

    The result has a margin, and rings around sharp features until it is convolved with a PSF. With
    ``within``, only as much of its middle is made as covers that shape.
    """
    (rows, along_y), (columns, along_x) = (
        _sinc_matrix(size, ratio, within and within[axis]) for axis, size in enumerate(image.shape)
    )
    resampled: Array = along_y.T @ image[rows, columns] @ along_x
    return resampled


@lru_cache(maxsize=8)
def _sinc_matrix(size: int, ratio: float, within: int | None) -> tuple[slice, Array]:
    """Return the old pixels of an axis that reach the new ones, and their shares as ``[old, new]``."""
    band = min(ratio, 1)
    reach = SINC_REACH_PX / band
    count = _covering(size, ratio) + 2 * int(reach)
    if within is not None:
        count = min(count, within + (within - count) % 2)
    old = (np.arange(size) - (size - 1) / 2) / ratio + (count - 1) / 2
    unused = int((old <= -reach).sum())
    used = slice(unused, size - unused)
    new = np.ceil(old[used, None] - reach).astype(int) + np.arange(int(2 * reach) + 1)
    # The first and last columns collect what falls beyond the new pixels.
    matrix = np.zeros((len(new), count + 2))
    np.put_along_axis(matrix, new.clip(-1, count) + 1, sinc_shares((new - old[used, None]) * band), axis=1)
    return used, matrix[:, 1:-1]


def _covering(size: int, ratio: float) -> int:
    """Count the new pixels that cover an axis: odd or even as the old are, so both line up in the middle."""
    count = int(np.ceil(size / ratio - 1e-6))
    return count + (count - size) % 2
