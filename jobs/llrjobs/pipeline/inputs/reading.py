"""Reading the galaxy or the sky that a row of a selection stands for."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import POSITION_ANGLE, PROFILE
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import subtract_sky
from llrcore.imaging.geometry import central
from llrcore.imaging.pixels import SOFTENING_PER_RMS, cutout_px, needed_px
from llrcore.observe.sky import Layout
from llrcore.seeds import stable_hash
from llrcore.surveys.fields import locate
from llrcore.surveys.identifiers import file_stem
from llrcore.surveys.observations import Observation, SurveyImage, open_image
from llrcore.surveys.psf import read_psf
from llrcore.surveys.sdss_names import Companions, named_field
from llrcore.surveys.units import UnknownUnitError
from llrjobs.study.settings import ObservedEntry, SkyEntry, Study

_MOST_SKY_PX = 25_000_000
"""A larger mosaic gives the library a band of rows of about this size."""
_NOISE_GALAXIES, _NOISE_FIELDS = 32, 4


@dataclass(frozen=True)
class Cutout:
    """An observed galaxy. ``profile`` holds the catalogue's values, if its twin is drawn from them."""

    observation: Observation
    psf: Array
    profile: Mapping[str, float] | None


def read_galaxy(row: Any, study: Study) -> Cutout:
    """Read one row of the observed files. It raises `UnusableImageError` for a galaxy that cannot be used."""
    return galaxy_in(open_file(row, study.observed[row.entry], study), row, study)


def open_file(row: Any, entry: ObservedEntry | SkyEntry, study: Study) -> SurveyImage:
    """Open a row's cutout or field."""
    named = named_field(row.file) if entry.fields else None
    try:
        companions = named and Companions(row.psfield, row.tsfield)
        return open_image(row.file, entry, study.survey, companions, field=bool(entry.fields))
    except UnknownUnitError:
        # Of thousands of fields, one that lacks a companion is a lost field and not a wrong setting.
        if named and isinstance(entry, ObservedEntry):
            raise UnusableImageError("its field has no tsField file, FLUX20 or `zero_point_mag`") from None
        raise


def galaxy_in(image: SurveyImage, row: Any, study: Study) -> Cutout:
    """Return a row's galaxy from its open file."""
    entry, stamp_px = study.observed[row.entry], study.survey.stamp_px
    x, y = image.shape[1] / 2, image.shape[0] / 2
    if entry.fields:
        x, y = locate(image, row.ra_deg, row.dec_deg, margin_px=needed_px(study.recipe, stamp_px) // 2)
        pixels = image.around(round(x), round(y), cutout_px(stamp_px))
    else:
        pixels = image.pixels()
    psf = image.psfield.at(row=y + 0.5, column=x + 0.5) if image.psfield else declared_psf(row, entry, study)
    profile = None
    if entry.twins == "catalog":
        profile = {name: getattr(row, name) for name in PROFILE}
        on_sky_deg = getattr(row, POSITION_ANGLE)
        # A field may be any of several that overlap, so there the angle on the sky is the safer one.
        if math.isfinite(on_sky_deg) and (entry.fields or math.isnan(row.angle_deg)):
            profile["angle_deg"] = image.astrometry.angle_deg(x, y, on_sky_deg)
    return Cutout(image.observation(pixels), psf, profile)


def declared_psf(row: Any, entry: ObservedEntry | SkyEntry, study: Study) -> Array:
    """Return the PSF that an entry gives for a row that has no psField."""
    if (
        isinstance(entry, ObservedEntry)
        and named_field(row.file)
        and not (entry.psf or entry.psf_fwhm_arcsec)
    ):
        raise UnusableImageError("its field has no psField file")
    return read_psf(entry, study.survey, row.id, file_stem(row.file))


def layout_of(image: SurveyImage, galaxies: pd.DataFrame, study: Study, rows: range | None = None) -> Layout:
    """Return where patches may be centred in a field, or in some of its rows, that holds these galaxies."""
    rows = rows or range(image.shape[0])
    places = {}
    for split, chosen in galaxies.groupby(np.where(galaxies["split"] == "test", "test", "train")):
        x, y = image.astrometry.pixel(chosen["ra_deg"].to_numpy(), chosen["dec_deg"].to_numpy())
        places[split] = np.column_stack([x, y - rows.start])
    return Layout((len(rows), image.shape[1]), study.survey.stamp_px, places)


def sky_entry(row: Any, study: Study) -> ObservedEntry | SkyEntry:
    """Return the settings of a row of the sky's fields."""
    return (study.sky or study.observed)[int(row.entry)]


def sky_with_layout(row: Any, study: Study) -> tuple[Observation, Layout]:
    """Read one row of the sky's fields, and say where its patches may be centred."""
    image = open_file(row, sky_entry(row, study), study)
    height, width = image.shape
    count = min(height, max(_MOST_SKY_PX // width, 4 * cutout_px(study.survey.stamp_px)))
    rows = range((height - count) // 2, (height + count) // 2)
    galaxies = pd.DataFrame(json.loads(row.galaxies), columns=["ra_deg", "dec_deg", "split"])
    pixels = image.pixels(slice(rows.start, rows.stop))
    return image.observation(pixels), layout_of(image, galaxies, study, rows)


def measure_softening_nmgy(files: pd.DataFrame, study: Study) -> float:
    """Return the softening that suits the median noise around some of the observed galaxies."""
    order = files.sort_values("id", key=lambda ids: ids.map(lambda name: stable_hash("noise", name)))
    noises: list[float] = []
    fields, reason = 0, ""
    for (number, _), rows in order.groupby(["entry", "file"], sort=False):
        try:
            image = open_file(next(rows.itertuples()), study.observed[number], study)
        except UnusableImageError as error:
            reason = f" {rows['file'].iloc[0]}: {error}."
            continue
        for row in rows[: _NOISE_GALAXIES // _NOISE_FIELDS].itertuples():
            with suppress(UnusableImageError):
                pixels = galaxy_in(image, row, study).observation.image
                shape = tuple(min(size, cutout_px(study.survey.stamp_px)) for size in pixels.shape)
                noises.append(subtract_sky(central(pixels, shape)).sky_rms_nmgy)
        fields += bool(study.observed[number].fields)
        if len(noises) >= _NOISE_GALAXIES or (noises and fields >= _NOISE_FIELDS):
            break
    if not noises:
        raise InputError(f"No observed galaxy is usable, so the survey's noise is unknown.{reason}")
    return float(f"{SOFTENING_PER_RMS * np.median(noises):.2g}")
