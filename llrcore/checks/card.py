"""A reference's card: what to know before judging a simulation against it."""

import math
import textwrap
from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import BaseModel

from llrcore.columns import AXIS_RATIO, MASS, MEASURED, REDSHIFT, SEEING, TWINS
from llrcore.findings import Finding, blocking
from llrcore.reference import SavedReference
from llrcore.stats import untested
from llrcore.stats.baseline import Baselines
from llrcore.stats.controls import control_samples, run_controls
from llrcore.stats.datasets import Datasets
from llrcore.stats.detectable import POWER, Forecast
from llrcore.stats.sample import Sample
from llrcore.stats.subsets import ALL, BY_STAR_FORMATION
from llrcore.stats.tolerance import Tolerance
from llrcore.stats.verdict import FEWEST_FOR_CONSISTENT

SIMULATED = (100, 500, 5000)
"""The effective numbers of simulated galaxies for which the smallest defect is given."""

_RANGES = (*MEASURED, AXIS_RATIO, MASS, REDSHIFT, SEEING)
_WIDTH, _LABEL = 100, 28
_UNMATCHED = "training_matches_held_out"


class Range(BaseModel, frozen=True):
    """The 5th, 50th and 95th percentiles among the held-out ``galaxies`` that have a value."""

    low: float
    median: float
    high: float
    galaxies: int


class Selection(BaseModel, frozen=True):
    """The study's ``cuts``, once for each distinct set, and the ``ranges`` of the galaxies that they left."""

    cuts: list[dict[str, tuple[float | None, float | None]]]
    ranges: dict[str, Range]


class Control(BaseModel, frozen=True):
    """A row of ``tables/controls``. ``passed`` is None unless it is a gate."""

    control: str
    value: float | None
    error: float | None
    limit: float | None
    unit: str
    passed: bool | None
    description: str


class Tolerances(BaseModel, frozen=True):
    """Those of all galaxies, for a simulation of the observed shapes. Other shapes get larger ones.

    A sigma is the observed scatter. To be `consistent`, the LLR's distance must be surely less than
    ``llr_nats`` and ``margin_nats`` together.
    """

    llr_nats: float
    structure_sigma: float | None
    separation_sigma: float
    margin_nats: float


class Defect(BaseModel, frozen=True):
    """The least defect that shows in four of five simulations with so many effective ``galaxies``.

    It holds for galaxies of the observed shapes.
    ``structure_loss`` is a share of all that departs from each galaxy's Sérsic fit. It is None if no control
    measured it. ``delta_llr_nats`` is the matched Δ⟨LLR⟩ that differs without the other statistics.
    """

    galaxies: int
    structure_loss: float | None
    delta_llr_nats: float


class Card(BaseModel, frozen=True):
    """A reference's survey, selection, counts, controls, tolerances and smallest detectable defect.

    ``smallest_defect`` is empty if no simulation can get a verdict. ``fewest_for_consistent`` is the least
    effective number of simulated galaxies that can be `consistent`, and None if no number is enough.
    """

    format: Literal["reference"] = "reference"
    name: str
    reference_id: str
    format_version: int
    created: str
    release: str
    survey: str
    band: str
    pixel_scale_arcsec: float
    stamp_px: int
    recipe: str
    size: str
    pairs: int
    selection: Selection
    held_out: int
    counts: dict[str, int]
    controls: list[Control]
    tolerances: Tolerances | None
    smallest_defect: list[Defect]
    fewest_for_consistent: int | None
    findings: list[Finding]

    def __str__(self) -> str:
        sections = {
            "Reference": _identity,
            "Selection": _selection,
            "Counts": _counts,
            "Controls": _controls,
            "Tolerances": _tolerances,
            "Smallest defect": _defects,
            "Findings": _findings,
        }
        shown = {title: list(map(_line, rows(self))) for title, rows in sections.items()}
        return "\n\n".join("\n".join([title, *lines]) for title, lines in shown.items() if lines)

    __repr__ = __str__


def card_of(reference: SavedReference) -> Card:
    """Compute a reference's card from its held-out scores, with the code that gives verdicts."""
    method, provenance, stored = reference.method, reference.provenance(), reference.held_out()
    data = Datasets(stored.scores().merge(reference.catalog(), how="left", on="id"))
    twins = {name: one for name, one in data.samples.items() if name == TWINS}
    observed, copies = data.observed, control_samples(stored.control_scores()) | twins
    controls = run_controls(observed, copies, baselines := Baselines(copies))
    findings = [*controls.findings, *reference.findings(), *untested.of_baseline(observed, copies)]
    forecast = Forecast.of(observed, baselines)
    cuts = [entry.get("cuts", {}) for entry in provenance.get("study", {}).get("observed", ())]
    counts = {name: provenance["counts"][name] for name in ("train", "validation", "sky_fields")}
    subsets = {name: part.n for name, part in observed.by_star_formation().items() if name != ALL}
    defects = [
        Defect(galaxies=n, structure_loss=forecast.structure_loss(n), delta_llr_nats=forecast.llr_nats(n))
        for n in SIMULATED
        if forecast and not blocking(findings)
    ]
    spare = observed.n - FEWEST_FOR_CONSISTENT if defects else 0
    rows = controls.table.astype(object).where(controls.table.notna(), None).to_dict("records")
    return Card(
        name=provenance["name"],
        reference_id=reference.id,
        format_version=reference.folder.version,
        created=provenance.get("created", ""),
        release=provenance.get("packages", {}).get("galaxy-llr", ""),
        survey=method.survey.name,
        **method.survey.model_dump(include={"band", "pixel_scale_arcsec", "stamp_px"}),
        recipe=method.recipe.name,
        size=method.size,
        pairs=len(method.training_seeds),
        selection=Selection(
            cuts=[one for number, one in enumerate(cuts) if one not in cuts[:number]],
            ranges={name: _range(observed.having([name]), name) for name in _RANGES if observed.has(name)},
        ),
        held_out=observed.n,
        counts=counts | subsets | {"rejected": len(reference.rejects())},
        controls=[Control(**row) for row in rows],
        tolerances=_of_tolerance(forecast.evidence.tolerance, controls.margin) if forecast else None,
        smallest_defect=defects,
        fewest_for_consistent=math.ceil(FEWEST_FOR_CONSISTENT * observed.n / spare) if spare > 0 else None,
        findings=findings,
    )


def _range(sample: Sample, column: str) -> Range:
    low, median, high = np.percentile(sample.column(column), [5, 50, 95])
    return Range(low=low, median=median, high=high, galaxies=sample.n)


def _of_tolerance(tolerance: Tolerance, margin: float) -> Tolerances:
    along = None if tolerance.direction is None else tolerance.along
    return Tolerances(
        llr_nats=tolerance.nats, structure_sigma=along, separation_sigma=tolerance.joint, margin_nats=margin
    )


_Rows = Iterator[str | tuple[str, str]]
"""Sentences, and values after their labels."""


def _line(row: str | tuple[str, str]) -> str:
    """Lay out a row. A stranger's text may hold a terminal's control codes."""
    text, indent = (row, 2) if isinstance(row, str) else (f"{row[0]:<{_LABEL - 3}} {row[1]}", _LABEL)
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return textwrap.fill(printable, _WIDTH, initial_indent="  ", subsequent_indent=" " * indent)


def _identity(card: Card) -> _Rows:
    yield "name", card.name
    yield "reference_id", card.reference_id
    yield "made", f"{card.created[:10]} by galaxy-llr {card.release}, in format {card.format_version}"
    width = card.stamp_px * card.pixel_scale_arcsec
    yield (
        "survey",
        f"{card.survey}, {card.band} band, {card.pixel_scale_arcsec:g}″ pixels, {width:.0f}″ stamps",
    )
    pairs = "1 pair" if card.pairs == 1 else f"{card.pairs} pairs"
    yield "networks", f"{pairs} of size {card.size}, recipe {card.recipe}"


def _selection(card: Card) -> _Rows:
    def words(name: str, low: float | None, high: float | None) -> str:
        return ("" if low is None else f"{low:g} ≤ ") + name + ("" if high is None else f" ≤ {high:g}")

    for cuts in card.selection.cuts:
        yield "cuts in the study", ", ".join(words(name, *ends) for name, ends in cuts.items()) or "none"
    yield "Held-out galaxies, as the median and the 5th to 95th percentile:"
    for name, one in card.selection.ranges.items():
        some = f", known for {one.galaxies:,}" if one.galaxies < card.held_out else ""
        yield name, f"{one.median:.3g} ({one.low:.3g} to {one.high:.3g}){some}"


def _counts(card: Card) -> _Rows:
    counts = card.counts
    kinds = (f"{counts[name]:,} {name.replace('_', '-')}" for name in BY_STAR_FORMATION if name in counts)
    yield "held out", ", ".join([f"{card.held_out:,} galaxies", *kinds])
    yield "training", f"{counts['train']:,} galaxies, and {counts['validation']:,} for validation"
    yield "sky fields", f"{counts['sky_fields']:,}"
    yield "rejected images", f"{counts['rejected']:,}"


def _controls(card: Card) -> _Rows:
    for one in card.controls:
        outcome = {True: ", passed", False: ", FAILED", None: ""}[one.passed]
        limit = "" if one.passed is None else f" (limit {_number(one.limit)})"
        unit = "" if one.unit == "share" else f" {one.unit}"
        yield one.control, f"{_number(one.value)} ± {_number(one.error)}{unit}{outcome}{limit}"
    if any(one.control == _UNMATCHED for one in card.controls):
        yield (
            f"In {_UNMATCHED} the two samples are not matched, so it includes their chance differences "
            "in magnitude and size."
        )


def _tolerances(card: Card) -> _Rows:
    if one := card.tolerances:
        yield "Differences this small count as the method's own error. σ is the scatter of observed galaxies."
        yield "Δ⟨LLR⟩", f"{one.llr_nats:.1f} nats"
        if one.structure_sigma is not None:
            yield "amount of structure", f"{one.structure_sigma:.2f}σ"
        yield "separation", f"{one.separation_sigma:.2f}σ"
        yield "These are the least. They grow if a simulation has other Sérsic indices or axis ratios."
        allowed = one.llr_nats + one.margin_nats
        yield f"To be `consistent`, the LLR's distance must be below {allowed:.1f} nats."


def _defects(card: Card) -> _Rows:
    if not card.smallest_defect:
        cause = "a finding blocks it" if blocking(card.findings) else "it has too few held-out galaxies"
        yield f"No simulation can get a verdict against this reference, because {cause}."
        return
    yield f"Found in {POWER:.0%} of simulations of the observed shapes, by effective number of galaxies:"
    for one in card.smallest_defect:
        loss = f"{one.structure_loss:.0%} too little structure, or " if one.structure_loss else ""
        yield f"{one.galaxies:,} galaxies", f"{loss}±{one.delta_llr_nats:.0f} nats in Δ⟨LLR⟩ alone"
    if any(one.structure_loss for one in card.smallest_defect):
        yield (
            "Structure is all that departs from a galaxy's Sérsic fit. In toy galaxies, a loss in arms, "
            "bars and clumps alone had to be up to 1.6 times as large to show. Where they were all rounder "
            "or flatter than the observed ones, a loss had to be up to twice as large."
        )
    elif "faded" not in (one.control for one in card.controls):
        yield "It lacks the control `faded`, which turns these limits into a loss of structure."
    if fewest := card.fewest_for_consistent:
        yield f"A simulation needs at least {fewest:,} effective galaxies to be `consistent`."
    else:
        yield "It has too few held-out galaxies for any simulation to be `consistent`."


def _findings(card: Card) -> _Rows:
    return map(str, card.findings)


def _number(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.2f}"
