"""Pixelise: from a sky-subtracted image to what the networks see."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from llrcore.arrays import Array
from llrcore.imaging.geometry import turned
from llrcore.imaging.pixels import PixelTransform
from llrcore.observe.measure import Measurement
from llrcore.seeds import generator


@dataclass(frozen=True)
class Prepared:
    """One image as the networks see it: ``pixels`` is ``(view, 32, 32)``, ``footprint`` marks the galaxy."""

    pixels: Array
    footprint: Array | None = None
    measured: Mapping[str, float | str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Pixeliser:
    """Every image under one ID gets the same views, which follow from ``seed``."""

    transform: PixelTransform
    pixel_scale_arcsec: float
    seed: int
    morphology: bool = False

    def bare(self, image_id: str, image: Array) -> Prepared:
        """Return the pixels alone."""
        return Prepared(self.transform.views(image, self._angles(image_id)))

    def turned(self, image_id: str, image: Array) -> Prepared:
        """Return them in another orientation."""
        code = int(generator(self.seed, "repeat", image_id).integers(1, 8))
        return Prepared(np.stack([turned(view, code) for view in self.bare(image_id, image).pixels]))

    def measured(
        self, image_id: str, measurement: Measurement, outline: Measurement | None = None
    ) -> Prepared:
        """Return the pixels with their measurements, and with their own footprint or that of ``outline``."""
        outline = outline or measurement
        return Prepared(
            self.bare(image_id, measurement.stamp.image).pixels,
            self.transform.footprint(outline.fit.image, outline.stamp.sky_rms_nmgy, self._angles(image_id)),
            measurement.columns(self.pixel_scale_arcsec, morphology=self.morphology)
            | measurement.residuals(self.transform),
        )

    def _angles(self, image_id: str) -> Array:
        return self.transform.angles(generator(self.seed, "views", image_id))
