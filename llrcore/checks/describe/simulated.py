"""What a simulated image is."""

from functools import partial

import numpy as np

from llrcore.checks.describe.facts import Facts, or_note
from llrcore.errors import UnusableImageError
from llrcore.imaging.background import measure_noise
from llrcore.io.fits.hdus import Hdu
from llrcore.simulations.formats import FORMATS
from llrcore.simulations.formats.common import ImageFile
from llrcore.simulations.noise_free import mock_from
from llrcore.simulations.view import View
from llrcore.surveys.masks import without_fill
from llrcore.surveys.settings import DeclaredMock


def describe_mock(url: str, hdus: list[Hdu], declared: DeclaredMock, band: str) -> Facts | None:
    """Return the facts of a file in a format that only simulations have, or None for any other file."""
    for read in FORMATS:
        view = or_note(partial(read, ImageFile(url, hdus), declared, band), "total_mag")
        if isinstance(view, View):
            return _describe_view(view, declared, url, band)
        if view:
            return {"format": read.__name__.replace("_", "-"), "band": band} | view
    return None


def light(view: View, declared: DeclaredMock, url: str) -> Facts:
    """Return a noise-free image as the telescope gets it, and any card that shows a PSF in it."""

    def measure() -> Facts:
        mock = mock_from(view, declared, url)
        return {"pixel_scale_arcsec": mock.pixel_scale_arcsec, "total_mag": mock.total_mag}

    return ({"blurred_by": view.blurred_by} if view.blurred_by else {}) | or_note(measure, "total_mag")


def _describe_view(view: View, declared: DeclaredMock, url: str, band: str) -> Facts:
    facts = {
        "format": view.format,
        "band": band,
        "filter": view.label,
        "shape": list(view.pixels.shape),
        "pixel_scale_arcsec": view.pixel_arcsec,
    }
    if not view.observed:
        return facts | light(view, declared, url)
    values = without_fill(view.pixels)
    if not np.isfinite(values).mean() > 0.5:
        raise UnusableImageError("most of its pixels are missing")
    image = view.calibration(declared, url).to_nmgy_per_pixel(values, view.pixel_arcsec or 0)
    return facts | {
        "sky_rms_nmgy": measure_noise(image).rms,
        "note": "Its entry needs `already_observed: true`.",
    }
