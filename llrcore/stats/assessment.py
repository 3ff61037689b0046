"""The one assessment of any statistic: how a sample differs from the observed one, and how surely."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llrcore.arrays import Array
from llrcore.stats.distance import Distance, bin_edges, clipped_means, measure_distance, signed_areas
from llrcore.stats.influence import Difference
from llrcore.stats.matching import Matching
from llrcore.stats.noise import Noise, sampling_noise, seed_noise, total_error
from llrcore.stats.statistic import Statistic


@dataclass(frozen=True)
class Assessment:
    """One column under one set of weights, in its own units; NaN where there are no weights.

    Each part is computed when first asked for. ``binned`` splits the difference as `distance` needs.
    """

    matching: Matching
    column: str
    binned: bool

    @property
    def value(self) -> float:
        """The other side's weighted mean minus the observed one."""
        return float(self._areas.value.sum()) if self.matching.possible else np.nan

    @property
    def error(self) -> float:
        """Its 1σ error from the galaxies, training seeds and cosmic variance."""
        return total_error(self.noises) if self.matching.possible else np.nan

    @property
    def influence(self) -> Array:
        """The influence of each independent galaxy on the value."""
        return np.asarray(np.hstack([self._areas.observed_influence, self._areas.influence]).sum(axis=0))

    @cached_property
    def noises(self) -> list[Noise]:
        """The independent sources of error."""
        matching, weights = self.matching, self.matching.observed_weights
        observed, other = (side.of_each_seed(self.column) for side in matching.sides)
        # A seed's offset common to both sides moves area between bins but changes no distance.
        offsets = weights @ observed - weights @ matching.observed.column(self.column)
        by_seed = [
            clipped_means(other[:, index] - offset, matching.weights, self._edges)
            - clipped_means(observed[:, index] - offset, weights, self._edges)
            for index, offset in enumerate(offsets)
        ]
        return sampling_noise(matching, self._areas) + seed_noise(np.stack(by_seed, axis=1))

    def as_columns(self, name: str) -> dict[str, float]:
        """Return the value for a figure's table, with its error from the galaxies and weights alone."""
        error = float(np.linalg.norm(self.influence)) if self.matching.possible else np.nan
        return {name: self.value, f"{name}_err": error}

    def distance(self, seed: int) -> Distance | None:
        """Return the distance between the two distributions, or between their means if not binned."""
        return measure_distance(self._areas.value, self.noises, seed) if self.matching.possible else None

    @cached_property
    def _edges(self) -> Array:
        observed = self.matching.observed.column(self.column)
        return bin_edges(observed) if self.binned else np.array([-np.inf, np.inf])

    @cached_property
    def _areas(self) -> Difference:
        return signed_areas(self.matching, self.column, self._edges)


def assess(statistic: Statistic, matching: Matching, *, binned: bool = False) -> list[Assessment]:
    """Assess each column of a statistic, under the same weights and with the same bootstrap draws.

    Images that lack any of its columns are left out, and only then are the weights fitted again.
    """
    matching = matching.having(statistic.columns)
    return [Assessment(matching, column, binned) for column in statistic.columns]
