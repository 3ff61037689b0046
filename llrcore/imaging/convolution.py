"""Convolving and shifting images in Fourier space.

A PSF is an image that sums to 1, is centred on index ``size // 2`` and includes the pixel response, as one
measured from stars does.
"""

import numpy as np
from scipy import fft

from llrcore.arrays import Array, Shape
from llrcore.imaging.geometry import central

FWHM_PER_SIGMA = 2.355
"""Of a Gaussian."""
_MARGIN_PX = 12
"""Light from this far outside a stamp is blurred into it."""


def canvas_shape(shape: Shape) -> Shape:
    """Return the larger shape on which a stamp is convolved."""
    return tuple(fft.next_fast_len(size + 2 * _MARGIN_PX, real=True) for size in shape)


def frequencies(shape: Shape) -> tuple[Array, Array]:
    """Return the angular frequencies ``(ky, kx)`` of a real FFT, in radians per pixel."""
    return 2 * np.pi * fft.fftfreq(shape[0])[:, None], 2 * np.pi * fft.rfftfreq(shape[1])


def transfer(psf: Array, shape: Shape) -> Array:
    """Return the real FFT of a PSF on a canvas."""
    spectrum: Array = fft.rfft2(fft.ifftshift(central(psf, shape)))
    return spectrum


def convolve(
    image: Array,
    psf: Array,
    shape: Shape,
    *,
    shift_xy: tuple[float, float] = (0.0, 0.0),
    sharpen_px2: float = 0.0,
) -> Array:
    """Convolve an image with a PSF and return its middle at ``shape``.

    The light is moved by ``shift_xy`` pixels, and a blur of variance ``sharpen_px2`` is taken out of it.
    """
    canvas = canvas_shape(shape)
    ky, kx = frequencies(canvas)
    spectrum = fft.rfft2(central(image, canvas)) * transfer(psf, canvas)
    for k, shift in zip((kx, ky), shift_xy, strict=True):
        spectrum *= np.exp(sharpen_px2 * k**2 / 2 - 1j * k * shift).astype(spectrum.dtype)
    return central(fft.irfft2(spectrum, canvas), shape)


def moffat_psf(fwhm_px: float) -> Array:
    """Return the PSF assumed when only its width is known: a Moffat profile with β = 3.

    The width is `effective_fwhm_px`, which is what SDSS quotes. The width at half maximum is 0.77 of it.
    """
    offsets = np.arange(-20, 21)
    alpha = fwhm_px / np.sqrt(2.5 * np.log(2))
    profile = (1 + np.add.outer(offsets**2, offsets**2) / alpha**2) ** -3.0
    psf: Array = (profile / profile.sum()).astype("float32")
    return psf


def effective_fwhm_px(psf: Array) -> float:
    """Return the FWHM of the Gaussian that has the same noise-equivalent area as a PSF."""
    return float(np.sqrt(2 * np.log(2) / np.pi / np.square(psf, dtype="float64").sum()))
