"""From a survey image to the 32 × 32 pixels that a network sees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.imaging.geometry import block_sum, central
from llrcore.model.spec import CAP, IMAGE_PX

DEFAULT_STAMP_PX = 2 * IMAGE_PX
CAP_PER_SOFTENING = math.sinh(CAP)
_SOFTENING_PER_RMS = 200
"""The softening in units of a survey's sky noise. The paper's is 1,000 counts, where the noise is about 5."""


def cutout_px(stamp_px: int) -> int:
    """Return the most of an image that is used to measure the sky and fit the galaxy."""
    return 2 * max(stamp_px, DEFAULT_STAMP_PX)


def needed_px(stamp_px: int, *, rotated: bool) -> int:
    """Return the width of the smallest usable image. One that is rotated needs the diagonal."""
    return 2 * math.ceil(stamp_px / math.sqrt(2)) if rotated else stamp_px


def peak_nmgy(galaxy: Array, stamp_px: int) -> float:
    """Return the brightest of the pixels that a network would see, as a flux per survey pixel."""
    binning = stamp_px // IMAGE_PX
    return float(block_sum(central(galaxy, (stamp_px, stamp_px)), binning).max()) / binning**2


def softening_below_cap(peaks_nmgy: Sequence[float]) -> float:
    """Return the softening, to two digits, that keeps nine in ten of these peaks below the cap."""
    return float(f"{np.quantile(peaks_nmgy, 0.9) / CAP_PER_SOFTENING:.2g}")


def softening_for(noises_nmgy: Sequence[float]) -> float:
    """Return the softening, to two digits, that suits the sky noise around some galaxies."""
    return float(f"{_SOFTENING_PER_RMS * np.median(noises_nmgy):.2g}")


@dataclass(frozen=True)
class PixelTransform:
    """``softening_nmgy`` is the flux per survey pixel that the arcsinh transform divides by.

    ``stamp_px``, a multiple of 32, is the width in survey pixels of the part that a network sees.
    ``rotations`` is as in `Recipe`.
    """

    softening_nmgy: float
    stamp_px: int = DEFAULT_STAMP_PX
    rotations: int = 0

    @property
    def binning(self) -> int:
        """The width of a network's pixel in survey pixels."""
        return self.stamp_px // IMAGE_PX

    @property
    def seen_px(self) -> int:
        """The width of the part of an image that can reach a network."""
        return needed_px(self.stamp_px, rotated=bool(self.rotations))

    def crop(self, image: Array, *, most_missing: float = 0) -> Array:
        """Return the middle of an image, at most `cutout_px` wide.

        Raises
        ------
        UnusableImageError
            If the image is too small, or lacks over the share ``most_missing`` of what a network would see.
        """
        height, width = image.shape
        least, most = self.seen_px, cutout_px(self.stamp_px)
        if min(height, width) < least:
            raise UnusableImageError(f"the image is {width} × {height} pixels; the recipe needs {least}")
        if (missing := int((~np.isfinite(central(image, (least, least)))).sum())) > most_missing * least**2:
            raise UnusableImageError(f"{missing} of the central {least}² pixels are missing")
        return central(image, (min(height, most), min(width, most)))

    def angles(self, rng: np.random.Generator) -> Array:
        """Draw the rotation of each view in degrees."""
        return rng.uniform(0, 360, self.rotations) if self.rotations else np.zeros(1)

    def views(self, image: Array, angles: Array) -> Array:
        """Return ``(view, 32, 32)`` network pixels of a sky-subtracted image in nMgy.

        Without rotations, blocks of pixels are averaged before arcsinh and the cap are applied. With them,
        those come first, and the image is then rotated and reduced by spline interpolation.
        """
        shape = (self.stamp_px, self.stamp_px)
        if not self.rotations:
            return self._stretch(block_sum(central(image, shape), self.binning) / self.binning**2)[None]
        stretched = self._stretch(image)
        rotated = (ndimage.rotate(stretched, angle, reshape=False) for angle in angles)
        return np.stack([ndimage.zoom(central(view, shape), 1 / self.binning) for view in rotated])

    def footprint(self, model: Array, sky_rms_nmgy: float, angles: Array) -> Array:
        """Mark the pixels of the first view that are inside the galaxy: its model is above the sky noise."""
        inside: Array = self.views(model, angles[:1])[0] > np.arcsinh(sky_rms_nmgy / self.softening_nmgy)
        return inside

    def sky_rms(self, sky_rms_nmgy: float) -> float:
        """Return the noise in network pixels, for a given noise in survey pixels."""
        return sky_rms_nmgy / self.softening_nmgy / (1 if self.rotations else self.binning)

    def _stretch(self, image: Array) -> Array:
        return np.minimum(np.arcsinh(image / self.softening_nmgy), CAP).astype("float32")
