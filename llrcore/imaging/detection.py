"""Which pixels of a whole field belong to a source."""

import numpy as np
from scipy import ndimage

from llrcore.arrays import Array
from llrcore.imaging.background import DETECTION_KERNEL

_FEWEST_PIXELS = 5
_STRIP_ROWS = 32  # few enough to stay in the processor's cache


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
    above = (_smoothed(np.where(missing, 0, image)) > rms) & ~missing
    groups = ndimage.label(above, np.ones((3, 3)))[0][above]
    above[above] = np.bincount(groups)[groups] >= _FEWEST_PIXELS
    marked: Array = above
    return marked


def _smoothed(image: Array) -> Array:
    """Convolve with the detection kernel, which is Gaussian and so works on one axis at a time."""
    weights = (DETECTION_KERNEL.sum(axis=0) / DETECTION_KERNEL.sum()).tolist()
    reach, (height, width) = len(weights) // 2, image.shape
    padded, smooth = np.pad(image, reach), np.empty_like(image)
    for top in range(0, height, _STRIP_ROWS):
        rows = min(_STRIP_ROWS, height - top)
        strip = sum(weight * padded[top + k : top + k + rows] for k, weight in enumerate(weights))
        smooth[top : top + rows] = sum(weight * strip[:, k : k + width] for k, weight in enumerate(weights))
    return smooth
