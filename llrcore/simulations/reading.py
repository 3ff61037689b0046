"""Reading a simulated image of either kind, and describing one."""

from llrcore.errors import UnusableImageError
from llrcore.io.fits.files import open_fits
from llrcore.simulations.already_observed import ObservedMock, observed_mock_from
from llrcore.simulations.formats import find_source
from llrcore.simulations.noise_free import Mock, mock_from
from llrcore.simulations.source import Source
from llrcore.surveys.settings import DeclaredMock, Survey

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
