"""Structure by radius and scale, measured on the pixels and likelihood maps that the networks give."""

from functools import partial

import numpy as np
from scipy import fft

from llrcore.arrays import Array
from llrcore.imaging.residuals import RESIDUALS, SCALES_PX
from llrcore.model.maps import Maps
from llrcore.model.spec import IMAGE_PX
from llrcore.stats.statistic import Place, Statistic

RINGS_PX = {"centre": (0.0, 2.5), "inner": (2.5, 5.5), "outer": (5.5, 11.0)}

_GRID = np.arange(IMAGE_PX) - (IMAGE_PX - 1) / 2
_RADIUS = np.hypot(_GRID, _GRID[:, None]).ravel()
_IN_RING = np.stack([(low <= _RADIUS) & (high > _RADIUS) for low, high in RINGS_PX.values()], axis=1)
_PAD_PX, _CANVAS_PX = 4, 45
_CORE_PX, _BODY_PX, _FURTHEST_PX = 2.0, 4.0, 4.0
_CENTRING_STEPS = 40
_TINY = 1e-12


def _in_rings(images: Array) -> Array:
    return np.asarray(images.reshape(len(images), IMAGE_PX**2) @ (_IN_RING / _IN_RING.sum(axis=0)))


def _window(centre: Array, sigma_px: float) -> Array:
    """Return the factors along y and x of a Gaussian around each of ``(2, images)`` centres."""
    return np.asarray(np.exp(-(((_GRID - centre[:, :, None]) / sigma_px) ** 2) / 2))


def _centres(pixels: Array) -> Array:
    """Return the ``(2, images)`` places at which the windowed centroid is the window's own centre."""
    centre, light = np.zeros((2, len(pixels))), np.maximum(pixels, _TINY).astype("float64")
    for _ in range(_CENTRING_STEPS):
        along_y, along_x = _window(centre, _CORE_PX)
        rows, columns = (
            along_y * np.einsum("iyx,ix->iy", light, along_x),
            along_x * np.einsum("iyx,iy->ix", light, along_y),
        )
        centre = np.clip(
            np.array([rows @ _GRID, columns @ _GRID]) / rows.sum(axis=1), -_FURTHEST_PX, _FURTHEST_PX
        )
    return centre


def _detail_and_asymmetry(maps: Maps) -> Array:
    """Return the log mean size of the detail that a half turn keeps, then of the detail that it reverses.

    Each image is first moved onto its own centroid, so that a centring error is no asymmetry.
    """
    y, x = _centres(maps.pixels)[:, :, None, None]
    ky, kx = 2 * np.pi * fft.fftfreq(_CANVAS_PX)[:, None], 2 * np.pi * fft.rfftfreq(_CANVAS_PX)
    padding = (_PAD_PX, _CANVAS_PX - IMAGE_PX - _PAD_PX)
    padded = np.pad(maps.pixels.astype("float64"), [(0, 0), padding, padding], "reflect")
    # Without the taper at the Nyquist frequency, a sharp core would ring far out, as its shift decides.
    along_y, along_x = (np.exp(1j * k * by) * (1 - np.sin(k / 2) ** 8) for k, by in ((ky, y), (kx, x)))
    spectra = fft.rfft2(padded) * along_y * along_x
    kept, reversed_, inside = [], [], slice(_PAD_PX, _PAD_PX + IMAGE_PX)
    for sigmas in SCALES_PX.values():
        narrow, wide = (np.exp(-(kx**2 + ky**2) * sigma**2 / 2) for sigma in sigmas)
        detail = fft.irfft2(spectra * (narrow - wide), (_CANVAS_PX, _CANVAS_PX))[:, inside, inside]
        kept.append(_in_rings(np.abs(detail + detail[:, ::-1, ::-1]) / 2))
        reversed_.append(_in_rings(np.abs(detail - detail[:, ::-1, ::-1]) / 2))
    return np.asarray(np.log(np.hstack([*kept, *reversed_]) + _TINY))


def _roundness(maps: Maps) -> Array:
    centre = _centres(maps.pixels)
    along_y, along_x = _window(centre, _BODY_PX)
    light = np.maximum(maps.pixels, _TINY) * along_y[:, :, None] * along_x[:, None, :]
    y, x = _GRID - centre[:, :, None]
    offsets = x[:, None, :] + 1j * y[:, :, None]
    stretch = np.abs((light * offsets**2).sum(axis=(1, 2))) / (light * np.abs(offsets) ** 2).sum(axis=(1, 2))
    return np.asarray(np.sqrt((1 - stretch) / (1 + stretch))[:, None])


def _by_ring(name: str, more: str, less: str, scale: str = "") -> dict[str, Place]:
    place = partial(Place, more=more, less=less, scale_px=SCALES_PX.get(scale))
    return {
        "_".join(filter(None, (name, scale, ring))): place(radii_px=radii) for ring, radii in RINGS_PX.items()
    }


LLR_BY_RADIUS = Statistic.of(
    "llr_by_radius",
    "the LLR by radius",
    _by_ring("llr", "more structure", "less structure"),
    lambda maps: _in_rings(maps.llr),
)
LOGP_BY_RADIUS = Statistic.of(
    "logp_by_radius",
    "the likelihood by radius",
    _by_ring("logp", "more predictable pixels", "less typical pixels"),
    lambda maps: _in_rings(maps.logp_observed),
)
DETAIL = Statistic.of(
    "detail",
    "structure by radius and scale",
    {
        column: place
        for name, quantity in (("detail", "symmetric detail"), ("asymmetry", "asymmetry"))
        for scale in SCALES_PX
        for column, place in _by_ring(name, f"more {quantity}", f"less {quantity}", scale).items()
    },
    _detail_and_asymmetry,
)
RESIDUAL = Statistic.of(
    "residual",
    "the residuals of the Sérsic fits",
    {
        column: Place(
            more="larger residuals from a Sérsic fit",
            less="smaller residuals from a Sérsic fit",
            scale_px=scale,
        )
        for column, scale in zip(RESIDUALS, SCALES_PX.values(), strict=True)
    },
)
"""Measured with the fit, on the survey's own pixels."""
ROUNDNESS = Statistic("roundness", ("roundness",), _roundness, judged=False)
"""An axis ratio from second moments, seeing included. It is matched where a side lacks the fitted one."""
