"""The whole demo, from nothing to its report."""

import tempfile

from benchmarks.result import Result
from benchmarks.timing import run_llr


def run(workers: int = 2) -> list[Result]:
    """Time what ``make demo`` runs after installing."""
    with tempfile.TemporaryDirectory() as folder:
        usage = run_llr("demo", "--out", folder, "--workers", workers)
    note = (
        f"Wall time with {workers} workers, writing the toy universe included; {usage.cpu_s:.0f} s of "
        f"processor time, and {usage.peak_gb:.2f} GB in the largest process."
    )
    return [Result(work="`llr demo`", ours=usage.wall_s, unit="s", limit=300, note=note)]
