"""Moving an image onto pixels of another size. Both ways keep its flux and its centre."""

import numpy as np

from llrcore.arrays import Array

_SINC_REACH_PX = 12


def sinc_shares(distance_px: Array) -> Array:
    """Share a point's flux among pixels at these distances (last axis), keeping its position and width."""
    shares = np.sinc(distance_px) * np.exp(-(distance_px**2) / 18) * (np.abs(distance_px) < _SINC_REACH_PX)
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


def resample(image: Array, ratio: float) -> Array:
    """Share each pixel's flux among pixels ``ratio`` times as wide by a windowed sinc, which adds no blur.

    The result has a margin, and rings around sharp features until it is convolved with a PSF.
    """
    band = min(ratio, 1)

    def shares(size: int) -> Array:
        count = _covering(size, ratio) + 2 * int(_SINC_REACH_PX / band)
        old, new = (np.arange(size) - (size - 1) / 2) / ratio, np.arange(count) - (count - 1) / 2
        return sinc_shares((new - old[:, None]) * band)

    resampled: Array = shares(image.shape[0]).T @ image @ shares(image.shape[1])
    return resampled


def _covering(size: int, ratio: float) -> int:
    """Count the new pixels that cover an axis: odd or even as the old are, so both line up in the middle."""
    count = int(np.ceil(size / ratio - 1e-6))
    return count + (count - size) % 2
