"""What a file of simulated images is, for ``llr inspect``."""

from typing import Any

import numpy as np

from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import noise_rms
from llrcore.io.fits.hdus import Hdu, as_float64
from llrcore.simulations.formats import known_view, read_view
from llrcore.simulations.formats.common import ImageFile
from llrcore.simulations.noise_free import mock_from
from llrcore.surveys.observations import without_fill
from llrcore.surveys.settings import DeclaredMock


def describe_mock(url: str, hdus: list[Hdu], declared: DeclaredMock, band: str) -> dict[str, Any] | None:
    """Return the facts of a file in a format that only simulations have, or None for any other file.

    A fact that needs a setting is None, and ``note`` names the setting.
    """
    if (view := known_view(ImageFile(url, hdus), declared, band)) is None:
        return None
    facts = {
        "format": view.format,
        "band": band,
        "filter": view.label,
        "shape": list(view.pixels.shape),
        "pixel_scale_arcsec": view.pixel_arcsec,
    }
    if view.observed:
        values = without_fill(as_float64(view.pixels))
        if not np.isfinite(values).mean() > 0.5:
            raise UnusableImageError("most of its pixels are missing")
        image = view.calibration(declared, url).to_nmgy_per_pixel(values, view.pixel_arcsec or 0)
        return facts | {"sky_rms_nmgy": noise_rms(image), "note": "Its entry needs `already_observed: true`."}
    try:
        mock = mock_from(view, declared, url)
    except UnusableImageError:
        raise
    except InputError as error:
        return facts | {"total_mag": None, "note": str(error)}
    return facts | {"pixel_scale_arcsec": mock.pixel_scale_arcsec, "total_mag": mock.total_mag}


def describe_plain(url: str, hdus: list[Hdu], declared: DeclaredMock, band: str) -> dict[str, Any]:
    """Return the pixel size and magnitude of any other noise-free image."""
    mock = mock_from(read_view(ImageFile(url, hdus), declared, band), declared, url)
    return {"pixel_scale_arcsec": mock.pixel_scale_arcsec, "total_mag": mock.total_mag}
