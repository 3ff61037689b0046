"""Smooth Sérsic twins."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import galsim

from llrcore.arrays import Array, Shape
from llrcore.errors import UnusableImageError
from llrcore.imaging.sersic import INDEX_RANGE, Renderer, Sersic
from llrcore.surveys.units import flux_nmgy

_GALSIM_INDEX = (0.3, 1.5)
"""GalSim stops at 6.2, but already needs 14 ms at 2 and 120 ms at 4, where the direct renderer needs 2."""
_GALSIM_RE_PX = 20.0
"""Beyond this its FFTs grow with the galaxy, not with the stamp."""

_CATALOG_RANGES = {
    "mag": (5, 35),
    "re_arcsec": (0.001, 1000),
    "sersic_n": (0.1, INDEX_RANGE[1] + 0.01),
    "axis_ratio": (0.02, 1),
    "angle_deg": (-360, 360),
}


def draw_twin(profile: Sersic, psf: Array, shape: Shape) -> Array:
    """Return a noise-free twin in nMgy per pixel, by GalSim where it is quick and directly otherwise."""
    if _GALSIM_INDEX[0] <= profile.n <= _GALSIM_INDEX[1] and profile.re_px <= _GALSIM_RE_PX:
        # Its C++ fails on some profiles, such as an index within rounding of 0.5.
        with suppress(RuntimeError):
            return draw_with_galsim(profile, psf, shape)
    return Renderer(psf, shape).draw(profile)


def draw_with_galsim(profile: Sersic, psf: Array, shape: Shape) -> Array:
    """Draw with GalSim. The PSF holds the pixel response, so it is not applied again."""
    galaxy = galsim.Sersic(
        profile.n, half_light_radius=profile.re_px * math.sqrt(profile.axis_ratio), flux=profile.flux_nmgy
    ).shear(q=profile.axis_ratio, beta=profile.angle_rad * galsim.radians)
    blur = galsim.InterpolatedImage(
        galsim.Image(psf.copy(), scale=1), use_true_center=False, calculate_stepk=False
    )
    image = galsim.Convolve(galaxy, blur).drawImage(
        nx=shape[1],
        ny=shape[0],
        scale=1,
        method="no_pixel",
        use_true_center=False,
        offset=(profile.x_px, profile.y_px),
    )
    pixels: Array = image.array
    return pixels


def catalog_profile(values: Mapping[str, float], fitted: Sersic, pixel_scale_arcsec: float) -> Sersic:
    """Return the profile that a catalogue gives, at the centre that the fit found.

    Raises
    ------
    UnusableImageError
        If a value is missing or impossible.
    """
    for column, (low, high) in _CATALOG_RANGES.items():
        if not low <= values[column] <= high:
            raise UnusableImageError(
                f"its catalogue {column} is {values[column]:g}; expected {low:g} to {high:.4g}"
            )
    return replace(
        fitted,
        flux_nmgy=flux_nmgy(values["mag"]),
        re_px=values["re_arcsec"] / pixel_scale_arcsec,
        n=values["sersic_n"],
        axis_ratio=values["axis_ratio"],
        angle_rad=math.radians(values["angle_deg"]),
    )
