"""What the observed galaxies teach as a whole: the survey's noise, and who is in which set."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from llrcore.columns import OBSERVED
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import Stamp, subtract_sky
from llrcore.imaging.geometry import central
from llrcore.imaging.pixels import CAP_PER_SOFTENING, cutout_px, peak_nmgy, softening_below_cap, softening_for
from llrcore.io.schema import Schema
from llrcore.observe.measure import Parent
from llrcore.rejects import Rejects
from llrcore.seeds import stable_hash
from llrcore.surveys.reading import SurveyReader, by_file
from llrcore.surveys.records import FieldGalaxy, ObservedGalaxy
from llrcore.surveys.settings import Survey

PARENTS = Schema(
    "galaxies",
    {"id": "str", "source": "str", "entry": "int64", "split": "str", "fingerprint": "str", "own_sky": "bool"}
    | dict.fromkeys(("sky_rms_nmgy", "twin_mag_offset", "twin_angle_offset_deg"), "float64"),
)

_NOISE_GALAXIES, _NOISE_FIELDS = 32, 4
_FEWEST_GALAXIES = 16
"""A field takes long to read and may hold one galaxy, but fewer than these would not show a typical core."""


def parent_row(galaxy: ObservedGalaxy, parent: Parent, *, own_sky: bool) -> dict[str, Any]:
    """Return a galaxy's row of `PARENTS`. ``own_sky`` says that its twin lies in its own field."""
    listed = (galaxy.id, galaxy.source, galaxy.entry, galaxy.split)
    found = (parent.fingerprint, own_sky, parent.conditions.sky_rms_nmgy, *parent.twin_offsets)
    return dict(zip(PARENTS.columns, listed + found, strict=True))


def without_repeats(parents: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Keep the first of the galaxies that have the same pixels, and return the others as rejects."""
    first, rejects = parents.groupby("fingerprint")["source"].transform("first"), Rejects(OBSERVED)
    repeated = first != parents["source"]
    for source, earlier in zip(parents["source"][repeated], first[repeated], strict=True):
        rejects.add(source, f"it repeats the galaxy in {earlier}")
    return parents[~repeated], rejects.table()


def with_validation(parents: pd.DataFrame) -> pd.DataFrame:
    """Have one training galaxy watch the training, if chance has chosen none."""
    split = parents["split"].copy()
    if not (split == "validation").any():
        split[(split == "train").idxmax()] = "validation"
    return parents.assign(split=split)


def stated_softening_nmgy(survey: Survey) -> float | None:
    """Return the softening if it is the user's own, and not the default of SDSS r."""
    return survey.softening_nmgy if "softening_nmgy" in survey.model_fields_set else None


def measure_softening_nmgy(galaxies: Iterable[ObservedGalaxy], reader: SurveyReader) -> float:
    """Return the stated softening, or else one that suits the noise and the cores of some observed galaxies.

    SDSS r keeps the paper's unless most of its galaxies would reach the cap.
    """
    if stated := stated_softening_nmgy(reader.survey):
        return stated
    (stamps, reason), papers = _some_stamps(galaxies, reader), reader.survey.softening_nmgy
    peaks = [peak_nmgy(one.image * one.galaxy, reader.survey.stamp_px) for one in stamps]
    if papers and not (peaks and np.median(peaks) > CAP_PER_SOFTENING * papers):
        return papers
    if not stamps:
        raise InputError(f"No observed galaxy is usable, so the survey's noise is unknown.{reason}")
    return max(papers or softening_for([one.sky_rms_nmgy for one in stamps]), softening_below_cap(peaks))


def _some_stamps(galaxies: Iterable[ObservedGalaxy], reader: SurveyReader) -> tuple[list[Stamp], str]:
    """Return a sample of the galaxies, and why the last file that could not be read was of no use."""
    stamps: list[Stamp] = []
    fields, reason, most_px = 0, "", cutout_px(reader.survey.stamp_px)
    for group in by_file(sorted(galaxies, key=lambda galaxy: stable_hash("noise", galaxy.id))):
        try:
            image = reader.open(group[0])
        except UnusableImageError as error:
            reason = f" {group[0].file}: {error}."
            continue
        for galaxy in group[: _NOISE_GALAXIES // _NOISE_FIELDS]:
            with suppress(UnusableImageError):
                pixels = reader.cut(image, galaxy).observation.image
                shape = tuple(min(size, most_px) for size in pixels.shape)
                stamps.append(subtract_sky(central(pixels, shape), correlated=True))
        fields += isinstance(group[0], FieldGalaxy)
        if len(stamps) >= _NOISE_GALAXIES or (fields >= _NOISE_FIELDS and len(stamps) >= _FEWEST_GALAXIES):
            break
    return stamps, reason
