"""Check the smallest defect on a reference's card against the verdicts of toy simulations.

It only reads the folder that `make validate ARGS="--keep FOLDER"` leaves.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from llrcore.columns import TWINS
from llrcore.io.frames import stack
from llrcore.reference import SavedReference
from llrcore.stats.baseline import Baselines
from llrcore.stats.controls import control_samples
from llrcore.stats.datasets import Datasets
from llrcore.stats.detectable import FADED_LOSS, Forecast
from llrcore.stats.evidence import STRUCTURE, Contrast, Evidence, gather_evidence
from llrcore.stats.matching import FEWEST_EFFECTIVE, match_samples
from llrcore.stats.subsets import ALL

_SAMPLES = {
    "truth": {120: 10, 500: 7},
    "structure_80": {500: 3},
    "rounder": {500: 3},
    "flatter": {500: 3},
}
"""For each reference: how many samples of each kind and size."""
_MULTIPLES = (0.5, 1, 1.25, 2, 3)
_WEAKER = 0.2


def trials(home: Path) -> Iterator[dict[str, str | float]]:
    """Yield a row for each sample that is judged against one reference."""
    reference = SavedReference.at(str(home / "out/reference"))
    own = reference.held_out().scores().merge(reference.catalog(), how="left", on="id")
    sets = [
        pd.read_parquet(file)
        for kind in _SAMPLES
        for file in sorted(home.glob(f"sets/{kind}-[0-6]-*.parquet"))
    ]
    data = Datasets(stack([own, *sets]))
    copies = control_samples(reference.held_out().control_scores()) | {TWINS: data.samples[TWINS]}
    baselines, observed = Baselines(copies), data.observed.by_star_formation()
    if not (forecast := Forecast.of(data.observed, baselines)):
        raise SystemExit(f"{home} has too few held-out galaxies.")
    enough = (n for n in range(FEWEST_EFFECTIVE, 501, 5) if (forecast.structure_loss(n) or 1) <= _WEAKER)
    needed = next(enough, np.inf)
    rng = np.random.default_rng(0)
    for kind, sizes in _SAMPLES.items():
        for size, samples in sizes.items():
            order = rng.permutation(data.samples[kind].n)
            for chosen in order[: size * samples].reshape(samples, size):
                parts = data.samples[kind].where(np.sort(chosen)).by_star_formation()
                matchings = {name: match_samples(observed[name], parts[name]) for name in observed}
                evidence = gather_evidence(matchings, baselines, seed=0)
                loss = forecast.structure_loss(round(matchings[ALL].n_effective))
                if not (evidence and loss):
                    continue
                row: dict[str, str | float] = {"reference": home.name, "kind": kind, "needed": needed}
                row["tolerance"] = evidence.tolerance.along
                if kind == "structure_80":
                    yield row | {"as_loss": _as_loss(evidence.contrasts["star_forming"])}
                else:
                    yield row | {f"× {one}": _found(evidence, one * loss) for one in _MULTIPLES}


def _faded(contrast: Contrast, loss: float) -> Contrast:
    """Move a sample's statistics as the control ``faded`` does, in proportion."""
    if not (shift := contrast.baseline.shift("faded")):
        raise SystemExit("The reference lacks the control `faded`.")
    features, nats = loss / FADED_LOSS * shift.value, loss / FADED_LOSS * shift.nats
    return replace(contrast, features=contrast.features + features, nats=contrast.nats + nats)


def _found(evidence: Evidence, loss: float) -> bool:
    return Evidence({name: _faded(one, loss) for name, one in evidence.contrasts.items()}).differs


def _as_loss(contrast: Contrast) -> float:
    """Return the loss of all structure that would give this sample's amount of structure."""
    own, moved = (one.rows.set_index("statistic")["value"] for one in (contrast, _faded(contrast, 1)))
    return float(own[STRUCTURE] / (moved[STRUCTURE] - own[STRUCTURE]))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.validation.card", description=__doc__)
    parser.add_argument("folder", type=Path)
    homes = sorted(sets.parent for sets in parser.parse_args().folder.resolve().glob("*/sets"))
    if not homes:
        parser.error("that folder holds no validation")
    table = pd.DataFrame(row for home in homes for row in trials(home))
    kinds = table.query("kind != 'structure_80'").groupby("kind", sort=False)
    found = kinds[[f"× {one}" for one in _MULTIPLES]].sum()
    print(
        "Samples that differ with a multiple of the card's smallest defect, and their median tolerance (σ):"
    )
    print(found.assign(samples=kinds.size(), tolerance=kinds["tolerance"].median().round(2)).to_string())
    print(
        f"\nThe loss that features {_WEAKER:.0%} weaker resemble, and the galaxies forecast to show as much:"
    )
    print(table.groupby("reference")[["as_loss", "needed"]].mean().round(3).to_string())


if __name__ == "__main__":
    main()
