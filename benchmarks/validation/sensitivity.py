"""How many simulated galaxies each method needs to tell a defect from all of a reference's held-out ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from llrcore.arrays import Array
from llrcore.columns import MORPHOLOGY, TWINS
from llrcore.io.frames import stack
from llrcore.stats.assessment import assess
from llrcore.stats.baseline import Baselines
from llrcore.stats.controls import control_samples
from llrcore.stats.datasets import Datasets
from llrcore.stats.distance import SIGNIFICANCE
from llrcore.stats.evidence import gather_evidence
from llrcore.stats.influence import difference
from llrcore.stats.matching import Matching, match_samples
from llrcore.stats.registry import LLR
from llrcore.stats.sample import Sample
from llrcore.stats.scaling import NormalScores

SIZES = (15, 25, 35, 50, 70, 100, 140, 200, 280, 400, 500)
ALARM_SIZES = [15, 100]
TRIALS, POWER = 20, 0.8


@dataclass(frozen=True)
class Contest:
    """One simulated ``table`` beside the held-out scores. Pixels are by ID, of both sides."""

    held_out: pd.DataFrame
    controls: pd.DataFrame
    table: pd.DataFrame
    pixels: dict[str, Array]

    @property
    def methods(self) -> dict[str, Callable[[Sample], bool]]:
        """Each says whether some simulated galaxies differ at the 5% level. Only ours allows a tolerance."""
        return {
            "galaxy-llr": self._ours,
            "matched Δ⟨LLR⟩": self._llr,
            "statmorph": self._statmorph,
            "pted": self._pted,
        }

    def needed(self, method: str) -> float:
        """Return the first of `SIZES` at which it detects `POWER` of random subsamples; infinity if none."""
        for size in SIZES:
            misses, trials = 0, TRIALS if size < self._simulation.n else 1
            for trial in range(trials):
                misses += not self.methods[method](self._some(size, trial))
                if misses > round((1 - POWER) * trials):
                    break
            else:
                return size
        return np.inf

    def alarms(self, method: str, size: int, trials: int) -> float:
        """Return the share of random subsamples that it calls different."""
        return float(np.mean([self.methods[method](self._some(size, trial)) for trial in range(trials)]))

    @cached_property
    def _data(self) -> Datasets:
        return Datasets(stack([self.held_out, self.table]))

    @cached_property
    def _baselines(self) -> Baselines:
        return Baselines(control_samples(self.controls) | {TWINS: self._data.samples[TWINS]})

    @property
    def _simulation(self) -> Sample:
        return self._data.samples[self._data.simulations[0]]

    def _some(self, size: int, trial: int) -> Sample:
        order = np.random.default_rng([size, trial]).permutation(self._simulation.n)
        return self._simulation.where(np.sort(order[:size]))

    def _matched(self, some: Sample) -> Matching:
        return match_samples(self._data.observed, some)

    def _ours(self, some: Sample) -> bool:
        ours, theirs = self._data.observed.by_star_formation(), some.by_star_formation()
        matchings = {name: match_samples(ours[name], theirs[name]) for name in ours}
        evidence = gather_evidence(matchings, self._baselines, seed=0)
        return bool(evidence and evidence.differs)

    def _llr(self, some: Sample) -> bool:
        (llr,) = assess(LLR, self._matched(some))
        return bool(abs(llr.value) > stats.norm.isf(SIGNIFICANCE / 2) * llr.error)

    def _statmorph(self, some: Sample) -> bool:
        """Hotelling's test of the five statistics together, each made Gaussian, under the same weights."""
        matching, count = self._matched(some).having(MORPHOLOGY), len(MORPHOLOGY)
        if (freedom := matching.fewest_effective - count) < 1:
            return False
        values = [side.properties(MORPHOLOGY) for side in matching.sides]
        result = difference(matching, *map(NormalScores(values[0]), values))
        influence = np.hstack([result.observed_influence, result.influence])
        square = result.value @ np.linalg.solve(influence @ influence.T, result.value)
        return bool(
            stats.f.sf(square * freedom / (count * (freedom + count - 1)), count, freedom) < SIGNIFICANCE
        )

    def _pted(self, some: Sample) -> bool:
        from pted import pted

        ours, theirs = (
            np.stack([self.pixels[name].ravel() for name in side.rows["id"]])
            for side in (self._data.observed, some)
        )
        return bool(pted(ours, theirs, permutations=199, two_tailed=False, rng=0) <= SIGNIFICANCE)
