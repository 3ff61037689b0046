"""Known changes to held-out galaxies, which show how far an error in the mock observation moves Δ⟨LLR⟩.

Each change keeps the noise as it would have been observed. Otherwise it would measure the networks' response
to altered noise, and not to an altered galaxy.
"""

from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from llrcore.arrays import Array, Shape
from llrcore.imaging.convolution import FWHM_PER_SIGMA, effective_fwhm_px, frequencies
from llrcore.imaging.sersic import Renderer, Sersic
from llrcore.observe.conditions import Conditions
from llrcore.simulations.noise_free import Mock

PARTICLES = 1500
_PAD_PX = 8
_CORE_PER_FWHM = 1.5
_OVERSAMPLING = 2
_PIXEL_RESPONSE = np.outer(*[np.array([1, 22, 1]) / 24] * 2)
"""Has the second moment of a square pixel, 1/12."""


def widen_psf(image: Array, conditions: Conditions, factor: float, rng: np.random.Generator) -> Array:
    """Blur a sky-subtracted image until its PSF is ``factor`` times as wide, and refill the noise."""
    kept = _kept(image.shape, conditions, factor)
    return _filtered(image, kept) + _filtered(_noise(image, conditions, rng), np.sqrt(1 - kept**2))


def soften_core(
    image: Array, blurred: Array, conditions: Conditions, factor: float, rng: np.random.Generator
) -> Array:
    """Return an image with the middle of its copy from `widen_psf`. Half is blurred at 1.6 PSF widths."""
    (x, y), (height, width) = conditions.offset_px, image.shape
    radius = np.hypot(np.arange(width) - width // 2 - x, np.arange(height)[:, None] - height // 2 - y)
    window = np.exp(-((radius / (_CORE_PER_FWHM * effective_fwhm_px(conditions.psf))) ** 4) / 2)
    # Where the two are blended, their independent noise partly cancels.
    lost = _filtered(_noise(image, conditions, rng), np.sqrt(1 - _kept(image.shape, conditions, factor)))
    return np.asarray(image + window * (blurred - image) + np.sqrt(2 * window * (1 - window)) * lost)


def shift(image: Array, distance_px: float, rng: np.random.Generator) -> Array:
    """Move an image in a random direction. A Fourier shift leaves the noise as it was."""
    angle = rng.uniform(0, 2 * np.pi)
    ky, kx = frequencies(_padded(image.shape))
    return _filtered(image, np.exp(-1j * distance_px * (kx * np.cos(angle) + ky * np.sin(angle))))


def dim(image: Array, conditions: Conditions, mag: float, rng: np.random.Generator) -> Array:
    """Make a sky-subtracted image fainter, and restore the sky's noise and the right shot noise."""
    scale, light = 10 ** (-0.4 * mag), ndimage.uniform_filter(image, 3)
    lost = conditions.variance(light, of_sky=1 - scale**2, of_light=scale - scale**2)
    return np.asarray(scale * image + conditions.noise(lost, rng))


def particle_sampled(profile: Sersic, shape: Shape, rng: np.random.Generator) -> Array:
    """Return a profile as `PARTICLES` point masses, each put into its pixel, before any PSF."""
    light = np.maximum(Renderer(np.ones((1, 1)), shape).draw(profile), 0).astype("float64")
    particle_nmgy = profile.flux_nmgy / PARTICLES
    sampled: Array = rng.poisson(light / particle_nmgy) * particle_nmgy
    return sampled


def as_simulated(profile: Sersic, shape: Shape, pixel_scale_arcsec: float) -> Mock:
    """Return a profile as a simulation would give it: noise-free and centred, on finer pixels."""
    fine = replace(profile, re_px=profile.re_px * _OVERSAMPLING, x_px=-0.5, y_px=-0.5)
    image = Renderer(_PIXEL_RESPONSE, tuple(_OVERSAMPLING * size for size in shape)).draw(fine)
    return Mock(image=image, pixel_scale_arcsec=pixel_scale_arcsec / _OVERSAMPLING)


def _kept(shape: Shape, conditions: Conditions, factor: float) -> Array:
    """Return the share of each frequency that a PSF ``factor`` times as wide keeps."""
    variance = (factor**2 - 1) * (effective_fwhm_px(conditions.psf) / FWHM_PER_SIGMA) ** 2
    ky, kx = frequencies(_padded(shape))
    return np.asarray(np.exp(-variance * (kx**2 + ky**2) / 2))


def _noise(image: Array, conditions: Conditions, rng: np.random.Generator) -> Array:
    return conditions.noise(conditions.variance(ndimage.uniform_filter(image, 3)), rng)


def _padded(shape: Shape) -> Shape:
    """An odd size has no Nyquist frequency, whose power a shift would lose."""
    return tuple((size + 2 * _PAD_PX) | 1 for size in shape)


def _filtered(image: Array, response: Array) -> Array:
    shape = _padded(image.shape)
    padding = [(_PAD_PX, big - small - _PAD_PX) for big, small in zip(shape, image.shape, strict=True)]
    filtered: Array = fft.irfft2(fft.rfft2(np.pad(image, padding, "reflect")) * response, shape)
    return filtered[_PAD_PX:, _PAD_PX:][: image.shape[0], : image.shape[1]]
