"""How soon ``llr --help`` answers."""

from statistics import median

from benchmarks.result import Result
from benchmarks.timing import run_llr

_RUNS = 9


def run() -> list[Result]:
    """Time the command from outside, with Python's own start."""
    usages = [run_llr("--help") for _ in range(_RUNS)]
    wall_s, cpu_s = median(one.wall_s for one in usages), median(one.cpu_s for one in usages)
    note = f"The median wall time of {_RUNS} runs; {cpu_s:.2f} s of processor time."
    return [Result(work="`llr --help`", ours=wall_s, unit="s", limit=0.3, note=note)]
