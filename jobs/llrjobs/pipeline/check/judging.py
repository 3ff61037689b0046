"""What the sample of a study's inputs says is wrong."""

import math
from dataclasses import dataclass, field

import pandas as pd

from llrcore.columns import MASS, OBSERVED, SKY
from llrcore.imaging.pixels import SOFTENING_PER_RMS
from llrcore.io.frames import stack
from llrcore.model.spec import CAP
from llrcore.observe.sky import MAX_NOISE_RATIO
from llrcore.surveys.units import magnitude
from llrjobs.pipeline.check.sampling import CORE, NOISE, PEAK, PIXEL, PSF, Findings, Part

_GALAXY_MAG = (8, 35)
"""No survey's typical galaxy is outside these."""
_DEPTH_MAG, _SDSS_DEPTH_MAG = (21, 35), (22, 28.5)
"""The noise in one square arcsecond: from 2MASS to beyond JWST's deepest, and from SDSS z to Stripe 82."""
_APART_MAG, _GAP_MAG = 3.5, 1
"""Two sets are not of one kind of galaxy if their medians, and their nearest deciles, are this far apart."""
_CATALOG_MAG = 1
_SUSPECT_MAG, _AT_MASS_MAG = 1, 1.5
"""How far a simulation whose unit the study states may lie from the observed galaxies: overall, and at equal
mass, where stellar populations account for half a magnitude and the rest would be a doubled distance."""
_MAG_PER_DEX = 2.1
"""Brightness rises more slowly than stellar mass, because heavier galaxies are older."""
_FEWEST_MASSES = 3
_COARSER = 1.05
_LEAST_OVERLAP = 0.5
_CALIBRATION = "Check `zero_point_mag` or `unit`"


@dataclass
class Judgement:
    """``errors`` stop a run. ``cautions`` hold whatever the sample, and ``doubts`` need a large one."""

    errors: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def judge(findings: Findings) -> Judgement:
    """Look for wrong units, and for simulations that cannot be compared with the observed galaxies."""
    judgement = Judgement(errors=list(findings.errors))
    for dataset in dict.fromkeys(part.dataset for part in findings.parts):
        _losses(findings, dataset, judgement)
    for part in findings.parts:
        if part.sample.empty or (findings.method and part.dataset == OBSERVED):
            continue
        if error := _impossible(part, findings):
            judgement.errors.append(f"{part.name}: {error}")
        elif part.dataset == OBSERVED:
            _observed(part, findings, judgement)
        elif part.dataset != SKY:
            _simulated(part, findings, judgement)
    if findings.overlapping_fields:
        judgement.cautions.append(
            f"{' and '.join(findings.overlapping_fields)} overlap by more than a tenth, so the networks may "
            "train on sky that is then used to test them. Give fields that do not, or trim them."
        )
    if not judgement.errors:
        _capped(findings, judgement)
    return judgement


def overlap(findings: Findings, dataset: str) -> dict[str, float]:
    """Return the share of observed galaxies that lie within a simulation's range of each quantity."""
    pairs = {
        label: [findings.values(one, name) for one in (OBSERVED, dataset)]
        for label, name in (("magnitude", "mag"), ("size", "re_arcsec"))
    }
    pairs["mass"] = [findings.masses.get(one, pd.Series()) for one in (OBSERVED, dataset)]
    return {
        label: float(observed.between(simulated.min(), simulated.max()).mean())
        for label, (observed, simulated) in pairs.items()
        if len(observed) and len(simulated)
    }


def _losses(findings: Findings, dataset: str, judgement: Judgement) -> None:
    parts = findings.of(dataset)
    unusable = [reason for part in parts for reason in part.unusable]
    read = sum(part.read for part in parts)
    # Few fields are read, and any one that is usable makes a library.
    if unusable and len(unusable) == read and (dataset != SKY or read == sum(part.count for part in parts)):
        judgement.errors.append(f"{dataset}: none of the {read} images read is usable. {unusable[0]}.")
    elif len(unusable) > findings.study.max_reject_fraction * read:
        limit = "" if dataset == SKY else "; a run stops if `max_reject_fraction` of all are"
        judgement.doubts.append(f"{dataset}: {len(unusable)} of the {read} images read are unusable{limit}.")


def _impossible(part: Part, findings: Findings) -> str | None:
    """Say what no survey could have measured."""
    survey, noise, mag = findings.study.survey, _median(part, NOISE), _median(part, "mag")
    low, high = _SDSS_DEPTH_MAG if survey.preset == "sdss" else _DEPTH_MAG
    if noise > 0 and not low <= (depth := magnitude(noise / survey.pixel_scale_arcsec)) <= high:
        whose = "SDSS's" if survey.preset == "sdss" else "a survey's"
        return (
            f"the sky noise is {noise:.3g} nMgy a pixel, or {depth:.1f} mag in a square arcsecond, where "
            f"{whose} is {low}–{high}. {_CALIBRATION}, and `survey`."
        )
    if mag < _GALAXY_MAG[0] or mag > _GALAXY_MAG[1]:
        return f"the median magnitude is {mag:.1f}, which no sample of galaxies has. {_remedy(part)}."
    return None


def _observed(part: Part, findings: Findings, judgement: Judgement) -> None:
    noise, sky = _median(part, NOISE), findings.values(SKY, NOISE)
    if (ratio := _outside(noise, sky)) > MAX_NOISE_RATIO:
        # Few fields were read, and others may be nearer.
        (judgement.errors if ratio > MAX_NOISE_RATIO**2 else judgement.doubts).append(
            f"{part.name}: the noise around its galaxies is {noise:.3g} nMgy, but that of the `sky` fields "
            f"is {sky.median():.3g}. {_CALIBRATION} of both."
        )
    offset = _from_catalog_mag(part)
    if abs(offset) > _CATALOG_MAG:
        judgement.errors.append(
            f"{part.name}: its galaxies are {abs(offset):.1f} mag {_sense(offset)} than the catalogue's "
            f"`mag`, from which their twins are drawn. {_CALIBRATION}, and that `mag` is apparent."
        )


def _capped(findings: Findings, judgement: Judgement) -> None:
    """Warn where the pixel transform's cap would flatten the observed galaxies' centres."""
    cores, noise = findings.values(OBSERVED, CORE), findings.values(OBSERVED, NOISE).median()
    softening = findings.study.survey.softening_nmgy or SOFTENING_PER_RMS * noise
    if cores.median() > math.sinh(CAP) * softening:
        enough = findings.values(OBSERVED, PEAK).quantile(0.9) / math.sinh(CAP)
        judgement.cautions.append(
            "Most observed galaxies have over a quarter of their light in pixels above the cap, where no "
            f"structure is scored. `softening_nmgy: {float(f'{enough:.2g}'):g}` under `survey` would keep "
            "nine in ten below it."
        )


def _simulated(part: Part, findings: Findings, judgement: Judgement) -> None:
    survey, mags, observed = findings.study.survey, part.sample["mag"], findings.values(OBSERVED, "mag")
    if (pixel := _median(part, PIXEL)) > _COARSER * survey.pixel_scale_arcsec and len(observed):
        judgement.cautions.append(
            f"{part.name}: its pixels are {pixel:.3g}″, coarser than the survey's "
            f"{survey.pixel_scale_arcsec:g}″, so it will look smoother than it is."
        )
    if abs(offset := _from_catalog_mag(part)) > _CATALOG_MAG:
        judgement.errors.append(
            f"{part.name}: its images are {abs(offset):.1f} mag {_sense(offset)} than the catalogue's `mag`. "
            f"{_remedy(part)}, or rename that column if it is not the apparent magnitude in this band."
        )
        return
    if observed.empty:
        return
    offset = mags.median() - observed.median()
    gap = max(mags.quantile(0.1) - observed.quantile(0.9), observed.quantile(0.1) - mags.quantile(0.9))
    if abs(offset) > _APART_MAG and gap > _GAP_MAG:
        judgement.errors.append(
            f"{part.name}: its median magnitude is {mags.median():.1f}, {abs(offset):.1f} {_sense(offset)} "
            f"than the observed galaxies', and the two hardly overlap. {_remedy(part)}."
        )
        return
    entry = findings.study.simulations[part.dataset]
    if entry.unit or entry.zero_point_mag is not None:
        _stated_unit(part, offset, findings, judgement)
    shares = overlap(findings, part.dataset)
    if poor := [label for label, share in shares.items() if share < _LEAST_OVERLAP]:
        judgement.doubts.append(
            f"{part.name}: most observed galaxies lie outside its range of {' and '.join(poor)}, so its "
            f"verdict may be inconclusive. If that is unexpected, c{_remedy(part)[1:]}."
        )
    if entry.already_observed:
        _already_observed(part, findings, judgement)


def _stated_unit(part: Part, offset_mag: float, findings: Findings, judgement: Judgement) -> None:
    """Tell a wrong unit from another population by stellar masses, or else say that it may be either."""
    at_mass = _mag_at_one_mass([part]) - _mag_at_one_mass(findings.of(OBSERVED))
    where, apart = ("", offset_mag) if math.isnan(at_mass) else ("at equal stellar mass, ", at_mass)
    finding = (
        f"{part.name}: {where}it is {abs(apart):.1f} mag {_sense(apart)} than the observed galaxies. "
        f"{_remedy(part)}, and whether its pixels hold a flux or a surface brightness."
    )
    if abs(at_mass) > _AT_MASS_MAG and abs(offset_mag) > _SUSPECT_MAG:
        judgement.errors.append(f"{finding} If all is as you mean it, run with --no-check.")
    elif abs(apart) > _SUSPECT_MAG:
        judgement.cautions.append(f"{finding} An error there would give a wrong verdict.")


def _already_observed(part: Part, findings: Findings, judgement: Judgement) -> None:
    noise, observed = _median(part, NOISE), findings.values(OBSERVED, NOISE)
    comparison = (
        f"{part.name}: its noise is {noise:.3g} nMgy and its PSF {_median(part, PSF):.2f}″, against the "
        f"observed galaxies' {observed.median():.3g} and {findings.values(OBSERVED, PSF).median():.2f}″."
    )
    if _outside(noise, observed) > MAX_NOISE_RATIO:
        judgement.errors.append(f"{comparison} {_CALIBRATION}, and that it is `already_observed`.")
    else:
        judgement.cautions.append(
            f"{comparison} It is `already_observed`, so any difference in these passes for structure."
        )


def _median(part: Part, name: str) -> float:
    values = part.sample[name].dropna()
    return float(values.median()) if len(values) else math.nan


def _from_catalog_mag(part: Part) -> float:
    """Return how much fainter the images are than their catalogue says. Absolute magnitudes say nothing."""
    listed = pd.to_numeric(part.sample["catalog_mag"], errors="coerce")
    return float((part.sample["mag"] - listed.where(listed > 0)).median())


def _mag_at_one_mass(parts: list[Part]) -> float:
    rows = stack(part.sample[["mag", MASS]].astype("float64") for part in parts).dropna()
    scaled = rows["mag"] + _MAG_PER_DEX * rows[MASS]
    return float(scaled.median()) if len(rows) >= _FEWEST_MASSES else math.nan


def _outside(value: float, others: pd.Series) -> float:
    """Return the factor by which a value lies outside the range of others: under 1 within it."""
    return float(max(value / others.max(), others.min() / value))


def _sense(offset_mag: float) -> str:
    return "fainter" if offset_mag > 0 else "brighter"


def _remedy(part: Part) -> str:
    return _CALIBRATION + ("" if part.dataset == OBSERVED else ", the pixel size and `redshift`")
