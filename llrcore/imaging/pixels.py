"""The pixel recipes: from a survey image to the 32 × 32 pixels that a network sees."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.imaging.geometry import block_sum, central
from llrcore.model.spec import CAP, IMAGE_PX, Recipe

STAMP_PX = 128
"""The most of an image that is used to measure the sky and fit the galaxy."""
VIEW_PX = 2 * IMAGE_PX
"""The part that a network sees."""

_PAPER_VIEWS = 10
_PAPER_PX = 92  # the view's diagonal, so that any rotation stays inside the image


@dataclass(frozen=True)
class PixelRecipe:
    """``softening_nmgy`` is the flux per survey pixel that the arcsinh transform divides by."""

    name: Recipe
    softening_nmgy: float

    @property
    def needed_px(self) -> int:
        """The width of the smallest image that can be used."""
        return _PAPER_PX if self.name == "paper" else VIEW_PX

    def crop(self, image: Array) -> Array:
        """Return the middle of an image, at most `STAMP_PX` wide.

        Raises
        ------
        UnusableImageError
            If the image is too small, or a pixel that the network would see is missing.
        """
        height, width = image.shape
        if min(height, width) < self.needed_px:
            raise UnusableImageError(
                f"the image is {width} × {height} pixels; the {self.name} recipe needs {self.needed_px}"
            )
        if missing := int((~np.isfinite(central(image, (self.needed_px,) * 2))).sum()):
            raise UnusableImageError(f"{missing} of the central {self.needed_px}² pixels are missing")
        return central(image, (min(height, STAMP_PX), min(width, STAMP_PX)))

    def angles(self, rng: np.random.Generator) -> Array:
        """Draw the rotation of each view in degrees: ten for the paper's recipe, one of zero otherwise."""
        return rng.uniform(0, 360, _PAPER_VIEWS) if self.name == "paper" else np.zeros(1)

    def views(self, image: Array, angles: Array) -> Array:
        """Return ``(view, 32, 32)`` network pixels of a sky-subtracted image in nMgy.

        The default recipe averages 2 × 2 pixels and then applies arcsinh and the cap. The paper's applies
        those first, and then rotates and reduces by spline interpolation.
        """
        if self.name == "default":
            return self._stretch(block_sum(central(image, (VIEW_PX, VIEW_PX)), 2) / 4)[None]
        stretched = self._stretch(image)
        rotated = (ndimage.rotate(stretched, angle, reshape=False) for angle in angles)
        return np.stack([ndimage.zoom(central(view, (VIEW_PX, VIEW_PX)), 0.5) for view in rotated])

    def footprint(self, model: Array, sky_rms_nmgy: float, angles: Array) -> Array:
        """Mark the pixels of the first view that are inside the galaxy: its model is above the sky noise."""
        inside: Array = self.views(model, angles[:1])[0] > np.arcsinh(sky_rms_nmgy / self.softening_nmgy)
        return inside

    def sky_rms(self, sky_rms_nmgy: float) -> float:
        """Return the noise in network pixels, for a given noise in survey pixels."""
        return sky_rms_nmgy / self.softening_nmgy / (2 if self.name == "default" else 1)

    def _stretch(self, image: Array) -> Array:
        stretched: Array = np.minimum(np.arcsinh(image / self.softening_nmgy), CAP).astype("float32")
        return stretched
