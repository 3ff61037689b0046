"""Where a simulated galaxy lies in its image, and whether that image is wide enough."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import ndimage

from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.imaging.background import Stamp
from llrcore.imaging.fit import fit_sersic
from llrcore.observe.conditions import Conditions
from llrcore.observe.observer import through_telescope
from llrcore.simulations.noise_free import Mock

_WINDOW_PX, _CENTRED_PX = 4.0, 1.5
"""In the survey's pixels. A smaller offset is like an observed galaxy's own centring error."""
_MOST_STEPS = 60
_FAINTEST_EDGE, _BRIGHTEST_EDGE = 0.02, 1.0
"""In units of a survey pixel's noise: an edge that nothing can see, and one beyond which structure would."""
_SMOOTHING_ARCSEC = 0.5


def galaxy_offset(mock: Mock, conditions: Conditions, pixel_scale_arcsec: float) -> tuple[int, int]:
    """Return a galaxy's (y, x) from its image's middle in the image's pixels, or zeros if it is centred.

    Its centre is that of its Sérsic fit, as an observed galaxy's is. The fit starts at the nearest peak.
    """
    ratio = pixel_scale_arcsec / mock.pixel_scale_arcsec
    offset = _nearest_peak(mock.image, _WINDOW_PX * ratio)
    if np.hypot(*offset) <= _CENTRED_PX * ratio:
        return 0, 0
    y, x = offset = offset.round().astype(int)
    still = replace(conditions, offset_px=(0.0, 0.0))
    light = through_telescope(
        centred(mock, (y, x)), still, pixel_scale_arcsec=pixel_scale_arcsec, pixel_once=True
    )
    rms = conditions.sky_rms_nmgy
    stamp = Stamp(image=light, mask=np.zeros(light.shape, bool), galaxy=light > rms, sky_rms_nmgy=rms)
    with suppress(UnusableImageError):
        profile = fit_sersic(stamp, conditions.psf, electrons_per_nmgy=conditions.electrons_per_nmgy).profile
        offset = offset + ratio * np.array([profile.y_px, profile.x_px])
    return (round(offset[0]), round(offset[1])) if np.hypot(*offset) > _CENTRED_PX * ratio else (0, 0)


def centred(mock: Mock, offset: Iterable[float]) -> Mock:
    """Pad an image on one side so that the place at this (y, x) from its middle becomes the middle."""
    padding = [(max(-round(2 * step), 0), max(round(2 * step), 0)) for step in offset]
    return replace(mock, image=np.pad(mock.image, padding)) if np.any(padding) else mock


def framed(mock: Mock, offset: tuple[int, int], *, view_arcsec: float, noise_nmgy_per_arcsec2: float) -> Mock:
    """Return an image with its galaxy in the middle, and no edge within the networks' view.

    Faint outskirts are continued beyond the frame. ``noise_nmgy_per_arcsec2`` is that of one survey pixel.

    Raises
    ------
    UnusableImageError
        If the frame cuts through light in which the survey could see structure.
    """
    image, scale, half_px = mock.image, mock.pixel_scale_arcsec, view_arcsec / mock.pixel_scale_arcsec / 2
    y, x = (
        np.abs(np.arange(size) - (size - 1) / 2 - step)
        for size, step in zip(image.shape, offset, strict=True)
    )
    reach = np.array([y[[0, -1]], x[[0, -1]]])

    def level(depth: int) -> float:
        """Return the mean light this far inside the edges that are in view."""
        rows = [
            image[row, x < half_px]
            for row, at in zip((depth, -1 - depth), reach[0], strict=True)
            if at + 1 < half_px
        ]
        columns = [
            image[y < half_px, column]
            for column, at in zip((depth, -1 - depth), reach[1], strict=True)
            if at + 1 < half_px
        ]
        return float(np.concatenate(rows + columns).mean()) if rows or columns else 0.0

    if (brightness := level(0) / scale**2 / noise_nmgy_per_arcsec2) < _FAINTEST_EDGE:
        return centred(mock, offset)
    if brightness > _BRIGHTEST_EDGE:
        raise UnusableImageError(
            f"its frame ends {reach.min() * scale:.1f}″ from the galaxy, where its light is still "
            f"{brightness:.2g} times the sky noise; the networks see {view_arcsec:.1f}″ across, so make the "
            "images that wide"
        )
    depth = int(np.clip(reach.min() / 4, 1, min(image.shape) - 1))
    fall_per_px = max(np.log(max(level(depth) / level(0), 1)) / depth, 1 / half_px)
    padding = np.ceil(np.maximum(2 * half_px - reach, 0)).astype(int)
    beyond = np.pad(_with_smooth_edges(image, _SMOOTHING_ARCSEC / scale), padding, "edge")
    along_y, along_x = (
        np.concatenate([np.arange(before, 0, -1), np.zeros(size, int), np.arange(1, after + 1)])
        for (before, after), size in zip(padding, image.shape, strict=True)
    )
    faded = np.exp(-fall_per_px * np.hypot(*np.ogrid[: along_y.max() + 1, : along_x.max() + 1]))
    for row, distance in zip(beyond, along_y, strict=True):
        row *= faded[distance].take(along_x)
    beyond[padding[0, 0] :, padding[1, 0] :][: len(y), : len(x)] = image
    moved = np.add(offset, (padding[:, 0] - padding[:, 1]) / 2)
    return centred(replace(mock, image=beyond), moved)


def _with_smooth_edges(image: Array, sigma_px: float) -> Array:
    """Return a copy whose outermost rows and columns are those of the image after a Gaussian filter."""
    result = image.copy()
    for source, target in ((image, result), (image.T, result.T)):
        weights = ndimage.gaussian_filter1d(np.eye(1, len(source))[0], sigma_px)
        target[[0, -1]] = ndimage.gaussian_filter1d(np.stack([weights, weights[::-1]]) @ source, sigma_px)
    return result


def _nearest_peak(image: Array, sigma_px: float) -> Array:
    """Climb from the middle to where the centroid in a Gaussian window is the window's own centre."""
    grids, centre = [np.arange(size) - (size - 1) / 2 for size in image.shape], np.zeros(2)
    for _ in range(_MOST_STEPS):
        near = [
            slice(*np.searchsorted(grid, [at - 4 * sigma_px, at + 4 * sigma_px]))
            for grid, at in zip(grids, centre, strict=True)
        ]
        y, x = (grid[part] - at for grid, part, at in zip(grids, near, centre, strict=True))
        along_y, along_x = np.exp(-((y / sigma_px) ** 2) / 2), np.exp(-((x / sigma_px) ** 2) / 2)
        rows, columns = along_y * (image[*near] @ along_x), (along_y @ image[*near]) * along_x
        if not rows.sum() > 0:
            break
        centre += (step := np.array([rows @ y, columns @ x]) / rows.sum())
        if np.hypot(*step) < 0.01 * sigma_px:
            break
    return centre
