"""Listing every input of a study, and measuring a sample of each."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from llrcore import columns
from llrcore.arrays import Array
from llrcore.columns import SKY
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import noise_rms, subtract_sky
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.imaging.fit import fit_sersic
from llrcore.imaging.geometry import central
from llrcore.imaging.pixels import PixelRecipe
from llrcore.io import urls
from llrcore.io.fits.files import open_fits
from llrcore.io.frames import stack
from llrcore.io.manifest import Folder
from llrcore.observe.conditions import donors_from
from llrcore.report.provenance import read_provenance
from llrcore.seeds import stable_hash
from llrcore.simulations import Mock, find_source, simulated_from
from llrcore.surveys.fields import overlapping
from llrcore.surveys.observations import SurveyImage
from llrcore.surveys.sdss_names import named_field
from llrcore.surveys.units import Unit, magnitude
from llrjobs.pipeline.inputs.reading import galaxy_in, open_file, sky_entry
from llrjobs.pipeline.inputs.selection import Selection, select_galaxies, select_sky
from llrjobs.pipeline.plan import Method
from llrjobs.pipeline.planner import for_reference
from llrjobs.study.settings import Study

Facts = dict[str, Any]

NOISE, PSF, PIXEL = "sky_rms_nmgy", "psf_fwhm_arcsec", "pixel_scale_arcsec"
PEAK, CORE = "peak_nmgy", "core_nmgy"
"""An observed galaxy's brightest pixel, and the level above which a quarter of its light lies."""
_FACTS = [
    *("mag", "re_arcsec", columns.MASS, NOISE, PSF, PIXEL, PEAK, CORE),
    *("catalog_mag", "zero_point_mag", "per_arcsec2", "format"),
]
_MOST_COMPARED_FIELDS = 500
_GALAXIES_PER_FIELD = 4
"""A field takes far longer to read than a cutout, so it counts as this many."""
_SKY_PX = 512
_RINGS_PER_PX = 20
_REFERENCE_PARTS = 4


@dataclass(frozen=True, kw_only=True)
class Part:
    """One entry of a study. ``sample`` has a row for each usable image that was read; NaN is not measured.

    ``count`` is of all its galaxies, or fields, and ``fields`` of the fields that its galaxies are cut from.
    """

    dataset: str
    name: str
    count: int
    sample: pd.DataFrame
    fields: int = 0
    unusable: list[str] = field(default_factory=list)

    @property
    def read(self) -> int:
        return len(self.sample) + len(self.unusable)


@dataclass(kw_only=True)
class Findings:
    """What a study's inputs hold. ``method`` is the reference's, and ``masses`` are by dataset."""

    study: Study
    method: Method | None = None
    parts: list[Part] = field(default_factory=list)
    masses: dict[str, pd.Series] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    overlapping_fields: tuple[str, str] | None = None

    def of(self, dataset: str) -> list[Part]:
        """Return the entries of a dataset."""
        return [part for part in self.parts if part.dataset == dataset]

    def values(self, dataset: str, name: str) -> pd.Series:
        """Return one measurement of all that was read of a dataset."""
        found = [value for part in self.of(dataset) for value in part.sample[name].dropna()]
        return pd.Series(found, dtype="float64")


def sample_study(study: Study, reference: str | None, count: int) -> Findings:
    """List each dataset and read about ``count`` of its galaxies. An error in one does not hide another's."""
    findings = Findings(study=study)
    if reference:
        reference = urls.resolve(reference)
        findings.study, findings.method = for_reference(study, reference)
        _add_reference(findings, Folder(reference), count)
    elif study.observed:
        with _recording(findings):
            observed = _select(findings, columns.OBSERVED)
            _add_observed(findings, observed, count)
            _add_sky(findings, observed, count)
    elif not study.simulations:
        raise InputError("The study has no `observed` galaxies and no `simulations`.")
    for name in study.simulations:
        with _recording(findings):
            files = _select(findings, name).files
            measure = partial(_measure_simulated, study=findings.study, dataset=name)
            findings.parts.append(_part(name, name, files, _some(files, count), measure))
    return findings


@contextmanager
def _recording(findings: Findings) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        absent = isinstance(error, urls.MissingFileError)
        hint = (
            " If they are yet to be downloaded, run `llr fetch`." if absent and findings.study.fetch else ""
        )
        findings.errors.append(f"{error}{hint}")


def _select(findings: Findings, dataset: str) -> Selection:
    selection = select_galaxies(findings.study, dataset)
    findings.notes += selection.summaries + selection.notes
    if len(rejects := selection.rejects):
        first = f"{rejects['source'].iloc[0]}: {rejects['reason'].iloc[0]}"
        if selection.files.empty:
            raise InputError(f"{dataset}: all {len(rejects)} files are rejected. {first}.")
        findings.notes.append(f"{dataset}: {len(rejects)} files are rejected unread, such as {first}")
    if columns.MASS in selection.catalog:
        findings.masses[dataset] = selection.catalog[columns.MASS].dropna()
    known = selection.catalog.reindex(columns=["id", columns.MASS, "catalog_mag"]).drop_duplicates("id")
    return replace(selection, files=selection.files.merge(known, how="left", on="id"))


def _some(files: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return rows that are spread over a dataset, with those of one file together."""
    order = files["file"].map(lambda url: stable_hash("check", urls.name(url)))
    return files.iloc[np.argsort(order.to_numpy(), kind="stable")[:count]]


def _part(
    dataset: str, name: str, files: pd.DataFrame, chosen: pd.DataFrame, measure: Callable[[Any], Facts]
) -> Part:
    measured, unusable = [], []
    for row in chosen.itertuples():
        try:
            measured.append({columns.MASS: getattr(row, columns.MASS, None), **measure(row)})
        except UnusableImageError as error:
            unusable.append(f"{row.source}: {error}")
    return Part(
        dataset=dataset,
        name=name,
        count=len(files),
        fields=files["file"][files["file"] != files["source"]].nunique(),
        sample=pd.DataFrame(measured, columns=_FACTS),
        unusable=unusable,
    )


def _by_entry(dataset: str, files: pd.DataFrame, count: int) -> Iterator[tuple[str, pd.DataFrame, int]]:
    """Give each entry's name, rows and share of the sample."""
    entries = files["entry"].nunique()
    for number, rows in files.groupby("entry"):
        name = dataset if entries == 1 else f"{dataset}.{number}"
        yield name, rows, math.ceil(max(count / entries, count / 8))


def _add_observed(findings: Findings, observed: Selection, count: int) -> None:
    study = findings.study
    rows_by_file: dict[str, Any] = {}

    @lru_cache(maxsize=1)
    def opened(url: str, entry: int) -> SurveyImage:
        return open_file(rows_by_file[url], study.observed[entry], study)

    def measure(row: Any) -> Facts:
        rows_by_file[row.file] = row
        image = opened(row.file, row.entry)
        cutout = galaxy_in(image, row, study)
        facts = _measure_stamp(cutout.observation.image, cutout.psf, study, image.electrons_per_nmgy)
        return facts | _unit(image.unit) | {"catalog_mag": cutout.profile and cutout.profile["mag"]}

    for name, rows, share in _by_entry(columns.OBSERVED, observed.files, count):
        chosen = _some(rows, len(rows))
        if study.observed[rows["entry"].iloc[0]].fields:
            few = chosen["file"].unique()[: math.ceil(share / _GALAXIES_PER_FIELD)]
            chosen = chosen[chosen["file"].isin(few)]
        findings.parts.append(_part(columns.OBSERVED, name, rows, chosen[:share], measure))


def _add_sky(findings: Findings, observed: Selection, count: int) -> None:
    study = findings.study
    if not (study.sky or any(entry.fields for entry in study.observed)):
        raise InputError("A study with `observed` needs `sky`, unless its galaxies are cut from `fields`.")

    def measure(row: Any) -> Facts:
        image = open_file(row, sky_entry(row, study), study)
        pixels = image.observation(image.middle(_SKY_PX)).image
        if min(pixels.shape) < 8 or np.isfinite(pixels).mean() < 0.1:
            # Its edges may still give patches.
            return _unit(image.unit)
        return _unit(image.unit) | {NOISE: noise_rms(pixels) or None}

    library = select_sky(study, observed)
    for name, rows, share in _by_entry(SKY, library, count):
        chosen = _some(rows, math.ceil(share / (2 * _GALAXIES_PER_FIELD)))
        findings.parts.append(_part(SKY, name, rows, chosen, measure))

    # SDSS's fields overlap by less than a tenth within a run, and other runs are other exposures.
    cut_from = observed.files["file"][observed.files["file"] != observed.files["source"]]
    fields = [url for url in sorted({*library["file"], *cut_from}) if not named_field(url)]
    entry = sky_entry(next(library.itertuples()), study)
    findings.overlapping_fields = overlapping(fields[:_MOST_COMPARED_FIELDS], entry, band=study.survey.band)


def _add_reference(findings: Findings, reference: Folder, count: int) -> None:
    """Take the held-out galaxies from a reference. Its parts are random ones, so a few are enough."""
    read_provenance(reference)
    catalog, scale = reference.read_table("catalog"), findings.study.survey.pixel_scale_arcsec
    names = [name.removesuffix(".parquet") for name in reference.files if name.endswith("/scores.parquet")]
    scores = stack(reference.read_table(name) for name in names[:_REFERENCE_PARTS])
    galaxies = scores[scores["dataset"] == columns.OBSERVED].drop_duplicates("id")[["id", "mag", "re_arcsec"]]
    galaxies = galaxies.merge(catalog.reindex(columns=["id", columns.MASS]), how="left", on="id")
    conditions = reference.read_table("calibration/conditions")
    widths = [{PSF: effective_fwhm_px(donor.psf) * scale} for donor in donors_from(conditions[:count])]
    sample = stack([galaxies, conditions[[NOISE]], pd.DataFrame(widths)]).reindex(columns=_FACTS)
    findings.parts.append(Part(dataset=columns.OBSERVED, name="reference", count=len(catalog), sample=sample))
    if columns.MASS in catalog:
        findings.masses[columns.OBSERVED] = catalog[columns.MASS].dropna()


def _measure_simulated(row: Any, *, study: Study, dataset: str) -> Facts:
    entry = study.simulations[dataset]
    source = find_source(open_fits(row.file), row.file, entry, study.survey.band)
    one = simulated_from(source, entry, study.survey, url=row.file, image_id=row.id)
    facts = _unit(source.calibration(entry, row.file)) | {"catalog_mag": row.catalog_mag}
    facts["format"] = ", ".join(filter(None, (source.format, source.label)))
    if not isinstance(one, Mock):
        return facts | _measure_stamp(one.image, one.psf, study, one.electrons_per_nmgy)
    radius_arcsec = _half_light_radius_px(one.image) * one.pixel_scale_arcsec
    return facts | {"mag": one.total_mag, "re_arcsec": radius_arcsec, PIXEL: one.pixel_scale_arcsec}


def _measure_stamp(image: Array, psf: Array, study: Study, electrons_per_nmgy: float | None) -> Facts:
    survey = study.survey
    # The softening plays no part in cropping.
    stamp = subtract_sky(PixelRecipe(study.recipe, math.nan, survey.stamp_px).crop(image))
    gain = electrons_per_nmgy or survey.electrons_per_nmgy or math.inf
    profile = fit_sersic(stamp, psf, electrons_per_nmgy=gain).profile
    levels = np.sort(central(stamp.image, (survey.stamp_px,) * 2), axis=None)[::-1]
    light = np.cumsum(levels)
    return {
        PEAK: levels[0],
        CORE: levels[np.argmax(light > light[-1] / 4)],
        "mag": magnitude(profile.flux_nmgy),
        "re_arcsec": profile.re_px * survey.pixel_scale_arcsec,
        NOISE: stamp.sky_rms_nmgy,
        PSF: effective_fwhm_px(psf) * survey.pixel_scale_arcsec,
    }


def _unit(unit: Unit) -> Facts:
    return {"zero_point_mag": unit.nmgy and magnitude(unit.nmgy), "per_arcsec2": unit.per_arcsec2}


def _half_light_radius_px(image: Array) -> float:
    """Return the radius of the circle about the image's centre that holds half of its light."""
    y, x = (np.arange(size) - (size - 1) / 2 for size in image.shape)
    rings = (_RINGS_PER_PX * np.hypot(y[:, None], x)).round().astype(int)
    growth = np.cumsum(np.bincount(rings.ravel(), image.clip(0).ravel()))
    return int(np.searchsorted(growth, growth[-1] / 2)) / _RINGS_PER_PX
