"""Tuning an impostor until the matched Δ⟨LLR⟩ cannot tell it from the truth. It sees no other statistic."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from llrcore.columns import OBSERVED
from llrcore.io.frames import stack
from llrcore.stats.assessment import assess
from llrcore.stats.datasets import Datasets
from llrcore.stats.matching import match_samples
from llrcore.stats.registry import LLR

STRENGTHS = (0.05, 4.0)
_MOST_TRIALS = 8


def matched_sigmas(held_out: pd.DataFrame, table: pd.DataFrame) -> float:
    """Return one simulation's matched Δ⟨LLR⟩ over its error."""
    data = Datasets(stack([held_out[held_out["dataset"] == OBSERVED], table]))
    (llr,) = assess(LLR, match_samples(data.observed, data.samples[data.simulations[0]]))
    return llr.value / llr.error


def tune(sigmas_at: Callable[[float], float]) -> float:
    """Return the last strength tried: one within 1σ of zero, unless the trials run out.

    The function must rise with the strength. This is bisection in the logarithm, with a secant's first guess.
    """
    strength, below, above = 1.0, None, None
    for trial in range(_MOST_TRIALS):
        if not abs(sigmas := sigmas_at(strength)) > 1 or trial == _MOST_TRIALS - 1:
            break
        if sigmas < 0:
            below = strength, sigmas
        else:
            above = strength, sigmas
        if below and above:
            share = np.clip(below[1] / (below[1] - above[1]), 0.2, 0.8)
            strength = float(below[0] * (above[0] / below[0]) ** share)
        else:
            strength = float(np.clip(strength * (1.6 if sigmas < 0 else 1 / 1.6), *STRENGTHS))
    return strength
