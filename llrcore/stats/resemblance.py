"""Which deliberate damage to the observed galaxies best imitates the way a simulation differs from them."""

from itertools import combinations

import numpy as np
from scipy.optimize import nnls

from llrcore.columns import TWINS
from llrcore.stats.evidence import Contrast

_CONTROLS = {
    "particle noise": ("particle_sampled", TWINS),
    "blur": ("blurred", ""),
    "missing cores": ("missing_cores", ""),
}
_LEAST_EXPLAINED = 0.75
_COST_OF_CONTROL, _COST_OF_GENERAL = 0.15, 0.05
"""What a pattern must add to the explained share. Naming a cause takes more than saying "too little"."""


def resemblance(contrast: Contrast) -> list[str] | None:
    """Return the one or two patterns that add up to most of a difference, the larger first.

    The list is empty if none does. Without controls that have every statistic, the answer is None.
    """
    baseline = contrast.baseline
    # The derived features grow as squares, so they do not follow the size of a defect in proportion.
    count = len(baseline.content.columns)
    shifts = {name: baseline.shift(*control) for name, control in _CONTROLS.items()}
    patterns = {
        name: one.value[:count] for name, one in shifts.items() if one and np.isfinite(one.value).all()
    }
    if not patterns or count < 2:
        return None
    if baseline.lack and np.isfinite(gap := baseline.lack.value[:count]).all():
        patterns |= {"a general lack of structure": gap, "a general excess of structure": -gap}
    whitening = np.linalg.inv(np.linalg.cholesky(baseline.covariance[:count, :count]))
    target = whitening @ contrast.features[:count]
    length = float(target @ target)
    signal = max(length - contrast.separation.noise.mean() * count, length / 2, 1e-12)

    def fit(names: tuple[str, ...]) -> tuple[float, float, list[str]]:
        design = whitening @ np.transpose([patterns[name] for name in names])
        amounts, left = nnls(design, target)
        explained = (length - left**2) / signal
        cost = sum(_COST_OF_CONTROL if name in _CONTROLS else _COST_OF_GENERAL for name in names)
        order = np.argsort(-amounts * np.linalg.norm(design, axis=0))
        return explained - cost, explained, [names[index] for index in order]

    _, explained, names = max(fit(chosen) for size in (1, 2) for chosen in combinations(patterns, size))
    return names if explained >= _LEAST_EXPLAINED else []
