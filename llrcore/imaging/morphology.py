"""Classical morphology from statmorph (Rodriguez-Gomez et al. 2019), for the second opinion."""

import warnings
from functools import cache

import numpy as np
from scipy import ndimage

from llrcore.arrays import Array
from llrcore.columns import MORPHOLOGY
from llrcore.errors import InputError

_SMOOTHING_PX = 5
_THRESHOLD_SIGMAS = 0.6
"""In units of one pixel's noise: 3σ of the smoothed image."""
_SEARCH_RADIUS_PX = 3
_BAD_FLAG = 2
_INVALID = -99.0


def measure_morphology(
    image: Array, mask: Array, *, sky_rms: float, gain: float, centre_xy: tuple[float, float]
) -> dict[str, float]:
    """Measure Gini, M20, concentration, asymmetry and smoothness of the galaxy at ``centre_xy``.

    Parameters
    ----------
    image
        A sky-subtracted stamp.
    mask
        True on neighbours and missing pixels.
    sky_rms
        The noise of one sky pixel, in the image's units.
    gain
        Electrons per image unit.
    centre_xy
        The galaxy's position in pixels, to within three.

    Returns
    -------
    dict
        Keyed by :data:`llrcore.columns.MORPHOLOGY`. All are NaN if nothing is detected there, or if
        statmorph flags the measurement as bad.

    Raises
    ------
    InputError
        If statmorph is not installed.
    """
    measure = _source_morphology()
    unmeasured = dict.fromkeys(MORPHOLOGY, np.nan)
    mask = np.asarray(mask, dtype=bool) | ~np.isfinite(image)
    image = np.where(mask, 0.0, image).astype(float)
    segment = _segment(image, mask, sky_rms, centre_xy)
    if not segment.any():
        return unmeasured
    with warnings.catch_warnings(action="ignore"):  # statmorph's flag says the same, once a galaxy
        try:
            source = measure(image, segment.astype(int), 1, mask=mask, gain=gain)
        except (ValueError, IndexError, AssertionError):  # how statmorph and photutils meet degenerate shapes
            return unmeasured
    values = {name: float(source[name]) for name in MORPHOLOGY}
    valid = all(np.isfinite(value) and value != _INVALID for value in values.values())
    return unmeasured if source.flag >= _BAD_FLAG or not valid else values


def _segment(image: Array, mask: Array, sky_rms: float, centre_xy: tuple[float, float]) -> Array:
    """Return the connected pixels above the sky that hold the brightest point near the centre."""
    smooth = ndimage.uniform_filter(image, _SMOOTHING_PX)
    labels, _ = ndimage.label((smooth > _THRESHOLD_SIGMAS * sky_rms) & ~mask)
    y, x = np.indices(image.shape)
    near = (np.hypot(x - centre_xy[0], y - centre_xy[1]) <= _SEARCH_RADIUS_PX) & (labels > 0)
    if not near.any():
        return np.asarray(near)
    return np.asarray(labels == labels[near][smooth[near].argmax()])


@cache
def _source_morphology() -> type:
    """Return statmorph's class without its Sérsic fit and MID statistics, which take most of its time."""
    try:
        from statmorph import SourceMorphology
    except ImportError as error:
        raise InputError(
            "The second opinion needs statmorph. Install the 'morphology' extra: "
            "pip install 'galaxy-llr[morphology]'."
        ) from error

    class FiveStatistics(SourceMorphology):
        def _calculate_morphology(self) -> None:
            for name in MORPHOLOGY:
                self[name]

        def _check_segmaps(self) -> None:
            """Skip the comparison with the MID segment, which can only mark a galaxy as suspect."""

    return FiveStatistics
