"""The sky that a whole field gives, clear of the galaxies that are cut from it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import SKY
from llrcore.imaging.pixels import cutout_px
from llrcore.observe.recipes import Recipe
from llrcore.observe.sky import Layout, cut_patches
from llrcore.seeds import generator
from llrcore.surveys.identifiers import Split, file_stem
from llrcore.surveys.observations import Observation, SurveyImage
from llrcore.surveys.reading import SurveyReader
from llrcore.surveys.records import SkyField

_MOST_SKY_PX = 25_000_000
"""A larger mosaic gives the library a band of rows of about this size."""


def layout_of(
    image: SurveyImage,
    galaxies: Sequence[tuple[float, float, Split]],
    stamp_px: int,
    rows: range | None = None,
) -> Layout:
    """Return where patches fit in a field, or some of its rows, given its galaxies' RA, Dec and split."""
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
    )
