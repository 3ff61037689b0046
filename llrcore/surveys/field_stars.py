"""The stars of a whole field. A mosaic is measured tile by tile."""

import math

from llrcore.arrays import Shape
from llrcore.imaging.star_psf import psf_of_stars
from llrcore.imaging.stars import Sources, find_sources
from llrcore.surveys.observations import SurveyImage

Tile = tuple[tuple[int, int], ...]
"""The start and end of its rows, and of its columns."""
_MOST_TILE_PX = 3000


def tile_at(shape: Shape, x_px: float, y_px: float) -> Tile:
    """Return the part of a field whose stars stand for a place in it."""

    def span(size: int, place: float) -> tuple[int, int]:
        step = math.ceil(size / math.ceil(size / _MOST_TILE_PX))
        start = int(place) // step * step
        return start, start + step

    return span(shape[0], y_px), span(shape[1], x_px)


def field_sources(image: SurveyImage, tile: Tile | None = None) -> Sources:
    """Return what could be stars in a tile of a field, by default its middle one."""
    tile = tile or tile_at(image.shape, image.shape[1] / 2, image.shape[0] / 2)
    return find_sources(image.pixels(*(slice(*span) for span in tile)))


def star_fwhm_arcsec(image: SurveyImage) -> float | None:
    """Return the effective FWHM of a field's stars, or None if they are too few."""
    stars = psf_of_stars(field_sources(image))
    return stars.fwhm_px * image.pixel_scale_arcsec if stars else None
