"""``llr compare``, with its report, on a large scores table, against reading and sorting the same table.

The table has one seed, which is the most galaxies for its rows, and every optional column, so all of the
paper's subsets, cosmic variance and the second opinion are computed.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.result import Result
from benchmarks.timing import run_llr
from llrcore.columns import BOX_POSITION, CENTRAL, MASS, MORPHOLOGY, OBSERVED, SFR, TWINS


def scores_table(rows: int, observed: int, simulations: int) -> pd.DataFrame:
    """Return shuffled rows: observed galaxies, their twins, and the rest split among the simulations."""
    rng = np.random.default_rng(0)
    sizes = [observed, observed, *[(rows - 2 * observed) // simulations] * simulations]
    names = [OBSERVED, TWINS, *(f"simulation-{index}" for index in range(simulations))]
    structure = np.repeat([1.0, 0.0, *np.linspace(1.0, 0.5, simulations)], sizes)
    n = sum(sizes)
    mag = rng.normal(0, 0.8, n) + np.repeat([0.0, 0.0, *[0.3] * simulations], sizes)
    mass = rng.uniform(9.5, 11.2, n)
    table = pd.DataFrame(
        {
            "dataset": pd.array(names, dtype="str").repeat(sizes),
            "id": pd.Series(np.concatenate([np.arange(size) for size in sizes])).astype("str"),
            "llr": 100 * structure * np.exp(-0.8 * mag + rng.normal(0, 0.5, n)) + 25 * rng.standard_t(3, n),
            "mag": 16.5 + mag,
            "re_arcsec": 3 * 10 ** (-0.12 * mag + rng.normal(0, 0.18, n)),
            "sersic_n": 2 * 10 ** rng.normal(0, 0.25, n),
            MASS: mass,
            SFR: 10 ** (mass + rng.normal(-10.8, 0.8, n)),
            CENTRAL: rng.integers(2, size=n),
            **{name: rng.random(n) for name in (*BOX_POSITION, *MORPHOLOGY)},
        }
    )
    return table.sample(frac=1, random_state=0, ignore_index=True)


def run(
    rows: int = 1_000_000, observed: int = 250_000, simulations: int = 2, table_format: str = "parquet"
) -> list[Result]:
    """Measure the time and peak memory, and then `many_simulations`. ``table_format`` may also be ``csv``."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"scores.{table_format}"
        getattr(scores_table(rows, observed, simulations), f"to_{table_format}")(path, index=False)
        started = time.perf_counter()
        getattr(pd, f"read_{table_format}")(path).sort_values(["dataset", "id"])
        baseline_s = time.perf_counter() - started
        usage = run_llr("compare", path, "--out", folder)

    work = f"`llr compare`, {rows:,} rows"
    note = f"Wall time; {usage.cpu_s:.0f} s of processor time. The baseline only reads and sorts the table."
    return [
        Result(work=work, ours=usage.wall_s, baseline=baseline_s, unit="s", limit=60, note=note),
        Result(work=f"{work}: peak memory", ours=usage.peak_gb, unit="GB", limit=2),
        *many_simulations(),
    ]


def many_simulations(simulations: int = 100, galaxies: int = 500) -> list[Result]:
    """Measure the time, and the size of the page. The observed galaxies are as many as a simulation's."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "scores.parquet"
        scores_table((simulations + 2) * galaxies, galaxies, simulations).to_parquet(path, index=False)
        usage = run_llr("compare", path, "--out", folder)
        page_mb = (Path(folder) / "report.html").stat().st_size / 1e6

    work = f"`llr compare`, {simulations} simulations of {galaxies}"
    return [
        Result(
            work=work, ours=usage.wall_s, unit="s", note=f"Wall time; {usage.cpu_s:.0f} s of processor time."
        ),
        Result(work=f"{work}: its page", ours=page_mb, unit="MB", limit=10),
    ]
