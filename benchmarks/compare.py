"""Time ``llr compare``, with its report, on a large scores table, against reading and sorting the same table.

Run ``python benchmarks/compare.py``. The table has one seed, which is the most galaxies for its rows, and
every optional column, so all of the paper's subsets, cosmic variance and the second opinion are computed.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from llrcore.columns import BOX_POSITION, CENTRAL, MASS, MORPHOLOGY, OBSERVED, SFR, TWINS

LIMIT_SECONDS = 60
LIMIT_GB = 2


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


def main() -> int:
    """Print the time and peak memory, and return 1 if either is over its limit."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument(
        "--observed", type=int, default=250_000, help="rows of observed galaxies, and of twins"
    )
    parser.add_argument("--simulations", type=int, default=2)
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"scores.{options.format}"
        table = scores_table(options.rows, options.observed, options.simulations)
        getattr(table, f"to_{options.format}")(path, index=False)
        del table
        start = time.perf_counter()
        getattr(pd, f"read_{options.format}")(path).sort_values(["dataset", "id"])
        baseline = time.perf_counter() - start

        start = time.perf_counter()
        subprocess.run([Path(sys.executable).with_name("llr"), "compare", path, "--out", folder], check=True)
        seconds = time.perf_counter() - start

    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak_gb = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6 / 1.024)
    print(f"read and sort:    {baseline:.1f} s")
    print(f"llr compare:      {seconds:.1f} s, {seconds / baseline:.0f} times that (limit {LIMIT_SECONDS} s)")
    print(f"processor time:   {usage.ru_utime + usage.ru_stime:.1f} s")
    print(f"peak memory:      {peak_gb:.2f} GB (limit {LIMIT_GB} GB)")
    return int(seconds > LIMIT_SECONDS or peak_gb > LIMIT_GB)


if __name__ == "__main__":
    sys.exit(main())
