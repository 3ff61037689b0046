"""The one fitter: a PSF-convolved Sérsic profile and a flat sky, with neighbours masked."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import ndimage

from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.imaging.background import MAX_OFFSET_PX, Stamp
from llrcore.imaging.convolution import FWHM_PER_SIGMA, effective_fwhm_px
from llrcore.imaging.sersic import INDEX_RANGE, Renderer, Sersic

_MAX_SHEAR = 7.0  # an axis ratio of 0.07
_MIN_RADIUS_PX = 0.3
_MAX_ITERATIONS = 40
_RESOLVED_PER_FWHM = 0.25
FIT_FAILED = "fit_failed"
FIT_FLAGS = ("unconverged", "at_bound", "unresolved")
"""A fit ran out of steps; its radius, index or axis ratio is on a bound; it is far smaller than the PSF."""


@dataclass(frozen=True)
class Fit:
    """The best profile, its convolved image in nMgy per pixel without the sky, and any doubts about it."""

    profile: Sersic
    image: Array
    flags: tuple[str, ...] = ()


def fit_sersic(stamp: Stamp, psf: Array, *, electrons_per_nmgy: float) -> Fit:
    """Fit the galaxy in the middle of a stamp by weighted least squares (Levenberg–Marquardt).

    The index stays within 0.3–8 and the circularised radius between 0.3 pixels and the stamp's width. A fit
    that ends on one of those bounds is flagged and kept: dropping it would lose concentrated galaxies.

    Raises
    ------
    UnusableImageError
        If there is no galaxy in the middle.
    """
    # Weights from the smoothed image, since a pixel's own noise would pull the fit downwards.
    light = np.maximum(ndimage.uniform_filter(stamp.image, 3), 0)
    weights = (~stamp.mask / np.sqrt(stamp.sky_rms_nmgy**2 + light / electrons_per_nmgy)).astype("float32")
    renderer = Renderer(psf, stamp.image.shape)
    upper = np.array([20, np.log(max(stamp.image.shape)), np.log(INDEX_RANGE[1]), _MAX_SHEAR, _MAX_SHEAR])
    lower = np.array([-20, np.log(_MIN_RADIUS_PX), np.log(INDEX_RANGE[0]), -_MAX_SHEAR, -_MAX_SHEAR])
    upper = np.append(upper, [MAX_OFFSET_PX, MAX_OFFSET_PX, np.inf])
    lower = np.append(lower, -upper[5:])

    def evaluate(vector: Array) -> tuple[Array, Array]:
        """Return the model, and the products of the weighted derivatives and residual with each other."""
        planes = renderer.derivatives(vector[:7])
        rows = np.empty((9, *weights.shape))
        rows[:7], rows[7] = planes * weights, weights
        rows[8] = (stamp.image - planes[0] - vector[7]) * weights
        rows = rows.reshape(9, -1)
        return planes[0], rows @ rows.T

    vector = np.clip(np.append(_first_guess(stamp, psf).vector(), 0), lower, upper)
    model, products = evaluate(vector)
    damping, converged = 1e-3, False
    for _ in range(_MAX_ITERATIONS):
        curvature, gradient, chi2 = products[:8, :8], products[:8, 8], products[8, 8]
        free = ~((vector <= lower) & (gradient < 0) | (vector >= upper) & (gradient > 0))
        system = (curvature + damping * np.diag(curvature.diagonal()))[np.ix_(free, free)]
        step = np.zeros(8)
        step[free] = np.linalg.lstsq(system, gradient[free])[0]
        # Stop once the step is a small part of the parameters' errors, scaled up for a poor fit.
        if converged := bool(step @ gradient < 0.02 * max(1, chi2 / weights.size) * min(1, 1e-2 / damping)):
            break
        step /= max(1, np.abs(step[:3]).max() / 0.7)
        trial = np.clip(vector + step, lower, upper)
        trial_model, trial_products = evaluate(trial)
        if trial_products[8, 8] < chi2:
            vector, model, products, damping = trial, trial_model, trial_products, damping / 10
        else:
            damping = max(damping * 10, 1e-3)

    if np.abs(vector[5:7]).max() >= MAX_OFFSET_PX:
        raise UnusableImageError(f"the galaxy is more than {MAX_OFFSET_PX} pixels from the image's centre")
    at_bound = ((vector <= lower) | (vector >= upper))[1:5].any()
    unresolved = np.exp(vector[1]) < _RESOLVED_PER_FWHM * effective_fwhm_px(psf)
    return Fit(
        Sersic.from_vector(vector), model, tuple(compress(FIT_FLAGS, (not converged, at_bound, unresolved)))
    )


def _first_guess(stamp: Stamp, psf: Array) -> Sersic:
    """Estimate a profile from the moments of the galaxy's segment."""
    y, x = np.nonzero(stamp.galaxy & (stamp.image > 0))
    if len(y) < 5:
        raise UnusableImageError("no galaxy is detected at the image's centre")
    light = stamp.image[y, x].astype("float64")
    positions = np.stack([x - stamp.image.shape[1] // 2, y - stamp.image.shape[0] // 2])
    centre = np.average(positions, axis=1, weights=light**3)
    offsets = positions - centre[:, None]
    (minor, major), axes = np.linalg.eigh((offsets * light) @ offsets.T / light.sum())
    seeing = effective_fwhm_px(psf) / FWHM_PER_SIGMA
    ratio = float(np.clip(np.sqrt(max(minor - seeing**2 / 2, 0) / max(major - seeing**2 / 2, 0.1)), 0.15, 1))
    across, along = axes.T @ offsets
    radii = np.hypot(along, across / ratio)
    half, most = np.quantile(radii, [0.5, 0.9], weights=light, method="inverted_cdf")
    return Sersic(
        flux_nmgy=1.15 * light.sum(),
        re_px=float(np.sqrt(max(half**2 - seeing**2, 1))),
        n=float(np.clip(2.5 * (most / max(half, 1) - 1.55), 0.8, 4)),
        axis_ratio=ratio,
        angle_rad=float(np.arctan2(axes[1, 1], axes[0, 1])),
        x_px=centre[0],
        y_px=centre[1],
    )
