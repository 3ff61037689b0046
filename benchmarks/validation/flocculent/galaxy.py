"""Galaxies that are one Sérsic body, multiplied by a pattern of brighter and fainter regions.

A pattern is the natural logarithm of a galaxy's light over that of its body, so features add.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft, special

from llrcore.arrays import Array

FINE_ARCSEC = 0.396 / 3
FRAME_PX = 240
"""The width of a render, in fine pixels: 31.7 arcsec."""

_CORE_ARCSEC = 0.05
_FADE_ARCSEC = 3.5
_MODES = 48
"""Random fields have at most this many waves across the frame, so none is shorter than 0.66 arcsec."""


@dataclass(frozen=True, kw_only=True)
class Galaxy:
    """A Sérsic body, and the seed that fixes its features.

    ``mag`` counts the light in the frame. ``re_arcsec`` is the semi-major half-light radius of the body
    before it is faded at the frame's edge. ``angle_rad`` is the major axis, counter-clockwise from +x.
    """

    log_mstar_msun: float
    sfr_msun_yr: float
    is_central: bool
    quiescent: bool
    mag: float
    re_arcsec: float
    axis_ratio: float
    angle_rad: float
    sersic_n: float
    features_seed: int


def random_galaxy(rng: np.random.Generator) -> Galaxy:
    """Draw a galaxy like those of SDSS at redshift 0.05. Its mass and size follow from its magnitude."""
    brightness = 3.2 * rng.beta(1.2, 2.0)
    quiescent = bool(rng.random() < 0.25 + 0.125 * brightness)
    log_mstar = rng.normal(9.45 + 0.46 * brightness + 0.25 * quiescent, 0.12)
    if quiescent:
        log_ssfr = -11.05 - rng.gamma(4.0, 0.2)
        log_re = rng.normal(0.26 + 0.12 * brightness, 0.09)
        sersic_n = rng.uniform(2.0, 3.5) + 0.4 * brightness
        axis_ratio = 0.3 + 0.7 * rng.beta(2.2, 1.5)
    else:
        log_ssfr = max(rng.normal(-10.0 - 0.3 * (log_mstar - 10), 0.28), -10.95)
        log_re = rng.normal(0.44 + 0.1 * brightness, 0.1)
        sersic_n = rng.uniform(0.7, 1.3) + 0.25 * brightness
        axis_ratio = math.hypot(0.3, math.sqrt(1 - 0.3**2) * rng.random())  # a thick disc, from any side
    return Galaxy(
        log_mstar_msun=log_mstar,
        sfr_msun_yr=10 ** (log_mstar + log_ssfr),
        is_central=bool(rng.random() < 0.72 - 0.25 * quiescent + 0.06 * brightness),
        quiescent=quiescent,
        mag=17.7 - brightness,
        re_arcsec=min(max(10**log_re, 1.2), 7.0),
        axis_ratio=axis_ratio,
        angle_rad=rng.uniform(0, math.pi),
        sersic_n=sersic_n,
        features_seed=int(rng.integers(2**63)),
    )


def render(galaxy: Galaxy, *, structure: float = 1.0) -> Array:
    """Return a galaxy in nMgy per fine pixel, as float32, centred on ``(FRAME_PX - 1) / 2``.

    ``structure`` multiplies the excess light of bright features and the optical depth of faint ones, so
    no pixel becomes negative. At 0 the body alone is drawn. The total light does not depend on it.
    """
    if not structure >= 0:
        raise ValueError(f"structure is {structure}, and must be 0 or more.")
    plane = _Plane(galaxy)
    light = np.exp(plane.log_body) * _fade()
    if structure:
        features = _quiescent_pattern if galaxy.quiescent else _star_forming_pattern
        pattern = features(plane, np.random.default_rng(galaxy.features_seed))
        light *= 1 + float(structure) * (np.exp(np.maximum(pattern, 0)) - 1)
        light *= np.exp(float(structure) * np.minimum(pattern, 0))
    light *= float(10 ** (0.4 * (22.5 - galaxy.mag)) / light.sum())
    image: Array = light
    return image


class _Plane:
    """The frame's pixels in a galaxy's own coordinates, with lengths in half-light radii.

    Scalars are Python floats, which keep the arrays in single precision.
    """

    def __init__(self, galaxy: Galaxy) -> None:
        self.re_arcsec, self.axis_ratio = float(galaxy.re_arcsec), float(galaxy.axis_ratio)
        self.angle_rad, self.sersic_n = float(galaxy.angle_rad), float(galaxy.sersic_n)
        along, across = self.axes()
        self.radius = self.softened(along, across / self.axis_ratio)
        self.azimuth: Array = np.arctan2(across / self.axis_ratio, along)
        self.log_body = self.log_profile(self.radius)

    def axes(self, turn_rad: float = 0.0) -> tuple[Array, Array]:
        """Return distances on the sky along and across a line ``turn_rad`` from the major axis."""
        x = _grid_arcsec() / self.re_arcsec
        return rotated(x, x[:, None], self.angle_rad + turn_rad)

    def softened(self, along: Array, across: Array) -> Array:
        """Return the distance from the centre, with a core smaller than a fine pixel."""
        radius: Array = np.sqrt(along**2 + across**2 + (_CORE_ARCSEC / self.re_arcsec) ** 2)
        return radius

    def log_profile(self, radius: Array) -> Array:
        """Return the logarithm of the Sérsic profile over its value at the half-light radius."""
        b = float(special.gammaincinv(2 * self.sersic_n, 0.5))
        log_light: Array = np.maximum(b * (1 - np.exp(np.log(radius) / self.sersic_n)), -40)
        return log_light

    def random_field(self, rng: np.random.Generator, *, slope: float, outer_scale: float) -> Array:
        """Return a Gaussian field of unit variance that is isotropic in the galaxy's inclined plane.

        Its power goes as k^-slope, and falls away at wavelengths over ``outer_scale``.
        """
        waves = np.arange(-_MODES, _MODES + 1)
        k = (waves * self.re_arcsec / (FRAME_PX * FINE_ARCSEC)).astype("float32")
        along, across = rotated(k[_MODES:], k[:, None], self.angle_rad)
        k2 = (along**2 + (across * self.axis_ratio) ** 2) * outer_scale**2
        band = np.maximum(1 - ((k[_MODES:] ** 2 + k[:, None] ** 2) / k[-1] ** 2) ** 2, 0)
        amplitude = band * np.sqrt(k2) * (1 + k2) ** (-0.5 - slope / 4)
        noise = rng.standard_normal((len(waves), 2 * _MODES + 2), dtype="float32").view("complex64")
        spectrum = np.zeros((FRAME_PX, _MODES + 1), "complex64")
        spectrum[waves] = amplitude * noise
        field = fft.irfft(fft.ifft(spectrum, axis=0), FRAME_PX)
        normalised: Array = field / field.std()
        return normalised


def rotated(x: Array, y: Array, angle_rad: float) -> tuple[Array, Array]:
    """Return the coordinates along and across a line that is ``angle_rad`` counter-clockwise from +x."""
    cos, sin = math.cos(angle_rad), math.sin(angle_rad)
    return x * cos + y * sin, y * cos - x * sin


def _star_forming_pattern(plane: _Plane, rng: np.random.Generator) -> Array:
    """Return log-normal flocculence, lopsidedness, patches of dust and, in some galaxies, a ring."""
    radius = plane.radius
    # Old stars dilute the young ones towards the centre.
    scatter = rng.uniform(0.5, 0.8) * (0.3 + 0.7 * np.tanh(1.5 * radius))
    young = plane.random_field(rng, slope=rng.uniform(2.4, 3.2), outer_scale=rng.uniform(1.2, 2.0))
    pattern: Array = scatter * young - scatter**2 / 2
    pattern += rng.uniform(0.03, 0.25) * np.tanh(radius) * np.cos(plane.azimuth - _any_angle(rng))

    dust = np.maximum(plane.random_field(rng, slope=3.0, outer_scale=1.0) - 0.5, 0)
    pattern -= rng.uniform(0.15, 0.45) / math.sqrt(plane.axis_ratio) * dust * _bump(radius / 1.3)
    if rng.random() < 0.35:
        ring = _bump((radius - rng.uniform(0.7, 1.4)) / rng.uniform(0.14, 0.24))
        pattern += rng.uniform(0.5, 0.9) * (ring - 0.3)
    return pattern


def _quiescent_pattern(plane: _Plane, rng: np.random.Generator) -> Array:
    """Return distorted isophotes, a lens or a nuclear disc and, in some galaxies, shells and a dust lane."""
    pattern = _isophotes(plane, rng)
    pattern += _lens(plane, rng) if rng.random() < 0.5 else _nuclear_disc(plane, rng)
    if rng.random() < 0.35:
        pattern += _shells(plane, rng)
    if rng.random() < 0.3:
        pattern -= _dust_lane(plane, rng)
    return pattern


def _isophotes(plane: _Plane, rng: np.random.Generator) -> Array:
    """Return the pattern that makes isophotes boxy or discy, and twists them with radius."""
    fourth = rng.uniform(0.015, 0.05) * (1 if rng.random() < 0.6 else -1)
    twist = rng.uniform(-0.13, 0.13) * np.tanh(1.5 * np.log(plane.radius / 0.8))
    stretch = 1 + fourth * np.cos(4 * plane.azimuth) + twist * np.sin(2 * plane.azimuth)
    pattern: Array = plane.log_profile(plane.radius / stretch) - plane.log_body
    return pattern


def _lens(plane: _Plane, rng: np.random.Generator) -> Array:
    """Return an oval shelf of even brightness with a sharp edge."""
    along, across = plane.axes(rng.normal(0, 0.4))
    radius = plane.softened(along, across / (plane.axis_ratio * rng.uniform(0.55, 0.9)))
    edge = rng.uniform(0.8, 1.4)
    shelf = rng.uniform(0.6, 1.4) / edge**2 * (1 - np.tanh(8 * (radius / edge - 1))) / 2
    return _added(plane, shelf)


def _nuclear_disc(plane: _Plane, rng: np.random.Generator) -> Array:
    """Return a thin disc near the major axis, which fades within about a half-light radius."""
    along, across = plane.axes(rng.normal(0, 0.25))
    length = rng.uniform(0.35, 0.65)
    radius = plane.softened(along, across / (plane.axis_ratio * rng.uniform(0.2, 0.35))) / length
    return _added(plane, rng.uniform(2.0, 4.5) / length**2 * _bump(radius))


def _shells(plane: _Plane, rng: np.random.Generator) -> Array:
    """Return three arcs on alternate sides of the centre, each sharper on its outer edge."""
    along, across = plane.axes(_any_angle(rng))
    radius = plane.softened(along, across)
    cosine, distance = along / radius, rng.uniform(0.7, 1.1)
    pattern = np.zeros_like(radius)
    for side in (1, -1, 1):
        outward = radius / distance - 1
        arc = np.maximum(side * cosine, 0) ** 2
        pattern += rng.uniform(0.35, 0.7) * arc * _bump(np.maximum(outward / 0.05, outward / -0.15))
        distance *= rng.uniform(1.3, 1.55)
    return pattern


def _dust_lane(plane: _Plane, rng: np.random.Generator) -> Array:
    """Return the optical depth of a curved lane that passes near the centre."""
    along, across = plane.axes(_any_angle(rng))
    height = (across - rng.uniform(0.05, 0.3) + rng.uniform(0, 0.3) * along**2) / rng.uniform(0.08, 0.15)
    return rng.uniform(0.4, 0.9) * _bump(np.sqrt(height**2 + along**2))


def _added(plane: _Plane, light: Array) -> Array:
    """Return the pattern that adds light, given in units of the body's at its half-light radius."""
    pattern: Array = np.log(1 + light * np.exp(-np.maximum(plane.log_body, -5)))
    return pattern


def _bump(distance: Array) -> Array:
    """Return a Gaussian of unit height and width. Its floor avoids slow subnormal numbers."""
    height: Array = np.exp(np.maximum(-0.5 * distance**2, -30))
    return height


def _any_angle(rng: np.random.Generator) -> float:
    return rng.uniform(0, 2 * math.pi)


def _grid_arcsec() -> Array:
    return ((np.arange(FRAME_PX) - (FRAME_PX - 1) / 2) * FINE_ARCSEC).astype("float32")


@cache
def _fade() -> Array:
    """Return a round window that falls smoothly to zero at the frame's edge, so no galaxy looks square."""
    x = _grid_arcsec()
    inside = np.clip((x[-1] - np.hypot(x, x[:, None])) / _FADE_ARCSEC, 0, 1)
    window: Array = inside**2 * (3 - 2 * inside)
    return window
