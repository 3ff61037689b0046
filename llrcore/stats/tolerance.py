"""The method's own errors: how large a difference the mock observation and the matching could cause."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from llrcore.arrays import Array
from llrcore.columns import AXIS_RATIO, PSF_ERROR
from llrcore.stats.baseline import SCALED_LLR, SPREADS, TREND, Baseline, Shift
from llrcore.stats.sample import Sample
from llrcore.stats.structure import ROUNDNESS
from llrcore.stats.subsets import ALL

SYSTEMATICS = {
    "psf_width": "Shift in mean LLR from 5% in the width of the PSF.",
    "centring": "Shift in mean LLR from half a pixel in centring.",
    "sky_level": "Shift in mean LLR from a sky error of a fifth of the noise.",
    "zero_point": "Shift in mean LLR from 0.1 mag of zero point.",
}
"""The controls for errors that any mock observation may have."""
PSF_WIDTH_ERROR = 0.05
"""What the control ``psf_width`` imitates. No PSF is trusted further."""

LEAST_SIGMA = 0.1
"""No smaller tolerance is trusted: errors that no control imitates need room too."""
ASSUMED_SHARE_OF_GAP, ASSUMED_SIGMA, ASSUMED_SEPARATION = 0.05, 0.3, 0.6
"""For the LLR, each other statistic and all together, where no control measured them."""

_RATIOS = (AXIS_RATIO, *ROUNDNESS.columns)
_PER_SIGMA_OF_SHAPE, _PER_SIGMA_OF_QUIESCENT_RATIO = 0.25, 0.5
"""Bars, lenses and nuclei move the fitted shape, so matching other shapes also selects on structure.

These are the largest such effects among true galaxies of other axis ratios, in the two toy universes. The
larger holds for every subset that has quiescent galaxies in it.
"""
_FURTHEST_SHAPE = 1.5
"""Those galaxies lay no further off, in standard deviations."""
AVOIDANCE = 25.0
"""About n / 2z²: it balances what a direction loses to the controls against what it loses to sampling."""


@dataclass(frozen=True)
class Tolerance:
    """For each of a baseline's ``features``, their ``joint`` separation, and the LLR in ``nats``.

    ``direction`` weights the features into the surest measure of the amount of structure: it points from
    smoother galaxies to the observed ones, and avoids what the method's errors can change. ``along`` is its
    tolerance. It is None unless the controls measured several statistics.
    """

    features: Array
    joint: float
    nats: float
    direction: Array | None
    along: float

    @classmethod
    def of(cls, baseline: Baseline, simulation: Sample | None = None, subset: str = ALL) -> Self:
        """Take the largest shift that a control causes, and allow for the shapes of the matched galaxies.

        For a simulation, that of ``psf_width`` grows with the error of the observed galaxies' PSFs.
        """
        names, gap = np.array(baseline.names), baseline.gap
        shifts = _systematics(baseline, psf_error(baseline.observed) if simulation else PSF_WIDTH_ERROR)
        moves = np.reshape([shift.value for shift in shifts], (-1, len(names))).T
        of_llr = np.isin(names, [SCALED_LLR, SPREADS["llr"]]) | np.char.startswith(names, TREND)
        assumed, moves = np.isnan(moves).all(axis=1) & ~of_llr, np.nan_to_num(moves)
        features = np.abs(moves).max(axis=1, initial=LEAST_SIGMA)
        joint = np.linalg.norm(baseline.whitened(moves), axis=0).max(initial=LEAST_SIGMA)
        nats = max((abs(shift.nats) for shift in shifts), default=0.0)
        if not shifts:
            nats = ASSUMED_SHARE_OF_GAP * (abs(gap.nats) if gap else baseline.observed.scatter("llr"))
            features[0] = max(ASSUMED_SHARE_OF_GAP * abs(gap.value[0]) if gap else 0, LEAST_SIGMA)
            joint = features[0]
        if assumed.any():
            features[assumed], joint = ASSUMED_SIGMA, max(joint, ASSUMED_SEPARATION)
        direction = None if assumed.any() else _direction(baseline, moves)
        along = 0 if direction is None else np.abs(direction @ moves).max(initial=LEAST_SIGMA)
        more = _for_shapes(baseline, simulation, subset) if simulation else 0.0
        nats += more * baseline.nats_per_sigma
        return cls(features + more, float(joint + more), nats, direction, float(along + more))


def psf_error(observed: Sample) -> float:
    """Return the mean fractional error in the width of the PSFs. Each has at least `PSF_WIDTH_ERROR`."""
    if not observed.has(PSF_ERROR):
        return PSF_WIDTH_ERROR
    return PSF_WIDTH_ERROR + float(
        observed.weights @ np.fmax(observed.column(PSF_ERROR) - PSF_WIDTH_ERROR, 0)
    )


def systematic_moves(baseline: Baseline) -> Array:
    """Return ``(features, controls)``: how far each of the method's own errors could move each feature."""
    shifts = [shift.value for shift in _systematics(baseline, psf_error(baseline.observed))]
    return np.asarray(np.nan_to_num(np.reshape(shifts, (-1, len(baseline.names))).T))


def _systematics(baseline: Baseline, error_of_psf: float) -> list[Shift]:
    factors = dict.fromkeys(SYSTEMATICS, 1.0) | {"psf_width": error_of_psf / PSF_WIDTH_ERROR}
    return [
        Shift(factor * shift.value, factor * shift.error, factor * shift.nats)
        for name, factor in factors.items()
        if (shift := baseline.shift(name))
    ]


def _for_shapes(baseline: Baseline, simulation: Sample, subset: str) -> float:
    index, ratio = (
        min(baseline.displacement(simulation, names), _FURTHEST_SHAPE) for names in (["sersic_n"], _RATIOS)
    )
    per_ratio = _PER_SIGMA_OF_SHAPE if subset == "star_forming" else _PER_SIGMA_OF_QUIESCENT_RATIO
    return float(np.hypot(_PER_SIGMA_OF_SHAPE * index, per_ratio * ratio))


def _direction(baseline: Baseline, moves: Array) -> Array | None:
    """Return Fisher's discriminant of galaxies from smoother ones, with the ``moves`` as more scatter."""
    count = len(baseline.content.columns)
    if count < 2 or not baseline.lack or not (gap := np.nan_to_num(baseline.lack.value[:count])).any():
        return None
    scatter = baseline.covariance[:count, :count] + AVOIDANCE * moves[:count] @ moves[:count].T
    weights = np.pad(np.linalg.solve(scatter, -gap), (0, len(moves) - count))
    return np.asarray(weights / np.sqrt(weights @ baseline.covariance @ weights))
