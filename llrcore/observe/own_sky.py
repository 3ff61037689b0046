"""Sky for a twin from the field that its parent was cut from."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.imaging.geometry import turned
from llrcore.observe.conditions import Conditions
from llrcore.observe.sky import MAX_NOISE_RATIO, Layout, Patch, SkyLibrary, segment, sky_noise_rms
from llrcore.surveys.observations import SurveyImage

_MOST_TRIES = 50


@dataclass(kw_only=True)
class OwnSky:
    """Draws patches as a `SkyLibrary` does, but from one open field, and segments only what it draws.

    ``psf`` serves where the field has no psField. If the field yields no patch, one comes from ``library``
    and ``borrowed`` becomes true.
    """

    image: SurveyImage
    layout: Layout
    psf: Array
    library: SkyLibrary
    borrowed: bool = False

    def draw(self, rng: np.random.Generator, *, test: bool, like: Conditions | None = None) -> Patch:
        """Return a test or training patch that is centred on an empty pixel, randomly flipped and turned."""
        split = "test" if test else "train"
        for _ in range(_MOST_TRIES if self.layout.has_room else 0):
            y, x = (int(rng.choice(span)) for span in (self.layout.rows, self.layout.columns[split]))
            if self.layout.is_taken(x, y, split):
                continue
            with suppress(UnusableImageError):
                return self._patch_at(x, y, like.sky_rms_nmgy if like else None, int(rng.integers(8)))
        self.borrowed = True
        return self.library.draw(rng, test=test, like=like)

    def _patch_at(self, x_px: int, y_px: int, like_rms_nmgy: float | None, turn: int) -> Patch:
        size, psfield = self.layout.patch_px, self.image.psfield
        cut = self.image.observation(self.image.around(x_px, y_px, size))
        if np.isnan(cut.image).any():
            raise UnusableImageError("the patch has missing pixels")
        sky = segment(cut.image)
        own_rms = sky_noise_rms(sky.image, sky.empty)
        rms = like_rms_nmgy or own_rms
        is_alike = own_rms / MAX_NOISE_RATIO < rms < own_rms * MAX_NOISE_RATIO
        if not (sky.empty[size // 2, size // 2] and is_alike):
            raise UnusableImageError("the patch is centred on a source, or has another noise level")
        return Patch(
            pixels=turned(sky.image, turn).astype("float64") * (rms / own_rms),
            psf=turned(psfield.at(row=y_px + 0.5, column=x_px + 0.5) if psfield else self.psf, turn),
            sky_rms_nmgy=rms,
            electrons_per_nmgy=cut.electrons_per_nmgy,
        )
