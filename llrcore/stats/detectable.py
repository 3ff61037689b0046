"""The smallest defect that a verdict would find, foretold from the observed galaxies and their controls.

The observed galaxies stand in for a simulation that is like them. That gives the verdict's own errors and
limits, which are scaled to any number of simulated galaxies. The control ``faded`` shows how far a known
loss of structure moves each statistic, and a smaller loss is taken to move it in proportion.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from llrcore.columns import OBSERVED
from llrcore.stats.baseline import Baselines
from llrcore.stats.evidence import JOINT, Contrast, Evidence, gather_evidence
from llrcore.stats.matching import FEWEST_EFFECTIVE, match_samples
from llrcore.stats.noise import OBSERVED_GALAXIES, SIMULATED_GALAXIES, Noise
from llrcore.stats.sample import Sample
from llrcore.stats.subsets import ALL

POWER = 0.8
"""A defect counts as detectable if it is found in this share of simulations."""
FADED_LOSS = 0.25
"""The share of their structure that the galaxies of the control ``faded`` have lost."""

_SIMULATION = "simulation"


@dataclass(frozen=True)
class Forecast:
    """``evidence`` is that of the observed galaxies against themselves.

    Numbers of ``galaxies`` are effective ones: what matching leaves of a simulation.
    """

    evidence: Evidence

    @classmethod
    def of(cls, observed: Sample, baselines: Baselines) -> Self | None:
        """Return None if the galaxies are too few for a verdict."""
        matchings = {
            subset: match_samples(part, replace(part, name=_SIMULATION))
            for subset, part in observed.by_star_formation().items()
            if part.n >= FEWEST_EFFECTIVE
        }
        evidence = gather_evidence(matchings, baselines, seed=0) if matchings else None
        return cls(evidence) if evidence else None

    def structure_loss(self, galaxies: int) -> float | None:
        """Return the least share of structure whose loss shows in so many simulated galaxies.

        It is None without the control ``faded``, or if even a loss of all structure would not show.
        """
        rows = self._rows(galaxies)
        loss = FADED_LOSS * (rows["reach"] / rows["value"].abs()).min()
        return float(loss) if loss <= 1 else None

    def llr_nats(self, galaxies: int) -> float:
        """Return the least matched Δ⟨LLR⟩ that shows by itself in so many simulated galaxies."""
        return float(self._rows(galaxies).set_index(["subset", "statistic"])["reach"][ALL, "llr"])

    def _rows(self, galaxies: int) -> pd.DataFrame:
        """Return the evidence against faded galaxies. A true value of ``reach`` differs with `POWER`."""
        ratio = galaxies / self.evidence.contrasts[ALL].baseline.observed.n
        contrasts = {
            subset: _faded(one, ratio)
            for subset, one in self.evidence.contrasts.items()
            if subset == ALL or ratio * one.baseline.observed.n >= FEWEST_EFFECTIVE
        }
        rows = Evidence(contrasts).table
        return rows[rows["statistic"] != JOINT].assign(reach=rows["limit"] + ndtri(POWER) * rows["error"])


def _faded(contrast: Contrast, ratio: float) -> Contrast:
    """Return the expected contrast of faded galaxies, ``ratio`` times as many as the observed ones.

    A galaxy fits itself too well, so the scatter is taken from the side that leaves each one out of the fit:
    the observed side for the features' trends, and the matched side for the LLR in nats.
    """
    shift = contrast.baseline.shift("faded")
    return replace(
        contrast,
        features=np.nan_to_num(shift.value) if shift else np.zeros_like(contrast.features),
        nats=shift.nats if shift else 0.0,
        noises=_resized(contrast.noises, OBSERVED_GALAXIES, ratio),
        noises_in_nats=_resized(contrast.noises_in_nats, SIMULATED_GALAXIES, ratio),
    )


def _resized(noises: Sequence[Noise], source: str, ratio: float) -> list[Noise]:
    """Give the galaxies of both sides the scatter of one ``source``. Cosmic variance stays as it is."""
    (scatter,) = (one for one in noises if one.source == source)
    freedom = max(ratio * (scatter.degrees_of_freedom + 1) - 1, 1)
    return [
        replace(scatter, source=OBSERVED_GALAXIES, owner=OBSERVED),
        Noise(SIMULATED_GALAXIES, _SIMULATION, scatter.factor / np.sqrt(ratio), freedom),
        *(one for one in noises if one.source not in (OBSERVED_GALAXIES, SIMULATED_GALAXIES)),
    ]
