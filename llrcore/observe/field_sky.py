"""The sky that a whole field gives, to the library or to a twin, clear of the galaxies cut from it."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import SKY
from llrcore.errors import UnusableImageError
from llrcore.imaging.geometry import turned
from llrcore.imaging.pixels import cutout_px
from llrcore.observe.conditions import Conditions
from llrcore.observe.recipes import Recipe
from llrcore.observe.sky import (
    MAX_NOISE_RATIO,
    Layout,
    Patch,
    SkyLibrary,
    cut_patches,
    segment,
    sky_noise,
)
from llrcore.seeds import generator
from llrcore.surveys.identifiers import file_stem
from llrcore.surveys.observations import Observation, SurveyImage
from llrcore.surveys.reading import SurveyReader
from llrcore.surveys.records import Places, SkyField

_MOST_SKY_PX = 25_000_000
"""A larger mosaic gives the library a band of rows of about this size."""
_MOST_TRIES = 50


def layout_of(image: SurveyImage, galaxies: Places, stamp_px: int, rows: range | None = None) -> Layout:
    """Return where patches fit in a field, or some of its rows, given where its galaxies are."""
    rows, places = rows or range(image.shape[0]), {}
    for split in ("train", "test"):
        if chosen := [place for *place, own in galaxies if (own == "test") == (split == "test")]:
            x, y = image.astrometry.pixel(*np.transpose(chosen))
            places[split] = np.column_stack([x, y - rows.start])
    return Layout((len(rows), image.shape[1]), stamp_px, places)


def read_sky(field: SkyField, reader: SurveyReader) -> tuple[Observation, Layout]:
    """Read a field, and say where its patches may be centred."""
    image, stamp_px = reader.open(field), reader.survey.stamp_px
    height, width = image.shape
    count = min(height, max(_MOST_SKY_PX // width, 4 * cutout_px(stamp_px)))
    rows = range((height - count) // 2, (height + count) // 2)
    pixels = image.pixels(slice(rows.start, rows.stop))
    return image.observation(pixels), layout_of(image, field.galaxies, stamp_px, rows)


def patches_of(
    field: SkyField, reader: SurveyReader, recipe: Recipe, seed: int
) -> tuple[pd.DataFrame, Array]:
    """Return a field's share of the library, as `cut_patches` does."""
    observation, layout = read_sky(field, reader)
    needs_psf = recipe.conditions == "sky" and observation.psfield is None
    return cut_patches(
        observation,
        reader.declared_psf(field) if needs_psf else None,
        source=field.file,
        most=field.patches,
        rng=generator(seed, SKY, file_stem(field.file)),
        layout=layout,
        max_source_fraction=reader.survey.max_source_fraction,
        correlated=recipe.sky_noise == "correlated",
        overlaps=field.overlaps,
    )


@dataclass(kw_only=True)
class OwnSky:
    """Draws patches as a `SkyLibrary` does, but from one open field, and segments only what it draws.

    ``psf`` serves where the field has no psField. If the field yields no patch, or the study's fields
    overlap, one comes from ``library`` and ``borrowed`` becomes true.
    """

    image: SurveyImage
    layout: Layout
    psf: Array
    library: SkyLibrary
    borrowed: bool = False

    def draw(self, rng: np.random.Generator, *, test: bool, like: Conditions | None = None) -> Patch:
        """Return a test or training patch that is centred on an empty pixel, randomly flipped and turned."""
        split = "test" if test else "train"
        for _ in range(_MOST_TRIES if self.layout.has_room and not self.library.overlaps else 0):
            y, x = (int(rng.choice(span)) for span in (self.layout.rows, self.layout.columns[split]))
            if self.layout.is_taken(x, y, split):
                continue
            with suppress(UnusableImageError):
                return self._patch_at(x, y, like, int(rng.integers(8)))
        self.borrowed = True
        return self.library.draw(rng, test=test, like=like)

    def _patch_at(self, x_px: int, y_px: int, like: Conditions | None, turn: int) -> Patch:
        size, psfield = self.layout.patch_px, self.image.psfield
        cut = self.image.observation(self.image.around(x_px, y_px, size))
        if np.isnan(cut.image).any():
            raise UnusableImageError("the patch has missing pixels")
        correlated = bool(like and like.correlation)
        sky = segment(cut.image, correlated=correlated)
        own_rms, correlation = sky_noise(sky.image, sky.empty, correlated=correlated)
        rms = like.sky_rms_nmgy if like else own_rms
        if correlation and correlation.differs(correlation.turned(turn)):
            turn ^= 1  # the galaxy's noise has the field's axes
        is_alike = own_rms / MAX_NOISE_RATIO < rms < own_rms * MAX_NOISE_RATIO
        if not (sky.empty[size // 2, size // 2] and is_alike):
            raise UnusableImageError("the patch is centred on a source, or has another noise level")
        return Patch(
            pixels=turned(sky.image, turn).astype("float64") * (rms / own_rms),
            psf=turned(psfield.at(row=y_px + 0.5, column=x_px + 0.5) if psfield else self.psf, turn),
            sky_rms_nmgy=rms,
            electrons_per_nmgy=cut.electrons_per_nmgy,
        )
