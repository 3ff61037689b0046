"""The error budget of one simulation's Δ⟨LLR⟩."""

import numpy as np

from llrcore.stats import noise
from llrcore.stats.assessment import Assessment
from llrcore.stats.matching import Matching
from llrcore.stats.regions import FEWEST_LOCATED, REGIONS
from llrcore.stats.sample import Sample

_FEWEST_REPEATS = 5


def error_budget(llr: Assessment) -> list[tuple[str, str, float, str]]:
    """Return a row for each source, NaN if unknown, and one for the total, which counts nothing twice."""
    matching = llr.matching

    def part(source: str, note: str, absent: str) -> tuple[str, float, str]:
        own = [one for one in llr.noises if one.source == source]
        error = noise.total_error(own) if own else np.nan
        return source, error, absent if np.isnan(error) else note

    def galaxies(source: str, sample: Sample, n_effective: float) -> tuple[str, float, str]:
        return part(source, f"{sample.n} galaxies, {n_effective:.0f} effective.", "Needs two galaxies.")

    located = " and ".join(one.owner for one in llr.noises if one.source == noise.COSMIC_VARIANCE)
    over_seeds = "The error of the mean over training seeds."
    seeds = part(noise.TRAINING_SEED, over_seeds, "Needs two training seeds.")
    cosmic = part(
        noise.COSMIC_VARIANCE,
        f"Scatter between {REGIONS} regions of {located}, beyond that of their galaxies.",
        f"Needs distinct positions for {FEWEST_LOCATED} galaxies.",
    )
    note = (
        "Of the matched Δ⟨LLR⟩." if matching.matched else "Of the raw Δ⟨LLR⟩, since matching is impossible."
    )
    if unknown := [source for source, error, _ in (seeds, cosmic) if np.isnan(error)]:
        note += f" Without {' and '.join(unknown).replace('_', ' ')}."
    parts = [
        galaxies(noise.OBSERVED_GALAXIES, matching.observed, matching.observed_n_effective),
        galaxies(noise.SIMULATED_GALAXIES, matching.other, matching.n_effective),
        seeds,
        ("sky_and_orientation", *_sky_and_orientation(matching)),
        cosmic,
        ("total", llr.error, note),
    ]
    return [(matching.other.name, *one) for one in parts]


def _sky_and_orientation(matching: Matching) -> tuple[float, str]:
    """Return the error from scoring each image once; a side without repeats borrows the other's."""
    variances = [_repeat_variance(sample) for sample in matching.sides]
    known = [variance for variance in variances if variance is not None]
    if not known:
        return np.nan, f"Needs {_FEWEST_REPEATS} images scored twice."
    total = sum(
        (known[0] if variance is None else variance) * np.sum(weights**2)
        for variance, weights in zip(variances, (matching.observed_weights, matching.weights), strict=True)
    )
    return float(np.sqrt(total)), "Part of the galaxies' errors already, so not added to the total."


def _repeat_variance(sample: Sample) -> float | None:
    changes = sample.column("llr_repeat") - sample.llr
    changes = changes[~np.isnan(changes)]
    return float(np.mean(changes**2) / 2) if changes.size >= _FEWEST_REPEATS else None
