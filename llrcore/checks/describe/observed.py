"""What a survey's image is, and what a study needs to read it."""

import math
import re
from contextlib import suppress

import numpy as np
from scipy import ndimage

from llrcore.checks.describe.facts import Facts
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import border, cutout_noise_rms, measure_noise, subtract_sky
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.io.fits.hdus import Hdu
from llrcore.io.fits.headers import band_name, header_band
from llrcore.surveys import sdss
from llrcore.surveys.conventions import header_preset
from llrcore.surveys.field_stars import star_fwhm_arcsec
from llrcore.surveys.observations import SurveyImage, survey_image
from llrcore.surveys.settings import (
    PRESETS,
    SDSS_SCALE_ARCSEC,
    Declared,
    DeclaredMock,
    DeclaredObservation,
    Survey,
)
from llrcore.surveys.units import UnknownUnitError, magnitude

_FIELD_PX = 2048
"""The noise of a larger image is measured in its middle."""
_CUTOUT_PX, _GALAXY_PX = 512, 256
"""The largest image that is taken to be a cutout, and the middle of it in which its galaxy is measured."""


def preset_named(name: str | None) -> str | None:
    """Return the key of the preset that a user names."""
    key = name and re.sub(r"[\s-]", "", name.lower())
    if key and key not in PRESETS:
        raise InputError(f"--survey is one of {', '.join(PRESETS)}, not {name}.")
    return key


def preset_of(hdus: list[Hdu], stated: str | None, url: str) -> str | None:
    """Return the survey that a file's headers show or, failing that, the stated one."""
    own = next(filter(None, (header_preset(hdu.header) for hdu in hdus)), None)
    if own and stated not in (None, own):
        raise InputError(f"The header of {url} shows that it is from {PRESETS[own].name}. Remove --survey.")
    return own or stated


def default_band(preset: str | None) -> str:
    """Return the band that a study of this survey reads unless it names another."""
    return next(iter(PRESETS[preset or "sdss"].bands), "r")


def describe_observation(hdus: list[Hdu], url: str, declared: DeclaredMock, facts: Facts) -> Facts:
    """Calibrate and measure an image as a study of its own survey, band and pixel scale would."""
    keys = _survey_keys(facts["survey"], facts["band"], facts["pixel_scale_arcsec"])
    shared = DeclaredObservation(**declared.model_dump(include=set(Declared.model_fields)))
    try:
        image = survey_image(hdus, url, shared, Survey(**keys))
    except UnknownUnitError as error:
        hint = "" if facts["survey"] else f" If it is from one of {', '.join(PRESETS)}, give --survey."
        raise InputError(f"{error}{hint}{_if_resampled(keys)}") from error
    pixels = image.middle(_FIELD_PX)
    whole = pixels.shape == sdss.FIELD_SHAPE or min(pixels.shape) < 16
    sky = pixels if whole else np.where(border(pixels.shape), pixels, np.nan)
    if np.isfinite(sky).sum() < 25:
        raise UnusableImageError("too few pixels are present to measure the sky")
    one_nmgy = float(image.unit.to_nmgy_per_pixel(np.ones(1), image.pixel_scale_arcsec)[0])
    found: Facts = {
        "zero_point_mag": magnitude(one_nmgy) if image.unit.nmgy and one_nmgy else None,
        "sky_rms_nmgy": measure_noise(sky).rms if whole else cutout_noise_rms(pixels),
        "missing_fraction": float(np.isnan(pixels).mean()),
        "electrons_per_nmgy": image.electrons_per_nmgy,
    }
    if max(image.shape) <= _CUTOUT_PX:
        found["mag"] = _central_mag(image)
    if image.field:
        found["field"] = image.field
    if image.psfield:
        found["psf_fwhm_arcsec"] = central_fwhm_arcsec(image.psfield)
    elif max(image.shape) > _CUTOUT_PX:
        found["psf_fwhm_arcsec"] = star_fwhm_arcsec(image)
    for number, hdu in enumerate(hdus):
        if hdu.ancillary == "psf" and header_band(hdu.header) in (None, band_name(facts["band"])):
            found["psf_hdu"] = hdu.name or number
    if image.electrons_per_nmgy is None:
        found["note"] = _advice(keys, facts)
    return found


def central_fwhm_arcsec(psfield: sdss.PsField) -> float:
    """Return the effective width of the PSF in the middle of an SDSS field."""
    psf = psfield.at(row=sdss.FIELD_SHAPE[0] / 2, column=sdss.FIELD_SHAPE[1] / 2)
    return effective_fwhm_px(psf) * SDSS_SCALE_ARCSEC


def _survey_keys(preset: str | None, band: str | None, scale_arcsec: float | None) -> Facts:
    """Return the `survey` of a study that reads such an image."""
    keys: Facts = {"preset": preset, "band": band or default_band(preset)}
    known = PRESETS[preset or "sdss"]
    usual = known.pixel_scale_arcsec
    if scale_arcsec and not (usual and math.isclose(scale_arcsec, usual, rel_tol=0.01)):
        keys["pixel_scale_arcsec"] = float(f"{scale_arcsec:.4g}")
    elif not usual:
        raise InputError(f"The pixels of {known.name} differ between images. Set `pixel_scale_arcsec`.")
    if known.bands and keys["band"].lower() not in map(str.lower, known.bands):
        return keys | {"preset": None, "pixel_scale_arcsec": float(f"{scale_arcsec or usual:.4g}")}
    return keys if preset or "pixel_scale_arcsec" in keys else keys | {"preset": "sdss"}


def _advice(keys: Facts, facts: Facts) -> str:
    stated = keys | {"band": facts["band"] and keys["band"]}
    survey = ", ".join(f"{key}: {value}" for key, value in stated.items() if value)
    advice = f"A study needs `survey: {{{survey}}}` with the gain, `electrons_per_nmgy`"
    advice += "." if facts["band"] else ", and the `band`, which the header does not state."
    return advice + _if_resampled(keys)


def _if_resampled(keys: Facts) -> str:
    usual = PRESETS[keys["preset"]].pixel_scale_arcsec if keys["preset"] else None
    if not (usual and "pixel_scale_arcsec" in keys):
        return ""
    return f" The survey's own pixels are {usual}″, and resampling may have changed their zero point."


def _central_mag(image: SurveyImage) -> float | None:
    """Return the magnitude of the pixels of the source in the middle, unless missing ones touch it."""
    pixels = image.middle(_GALAXY_PX)
    with suppress(UnusableImageError):
        stamp = subtract_sky(pixels)
        flux_nmgy = float(stamp.image[stamp.galaxy].sum())
        if 0 < flux_nmgy < math.inf and np.isfinite(pixels[ndimage.binary_dilation(stamp.galaxy)]).all():
            return magnitude(flux_nmgy)
    return None
