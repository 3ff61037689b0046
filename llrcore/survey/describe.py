"""What one file is, for ``llr inspect``."""

from typing import Any

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import border, noise_on_a_level, noise_rms
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.survey import sdss
from llrcore.survey.fitsfile import (
    FITS_SUFFIX,
    Hdu,
    band_name,
    image_hdu,
    image_plane,
    open_fits,
    pixel_scale_arcsec,
)
from llrcore.survey.mocks import mock_format, read_mock
from llrcore.survey.observations import read_observation
from llrcore.survey.psf import PSF_PX, psf_image
from llrcore.survey.settings import Declared, DeclaredMock, DeclaredObservation, Survey
from llrcore.survey.tablefile import read_table

Facts = dict[str, Any]


def describe(url: str, declared: DeclaredMock, band: str) -> Facts:
    """Return a file's format and main facts. A fact that needs a setting is None, and ``note`` names it.

    ``band`` picks the plane of a cube or a psField.
    """
    if not FITS_SUFFIX.search(url):
        table = read_table(url)
        return {"format": "table", "rows": len(table), "columns": list(table.columns)}
    hdus = open_fits(url)
    if not any(hdu.is_image for hdu in hdus):
        return _describe_tables(hdus, band)
    hdu = image_hdu(hdus, declared, url)
    exposure, simulated = sdss.exposure(hdus, hdu, url), mock_format(hdu.header)
    scale = pixel_scale_arcsec(hdu.header) or declared.pixel_scale_arcsec
    facts: Facts = {
        "format": simulated or (exposure.format if exposure else "plain-fits"),
        "band": band if simulated == "skirt-broadband" else band_name(hdu.header.get("FILTER")),
        "shape": list(hdu.data.shape[-2:]),
        "pixel_scale_arcsec": scale or (sdss.PIXEL_SCALE_ARCSEC if exposure else None),
    }
    if (
        not (exposure or simulated)
        and "psf" in url.rpartition("/")[2].lower()
        and max(hdu.data.shape) <= 5 * PSF_PX
    ):
        return facts | {"format": "psf", "psf_fwhm_px": effective_fwhm_px(psf_image(hdu, url))}

    observed = bool(exposure) or (not simulated and _has_sky(image_plane(hdu, declared.plane, url)))
    try:
        if observed:
            return facts | _describe_observation(url, declared, facts)
        mock = read_mock(url, declared, facts["band"] or band)
        return facts | {"pixel_scale_arcsec": mock.pixel_scale_arcsec, "total_mag": mock.total_mag}
    except UnusableImageError:
        raise
    except InputError as error:
        return facts | {"sky_rms_nmgy" if observed else "total_mag": None, "note": str(error)}


def _describe_observation(url: str, declared: DeclaredMock, facts: Facts) -> Facts:
    own = {key: facts[key] for key in ("band", "pixel_scale_arcsec") if facts[key]}
    shared = DeclaredObservation(**declared.model_dump(include=set(Declared.model_fields)))
    observation = read_observation(url, shared, Survey(**own))
    height, width = observation.image.shape
    whole = (height, width) == sdss.FIELD_SHAPE or min(height, width) < 16
    sky = observation.image if whole else np.where(border((height, width)), observation.image, np.nan)
    if np.isfinite(sky).sum() < 25:
        raise UnusableImageError("too few pixels are present to measure the sky")
    found: Facts = {"sky_rms_nmgy": noise_rms(sky), "electrons_per_nmgy": observation.electrons_per_nmgy}
    if observation.field:
        found["field"] = observation.field
    if observation.psfield:
        found["psf_fwhm_arcsec"] = _central_fwhm_arcsec(observation.psfield)
    return found


def _describe_tables(hdus: list[Hdu], band: str) -> Facts:
    tables = [hdu.data for hdu in hdus if hdu.data is not None]
    if not tables:
        raise UnusableImageError("the file holds no image and no table")
    if band in sdss.BANDS:
        of_field = {"band": band, "pixel_scale_arcsec": sdss.PIXEL_SCALE_ARCSEC}
        if sdss.is_psfield(hdus):
            width = _central_fwhm_arcsec(sdss.PsField(hdus, band))
            return {"format": "sdss-psfield", **of_field, "psf_fwhm_arcsec": width}
        if counts := sdss.tsfield_counts_per_nmgy(hdus, band):
            return {"format": "sdss-tsfield", **of_field, "counts_per_nmgy": counts}
    return {"format": "table", "rows": len(tables[0]), "columns": list(tables[0].dtype.names)}


def _central_fwhm_arcsec(psfield: sdss.PsField) -> float:
    psf = psfield.at(row=sdss.FIELD_SHAPE[0] / 2, column=sdss.FIELD_SHAPE[1] / 2)
    return effective_fwhm_px(psf) * sdss.PIXEL_SCALE_ARCSEC


def _has_sky(image: Array) -> bool:
    """Tell an observation from a mock: many of its pixels are negative, or it holds a noisy sky."""
    return bool((image < 0).mean() > 0.05 or (np.isfinite(image).all() and noise_on_a_level(image) > 0))
