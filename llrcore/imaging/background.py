"""The sky level, its noise and the neighbours in a stamp."""

import math
from dataclasses import dataclass

import numpy as np
import sep
from scipy import ndimage

from llrcore.arrays import Array, Shape
from llrcore.errors import UnusableImageError

MAX_OFFSET_PX = 8
"""How far a galaxy's centre may lie from the middle of its image."""

_MOST_CLIPS = 10
_OFFSETS = np.arange(-3, 4)
DETECTION_KERNEL = np.exp(-4 * np.log(2) * np.add.outer(_OFFSETS**2, _OFFSETS**2) / 3**2)
"""A Gaussian of FWHM 3 pixels, as in RealSim."""


@dataclass(frozen=True, kw_only=True)
class Stamp:
    """An image in nMgy per pixel with its sky removed.

    ``mask`` marks neighbours and missing pixels, which are zero in ``image``. ``galaxy`` marks the source in
    the middle, and is all False when there is none.
    """

    image: Array
    mask: Array
    galaxy: Array
    sky_rms_nmgy: float


def border(shape: Shape) -> Array:
    """Mark the outer eighth of each side of a stamp, where the sky is measured."""
    marked = np.ones(shape, bool)
    width = min(shape) // 8
    marked[width:-width, width:-width] = False
    return marked


def noise_rms(image: Array) -> float:
    """Return the noise per pixel, ignoring NaNs, from differences between pixels two apart.

    Differences are blind to gradients. A clipped deviation is used because a median one moves in steps of
    about 25% on whole-number counts.
    """
    pairs = np.concatenate([(image[2:] - image[:-2]).ravel(), (image[:, 2:] - image[:, :-2]).ravel()])
    return _clipped(pairs)[1] / math.sqrt(2)


def noise_on_a_level(image: Array) -> float:
    """Return the noise of a sky that an image still holds: 0 unless its border is white noise on a level."""
    if min(image.shape) < 8:
        return 0
    edge = np.where(border(image.shape), image, np.nan)
    # Second differences of white noise are alike at any lag; those of a smooth profile grow as its square.
    near, far = (
        _clipped(edge[: -2 * lag] - 2 * edge[lag:-lag] + edge[2 * lag :])[1] / 6**0.5 for lag in (1, 2)
    )
    return near if far < 1.5 * near and np.nanquantile(edge, 0.05) > 3 * near else 0


def subtract_sky(image: Array) -> Stamp:
    """Find the sources in a stamp, then measure the sky on the part of its border that neighbours leave.

    Raises
    ------
    UnusableImageError
        If the border has no noise, or too few pixels that are present.
    """
    missing = ~np.isfinite(image)
    measured = border(image.shape) & ~missing
    if measured.sum() < 200:
        raise UnusableImageError("too few pixels at the image's border to measure the sky")
    image = image.astype("float64", copy=False)
    sky = np.where(measured, image, np.nan)
    level, rms = _clipped(sky)[0], noise_rms(sky)
    if not rms > 0:
        raise UnusableImageError("the image has no sky noise, so it is not an observation")
    light = np.where(missing, 0, image - level)
    labels = _segment(light, rms)
    galaxy = _with_clumps(_central_source(labels), labels, light)
    neighbours = ndimage.binary_dilation((labels > 0) & ~galaxy, iterations=3) & ~galaxy

    if 200 <= (measured & ~neighbours).sum() < measured.sum():
        sky = np.where(neighbours, np.nan, sky)
        level, rms = _clipped(sky)[0], noise_rms(sky)
        light = np.where(missing, 0, image - level)
    return Stamp(image=light.astype("float32"), mask=neighbours | missing, galaxy=galaxy, sky_rms_nmgy=rms)


def _clipped(values: Array) -> tuple[float, float]:
    """Return the mean and deviation of the finite values within four deviations of the mean.

    A Gaussian loses 0.05% of its width. Both are NaN if no value is finite.

    This is Astropy's `sigma_clip`, which takes nearly twice as long to cut the sky library (the benchmark
    `clipping`). SciPy's has no limit on its rounds, so it would change the sky of some real galaxies.
    """
    finite = np.isfinite(values)
    values = (values if finite.all() else values[finite]).astype("float64").ravel()
    if not len(values):
        return math.nan, math.nan
    # Clipped values become zeros, which add to no sum: taking them out would cost more than the sums do.
    offsets, clipped = np.empty_like(values), np.empty(0, int)
    for _ in range(_MOST_CLIPS + 1):
        count = len(values) - len(clipped)
        mean = values.sum() / count
        np.subtract(values, mean, out=offsets)[clipped] = 0
        deviation = math.sqrt(offsets @ offsets / count)
        # The squares of a noise-free image's faint tails may round to zero.
        if not deviation or not len(beyond := (np.abs(offsets, out=offsets) > 4 * deviation).nonzero()[0]):
            break
        values[beyond] = 0
        clipped = np.concatenate([clipped, beyond])
    return float(mean), deviation


def _segment(image: Array, rms: float) -> Array:
    # SEP's buffers are global and allocated on every call: at a whole field's size they cost 100 ms.
    sep.set_extract_pixstack(2 * image.size)
    sep.set_sub_object_limit(1024)
    labels: Array = sep.extract(
        image.astype("float32"),
        1.0,
        err=rms,
        filter_kernel=DETECTION_KERNEL,
        filter_type="conv",
        deblend_nthresh=16,
        deblend_cont=0.01,
        segmentation_map=True,
    )[1]
    return labels


def _central_source(labels: Array) -> Array:
    """Mark the segment with the most weight near the middle."""
    y, x = (np.arange(size) - size // 2 for size in labels.shape)
    r2 = np.add.outer(y**2, x**2)
    near: Array = (r2 <= MAX_OFFSET_PX**2) & (labels > 0)
    if not near.any():
        return near
    marked: Array = labels == np.bincount(labels[near], np.exp(-r2[near] / 18)).argmax()
    return marked


def _with_clumps(galaxy: Array, labels: Array, light: Array) -> Array:
    """Give a galaxy back the clumps that deblending split from it.

    A touching segment is a neighbour only if its peak is at least twice as bright as the pass between them.
    """
    if not labels[ndimage.binary_dilation(galaxy) & ~galaxy].any():
        return galaxy
    smooth = ndimage.uniform_filter(light, 3)
    while True:
        edge = ndimage.binary_dilation(galaxy) & ~galaxy
        clumps = [
            label
            for label in np.unique(labels[edge])
            if label and smooth[labels == label].max() < 2 * smooth[edge & (labels == label)].max()
        ]
        if not clumps:
            return galaxy
        galaxy = galaxy | np.isin(labels, clumps)
