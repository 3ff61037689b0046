"""Cropping, padding, binning and turning images."""

import numpy as np

from llrcore.arrays import Array, Shape


def central(image: Array, shape: Shape) -> Array:
    """Return the middle of an image at another shape, cropped or padded with zeros.

    Index ``size // 2`` of the input lands on index ``size // 2`` of the output, along each axis.
    """
    result = np.zeros(shape, image.dtype)
    shared = tuple(map(min, image.shape, shape))
    result[middle_slices(shape, shared)] = image[middle_slices(image.shape, shared)]
    return result


def middle_slices(shape: Shape, part: Shape) -> tuple[slice, ...]:
    return tuple(slice(n // 2 - m // 2, n // 2 - m // 2 + m) for n, m in zip(shape, part, strict=True))


def block_sum(image: Array, factor: int) -> Array:
    """Sum each ``factor × factor`` block of pixels."""
    height, width = image.shape
    summed: Array = image.reshape(height // factor, factor, width // factor, factor).sum(axis=(1, 3))
    return summed


def turned(image: Array, code: int) -> Array:
    """Return one of the eight flips and quarter turns of an image, for a code in 0–7."""
    return np.rot90(image.T if code >= 4 else image, code % 4)
