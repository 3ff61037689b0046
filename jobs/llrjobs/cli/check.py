"""The text that ``llr check`` prints."""

from collections.abc import Iterator

import pandas as pd
from rich.filesize import decimal

from llrcore.checks.coverage import overlap
from llrcore.checks.inputs import NOISE, PIXEL, PSF, Inputs, Reading
from llrcore.columns import OBSERVED, SKY
from llrcore.findings import Finding, blocking
from llrcore.simulations.sources import STAR_PARTICLES
from llrjobs.pipeline.check.costs import Estimate, estimate
from llrjobs.pipeline.check.examination import Examination

_MEASUREMENTS = {
    "mag": ("magnitude", ".1f", ""),
    "re_arcsec": ("half-light radius", ".3g", "″"),
    PIXEL: ("pixel size", ".3g", "″"),
    NOISE: ("sky noise", ".3g", " nMgy a pixel"),
    PSF: ("PSF width", ".3g", "″"),
    STAR_PARTICLES: ("star particles", ",.0f", ""),
}


def lines(examination: Examination, inputs: Inputs, findings: list[Finding], workers: int) -> Iterator[str]:
    """Give the facts of each entry, the notes and warnings, and the estimate if nothing is wrong."""
    study, survey = examination.study, inputs.survey
    if inputs.of(OBSERVED):
        yield (
            f"{study.name}: {survey.name} {survey.band}, {survey.pixel_scale_arcsec:g}″ pixels, "
            f"{study.recipe} recipe, size {study.size}"
        )
        yield "Measurements are the median and range of the images read."
    elif not study.observed:
        yield f"Read in the {survey.band} band. Pass --reference to compare with its survey and galaxies."
    for reading in inputs.readings:
        yield f"\n{_heading(reading)}"
        yield from (f"  {label:<18} {text}" for label, text in _facts(reading, inputs) if text)
    yield ""
    yield from (f"Note: {text}." for one in examination.selections.values() for text in one.summaries)
    yield from (str(one) for severity in ("note", "warning") for one in findings if one.severity == severity)
    if not blocking(findings):
        if inputs.of(OBSERVED):
            yield _cost(estimate(examination, inputs, workers), workers)
        small = [one.dataset for one in findings if one.finding == "too_few_galaxies"]
        whom = "any simulation" if OBSERVED in small else ", ".join(small)
        yield f"No errors found, but a run will give no verdict for {whom}." if small else "No errors found."


def _heading(reading: Reading) -> str:
    if reading.stored:
        return f"{reading.name}: {reading.count:,} held-out galaxies"
    what = "fields" if reading.dataset == SKY else "images"
    if reading.fields:
        what = f"galaxies in {reading.fields:,} fields"
    return f"{reading.name}: {reading.count:,} {what}, {reading.read} read"


def _facts(reading: Reading, inputs: Inputs) -> Iterator[tuple[str, str]]:
    sample = reading.facts
    yield "format", "; ".join(sample["format"].dropna().unique())
    of_images = sample[sample[STAR_PARTICLES].isna()]  # a rendered one's unit is none of the user's
    for per_arcsec2, rows in of_images.groupby("per_arcsec2"):
        zero_point = _spread(rows["zero_point_mag"], ".2f", " mag/arcsec²" if per_arcsec2 else " mag")
        yield "unit", f"zero point {zero_point}" if zero_point else "AB mag/arcsec²"
    for name, (label, style, unit) in _MEASUREMENTS.items():
        yield label, _spread(sample[name], style, unit)
    if reading is inputs.of(reading.dataset)[-1] and reading.dataset in inputs.masses:
        shared = " in all entries" if len(inputs.of(reading.dataset)) > 1 else ""
        yield "log stellar mass", _spread(inputs.masses[reading.dataset], ".1f", shared)
    if reading.dataset not in (OBSERVED, SKY) and (shares := overlap(inputs, reading.dataset)):
        covered = ", ".join(f"{share:.0%} in {label}" for label, share in shares.items())
        yield "overlap", f"its range covers observed galaxies: {covered}"
    if reading.unusable:
        yield "unusable", f"{len(reading.unusable)}, such as {reading.unusable[0]}"


def _spread(values: pd.Series, style: str, unit: str) -> str:
    if (values := values.dropna().astype("float64")).empty:
        return ""
    low, median, high = (format(value, style) for value in values.quantile([0, 0.5, 1]))
    return f"{median}{unit}" + ("" if low == high else f" ({low} to {high})")


def _cost(cost: Estimate, workers: int) -> str:
    gpu = f", {_duration(cost.gpu_seconds)} of it on one GPU" if cost.gpu_seconds else ""
    return (
        f"Rough estimate: {_duration(cost.seconds)} with {workers} workers{gpu}, "
        f"and {decimal(int(cost.bytes))} under --out."
    )


def _duration(seconds: float) -> str:
    return f"{max(seconds / 60, 1):.0f} min" if seconds < 7200 else f"{seconds / 3600:.0f} h"
