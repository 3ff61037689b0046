"""Verdicts, the ranking, and the probability that one simulation beats another."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import ndtri

from llrcore.findings import Finding, blocking
from llrcore.stats.distance import SIGNIFICANCE, Distance
from llrcore.stats.matching import Matching
from llrcore.stats.tables import PAIRWISE, RANKING

LARGEST_UNCOVERED = 0.3
"""A simulation that leaves more of the observed galaxies uncovered gets no verdict."""

FEWEST_EFFECTIVE = 20
"""Nor does one with fewer effective galaxies on either side: the errors are then too uncertain."""

DECISIVE = 1 - SIGNIFICANCE / 2
"""The probability at which an order is significant in a two-sided test."""

_SHARE_THE_MEAN_EXPLAINS = 0.5
_UNCOVERED_WORTH_SAYING = 0.05


@dataclass(frozen=True)
class Standing:
    """What places one simulation in a ranking, with further ``numbers`` for its row.

    ``distance`` is None where matching is impossible. Only those ``findings`` that concern it count.
    """

    dataset: str
    distance: Distance | None
    findings: Sequence[Finding]
    numbers: Mapping[str, float]

    @property
    def blocked(self) -> list[Finding]:
        """The findings that deny it a verdict."""
        return [one for one in dict.fromkeys(blocking(self.findings)) if one.concerns(self.dataset)]

    @property
    def why_blocked(self) -> str:
        """Their messages."""
        return " ".join(one.message for one in self.blocked)

    @property
    def last(self) -> bool:
        """Whether it is blocked on its own account. What blocks every simulation changes no order."""
        return any(one.dataset == self.dataset for one in self.blocked)

    def beats(self, rival: "Standing") -> float:
        """Return the share of joint bootstrap draws in which its distance is smaller; ties count half."""
        if self.distance is None or rival.distance is None:
            return np.nan
        return float(np.mean(1 + np.sign(rival.distance.draws - self.distance.draws)) / 2)

    def row(self, rank: int) -> dict[str, float | str]:
        """Return the columns that every ranking has."""
        row: dict[str, float | str] = {"dataset": self.dataset, "rank": rank, **self.numbers}
        if self.distance:
            row |= {"distance": self.distance.value, "distance_err": self.distance.error}
        return row


def obstacles(matching: Matching) -> list[Finding]:
    """Return the first reason why these samples cannot support a verdict, if there is one."""
    observed, other = matching.sides
    needed = f"where a verdict needs {FEWEST_EFFECTIVE}"
    if min(observed.n, other.n) < FEWEST_EFFECTIVE:
        code = "too_few_galaxies"
        message = f"Too few galaxies: {other.n} simulated and {observed.n} observed, {needed} of each."
    elif matching.observed_uncovered > LARGEST_UNCOVERED:
        code = "observed_uncovered"
        message = (
            f"It has no counterpart in magnitude, size and index for {matching.observed_uncovered:.0%} of "
            f"the observed galaxies; a verdict allows {LARGEST_UNCOVERED:.0%}."
        )
        own, theirs = (int(np.isnan(side.properties).any(axis=0).sum()) for side in (other, observed))
        if own or theirs:
            message += f" {own} simulated and {theirs} observed images lack one of those measurements."
    elif not matching.possible:
        code = "matching_impossible"
        message = "No weights give its galaxies the observed magnitudes, sizes and indices."
    elif (fewest := min(matching.n_effective, matching.observed_n_effective)) < FEWEST_EFFECTIVE:
        code, message = "too_few_effective", f"Matching leaves {int(fewest)} effective galaxies, {needed}."
    else:
        return []
    return [Finding(other.name, code, "blocking", message)]


def ranked(standings: Iterable[Standing]) -> list[Standing]:
    """Order by distance, with those that cannot support a verdict last: none gains by lacking galaxies."""
    return sorted(
        standings, key=lambda one: (one.last, one.distance.value if one.distance else np.inf, one.dataset)
    )


def ranking_table(standings: Sequence[Standing], *, margin: float) -> pd.DataFrame:
    """Return one row for each simulation, the best first."""
    rows = []
    for rank, one in enumerate(ranked(standings), start=1):
        word, reason = verdict(one, margin=margin)
        row = one.row(rank) | {"verdict": word, "reason": reason, "margin": margin}
        if one.distance:
            row |= {"distance_upper": one.distance.upper, "p_value": one.distance.p_value}
        rows.append(row | {"rankable": not one.blocked})
    return RANKING.of(rows)


def verdict(one: Standing, *, margin: float) -> tuple[str, str]:
    """Return the verdict and its reason in plain words."""
    if one.blocked or (distance := one.distance) is None:
        return "inconclusive", one.why_blocked

    shift, error = one.numbers["delta_llr_matched"], one.numbers["delta_llr_matched_err"]
    bound = f"the distance is below {distance.upper:.1f} nats at 95% confidence"
    if distance.p_value > SIGNIFICANCE and distance.upper < margin:
        word = "consistent"
        reason = f"No significant difference, and {bound}, within the margin of {margin:.1f}."
    elif distance.p_value > SIGNIFICANCE:
        word = "inconclusive"
        reason = f"No significant difference, but we know only that {bound}; the margin is {margin:.1f}."
    elif abs(shift) > max(ndtri(DECISIVE) * error, _SHARE_THE_MEAN_EXPLAINS * distance.value):
        word, side = ("too_smooth", "below") if shift < 0 else ("too_structured", "above")
        reason = f"Its galaxies score {abs(shift):.1f} ± {error:.1f} nats {side} similar observed ones."
    else:
        word = "different"
        reason = (
            f"Its LLR distribution lies {distance.value:.1f} ± {distance.error:.1f} nats from the "
            f"observed one, which a shift in the mean of {shift:+.1f} ± {error:.1f} does not explain."
        )
    if (uncovered := one.numbers["observed_uncovered"]) > _UNCOVERED_WORTH_SAYING:
        reason += f" This leaves out the {uncovered:.0%} of observed galaxies that it does not cover."
    return word, reason


def pairwise_table(standings: Sequence[Standing], *, largest_shift: float) -> pd.DataFrame:
    """Return one row for each pair of simulations, with the better ranked as ``a``.

    ``largest_shift`` is the largest systematic shift among the controls, NaN where none was measured.
    """
    rows = []
    for a, b in combinations(ranked(standings), 2):
        gap = b.distance.value - a.distance.value if a.distance and b.distance else np.nan
        separable = not (a.blocked or b.blocked) and a.beats(b) >= DECISIVE
        rows.append((a.dataset, b.dataset, a.beats(b), separable, gap, abs(gap) < largest_shift))
    return PAIRWISE.of(pd.DataFrame(rows, columns=list(PAIRWISE.columns)))
