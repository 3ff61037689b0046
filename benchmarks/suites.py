"""Suites of toy images, scored against the demo's reference: what pairing gains, and how intervals cover.

Images are scored once, into two pools: simulated galaxies at each of `STRUCTURES`, and further galaxies that
the toy telescope observes. Each seeded suite draws its own galaxies from both, and its own parameter values.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.result import Result
from benchmarks.timing import run_llr
from llrcore.columns import MASS, OBSERVED, SFR, SUITE
from llrcore.io.frames import stack
from llrcore.mock import toy_galaxy as toy
from llrcore.reference import SavedReference
from llrcore.seeds import generator
from llrcore.stats.comparison import Comparison, compare
from llrcore.surveys.units import magnitude
from llrcore.toy.universe import NIGHTS
from llrjobs.api import Reference

TRUTH = 1.0
BELOW, ABOVE = (0.6, 0.8, 0.95), (1.05, 1.25, 1.6)
STRUCTURES = (*BELOW, TRUTH, *ABOVE)
_GALAXIES, _FRESH, _CONTROLLED = 150, 370, 130


def _galaxies(kind: str, count: int) -> dict[str, toy.ToyGalaxy]:
    return {f"{kind}{k}": toy.random_galaxy(generator(0, "suites", kind, k)) for k in range(count)}


def _catalog(galaxies: dict[str, toy.ToyGalaxy]) -> pd.DataFrame:
    rows = [(name, one.log_mstar_msun, one.sfr_msun_yr) for name, one in galaxies.items()]
    return pd.DataFrame(rows, columns=["id", MASS, SFR])


def simulated_pool(reference: Reference, count: int) -> Iterator[pd.DataFrame]:
    """Yield the scores of the same galaxies at each amount of structure."""
    galaxies = _galaxies("simulated", count)
    for structure in STRUCTURES:
        yield reference.score(
            {name: toy.render(galaxy, structure=structure) for name, galaxy in galaxies.items()},
            band="r",
            dataset=f"{structure:g}",
            zero_point_mag=22.5,
            pixel_scale_arcsec=toy.PIXEL_ARCSEC / toy.OVERSAMPLING,
            suite="toy",
            parameters={"structure": structure},
        ).table.merge(_catalog(galaxies))


def observed_pool(reference: Reference, count: int) -> Iterator[pd.DataFrame]:
    """Yield the scores of new galaxies of the true universe, on each of the demo's nights."""
    galaxies = _galaxies(OBSERVED, count)
    for number in range(NIGHTS):
        night, names = toy.random_night(generator(0, "toy night", number)), list(galaxies)[number::NIGHTS]
        table = reference.score(
            {name: night.observe(galaxies[name], generator(0, "suites", name)) for name in names},
            band="r",
            already_observed=True,
            psf=night.psf(),
            zero_point_mag=magnitude(1 / toy.COUNTS_PER_NMGY),
            pixel_scale_arcsec=toy.PIXEL_ARCSEC,
        ).table
        yield table.assign(dataset=OBSERVED).merge(_catalog(galaxies))


class Suites:
    """Draws suites from a ``pool``. A part of each observed sample is the reference's, and has controls."""

    def __init__(self, reference: str, pool: pd.DataFrame) -> None:
        self._own = Reference(reference).scores.drop(columns="is_central")
        self._controls = SavedReference.at(reference).held_out().control_scores()
        self._pool, self._fresh = pool, pool["dataset"] == OBSERVED

    def scores(self, rng: np.random.Generator, structures: list[float]) -> pd.DataFrame:
        def some(table: pd.DataFrame, count: int) -> pd.DataFrame:
            return table[table["id"].isin(rng.choice(table["id"].unique(), count, replace=False))]

        members = self._pool[self._pool["dataset"].isin([f"{value:g}" for value in structures])]
        return stack(
            [some(self._own, _CONTROLLED), some(self._pool[self._fresh], _FRESH), some(members, _GALAXIES)]
        )

    def compared(self, scores: pd.DataFrame) -> Comparison:
        return compare(scores, control_scores=self._controls)


def _coverage(suites: Suites, count: int) -> list[Result]:
    """Each suite has one or two values on either side of the truth, and none at it."""
    fits = []
    for seed in range(count):
        rng = generator(seed, "suites", "coverage")
        values = [
            one for side in (BELOW, ABOVE) for one in rng.choice(side, rng.integers(1, 3), replace=False)
        ]
        fits.append(suites.compared(suites.scores(rng, values)).trends.head(1))
    table = stack(fits)

    def covered(kind: str) -> float:
        return 100 * float(
            ((table[f"best_low{kind}"] <= TRUTH) & (table[f"best_high{kind}"] >= TRUTH)).mean()
        )

    statuses = ", ".join(f"{number} `{status}`" for status, number in table["status"].value_counts().items())
    note = (
        f"{count} suites: {statuses}. The best value is {table['best'].mean():.3f} on average, with a "
        f"scatter of {table['best'].std():.3f}. The median interval is {table['best_low'].median():.2f} to "
        f"{table['best_high'].median():.2f}."
    )
    work = "95% intervals that cover the true structure"
    return [
        Result(work=work, ours=covered(""), unit="%", higher_is_better=True, limit=95, note=note),
        Result(work=f"{work}, without the tolerance", ours=covered("_statistical"), unit="%"),
    ]


def _pairing(suites: Suites, count: int) -> list[Result]:
    """Compare two members 5% apart, and the same scores as if they were of no suite."""
    paired, unpaired = [], []
    for seed in range(count):
        scores = suites.scores(generator(seed, "suites", "pairing"), [BELOW[-1], TRUTH])
        paired.append(suites.compared(scores).pairwise)
        unpaired.append(suites.compared(scores.drop(columns=SUITE)).pairwise)
    ours, theirs = (
        table["delta_llr"].abs() / table["delta_llr_err"] for table in map(stack, (paired, unpaired))
    )
    table = stack(paired)
    note = (
        f"The least of {count} suites of {_GALAXIES} galaxies; the median is {ours.median():.1f}σ. The "
        "baseline is the median without pairing. The difference scatters by "
        f"{table['delta_llr'].abs().std():.2f} nats, and its mean error is "
        f"{table['delta_llr_err'].mean():.2f}."
    )
    work = "Matched Δ⟨LLR⟩ between variants 5% apart in structure"
    return [
        Result(
            work=work,
            ours=ours.min(),
            baseline=theirs.median(),
            unit="σ",
            higher_is_better=True,
            limit=5,
            note=note,
        )
    ]


def run(demo: str = "", suites: int = 100, observed: int = 2400, simulated: int = 1200) -> list[Result]:
    """``demo`` is the ``--out`` of a finished ``llr demo`` at its default seed. Without it, one is run."""
    with tempfile.TemporaryDirectory() as folder:
        if not demo:
            run_llr("demo", "--out", folder)
        location = str(Path(demo or folder, "reference").resolve())
        reference = Reference(location)
        drawn = Suites(
            location, stack([*observed_pool(reference, observed), *simulated_pool(reference, simulated)])
        )
        return [*_pairing(drawn, suites // 4), *_coverage(drawn, suites)]
