"""Toy galaxies of known structure, and a toy telescope to observe them. Needs only NumPy and SciPy.

Nothing here shares code with the mock observation, so that a simulation of the same universe tests it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, signal, special

from llrcore.arrays import Array

PIXEL_ARCSEC = 0.396
OVERSAMPLING = 2
"""Galaxies are drawn on pixels this many times finer than the telescope's."""
CUTOUT_PX = 96
COUNTS_PER_NMGY = 197.0
GAIN = 4.7
BIAS_COUNTS = 1000

_FINE_ARCSEC = PIXEL_ARCSEC / OVERSAMPLING
_SOURCES_PER_PIXEL = 2e-4


@dataclass(frozen=True, kw_only=True)
class ToyGalaxy:
    """A bulge and a disc. ``features_seed`` fixes its arms, clumps, bar and nucleus."""

    log_mstar_msun: float
    sfr_msun_yr: float
    is_central: bool
    quiescent: bool
    mag: float
    re_arcsec: float
    bulge_fraction: float
    bulge_n: float
    axis_ratio: float
    angle_rad: float
    features_seed: int


def random_galaxy(rng: np.random.Generator) -> ToyGalaxy:
    """Draw a galaxy from scaling relations that resemble those at redshift 0.05."""
    excess = rng.triangular(0, 0, 1.7)
    central = rng.random() < 0.6 + 0.15 * excess
    quiescent = rng.random() < special.expit((excess - (0.95 if central else 0.6)) / 0.3)
    log_ssfr = rng.normal(-12.0, 0.35) if quiescent else rng.normal(-9.9 - 0.25 * excess, 0.25)
    log_size = 0.2 + 0.3 * excess if quiescent else 0.48 + 0.22 * excess
    return ToyGalaxy(
        log_mstar_msun=9.5 + excess,
        sfr_msun_yr=0.0 if log_ssfr < -12.4 else 10 ** (9.5 + excess + log_ssfr),
        is_central=central,
        quiescent=quiescent,
        mag=rng.normal(17.0 - 1.8 * excess + 0.3 * quiescent, 0.25),
        re_arcsec=10 ** rng.normal(log_size, 0.12),
        bulge_fraction=rng.uniform(0.4, 0.8) if quiescent else rng.uniform(0.02, 0.15 + 0.15 * excess),
        bulge_n=rng.uniform(2.0, 4.0) if quiescent else rng.uniform(1.0, 2.0),
        axis_ratio=rng.uniform(0.35, 1.0),
        angle_rad=rng.uniform(0, np.pi),
        features_seed=int(rng.integers(2**63)),
    )


def render(galaxy: ToyGalaxy, *, structure: float = 1.0, core: float = 1.0) -> Array:
    """Return a galaxy in nMgy per fine pixel, centred on the image.

    ``structure`` scales the light in every feature: the arms and clumps of star-forming galaxies, and the
    nucleus and inner bar of quiescent ones. ``core`` scales the last two alone. Neither changes the total.
    """
    rng = np.random.default_rng(galaxy.features_seed)
    size = CUTOUT_PX * OVERSAMPLING
    grid = ((np.arange(size) - (size - 1) / 2) * _FINE_ARCSEC).astype("float32")
    x, y = grid, grid[:, None]

    def axes(angle: float, ratio: float) -> tuple[Array, Array]:
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        return x * cos + y * sin, (y * cos - x * sin) / float(ratio)

    def sersic(along: Array, across: Array, re: float, n: float) -> Array:
        # The softening stands in for averaging the cusp over a fine pixel.
        r2 = (along**2 + across**2 + (0.3 * _FINE_ARCSEC) ** 2) / float(re) ** 2
        return _unit_sum(np.exp(-np.minimum(float(2 * n - 1 / 3) * r2 ** float(0.5 / n), 40)))

    re = galaxy.re_arcsec
    along, across = axes(galaxy.angle_rad, galaxy.axis_ratio)
    disc = sersic(along, across, re * (1.4 if galaxy.quiescent else 1.0), 1.0)
    bulge_axes = axes(galaxy.angle_rad, 0.4 + 0.6 * galaxy.axis_ratio)
    bulge = sersic(*bulge_axes, re * (0.7 if galaxy.quiescent else 0.25), galaxy.bulge_n)

    if galaxy.quiescent:
        nucleus, bar = structure * core * rng.uniform([0.02, 0.05], [0.08, 0.2])
        bulge = (
            (1 - nucleus - bar) * bulge
            + nucleus * sersic(x, y, 0.2, 0.5)
            + bar * sersic(*axes(rng.uniform(0, np.pi), 0.25), rng.uniform(1.2, 2.0), 0.5)
        )
    else:
        radius = np.hypot(along, across) / float(re) + 1e-3
        winding = float(rng.choice([-1, 1]) / np.tan(np.radians(rng.uniform(14, 32))))
        phase = np.arctan2(across, along) - winding * np.log(radius) + rng.uniform(0, 2 * np.pi)
        arms = rng.uniform(0.3, 0.6) * np.tanh(3 * radius**2) * np.cos(int(rng.choice([2, 2, 3, 4])) * phase)
        clumps = _clumps(disc * radius * (1 + arms), rng)
        share = structure * rng.uniform(0.05, 0.15)
        disc = (1 - share) * _unit_sum(disc * np.maximum(1 + structure * arms, 0)) + share * clumps

    light = galaxy.bulge_fraction * bulge + (1 - galaxy.bulge_fraction) * disc
    return (10 ** (0.4 * (22.5 - galaxy.mag)) * light).astype("float32")


def with_particles(image: Array, count: float, rng: np.random.Generator) -> Array:
    """Return an image as about ``count`` points of equal light, as a simulation without smoothing would."""
    particle = image.sum(dtype="float64") / count
    return np.asarray(rng.poisson(image / particle) * particle, "float32")


def _unit_sum(image: Array) -> Array:
    normalised: Array = image / image.sum()
    return normalised


def _clumps(density: Array, rng: np.random.Generator) -> Array:
    count = rng.integers(8, 30)
    cumulative = density.cumsum(dtype="float64")
    places = np.searchsorted(cumulative, rng.random(count) * cumulative[-1])
    points = np.bincount(places, rng.lognormal(0, 0.6, count), density.size).reshape(density.shape)
    return _unit_sum(ndimage.gaussian_filter(points, 0.25 / _FINE_ARCSEC))


@dataclass(frozen=True)
class Night:
    """The seeing (the Moffat width α of the optics, with β = 3) and sky brightness of one night."""

    alpha_arcsec: float
    sky_counts: float

    def psf(self) -> Array:
        """Return the PSF as a survey would publish it: on its own pixels, with their response."""
        return self._psf.copy()

    @cached_property
    def _psf(self) -> Array:
        return _binned(self._optics(41 * 5, PIXEL_ARCSEC / 5), 5)

    def observe(self, galaxy: ToyGalaxy, rng: np.random.Generator, *, structure: float = 1.0) -> Array:
        """Return a cutout in counts, with sky and bias, centred to the nearest pixel."""
        # The optics carry the offset: drawn off centre, a cusp would differ from a simulation's.
        x, y = rng.uniform(0, PIXEL_ARCSEC, 2)
        optics = self._optics(40 * OVERSAMPLING + 1, _FINE_ARCSEC, x, y).astype("float32")
        light = signal.fftconvolve(render(galaxy, structure=structure), optics, "same")
        return self._expose(_binned(light, OVERSAMPLING), rng)

    def field(self, shape: tuple[int, int], rng: np.random.Generator) -> Array:
        """Return an empty field in counts, with the same stars as the cutouts have."""
        return self._expose(np.zeros(shape), rng)

    def _optics(self, size: int, step_arcsec: float, x_arcsec: float = 0, y_arcsec: float = 0) -> Array:
        grid = (np.arange(size) - size // 2) * step_arcsec
        r2 = np.add.outer((grid - y_arcsec) ** 2, (grid - x_arcsec) ** 2)
        return _unit_sum((1 + r2 / self.alpha_arcsec**2) ** -3.0)

    def _expose(self, light_nmgy: Array, rng: np.random.Generator) -> Array:
        """Add stars, which may lie just outside the frame, then the sky, shot noise and read noise."""
        psf = self.psf()
        reach = len(psf) - 1
        scene = np.pad(light_nmgy.astype("float64"), reach)
        places = np.add(light_nmgy.shape, reach)
        for _ in range(rng.poisson(_SOURCES_PER_PIXEL * places.prod())):
            y, x = rng.integers(places)
            mag = max(22.5 - rng.exponential(1.6), 16.0)
            scene[y : y + reach + 1, x : x + reach + 1] += 10 ** (0.4 * (22.5 - mag)) * psf
        counts = np.maximum(scene[reach:-reach, reach:-reach], 0) * COUNTS_PER_NMGY + self.sky_counts
        counts = rng.poisson(counts * GAIN) / GAIN + rng.normal(BIAS_COUNTS, 1.2, counts.shape)
        digitised: Array = np.minimum(counts, 65535).round().astype("uint16")
        return digitised


def random_night(rng: np.random.Generator) -> Night:
    """Draw a night like SDSS's in the r band."""
    return Night(rng.uniform(0.85, 1.2), rng.uniform(120, 180))


def _binned(image: Array, factor: int) -> Array:
    size = len(image) // factor
    summed: Array = image.reshape(size, factor, size, factor).sum(axis=(1, 3))
    return summed
