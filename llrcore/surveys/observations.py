"""Survey images, whole fields or cutouts, in nMgy per pixel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llrcore.arrays import Array, Shape
from llrcore.errors import InputError, UnusableImageError
from llrcore.io.fits.hdus import Hdu, image_hdu, stored_plane
from llrcore.io.fits.headers import Header, header_band, pixel_scale_arcsec, require_band, require_scale
from llrcore.surveys import sdss
from llrcore.surveys.astrometry import Astrometry
from llrcore.surveys.conventions import asinh_of, band_plane, zero_point_mag
from llrcore.surveys.masks import without_fill
from llrcore.surveys.sdss_names import Companions
from llrcore.surveys.settings import DeclaredObservation, Survey
from llrcore.surveys.units import Unit, UnknownUnitError, declared_unit, flux_nmgy, magnitude, parse_unit

_ALL = slice(None)
_ZERO_POINT_SPREAD_MAG = 1.0
"""A survey's own calibrations lie well within this of a typical one, so further off is a contradiction."""


@dataclass(frozen=True, kw_only=True)
class Observation:
    """A calibrated image. It may still hold a constant sky level and bias; missing pixels are NaN."""

    image: Array
    electrons_per_nmgy: float
    field: str | None = None
    psfield: sdss.PsField | None = None


@dataclass(frozen=True, kw_only=True)
class SurveyImage:
    """An open survey image. Parts are calibrated as they are cut, so a mosaic is never copied whole."""

    url: str
    header: Header
    stored: Array
    unit: Unit
    pixel_scale_arcsec: float
    asinh: Callable[[Array], Array] | None
    electrons_per_nmgy: float | None
    field: str | None
    psfield: sdss.PsField | None
    mask: Array | None = None
    """Not zero where a pixel is bad."""

    @property
    def shape(self) -> Shape:
        return self.stored.shape

    @cached_property
    def astrometry(self) -> Astrometry:
        return Astrometry(self.header)

    def pixels(self, rows: slice = _ALL, columns: slice = _ALL) -> Array:
        """Return a part of the image in nMgy per pixel. Missing pixels are NaN."""
        values = without_fill(self.stored[rows, columns])
        if self.mask is not None:
            values[self.mask[rows, columns] != 0] = np.nan
        linear = self.asinh(values) if self.asinh else values
        return self.unit.to_nmgy_per_pixel(linear, self.pixel_scale_arcsec)

    def middle(self, size: int) -> Array:
        """Return the central pixels, at most ``size`` along each axis."""
        return self.pixels(*(slice(max(side - size, 0) // 2, (side + size) // 2) for side in self.shape))

    def around(self, x_px: int, y_px: int, size: int) -> Array:
        """Return the square that has a pixel of the image at index ``size // 2``. Beyond the edge is NaN."""
        top, left = y_px - size // 2, x_px - size // 2
        part = self.pixels(slice(max(top, 0), top + size), slice(max(left, 0), left + size))
        square = np.full((size, size), np.nan)
        square[max(-top, 0) :, max(-left, 0) :][: part.shape[0], : part.shape[1]] = part
        return square

    def observation(self, pixels: Array) -> Observation:
        """Return some of its pixels as an observation.

        Raises
        ------
        InputError
            If its gain is unknown.
        """
        if self.electrons_per_nmgy is None:
            raise InputError(
                f"{self.url} does not state its gain, which sets the shot noise of twins and simulated "
                "galaxies. Set `electrons_per_nmgy`, in its entry or under `survey`: the electrons that "
                "a source of 22.5 mag gives in the whole exposure."
            )
        return Observation(
            image=pixels, electrons_per_nmgy=self.electrons_per_nmgy, field=self.field, psfield=self.psfield
        )


def survey_image(
    hdus: list[Hdu],
    url: str,
    declared: DeclaredObservation,
    survey: Survey,
    companions: Companions | None = None,
) -> SurveyImage:
    """Calibrate a survey image. Its own calibration comes first, then the declared one, then the survey's.

    Raises
    ------
    UnusableImageError
        If it is of another band or pixel scale than the survey, or is a map of weights or the like.
    InputError
        If its units are unknown.
    """
    hdu = image_hdu(hdus, declared.hdu, url, survey.band)
    if hdu.ancillary:
        raise UnusableImageError(f"its header says that it holds {hdu.ancillary}, not an image of the sky")
    stored = stored_plane(hdu, band_plane(hdu.header, declared.plane, survey.band), url)
    require_band(header_band(hdu.header), survey.band)
    scale = pixel_scale_arcsec(hdu.header) or declared.pixel_scale_arcsec or survey.pixel_scale_arcsec
    require_scale(scale, survey.pixel_scale_arcsec)

    exposure = sdss.exposure(hdu, url, companions)
    counts_per_nmgy = exposure.counts_per_nmgy if exposure else None
    own_mag = magnitude(1 / counts_per_nmgy) if counts_per_nmgy else zero_point_mag(hdu.header, survey.preset)
    electrons = exposure.gain * counts_per_nmgy if exposure and counts_per_nmgy else None
    # A frame's NMGY turns its pixels back into counts. They are in nMgy even where BUNIT has been lost.
    bunit = hdu.header.get("BUNIT") or ("nanomaggy" if exposure and "NMGY" in hdu.header else None)
    return SurveyImage(
        url=url,
        header=hdu.header,
        stored=stored,
        unit=_unit(url, bunit, own_mag, declared, survey),
        pixel_scale_arcsec=scale,
        asinh=asinh_of(hdu.header, stored),
        electrons_per_nmgy=electrons or declared.electrons_per_nmgy or survey.electrons_per_nmgy,
        field=exposure.field if exposure else None,
        psfield=exposure.psfield if exposure else None,
    )


def _unit(
    url: str, bunit: object, own_mag: float | None, declared: DeclaredObservation, survey: Survey
) -> Unit:
    """Choose, in order: a physical ``BUNIT``, `unit`, the file's zero point, the entry's, the survey's."""
    physical, stated = parse_unit(str(bunit or "")), declared_unit(declared)
    stated_mag = declared.zero_point_mag
    if own_mag is not None and not physical and declared.unit is None:
        if stated_mag is not None and abs(stated_mag - own_mag) > _ZERO_POINT_SPREAD_MAG:
            raise InputError(
                f"{url} has a zero point of {own_mag:.2f}, but `zero_point_mag` is {stated_mag}. "
                "Remove that key or, if the pixels have been converted since, set `unit` instead."
            )
        return Unit(flux_nmgy(own_mag))
    if unit := physical or stated:
        return unit
    if survey.zero_point_mag is None:
        raise UnknownUnitError(url, bunit)
    return Unit(flux_nmgy(survey.zero_point_mag))
