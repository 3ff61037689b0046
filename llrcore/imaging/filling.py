"""Filling missing pixels with what a twin would have there: the fitted profile and noise."""

import numpy as np
from scipy import ndimage

from llrcore.arrays import Array

_REACH_PX = 1.5
_SIGNIFICANT = 3


def filled(image: Array, missing: Array, model: Array, noise: Array, rms: Array) -> Array:
    """Return a sky-subtracted image whose missing pixels hold its model and a draw of its ``noise``.

    Light beside a gap that the model lacks, such as a spiral arm or the wings of a masked star, is carried
    into it where it stands above the noise. Otherwise the gap would have a sharp edge. ``rms`` is that of
    each pixel's noise, up to a factor.
    """
    present = ~missing
    model = model + np.median((image - model)[present])  # a large galaxy has raised the measured sky
    weight = np.maximum(ndimage.gaussian_filter(present.astype("float64"), _REACH_PX), 1e-9)
    residual, chance = (
        ndimage.gaussian_filter(np.where(present, values, 0), _REACH_PX) / weight
        for values in (image - model, noise / rms)
    )
    # A mean over fewer pixels, as beside a gap, is noisier.
    limit = _SIGNIFICANT * rms * chance[present].std() / np.sqrt(weight)
    significant = nearest_present(np.where(np.abs(residual) > limit, residual, 0), missing)
    carried = ndimage.gaussian_filter(significant, _REACH_PX)
    return np.where(missing, model + carried + noise, image).astype(image.dtype)


def nearest_present(image: Array, missing: Array) -> Array:
    """Return an image whose missing pixels have the value of the nearest that is present."""
    nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
    return np.asarray(image[tuple(nearest)])
