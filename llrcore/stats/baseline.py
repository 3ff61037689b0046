"""The observed galaxies as a yardstick: their scale, and how far each control moves each statistic on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llrcore.arrays import Array
from llrcore.columns import NOISE, SEEING, TWINS
from llrcore.stats import registry
from llrcore.stats.matching import shared_properties
from llrcore.stats.sample import Sample
from llrcore.stats.scaling import Scale

SCALED_LLR = "llr_scaled"
SPREADS = {"llr": "llr_spread", "logp_observed": "logp_observed_spread"}
ODDNESS = "oddness"
TREND = "llr_trend_"

_SHRINKAGE = 0.1


@dataclass(frozen=True)
class Content:
    """What two samples share: judged ``columns``, ``properties`` to match and observing ``conditions``."""

    columns: tuple[str, ...]
    properties: tuple[str, ...]
    conditions: tuple[str, ...]

    @classmethod
    def shared(cls, observed: Sample, other: Sample) -> "Content":
        def both(*names: str) -> tuple[str, ...]:
            return tuple(name for name in names if observed.has(name) and other.has(name))

        columns = dict.fromkeys(["llr", *registry.judged_columns()])
        conditions = tuple(
            name
            for name in both(SEEING, NOISE)
            if all(side.having([name]) is side for side in (observed, other))
        )
        return cls(both(*columns), shared_properties(observed, other), conditions)


@dataclass(frozen=True)
class Shift:
    """The mean change of each feature between galaxies and their copies, and its error.

    Both are NaN for a feature that the copies lack. ``nats`` is the change of the LLR at the same properties.
    """

    value: Array
    error: Array
    nats: float


class Baseline:
    """Some observed galaxies, which have every column of the ``content``.

    An image's *features* are those columns on the `Scale`, then what would hide in their means: the spread
    of the likelihoods, the size of all deviations together, and the LLR's trend with each property. Each has
    a scatter of one among the observed galaxies. ``copies`` are the twins and the controls, by name.
    """

    def __init__(self, observed: Sample, content: Content, copies: Mapping[str, Sample]) -> None:
        self.observed, self.content, self._copies = observed, content, copies
        self._shifts: dict[tuple[str, str, bool], Shift | None] = {}
        columns, properties = content.columns, observed.properties(content.properties)
        self._spread = [index for index, name in enumerate(columns) if name in SPREADS]
        self._odd = len(columns) > len(self._spread)
        self.names = [
            SCALED_LLR,
            *columns[1:],
            *(SPREADS[columns[index]] for index in self._spread),
            *[ODDNESS] * self._odd,
            *(TREND + name for name in content.properties),
        ]
        self._scale = Scale(self.values(observed), properties, self._conditions(observed))
        own = self._extended(self._scale.own, properties)
        self._unit = np.maximum(own.std(axis=1, keepdims=True), 0.1)
        self.own = own / self._unit

    def values(self, sample: Sample) -> Array:
        return np.stack([sample.column(name) for name in self.content.columns])

    def features(self, sample: Sample, values: Array | None = None) -> Array:
        """Return ``(features, images)`` of another sample, with its own `values` or with these."""
        properties = sample.properties(self.content.properties)
        values = self.values(sample) if values is None else values
        scaled = self._scale(values, properties, self._conditions(sample))
        return np.asarray(self._extended(scaled, properties) / self._unit)

    def whitened(self, features: Array) -> Array:
        """Make the features on the first axis independent, so that a length is a Mahalanobis distance."""
        return np.asarray(self._whitening[0] @ features)

    @property
    def optimism(self) -> float:
        """How much more new galaxies scatter when whitened than these, to which the whitening was fitted."""
        return self._whitening[1]

    def displacement(self, sample: Sample, names: Sequence[str]) -> float:
        """Return how far a sample's mean lies from these galaxies' in some properties, in their scatter.

        What sampling noise adds is subtracted.
        """
        chosen = np.isin(self.content.properties, names)
        ours, theirs = (
            self._scale.standard(side.properties(self.content.properties))[chosen] @ side.weights
            for side in (self.observed, sample)
        )
        noise = chosen.sum() * (1 / self.observed.n + 1 / sample.n)
        return float(np.sqrt(max(np.sum((theirs - ours) ** 2) - noise, 0)))

    @cached_property
    def nats_per_sigma(self) -> float:
        """The mean change of the LLR for one unit of `SCALED_LLR`."""
        return float(np.cov(self.observed.llr, self.own[0])[0, 1])

    def with_content(self, content: Content) -> "Baseline":
        """Return another baseline of the same galaxies and copies."""
        return Baseline(self.observed, content, self._copies)

    def changes(self, before: Sample, after: Sample) -> tuple[Array, Array]:
        """Return how each image's features differ in its copy, and its LLR at the same properties."""
        moved = np.nan_to_num(
            after.properties(self.content.properties) - before.properties(self.content.properties)
        )
        return self.features(after) - self.features(before), after.llr - before.llr - self._slopes @ moved

    def shift(self, name: str, parent: str = "", *, refitted: bool = True) -> Shift | None:
        """Compare a control with the same galaxies, or with their copies in ``parent``; None below two pairs.

        Unless ``refitted``, a copy keeps its parent's properties.
        """
        if (key := (name, parent, refitted)) not in self._shifts:
            self._shifts[key] = self._shift(*key)
        return self._shifts[key]

    @cached_property
    def gap(self) -> Shift | None:
        """From the galaxies to their twins, which in a user's table may have IDs of their own."""
        if not (twins := self._copies.get(TWINS)):
            return None
        if 2 * self.observed.rows["id"].isin(twins.rows["id"]).sum() >= min(
            len(self.observed.rows), len(twins.rows)
        ):
            return self.shift(TWINS)
        twins = twins.having([name for name in self.content.columns if twins.has(name)])
        value = self.features(twins) @ twins.weights - self.own @ self.observed.weights
        return Shift(value, np.full(len(value), np.nan), twins.mean("llr") - self.observed.mean("llr"))

    @property
    def lack(self) -> Shift | None:
        """How the features move as structure is lost. The twins show that less well, since they have none."""
        return self.shift("faded") or self.gap

    def _shift(self, name: str, parent: str, refitted: bool) -> Shift | None:
        if not all(one in self._copies for one in filter(None, (name, parent))):
            return None
        before, content = self.observed, self.content
        own = [*content.columns, *(content.properties + content.conditions) * refitted]
        if parent:
            before = _as_copies(before, self._copies[parent], content, own)[1]
        before, after = _as_copies(before, self._copies[name], content, own)
        if before.n < 2:
            return None
        changes, nats = self.changes(before, after)
        sets = [self._copies[one] for one in filter(None, (name, parent))]
        lacking = [column for column in content.columns if not all(one.has(column) for one in sets)]
        lacking += [SPREADS.get(column, ODDNESS) for column in lacking] + [ODDNESS] * bool(lacking)
        changes[np.isin(self.names, lacking)] = np.nan
        errors = changes.std(axis=1) / np.sqrt(before.n - 1)
        return Shift(changes @ before.weights, errors, float(nats @ before.weights))

    @cached_property
    def _slopes(self) -> Array:
        """The mean change of the LLR in nats with each property."""
        known = self.observed.having(self.content.properties)
        design = np.vstack([np.ones(len(known.rows)), known.properties(self.content.properties)])
        return np.asarray(np.linalg.lstsq(design.T, known.llr)[0][1:])

    @cached_property
    def _shrinkage(self) -> float:
        """Keeps a direction in which the galaxies hardly vary from deciding everything."""
        return min(max(_SHRINKAGE, len(self.names) / (2 * self.observed.n)), 1.0)

    @cached_property
    def covariance(self) -> Array:
        """That of the features, shrunk towards independence."""
        return np.asarray((1 - self._shrinkage) * np.cov(self.own) + self._shrinkage * np.eye(len(self.own)))

    @cached_property
    def _whitening(self) -> tuple[Array, float]:
        matrix = np.linalg.inv(np.linalg.cholesky(self.covariance))
        leverage = (1 - self._shrinkage) * np.sum((matrix @ self.own).var(axis=1)) / self.observed.n
        return matrix * np.sqrt(1 - leverage), float(1 / (1 - leverage))

    def _conditions(self, sample: Sample) -> Array:
        return np.reshape([sample.column(name) for name in self.content.conditions], (-1, len(sample.rows)))

    def _extended(self, scaled: Array, properties: Array) -> Array:
        oddness = [np.sqrt(np.mean(scaled**2, axis=0))] * self._odd
        return np.vstack(
            [scaled, np.abs(scaled[self._spread]), *oddness, scaled[0] * self._scale.standard(properties)]
        )


def _as_copies(parents: Sample, copies: Sample, content: Content, own: list[str]) -> tuple[Sample, Sample]:
    """Return the parents that have a copy, and row for row those copies. Other values are the parents'."""
    parents, rows = parents.paired_with(copies.having([name for name in content.columns if copies.has(name)]))
    names = ["dataset", "id", "galaxy_id", *content.columns, *content.properties, *content.conditions]
    changed = parents.rows[names].copy()
    changed.update(rows[rows.columns.intersection(own)].set_axis(changed.index).astype(float))
    return parents, Sample.of(changed)


class Baselines:
    """Fits each baseline once, however many simulations are held against it."""

    def __init__(self, copies: Mapping[str, Sample]) -> None:
        self._copies = copies
        self._fitted: dict[tuple[str, Content], Baseline] = {}

    def of(self, subset: str, observed: Sample, content: Content) -> Baseline:
        """Return that of a subset's observed galaxies."""
        if (subset, content) not in self._fitted:
            self._fitted[subset, content] = Baseline(observed.having(content.columns), content, self._copies)
        return self._fitted[subset, content]
