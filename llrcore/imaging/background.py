"""The sky level, its noise and the neighbours in a stamp."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import sep
from scipy import ndimage

from llrcore.arrays import Array, Shape
from llrcore.errors import UnusableImageError
from llrcore.imaging.convolution import FWHM_PER_SIGMA
from llrcore.imaging.correlation import LINEAR, STRONG, Correlation
from llrcore.imaging.filling import nearest_present

MAX_OFFSET_PX = 8
"""How far a galaxy's centre may lie from the middle of its image."""

_MOST_CLIPS = 10
_FEWEST_PIXELS = 200
_FAR_PX = 8
_LEVEL_SAMPLE_PX = 2**18
"""Evenly spaced columns of this many pixels give a large image's noise to 0.4%."""
_RINGING = (-0.8, 0.15)
"""From that of Lanczos interpolation to the most that a correlation below `LINEAR` comes with."""
_ERROR_OF_ONE_PAIR = 1.1
"""Found on white noise: the scatter of the correlation, times the root of the pairs along one axis."""
_DETECTION_SIGMA_PX = 3 / FWHM_PER_SIGMA
_OFFSETS = np.arange(-3, 4)
DETECTION_KERNEL = np.exp(-4 * np.log(2) * np.add.outer(_OFFSETS**2, _OFFSETS**2) / 3**2)
"""A Gaussian of FWHM 3 pixels, as in RealSim."""


@dataclass(frozen=True, kw_only=True)
class Stamp:
    """An image in nMgy per pixel with its sky removed.

    ``mask`` marks neighbours and missing pixels, which are zero in ``image``. ``galaxy`` marks the source in
    the middle, and is all False when there is none. ``correlation`` is None unless it was asked for.
    """

    image: Array
    mask: Array
    galaxy: Array
    sky_rms_nmgy: float
    correlation: Correlation | None = None


class Noise(NamedTuple):
    """The noise per pixel, and its correlation if that was measured."""

    rms: float
    correlation: Correlation | None = None

    @property
    def is_strong(self) -> bool:
        return bool(self.correlation and self.correlation.or_white().mean > STRONG)

    @property
    def detection_rms(self) -> float:
        """What sources must exceed. Strongly correlated noise counts as white noise with as many peaks."""
        return self.rms * (
            self.correlation.excess(_DETECTION_SIGMA_PX) if self.correlation and self.is_strong else 1
        )


def border(shape: Shape) -> Array:
    """Mark the outer eighth of each side of a stamp, where the sky is measured."""
    marked = np.ones(shape, bool)
    width = min(shape) // 8
    marked[width:-width, width:-width] = False
    return marked


def noise_rms(image: Array, lag: int = 2) -> float:
    """Return the noise per pixel, ignoring NaNs, from differences between pixels ``lag`` apart.

    Differences are blind to gradients. A clipped deviation is used because a median one moves in steps of
    about 25% on whole-number counts.
    """
    return _clipped(np.concatenate(_differences(image, lag)))[1] / math.sqrt(2)


def measure_noise(image: Array, *, correlated: bool = True) -> Noise:
    """Return the noise of sky whose sources are NaN. Unless it may be ``correlated``, this is `noise_rms`.

    Adjacent pixels differ with a variance of 2 rms² (1 − correlation). Where the correlation reaches further
    than the next pixel, the rms comes from pixels eight apart.
    """
    rms = noise_rms(image)
    if not correlated:
        return Noise(rms)
    adjacent = _differences(image, 1)
    y, x = (_clipped(values)[1] ** 2 / 2 for values in adjacent)
    if not (rms > 0 and x > 0 and y > 0):
        return Noise(rms, Correlation(error=1))
    reaches = (x + y) / 2 < (1 - LINEAR) * rms**2
    if reaches and (far := noise_rms(image, _FAR_PX)) > rms:
        rms = far
    pairs = min(np.isfinite(values).sum() for values in adjacent)
    x, y = (min(max(1 - variance / rms**2, -0.4), 0.99) for variance in (x, y))
    found = Correlation(x, y, error=_ERROR_OF_ONE_PAIR / math.sqrt(pairs))
    if not reaches and found.or_white().mean > 0 and (beyond := noise_rms(image, 4)) > 0:
        second = 1 - (rms / beyond) ** 2
        first = max(1 - (1 - found.mean) * (1 - second), found.error)
        found = replace(found, ringing=float(np.clip(second / first, *_RINGING)))
    return Noise(rms, found)


def _differences(image: Array, lag: int) -> list[Array]:
    return [(image[lag:] - image[:-lag]).ravel(), (image[:, lag:] - image[:, :-lag]).ravel()]


def noise_on_a_level(image: Array) -> float:
    """Return the noise of a sky that an image still holds: 0 unless its border is white noise on a level."""
    if min(image.shape) < 8:
        return 0
    columns = np.s_[:, :: max(image.size // _LEVEL_SAMPLE_PX, 1)]
    edge = np.where(border(image.shape)[columns], image[columns], np.nan)
    # Second differences of white noise are alike at any lag; those of a smooth profile grow as its square.
    near, far = (
        _clipped(edge[: -2 * lag] - 2 * edge[lag:-lag] + edge[2 * lag :])[1] / 6**0.5 for lag in (1, 2)
    )
    return near if far < 1.5 * near and np.nanquantile(edge, 0.05) > 3 * near else 0


def subtract_sky(image: Array, *, correlated: bool = False, bridged: bool = False) -> Stamp:
    """Find the sources in a stamp, then measure the sky on the part of its border that neighbours leave.

    ``correlated`` is as in `measure_noise`. With ``bridged``, a source goes on across missing pixels.

    Raises
    ------
    UnusableImageError
        If the border has no noise, or too few pixels that are present.
    """
    missing = ~np.isfinite(image)
    measured = border(image.shape) & ~missing
    if measured.sum() < _FEWEST_PIXELS:
        raise UnusableImageError("too few pixels at the image's border to measure the sky")
    image = image.astype("float64", copy=False)
    sky = np.where(measured, image, np.nan)
    level, noise = _clipped(sky)[0], measure_noise(sky, correlated=correlated)
    if not noise.rms > 0:
        raise UnusableImageError("the image has no sky noise, so it is not an observation")
    light = np.where(missing, 0, image - level)
    whole = nearest_present(light, missing) if bridged else light
    labels = _segment(whole, noise.detection_rms)
    galaxy = _with_clumps(_central_source(labels), labels, whole)
    neighbours = ndimage.binary_dilation((labels > 0) & ~galaxy, iterations=3) & ~galaxy

    rms, correlation = noise
    if _FEWEST_PIXELS <= (measured & ~neighbours).sum() < measured.sum():
        sky = np.where(neighbours, np.nan, sky)
        level, (rms, correlation) = _clipped(sky)[0], measure_noise(sky, correlated=correlated)
        light = np.where(missing, 0, image - level)
    if correlated and (galaxy & measured).any():
        # The structure of a galaxy that reaches the border would pass for correlated noise.
        correlation = measure_noise(np.where(galaxy | neighbours, np.nan, sky)).correlation
    return Stamp(
        image=light.astype("float32"),
        mask=neighbours | missing,
        galaxy=galaxy,
        sky_rms_nmgy=rms,
        correlation=correlation,
    )


def cutout_noise_rms(image: Array) -> float:
    """Return the noise that `subtract_sky` finds or, if it can find none, that of the whole border."""
    try:
        return subtract_sky(image, correlated=True).sky_rms_nmgy
    except UnusableImageError:
        return noise_rms(np.where(border(image.shape), image, np.nan))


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
