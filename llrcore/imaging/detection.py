"""Which pixels of a whole field belong to a source."""

import numpy as np
from scipy import ndimage

from llrcore.arrays import Array
from llrcore.imaging.background import DETECTION_KERNEL

_FEWEST_PIXELS = 5
_WEIGHTS: list[float] = (DETECTION_KERNEL.sum(axis=0) / DETECTION_KERNEL.sum()).tolist()
_REACH_PX = len(_WEIGHTS) // 2
_STRIP_ROWS = 16  # few enough to stay in the processor's cache


def source_pixels(image: Array, rms: Array, missing: Array) -> Array:
    """Mark every group of five or more touching pixels where the smoothed image is above its noise.

    This is the union of the segments that SEP finds with RealSim's settings, before it cleans away those in
    the wings of others. Nothing is deblended or measured, which is most of SEP's work.

    Parameters
    ----------
    image
        A field with its background removed.
    rms
        The noise of each pixel before smoothing.
    missing
        True on pixels that have no value. They count as zero, and belong to no source.
    """
    padded = np.zeros(np.add(image.shape, 2 * _REACH_PX), image.dtype)
    np.copyto(padded[_REACH_PX:-_REACH_PX, _REACH_PX:-_REACH_PX], image, where=~missing)
    marked = ~missing
    for top in range(0, len(image), _STRIP_ROWS):
        rows, strip = slice(top, top + _STRIP_ROWS), padded[top : top + _STRIP_ROWS + 2 * _REACH_PX]
        marked[rows] &= rms[rows] < _smoothed(_smoothed(strip).T).T
    groups = ndimage.label(marked, np.ones((3, 3)))[0][marked]
    marked[marked] = np.bincount(groups)[groups] >= _FEWEST_PIXELS
    return marked


def _smoothed(image: Array) -> Array:
    """Convolve along the first axis, which loses its padding. The kernel is Gaussian, so it separates."""
    size = len(image) - 2 * _REACH_PX
    smooth: Array = _WEIGHTS[_REACH_PX] * image[_REACH_PX:][:size]
    for k in range(_REACH_PX):
        smooth += _WEIGHTS[k] * (image[k:][:size] + image[2 * _REACH_PX - k :][:size])
    return smooth
