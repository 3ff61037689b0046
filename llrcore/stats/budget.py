"""The error budget of one simulation's Δ⟨LLR⟩."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from llrcore.stats.matching import Matching
from llrcore.stats.noise import (
    COSMIC_VARIANCE,
    OBSERVED_GALAXIES,
    SIMULATED_GALAXIES,
    TRAINING_SEED,
    Term,
    total_error,
)
from llrcore.stats.regions import FEWEST_LOCATED, REGIONS
from llrcore.stats.sample import Sample

_FEWEST_REPEATS = 5


class BudgetRow(NamedTuple):
    """One source's 1σ error in nats, NaN where it cannot be estimated."""

    dataset: str
    source: str
    error: float
    note: str


def error_budget(
    observed: Sample, other: Sample, matching: Matching, terms: Sequence[Term], *, matched: bool
) -> list[BudgetRow]:
    """Return one row for each source and one for the total, which leaves out what is counted already."""

    def row(source: str, note: str, absent: str) -> BudgetRow:
        own = [term for term in terms if term.source == source]
        error = total_error(own) if own else np.nan
        return BudgetRow(other.name, source, error, absent if np.isnan(error) else note)

    def galaxies(source: str, sample: Sample, n_effective: float) -> BudgetRow:
        return row(source, f"{sample.n} galaxies, {n_effective:.0f} effective.", "Needs two galaxies.")

    located = " and ".join(term.owner for term in terms if term.source == COSMIC_VARIANCE)
    rows = [
        galaxies(OBSERVED_GALAXIES, observed, matching.observed_n_effective),
        galaxies(SIMULATED_GALAXIES, other, matching.n_effective),
        row(TRAINING_SEED, "The error of the mean over training seeds.", "Needs two training seeds."),
        _sky_and_orientation(observed, other, matching),
        row(
            COSMIC_VARIANCE,
            f"Scatter between {REGIONS} regions of {located}, beyond that of their galaxies.",
            f"Needs distinct positions for {FEWEST_LOCATED} galaxies.",
        ),
    ]
    note = "Of the matched Δ⟨LLR⟩." if matched else "Of the raw Δ⟨LLR⟩, since matching is impossible."
    unknown = [
        row.source for row in rows if row.source in (TRAINING_SEED, COSMIC_VARIANCE) and np.isnan(row.error)
    ]
    if unknown:
        note += f" Without {' and '.join(unknown).replace('_', ' ')}."
    return [*rows, BudgetRow(other.name, "total", total_error(terms), note)]


def _sky_and_orientation(observed: Sample, other: Sample, matching: Matching) -> BudgetRow:
    """Return the error from scoring each image once; a side without repeats borrows the other's."""
    variances = [_repeat_variance(sample) for sample in (observed, other)]
    known = [variance for variance in variances if variance is not None]
    if not known:
        return BudgetRow(
            other.name, "sky_and_orientation", np.nan, f"Needs {_FEWEST_REPEATS} images scored twice."
        )
    total = sum(
        (known[0] if variance is None else variance) * np.sum(weights**2)
        for variance, weights in zip(variances, (matching.observed_weights, matching.weights), strict=True)
    )
    note = "Part of the galaxies' errors already, so not added to the total."
    return BudgetRow(other.name, "sky_and_orientation", float(np.sqrt(total)), note)


def _repeat_variance(sample: Sample) -> float | None:
    changes = sample.column("llr_repeat") - sample.llr
    changes = changes[~np.isnan(changes)]
    return float(np.mean(changes**2) / 2) if changes.size >= _FEWEST_REPEATS else None
