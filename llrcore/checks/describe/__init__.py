"""What one file is, for ``llr inspect``."""

import re

import numpy as np

from llrcore.arrays import Array
from llrcore.checks.describe.facts import Facts, or_note
from llrcore.checks.describe.observed import default_band, describe_observation, preset_named, preset_of
from llrcore.checks.describe.particles import describe_particles
from llrcore.checks.describe.simulated import describe_mock, light
from llrcore.checks.describe.tables import describe_table
from llrcore.imaging.background import noise_on_a_level
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.io.fits.files import FITS_SUFFIX, image_headers, open_checked, open_fits, read_start
from llrcore.io.fits.hdus import Hdu, as_float64, bands_of, image_hdu, stored_plane
from llrcore.io.fits.headers import header_band, pixel_scale_arcsec
from llrcore.io.limits import MOST_GALAXY_PX
from llrcore.io.tables.stored import opened
from llrcore.simulations.formats import read_view
from llrcore.simulations.formats.common import ImageFile
from llrcore.simulations.noise_free import has_negative_noise
from llrcore.surveys import sdss
from llrcore.surveys.conventions import band_plane, plane_bands
from llrcore.surveys.psf import PSF_PX, psf_image
from llrcore.surveys.settings import PRESETS, DeclaredMock

_PSF_PATH = re.compile(r"(?i)(^|/)psfs?/[^/]*$|(?<!no)(?<!no_)psf[^/]*$")
_MASK_PATH = re.compile(r"(?i)(^|/)masks?/[^/]*$|mask[^/]*$")


def describe(url: str, declared: DeclaredMock, band: str | None = None, survey: str | None = None) -> Facts:
    """Return a file's format and main facts. A fact that needs a setting is None, and ``note`` names it.

    ``band`` picks among a file's bands, and ``declared.hdu`` one of several images or tables. ``survey`` is
    the preset of an image whose header does not show it.
    """
    preset, is_fits = preset_named(survey), FITS_SUFFIX.search(url)
    if not is_fits and declared.hdu is None and (of_particles := describe_particles(url)):
        return of_particles
    # The start of a file settles it for most images, which saves decompressing them twice.
    first = [hdu for hdu in image_headers(read_start(url)) if hdu.is_image] if is_fits else []
    if not (any(hdu.data.ndim > 1 for hdu in first) or (is_fits and _holds_fits_image(url))):
        return describe_table(url, declared.hdu, band or "r")
    hdus = open_fits(url, field=any("--" in str(hdu.header.get("CTYPE1")) for hdu in first))
    if simulated := describe_mock(url, hdus, declared, band or default_band(preset)):
        return simulated
    preset = preset_of(hdus, preset, url)
    facts: Facts = {"format": "plain-fits", "survey": preset}
    own = bands_of(hdus) or list(plane_bands(hdus[0].header))
    if len(own) > 1:
        facts["bands"] = own
    facts["band"] = own[0] if len(own) == 1 else band
    if own and not facts["band"] and declared.hdu is None:
        facts["band"] = default_band(preset) if default_band(preset).lower() in own else own[0]
    return facts | or_note(lambda: _describe_image(url, hdus, declared, facts))


def _describe_image(url: str, hdus: list[Hdu], declared: DeclaredMock, known: Facts) -> Facts:
    hdu = image_hdu(hdus, declared.hdu, url, known["band"])
    exposure = sdss.exposure(hdu, url)
    preset = "sdss" if exposure else known["survey"]
    scale = pixel_scale_arcsec(hdu.header) or declared.pixel_scale_arcsec
    facts: Facts = {
        "format": exposure.format if exposure else "plain-fits",
        "survey": preset,
        "band": header_band(hdu.header) or known["band"],
        "shape": list(hdu.data.shape[-2:]),
        "pixel_scale_arcsec": scale or (PRESETS[preset].pixel_scale_arcsec if preset else None),
    }
    if len(hdus) > 1:
        facts["hdu"] = next(number for number, one in enumerate(hdus) if one is hdu)
    is_small = max(hdu.data.shape) <= 5 * PSF_PX
    if hdu.ancillary == "psf" or (not exposure and is_small and _PSF_PATH.search(url)):
        width_px, scale = effective_fwhm_px(psf_image(hdu.data, url)), facts["pixel_scale_arcsec"]
        return facts | {
            "format": "psf",
            "psf_fwhm_px": width_px,
            "psf_fwhm_arcsec": scale and width_px * scale,
        }
    if hdu.ancillary:
        return facts | {"format": hdu.ancillary}
    return facts | or_note(lambda: _describe_pixels(url, hdus, hdu, declared, facts))


def _describe_pixels(url: str, hdus: list[Hdu], hdu: Hdu, declared: DeclaredMock, facts: Facts) -> Facts:
    band = facts["band"] or default_band(facts["survey"])
    plane = stored_plane(hdu, band_plane(hdu.header, declared.plane, band), url)
    if facts["format"] == "plain-fits" and plane.size <= MOST_GALAXY_PX:
        values = as_float64(plane)
        if _MASK_PATH.search(url) and np.isin(values, (0, 1)).all():
            return {"format": "mask", "masked_fraction": float(values.mean())}
        if not _has_sky(values):  # a mock borrows nothing from a survey
            view = read_view(ImageFile(url, hdus), declared, band)
            scale = view.pixel_arcsec or declared.pixel_scale_arcsec
            return {"pixel_scale_arcsec": scale} | light(view, declared, url)
    return or_note(lambda: describe_observation(hdus, url, declared, facts), "sky_rms_nmgy")


def _has_sky(image: Array) -> bool:
    """Tell an observation from a mock: it holds a noisy sky, or negative pixels that are no rounding errors.

    Few are negative where a galaxy fills the image.
    """
    if not len(values := image[np.abs(image) < 1e30]):
        return False
    return has_negative_noise(values) or (len(values) == image.size and noise_on_a_level(image) > 0)


def _holds_fits_image(url: str) -> bool:
    """Tell an image from a table by the headers alone. TOPCAT's row of bytes before a table is no image."""
    with opened(url, "FITS", whole=False) as stream, open_checked(stream) as hdus:
        return any(hdu.is_image and hdu.header.get("NAXIS") and not hdu.header.get("VOTMETA") for hdu in hdus)
