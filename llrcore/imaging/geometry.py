"""Cropping, padding, binning and turning images."""

import numpy as np

from llrcore.arrays import Array

Shape = tuple[int, ...]


def central(image: Array, shape: Shape) -> Array:
    """Return the middle of an image at another shape, cropped or padded with zeros.

    Index ``size // 2`` of the input lands on index ``size // 2`` of the output, along each axis.
    """
    result = np.zeros(shape, image.dtype)
    shared = tuple(map(min, image.shape, shape))
    result[_middle(shape, shared)] = image[_middle(image.shape, shared)]
    return result


def _middle(shape: Shape, part: Shape) -> tuple[slice, ...]:
    return tuple(slice(n // 2 - m // 2, n // 2 - m // 2 + m) for n, m in zip(shape, part, strict=True))


def block_sum(image: Array, factor: int) -> Array:
    """Sum each ``factor × factor`` block of pixels."""
    height, width = image.shape
    summed: Array = image.reshape(height // factor, factor, width // factor, factor).sum(axis=(1, 3))
    return summed


def turned(image: Array, code: int) -> Array:
    """Return one of the eight flips and quarter turns of an image, for a code in 0–7."""
    return np.rot90(image.T if code >= 4 else image, code % 4)


def rebin(image: Array, ratio: float) -> tuple[Array, float]:
    """Share each pixel's flux, by area, among pixels ``ratio`` times as wide.

    The new grid covers the whole image and has the same centre, so the total flux and its position are kept.

    Returns
    -------
    rebinned
    blur_px2
        The variance, in new pixels squared along one axis, by which the old and new pixels together have
        blurred the light. It is 1/12, the response of one pixel, when the grids line up.
    """
    rows, row_blur = _overlaps(image.shape[0], ratio)
    columns, column_blur = _overlaps(image.shape[1], ratio)
    return rows @ image @ columns.T, (row_blur + column_blur) / 2


def _overlaps(size: int, ratio: float) -> tuple[Array, float]:
    count = int(np.ceil(size / ratio - 1e-6))
    old = (np.arange(size + 1) - size / 2) / ratio
    new = np.arange(count + 1) - count / 2
    shares = np.diff(np.clip((new[:, None] - old[:-1]) * ratio, 0, 1), axis=0)
    moved = (new[:-1] + 0.5)[:, None] - (old[:-1] + 0.5 / ratio)
    return shares, float((shares * moved**2).sum() / size + 1 / (12 * ratio**2))
