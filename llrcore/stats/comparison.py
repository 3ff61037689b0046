"""From a scores table to every table of results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from llrcore.columns import OBSERVED, TWINS
from llrcore.errors import InputError
from llrcore.findings import Finding, findings_table
from llrcore.seeds import generator
from llrcore.stats import registry
from llrcore.stats.assessment import assess
from llrcore.stats.budget import error_budget
from llrcore.stats.controls import run_controls
from llrcore.stats.datasets import Datasets
from llrcore.stats.delta import delta_row, redraw_table
from llrcore.stats.matching import Matching, match_samples, unmatched
from llrcore.stats.ranking import Standing, obstacles, pairwise_table, ranking_table
from llrcore.stats.registry import LLR
from llrcore.stats.sample import Sample
from llrcore.stats.second_opinion import morphology_standing, second_opinion_table
from llrcore.stats.subsets import ALL, BY_STAR_FORMATION, Subset, subsets_for
from llrcore.stats.tables import DELTA_LLR, ERROR_BUDGET, EVIDENCE


@dataclass(frozen=True)
class Comparison:
    """The tables of one comparison; docs/statistics.md describes their columns."""

    delta_llr: pd.DataFrame
    ranking: pd.DataFrame
    error_budget: pd.DataFrame
    pairwise: pd.DataFrame
    redraw: pd.DataFrame
    controls: pd.DataFrame
    second_opinion: pd.DataFrame
    evidence: pd.DataFrame
    findings: pd.DataFrame

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables by file name, without an extension."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def compare(
    scores: pd.DataFrame,
    *,
    control_scores: pd.DataFrame | None = None,
    subsets: Mapping[str, Subset] | None = None,
    seed: int = 0,
    findings: Iterable[Finding] = (),
) -> Comparison:
    """Compare every dataset of a scores table with ``observed``.

    Parameters
    ----------
    scores
        As for :func:`llrcore.stats.galaxies.per_image`. Any dataset but ``observed`` and ``twins`` is a
        simulation. Row order changes nothing, and no simulation changes another's measurements.
    control_scores
        ``dataset`` (the control), ``id``, ``seed`` and ``llr``, from the same networks.
    subsets
        Subsets for ``delta_llr``, beside ``all`` and the paper's.
    seed
        Seeds the bootstrap draws and the split into halves. No Δ⟨LLR⟩ or distance depends on it.
    findings
        What is known of the inputs. A blocking one denies a verdict to each simulation that it concerns.

    Raises
    ------
    InputError
        If a table or a subset is invalid. Small samples are valid, and give NaN where nothing is defined.
    """
    data, given = Datasets(scores), list(findings)
    others = [data.samples[name] for name in (TWINS, *data.simulations) if name in data.samples]
    all_subsets = subsets_for(data.observed.rows, subsets or {})
    if control_scores is not None:
        _check_same_seeds(scores, control_scores)
    controls = run_controls(data.observed, data.samples.get(TWINS), control_scores, seed=seed)
    known = given + controls.findings

    deltas, evidence, budget, by_llr, by_morphology = [], [], [], [], []
    # Every table takes what it needs of a matching at once, since matchings are slow to fit and large.
    for subset, raw, matching in _matchings(data.observed, others, all_subsets):
        name = matching.other.name
        for matched, weights in ((False, raw), (True, matching)):
            row = delta_row(weights, generator(seed, "delta", name, subset, int(matched)))
            deltas.append({"dataset": name, "subset": subset, "matched": matched, **row})
        if name in data.simulations and subset in BY_STAR_FORMATION:
            evidence += list(_evidence(data, matching, subset))
        if name in data.simulations and subset == ALL:
            standing, sources = _llr_standing(raw, matching, known, seed)
            by_llr.append(standing)
            budget += sources
            if opinion := morphology_standing(matching, given, seed):
                by_morphology.append(opinion)
    return Comparison(
        delta_llr=DELTA_LLR.of(deltas),
        ranking=ranking_table(by_llr, margin=controls.margin),
        error_budget=ERROR_BUDGET.of(pd.DataFrame(budget, columns=list(ERROR_BUDGET.columns))),
        pairwise=pairwise_table(by_llr, largest_shift=controls.largest_shift),
        redraw=redraw_table(data.observed, others),
        controls=controls.table,
        second_opinion=second_opinion_table(by_morphology, by_llr),
        evidence=EVIDENCE.of(sorted(evidence, key=lambda row: row["dataset"])),
        findings=findings_table(known + [finding for one in by_llr for finding in one.blocked]),
    )


def _matchings(
    observed: Sample, others: Sequence[Sample], subsets: Mapping[str, Subset]
) -> Iterator[tuple[str, Matching, Matching]]:
    """Yield each subset's name with the raw and matched weights of each dataset, empty ones included."""
    for name, subset in subsets.items():
        baseline = observed.select(subset)
        for sample in (baseline, *(other.select(subset) for other in others)):
            raw = unmatched(baseline, sample)
            yield name, raw, raw if sample.name == OBSERVED else match_samples(baseline, sample)


def _evidence(data: Datasets, matching: Matching, subset: str) -> Iterator[dict[str, Any]]:
    """Yield a row for each column of a listed statistic that both datasets have."""
    simulation = data.samples[matching.other.name]
    for statistic in registry.STATISTICS:
        for one in assess(statistic.only(data.observed.has).only(simulation.has), matching):
            place = {"dataset": simulation.name, "statistic": one.column, "subset": subset}
            yield place | {"value": one.value, "error": one.error}


def _llr_standing(
    raw: Matching, matching: Matching, findings: Sequence[Finding], seed: int
) -> tuple[Standing, list[tuple[str, str, float, str]]]:
    """Return a whole simulation's standing and its error budget."""
    (plain,), (matched,) = assess(LLR, raw), assess(LLR, matching, binned=True)
    numbers = matching.coverage | {"delta_llr_raw": plain.value, "delta_llr_raw_err": plain.error}
    numbers |= {"delta_llr_matched": matched.value, "delta_llr_matched_err": matched.error}
    standing = Standing(raw.other.name, matched.distance(seed), [*findings, *obstacles(matching)], numbers)
    return standing, error_budget(matched if matching.possible else plain)


def _check_same_seeds(scores: pd.DataFrame, control_scores: pd.DataFrame) -> None:
    """Refuse controls from other networks, whose offsets would pass for shifts."""
    ours, theirs = (
        set(table["seed"].dropna().unique().tolist()) if "seed" in table else set()
        for table in (scores, control_scores)
    )
    if ours and theirs and ours != theirs:
        raise InputError(
            f"The controls have seeds {sorted(theirs)}; they need those of the scores, {sorted(ours)}."
        )
