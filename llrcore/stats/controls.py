"""Checks that the scores mean what they should, and the margin within which a simulation is consistent."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from llrcore.columns import OBSERVED
from llrcore.errors import InputError
from llrcore.findings import Finding
from llrcore.seeds import generator
from llrcore.stats.galaxies import average_seeds
from llrcore.stats.influence import mean_and_error, mean_influence
from llrcore.stats.sample import Sample
from llrcore.stats.tables import CONTROLS

TRAINING = "training"
EMPTY_SKY = "empty_sky"

DEGRADED = {
    "blurred": "Shift in mean LLR when held-out galaxies are blurred.",
    "particle_sampled": "Shift in mean LLR when held-out galaxies are sampled with particles.",
}
"""Deliberate damage, which shows how the LLR responds."""

SYSTEMATICS = {
    "psf_width": "Shift in mean LLR from 5% in the width of the PSF.",
    "centring": "Shift in mean LLR from half a pixel in centring.",
    "sky_level": "Shift in mean LLR from a sky error of a fifth of the noise.",
    "zero_point": "Shift in mean LLR from 0.1 mag of zero point.",
}
"""Errors that any mock observation may have, which limit the gaps worth believing."""

_SIGMAS = 3.0
_SHARE_OF_GAP = 0.25


class _Row(NamedTuple):
    control: str
    value: float
    error: float
    description: str
    limit: float = np.nan
    passed: bool | None = None
    gate: bool = False


@dataclass(frozen=True)
class Controls:
    """The table of controls and what verdicts take from it.

    Attributes
    ----------
    margin
        A quarter of the observed-minus-twins gap, or of the observed scatter without twins.
    findings
        A blocking one if any gate failed. A gate with too few galaxies to have an error fails.
    largest_shift
        The largest absolute shift among :data:`SYSTEMATICS`; NaN where none was measured.
    """

    table: pd.DataFrame
    margin: float
    findings: list[Finding]
    largest_shift: float


def run_controls(
    observed: Sample, twins: Sample | None, control_scores: pd.DataFrame | None, *, seed: int
) -> Controls:
    """Return every control whose inputs exist, gates first.

    Raises
    ------
    InputError
        If ``control_scores`` is malformed, names an unknown control, or has a shifted set none of whose
        IDs is observed.
    """
    sets = control_samples(control_scores)
    rows = [_halves(observed, seed)]
    margin = _SHARE_OF_GAP * observed.scatter("llr")
    if twins:
        gap, error = _gap(observed, twins)
        margin = _SHARE_OF_GAP * max(gap, 0.0)
        description = "Mean LLR of held-out galaxies minus that of their twins; must exceed 3σ."
        limit = _SIGMAS * error
        rows.append(_Row("twins_below_observed", gap, error, description, limit, gap > limit, gate=True))
    if EMPTY_SKY in sets:
        value, error = mean_and_error(sets[EMPTY_SKY], sets[EMPTY_SKY].llr)
        description = (
            "Mean LLR of empty sky; must be within a quarter of the observed-minus-twins gap of zero."
        )
        rows.append(_near_zero(EMPTY_SKY, value, error, margin, description))
    if TRAINING in sets:
        value, error = _independent_difference(sets[TRAINING], observed)
        description = (
            "Mean LLR of training minus held-out galaxies; must be within 3σ or a quarter of the gap."
        )
        limit = float(np.fmax(_SIGMAS * error, margin))
        rows.append(_near_zero("training_matches_held_out", value, error, limit, description))
    rows += _twin_shares(observed, twins) if twins else []
    for name, description in (DEGRADED | SYSTEMATICS).items():
        if name in sets:
            rows.append(_Row(name, *_shift(observed, sets[name]), description))

    failed = ", ".join(row.control for row in rows if row.gate and not row.passed)
    message = f"A control failed ({failed}), so the scores cannot be trusted."
    return Controls(
        table=CONTROLS.of(rows),
        margin=margin,
        findings=[Finding(OBSERVED, "control_failed", "blocking", message)] if failed else [],
        largest_shift=max((abs(row.value) for row in rows if row.control in SYSTEMATICS), default=np.nan),
    )


def control_samples(control_scores: pd.DataFrame | None) -> dict[str, Sample]:
    """Return each control's images, averaged over training seeds."""
    if control_scores is None or control_scores.empty:
        return {}
    images, _ = average_seeds(control_scores, what="table of control scores")
    sets = {name: Sample.of(rows) for name, rows in images.groupby("dataset")}
    known = [TRAINING, EMPTY_SKY, *DEGRADED, *SYSTEMATICS]
    if unknown := [name for name in sets if name not in known]:
        raise InputError(f"Unknown control '{unknown[0]}'; the controls are {', '.join(known)}.")
    return sets


def _near_zero(name: str, value: float, error: float, limit: float, description: str) -> _Row:
    return _Row(name, value, error, description, limit, bool(abs(value) <= limit), gate=True)


def _independent_difference(first: Sample, second: Sample) -> tuple[float, float]:
    (mean, error), (other_mean, other_error) = (mean_and_error(side, side.llr) for side in (first, second))
    return mean - other_mean, float(np.hypot(error, other_error))


def _halves(observed: Sample, seed: int) -> _Row:
    first = (generator(seed, "halves").permutation(observed.n) % 2 == 0)[observed.galaxy]
    value, error = _independent_difference(observed.where(first), observed.where(~first))
    description = "Difference in mean LLR between random halves of the held-out galaxies; must be within 3σ."
    return _near_zero("halves_agree", value, error, _SIGMAS * error, description)


def _pairs(observed: Sample, copies: Sample) -> tuple[Sample, pd.DataFrame]:
    """Return the observed images that have a copy under their ID, and row for row those copies."""
    parent = pd.Index(observed.rows["id"]).get_indexer(copies.rows["id"])
    return observed.where(parent[parent >= 0]), copies.rows[parent >= 0]


def _shift(observed: Sample, copies: Sample) -> tuple[float, float]:
    parents, rows = _pairs(observed, copies)
    if not parents.n:
        raise InputError(f"The control '{copies.name}' must have the IDs of held-out galaxies, and has none.")
    return mean_and_error(parents, rows["llr"].to_numpy() - parents.llr)


def _gap(observed: Sample, twins: Sample) -> tuple[float, float]:
    """Return observed minus twins: over pairs, unless a table's twins mostly have IDs of their own."""
    parents, rows = _pairs(observed, twins)
    if 2 * len(rows) < len(twins.rows):
        return _independent_difference(observed, twins)
    return mean_and_error(parents, parents.llr - rows["llr"].to_numpy())


def _twin_shares(observed: Sample, twins: Sample) -> Iterator[_Row]:
    parents, rows = _pairs(observed, twins)
    if not parents.n:
        return
    gaps = parents.llr - rows["llr"].to_numpy()
    description = "Share of held-out galaxies that score above their own twins."
    yield _Row("twins_outscored", *mean_and_error(parents, (gaps > 0).astype(float)), description)

    outside = parents.column("llr_outside") - rows["llr_outside"].to_numpy()
    if not (known := ~np.isnan(outside)).any():
        return
    parents, gaps, outside = parents.where(known), gaps[known], outside[known]
    share = error = np.nan
    if gap := float(parents.weights @ gaps):
        share = float(parents.weights @ outside) / gap
        error = float(np.linalg.norm(mean_influence(parents, outside - share * gaps))) / abs(gap)
    description = "Share of the observed-minus-twins gap that pixels outside the galaxy supply."
    yield _Row("gap_outside_galaxy", share, error, description)
