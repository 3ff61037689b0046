"""Noise-free simulated images, calibrated and placed at their redshift."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import noise_on_a_level
from llrcore.imaging.geometry import central
from llrcore.io.fits.hdus import as_float64
from llrcore.simulations.view import View, agreed
from llrcore.surveys.settings import DeclaredMock
from llrcore.surveys.units import Unit, magnitude

_SDSS_NOISE_NMGY_PER_ARCSEC = 0.07
_OWN_NOISE_SHARE = 1 / 7
"""Below this share of a survey's noise, noise on a level may be a radiative transfer code's own."""
_GALAXY_MAG = (5, 60)
_CENTRE_PX = 16
_REMEDY = "if it is a mock observation, set `already_observed: true`"
_COSMOLOGY_SPREAD = 0.1
"""Two pixel sizes that differ by more than this share cannot both be right in any usual cosmology."""


@dataclass(frozen=True, kw_only=True)
class Mock:
    """A galaxy in nMgy per pixel as it arrives at the telescope: dimmed, with no PSF, sky or noise.

    ``level_noise_nmgy`` is the white noise of a level that fills its border, which only a deeper survey than
    SDSS would show to be sky. ``psf`` is any blur that it holds after all, on the survey's pixels.
    """

    image: Array
    pixel_scale_arcsec: float
    level_noise_nmgy: float = 0
    psf: Array | None = None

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
    if view.blurred_by and not (declared.psf or declared.psf_fwhm_arcsec):
        raise InputError(
            f"{url} already holds a PSF ({view.blurred_by}), and would be blurred twice. Give images without "
            "it, or state it as `psf` or `psf_fwhm_arcsec`."
        )
    unit = view.calibration(declared, url)
    pixel_arcsec, dimming, shrink = _place(view, declared, unit, url)
    image = unit.to_nmgy_per_pixel(as_float64(view.pixels), pixel_arcsec)
    image *= dimming * shrink**2

    if bad := int((~np.isfinite(image)).sum()):
        raise UnusableImageError(f"{bad} of its pixels are NaN or infinite")
    if not image.sum() > 0:
        raise UnusableImageError("the image holds no light")
    if -image[image < 0].sum() > 0.01 * image.sum() or has_negative_noise(image):
        raise UnusableImageError(f"the image has negative pixels, so it already holds noise; {_REMEDY}")
    if central(image, (_CENTRE_PX,) * 2).max() < np.median(image[::4, ::4]):
        raise UnusableImageError(
            "its centre is darker than most of it; if its pixels are magnitudes, set `unit: AB mag/arcsec2`"
        )
    if not _GALAXY_MAG[0] < (mag := magnitude(image.sum())) < _GALAXY_MAG[1]:
        raise UnusableImageError(f"its magnitude is {mag:.1f}, which no galaxy has; check its unit")
    scale = pixel_arcsec * shrink
    mock = Mock(image=image, pixel_scale_arcsec=scale, level_noise_nmgy=noise_on_a_level(image))
    mock.refuse_sky(_SDSS_NOISE_NMGY_PER_ARCSEC)
    return mock


def has_negative_noise(values: Array) -> bool:
    """Say whether many pixels are more negative than rounding explains, however much light the rest hold."""
    return bool(np.mean(values < -1e-3 * np.abs(values).mean()) > 0.01)


def _place(view: View, declared: DeclaredMock, unit: Unit, url: str) -> tuple[float, float, float]:
    """Work out how an image looks from the study's redshift, or else from its own.

    Returns a stored pixel's size, and the factors on surface brightness and on size that are still to apply.
    Surface brightness per unit frequency falls as (1 + z)⁻³. There is no K-correction.
    """
    arcsec = agreed(view.pixel_arcsec, declared.pixel_scale_arcsec, "pixel_scale_arcsec", url)
    kpc = agreed(view.pixel_kpc, declared.pixel_scale_kpc, "pixel_scale_kpc", url)
    if not (arcsec or kpc):
        raise InputError(
            f"{url} does not state its pixel size. Set `pixel_scale_arcsec` or `pixel_scale_kpc`."
        )
    rest_frame = _rest_frame(view, declared, url)
    target = declared.redshift or view.redshift
    if arcsec and not rest_frame and target == view.redshift:
        return arcsec, 1, 1
    if not target or rest_frame is None:
        needs = [] if target else ["`redshift`, at which to place the galaxy"]
        if rest_frame is None:
            needs.append("`rest_frame`: true if the image still needs cosmological dimming, false if not")
        raise InputError(f"{url} does not say how far away it is seen. Set {', and '.join(needs)}.")
    if rest_frame and not unit.per_arcsec2:
        raise InputError(
            f"`rest_frame` needs a surface brightness, but {url} is in flux per pixel. Set `unit`."
        )

    origin = view.redshift or target
    cosmology = (declared.hubble_km_s_mpc, declared.omega_matter)
    there, here = arcsec_per_kpc(origin, *cosmology), arcsec_per_kpc(target, *cosmology)
    stated = declared.pixel_scale_arcsec or declared.pixel_scale_kpc
    if stated and arcsec and kpc and not math.isclose(arcsec, kpc * there, rel_tol=_COSMOLOGY_SPREAD):
        raise InputError(
            f"The pixels of {url} cannot be both {kpc:.4g} kpc and {arcsec:.4g}″ at redshift {origin:g}. "
            "Remove `pixel_scale_arcsec` or `pixel_scale_kpc`."
        )
    dimming = ((1 if rest_frame else 1 + origin) / (1 + target)) ** 3
    return arcsec or (kpc or 0) * there, dimming, here / there


def _rest_frame(view: View, declared: DeclaredMock, url: str) -> bool | None:
    if view.rest_frame is None:
        return declared.rest_frame
    if declared.rest_frame not in (None, view.rest_frame):
        state = "not yet dimmed" if view.rest_frame else f"already dimmed to redshift {view.redshift:g}"
        raise InputError(f"{url} is {state}. Remove `rest_frame`.")
    return view.rest_frame


@cache
def arcsec_per_kpc(redshift: float, hubble_km_s_mpc: float, omega_matter: float) -> float:
    from astropy.cosmology import FlatLambdaCDM

    return float(FlatLambdaCDM(hubble_km_s_mpc, omega_matter).arcsec_per_kpc_proper(redshift).value)
