"""A baseline: mock observation written in GalSim, with each field segmented once by SEP."""

from dataclasses import dataclass
from functools import reduce

import galsim
import numpy as np
import sep

from llrcore.arrays import Array, Shape
from llrcore.imaging.background import DETECTION_KERNEL
from llrcore.imaging.convolution import canvas_shape
from llrcore.observe.conditions import Conditions
from llrcore.simulations.noise_free import Mock

_DELTA = galsim.Delta()


@dataclass(frozen=True)
class Telescope:
    """GalSim with the settings that trade accuracy for time. ``binning`` is applied to the mock first."""

    binning: int
    pad_factor: float
    k_interpolant: str

    def __str__(self) -> str:
        return f"binning by {self.binning}, `pad_factor` {self.pad_factor:g}, {self.k_interpolant} in k"

    def light(self, mock: Mock, conditions: Conditions, pixel_scale_arcsec: float) -> Array:
        """Take the mock's own pixels out, and draw it through a PSF that holds the survey's."""
        step = self.binning
        rows = reduce(np.add, (mock.image[k::step] for k in range(step)))  # quicker than `Image.bin`
        binned = reduce(np.add, (rows[:, k::step] for k in range(step)))
        image = galsim.Image(binned, scale=step * mock.pixel_scale_arcsec / pixel_scale_arcsec)
        # Left to itself, GalSim measures both images for these, and chooses a larger FFT.
        grid = {"_force_maxk": np.pi, "_force_stepk": 2 * np.pi / max(canvas_shape(conditions.shape))}
        galaxy, psf = (
            galsim.InterpolatedImage(
                pixels, _DELTA, self.k_interpolant, pad_factor=self.pad_factor, use_true_center=true, **grid
            )
            for pixels, true in ((image, True), (galsim.Image(conditions.psf, scale=1), False))
        )
        drawn = galsim.Convolve(galaxy, psf, galsim.Deconvolve(galsim.Pixel(image.scale))).drawImage(
            nx=conditions.shape[1],
            ny=conditions.shape[0],
            scale=1,
            method="no_pixel",
            use_true_center=False,
            offset=conditions.offset_px,
        )
        return np.asarray(drawn.array)


class Field:
    """A field of sky in nMgy, with its noise and the pixels that belong to no source."""

    def __init__(self, image: Array) -> None:
        one_sigma_below, level = np.percentile(image.flat[::81], [16, 50]).tolist()
        self._image = image = np.subtract(image, level, dtype="float32")
        background = sep.Background(image, mask=image > 4 * (level - one_sigma_below), bw=32, bh=32)
        sep.set_extract_pixstack(image.size // 10)
        # RealSim's detection, without the deblending and cleaning that a mask does not need.
        labels = sep.extract(
            image - background.back(),
            1.0,
            err=background.rms(),
            filter_kernel=DETECTION_KERNEL,
            filter_type="conv",
            deblend_nthresh=1,
            deblend_cont=1,
            clean=False,
            segmentation_map=True,
        )[1]
        self._empty, self._rms_nmgy = labels == 0, background.globalrms

    def patch(self, shape: Shape, rms_nmgy: float, rng: np.random.Generator) -> Array:
        """Cut around an empty pixel of the central 80%, and scale to a noise level."""
        while True:
            y, x = (int(rng.uniform(0.1, 0.9) * size) for size in self._image.shape)
            if self._empty[y, x]:
                corner = self._image[y - shape[0] // 2 :, x - shape[1] // 2 :]
                return np.asarray(corner[: shape[0], : shape[1]] * (rms_nmgy / self._rms_nmgy))


def in_sky(light: Array, field: Field, conditions: Conditions, rng: np.random.Generator) -> Array:
    """Add shot noise and a patch of sky. NumPy's Poisson sampler is a little quicker than GalSim's."""
    gain = conditions.electrons_per_nmgy
    noisy: Array = rng.poisson(np.maximum(light, 0) * gain) / gain
    return noisy + field.patch(conditions.shape, conditions.sky_rms_nmgy, rng)
