"""The value of a parameter at which a suite's members would match the observed galaxies.

The members' differences from the observed galaxies are vectors. Each is projected on the direction in which
the parameter moves them, and that *offset* is zero at the true value. The interval holds every value whose
offset could be zero (Fieller 1954), so an error that all members share widens it in full.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtri

from llrcore.arrays import Array
from llrcore.stats.baseline import ODDNESS, SPREADS
from llrcore.stats.distance import SIGNIFICANCE
from llrcore.stats.estimates import Estimate
from llrcore.stats.evidence import JOINT
from llrcore.stats.suites import Offsets
from llrcore.stats.tolerance import AVOIDANCE, LEAST_SIGMA, Tolerance, systematic_moves

Status = Literal[
    "within_range", "below_range", "above_range", "no_consistent_value", "unconstrained", "confounded"
]

_LEAST_EFFECT_SIGMAS = 3.0
_STEPS = 500
_WIDE_RANGE = 5.0
"""Values that span a larger factor are interpolated in their logarithm."""
_UNSIGNED = (JOINT, ODDNESS, *SPREADS.values())
"""Rows of the evidence that rise on both sides of the truth, and so cannot be interpolated."""
_LONGEST_DETOUR = 1.5
"""The path between two members is taken to be at most this many times as long as the straight line."""


@dataclass(frozen=True)
class Best:
    """The columns of ``trends`` that describe a fit. An interval is infinite on a side where it is open."""

    status: Status
    best: float = np.nan
    best_low: float = np.nan
    best_high: float = np.nan
    best_low_statistical: float = np.nan
    best_high_statistical: float = np.nan

    def without_a_match(self) -> "Best":
        """Return it for a suite whose every value is ruled out. An interval would then mean nothing."""
        outside = self.status in ("below_range", "above_range")
        return self if outside else replace(Best("no_consistent_value"), best=self.best)


class Sweep:
    """Members that differ in one parameter, with two or more ``values``. Those of one value are averaged."""

    def __init__(self, values: Array, members: Sequence[Offsets]) -> None:
        self._members, (self._knots, knot) = members, np.unique(values, return_inverse=True)
        chosen = knot == np.arange(len(self._knots))[:, None]
        self._means = chosen / chosen.sum(axis=1, keepdims=True)
        self._position = np.linspace(0, len(self._knots) - 1, _STEPS * (len(self._knots) - 1) + 1)
        # Nothing says whether a parameter acts through its value or its logarithm, so both are allowed for.
        self._axes: list[Callable[[Array], Array]] = [np.asarray]
        self._grid = self._straight(self._knots)
        if self._knots[0] >= 0:
            unit = self._knots[0] / 100 or self._knots[1]
            self._axes.append(lambda values: np.arcsinh(values / unit))
            if self._knots[-1] > _WIDE_RANGE * (self._knots[0] or unit):
                self._axes.reverse()
                grid = unit * np.sinh(self._straight(self._axes[0](self._knots)))
                self._grid = grid.clip(self._knots[0], self._knots[-1])

    def offsets(self) -> pd.DataFrame | None:
        """Return each member's ``offset``, its error and tolerance; None if the parameter moves nothing."""
        baseline, ranks = self._members[0].baseline, np.arange(len(self._knots))
        signed = np.eye(len(baseline.names))[: len(baseline.content.columns)]
        features = [one.features.mapped(signed) for one in self._members]
        effect = Estimate.combined(features, (ranks - ranks.mean()) @ self._means)
        covariance, moves = signed @ baseline.covariance @ signed.T, signed @ systematic_moves(baseline)
        # Fisher's discriminant, with the shifts that the method's own errors cause counted as scatter.
        root = np.linalg.inv(np.linalg.cholesky(covariance + AVOIDANCE * moves @ moves.T))
        if effect.sigmas < _LEAST_EFFECT_SIGMAS:
            return None
        effect = effect.mapped(root)
        direction = effect.value @ root
        scale = np.sqrt(direction @ covariance @ direction)
        own = np.abs(direction @ moves / scale).max(initial=LEAST_SIGMA)
        plain, rows = Tolerance.of(baseline), []
        for member, feature in zip(self._members, features, strict=True):
            offset = _projected(feature.mapped(root), effect).mapped(1 / scale)
            for_shapes = (member.tolerance.features - plain.features).min()
            tolerance = member.tolerance.joint if plain.direction is None else own + for_shapes
            rows.append((offset.value[0], offset.error[0], tolerance))
        return pd.DataFrame(rows, columns=["offset", "offset_err", "offset_tolerance"])

    def best(self, offsets: pd.DataFrame) -> Best:
        """Find where the offsets cross zero, and every value at which they could."""
        at_knots, error, tolerance = (self._means @ offsets[name].to_numpy() for name in offsets)
        curve, bend = self._curved(at_knots)
        distance, reach = np.abs(curve), ndtri(1 - SIGNIFICANCE / 2) * self._straight(error)
        fits, nearest = distance <= reach + self._straight(tolerance) + bend, int(distance.argmin())
        beyond = (nearest == 0 and curve[0] > 0), (nearest == len(curve) - 1 and curve[-1] < 0)
        limits = *self._interval(fits, *beyond), *self._interval(distance <= reach, *beyond)
        if fits.all():
            return Best("unconstrained", np.nan, *limits)
        if any(beyond):
            return Best("below_range" if beyond[0] else "above_range", np.nan, *limits)
        return Best("within_range" if fits.any() else "no_consistent_value", self._grid[nearest], *limits)

    def is_ruled_out(self, evidence: Sequence[pd.DataFrame], chords: Mapping[str, Sequence[Offsets]]) -> bool:
        """Say whether every value in the range would fail some test of the members' ``evidence``."""
        tests = pd.concat(
            [one.set_index(["subset", "statistic"]) for one in evidence], keys=range(len(evidence)), axis=1
        )
        tests = tests[(tests.xs("unit", axis=1, level=1) == "sigma").all(axis=1)]
        fails, share = np.zeros(len(self._grid), bool), self._position % 1
        for subset, rows in tests.groupby("subset"):
            values, limits = (
                rows.xs(name, axis=1, level=1).to_numpy() @ self._means.T for name in ("value", "limit")
            )
            places = self._means @ [one.whitened.value for one in chords[subset]]
            lengths = np.append(np.linalg.norm(np.diff(places, axis=0), axis=1), 0)[
                self._position.astype(int)
            ]
            for (_, statistic), value, limit in zip(rows.index, values, limits, strict=True):
                curve, bend = self._curved(value)
                if statistic in _UNSIGNED:  # by the triangle inequality
                    curve, bend = self._straight(value), 2 * share * (1 - share) * _LONGEST_DETOUR * lengths
                fails |= np.abs(curve) > self._straight(limit) + bend
        return bool(fails.all())

    def _straight(self, at_knots: Array) -> Array:
        return np.interp(self._position, np.arange(len(self._knots)), at_knots)

    def _curved(self, at_knots: Array) -> tuple[Array, Array]:
        """Return a monotone cubic through the knots, and its possible error.

        That is its distance from their chords, or from the cubic on the other axis.
        Two knots show no curvature, so they allow for that of any parabola that does not turn between them.
        """
        curve, *others = (PchipInterpolator(on(self._knots), at_knots)(on(self._grid)) for on in self._axes)
        bend = np.abs(curve - np.array([self._straight(at_knots), *others])).max(axis=0)
        if len(at_knots) == 2:
            return curve, np.maximum(bend, self._position * (1 - self._position) * np.ptp(at_knots))
        return curve, bend

    def _interval(self, fits: Array, below: bool, above: bool) -> tuple[float, float]:
        """Return the ends of the values that fit, given whether the offsets cross zero outside the range."""
        values = [*self._grid[fits], *[self._grid[0]] * int(below), *[self._grid[-1]] * int(above)] or [
            np.nan
        ]
        return -np.inf if below or fits[0] else min(values), np.inf if above or fits[-1] else max(values)


def _projected(difference: Estimate, effect: Estimate) -> Estimate:
    """Return the scalar product of two measured vectors, less the part that their shared noise adds.

    An error that only lengthens ``effect`` moves no zero, and so is left out.
    """
    along = difference.mapped(effect.value)
    across = difference.value - effect.value * along.value / (effect.value @ effect.value)
    both = Estimate.combined([along, effect.mapped(across)], [1, 1])
    return Estimate(along.value - np.trace(difference.covariance(effect)), both.influences)
