"""Checks that the scores mean what they should, and the margin within which a simulation is consistent."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from llrcore.columns import OBSERVED, TWINS
from llrcore.errors import InputError
from llrcore.findings import Finding
from llrcore.stats.agreement import SIGMAS, Gate, closure_gate, survey_gates
from llrcore.stats.baseline import Baselines, Content
from llrcore.stats.galaxies import average_seeds
from llrcore.stats.influence import mean_and_error, mean_influence
from llrcore.stats.matching import FEWEST_EFFECTIVE
from llrcore.stats.sample import Sample
from llrcore.stats.subsets import ALL
from llrcore.stats.tables import CONTROLS
from llrcore.stats.tolerance import SYSTEMATICS

TRAINING = "training"
EMPTY_SKY = "empty_sky"
_PARTICLES = "particle_sampled"

DEGRADED = {
    "faded": "Shift in mean LLR when held-out galaxies lose a quarter of their structure.",
    "blurred": "Shift in mean LLR when held-out galaxies are blurred.",
    "missing_cores": "Shift in mean LLR when only their centres are blurred.",
    _PARTICLES: "Shift in mean LLR when their twins are sampled with particles.",
}
"""Deliberate damage, which shows how the statistics respond."""

_SHARE_OF_GAP = 0.25


@dataclass(frozen=True)
class Controls:
    """The table of controls and what verdicts take from it.

    Attributes
    ----------
    gap, margin
        Observed minus twins in nats, or NaN; and a quarter of that, or else of the observed scatter.
    findings
        A blocking one if any gate failed. A gate with too few galaxies to have an error fails.
    """

    table: pd.DataFrame
    gap: float
    margin: float
    findings: list[Finding]


def run_controls(observed: Sample, sets: Mapping[str, Sample], baselines: Baselines) -> Controls:
    """Return every control whose inputs exist, gates first. ``sets`` are the twins and `control_samples`.

    Raises `InputError` if none of a shifted set's IDs is observed.
    """
    rows, twins = [], sets.get(TWINS)
    gap, margin = np.nan, _SHARE_OF_GAP * observed.scatter("llr")
    if twins:
        gap, error = _gap(observed, twins)
        margin = _SHARE_OF_GAP * max(gap, 0.0)
        description = "Mean LLR of held-out galaxies minus that of their twins; must exceed 3σ."
        limit = SIGMAS * error
        rows.append(Gate("twins_below_observed", gap, error, description, limit, gap > limit, gate=True))
    if EMPTY_SKY in sets:
        value, error = mean_and_error(sets[EMPTY_SKY], sets[EMPTY_SKY].llr)
        description = (
            "Mean LLR of empty sky; must be within a quarter of the observed-minus-twins gap of zero."
        )
        rows.append(Gate.near_zero(EMPTY_SKY, value, error, margin, description))
    if TRAINING in sets:
        value, error = _independent_difference(sets[TRAINING], observed)
        description = (
            "Mean LLR of training minus held-out galaxies; must be within 3σ or a quarter of the gap."
        )
        limit = float(np.fmax(SIGMAS * error, margin))
        rows.append(Gate.near_zero("training_matches_held_out", value, error, limit, description))
    content = Content.shared(observed, observed)
    if observed.having([*content.columns, *content.properties]).n >= FEWEST_EFFECTIVE:
        baseline = baselines.of(ALL, observed, content)
        rows += [*survey_gates(baseline, margin), *closure_gate(baseline)]
    rows += _twin_shares(observed, twins) if twins else []
    paired = twins if twins and _mostly_paired(observed, twins) else None
    for name, description in (DEGRADED | SYSTEMATICS).items():
        if name in sets and (before := paired if name == _PARTICLES else observed):
            rows.append(Gate(name, *_shift(before, sets[name]), description))

    failed = ", ".join(row.control for row in rows if row.gate and not row.passed)
    message = f"A control failed ({failed}), so the scores cannot be trusted."
    findings = [Finding(OBSERVED, "control_failed", "blocking", message)] if failed else []
    return Controls(CONTROLS.of(rows), gap, margin, findings)


def control_samples(control_scores: pd.DataFrame | None) -> dict[str, Sample]:
    """Return each control's images, averaged over training seeds. Raises `InputError` for a bad table."""
    if control_scores is None or control_scores.empty:
        return {}
    images, _ = average_seeds(control_scores, what="table of control scores")
    sets = {name: Sample.of(rows) for name, rows in images.groupby("dataset")}
    known = [TRAINING, EMPTY_SKY, "closure", *DEGRADED, *SYSTEMATICS]
    if unknown := [name for name in sets if name not in known]:
        raise InputError(f"Unknown control '{unknown[0]}'; the controls are {', '.join(known)}.")
    return sets


def _independent_difference(first: Sample, second: Sample) -> tuple[float, float]:
    (mean, error), (other_mean, other_error) = (mean_and_error(side, side.llr) for side in (first, second))
    return mean - other_mean, float(np.hypot(error, other_error))


def _shift(observed: Sample, copies: Sample) -> tuple[float, float]:
    parents, rows = observed.paired_with(copies)
    if not parents.n:
        raise InputError(f"The control '{copies.name}' must have the IDs of held-out galaxies, and has none.")
    return mean_and_error(parents, rows["llr"].to_numpy() - parents.llr)


def _mostly_paired(observed: Sample, twins: Sample) -> bool:
    return bool(2 * twins.rows["id"].isin(observed.rows["id"]).sum() >= len(twins.rows))


def _gap(observed: Sample, twins: Sample) -> tuple[float, float]:
    """Return observed minus twins: over pairs, unless a table's twins mostly have IDs of their own."""
    if not _mostly_paired(observed, twins):
        return _independent_difference(observed, twins)
    parents, rows = observed.paired_with(twins)
    return mean_and_error(parents, parents.llr - rows["llr"].to_numpy())


def _twin_shares(observed: Sample, twins: Sample) -> Iterator[Gate]:
    parents, rows = observed.paired_with(twins)
    if not parents.n:
        return
    gaps = parents.llr - rows["llr"].to_numpy()
    description = "Share of held-out galaxies that score above their own twins."
    yield Gate(
        "twins_outscored", *mean_and_error(parents, (gaps > 0).astype(float)), description, unit="share"
    )

    outside = parents.column("llr_outside") - rows["llr_outside"].to_numpy()
    if not (known := ~np.isnan(outside)).any():
        return
    parents, gaps, outside = parents.where(known), gaps[known], outside[known]
    share = error = np.nan
    if gap := float(parents.weights @ gaps):
        share = float(parents.weights @ outside) / gap
        error = float(np.linalg.norm(mean_influence(parents, outside - share * gaps))) / abs(gap)
    description = "Share of the observed-minus-twins gap that pixels outside the galaxy supply."
    yield Gate("gap_outside_galaxy", share, error, description, unit="share")
