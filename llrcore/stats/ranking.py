"""The ranking, and the probability that one simulation beats another."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from llrcore.arrays import Array
from llrcore.findings import Finding, blocking
from llrcore.stats.distance import SIGNIFICANCE, Distance
from llrcore.stats.separation import Separation
from llrcore.stats.tables import PAIRWISE, RANKING

DECISIVE = 1 - SIGNIFICANCE / 2
"""The probability at which an order is significant in a two-sided test."""


@dataclass(frozen=True)
class Standing:
    """What places one simulation in a ranking, with further ``cells`` for its row.

    The smallest ``measure`` is the best, and it is None where matching is impossible. ``tolerance`` is how
    far the method's own errors could move it. Only those ``findings`` that concern it count.
    """

    dataset: str
    measure: Separation | Distance | None
    findings: Sequence[Finding]
    cells: Mapping[str, Any]
    tolerance: float = np.nan
    tested: frozenset[tuple[str, str]] = frozenset()
    """The subsets and columns that its measure rests on. With fewer, it would be smaller."""
    whole: float = np.nan
    """The squared separation of all its galaxies together."""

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
        """Return the share of joint bootstrap draws in which its measure is smaller; ties count half."""
        if self.measure is None or rival.measure is None:
            return np.nan
        return float(np.mean(1 + np.sign(rival.measure.draws - self.measure.draws)) / 2)

    def row(self, rank: int) -> dict[str, Any]:
        return {"dataset": self.dataset, "rank": rank, **self.cells}


def without_gain(separations: ArrayLike, wholes: ArrayLike, subsets: Sequence[Set[str]]) -> Array:
    """Return the values to rank by, given also those of the whole samples and the ``subsets`` tested.

    Subsets can only raise a separation. So a simulation that lacks some goes after each rival that has them
    and is at least as close in the whole sample. A rival whose separation is NaN moves nobody.
    """
    separations, wholes = np.asarray(separations, float), np.asarray(wholes, float)
    fuller = np.reshape([own < other for own in subsets for other in subsets], (len(subsets),) * 2)
    ahead = (fuller > 0) & (wholes <= wholes[:, None]) & ~np.isnan(separations)
    passed = np.where(ahead, np.nextafter(separations, np.inf), -np.inf).max(axis=1, initial=-np.inf)
    return np.asarray(np.maximum(separations, passed))


def ranked(standings: Sequence[Standing]) -> list[Standing]:
    """Order by measure, but put last those that lack statistics, then a verdict: none gains by a lack."""

    def size(measure: Separation | Distance | None) -> float:
        if isinstance(measure, Separation):  # two that are given as zero still have an order
            return measure.square
        return measure.value if measure else np.inf

    sizes = without_gain(
        [size(one.measure) for one in standings],
        [np.nan if one.last else one.whole for one in standings],
        [{subset for subset, _ in one.tested} for one in standings],
    )
    places = {
        one.dataset: (one.last, -len({column for _, column in one.tested}), own, one.dataset)
        for one, own in zip(standings, sizes, strict=True)
    }
    return sorted(standings, key=lambda one: places[one.dataset])


def ranking_table(standings: Sequence[Standing]) -> pd.DataFrame:
    """Return one row for each simulation, the best first."""
    places = enumerate(ranked(standings), start=1)
    return RANKING.of(one.row(rank) | {"rankable": not one.blocked} for rank, one in places)


def pairwise_table(
    standings: Sequence[Standing], jointly: Callable[[Standing, Standing], Mapping[str, Any]]
) -> pd.DataFrame:
    """Return one row for each pair of simulations, with the better ranked as ``a``.

    ``jointly`` gives the columns that depend on what a pair shares, which may include its odds.
    """
    rows = []
    for a, b in combinations(ranked(standings), 2):
        gap = b.measure.value - a.measure.value if a.measure and b.measure else np.nan
        row = {
            "a": a.dataset,
            "b": b.dataset,
            "probability_a_beats_b": a.beats(b),
            "gap": gap,
            **jointly(a, b),
        }
        fair = not (a.blocked or b.blocked) and not b.tested - a.tested
        row["separable"] = fair and row["probability_a_beats_b"] >= DECISIVE
        rows.append(row | {"below_systematics": abs(gap) < max(a.tolerance, b.tolerance)})
    return PAIRWISE.of(rows)
