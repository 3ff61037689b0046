"""Reading a simulated image of either kind, and describing one."""

from typing import Any

import numpy as np

from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import noise_rms
from llrcore.survey.fits.files import open_fits
from llrcore.survey.fits.hdus import Hdu, image_plane
from llrcore.survey.mocks.already_observed import ObservedMock, observed_mock_from
from llrcore.survey.mocks.formats import find_source, known_source
from llrcore.survey.mocks.noise_free import Mock, mock_from
from llrcore.survey.mocks.source import Source
from llrcore.survey.observations import without_fill
from llrcore.survey.settings import DeclaredMock, Survey

_COARSEST_RATIO, _NARROWEST_PX = 8, 4
"""In the survey's pixels: the largest pixel, and the smallest image."""


def read_simulated(
    url: str, declared: DeclaredMock, survey: Survey, image_id: str = ""
) -> Mock | ObservedMock:
    """Read the survey's band of a simulated image. ``image_id`` finds its PSF file, if it has one.

    Raises
    ------
    UnusableImageError
        If the file is damaged, lacks the band, or does not show a galaxy as the study says.
    InputError
        If a fact is unknown, or the header and the study disagree.
    """
    source = find_source(open_fits(url), url, declared, survey.band)
    return simulated_from(source, declared, survey, url=url, image_id=image_id)


def simulated_from(
    source: Source, declared: DeclaredMock, survey: Survey, *, url: str, image_id: str
) -> Mock | ObservedMock:
    """Calibrate an image as the kind that the study says it is."""
    if declared.already_observed:
        return observed_mock_from(source, declared, survey, url=url, image_id=image_id)
    mock = mock_from(source, declared, url)
    ratio = mock.pixel_scale_arcsec / survey.pixel_scale_arcsec
    if ratio > _COARSEST_RATIO or ratio * min(mock.image.shape) < _NARROWEST_PX:
        raise UnusableImageError(
            f"its {min(mock.image.shape)} pixels of {mock.pixel_scale_arcsec:.3g}″ cannot show a galaxy on "
            f"the survey's of {survey.pixel_scale_arcsec:g}″; check the unit of its pixel size"
        )
    return mock


def describe_mock(url: str, hdus: list[Hdu], declared: DeclaredMock, band: str) -> dict[str, Any] | None:
    """Return the facts of a file in a format that only simulations have, or None for any other file.

    A fact that needs a setting is None, and ``note`` names the setting.
    """
    if (source := known_source(hdus, url, declared, band)) is None:
        return None
    facts = {
        "format": source.format,
        "band": band,
        "filter": source.label,
        "shape": list(source.hdu.data.shape[-2:]),
        "pixel_scale_arcsec": source.pixel_arcsec,
    }
    if source.observed:
        values = without_fill(image_plane(source.hdu, source.plane, url))
        if not np.isfinite(values).mean() > 0.5:
            raise UnusableImageError("most of its pixels are missing")
        image = source.calibration(declared, url).to_nmgy_per_pixel(values, source.pixel_arcsec or 0)
        return facts | {"sky_rms_nmgy": noise_rms(image), "note": "Its entry needs `already_observed: true`."}
    try:
        mock = mock_from(source, declared, url)
    except UnusableImageError:
        raise
    except InputError as error:
        return facts | {"total_mag": None, "note": str(error)}
    return facts | {"pixel_scale_arcsec": mock.pixel_scale_arcsec, "total_mag": mock.total_mag}
