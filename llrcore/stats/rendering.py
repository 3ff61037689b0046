"""How much of a verdict is the rendering, from galaxies that were also drawn in other ways."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from llrcore.columns import NOISIER, SMOOTHINGS, change_column
from llrcore.findings import Finding
from llrcore.stats.evidence import Contrast, Evidence
from llrcore.stats.matching import Matching
from llrcore.stats.noise import Noise
from llrcore.stats.sample import Sample
from llrcore.stats.subsets import ALL

NOISE_FREE = "without_particle_noise"
_WAYS = {NOISE_FREE: (NOISIER, -1), **{name: (name, 1) for name in SMOOTHINGS}}
"""Each is a multiple of a measured change. A half of the stars adds as much noise as all of them have."""
_WORDS = {NOISE_FREE: "without its particle noise"} | {
    name: f"with {factor:g} times the smoothing length" for name, factor in SMOOTHINGS.items()
}
_SOURCE = "rendering"
_FEWEST_VARIED = 5
_SHARE_WORTH_NAMING = 1 / 3


@dataclass(frozen=True)
class Renderings:
    """A simulation's ``own`` evidence, and what it would be under each of the other ``ways`` to render it."""

    dataset: str
    own: Evidence
    ways: Mapping[str, Evidence]
    is_rendered: bool

    @classmethod
    def of(cls, evidence: Evidence, matchings: Mapping[str, Matching]) -> Self:
        """A subset in which too few galaxies were drawn again confirms nothing, and is left out."""
        ways = {}
        for way, (variant, sign) in _WAYS.items():
            moved = {
                name: found
                for name, one in evidence.contrasts.items()
                if (found := _moved(one, matchings[name], variant, sign))
            }
            if ALL in moved:
                ways[way] = Evidence(moved)
        simulation = matchings[ALL].other
        return cls(simulation.name, evidence, ways, simulation.has(change_column(NOISIER, "llr")))

    @property
    def noise_share(self) -> float:
        """The least share of the separation that goes with the particle noise; NaN if nothing differs."""
        if NOISE_FREE not in self.ways or not (self.own.differs and self.own.separation.value):
            return np.nan
        return max(1 - self.ways[NOISE_FREE].separation.value / self.own.separation.value, 0)

    def verdict(self, word: str, reason: str) -> tuple[str, str]:
        """Keep only as much of a verdict as holds under other smoothing.

        Noise is a true failing of a simulation, so it excuses no difference. But it may hide one.
        """
        if self.is_rendered and not self.ways:
            return "inconclusive", "Too few of its galaxies were rendered again to test their smoothing."
        for way, other in self.ways.items():
            if word == "consistent" and other.differs:
                return "inconclusive", f"No difference exceeds the errors, but one would {_WORDS[way]}."
            if way != NOISE_FREE and self.own.differs and not other.differs:
                return "inconclusive", f"It differs as rendered, but that is not confirmed {_WORDS[way]}."
        for way in SMOOTHINGS.keys() & self.ways.keys():
            if word.startswith("too_") and self.ways[way].directions != self.own.directions:
                return (
                    "different",
                    f"{reason} The sign of its difference in structure depends on the smoothing.",
                )
        return word, reason

    def diagnosis(self) -> Iterator[str]:
        """Yield a sentence for each part of the rendering that explains much of a difference."""
        if (share := self.noise_share) >= _SHARE_WORTH_NAMING:
            yield f"Particle noise causes at least {share:.0%} of its separation, so it needs more stars."
        for way in (way for way in SMOOTHINGS if way in self.ways and self.own.differs):
            if (other := self.ways[way].separation.value) <= (
                1 - _SHARE_WORTH_NAMING
            ) * self.own.separation.value:
                yield f"Its separation would be {other:.2f} {_WORDS[way]}."

    def findings(self) -> list[Finding]:
        """Return a note of what each other way changes."""
        if not self.ways:
            return []
        parts = [
            f"{other.separation.value:.2f} and {other.contrasts[ALL].nats:+.1f} {_WORDS[way]}"
            for way, other in self.ways.items()
        ]
        message = (
            f"Its separation is {self.own.separation.value:.2f}, and its matched Δ⟨LLR⟩ "
            f"{self.own.contrasts[ALL].nats:+.1f} nats. They would be {'; '.join(parts)}."
        )
        return [Finding(self.dataset, "rendering_share", "note", message.replace("-", "−"))]

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield its rows of ``tables/rendering``."""
        for way, other in self.ways.items():
            whole, own = other.contrasts[ALL], self.own.contrasts[ALL]
            yield {
                "dataset": self.dataset,
                "rendering": way,
                "delta_llr_change": whole.nats - own.nats,
                "delta_llr_change_err": np.sqrt(whole.noises_in_nats[-1].variance),
                "separation": other.separation.value,
                "separation_err": other.separation.error,
                "differs": other.differs,
                "noise_share": self.noise_share if way == NOISE_FREE else np.nan,
            }


def _moved(contrast: Contrast, matching: Matching, variant: str, sign: int) -> Contrast | None:
    """Add the weighted mean change of the galaxies that were drawn again, and its error, if there are any."""
    content, simulation = contrast.baseline.content, matching.other
    names = {change_column(variant, name): name for name in (*content.columns, *content.properties)}
    measured = [column for column, name in names.items() if name in content.columns]
    if not simulation.has(*measured):
        return None
    columns = [*measured, *content.columns]
    chosen = np.isfinite([simulation.column(name) for name in columns]).all(axis=0) & (matching.weights > 0)
    before, weights = simulation.where(chosen), matching.weights[chosen] / (matching.weights @ chosen or 1)
    if (count := before.effective_size(weights)) < _FEWEST_VARIED:
        return None
    changed = {}
    for column, name in ((column, name) for column, name in names.items() if before.has(column)):
        own, change = before.column(name), before.column(column)
        # Properties change by factors, so that they stay positive.
        changed[name] = own + sign * change if name in content.columns else own * (1 + change / own) ** sign
    features, nats = contrast.baseline.changes(before, Sample.of(before.rows.assign(**changed)))
    changes = np.vstack([nats, features])
    mean = changes @ weights
    factor = before.sum_by_galaxy((changes - mean[:, None]) * weights) * np.sqrt(count / (count - 1))
    return replace(
        contrast,
        nats=contrast.nats + mean[0],
        noises_in_nats=[*contrast.noises_in_nats, Noise(_SOURCE, simulation.name, factor[:1], count - 1)],
        features=contrast.features + mean[1:],
        noises=[*contrast.noises, Noise(_SOURCE, simulation.name, factor[1:], count - 1)],
    )
