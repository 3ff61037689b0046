"""Moving an image onto pixels of another size. Both ways keep its flux and its centre."""

from functools import lru_cache

import numpy as np

from llrcore.arrays import Array, Shape

SINC_REACH_PX = 12
_BLOCK_PX = 16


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
    ``within``, only as much of its middle is made as covers that shape. It has the precision of ``image``.
    """
    for axis in (0, 1):
        blocks = _sinc_blocks(len(image), ratio, within and within[axis], image.dtype.name)
        image = np.concatenate([shares @ image[old] for old, shares in blocks]).T
    return image


@lru_cache(maxsize=8)
def _sinc_blocks(size: int, ratio: float, within: int | None, dtype: str) -> list[tuple[slice, Array]]:
    """Return, for each block of new pixels, the old ones that reach it and their ``[new, old]`` shares."""
    band = min(ratio, 1)
    reach = SINC_REACH_PX / band
    count = _covering(size, ratio) + 2 * int(reach)
    if within is not None:
        count = min(count, within + (within - count) % 2)
    old = (np.arange(size)[:, None] - (size - 1) / 2) / ratio + (count - 1) / 2
    new = np.ceil(old - reach).astype(int) + np.arange(int(2 * reach) + 1)
    # The first and last columns collect what falls beyond the new pixels.
    matrix = np.zeros((size, count + 2))
    np.put_along_axis(matrix, new.clip(-1, count) + 1, sinc_shares((new - old) * band), axis=1)
    blocks = []
    for first in range(0, count, _BLOCK_PX):
        end = min(first + _BLOCK_PX, count)
        near = slice(*np.searchsorted(old[:, 0], (first - reach, end + reach)))
        blocks.append((near, matrix[near, first + 1 : end + 1].T.astype(dtype, "C")))
    return blocks


def _covering(size: int, ratio: float) -> int:
    """Count the new pixels that cover an axis: odd or even as the old are, so both line up in the middle."""
    count = int(np.ceil(size / ratio - 1e-6))
    return count + (count - size) % 2
