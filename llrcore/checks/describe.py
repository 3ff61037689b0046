"""What one file is, for ``llr inspect``."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import border, noise_on_a_level, noise_rms
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.io.fits.files import FITS_SUFFIX, image_headers, open_checked, open_fits, read_start
from llrcore.io.fits.hdus import Hdu, as_float64, image_hdu, stored_plane
from llrcore.io.fits.headers import header_band, pixel_scale_arcsec
from llrcore.io.limits import MOST_GALAXY_PX
from llrcore.io.tables.cells import as_ids, as_series
from llrcore.io.tables.reading import column_name, read_as_stored
from llrcore.io.tables.stored import Columns, opened
from llrcore.simulations.formats import known_view, read_view
from llrcore.simulations.formats.common import ImageFile
from llrcore.simulations.noise_free import mock_from
from llrcore.simulations.view import View
from llrcore.surveys import sdss
from llrcore.surveys.conventions import band_plane
from llrcore.surveys.masks import without_fill
from llrcore.surveys.observations import survey_image
from llrcore.surveys.psf import PSF_PX, psf_image
from llrcore.surveys.settings import SDSS_SCALE_ARCSEC, Declared, DeclaredMock, DeclaredObservation, Survey

_FIELD_PX = 2048
"""The noise of a larger image is measured in its middle."""
Facts = dict[str, Any]


def describe(url: str, declared: DeclaredMock, band: str) -> Facts:
    """Return a file's format and main facts. A fact that needs a setting is None, and ``note`` names it.

    ``band`` picks the plane of a cube or a psField, and ``declared.hdu`` one of several images or tables.
    """
    is_fits = FITS_SUFFIX.search(url)
    # The start of a file settles it for most images, which saves decompressing them twice.
    first = [hdu for hdu in image_headers(read_start(url)) if hdu.is_image] if is_fits else []
    if not (any(hdu.data.ndim > 1 for hdu in first) or (is_fits and _holds_fits_image(url))):
        return _describe_table(url, declared.hdu, band)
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
        "pixel_scale_arcsec": scale or (SDSS_SCALE_ARCSEC if exposure else None),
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
        found["psf_fwhm_arcsec"] = _central_fwhm_arcsec(observation.psfield)
    return found


def _has_sky(image: Array) -> bool:
    """Tell an observation from a mock: many of its pixels are negative, or it holds a noisy sky."""
    return bool((image < 0).mean() > 0.05 or ((np.abs(image) < 1e30).all() and noise_on_a_level(image) > 0))


def _describe_table(url: str, choice: int | str | None, band: str) -> Facts:
    """Return the facts of a table, or of the SDSS calibration file that it is."""
    table = read_as_stored(url, choice, names=(), wanted=set())
    rows = len(table.columns[0][1]) if table.columns else 0
    may_calibrate = table.format == "fits" and rows and band in sdss.BANDS
    if may_calibrate and (facts := _describe_calibration(url, table.columns, band)):
        return facts
    facts = {"format": "table", "stored_as": table.format, "rows": rows}
    facts["columns"] = [label for label, *_ in table.columns]
    if units := {label: str(unit) for label, _, unit in table.columns if unit}:
        facts["units"] = units
    if len(table.tables) > 1:
        facts["tables"] = list(table.tables)
    try:
        for label, values, _ in table.columns:
            if re.search(r"(^|_|obj)id$", column_name(label)) and values.ndim == 1:
                as_ids(as_series(values).rename(label), url)
    except InputError as error:
        facts["note"] = str(error)
    return facts


def _describe_calibration(url: str, columns: Columns, band: str) -> Facts:
    shapes = {label: values.shape for label, values, _ in columns}
    if "RROWS" not in shapes and shapes.get("aa") != (1, len(sdss.BANDS)):
        return {}
    hdus, of_field = open_fits(url), {"band": band, "pixel_scale_arcsec": SDSS_SCALE_ARCSEC}
    if sdss.is_psfield(hdus):
        width = _central_fwhm_arcsec(sdss.PsField(hdus, band))
        return {"format": "sdss-psfield", **of_field, "psf_fwhm_arcsec": width}
    counts = sdss.tsfield_counts_per_nmgy(hdus, band)
    return {"format": "sdss-tsfield", **of_field, "counts_per_nmgy": counts} if counts else {}


def _central_fwhm_arcsec(psfield: sdss.PsField) -> float:
    psf = psfield.at(row=sdss.FIELD_SHAPE[0] / 2, column=sdss.FIELD_SHAPE[1] / 2)
    return effective_fwhm_px(psf) * SDSS_SCALE_ARCSEC


def _holds_fits_image(url: str) -> bool:
    """Tell an image from a table by the headers alone. TOPCAT's row of bytes before a table is no image."""
    with opened(url, "FITS", whole=False) as stream, open_checked(stream) as hdus:
        return any(hdu.is_image and hdu.header.get("NAXIS") and not hdu.header.get("VOTMETA") for hdu in hdus)
