"""From a scores table to every table of results."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields

import pandas as pd

from llrcore.columns import MEASURED, OBSERVED, TWINS
from llrcore.errors import InputError
from llrcore.seeds import generator
from llrcore.stats.assessment import assess
from llrcore.stats.budget import BudgetRow
from llrcore.stats.controls import run_controls
from llrcore.stats.delta import delta_of_samples
from llrcore.stats.galaxies import per_image_and_seed
from llrcore.stats.matching import match_samples, unmatched
from llrcore.stats.ranking import pairwise_table, ranking_table
from llrcore.stats.redraw import redraw_table
from llrcore.stats.sample import Sample
from llrcore.stats.second_opinion import second_opinion_table
from llrcore.stats.subsets import Subset, passes, subsets_for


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

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables by file name, without an extension."""
        return {field.name: getattr(self, field.name) for field in fields(self)}


def compare(
    scores: pd.DataFrame,
    *,
    control_scores: pd.DataFrame | None = None,
    subsets: Mapping[str, Subset] | None = None,
    seed: int = 0,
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

    Raises
    ------
    InputError
        If a table or a subset is invalid. Small samples are valid, and give NaN where nothing is defined.
    """
    images, seed_llrs = per_image_and_seed(scores)
    all_subsets = subsets_for(images, subsets or {})
    datasets = {name: Sample.of(rows) for name, rows in images.groupby("dataset")}
    observed = datasets[OBSERVED]
    twins = datasets.get(TWINS) or Sample.of(images.iloc[:0])
    simulations = [sample for name, sample in datasets.items() if name not in (OBSERVED, TWINS)]
    others = [twins, *simulations] if twins.n else simulations

    if control_scores is not None:
        _check_same_seeds(scores, control_scores)
    controls = run_controls(observed, twins, control_scores, seed=seed)
    assessments = [
        assess(observed, sample, seed_llrs[observed.rows.index], seed_llrs[sample.rows.index], seed=seed)
        for sample in simulations
    ]
    return Comparison(
        delta_llr=_delta_table(observed, others, all_subsets, seed),
        ranking=ranking_table(assessments, margin=controls.margin, failed_gates=controls.failed_gates),
        error_budget=pd.DataFrame(
            [row for one in assessments for row in one.budget], columns=BudgetRow._fields
        ),
        pairwise=pairwise_table(
            assessments, largest_shift=controls.largest_shift, gates_passed=not controls.failed_gates
        ),
        redraw=redraw_table(observed, others),
        controls=controls.table,
        second_opinion=second_opinion_table(observed, simulations, assessments, seed=seed),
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


def _delta_table(
    observed: Sample, others: list[Sample], subsets: Mapping[str, Subset], seed: int
) -> pd.DataFrame:
    """Return raw and matched Δ⟨LLR⟩ of every dataset in every subset, empty ones included."""

    def part(sample: Sample, subset: Subset) -> Sample:
        return Sample.of(
            sample.rows.loc[passes(sample.rows, subset), ["dataset", "galaxy_id", "llr", *MEASURED]]
        )

    rows = []
    for subset_name, subset in subsets.items():
        baseline = part(observed, subset)
        for whole in (observed, *others):
            sample = baseline if whole is observed else part(whole, subset)
            for matched in (False, True):
                weigh = match_samples if matched and whole is not observed else unmatched
                rng = generator(seed, "delta", whole.name, subset_name, int(matched))
                delta = delta_of_samples(baseline, sample, weigh(baseline, sample), rng=rng)
                rows.append(
                    {"dataset": whole.name, "subset": subset_name, "matched": matched, **asdict(delta)}
                )
    return pd.DataFrame(rows)
