"""Δ⟨LLR⟩ = ⟨LLR⟩ of a dataset − ⟨LLR⟩ of the held-out observations, raw or matched."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import OBSERVED
from llrcore.stats.assessment import assess
from llrcore.stats.influence import fold, mean_influence
from llrcore.stats.matching import Matching
from llrcore.stats.registry import LLR
from llrcore.stats.sample import Sample
from llrcore.stats.tables import REDRAW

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


def redraw_table(observed: Sample, others: Sequence[Sample]) -> pd.DataFrame:
    """Return the mean and scatter of raw Δ⟨LLR⟩ over equal-size redraws, in the limit of many.

    These are the errors of Zanisi et al. 2021, who redraw every set at the size of the smallest.
    ``delta_llr_err`` is for draws with replacement: the error that samples of ``n`` galaxies would have.
    ``delta_llr_err_paper`` is for draws without, as in the authors' code. It omits the noise of the
    smallest set, and is zero where all sets are of one size. Sets are redrawn independently, twins too.
    """
    n = min(sample.n for sample in (observed, *others))

    def moments(sample: Sample) -> tuple[float, float, float]:
        galaxies = sample.n * sample.sum_by_galaxy(sample.weights * sample.llr)
        variance = galaxies.var(ddof=1) / n if sample.n > 1 else np.nan
        return galaxies.mean(), variance, variance * (1 - n / sample.n)

    mean, variance, paper_variance = moments(observed)
    rows = []
    for sample in others:
        own_mean, own_variance, own_paper_variance = moments(sample)
        errors = np.sqrt([variance + own_variance, paper_variance + own_paper_variance])
        rows.append((sample.name, n, own_mean - mean, *errors))
    return REDRAW.of(pd.DataFrame(rows, columns=list(REDRAW.columns)))
