"""Verdicts, the ranking, and the probability that one simulation beats another."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtri

from llrcore.arrays import Array
from llrcore.stats.assessment import Assessment
from llrcore.stats.distance import SIGNIFICANCE

_MEASUREMENTS = (
    "n",
    "n_effective",
    "observed_uncovered",
    "simulation_uncovered",
    "delta_llr_raw",
    "delta_llr_raw_err",
    "delta_llr_matched",
    "delta_llr_matched_err",
)
_RANKING_COLUMNS = (
    *("dataset", "rank", "distance", "distance_err", "verdict", "reason", "distance_upper", "margin"),
    *("p_value", *_MEASUREMENTS, "rankable"),
)
_PAIRWISE_COLUMNS = ("a", "b", "probability_a_beats_b", "separable", "gap", "below_systematics")

_SHARE_THE_MEAN_EXPLAINS = 0.5
_UNCOVERED_WORTH_SAYING = 0.05


def ranked(assessments: Sequence[Assessment]) -> list[Assessment]:
    """Order by distance, with those that cannot support a verdict last: none gains by lacking galaxies."""
    return sorted(
        assessments,
        key=lambda one: (bool(one.obstacle), one.distance.value if one.distance else np.inf, one.dataset),
    )


def ranking_table(
    assessments: Sequence[Assessment], *, margin: float, failed_gates: Sequence[str]
) -> pd.DataFrame:
    """Return one row for each simulation, the best first.

    ``rankable`` is false where a gate failed or the samples cannot support a verdict.
    """
    rows = []
    for rank, one in enumerate(ranked(assessments), start=1):
        word, reason = verdict(one, margin=margin, failed_gates=failed_gates)
        row = {"dataset": one.dataset, "rank": rank, "verdict": word, "reason": reason, "margin": margin}
        row["rankable"] = bool(one.distance and not one.obstacle and not failed_gates)
        if one.distance:
            row |= {
                "distance": one.distance.value,
                "distance_err": one.distance.error,
                "distance_upper": one.distance.upper,
                "p_value": one.distance.p_value,
            }
        rows.append(row | {name: getattr(one, name) for name in _MEASUREMENTS})
    return pd.DataFrame(rows, columns=_RANKING_COLUMNS).astype({"rankable": bool})


def verdict(one: Assessment, *, margin: float, failed_gates: Sequence[str]) -> tuple[str, str]:
    """Return the verdict and its reason in plain words."""
    if failed_gates:
        failure = f"A control failed ({', '.join(failed_gates)}), so the scores cannot be trusted."
        return "inconclusive", f"{failure} {one.obstacle}".strip()
    if one.obstacle or one.distance is None:
        return "inconclusive", one.obstacle

    distance, shift, error = one.distance, one.delta_llr_matched, one.delta_llr_matched_err
    if distance.p_value > SIGNIFICANCE:
        bound = f"the distance is below {distance.upper:.1f} nats at 95% confidence"
        if distance.upper < margin:
            word, reason = (
                "consistent",
                f"No significant difference, and {bound}, within the margin of {margin:.1f}.",
            )
        else:
            word = "inconclusive"
            reason = f"No significant difference, but we know only that {bound}; the margin is {margin:.1f}."
    elif abs(shift) > max(ndtri(1 - SIGNIFICANCE / 2) * error, _SHARE_THE_MEAN_EXPLAINS * distance.value):
        word, side = ("too_smooth", "below") if shift < 0 else ("too_structured", "above")
        reason = f"Its galaxies score {abs(shift):.1f} ± {error:.1f} nats {side} similar observed ones."
    else:
        word = "different"
        reason = (
            f"Its LLR distribution lies {distance.value:.1f} ± {distance.error:.1f} nats from the "
            f"observed one, which a shift in the mean of {shift:+.1f} ± {error:.1f} does not explain."
        )
    if one.observed_uncovered > _UNCOVERED_WORTH_SAYING:
        reason += (
            f" This leaves out the {one.observed_uncovered:.0%} of observed galaxies that it does not cover."
        )
    return word, reason


def pairwise_table(
    assessments: Sequence[Assessment], *, largest_shift: float, gates_passed: bool
) -> pd.DataFrame:
    """Return one row for each pair of simulations, with the better ranked as ``a``.

    ``largest_shift`` is the largest systematic shift among the controls, NaN where none was measured.
    """
    rows = []
    for a, b in combinations(ranked(assessments), 2):
        probability = gap = np.nan
        if a.distance and b.distance:
            probability = probability_smaller(a.distance.draws, b.distance.draws)
            gap = b.distance.value - a.distance.value
        separable = gates_passed and not (a.obstacle or b.obstacle) and decisive(probability)
        rows.append((a.dataset, b.dataset, probability, separable, gap, abs(gap) < largest_shift))
    return pd.DataFrame(rows, columns=_PAIRWISE_COLUMNS).astype(
        {"separable": bool, "below_systematics": bool}
    )


def probability_smaller(draws: Array, other_draws: Array) -> float:
    """Return the share of joint bootstrap draws in which the first distance is smaller; ties count half."""
    return float(np.mean(1 + np.sign(other_draws - draws)) / 2)


def decisive(probability: float) -> bool:
    """Return whether an order with this probability is significant in a two-sided test."""
    return probability >= 1 - SIGNIFICANCE / 2
