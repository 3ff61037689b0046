"""The verdicts on true and too smooth simulations, as the number of observed galaxies falls."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.networks.references import OBSERVED_GALAXIES, simulated, toy_reference
from benchmarks.result import Result, markdown_table
from benchmarks.validation import trials
from benchmarks.validation.sets import Draw, saved
from benchmarks.validation.universes import BUILT_IN
from llrcore.io.frames import stack
from llrcore.stats.comparison import compare
from llrcore.stats.controls import TRAINING
from llrjobs.api import Reference
from llrjobs.pipeline.tensorflow_setup import load_tensorflow

_SEEDS, _DRAWS, _SIMULATED, _DIVISORS = 3, 3, 500, (8, 4, 2, 1)
_RIGHT = {"truth": "consistent", "structure_80": "too_smooth", "structure-90": "too_smooth"}
_ENOUGH = 0.9
"""The share of right verdicts that counts. A result is NaN if no sample reaches it."""


def run(keep: str = "build/validate") -> list[Result]:
    """``keep`` holds the references, and may be the folder of `make validate ARGS=--keep`."""
    load_tensorflow(whole_node=False)
    rankings = stack(
        ranking for module in BUILT_IN for seed in range(_SEEDS) for ranking in _rankings(module, keep, seed)
    )
    rankings["right"] = rankings["verdict"] == rankings["dataset"].map(_RIGHT)
    results = []
    for name, rows in rankings.groupby("dataset"):
        shares = rows.groupby("observed")["right"].mean()
        counts = pd.crosstab([rows["observed"], rows["universe"]], rows["verdict"]).reset_index()
        results.append(
            Result(
                work=f"Observed galaxies that find `{name}` `{_RIGHT[str(name)]}` in {_ENOUGH:.0%} of draws",
                ours=shares.index[shares >= _ENOUGH].min(),
                unit="galaxies",
                note="\n\n" + markdown_table(list(counts), counts.astype(str).to_numpy().tolist()),
            )
        )
    return results


def _rankings(module: str, keep: str, seed: int) -> Iterator[pd.DataFrame]:
    """Judge fresh simulations against random shares of the held-out galaxies, their twins and controls."""
    reference = toy_reference(module, keep, seed)
    held_out, controls = Reference(reference).scores, saved(reference).held_out().control_scores()
    for number in range(_DRAWS):
        tables = [
            trials.scores(Draw(module, reference, "truth", number, _SIMULATED)),
            trials.scores(Draw(module, reference, "structure_80", number, _SIMULATED)),
            simulated(Draw(module, reference, "structure", number, _SIMULATED), 90)[0],
        ]
        ids = np.random.default_rng([seed, number]).permutation(held_out["id"].unique())
        for divisor in _DIVISORS:
            some = ids[: len(ids) // divisor]
            comparison = compare(
                stack([held_out[held_out["id"].isin(some)], *tables]),
                control_scores=controls[controls["id"].isin(some) | (controls["dataset"] == TRAINING)],
            )
            yield comparison.ranking.assign(
                universe=module.rpartition(".")[2], observed=OBSERVED_GALAXIES // divisor
            )
