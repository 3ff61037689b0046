"""Simulations compared with each other, with each galaxy that they share counted once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from llrcore.arrays import Array
from llrcore.io.frames import stack
from llrcore.stats.assessment import assess
from llrcore.stats.baseline import Baseline, Baselines, Content
from llrcore.stats.datasets import Datasets
from llrcore.stats.estimates import Estimate, Units
from llrcore.stats.evidence import Contrast
from llrcore.stats.joint_matching import matched_together
from llrcore.stats.judge import Judgement
from llrcore.stats.matching import Matching
from llrcore.stats.members import Description, suites_of
from llrcore.stats.noise import (
    OBSERVED_GALAXIES,
    SIMULATED_GALAXIES,
    TRAINING_SEED,
    Noise,
)
from llrcore.stats.pairing import pair_members
from llrcore.stats.ranking import Standing
from llrcore.stats.registry import LLR
from llrcore.stats.sample import Sample
from llrcore.stats.separation import Separation
from llrcore.stats.subsets import ALL, Subset
from llrcore.stats.tables import PAIRWISE_SUBSETS
from llrcore.stats.tolerance import Tolerance

_FURTHEST_REACH = 0.05
"""The share of observed galaxies that a member may be matched to, because its partners cover them."""
_LEAST_COMMON = 0.5


@dataclass(frozen=True)
class Offsets:
    """A subset's matched differences from the observed galaxies, in the features of a ``baseline``."""

    baseline: Baseline
    tolerance: Tolerance
    features: Estimate

    @cached_property
    def whitened(self) -> Estimate:
        return self.features.mapped(self.baseline.whitened(np.eye(len(self.features.value))))


@dataclass
class Member:
    """What is kept of one simulation, by subset. One that is in no suite has only the LLR of ``all``.

    ``paired_llr`` and ``offsets`` are under the weights that it gets together with its partners, if it can.
    ``on_common`` says that the first is of the galaxies that all of them have.
    ``galaxies`` marks which of those in ``units`` a subset holds. ``evidence`` has its rows of that table.
    """

    description: Description
    units: Units
    llr: dict[str, Estimate] = field(default_factory=dict)
    paired_llr: dict[str, Estimate] = field(default_factory=dict)
    on_common: dict[str, bool] = field(default_factory=dict)
    galaxies: dict[str, Array] = field(default_factory=dict)
    uncovered: dict[str, float] = field(default_factory=dict)
    offsets: dict[str, Offsets] = field(default_factory=dict)
    evidence: pd.DataFrame = field(default_factory=pd.DataFrame)


class Suites:
    """Collects every simulation as it is matched and judged. After `match_partners`, it compares pairs."""

    def __init__(self, data: Datasets, described: Mapping[str, Description], baselines: Baselines) -> None:
        self._data, self._observed, self._baselines = data, Units(data.observed), baselines
        units, self.findings = pair_members(data.samples, described)
        self.members = {name: Member(one, units[name]) for name, one in described.items()}
        self._in_company = {
            name for names in suites_of(described).values() if len(names) > 1 for name in names
        }
        self._squares: dict[str, Estimate] = {}

    def add_matching(self, name: str, subset: str, matching: Matching) -> None:
        """Keep a dataset's matched Δ⟨LLR⟩, if any pair will need it."""
        if name in self._in_company or (name in self.members and subset == ALL and len(self.members) > 1):
            member = self.members[name]
            member.llr[subset] = member.paired_llr[subset] = self._llr(matching, member.units)
            member.galaxies[subset] = member.units.galaxy_ids.isin(matching.other.galaxy_ids)
            member.uncovered[subset] = matching.observed_uncovered if matching.possible else np.inf

    def add_judgement(self, judgement: Judgement, matchings: Mapping[str, Matching]) -> None:
        """Keep the evidence of a suite's member, in the subsets in which it was judged."""
        name, separation = judgement.standing.dataset, judgement.standing.measure
        if name in self._in_company and isinstance(separation, Separation):
            member = self.members[name]
            member.evidence = judgement.evidence
            member.offsets = {
                one: self._offsets(matchings[one], one) for one in member.evidence["subset"].unique()
            }
            self._squares[name] = _square(member.offsets, separation.square)

    def match_partners(self, subsets: Mapping[str, Subset]) -> None:
        """Match again, together, the members that have the same galaxies."""
        groups: dict[Units, list[str]] = {}
        for name in sorted(self._in_company):
            groups.setdefault(self.members[name].units, []).append(name)
        for group, (subset, cuts) in product(groups.values(), subsets.items()):
            names = [name for name in group if self.members[name].uncovered[subset] < np.inf]
            if len(names) > 1:
                samples = [self._data.samples[name].select(cuts) for name in names]
                self._match_group(self._data.observed.select(cuts), samples, subset)

    def _match_group(self, observed: Sample, samples: Sequence[Sample], subset: str) -> None:
        """Offsets describe a whole simulation. Pairs use the galaxies that all have, if that is most."""

        def together(chosen: Sequence[Sample]) -> Iterator[tuple[Member, Matching]]:
            for matching in matched_together(observed, chosen):
                member = self.members[matching.other.name]
                if member.uncovered[subset] <= matching.observed_uncovered + _FURTHEST_REACH:
                    yield member, matching

        common = reduce(pd.Index.intersection, (one.galaxy_ids for one in samples))
        share = len(common) / max(one.n for one in samples)
        for member, matching in together(samples):
            member.paired_llr[subset] = self._llr(matching, member.units)
            member.on_common[subset] = share == 1
            if subset in member.offsets:
                member.offsets[subset] = self._offsets(matching, subset)
        if _LEAST_COMMON <= share < 1:
            for member, matching in together(
                [one.where(one.galaxy_ids.isin(common)[one.galaxy]) for one in samples]
            ):
                member.paired_llr[subset], member.on_common[subset] = self._llr(matching, member.units), True

    def cells(self, a: Standing, b: Standing) -> dict[str, Any]:
        """Return a pair's columns of ``pairwise``. For a paired one they replace the independent odds."""
        first, second = self.members[a.dataset], self.members[b.dataset]
        cells = {name: values[0] for name, values in _differences(first, second, [ALL]).items()}
        if not (a.measure and b.measure):
            return cells
        error = float(np.std(b.measure.draws - a.measure.draws))
        if cells["paired"]:
            lead = self._squares[b.dataset] - self._squares[a.dataset]
            error = float(lead.error[0])
            cells["probability_a_beats_b"] = float(ndtr(lead.value[0] / error)) if error else 0.5
            ours, theirs = first.offsets[ALL], second.offsets[ALL]
            if ours.baseline is theirs.baseline:
                cells["difference_sigma"] = (ours.features - theirs.features).sigmas
        # b² − a² = (b − a)(b + a), unless both are within their noise of zero.
        return cells | {"gap_err": error and error / max(a.measure.value + b.measure.value, np.sqrt(error))}

    def subsets_table(self, ranked: Sequence[str], subsets: Sequence[str]) -> pd.DataFrame:
        """Return a row for each subset and each pair within a suite, with the better ranked as ``a``."""

        def pairs() -> Iterator[pd.DataFrame]:
            for a, b in combinations(filter(self._in_company.__contains__, ranked), 2):
                first, second = self.members[a], self.members[b]
                if first.description.suite == second.description.suite:
                    yield pd.DataFrame(
                        {"a": a, "b": b, "subset": subsets} | _differences(first, second, subsets)
                    )

        return PAIRWISE_SUBSETS.of(stack([PAIRWISE_SUBSETS.of(), *pairs()]))

    def _llr(self, matching: Matching, units: Units) -> Estimate:
        (llr,) = assess(LLR, matching)
        return self._estimate(np.array([llr.value]), llr.noises if matching.possible else [], matching, units)

    def _offsets(self, matching: Matching, subset: str) -> Offsets:
        name = matching.other.name
        content = Content.shared(self._data.observed, self._data.samples[name])
        contrast = Contrast.of(matching, self._baselines, content, subset=subset, seed=0)
        complete, units = matching.having(content.columns), self.members[name].units
        features = self._estimate(contrast.features, contrast.noises, complete, units)
        return Offsets(contrast.baseline, contrast.tolerance, features)

    def _estimate(self, value: Array, noises: Sequence[Noise], matching: Matching, units: Units) -> Estimate:
        """Place the galaxies' influences. Cosmic variance is measured anew on each combination of them."""
        sides = {
            OBSERVED_GALAXIES: (self._observed, matching.observed),
            SIMULATED_GALAXIES: (units, matching.other),
        }
        influences = {}
        for noise in noises:
            if noise.source == TRAINING_SEED:
                influences[noise.source, noise.owner] = noise.factor[:, None]
            elif noise.source in sides:
                places, sample = sides[noise.source]
                influences[noise.source, places.owner] = places.placed(sample, noise.factor)
        return Estimate(value, influences)


def _differences(a: Member, b: Member, subsets: Sequence[str]) -> dict[str, Any]:
    """Return the columns that compare two members, each with a value for every subset."""
    paired = a.units is b.units
    first, second = (
        Estimate.stacked([(one.paired_llr if paired else one.llr)[name] for name in subsets])
        for one in (a, b)
    )
    llr = first - second
    ours, theirs = (np.array([one.galaxies[name] for name in subsets]) for one in (a, b))
    shared = (ours & theirs).sum(axis=1) if paired else np.zeros(len(subsets), int)
    return {
        "paired": [paired] * len(subsets),
        "delta_llr": llr.value,
        "delta_llr_err": llr.error,
        "shared_only": [paired and all(one.on_common.get(name) for one in (a, b)) for name in subsets],
        "n_shared": shared,
        "n_only_a": ours.sum(axis=1) - shared,
        "n_only_b": theirs.sum(axis=1) - shared,
    }


def _square(offsets: Mapping[str, Offsets], square: float) -> Estimate:
    """Return a squared separation with each galaxy's influence: that of the whole, or the subsets' mean."""
    parts = {}
    for subset, one in offsets.items():
        slope, noise = (
            one.whitened.mapped(2 * one.whitened.value),
            np.trace(one.whitened.covariance(one.whitened)),
        )
        parts[subset] = Estimate(slope.value / 2 - noise, slope.influences)
    candidates = [parts.pop(ALL)]
    if parts:
        shares = [offsets[subset].baseline.observed.n / offsets[ALL].baseline.observed.n for subset in parts]
        candidates.append(Estimate.combined(list(parts.values()), shares))
    nearest = min(candidates, key=lambda one: abs(one.value[0] - square))
    return Estimate(np.array([square]), nearest.influences)
