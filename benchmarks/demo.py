"""The whole demo, from nothing to its report, against that of an earlier release."""

from dataclasses import replace

from benchmarks.release import beside_release
from benchmarks.result import Result


def run(workers: int = 2) -> list[Result]:
    """Time what ``make demo`` runs after installing."""
    with beside_release(workers) as trial:
        seconds = trial.llr("demo", "--workers", workers, reports=1)
    return [replace(seconds.result("`llr demo`", 1, "Each writes its own toy universe."), limit=300)]
