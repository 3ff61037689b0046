"""Δ⟨LLR⟩ = ⟨LLR⟩ of a dataset − ⟨LLR⟩ of the held-out observations, raw or matched."""

from typing import Any

import numpy as np

from llrcore.arrays import Array
from llrcore.columns import OBSERVED
from llrcore.stats.assessment import assess
from llrcore.stats.influence import fold, mean_influence
from llrcore.stats.matching import Matching
from llrcore.stats.registry import LLR

_RESAMPLES = 1000
_BOOTSTRAP_GROUPS = 256
_ONE_SIGMA = (0.158655, 0.841345)


def delta_row(matching: Matching, rng: np.random.Generator) -> dict[str, Any]:
    """Return the numbers of one row of ``delta_llr``; NaN where a side is too small or empty.

    ``observed`` against itself gives zero with the error of its own mean. ``rng`` affects only the 68%
    interval, which is lopsided where a few galaxies dominate.
    """
    other, (llr,) = matching.other, assess(LLR, matching)
    row = matching.coverage | dict.fromkeys(("mean_llr", "delta_llr", "delta_llr_err"), np.nan)
    if matching.n_effective:
        row["mean_llr"] = float(matching.weights @ other.llr)
    if matching.possible:
        influence = mean_influence(other, other.llr) if other.name == OBSERVED else llr.influence
        error = float(np.linalg.norm(influence))
        low, high = llr.value + _interval(influence, error, rng)
        row |= {"delta_llr": llr.value, "delta_llr_err": error, "delta_llr_low": low, "delta_llr_high": high}
    return row


def _interval(influence: Array, error: float, rng: np.random.Generator) -> Array:
    """Return the ends of the studentised bootstrap interval, relative to the estimate."""
    if not error > 0:
        return np.array([error, error])
    units = fold(influence, min(len(influence), _BOOTSTRAP_GROUPS), rng)
    draws = (units - units.mean())[rng.integers(len(units), size=(_RESAMPLES, len(units)))]
    spread = np.maximum(draws.std(axis=1, ddof=1), 1e-6 * error)
    studentised = draws.mean(axis=1) * np.sqrt(len(units)) / spread
    return np.asarray(-error * np.quantile(studentised, _ONE_SIGMA)[::-1])
