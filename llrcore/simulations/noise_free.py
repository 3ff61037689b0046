"""Noise-free simulated images, calibrated and placed at their redshift."""

from dataclasses import dataclass

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import noise_on_a_level
from llrcore.imaging.geometry import central
from llrcore.io.fits.hdus import as_float64
from llrcore.simulations.placement import place
from llrcore.simulations.view import View
from llrcore.surveys.settings import DeclaredMock
from llrcore.surveys.units import magnitude

_SDSS_NOISE_NMGY_PER_ARCSEC = 0.07
_OWN_NOISE_SHARE = 1 / 7
"""Below this share of a survey's noise, noise on a level may be a radiative transfer code's own."""
_GALAXY_MAG = (5, 60)
_CENTRE_PX = 16
_REMEDY = "if it is a mock observation, set `already_observed: true`"


@dataclass(frozen=True, kw_only=True)
class Mock:
    """A galaxy in nMgy per pixel as it arrives at the telescope: dimmed, with no PSF, sky or noise.

    ``level_noise_nmgy`` is the white noise of a level that fills its border, which only a deeper survey than
    SDSS would show to be sky.
    """

    image: Array
    pixel_scale_arcsec: float
    level_noise_nmgy: float = 0

    def refuse_sky(self, survey_noise_nmgy_per_arcsec: float) -> None:
        """Raise `UnusableImageError` if it holds a sky that would show in a survey of this noise."""
        if self.level_noise_nmgy > _OWN_NOISE_SHARE * survey_noise_nmgy_per_arcsec * self.pixel_scale_arcsec:
            raise UnusableImageError(f"the image already holds sky and noise; {_REMEDY}")

    @property
    def total_mag(self) -> float:
        return magnitude(self.image.sum())


def mock_from(view: View, declared: DeclaredMock, url: str) -> Mock:
    """Calibrate a noise-free image and place it at its redshift.

    Raises
    ------
    UnusableImageError
        If it is not a noise-free image of a galaxy.
    InputError
        If its unit, pixel size or redshift is unknown, or the header and the study disagree.
    """
    if view.observed:
        raise InputError(
            f"{url} is {view.format}, which holds a PSF, sky and noise. Set `already_observed: true`."
        )
    unit = view.calibration(declared, url)
    placed = place(view, declared, unit, url)
    image = unit.to_nmgy_per_pixel(as_float64(view.pixels), placed.pixel_arcsec)
    image *= placed.dimming * placed.shrink**2

    if bad := int((~np.isfinite(image)).sum()):
        raise UnusableImageError(f"{bad} of its pixels are NaN or infinite")
    if not image.sum() > 0:
        raise UnusableImageError("the image holds no light")
    if -image[image < 0].sum() > 0.01 * image.sum():
        raise UnusableImageError(f"the image has negative pixels, so it already holds noise; {_REMEDY}")
    if central(image, (_CENTRE_PX,) * 2).max() < np.median(image[::4, ::4]):
        raise UnusableImageError(
            "its centre is darker than most of it; if its pixels are magnitudes, set `unit: AB mag/arcsec2`"
        )
    if not _GALAXY_MAG[0] < (mag := magnitude(image.sum())) < _GALAXY_MAG[1]:
        raise UnusableImageError(f"its magnitude is {mag:.1f}, which no galaxy has; check its unit")
    scale = placed.pixel_arcsec * placed.shrink
    mock = Mock(image=image, pixel_scale_arcsec=scale, level_noise_nmgy=noise_on_a_level(image))
    mock.refuse_sky(_SDSS_NOISE_NMGY_PER_ARCSEC)
    return mock
