"""Measuring a few images of each kind of entry, for the checks."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.checks.inputs import (
    CORE,
    CORRELATION,
    FACTS,
    NOISE,
    PEAK,
    PIXEL,
    PSF,
    STORED_PIXELS,
    Inputs,
    Reading,
)
from llrcore.columns import MASS, OBSERVED, SKY
from llrcore.errors import UnusableImageError
from llrcore.imaging.convolution import effective_fwhm_px, moffat_psf
from llrcore.imaging.geometry import central
from llrcore.imaging.pixels import PixelTransform, cutout_px, peak_nmgy
from llrcore.io.frames import stack
from llrcore.observe.admission import Admission
from llrcore.observe.conditions import Conditions
from llrcore.observe.measure import measure_parent
from llrcore.observe.recipes import Recipe
from llrcore.observe.sky import segment, sky_noise
from llrcore.reference import SavedReference
from llrcore.shards import SCORES
from llrcore.simulations.noise_free import Mock
from llrcore.simulations.sources import RECIPE, SimulatedGalaxy, Source
from llrcore.surveys.observations import Observation, SurveyImage
from llrcore.surveys.psf import PSF_PX
from llrcore.surveys.reading import GalaxyImage, SurveyReader
from llrcore.surveys.records import ObservedGalaxy, SkyField
from llrcore.surveys.settings import Survey
from llrcore.surveys.units import Unit, magnitude

Facts = dict[str, Any]
_SKY_PX = 512
_RINGS_PER_PX = 20
_FIRST_REACH_PX = 128
"""A half-light radius is sought this far out, and then ever further."""
_REFERENCE_PARTS, _REFERENCE_PSFS = 4, 32
_Record = TypeVar("_Record", ObservedGalaxy, SkyField, SimulatedGalaxy)


def read_observed(
    galaxies: Sequence[ObservedGalaxy],
    reader: SurveyReader,
    catalog: pd.DataFrame,
    *,
    recipe: Recipe,
    **entry: Any,
) -> Reading:
    """Measure galaxies, of which those of one file stand together. ``entry`` has the rest of `Reading`."""
    opened: dict[str, SurveyImage] = {}

    def measure(galaxy: ObservedGalaxy) -> Facts:
        if galaxy.file not in opened:
            opened.clear()
            opened[galaxy.file] = reader.open(galaxy)
        cut, file = reader.cut(opened[galaxy.file], galaxy), opened[galaxy.file]
        image, gain = cut.observation.image, file.electrons_per_nmgy
        facts = _fitted(image, cut.psf, gain, reader.survey, recipe)
        return facts | _unit(file.unit) | {"catalog_mag": cut.profile and cut.profile["mag"]}

    return _reading(galaxies, measure, catalog, dataset=OBSERVED, **entry)


def read_fields(fields: Sequence[SkyField], reader: SurveyReader, **entry: Any) -> Reading:
    """Measure the noise of sky fields."""

    def measure(field: SkyField) -> Facts:
        image = reader.open(field)
        pixels = image.observation(image.middle(_SKY_PX)).image
        if min(pixels.shape) >= 8:
            with suppress(UnusableImageError):  # its edges may still give patches
                sky = segment(pixels, correlated=True)
                rms, correlation = sky_noise(sky.image, sky.empty, correlated=True)
                return _unit(image.unit) | {NOISE: rms or None, CORRELATION: correlation}
        return _unit(image.unit)

    return _reading(fields, measure, None, dataset=SKY, **entry)


def read_simulated(
    galaxies: Sequence[SimulatedGalaxy],
    source: Source,
    catalog: pd.DataFrame | None,
    *,
    recipe: Recipe,
    admission: Admission | None = None,
    **entry: Any,
) -> Reading:
    """Measure simulated galaxies. Observed ones are fitted, and noise-free ones need ``admission``."""

    def measure(galaxy: SimulatedGalaxy) -> Facts:
        view = source.view(galaxy.unpooled)
        one, facts = (
            source.load(galaxy.unpooled, view),
            _unit(view.calibration(source.declared, galaxy.source)),
        )
        facts["format"] = ", ".join(filter(None, (view.format, view.label)))
        facts |= source.measured(galaxy.unpooled) | {STORED_PIXELS: view.pixels.size}
        if not isinstance(one, Mock):
            return facts | _fitted(one.image, one.psf, one.electrons_per_nmgy, source.survey, recipe)
        one = admission(one) if admission else one
        radius_arcsec = _semi_major_radius_px(one.image) * one.pixel_scale_arcsec
        return facts | {"mag": one.total_mag, "re_arcsec": radius_arcsec, PIXEL: one.pixel_scale_arcsec}

    return _reading(galaxies, measure, catalog, declared=source.declared, **entry)


def conditions_like(inputs: Inputs) -> list[Conditions]:
    """Return conditions with the noise and PSF width of each observed galaxy that was read."""
    survey = inputs.survey
    return [
        Conditions(
            psf=central(moffat_psf(width / survey.pixel_scale_arcsec), (PSF_PX, PSF_PX)),
            sky_rms_nmgy=noise,
            electrons_per_nmgy=survey.electrons_per_nmgy or math.inf,
            offset_px=(0, 0),
            shape=(cutout_px(survey.stamp_px),) * 2,
        )
        for noise, width in zip(inputs.values(OBSERVED, NOISE), inputs.values(OBSERVED, PSF), strict=True)
    ]


def read_reference(reference: SavedReference) -> Reading:
    """Take the held-out galaxies from a reference. Its parts are random ones, so a few are enough."""
    catalog, scale = reference.catalog(), reference.method.survey.pixel_scale_arcsec
    scores = stack(map(SCORES.read, reference.held_out().folders[:_REFERENCE_PARTS]))
    galaxies = scores[scores["dataset"] == OBSERVED].drop_duplicates("id")[["id", "mag", "re_arcsec"]]
    galaxies = galaxies.merge(catalog.reindex(columns=["id", MASS]), how="left", on="id")
    noises = [one.sky_rms_nmgy for one in reference.conditions]
    widths = [effective_fwhm_px(one.psf) * scale for one in reference.conditions[:_REFERENCE_PSFS]]
    facts = stack([galaxies, pd.DataFrame({NOISE: noises}), pd.DataFrame({PSF: widths})])
    facts = facts.reindex(columns=FACTS)
    return Reading(dataset=OBSERVED, name="reference", count=len(catalog), facts=facts, stored=True)


def _reading(
    records: Sequence[_Record],
    measure: Callable[[_Record], Facts],
    catalog: pd.DataFrame | None,
    **entry: Any,
) -> Reading:
    listed: dict[str, Facts] = {}
    if catalog is not None:
        rows = catalog[catalog["id"].isin([record.id for record in records])].drop_duplicates("id")
        listed = rows.set_index("id").reindex(columns=[MASS, "catalog_mag", RECIPE]).to_dict("index")
    measured, unusable = [], []
    for record in records:
        try:
            measured.append(listed.get(record.id, {}) | measure(record))
        except UnusableImageError as error:
            unusable.append(f"{record.source}: {error}")
    return Reading(facts=pd.DataFrame(measured, columns=FACTS), unusable=unusable, **entry)


def _fitted(
    image: Array,
    psf: Array,
    electrons_per_nmgy: float | None,
    survey: Survey,
    recipe: Recipe,
) -> Facts:
    gain = electrons_per_nmgy or survey.electrons_per_nmgy or math.inf
    galaxy = GalaxyImage(Observation(image=image, electrons_per_nmgy=gain), psf)
    # The softening plays no part in measuring.
    transform = PixelTransform(math.nan, survey.stamp_px, recipe.rotations)
    parent = measure_parent("", galaxy, transform, survey.pixel_scale_arcsec, recipe)
    stamp, profile = parent.stamp, parent.fit.profile
    levels = np.sort(central(stamp.image, (survey.stamp_px,) * 2), axis=None)[::-1]
    light = np.cumsum(levels)
    return {
        PEAK: peak_nmgy(stamp.image * stamp.galaxy, survey.stamp_px),
        CORE: levels[np.argmax(light > light[-1] / 4)],
        "mag": magnitude(profile.flux_nmgy),
        "re_arcsec": profile.re_px * survey.pixel_scale_arcsec,
        NOISE: stamp.sky_rms_nmgy,
        CORRELATION: stamp.correlation,
        PSF: effective_fwhm_px(psf) * survey.pixel_scale_arcsec,
    }


def _unit(unit: Unit) -> Facts:
    return {"zero_point_mag": unit.nmgy and magnitude(unit.nmgy), "per_arcsec2": unit.per_arcsec2}


def _semi_major_radius_px(image: Array) -> float:
    """Estimate the half-light radius along the major axis, which is what the fit gives observed galaxies."""
    radius = _half_light_radius_px(image)
    near = tuple(slice(cut := max(size // 2 - int(4 * radius) - 1, 0), size - cut) for size in image.shape)
    step = max(int(radius // 8), 1)
    y, x = ((np.arange(size) - (size - 1) / 2)[::step] for size in image[near].shape)
    light = image[near][::step, ::step].clip(0)
    across = y @ light @ x
    moments = [[light.sum(axis=0) @ x**2, across], [across, light.sum(axis=1) @ y**2]]
    minor, major = np.linalg.eigvalsh(moments)
    # The half-light circle of a flattened disc lies near the mean of its two axes.
    return float(2 * radius / (1 + np.sqrt(max(minor, 0) / major))) if major > 0 else radius


def _half_light_radius_px(image: Array) -> float:
    """Return the radius of the circle about the image's centre that holds half of its light."""
    half, reach = (image if image.min() >= 0 else image.clip(0)).sum() / 2, _FIRST_REACH_PX
    while True:
        near = tuple(slice(cut := max(size // 2 - reach - 1, 0), size - cut) for size in image.shape)
        light = image[near].clip(0)
        y, x = (np.arange(size) - (size - 1) / 2 for size in light.shape)
        rings = (_RINGS_PER_PX * np.hypot(y[:, None], x)).round().astype(int)
        growth = np.cumsum(np.bincount(rings.ravel(), light.ravel()))
        radius = int(np.searchsorted(growth, half)) / _RINGS_PER_PX
        if radius <= reach:
            return radius
        reach += reach // 2
