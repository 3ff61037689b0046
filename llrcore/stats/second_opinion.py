"""A ranking by classical morphology, as a check on the LLR's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import MORPHOLOGY
from llrcore.stats.assessment import Assessment, obstacle
from llrcore.stats.distance import Distance, bin_edges, measure_distance, signed_areas
from llrcore.stats.matching import match_samples
from llrcore.stats.noise import sampling_terms
from llrcore.stats.ranking import decisive, probability_smaller, ranked
from llrcore.stats.sample import Sample

_SHIFTS = tuple(f"{name}_shift" for name in MORPHOLOGY)
_COLUMNS = ("dataset", "rank", "distance", "distance_err", "llr_rank", "n", "unmeasured", *_SHIFTS, "note")


@dataclass(frozen=True)
class _Opinion:
    row: dict[str, float | str]
    distance: float
    draws: Array
    obstacle: str


def second_opinion_table(
    observed: Sample, simulations: Sequence[Sample], assessments: Sequence[Assessment], *, seed: int
) -> pd.DataFrame:
    """Rank the simulations by their mean matched distance in statmorph's statistics.

    Distances and shifts are in observed standard deviations. Images that lack a statistic are left out
    before matching, and ``unmeasured`` is their share of the simulation. The table is empty where the
    observed galaxies have no such measurements.
    """
    names = [name for name in MORPHOLOGY if name in observed.rows and observed.rows[name].nunique() > 1]
    if not names or not simulations:
        return pd.DataFrame(columns=_COLUMNS)
    baseline = Sample.of(observed.rows.dropna(subset=names))
    opinions = {sample.name: _opinion(baseline, sample, names, seed) for sample in simulations}
    by_llr = {one.dataset: one for one in ranked(assessments)}

    rows = []
    order = sorted(opinions, key=lambda name: (bool(opinions[name].obstacle), opinions[name].distance, name))
    for rank, name in enumerate(order, start=1):
        note = opinions[name].obstacle or " ".join(_disagreements(name, opinions, by_llr))
        rows.append(
            opinions[name].row | {"rank": rank, "llr_rank": list(by_llr).index(name) + 1, "note": note}
        )
    return pd.DataFrame(rows, columns=_COLUMNS)


def _opinion(observed: Sample, simulation: Sample, names: Sequence[str], seed: int) -> _Opinion:
    other = Sample.of(simulation.rows.dropna(subset=names))
    row: dict[str, float | str] = {
        "dataset": simulation.name,
        "n": other.n,
        "unmeasured": 1 - len(other.rows) / len(simulation.rows),
    }
    matching = match_samples(observed, other)
    if not matching.possible:
        return _Opinion(row, np.inf, np.empty(0), obstacle(observed, other, matching))

    def measure(name: str) -> tuple[Distance, float]:
        scale = observed.scatter(observed.column(name)) or 1.0
        observed_values, values = observed.column(name) / scale, other.column(name) / scale
        areas = signed_areas(observed, other, matching, observed_values, values, bin_edges(observed_values))
        terms = sampling_terms(observed, other, matching, areas)
        return measure_distance(areas.value, terms, seed), float(areas.value.sum())

    distances, shifts = zip(*map(measure, names), strict=True)
    row |= {f"{name}_shift": shift for name, shift in zip(names, shifts, strict=True)}

    # The statistics are correlated; their draws share each galaxy's multiplier, and so are too.
    all_draws = np.array([distance.draws for distance in distances])
    spreads = all_draws.std(axis=1)
    draws = all_draws.mean(axis=0)
    coherence = draws.std() / spreads.mean() if spreads.any() else 1.0
    value = float(np.mean([distance.value for distance in distances]))
    row |= {"distance": value, "distance_err": coherence * float(np.mean([one.error for one in distances]))}
    return _Opinion(row, value, draws, obstacle(observed, other, matching))


def _disagreements(name: str, opinions: dict[str, _Opinion], by_llr: dict[str, Assessment]) -> list[str]:
    """Return a sentence for each rival that both rankings separate from this one, in opposite orders."""
    sentences = []
    for rival in by_llr:
        own, theirs = by_llr[name], by_llr[rival]
        if (
            own.obstacle
            or theirs.obstacle
            or opinions[rival].obstacle
            or not (own.distance and theirs.distance)
        ):
            continue
        llr_ahead = probability_smaller(own.distance.draws, theirs.distance.draws)
        ahead = probability_smaller(opinions[name].draws, opinions[rival].draws)
        if decisive(ahead) and decisive(1 - llr_ahead):
            sentences.append(f"These statistics rank it above {rival}, but the LLR ranks it below.")
        elif decisive(1 - ahead) and decisive(llr_ahead):
            sentences.append(f"These statistics rank it below {rival}, but the LLR ranks it above.")
    return sentences
