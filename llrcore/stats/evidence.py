"""All that a verdict rests on: every statistic's matched difference, each against a limit of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from llrcore.arrays import Array
from llrcore.stats.assessment import assess
from llrcore.stats.baseline import SCALED_LLR, Baseline, Baselines, Content
from llrcore.stats.distance import SIGNIFICANCE
from llrcore.stats.influence import difference
from llrcore.stats.matching import FEWEST_EFFECTIVE, Matching
from llrcore.stats.noise import (
    OBSERVED_GALAXIES,
    TRAINING_SEED,
    Noise,
    freedom,
    sampling_noise,
    seed_noise,
    total_error,
)
from llrcore.stats.registry import LLR
from llrcore.stats.separation import Separation
from llrcore.stats.subsets import ALL
from llrcore.stats.tolerance import Tolerance

JOINT = "joint"
"""The row of all features together, whose value is the subset's separation."""
STRUCTURE = "structure"
"""The row of the features along `Tolerance.direction`."""
LEVELS = ("llr", SCALED_LLR, STRUCTURE)
"""The rows that measure how much structure there is, and not which kind."""
FEWEST_TO_DIFFER = 8
"""So few effective galaxies get no verdict or rank, but can still show a gross difference."""


@dataclass(frozen=True)
class Contrast:
    """How one subset of a simulation differs from the same observed subset.

    ``features`` are the matched differences, in the order of the baseline's names, and ``nats`` is that of
    the LLR. Each has its own sources of error.
    """

    baseline: Baseline
    tolerance: Tolerance
    features: Array
    noises: Sequence[Noise]
    nats: float
    noises_in_nats: Sequence[Noise]
    subset: str
    seed: int

    @classmethod
    def of(
        cls, matching: Matching, baselines: Baselines, content: Content, *, subset: str, seed: int
    ) -> Self:
        """Compare the images that have all of the content, under possible weights."""
        (llr,), matching = assess(LLR, matching), matching.having(content.columns)
        baseline = baselines.of(subset, matching.observed, content)
        result = difference(matching, baseline.own, baseline.features(matching.other))
        noises = sampling_noise(matching, result, summed=False) + seed_noise(_by_seed(matching, baseline))
        tolerance = Tolerance.of(baseline, matching.other.where(matching.weights > 0), subset)
        return cls(baseline, tolerance, result.value, noises, llr.value, llr.noises, subset, seed)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Each difference with its error, the degrees of ``freedom`` of that, and its tolerance."""
        tolerance, names = self.tolerance, self.baseline.names
        weights, limits = np.eye(len(names)), list(tolerance.features)
        if tolerance.direction is not None:
            weights = np.vstack([tolerance.direction, weights])
            names, limits = [STRUCTURE, *names], [tolerance.along, *limits]
        variances = np.array([np.sum((weights @ one.factor) ** 2, axis=1) for one in self.noises])
        in_nats = _freedom(self.noises_in_nats, [one.variance for one in self.noises_in_nats])
        rows = {
            "statistic": ["llr", *names],
            "value": [self.nats, *(weights @ self.features)],
            "error": [total_error(self.noises_in_nats), *np.sqrt(variances.sum(axis=0))],
            "freedom": [float(in_nats), *_freedom(self.noises, variances)],
            "tolerance": [tolerance.nats, *limits],
            "unit": ["nats", *["sigma"] * len(names)],
        }
        return pd.DataFrame(rows)

    @cached_property
    def separation(self) -> Separation:
        baseline = self.baseline

        def whitened(noise: Noise) -> Noise:
            scale = np.sqrt(baseline.optimism) if noise.source == OBSERVED_GALAXIES else 1
            return replace(
                noise, owner=f"{noise.owner}/{self.subset}", factor=scale * baseline.whitened(noise.factor)
            )

        return Separation.of(baseline.whitened(self.features), list(map(whitened, self.noises)), self.seed)


def _freedom(noises: Sequence[Noise], variances: ArrayLike) -> Array:
    """Return how well errors are known. Few seeds raise no false alarm, since each gives a valid test."""
    known = [
        replace(one, degrees_of_freedom=np.inf) if one.source == TRAINING_SEED else one for one in noises
    ]
    return freedom(known, variances)


def _by_seed(matching: Matching, baseline: Baseline) -> Array:
    """Return the differences of the features under each pair of networks, as ``(features, seeds)``."""
    observed, other = matching.sides
    if (seeds := observed.of_each_seed("llr").shape[1]) < 2:
        return np.empty((len(baseline.names), 0))
    found = []
    for seed in range(seeds):
        ours, theirs = (
            np.stack([side.of_each_seed(name)[:, seed] for name in baseline.content.columns])
            for side in matching.sides
        )
        offset = (ours - baseline.values(observed)).mean(axis=1, keepdims=True)
        found.append(
            baseline.features(other, theirs - offset) @ matching.weights
            - baseline.features(observed, ours - offset) @ matching.observed_weights
        )
    return np.stack(found, axis=1)


@dataclass(frozen=True)
class Evidence:
    """One simulation's ``contrasts`` by subset, of which there is at least that of all its galaxies."""

    contrasts: Mapping[str, Contrast]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each statistic and subset, with its ``limit`` and whether it ``differs``.

        One Bonferroni correction covers them all. The surest measure of the amount of structure, the joint
        tests and the other rows each get a third of the chance of a false alarm, so that many weak tests do
        not blunt a few strong ones.
        """
        chance = SIGNIFICANCE / 3
        rows = pd.concat(one.rows.assign(subset=name) for name, one in self.contrasts.items())
        first = rows["statistic"].isin([STRUCTURE] if STRUCTURE in set(rows["statistic"]) else LEVELS)
        tests = np.where(first, first.sum(), (~first).sum())
        rows["limit"] = rows["tolerance"] - stdtrit(rows.pop("freedom"), chance / tests / 2) * rows["error"]
        joint = [
            {"statistic": JOINT, "subset": name, "unit": "sigma", "tolerance": one.tolerance.joint}
            | {"value": one.separation.value, "error": one.separation.error}
            | {"limit": one.separation.limit(one.tolerance.joint, chance / len(self.contrasts))}
            for name, one in self.contrasts.items()
        ]
        rows = pd.concat([pd.DataFrame(joint), rows], ignore_index=True)
        return rows.assign(differs=rows["value"].abs() > rows["limit"])

    @property
    def differs(self) -> bool:
        return bool(self.table["differs"].any())

    @property
    def directions(self) -> set[int]:
        """The signs of the rows that show too little or too much structure."""
        table = self.table
        return set(np.sign(table["value"][table["differs"] & table["statistic"].isin(LEVELS)]))

    @property
    def tolerance(self) -> Tolerance:
        """That of all its galaxies."""
        return self.contrasts[ALL].tolerance

    @cached_property
    def separation(self) -> Separation:
        """That of all galaxies, or the root mean square of the subsets' if that is larger."""
        whole = self.contrasts[ALL]
        parts = [one for name, one in self.contrasts.items() if name != ALL]
        if not parts:
            return whole.separation
        shares = [one.baseline.observed.n / whole.baseline.observed.n for one in parts]
        pooled = Separation.pooled([one.separation for one in parts], shares)
        return max(whole.separation, pooled, key=lambda one: one.square)


def gather_evidence(matchings: Mapping[str, Matching], baselines: Baselines, *, seed: int) -> Evidence | None:
    """Test each subset that has enough galaxies with every statistic. None if the whole has too few."""
    contrasts, content = {}, Content.shared(*matchings[ALL].sides)
    for subset, matching in matchings.items():
        complete = matching.having(content.columns)
        fewest = FEWEST_TO_DIFFER if subset == ALL else FEWEST_EFFECTIVE
        if complete.observed_n_effective >= FEWEST_EFFECTIVE and complete.n_effective >= fewest:
            contrasts[subset] = Contrast.of(matching, baselines, content, subset=subset, seed=seed)
    return Evidence(contrasts) if ALL in contrasts else None
