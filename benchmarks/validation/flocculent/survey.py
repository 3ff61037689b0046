"""A telescope with an elliptical double-Gaussian PSF, and its survey as FITS images and CSV catalogues.

Galaxies, neighbours and the published PSF all pass through one transfer function. It treats the light of a
fine pixel as a point at that pixel's centre.
"""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from astropy.io import fits
from scipy import fft

from benchmarks.validation.flocculent.galaxy import FINE_ARCSEC, FRAME_PX, random_galaxy, render, rotated
from llrcore.arrays import Array
from llrcore.seeds import generator

NIGHTS = 8
OVERSAMPLING = 3
PIXEL_ARCSEC = OVERSAMPLING * FINE_ARCSEC
CUTOUT_PX = FRAME_PX // OVERSAMPLING
PSF_PX = 35
FIELD_SHAPE = (1024, 1536)
ELECTRONS_PER_NMGY = 850.0
READ_NOISE_ELECTRONS = 6.0

_PADDED_PX = 96 * OVERSAMPLING
"""The width of a cutout's Fourier transform. Its margin is over four times the width σ of any PSF's wing."""
_WING_WIDTH = 2.3
_NEIGHBOURS_PER_PIXEL = 4e-4
_STAR_FRACTION = 0.35


@dataclass(frozen=True, kw_only=True)
class Night:
    """One night's seeing and sky.

    ``fwhm_arcsec`` is the width at half maximum before the pixels' response, as the geometric mean of the
    two axes. ``wing_fraction`` is the share of the light in the wider Gaussian.
    """

    fwhm_arcsec: float
    wing_fraction: float
    axis_ratio: float
    angle_rad: float
    sky_nmgy: float

    def psf(self) -> Array:
        """Return the image of a centred star of unit flux, on the survey's pixels and with their response."""
        return self._source(1.0, 0.0, 0.0)

    def blur(self, fine_nmgy: Array, x_px: float = 0.0, y_px: float = 0.0) -> Array:
        """Return a render on the survey's pixels, without noise, moved by ``x_px`` and ``y_px`` of them."""
        spectrum = fft.rfft2(fine_nmgy, (_PADDED_PX, _PADDED_PX))
        return self._sampled(spectrum, x_px, y_px)[:CUTOUT_PX, :CUTOUT_PX]

    def cutout(self, fine_nmgy: Array, rng: np.random.Generator) -> Array:
        """Return an exposure of a render, centred to within half a pixel of index ``CUTOUT_PX // 2``."""
        return self.expose(self.blur(fine_nmgy, rng.random(), rng.random()), rng)

    def expose(self, light_nmgy: Array, rng: np.random.Generator) -> Array:
        """Add neighbours, shot noise and read noise. The result is in nMgy, with the mean sky removed."""
        total = np.maximum(light_nmgy + self._neighbours(*light_nmgy.shape, rng=rng), 0) + self.sky_nmgy
        electrons = rng.poisson(total * ELECTRONS_PER_NMGY) + rng.normal(0, READ_NOISE_ELECTRONS, total.shape)
        image: Array = (electrons / ELECTRONS_PER_NMGY - self.sky_nmgy).astype("float32")
        return image

    def _neighbours(self, height: int, width: int, *, rng: np.random.Generator) -> Array:
        """Return stars and faint exponential galaxies, including those centred just outside the image."""
        margin = PSF_PX - 1
        scene = np.zeros((height + 2 * margin, width + 2 * margin))
        for _ in range(rng.poisson(_NEIGHBOURS_PER_PIXEL * (height + margin) * (width + margin))):
            if rng.random() < _STAR_FRACTION:
                spectrum: Array | float = _random_flux_nmgy(rng, slope=0.17, brightest_mag=16.5)
            else:
                spectrum = _faint_galaxy_spectrum(rng)
            y, x = rng.integers(height + margin), rng.integers(width + margin)
            stamp = self._source(spectrum, rng.random() - 0.5, rng.random() - 0.5)
            scene[y : y + PSF_PX, x : x + PSF_PX] += stamp
        return scene[margin:-margin, margin:-margin]

    def _source(self, spectrum: Array | float, x_px: float, y_px: float) -> Array:
        """Return a stamp of a source, given its Fourier transform and its offset from the central pixel."""
        size = PSF_PX * OVERSAMPLING
        centre_px = (size // 2) / OVERSAMPLING
        full = np.full((size, size // 2 + 1), spectrum, "float32")
        return np.maximum(self._sampled(full, centre_px + x_px, centre_px + y_px), 0)

    def _sampled(self, spectrum: Array, x_px: float, y_px: float) -> Array:
        """Blur and move a fine image's transform, and sample it at the centres of the survey's pixels."""
        size = len(spectrum)
        kx, ky = _wavenumbers(size)
        moved = spectrum * _transfer(self, size)
        moved *= np.exp(-1j * x_px * PIXEL_ARCSEC * kx)
        moved *= np.exp(-1j * y_px * PIXEL_ARCSEC * ky)
        centres = slice(OVERSAMPLING // 2, None, OVERSAMPLING)
        rows = fft.ifft(moved, axis=0)[centres]
        image: Array = fft.irfft(rows, size)[:, centres] * OVERSAMPLING**2
        return image


def random_night(rng: np.random.Generator) -> Night:
    """Draw a night with the seeing and depth of SDSS in the r band."""
    return Night(
        fwhm_arcsec=rng.uniform(1.1, 1.6),
        wing_fraction=rng.uniform(0.2, 0.32),
        axis_ratio=rng.uniform(0.88, 0.97),
        angle_rad=rng.uniform(0, math.pi),
        sky_nmgy=rng.uniform(0.48, 0.78),
    )


def night_files(seed: int, night: int, observed: int) -> Iterator[tuple[str, bytes]]:
    """Yield one night's PSF, empty field, cutouts and catalogue, out of ``observed`` galaxies in all."""
    rng = generator(seed, "flocculent night", night)
    conditions, folder = random_night(rng), _folder(night)
    yield f"{folder}/psf.fits", _fits(conditions.psf())
    yield f"{folder}/field-{night}.fits", _fits(conditions.expose(np.zeros(FIELD_SHAPE), rng))
    rows = []
    for number in range(night, observed, NIGHTS):
        rng = generator(seed, "flocculent observed", number)
        galaxy = random_galaxy(rng)
        yield f"{folder}/cutouts/{number}.fits", _fits(conditions.cutout(render(galaxy), rng))
        rows.append((number, galaxy.log_mstar_msun, galaxy.sfr_msun_yr, int(galaxy.is_central)))
    catalog = pd.DataFrame(rows, columns=["id", "log_mstar_msun", "sfr_msun_yr", "is_central"])
    yield f"{folder}/catalog.csv", catalog.to_csv(index=False).encode()


def study(seed: int) -> dict[str, Any]:
    """Return the study that reads the files of every night. It has no simulations."""
    folders = [_folder(night) for night in range(NIGHTS)]

    def calibration(folder: str) -> dict[str, Any]:
        return {"unit": "nanomaggy", "electrons_per_nmgy": ELECTRONS_PER_NMGY, "psf": f"{folder}/psf.fits"}

    return {
        "name": "flocculent-universe",
        "seed": seed,
        "survey": {"name": "toy universe"},
        "observed": [
            {"images": f"{folder}/cutouts/*.fits", "catalog": f"{folder}/catalog.csv", **calibration(folder)}
            for folder in folders
        ],
        "sky": [{"fields": f"{folder}/field-*.fits", **calibration(folder)} for folder in folders],
    }


@lru_cache(maxsize=2 * NIGHTS)
def _transfer(night: Night, size: int) -> Array:
    """Return the Fourier transform of the optics and a square pixel, for ``size`` fine pixels a side."""
    # The profile is tabulated in units of the core's σ, to find where it falls to half of its peak.
    radius, wing = np.linspace(3, 0, 601), night.wing_fraction
    profile = (1 - wing) * np.exp(-(radius**2) / 2)
    profile += wing / _WING_WIDTH**2 * np.exp(-((radius / _WING_WIDTH) ** 2) / 2)
    sigma_arcsec = night.fwhm_arcsec / 2 / float(np.interp(profile[-1] / 2, profile, radius))

    kx, ky = _wavenumbers(size)
    along, across = rotated(kx, ky, night.angle_rad)
    exponent = -(sigma_arcsec**2) / 2 * (along**2 / night.axis_ratio + across**2 * night.axis_ratio)
    optics = (1 - wing) * np.exp(exponent) + wing * np.exp(_WING_WIDTH**2 * exponent)
    pixel = np.sinc(kx * PIXEL_ARCSEC / (2 * math.pi)) * np.sinc(ky * PIXEL_ARCSEC / (2 * math.pi))
    return np.where(optics > 1e-12, optics * pixel, 0).astype("complex64")  # no slow subnormal numbers


@lru_cache
def _wavenumbers(size: int) -> tuple[Array, Array]:
    """Return the x and y wavenumbers of a real transform of fine pixels, in radians per arcsec."""
    step = FINE_ARCSEC / (2 * math.pi)
    return fft.rfftfreq(size, step).astype("float32"), fft.fftfreq(size, step).astype("float32")[:, None]


def _faint_galaxy_spectrum(rng: np.random.Generator) -> Array:
    """Return the Fourier transform of a small, inclined exponential disc."""
    along, across = rotated(*_wavenumbers(PSF_PX * OVERSAMPLING), rng.uniform(0, math.pi))
    k2 = (along**2 + (across * rng.uniform(0.35, 1.0)) ** 2) * rng.uniform(0.25, 0.8) ** 2
    spectrum: Array = _random_flux_nmgy(rng, slope=0.35, brightest_mag=19.0) * (1 + k2) ** -1.5
    return spectrum


def _random_flux_nmgy(rng: np.random.Generator, *, slope: float, brightest_mag: float) -> float:
    """Draw from number counts that rise as 10^(slope × mag), down to magnitude 23."""
    mag = 23 + math.log10(rng.uniform(10 ** (slope * (brightest_mag - 23)), 1)) / slope
    return math.pow(10, 0.4 * (22.5 - mag))


def _folder(night: int) -> str:
    return f"survey/night-{night}"


def _fits(image: Array) -> bytes:
    file = io.BytesIO()
    fits.PrimaryHDU(image).writeto(file)
    return file.getvalue()
