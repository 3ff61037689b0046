"""How the galaxies needed to find missing structure fall with a network's width, steps and sample."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

import numpy as np
import pandas as pd
from scipy.special import ndtri

from benchmarks.networks.kept import Setting
from benchmarks.networks.references import simulated, toy_reference
from benchmarks.networks.toy import make_universe
from benchmarks.result import Result, markdown_table
from benchmarks.validation.sensitivity import POWER
from benchmarks.validation.sets import Draw, saved
from benchmarks.validation.universes import BUILT_IN
from llrcore.arrays import Array
from llrcore.columns import OBSERVED
from llrcore.io.frames import stack
from llrcore.io.manifest import Folder
from llrcore.model.inference import log_likelihood_maps
from llrcore.model.maps import Maps
from llrcore.model.spec import IMAGE_PX
from llrcore.shards import read_records, record_key, statistics_of
from llrcore.stats.baseline import SCALED_LLR, Baselines
from llrcore.stats.controls import control_samples
from llrcore.stats.datasets import Datasets
from llrcore.stats.evidence import STRUCTURE, Evidence, gather_evidence
from llrcore.stats.matching import match_samples
from llrcore.stats.subsets import ALL
from llrcore.stats.tolerance import SYSTEMATICS
from llrjobs.api import Reference
from llrjobs.pipeline.tensorflow_setup import load_tensorflow

if TYPE_CHECKING:
    from llrcore.model.network import PixelCNN

_SMALL, _LARGEST = Setting(2000, 16, 1200), Setting(32_000, 32, 1200, 64)
SEEDS = {
    Setting(500, 16, 1200): 1,
    Setting(2000, 16, 300): 1,
    _SMALL: 2,
    Setting(2000, 16, 4800): 1,
    Setting(2000, 32, 300, 64): 1,
    Setting(2000, 32, 600, 64): 1,
    Setting(32_000, 16, 1200): 1,
    Setting(32_000, 16, 4800): 1,
    Setting(32_000, 32, 1200): 1,
    _LARGEST: 1,
}
"""How many pairs are trained at each setting."""
_UNIVERSE, _SIMULATED, _PERCENTS = BUILT_IN[0], 800, (80, 90)
_CONTROLS = ["faded", *SYSTEMATICS]


@dataclass(frozen=True)
class Exam:
    """The images that every pair scores: held-out galaxies, simulations and controls, with their rows."""

    rows: pd.DataFrame
    pixels: Array

    @classmethod
    def of(cls, reference: Path) -> Self:
        """Take them from a finished run, whose prepared shards have the controls' pixels."""
        shards = (reference.parent / "work/prepare-observed").iterdir()
        records = {key: one for at in shards for key, one in read_records(Folder(str(at)), "scored").items()}
        observed = Reference(reference).scores.query("dataset == @OBSERVED")
        controls = saved(reference).held_out().control_scores().query("dataset in @_CONTROLS")
        keys = [record_key(OBSERVED, name) for name in observed["id"]]
        keys += [record_key(OBSERVED, name, role) for name, role in controls[["id", "dataset"]].to_numpy()]
        draw = Draw(_UNIVERSE, reference, "paired", 0, _SIMULATED)
        tables, pixels = zip(*(simulated(draw, percent) for percent in (100, *_PERCENTS)), strict=True)
        rows = stack([observed, controls, *tables]).drop(columns=["llr_repeat", "llr_outside"])
        return cls(rows, np.concatenate([[records[key]["pixels"][0] for key in keys], *pixels]))

    def scored(self, pair: Sequence["PixelCNN"]) -> pd.DataFrame:
        """Return the rows with the statistics of another pair of networks."""
        logps = (log_likelihood_maps(network, self.pixels).astype("float64") for network in pair)
        return self.rows.assign(**statistics_of(Maps(self.pixels, *logps)))


def galaxies_needed(truth: pd.DataFrame, shift: pd.Series, galaxies: float) -> float:
    """Return the sample at which the best of some tests finds a ``shift`` in `POWER` of draws.

    ``truth`` has their rows of the evidence for a true simulation, with ``galaxies`` on each side. Errors
    fall as the root of that number, and tolerances do not.
    """
    chance = truth["limit"] - truth["tolerance"] + ndtri(POWER) * truth["error"]
    return float(galaxies * ((chance / (shift.abs() - truth["tolerance"]).clip(0)) ** 2).min())


def sensitivity(rows: pd.DataFrame) -> dict[str, float]:
    """Weigh each simulation's evidence as a verdict does, and take the truth's from the others'."""
    control = rows["dataset"].isin(_CONTROLS)
    data, baselines = Datasets(rows[~control]), Baselines(control_samples(rows[control]))
    ours = data.observed.by_star_formation()

    def evidence(percent: int) -> pd.DataFrame:
        theirs = data.samples[f"structure-{percent}"].by_star_formation()
        matchings = {name: match_samples(ours[name], theirs[name]) for name in ours}
        found = cast(Evidence, gather_evidence(matchings, baselines, seed=0))
        return found.table.set_index(["statistic", "subset"]).sort_index()

    truth, galaxies = evidence(100), 2 / (1 / data.observed.n + 1 / data.samples["structure-100"].n)
    shifts = {percent: truth["value"] - evidence(percent)["value"] for percent in _PERCENTS}
    return {
        "Held-out nats a pixel": data.observed.mean("logp_observed") / IMAGE_PX**2,
        "Δ⟨LLR⟩ at 80%, nats": -shifts[80]["llr", ALL],
        "Its shift, σ": shifts[80][SCALED_LLR, ALL],
        "Shift of `structure`, σ": shifts[80][STRUCTURE, ALL],
    } | {
        f"Galaxies for {percent}%": galaxies_needed(truth.loc[STRUCTURE], shift[STRUCTURE], galaxies)
        for percent, shift in shifts.items()
    }


def run(keep: str = "build/validate") -> list[Result]:
    """``keep`` holds the reference, and may be the folder of `make validate ARGS=--keep`."""
    universe = make_universe(train=_LARGEST.galaxies, test=500)
    reference = toy_reference(_UNIVERSE, keep, 0)
    load_tensorflow(whole_node=False)
    exam = Exam.of(reference)
    found = {
        setting: pd.DataFrame(sensitivity(exam.scored(setting.pair(universe, seed))) for seed in range(seeds))
        for setting, seeds in SEEDS.items()
    }
    header = ["Galaxies", "Filters", "Steps", "Batch", *found[_SMALL]]
    lines = (
        [*map(str, astuple(setting)), *map(_cell, seeds.T.to_numpy())] for setting, seeds in found.items()
    )
    needed = {setting: seeds["Galaxies for 80%"].mean() for setting, seeds in found.items()}
    return [
        Result(
            work="Galaxies that find 80% of the structure: the largest training, against `small` on 2,000",
            ours=needed[_LARGEST],
            baseline=needed[_SMALL],
            unit="galaxies",
            note=f"± is the scatter between seeds.\n\n{markdown_table(header, lines)}",
        )
    ]


def _cell(values: Array) -> str:
    return f"{values.mean():.5g}" + (f" ± {values.std(ddof=1):.2g}" if len(values) > 1 else "")
