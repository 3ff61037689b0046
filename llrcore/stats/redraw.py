"""The errors of Zanisi et al. 2021: every set redrawn at the size of the smallest."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from llrcore.stats.sample import Sample
from llrcore.stats.tables import REDRAW


def redraw_table(observed: Sample, others: Sequence[Sample]) -> pd.DataFrame:
    """Return the mean and scatter of raw Δ⟨LLR⟩ over equal-size redraws, in the limit of many.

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
