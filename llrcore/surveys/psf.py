"""The PSF of a survey image, from a file or from a declared width."""

from functools import lru_cache

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import border
from llrcore.imaging.convolution import moffat_psf
from llrcore.imaging.geometry import central
from llrcore.io import urls
from llrcore.io.fits.files import open_fits
from llrcore.io.fits.hdus import as_float64, image_hdu
from llrcore.io.fits.headers import pixel_scale_arcsec, require_scale
from llrcore.surveys.records import companion_url
from llrcore.surveys.settings import DeclaredObservation, Survey

PSF_PX = 51
_READ_PSF_BIAS = 1000


def read_psf(declared: DeclaredObservation, survey: Survey, image_id: str, field: str = "") -> Array:
    """Return an image's PSF, ``PSF_PX`` wide: from its file where there is one, else from the width."""
    if declared.psf is not None:
        url = companion_url(declared.psf, image_id, field)
        if file := urls.stat(url):
            return _read_file(file, survey.pixel_scale_arcsec)
        if url == declared.psf:
            raise InputError(f"The `psf` file {url} does not exist.")
        if declared.psf_fwhm_arcsec is None:
            raise UnusableImageError(f"its PSF file {url} does not exist")
    if declared.psf_fwhm_arcsec is None:
        raise InputError(f"{image_id} has no PSF. Set `psf` or `psf_fwhm_arcsec`.")
    width_px = declared.psf_fwhm_arcsec / survey.pixel_scale_arcsec
    if not 1.5 <= width_px <= 15:
        raise InputError(
            f"`psf_fwhm_arcsec` {declared.psf_fwhm_arcsec} is {width_px:.3g} pixels; expected 1.5–15."
        )
    return central(moffat_psf(width_px), (PSF_PX, PSF_PX))


@lru_cache(maxsize=32)
def _read_file(file: urls.File, survey_scale_arcsec: float) -> Array:
    try:
        hdu = image_hdu(open_fits(file.url), None, file.url)
        require_scale(pixel_scale_arcsec(hdu.header) or survey_scale_arcsec, survey_scale_arcsec)
        return psf_image(hdu.data, file.url)
    except UnusableImageError as error:
        raise UnusableImageError(f"PSF {urls.name(file.url)}: {error}") from error


def psf_image(stored: Array, url: str) -> Array:
    """Return a PSF image that sums to 1, without the bias that SDSS's ``read_PSF`` adds.

    Raises
    ------
    UnusableImageError
        If the image is not a centred point source on a level of zero.
    """
    psf = np.squeeze(as_float64(stored))
    if psf.ndim > 2:
        raise InputError(f"The PSF {url} is a cube. Give a file with the one image of the survey's band.")
    if psf.ndim < 2 or min(psf.shape) < 8 or not np.isfinite(psf).all():
        raise UnusableImageError("a PSF needs at least 8 × 8 pixels, and none missing")
    edge = border(psf.shape)
    if abs(np.median(psf[edge]) - _READ_PSF_BIAS) < 30 and psf.max() > 10 * _READ_PSF_BIAS:
        psf -= _READ_PSF_BIAS
    if not psf.sum() > 0 or abs(np.median(psf[edge])) * psf.size > 0.25 * psf.sum():
        raise UnusableImageError("it does not fall to zero at its edge; subtract its background")
    if central(psf, (3, 3)).max() < psf.max():
        raise UnusableImageError("its peak is not at its centre")
    psf = central(psf, (PSF_PX, PSF_PX))
    normalised: Array = (psf / psf.sum()).astype("float32")
    return normalised
