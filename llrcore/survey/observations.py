"""Survey images, whole fields or cutouts, in nMgy per pixel."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import noise_rms
from llrcore.imaging.geometry import central
from llrcore.survey import sdss
from llrcore.survey.fitsfile import (
    band_name,
    image_hdu,
    image_plane,
    open_fits,
    pixel_scale_arcsec,
    require_band,
)
from llrcore.survey.settings import DeclaredObservation, Survey
from llrcore.survey.units import Unit, UnknownUnitError, declared_unit, magnitude, parse_unit

_ZERO_POINT_SPREAD_MAG = 1.0
"""SDSS's own calibrations lie well within this of a typical one, so further off is a contradiction."""
_FAR_BELOW_SKY = 50
"""In units of the noise."""


@dataclass(frozen=True, kw_only=True)
class Observation:
    """A calibrated image. It may still hold a constant sky level and bias; missing pixels are NaN."""

    image: Array
    electrons_per_nmgy: float
    field: str | None = None
    psfield: sdss.PsField | None = None


def read_observation(url: str, declared: DeclaredObservation, survey: Survey) -> Observation:
    """Read a survey image. A file's own calibration comes first; the declared one serves where it has none.

    Raises
    ------
    UnusableImageError
        If the file is damaged, or of another band or pixel scale than the survey.
    InputError
        If its units are unknown.
    """
    hdus = open_fits(url)
    hdu = image_hdu(hdus, declared, url)
    require_band(band_name(hdu.header.get("FILTER")), survey.band)
    scale = pixel_scale_arcsec(hdu.header) or declared.pixel_scale_arcsec or survey.pixel_scale_arcsec
    if abs(scale / survey.pixel_scale_arcsec - 1) > 0.01:
        raise UnusableImageError(
            f"its pixels are {scale:.4g}″, not the survey's {survey.pixel_scale_arcsec}″"
        )

    exposure = sdss.exposure(hdus, hdu, url)
    counts_per_nmgy = exposure.counts_per_nmgy if exposure else None
    unit = _unit(url, hdu.header.get("BUNIT"), counts_per_nmgy, declared)
    electrons = exposure.gain * counts_per_nmgy if exposure and counts_per_nmgy else None
    return Observation(
        image=unit.to_nmgy_per_pixel(
            _without_fill(image_plane(hdu, declared.plane, url)), survey.pixel_scale_arcsec
        ),
        electrons_per_nmgy=electrons or declared.electrons_per_nmgy or survey.electrons_per_nmgy,
        field=exposure.field if exposure else None,
        psfield=exposure.psfield if exposure else None,
    )


def _unit(url: str, bunit: object, counts_per_nmgy: float | None, declared: DeclaredObservation) -> Unit:
    """Choose, in order: a physical ``BUNIT``, the declared `unit`, SDSS's calibration, the zero point."""
    physical, stated = parse_unit(str(bunit or "")), declared_unit(declared)
    if counts_per_nmgy and not physical and declared.unit is None:
        own = magnitude(1 / counts_per_nmgy)
        if (
            declared.zero_point_mag is not None
            and abs(declared.zero_point_mag - own) > _ZERO_POINT_SPREAD_MAG
        ):
            raise InputError(
                f"{url} has a zero point of {own:.2f}, but `zero_point_mag` is {declared.zero_point_mag}. "
                "Remove that key or, if the pixels have been converted since, set `unit` instead."
            )
        return Unit(1 / counts_per_nmgy)
    if unit := physical or stated:
        return unit
    raise UnknownUnitError(url, bunit)


def _without_fill(values: Array) -> Array:
    """Turn the values that stand for missing pixels into NaN.

    Those are infinities and their float32 stand-ins; 5 × 5 blocks of zero or of the lowest value, which
    cutout tools put beyond the edge of a field; and pixels such as −9999 that lie far below the sky.
    """
    values[np.abs(values) >= 1e30] = np.nan
    for fill in (0, np.fmin.reduce(values, axis=None)):
        if (same := values == fill).sum() >= 25:
            values[ndimage.binary_opening(same, np.ones((5, 5)))] = np.nan
    middle = central(values, tuple(min(size, 128) for size in values.shape))
    if np.isfinite(middle).mean() > 0.5 and min(middle.shape) > 4:
        values[values < np.nanquantile(middle, 0.05) - _FAR_BELOW_SKY * noise_rms(middle)] = np.nan
    return values
