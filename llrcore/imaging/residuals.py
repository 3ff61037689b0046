"""What a galaxy's best Sérsic fit leaves, scale by scale."""

from functools import cache

import numpy as np
from scipy import fft

from llrcore.arrays import Array, Shape
from llrcore.imaging.convolution import frequencies

SCALES_PX = {"fine": (0.0, 0.7), "medium": (0.7, 1.4), "coarse": (1.4, 2.8)}
"""The σ of two Gaussians, in the networks' pixels. Detail is the difference between the two smoothings."""
RESIDUALS = tuple(f"residual_{scale}" for scale in SCALES_PX)

_CONTRAST = 0.03
"""The usual size of detail, as a share of the light beneath it. It only weights the pixels."""


def residual_sizes(
    image: Array, model: Array, variance: Array, mask: Array, binning: int
) -> dict[str, float]:
    """Return the `RESIDUALS` of an image whose pixels are ``binning`` times finer than the networks'.

    Each is ln ⟨|d| / √(S + N)⟩, where d is the detail of image − model, N the variance that noise gives it,
    and S = (`_CONTRAST` × model)². A pixel's weight is S / (S + N), and zero where it is masked. So the mean
    follows the galaxy as far out as its structure can be seen.
    """
    spectrum = fft.rfft2(np.where(mask, 0, image - model))
    signal, sizes = (_CONTRAST * np.maximum(model, 0)) ** 2, {}
    for name, (band, gain) in zip(RESIDUALS, _bands(image.shape, binning), strict=True):
        total = signal + gain * variance
        weights = ~mask * signal / total
        detail = np.abs(fft.irfft2(spectrum * band, image.shape)) / np.sqrt(total)
        sizes[name] = float(np.log(np.average(detail, weights=weights))) if weights.any() else np.nan
    return sizes


@cache
def _bands(shape: Shape, binning: int) -> list[tuple[Array, float]]:
    """Return each scale's filter, and the share of white noise's variance that it passes."""
    ky, kx = frequencies(shape)
    squares = (kx**2 + ky**2) * binning**2
    bands = [
        np.exp(-squares * low**2 / 2) - np.exp(-squares * high**2 / 2) for low, high in SCALES_PX.values()
    ]
    return [(band, float(np.sum(fft.irfft2(band, shape) ** 2))) for band in bands]
