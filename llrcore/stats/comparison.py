"""From a scores table to every table of results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import pandas as pd

from llrcore.columns import OBSERVED, REFERENCE, TWINS
from llrcore.errors import InputError
from llrcore.findings import FINDINGS, Finding, findings_table
from llrcore.io.frames import stack
from llrcore.seeds import generator
from llrcore.stats import untested
from llrcore.stats.baseline import Baselines
from llrcore.stats.controls import control_samples, run_controls
from llrcore.stats.datasets import Datasets
from llrcore.stats.delta import delta_row, redraw_table
from llrcore.stats.judge import Judge
from llrcore.stats.matching import Matching, match_samples, unmatched
from llrcore.stats.members import description_of, membership_findings, simulations_table
from llrcore.stats.parameter_trends import trends_table
from llrcore.stats.ranking import pairwise_table, ranked, ranking_table
from llrcore.stats.sample import Sample
from llrcore.stats.second_opinion import morphology_standing, second_opinion_table
from llrcore.stats.subsets import ALL, BY_STAR_FORMATION, Subset, subsets_for
from llrcore.stats.suites import Suites
from llrcore.stats.tables import (
    DELTA_LLR,
    ERROR_BUDGET,
    EVIDENCE,
    PAIRWISE_SUBSETS,
    RENDERING,
    SIMULATIONS,
    TRENDS,
)


@dataclass(frozen=True)
class Comparison:
    """The tables of one comparison; docs/reference/outputs.md describes their columns."""

    delta_llr: pd.DataFrame
    """Δ⟨LLR⟩ of each dataset in each subset, raw and matched."""
    ranking: pd.DataFrame
    """Each simulation's rank, separation, verdict and diagnosis, best first."""
    error_budget: pd.DataFrame
    """The sources of the error in each simulation's Δ⟨LLR⟩."""
    pairwise: pd.DataFrame
    """Whether each pair of simulations can be told apart."""
    redraw: pd.DataFrame
    """Raw Δ⟨LLR⟩ with the errors of Zanisi et al. 2021."""
    controls: pd.DataFrame
    """The tests of the method itself, and whether each passed."""
    second_opinion: pd.DataFrame
    """The ranking by statmorph's statistics, if the study asked for it."""
    evidence: pd.DataFrame = field(default_factory=EVIDENCE.of)
    """Every test behind a verdict."""
    findings: pd.DataFrame = field(default_factory=FINDINGS.of)
    """Blocking findings, warnings and notes, the gravest first."""
    simulations: pd.DataFrame = field(default_factory=SIMULATIONS.of)
    """Each simulation's label, suite and parameters."""
    pairwise_subsets: pd.DataFrame = field(default_factory=PAIRWISE_SUBSETS.of)
    """The differences between members of a suite, in each subset."""
    trends: pd.DataFrame = field(default_factory=TRENDS.of)
    """Realism against each parameter of a suite, with its best value."""
    rendering: pd.DataFrame = field(default_factory=RENDERING.of)
    """How the result of a simulation of particles depends on particle noise and smoothing."""

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables by file name, without an extension."""
        return {one.name: getattr(self, one.name) for one in fields(self)}


def compare(
    scores: pd.DataFrame,
    *,
    control_scores: pd.DataFrame | None = None,
    subsets: Mapping[str, Subset] | None = None,
    seed: int = 0,
    findings: Iterable[Finding] = (),
    order: Sequence[str] = (),
) -> Comparison:
    """Compare every dataset of a scores table with ``observed``.

    Parameters
    ----------
    scores
        As for :func:`llrcore.stats.galaxies.per_image`. Any dataset but ``observed`` and ``twins`` is a
        simulation. Row order changes nothing, and no simulation changes another's measurements.
    control_scores
        ``dataset`` (the control), ``id``, ``seed``, ``llr`` and any other statistics, from the same networks.
    subsets
        Subsets for ``delta_llr``, beside ``all`` and the paper's.
    seed
        Seeds the bootstrap draws. No Δ⟨LLR⟩, distance or separation depends on it.
    findings
        What is known of the inputs. A blocking one denies a verdict to each simulation that it concerns.
    order
        The order of the table ``simulations``. Those that it does not name follow by name.

    Raises
    ------
    InputError
        If a table or a subset is invalid, or the scores come from several references.
        Small samples are valid, and give NaN where nothing is defined.
    """
    _check_one_reference(scores, control_scores)
    data, given = Datasets(scores), list(findings)
    given += untested.blocked_when_scored(data, given)
    others = _others(data)
    all_subsets = subsets_for(data.observed.rows, subsets or {})
    if control_scores is not None:
        _check_same_seeds(scores, control_scores)
    copies = control_samples(control_scores) | {one.name: one for one in others if one.name == TWINS}
    baselines = Baselines(copies)
    controls = run_controls(data.observed, copies, baselines)
    known = [*given, *controls.findings, *untested.of_baseline(data.observed, copies)]
    judge = Judge(baselines, controls, known, seed)
    names = dict.fromkeys(name for name in (*order, *data.simulations) if name in data.simulations)
    described = {name: description_of(data.samples[name]) for name in names}
    simulations, suites = simulations_table(described), Suites(data, described, baselines)
    of_suites = membership_findings(described, {name: data.samples[name].galaxy_ids for name in names})

    # Matchings are slow to fit and large, so each is fitted once and kept no longer than it is needed.
    deltas = _Deltas(data, all_subsets, suites, seed)
    for name in (name for name in all_subsets if name not in BY_STAR_FORMATION):
        deltas.add_subset(name)
    judged = {
        name: data.observed.select(cuts) for name, cuts in all_subsets.items() if name in BY_STAR_FORMATION
    }
    judgements, by_morphology = [], []
    for sample in (data.observed, *others):
        matchings = {name: deltas.matched(observed, sample, name) for name, observed in judged.items()}
        if sample.name in data.simulations:
            judgements.append(judge(matchings))
            suites.add_judgement(judgements[-1], matchings)
            if opinion := morphology_standing(matchings[ALL], given, seed):
                by_morphology.append(opinion)
        del matchings
    suites.match_partners(all_subsets)
    standings = [one.standing for one in judgements]
    budget = [row for one in judgements for row in one.budget]
    found = [
        *known,
        *(finding for one in judgements for finding in one.findings),
        *of_suites,
        *suites.findings,
    ]
    return Comparison(
        delta_llr=deltas.table(),
        ranking=ranking_table(standings),
        error_budget=ERROR_BUDGET.of(pd.DataFrame(budget, columns=list(ERROR_BUDGET.columns))),
        pairwise=pairwise_table(standings, suites.cells),
        redraw=redraw_table(data.observed, others),
        controls=controls.table,
        second_opinion=second_opinion_table(by_morphology, standings),
        evidence=stack([EVIDENCE.of(), *(one.evidence for one in judgements)]),
        findings=findings_table(found),
        simulations=simulations,
        pairwise_subsets=suites.subsets_table([one.dataset for one in ranked(standings)], list(all_subsets)),
        trends=trends_table(suites.members, ranked(standings)),
        rendering=RENDERING.of(row for one in judgements for row in one.rendering),
    )


def in_subsets(
    comparison: Comparison, scores: pd.DataFrame, subsets: Mapping[str, Subset], *, seed: int
) -> Comparison:
    """Return what `compare` gives with other ``subsets`` of the user's, and match only those.

    They are rows of ``delta_llr`` and ``pairwise_subsets``. No verdict depends on them.
    """
    data = Datasets(scores)
    built_in = subsets_for(data.observed.rows, {})
    own = {
        name: cuts for name, cuts in subsets_for(data.observed.rows, subsets).items() if name not in built_in
    }
    described = {name: description_of(data.samples[name]) for name in comparison.simulations["dataset"]}
    suites = Suites(data, described, Baselines({}))
    deltas = _Deltas(data, own, suites, seed)
    for name in own:
        deltas.add_subset(name)
    suites.match_partners(own)
    ranks = {name: place for place, name in enumerate(comparison.ranking["dataset"])}
    kept_deltas, kept_pairs = (
        table[table["subset"].isin(list(built_in))]
        for table in (comparison.delta_llr, comparison.pairwise_subsets)
    )
    pairs = stack([kept_pairs, *([suites.subsets_table(list(ranks), list(own))] if own else [])])
    return replace(
        comparison,
        delta_llr=stack([kept_deltas, deltas.table()]),
        pairwise_subsets=pairs.sort_values(["a", "b"], key=lambda names: names.map(ranks), ignore_index=True),
    )


class _Deltas:
    """Matches datasets in subsets, and collects the rows of ``delta_llr``."""

    def __init__(self, data: Datasets, subsets: Mapping[str, Subset], suites: Suites, seed: int) -> None:
        self._data, self._subsets, self._suites, self._seed = data, subsets, suites, seed
        self._rows: dict[str, list[dict[str, Any]]] = {name: [] for name in subsets}

    def add_subset(self, name: str) -> None:
        observed = self._data.observed.select(self._subsets[name])
        for sample in (self._data.observed, *_others(self._data)):
            self.matched(observed, sample, name)

    def matched(self, observed: Sample, sample: Sample, subset: str) -> Matching:
        """Fit the weights of one dataset's subset, and record its rows."""
        raw = unmatched(observed, sample.select(self._subsets[subset]))
        matching = raw if sample.name == OBSERVED else match_samples(*raw.sides)
        for flag, weights in ((False, raw), (True, matching)):
            row = delta_row(weights, generator(self._seed, "delta", sample.name, subset, int(flag)))
            self._rows[subset].append({"dataset": sample.name, "subset": subset, "matched": flag, **row})
        self._suites.add_matching(sample.name, subset, matching)
        return matching

    def table(self) -> pd.DataFrame:
        return DELTA_LLR.of(row for rows in self._rows.values() for row in rows)


def _others(data: Datasets) -> list[Sample]:
    return [data.samples[name] for name in (TWINS, *data.simulations) if name in data.samples]


def _check_one_reference(*tables: pd.DataFrame | None) -> None:
    """Refuse scores of several references. The offset between their networks would pass for a verdict."""
    marked = [table[[REFERENCE]] for table in tables if table is not None and REFERENCE in table]
    if len(found := sorted({str(name) for table in marked for name in table.stack().dropna().unique()})) > 1:
        raise InputError(
            f"The scores come from {len(found)} references ({', '.join(found[:3])}), and cannot be compared. "
            "Score every simulation against one of them."
        )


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
