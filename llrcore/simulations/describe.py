"""What a file of simulated images is, for ``llr inspect``."""

from typing import Any

import numpy as np

from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import noise_rms
from llrcore.io.fits.hdus import Hdu, image_plane
from llrcore.simulations.formats import find_source, known_source
from llrcore.simulations.noise_free import mock_from
from llrcore.surveys.observations import without_fill
from llrcore.surveys.settings import DeclaredMock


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


def describe_plain(url: str, hdus: list[Hdu], declared: DeclaredMock, band: str) -> dict[str, Any]:
    """Return the pixel size and magnitude of any other noise-free image."""
    mock = mock_from(find_source(hdus, url, declared, band), declared, url)
    return {"pixel_scale_arcsec": mock.pixel_scale_arcsec, "total_mag": mock.total_mag}
