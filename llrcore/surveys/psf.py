"""The PSF of a survey image, from a file or from a declared width."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import border
from llrcore.imaging.convolution import moffat_psf
from llrcore.imaging.geometry import central
from llrcore.io import urls
from llrcore.io.fits.files import open_fits
from llrcore.io.fits.hdus import Hdu, as_float64
from llrcore.io.fits.headers import band_name, header_band, pixel_scale_arcsec, require_scale
from llrcore.surveys.records import companion_url
from llrcore.surveys.settings import DeclaredObservation, Survey

PSF_PX = 51
STATED_ERROR = 0.25
"""Of a width that no stars confirm: as much as a width at half maximum falls short of the effective one."""
_READ_PSF_BIAS = 1000

PsfSource = Literal["psfield", "file", "checked_file", "field_stars", "pooled_stars", "stated_width"]


@dataclass(frozen=True)
class PsfOrigin:
    """Where a PSF comes from, and the fractional ``error`` of its width: 0 if nothing casts doubt on it."""

    source: PsfSource
    error: float = 0.0


def read_psf(declared: DeclaredObservation, survey: Survey, image_id: str, field: str = "") -> Array:
    """Return an image's PSF, ``PSF_PX`` wide: from its file where there is one, else from the width."""
    if (psf := file_psf(declared, survey, image_id, field)) is not None:
        return psf
    if declared.psf_fwhm_arcsec is not None:
        return stated_psf(declared.psf_fwhm_arcsec, survey)
    if declared.psf is None:
        raise InputError(f"{image_id} has no PSF. Set `psf` or `psf_fwhm_arcsec`.")
    raise UnusableImageError(f"its PSF file {companion_url(declared.psf, image_id, field)} does not exist")


def file_psf(
    declared: DeclaredObservation, survey: Survey, image_id: str, field: str = "", own_url: str = ""
) -> Array | None:
    """Return the PSF in an image's `psf` file, or in the `psf_hdu` of its own. None if it has no file."""
    template = declared.psf_template
    if not (template or (own_url and declared.psf_hdu is not None)):
        return None
    url = companion_url(template, image_id, field) if template else own_url
    if file := urls.stat(url):
        return _read_file(file, declared.psf_hdu, survey.band, survey.pixel_scale_arcsec)
    if url == template:
        raise InputError(f"The `psf` file {url} does not exist.")
    return None


def stated_psf(fwhm_arcsec: float, survey: Survey) -> Array:
    """Return the PSF that is assumed for a `psf_fwhm_arcsec`."""
    width_px = fwhm_arcsec / survey.pixel_scale_arcsec
    if not 1.5 <= width_px <= 15:
        raise InputError(f"`psf_fwhm_arcsec` {fwhm_arcsec} is {width_px:.3g} pixels; expected 1.5–15.")
    return central(moffat_psf(width_px), (PSF_PX, PSF_PX))


@lru_cache(maxsize=32)
def _read_file(file: urls.File, choice: int | str | None, band: str, survey_scale_arcsec: float) -> Array:
    try:
        # With a choice, the file may be a whole field that carries its PSF.
        hdu = psf_hdu(open_fits(file.url, field=choice is not None), choice, band, file.url)
        require_scale(pixel_scale_arcsec(hdu.header) or survey_scale_arcsec, survey_scale_arcsec)
        return psf_image(hdu.data, file.url)
    except UnusableImageError as error:
        raise UnusableImageError(f"PSF {urls.name(file.url)}: {error}") from error


def psf_hdu(hdus: list[Hdu], choice: int | str | None, band: str, url: str) -> Hdu:
    """Pick a file's PSF: the chosen HDU, or else the one image of the band, preferring any named ``PSF``.

    Raises
    ------
    UnusableImageError
        If it has none, or only those of other bands.
    InputError
        If the choice is not in the file, or a choice is needed.
    """
    images = {number: hdu for number, hdu in enumerate(hdus) if hdu.is_image and hdu.data.size}
    if choice is not None:
        images = {n: hdu for n, hdu in images.items() if str(choice).upper() in (str(n), hdu.name.upper())}
        if not images:
            raise InputError(f"{url} has no image in `psf_hdu` {choice}.")
    if not images:
        raise UnusableImageError("the file holds no image")
    images = {n: hdu for n, hdu in images.items() if "PSF" in hdu.name.upper()} or images
    # A Legacy Surveys file lists the band of each HDU in its primary header.
    bands = {
        n: band_name(hdu.header.get(f"BAND{n}") or hdu.header.get("BAND")) or header_band(hdu.header)
        for n, hdu in images.items()
    }
    fitting = [n for n in images if bands[n] in (None, band_name(band))]
    if not fitting:
        raise UnusableImageError(f"it is of the {', '.join(map(str, bands.values()))} band, not {band}")
    if len(fitting) > 1:
        names = ", ".join(f"{n} {images[n].name}".strip() for n in fitting)
        raise InputError(f"{url} holds several images that may be the PSF ({names}). Set `psf_hdu`.")
    return images[fitting[0]]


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
