"""Writing the toy universe in a process of its own, whose memory then counts against no step."""

import sys
from typing import Any

import yaml

from benchmarks.timing import run_command


def toy_study(data: str, *, observed: int, simulated: int, workers: int) -> dict[str, Any]:
    """Write the files that ``data`` lacks, and return their study. ``simulated`` counts all simulations."""
    usage = run_command(sys.executable, "-m", "benchmarks.toy", data, observed, simulated, workers)
    print(f"The toy files in {data} took {usage.wall_s:.0f} s.", flush=True)
    study: dict[str, Any] = yaml.safe_load(usage.output)
    return study


def _write(data: str, observed: int, simulated: int, workers: int) -> None:
    from llrcore.io import urls
    from llrcore.toy.universe import SIMULATIONS
    from llrjobs.runners.toy import write_toy_universe

    each = round(simulated / len(SIMULATIONS))
    study = write_toy_universe(data, seed=0, observed=observed, simulated=each, workers=workers)
    print(urls.read(study).decode())


if __name__ == "__main__":
    _write(sys.argv[1], *map(int, sys.argv[2:]))
