"""Checks of brightness and noise, which betray a wrong unit."""

import math
from collections.abc import Iterator

import pandas as pd

from llrcore.checks.inputs import NOISE, Inputs, Reading
from llrcore.columns import MASS, OBSERVED
from llrcore.findings import Finding
from llrcore.io.frames import stack
from llrcore.observe.sky import MAX_NOISE_RATIO
from llrcore.surveys.units import magnitude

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
_CALIBRATION = "Check `zero_point_mag` or `unit`"
_PLACING = f"{_CALIBRATION}, the pixel size and `redshift`"


def impossible(inputs: Inputs) -> Iterator[Finding]:
    """Find what no survey could have measured."""
    is_sdss = inputs.survey.preset == "sdss"
    (low, high), whose = (_SDSS_DEPTH_MAG, "SDSS's") if is_sdss else (_DEPTH_MAG, "a survey's")
    for one in inputs.measured:
        noise, mag = one.median(NOISE), one.median("mag")
        if noise > 0 and not low <= (depth := magnitude(noise / inputs.survey.pixel_scale_arcsec)) <= high:
            message = (
                f"the sky noise is {noise:.3g} nMgy a pixel, or {depth:.1f} mag in a square arcsecond, where "
                f"{whose} is {low}–{high}. {_CALIBRATION}, and `survey`."
            )
            yield one.found("impossible_noise", "blocking", message)
        elif mag < _GALAXY_MAG[0] or mag > _GALAXY_MAG[1]:
            remedy = _PLACING if one.declared else _CALIBRATION
            message = f"the median magnitude is {mag:.1f}, which no sample of galaxies has. {remedy}."
            yield one.found("impossible_magnitude", "blocking", message)


def unlike_catalog(inputs: Inputs) -> Iterator[Finding]:
    """Compare images with their catalogue's apparent magnitudes. Absolute ones say nothing."""
    for one in inputs.measured:
        listed = pd.to_numeric(one.facts["catalog_mag"], errors="coerce")
        offset = (one.facts["mag"].astype("float64") - listed.where(listed > 0)).dropna().median()
        if abs(offset) > _CATALOG_MAG:
            remedy = (
                f". {_PLACING}, or rename that column if it is not the apparent magnitude in this band."
                if one.declared
                else f", from which their twins are drawn. {_CALIBRATION}, and that `mag` is apparent."
            )
            message = f"its images are {_apart(offset)} than the catalogue's `mag`{remedy}"
            yield one.found("unlike_catalog", "blocking", message)


def unlike_observed(inputs: Inputs) -> Iterator[Finding]:
    """Find a simulation far brighter or fainter than the observed galaxies."""
    observed = inputs.values(OBSERVED, "mag")
    for one in inputs.simulated if len(observed) else ():
        mags = one.facts["mag"]
        offset = mags.median() - observed.median()
        gap = max(mags.quantile(0.1) - observed.quantile(0.9), observed.quantile(0.1) - mags.quantile(0.9))
        if abs(offset) > _APART_MAG and gap > _GAP_MAG:
            message = (
                f"its median magnitude is {mags.median():.1f}, {_apart(offset, '')} than the observed "
                f"galaxies', and the two hardly overlap. {_PLACING}."
            )
            yield one.found("unlike_observed", "blocking", message)


def stated_unit(inputs: Inputs) -> Iterator[Finding]:
    """Tell a wrong unit from another population by stellar masses, or else say that it may be either."""
    observed = inputs.values(OBSERVED, "mag")
    for one in inputs.simulated if len(observed) else ():
        if not (one.declared and (one.declared.unit or one.declared.zero_point_mag is not None)):
            continue
        offset = one.median("mag") - observed.median()
        at_mass = _mag_at_one_mass([one]) - _mag_at_one_mass(inputs.of(OBSERVED))
        where, apart = ("", offset) if math.isnan(at_mass) else ("at equal stellar mass, ", at_mass)
        message = (
            f"{where}it is {_apart(apart)} than the observed galaxies. {_PLACING}, and whether its pixels "
            "hold a flux or a surface brightness."
        )
        message += " If all is as you mean it, give --no-check to `llr run`, `evaluate` or `compare`."
        if abs(at_mass) > _AT_MASS_MAG and abs(offset) > _SUSPECT_MAG:
            yield one.found("wrong_unit", "blocking", message)
        elif abs(apart) > _SUSPECT_MAG:
            yield one.found("suspect_unit", "blocking", message)


def noise_unlike_observed(inputs: Inputs) -> Iterator[Finding]:
    """Compare the noise of a simulation that is already observed."""
    observed = inputs.values(OBSERVED, NOISE)
    for one in inputs.simulated:
        if _outside(noise := one.median(NOISE), observed) > MAX_NOISE_RATIO:
            message = (
                f"its noise is {noise:.3g} nMgy, against the observed galaxies' {observed.median():.3g}. "
                f"{_CALIBRATION}, and that it is `already_observed`."
            )
            yield one.found("noise_unlike_observed", "blocking", message)


def _mag_at_one_mass(readings: list[Reading]) -> float:
    rows = stack(one.facts[["mag", MASS]].astype("float64") for one in readings).dropna()
    scaled = rows["mag"] + _MAG_PER_DEX * rows[MASS]
    return float(scaled.median()) if len(rows) >= _FEWEST_MASSES else math.nan


def _outside(value: float, others: pd.Series) -> float:
    """Return the factor by which a value lies outside the range of others: under 1 within it."""
    return float(max(value / others.max(), others.min() / value))


def _apart(offset_mag: float, unit: str = " mag") -> str:
    return f"{abs(offset_mag):.1f}{unit} {'fainter' if offset_mag > 0 else 'brighter'}"
