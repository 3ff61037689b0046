"""What one file is, for ``llr inspect``."""

from collections.abc import Callable

import numpy as np

from llrcore.arrays import Array
from llrcore.checks.describe_table import Facts, central_fwhm_arcsec, describe_table, holds_fits_image
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import border, noise_on_a_level, noise_rms
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.io.fits.files import FITS_SUFFIX, image_headers, open_fits, read_start
from llrcore.io.fits.hdus import Hdu, as_float64, image_hdu, stored_plane
from llrcore.io.fits.headers import header_band, pixel_scale_arcsec
from llrcore.io.limits import MOST_GALAXY_PX
from llrcore.simulations.formats import known_view, read_view
from llrcore.simulations.formats.common import ImageFile
from llrcore.simulations.noise_free import mock_from
from llrcore.simulations.view import View
from llrcore.surveys import sdss
from llrcore.surveys.conventions import band_plane
from llrcore.surveys.observations import survey_image, without_fill
from llrcore.surveys.psf import PSF_PX, psf_image
from llrcore.surveys.settings import Declared, DeclaredMock, DeclaredObservation, Survey

_FIELD_PX = 2048
"""The noise of a larger image is measured in its middle."""


def describe(url: str, declared: DeclaredMock, band: str) -> Facts:
    """Return a file's format and main facts. A fact that needs a setting is None, and ``note`` names it.

    ``band`` picks the plane of a cube or a psField, and ``declared.hdu`` one of several images or tables.
    """
    is_fits = FITS_SUFFIX.search(url)
    # The start of a file settles it for most images, which saves decompressing them twice.
    first = [hdu for hdu in image_headers(read_start(url)) if hdu.is_image] if is_fits else []
    if not (any(hdu.data.ndim > 1 for hdu in first) or (is_fits and holds_fits_image(url))):
        return describe_table(url, declared.hdu, band)
    is_on_sky = any("--" in str(hdu.header.get("CTYPE1")) for hdu in first)
    hdus = open_fits(url, field=is_on_sky)
    if simulated := describe_mock(url, hdus, declared, band):
        return simulated
    hdu = image_hdu(hdus, declared.hdu, url)
    exposure = sdss.exposure(hdu, url)
    scale = pixel_scale_arcsec(hdu.header) or declared.pixel_scale_arcsec
    facts: Facts = {
        "format": exposure.format if exposure else "plain-fits",
        "band": header_band(hdu.header) or (band if "BANDS" in hdu.header else None),
        "shape": list(hdu.data.shape[-2:]),
        "pixel_scale_arcsec": scale or (sdss.PIXEL_SCALE_ARCSEC if exposure else None),
    }
    if not exposure and "psf" in url.rpartition("/")[2].lower() and max(hdu.data.shape) <= 5 * PSF_PX:
        return facts | {"format": "psf", "psf_fwhm_px": effective_fwhm_px(psf_image(hdu.data, url))}

    plane = stored_plane(hdu, band_plane(hdu.header, declared.plane, band), url)
    if exposure or plane.size > MOST_GALAXY_PX or _has_sky(as_float64(plane)):
        return facts | _or_note("sky_rms_nmgy", lambda: _describe_observation(hdus, url, declared, facts))
    file, band = ImageFile(url, hdus), facts["band"] or band
    return facts | _or_note("total_mag", lambda: _light(read_view(file, declared, band), declared, url))


def describe_mock(url: str, hdus: list[Hdu], declared: DeclaredMock, band: str) -> Facts | None:
    """Return the facts of a file in a format that only simulations have, or None for any other file."""
    if (view := known_view(ImageFile(url, hdus), declared, band)) is None:
        return None
    facts = {
        "format": view.format,
        "band": band,
        "filter": view.label,
        "shape": list(view.pixels.shape),
        "pixel_scale_arcsec": view.pixel_arcsec,
    }
    if not view.observed:
        return facts | _or_note("total_mag", lambda: _light(view, declared, url))
    values = without_fill(view.pixels)
    if not np.isfinite(values).mean() > 0.5:
        raise UnusableImageError("most of its pixels are missing")
    image = view.calibration(declared, url).to_nmgy_per_pixel(values, view.pixel_arcsec or 0)
    return facts | {"sky_rms_nmgy": noise_rms(image), "note": "Its entry needs `already_observed: true`."}


def _or_note(fact: str, measure: Callable[[], Facts]) -> Facts:
    """Return what is measured or, if that needs a setting, a note that names it."""
    try:
        return measure()
    except UnusableImageError:
        raise
    except InputError as error:
        return {fact: None, "note": str(error)}


def _light(view: View, declared: DeclaredMock, url: str) -> Facts:
    mock = mock_from(view, declared, url)
    return {"pixel_scale_arcsec": mock.pixel_scale_arcsec, "total_mag": mock.total_mag}


def _describe_observation(hdus: list[Hdu], url: str, declared: DeclaredMock, facts: Facts) -> Facts:
    own = {key: facts[key] for key in ("band", "pixel_scale_arcsec") if facts[key]}
    if facts["band"] not in (None, *sdss.BANDS):
        own["preset"] = None
    shared = DeclaredObservation(**declared.model_dump(include=set(Declared.model_fields)))
    observation = survey_image(hdus, url, shared, Survey(**own))
    pixels = observation.middle(_FIELD_PX)
    whole = pixels.shape == sdss.FIELD_SHAPE or min(pixels.shape) < 16
    sky = pixels if whole else np.where(border(pixels.shape), pixels, np.nan)
    if np.isfinite(sky).sum() < 25:
        raise UnusableImageError("too few pixels are present to measure the sky")
    found: Facts = {"sky_rms_nmgy": noise_rms(sky), "electrons_per_nmgy": observation.electrons_per_nmgy}
    if observation.field:
        found["field"] = observation.field
    if observation.psfield:
        found["psf_fwhm_arcsec"] = central_fwhm_arcsec(observation.psfield)
    return found


def _has_sky(image: Array) -> bool:
    """Tell an observation from a mock: many of its pixels are negative, or it holds a noisy sky."""
    return bool((image < 0).mean() > 0.05 or ((np.abs(image) < 1e30).all() and noise_on_a_level(image) > 0))
