"""The text that ``llr check`` prints."""

from collections.abc import Iterator

import pandas as pd
from rich.filesize import decimal

from llrcore.columns import OBSERVED, SKY
from llrjobs.pipeline.check.costs import Estimate, estimate
from llrjobs.pipeline.check.judging import Judgement, overlap
from llrjobs.pipeline.check.sampling import NOISE, PIXEL, PSF, Findings, Part

_MEASUREMENTS = {
    "mag": ("magnitude", ".1f", ""),
    "re_arcsec": ("half-light radius", ".3g", "″"),
    PIXEL: ("pixel size", ".3g", "″"),
    NOISE: ("sky noise", ".3g", " nMgy a pixel"),
    PSF: ("PSF width", ".3g", "″"),
}


def lines(findings: Findings, judgement: Judgement, workers: int) -> Iterator[str]:
    """Give the facts of each entry, the notes and warnings, and the estimate if nothing is wrong."""
    study, survey = findings.study, findings.study.survey
    if findings.of(OBSERVED):
        yield (
            f"{study.name}: {survey.name} {survey.band}, {survey.pixel_scale_arcsec:g}″ pixels, "
            f"{study.recipe} recipe, size {study.size}"
        )
        yield "Measurements are the median and range of the images read."
    elif not study.observed:
        yield f"Read in the {survey.band} band. Pass --reference to compare with its survey and galaxies."
    for part in findings.parts:
        yield f"\n{_heading(part, findings)}"
        yield from (f"  {label:<18} {text}" for label, text in _facts(part, findings) if text)
    yield ""
    yield from (f"Note: {note}" for note in findings.notes)
    yield from (f"Warning: {warning}" for warning in (*judgement.cautions, *judgement.doubts))
    if not judgement.errors:
        if findings.of(OBSERVED):
            yield _cost(estimate(findings, workers), workers)
        yield "No errors found."


def _heading(part: Part, findings: Findings) -> str:
    if findings.method and part.dataset == OBSERVED:
        return f"{part.name}: {part.count:,} held-out galaxies"
    what = (
        "fields"
        if part.dataset == SKY
        else f"galaxies in {part.fields:,} fields"
        if part.fields
        else "images"
    )
    return f"{part.name}: {part.count:,} {what}, {part.read} read"


def _facts(part: Part, findings: Findings) -> Iterator[tuple[str, str]]:
    sample = part.sample
    yield "format", "; ".join(sample["format"].dropna().unique())
    for per_arcsec2, rows in sample.groupby("per_arcsec2"):
        zero_point = _spread(rows["zero_point_mag"], ".2f", " mag/arcsec²" if per_arcsec2 else " mag")
        yield "unit", f"zero point {zero_point}" if zero_point else "AB mag/arcsec²"
    for name, (label, style, unit) in _MEASUREMENTS.items():
        yield label, _spread(sample[name], style, unit)
    if part is findings.of(part.dataset)[-1] and part.dataset in findings.masses:
        shared = " in all entries" if len(findings.of(part.dataset)) > 1 else ""
        yield "log stellar mass", _spread(findings.masses[part.dataset], ".1f", shared)
    if part.dataset not in (OBSERVED, SKY) and (shares := overlap(findings, part.dataset)):
        covered = ", ".join(f"{share:.0%} in {label}" for label, share in shares.items())
        yield "overlap", f"its range covers observed galaxies: {covered}"
    if part.unusable:
        yield "unusable", f"{len(part.unusable)}, such as {part.unusable[0]}"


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
