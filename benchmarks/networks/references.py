"""Toy references as `make validate` keeps them, and simulations with a share of the true structure."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.validation import universes
from benchmarks.validation.sets import Draw
from llrcore.arrays import Array

OBSERVED_GALAXIES = 2600


def toy_reference(module: str, folder: str, seed: int) -> Path:
    """Return the reference of a universe, and first run its study if ``folder`` does not have it."""
    home = Path(folder, f"{module}-{seed}").resolve()
    if not (home / "out/report.html").exists():
        for night in range(universes.load(module).NIGHTS):
            universes.write_night(module, home, seed, night, OBSERVED_GALAXIES)
        universes.train(module, home, seed)
    return home / "out/reference"


def simulated(draw: Draw, percent: int) -> tuple[pd.DataFrame, Array]:
    """Return scores and pixels. A draw has the same galaxies and skies at every ``percent`` of structure."""
    kept = draw.reference.parents[1] / "sets" / f"{draw.name}-{draw.number}-{draw.count}-{percent}.parquet"
    if not kept.exists():
        table, maps = draw.scored(lambda one, share: one.render(share), percent / 100)
        kept.parent.mkdir(exist_ok=True)
        np.save(kept.with_suffix(".npy"), [maps[name].pixels for name in table["id"]])
        table.assign(dataset=f"structure-{percent}").to_parquet(kept)
    return pd.read_parquet(kept), np.load(kept.with_suffix(".npy"))
