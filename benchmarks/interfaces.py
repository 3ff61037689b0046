"""The commands that users wait for most, against the same commands of an earlier release."""

from benchmarks.compare import scores_table
from benchmarks.release import LARGE_PX, Trial, beside_release
from benchmarks.result import Result

_FEW, _IN_RELEASE, _IN_SIMULATION = 200, 50, 500


def run(
    workers: int = 2, galaxies: int = 3200, releases: int = 20, simulations: int = 100, large: int = 6
) -> list[Result]:
    """The targets are for these sizes, which take a quarter of an hour."""
    with beside_release(workers) as trial:
        return [
            *_evaluate(trial, galaxies),
            _discover(trial, releases),
            _compare(trial, simulations),
            *_large_images(trial, large),
        ]


def _evaluate(trial: Trial, galaxies: int) -> list[Result]:
    counts = _FEW, galaxies // 4, galaxies
    few, some, many = (trial.scoring("evaluate", trial.study(f"galaxies-{n}", n)) for n in counts)
    method = f"The difference between {galaxies:,} galaxies and {counts[1]:,}, which both fill two cores."
    return [
        few.result(f"`llr evaluate`, {_FEW} galaxies", 2),
        many.each_beyond(some, galaxies - counts[1]).result("`llr evaluate`, each further galaxy", 2, method),
    ]


def _discover(trial: Trial, releases: int) -> Result:
    for number in range(releases):
        trial.study(f"releases/v{number}", _IN_RELEASE).with_name("READY").touch()
    seconds = trial.scoring("discover", trial.folder / "releases", reports=releases)
    return seconds.result(f"`llr discover`, {releases} releases of {_IN_RELEASE} galaxies", 4)


def _compare(trial: Trial, simulations: int) -> Result:
    table, rows = trial.folder / "scores.parquet", (simulations + 2) * _IN_SIMULATION
    scores_table(rows, _IN_SIMULATION, simulations).to_parquet(table, index=False)
    seconds = trial.llr("compare", table, reports=1)
    return seconds.result(f"`llr compare`, {simulations} simulations of {_IN_SIMULATION}", 4)


def _large_images(trial: Trial, count: int) -> list[Result]:
    studies = trial.study("small", count), trial.study("large", count, large=True)
    method = f"What {count} such images add to the same galaxies on small ones, over {count}."
    results = []
    for command, reports in (("check", 0), ("evaluate", 1)):
        small, large = (trial.scoring(command, study, reports) for study in studies)
        work = f"`llr {command}`, each image of {LARGE_PX:,} px"
        results.append(large.each_beyond(small, count).result(work, 4, method))
    return results
