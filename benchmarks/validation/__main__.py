"""Judge true, defective and impostor simulations in toy universes. Exits with 1 if a target is missed."""

import argparse
import multiprocessing
import sys
import tempfile
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from pathlib import Path

from llrjobs.runners.workers import default_workers, limit_numpy_threads

limit_numpy_threads()

import pandas as pd  # noqa: E402

from benchmarks.validation import summary, trials, universes  # noqa: E402
from benchmarks.validation.kinds import DEFECTS, TRUTHS  # noqa: E402
from benchmarks.validation.sets import Draw  # noqa: E402

_OBSERVED, _GALAXIES, _POOLED = 2600, 500, 10
_DRAWS = {"truth": 14} | dict.fromkeys([*list(TRUTHS)[1:], "structure_80"], 7)
"""For each reference."""


def validate(module: str, folder: Path, seeds: list[int], pool: Executor) -> bool:
    """Print one universe's results. Impostors and the contest use the first reference."""
    rankings = []
    for seed in seeds:
        print(f"{module}, seed {seed} ...", file=sys.stderr)
        home, first = folder / f"{module}-{seed}", seed == seeds[0]
        if not (home / "out/report.html").exists():
            write = partial(universes.write_night, module, home, seed, observed=_OBSERVED)
            list(pool.map(write, range(universes.load(module).NIGHTS)))
            universes.train(module, home, seed, analysis={"second_opinion": first})
        draw = partial(Draw, module, home / "out/reference", count=_GALAXIES)
        contested = [draw(name, 0) for name in ("truth", *DEFECTS, *trials.IMPOSTORS) if first]
        list(pool.map(partial(trials.scores, for_contest=True), contested))
        repeated = [draw(name, number) for name, count in _DRAWS.items() for number in range(count)]
        list(pool.map(trials.scores, repeated))
        ranking = pool.submit(trials.judged, list(dict.fromkeys(repeated + contested)), pooled=_POOLED)
        if first:
            needed = pd.concat(pool.map(trials.contest, contested))
        rankings.append(ranking.result().assign(seed=seed))
    pd.concat(rankings).to_csv(folder / f"{module}.csv", index=False)
    parts = summary.verdicts(pd.concat(rankings)), summary.impostors(rankings[0]), summary.sensitivity(needed)
    print(f"## {module}", *(text for text, _ in parts), sep="\n\n", end="\n\n", flush=True)
    return all(met for _, met in parts)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.validation", description=__doc__)
    parser.add_argument(
        "universes", nargs="*", default=universes.BUILT_IN, help="modules, as `universes.Universe`"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="one for each reference")
    parser.add_argument(
        "--keep", type=Path, help="keep the scores in this folder, and reuse those that it has"
    )
    options = parser.parse_args()
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as temporary,
        ProcessPoolExecutor(default_workers(), spawn, trials.one_thread) as pool,
    ):
        folder = (options.keep or Path(temporary)).resolve()
        met = [validate(module, folder, options.seeds, pool) for module in options.universes]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
