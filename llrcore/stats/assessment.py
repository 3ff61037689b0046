"""Everything measured for one simulation, with every source of error, before any verdict."""

from dataclasses import dataclass

import numpy as np

from llrcore.arrays import Array
from llrcore.stats.budget import BudgetRow, error_budget
from llrcore.stats.distance import Distance, bin_edges, clipped_means, measure_distance, signed_areas
from llrcore.stats.matching import Matching, match_samples, unmatched
from llrcore.stats.noise import Term, sampling_terms, seed_terms, total_error
from llrcore.stats.sample import Sample

LARGEST_UNCOVERED = 0.3
"""A simulation that leaves more of the observed galaxies uncovered gets no verdict."""

FEWEST_EFFECTIVE = 20
"""Nor does one with fewer effective galaxies on either side: the errors are then too uncertain."""

_WHOLE_RANGE = np.array([-np.inf, np.inf])


@dataclass(frozen=True)
class Assessment:
    """One simulation against the observations, in nats.

    ``distance`` is None and the matched values are NaN where matching is impossible. ``obstacle`` says in
    a sentence why the samples cannot support a verdict, and is empty if they can.
    """

    dataset: str
    n: int
    n_effective: float
    observed_uncovered: float
    simulation_uncovered: float
    delta_llr_raw: float
    delta_llr_raw_err: float
    delta_llr_matched: float
    delta_llr_matched_err: float
    distance: Distance | None
    obstacle: str
    budget: list[BudgetRow]


def assess(
    observed: Sample, other: Sample, observed_seed_llrs: Array, seed_llrs: Array, *, seed: int
) -> Assessment:
    """Measure one simulation. The LLRs of each training seed have shape ``(images, seeds)``."""

    def measure(matching: Matching, edges: Array) -> tuple[Array, list[Term]]:
        result = signed_areas(observed, other, matching, observed.llr, other.llr, edges)
        # A seed's offset common to both sides moves area between bins but changes no distance.
        offsets = matching.observed_weights @ observed_seed_llrs - matching.observed_weights @ observed.llr
        by_seed = [
            clipped_means(seed_llrs[:, index] - offset, matching.weights, edges)
            - clipped_means(observed_seed_llrs[:, index] - offset, matching.observed_weights, edges)
            for index, offset in enumerate(offsets)
        ]
        terms = sampling_terms(observed, other, matching, result) + seed_terms(np.stack(by_seed, axis=1))
        return result.value, terms

    raw_matching = unmatched(observed, other)
    raw, raw_terms = measure(raw_matching, _WHOLE_RANGE)
    matching = match_samples(observed, other)
    if matching.possible:
        areas, terms = measure(matching, bin_edges(observed.llr))
        matched, matched_err = float(areas.sum()), total_error(terms)
        distance = measure_distance(areas, terms, seed)
        budget = error_budget(observed, other, matching, terms, matched=True)
    else:
        matched, matched_err, distance = np.nan, np.nan, None
        budget = error_budget(observed, other, raw_matching, raw_terms, matched=False)
    return Assessment(
        dataset=other.name,
        n=other.n,
        n_effective=matching.n_effective,
        observed_uncovered=matching.observed_uncovered,
        simulation_uncovered=matching.simulation_uncovered,
        delta_llr_raw=float(raw.sum()),
        delta_llr_raw_err=total_error(raw_terms),
        delta_llr_matched=matched,
        delta_llr_matched_err=matched_err,
        distance=distance,
        obstacle=obstacle(observed, other, matching),
        budget=budget,
    )


def obstacle(observed: Sample, other: Sample, matching: Matching) -> str:
    """Return why these samples cannot support a verdict, or an empty string."""
    if min(observed.n, other.n) < FEWEST_EFFECTIVE:
        return (
            f"Too few galaxies: {other.n} simulated and {observed.n} observed, where a verdict needs "
            f"{FEWEST_EFFECTIVE} of each."
        )
    if matching.observed_uncovered > LARGEST_UNCOVERED:
        unmeasured = [int(np.isnan(side.properties).any(axis=0).sum()) for side in (other, observed)]
        return (
            f"It has no counterpart in magnitude, size and index for {matching.observed_uncovered:.0%} of "
            f"the observed galaxies; a verdict allows {LARGEST_UNCOVERED:.0%}."
        ) + (
            f" {unmeasured[0]} simulated and {unmeasured[1]} observed images lack one of those measurements."
            if any(unmeasured)
            else ""
        )
    if not matching.possible:
        return "No weights give its galaxies the observed magnitudes, sizes and indices."
    if (fewest := min(matching.n_effective, matching.observed_n_effective)) < FEWEST_EFFECTIVE:
        return f"Matching leaves {int(fewest)} effective galaxies, where a verdict needs {FEWEST_EFFECTIVE}."
    return ""
