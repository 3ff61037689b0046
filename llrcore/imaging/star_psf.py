"""The PSF that some stars share: two Moffat profiles of one ellipticity, fitted to their stack."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft, optimize

from llrcore.arrays import Array
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.imaging.stars import OFFSETS, RADII_PX, Sources, sky_ring, stellar_locus, without_sky

_BETAS = (2.0, 100.0)


@dataclass(frozen=True)
class StarPsf:
    """``shape`` draws it. ``error`` is that of its width and ``spread`` that among its stars, as fractions.

    ``weights`` has each source's part in its core, which is zero unless it is a star.
    """

    shape: tuple[float, ...]
    weights: Array
    error: float
    spread: float

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.weights))

    @property
    def fwhm_px(self) -> float:
        return effective_fwhm_px(draw_psf(self.shape))

    @property
    def uncertainty(self) -> float:
        """The likely fractional error of its width, for any one image that it stands for."""
        return float(np.hypot(self.error, self.spread))

    def width_ratio(self, psf: Array) -> float:
        """Return the effective FWHM of another PSF over its own, both out to the same radius."""
        return effective_fwhm_px(within_ring(psf, self.shape[0])) / self.fwhm_px


def draw_psf(shape: Sequence[float]) -> Array:
    """Return a fitted PSF as an image that sums to 1."""
    return within_ring(_profile(shape[1:], OFFSETS[:, None], OFFSETS), shape[0])


def within_ring(psf: Array, size_px: float) -> Array:
    """Return what stars of some size show of a PSF. Light beyond their ring cannot be told from sky."""
    ring = sky_ring(size_px)
    seen = np.where(RADII_PX[ring].max() >= RADII_PX, np.maximum(psf - psf[ring].mean(), 0), 0)
    return np.asarray(seen / seen.sum(), "float32")


def psf_of_stars(sources: Sources, expected_px: Array | float = 1.0) -> StarPsf | None:
    """Return the mean PSF of the stars among some sources, or None if they are too few.

    ``expected_px`` takes known differences in seeing out of their sizes, as in `stellar_locus`.
    """
    if not (locus := stellar_locus(sources, expected_px)):
        return None
    stars = sources[locus.members]
    size_px = float(np.median(stars.size_px))
    stack, variance = _stacked(stars, size_px, locus.spread)
    ring = sky_ring(size_px)
    used = (RADII_PX[ring].max() >= RADII_PX) & np.isfinite(stack)
    y, x = OFFSETS[np.argwhere(used).T]
    values, errors = stack[used], np.sqrt(variance[used])

    def misfit(shape: Array) -> Array:
        # The sky that was subtracted held some of the wings, so the level is free.
        design = np.column_stack([_profile(shape, y, x), np.ones(len(x))]) / errors[:, None]
        return np.asarray(design @ np.linalg.lstsq(design, values / errors)[0] - values / errors)

    fit = optimize.least_squares(
        misfit,
        (0.9 * size_px, 0.1, 1.7 * size_px, 0.3, 0.1, 0, 0),
        bounds=(
            (0.4 * size_px, 1 / _BETAS[1], size_px, 1 / _BETAS[1], 0, -0.5, -0.5),
            (1.5 * size_px, 1 / _BETAS[0], 3 * size_px, 1 / _BETAS[0], 0.5, 0.5, 0.5),
        ),
        ftol=1e-4,
    )
    weights = locus.members / (sources.error**2 + locus.spread**2)
    of_core, of_wings = weights.sum() ** -0.5, np.median(errors) * np.sqrt(len(errors)) / values.sum()
    return StarPsf((size_px, *fit.x.tolist()), weights, float(np.hypot(of_core, of_wings)), locus.spread)


def _profile(shape: Sequence[float] | Array, y: Array, x: Array) -> Array:
    """Each part has a width σ at its peak and a 1/β. ``share`` is the second's part of the peak."""
    core, core_tail, wing, wing_tail, share, e1, e2 = shape
    r2 = (1 - e1) * x**2 + (1 + e1) * y**2 - 2 * e2 * x * y
    inner, outer = (
        (1 + tail * r2 / (2 * width**2)) ** (-1 / tail)
        for width, tail in ((core, core_tail), (wing, wing_tail))
    )
    return np.asarray((1 - share) * inner + share * outer)


def _stacked(stars: Sources, size_px: float, spread: float) -> tuple[Array, Array]:
    """Return the weighted mean of the stars, centred and at one flux, and its variance."""
    stamps = without_sky(stars.stamps, size_px)
    k = 2 * np.pi * fft.fftfreq(len(OFFSETS))
    y, x = stars.centre_px.T[..., None, None]
    centred = fft.ifft2(fft.fft2(np.nan_to_num(stamps)) * np.exp(1j * (k[:, None] * y + k * x))).real
    flux = (2 * np.sqrt(np.pi) * stars.snr * stars.size_px)[:, None, None]
    scaled = np.where(np.isnan(stamps), np.nan, centred / flux)
    middle = np.nanmedian(np.where(np.isnan(scaled).all(axis=0), 0, scaled), axis=0)
    # The last two terms keep the brightest star, which may be saturated, from outweighing the rest.
    variances = flux**-2 + (np.hypot(0.03, 2 * spread) * middle) ** 2 + (1e-3 * middle.max()) ** 2
    weights = np.where(np.abs(scaled - middle) < 4 * np.sqrt(variances), 1 / variances, 0)
    total = np.where(weights.any(axis=0), weights.sum(axis=0), np.nan)
    return np.nansum(weights * scaled, axis=0) / total, 1 / total
