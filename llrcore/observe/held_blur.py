"""A simulated image that already holds a PSF gets only the difference between that and the survey's."""

import numpy as np
from scipy import fft

from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.imaging.convolution import convolve, effective_fwhm_px, transfer

_FLOOR = 0.02
"""Frequencies that the held PSF has brought below this share are not restored."""
_WIDEST = 1.03


def remaining_blur(held: Array, wanted: Array) -> Array:
    """Return the kernel that turns one PSF into another, by a Wiener filter. It may sharpen a little."""
    have, want = (transfer(psf.astype("float64"), wanted.shape) for psf in (held, wanted))
    spectrum = want * have.conj() * (1 + _FLOOR**2) / (np.abs(have) ** 2 + _FLOOR**2)
    return np.asarray(fft.fftshift(fft.irfft2(spectrum, wanted.shape)), "float32")


def require_reachable(held: Array, wanted: Array, pixel_scale_arcsec: float) -> None:
    """Raise `UnusableImageError` if a held PSF has removed detail that the wanted one keeps."""
    reached = convolve(held, remaining_blur(held, wanted), wanted.shape)
    if effective_fwhm_px(reached) > _WIDEST * effective_fwhm_px(wanted):
        ours, theirs = (effective_fwhm_px(psf) * pixel_scale_arcsec for psf in (held, wanted))
        raise UnusableImageError(
            f"its PSF of {ours:.2f}″ has removed detail that the survey's of {theirs:.2f}″ keeps; make the "
            "images without a PSF"
        )
