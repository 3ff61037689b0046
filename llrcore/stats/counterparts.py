"""Observed galaxies and the simulated ones most like them, to be shown side by side.

No LLR and no pixel enters the choice, so the pairs favour no verdict.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from llrcore.arrays import Array
from llrcore.stats.galaxies import SSFR
from llrcore.stats.matching import shared_properties
from llrcore.stats.sample import Sample
from llrcore.stats.subsets import QUIESCENT_BELOW_LOG_SSFR_YR

ALIKE = 1.5
"""The largest distance between two galaxies that count as alike, in observed standard deviations."""

_BRIGHTEST_SHARE = 0.25
"""Structure is plain to the eye only in bright galaxies."""
_MOST_CANDIDATES = 300
_OTHER_KIND = 10.0
"""The distance between a star-forming galaxy and a quiescent one of the same properties."""


class Counterparts(NamedTuple):
    """Positions in the samples' rows: ``(pairs,)`` of the observed, and ``(others, pairs)`` of the others."""

    observed: Array
    others: Array
    distance: Array
    kinds: list[str]
    """``star_forming`` or ``quiescent`` for each pair, or empty text where a sample has no SFRs."""


def counterparts(observed: Sample, others: Sequence[Sample], count: int) -> Counterparts:
    """Return up to ``count`` bright observed galaxies that the others, together, match most closely.

    Magnitude, size, index and any axis ratio are matched. If every sample has SFRs, so is the kind of galaxy,
    and half of the pairs are of each kind. No galaxy is used twice.
    """
    names = min((shared_properties(observed, other) for other in others), key=len)
    by_kind = all(side.has(SSFR) for side in (observed, *others))
    measured = observed.having(names).properties(names)
    unit = np.maximum(measured.std(axis=1, keepdims=True), 0.01) if measured.size else 1.0

    def located(sample: Sample) -> tuple[Array, Array]:
        rate = sample.column(SSFR) if by_kind else np.zeros(len(sample.rows))
        kind = np.where(np.isnan(rate), np.nan, _OTHER_KIND * (rate < QUIESCENT_BELOW_LOG_SSFR_YR))
        points = np.vstack([sample.properties(names) / unit, kind]).T
        known = np.flatnonzero(np.isfinite(points).all(axis=1))
        return known, points[known]

    (known, points), *sides = map(located, (observed, *others))
    chosen: list[tuple[int, Array, Array, str]] = []
    kinds = np.unique(points[:, -1] if all(len(rows) for rows, _ in sides) else np.empty(0))
    trees = [KDTree(where, balanced_tree=False) for _, where in sides]
    taken: set[tuple[int, int]] = set()
    for place, kind in enumerate(kinds):
        pool = np.flatnonzero(points[:, -1] == kind)
        pool = pool[np.argsort(points[pool, 0], kind="stable")][
            : max(count, int(_BRIGHTEST_SHARE * len(pool)))
        ]
        pool = pool[:: -(-len(pool) // _MOST_CANDIDATES)]
        found = [tree.query(points[pool]) for tree in trees]
        distance = np.array([far for far, _ in found])
        nearest = np.array([rows[at] for (rows, _), (_, at) in zip(sides, found, strict=True)])
        name = ("quiescent" if kind else "star_forming") if by_kind else ""
        for index in np.argsort(np.mean(distance**2, axis=0), kind="stable"):
            rows = (known[pool[index]], *nearest[:, index])
            galaxies = {
                (side, int(sample.galaxy[row]))
                for side, (sample, row) in enumerate(zip((observed, *others), rows, strict=True))
            }
            # One set that lacks a kind of galaxy is shown as it is, unless it is the only one.
            usable = distance[:, index].min() < _OTHER_KIND or not by_kind or len(kinds) == 1
            if usable and not galaxies & taken and len(chosen) * len(kinds) < count * (place + 1):
                taken |= galaxies
                chosen.append((rows[0], nearest[:, index], distance[:, index], name))
    shape = (len(chosen), len(others))
    return Counterparts(
        np.array([one[0] for one in chosen], int),
        np.array([one[1] for one in chosen], int).reshape(shape).T,
        np.array([one[2] for one in chosen]).reshape(shape).T,
        [one[3] for one in chosen],
    )
