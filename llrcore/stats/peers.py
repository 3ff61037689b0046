"""How far a galaxy's LLR lies from those of its peers: observed galaxies of like magnitude, size and index.

LLRs grow steeply with brightness, so the extremes of the LLR itself are merely the brightest galaxies.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from llrcore.stats.cells import trend_terms
from llrcore.stats.datasets import LeftOutError
from llrcore.stats.sample import Sample

OUTLIER_SIGMA = 3.0
FEWEST_OBSERVED = 20
_MOST_ANCHORS = 20_000
_REACH = (0.5, 1.0)
"""Bounds on how far a galaxy may lie from the nearest observed one, in observed standard deviations."""


class Peers:
    """The centre and scatter of the observed LLRs at each magnitude, size and index.

    The LLR is compressed with an arcsinh and a smooth trend is subtracted. The median and the 16–84% range of
    what remains are then taken among each observed galaxy's nearest neighbours, leaving out the galaxy
    itself. Raises `LeftOutError` if the observed galaxies are too few or have no scatter.
    """

    def __init__(self, observed: Sample, rng: np.random.Generator) -> None:
        features, llr = observed.properties().T, observed.llr
        usable = np.flatnonzero(np.isfinite(features).all(axis=1))
        if len(usable) < FEWEST_OBSERVED:
            raise LeftOutError(
                f"It needs {FEWEST_OBSERVED} observed galaxies with a magnitude, size and index; "
                f"there are {len(usable)}."
            )
        if len(usable) > _MOST_ANCHORS:
            usable = rng.choice(usable, _MOST_ANCHORS, replace=False)
        features, llr = features[usable], llr[usable]
        self._origin = features.mean(axis=0)
        self._unit = np.maximum(features.std(axis=0), 0.01)
        self._width = float(np.percentile(np.abs(llr), 25)) or 1.0
        points = (features - self._origin) / self._unit
        compressed = np.arcsinh(llr / self._width)
        self._trend = partial(trend_terms, fitted=len(llr))
        self._slopes = np.linalg.lstsq(self._trend(points), compressed)[0]
        self._tree = KDTree(points)
        count = int(np.clip(len(llr) // 8, FEWEST_OBSERVED - 1, 100))
        distances, neighbours = self._tree.query(points, count + 1)
        residuals = (compressed - self._trend(points) @ self._slopes)[neighbours[:, 1:]]
        low, self._centre, high = np.percentile(residuals, [16, 50, 84], axis=1)
        self._scatter = (high - low) / 2
        self._reach = float(np.clip(np.median(distances[:, -1]), *_REACH))
        if not (self._scatter > 1e-9).all():
            raise LeftOutError("Observed galaxies of like magnitude, size and index all have the same LLR.")

    def judge(self, sample: Sample) -> pd.DataFrame:
        """Return the rows with peers, farthest first, adding ``peer_llr`` and signed ``deviation_sigma``."""
        points = (sample.properties().T - self._origin) / self._unit
        finite = np.flatnonzero(np.isfinite(points).all(axis=1))
        distance, anchor = self._tree.query(points[finite])
        near = distance <= self._reach
        kept, anchor = finite[near], anchor[near]
        expected = self._centre[anchor] + self._trend(points[kept]) @ self._slopes
        deviation = (np.arcsinh(sample.llr[kept] / self._width) - expected) / self._scatter[anchor]
        peer_llr = self._width * np.sinh(expected)
        rows = sample.rows.iloc[kept].assign(peer_llr=peer_llr, deviation_sigma=deviation)
        return rows.iloc[np.argsort(-np.abs(deviation), kind="stable")]

    def outliers(self, sample: Sample) -> pd.DataFrame:
        """Return the rows more than `OUTLIER_SIGMA` from their peers, the farthest first."""
        judged = self.judge(sample)
        return judged[judged["deviation_sigma"].abs() > OUTLIER_SIGMA]
