"""The commands that users wait for, against the same commands of an earlier release.

Both score toy galaxies against a reference of format 1, which both can open. It needs the git history.
"""

import compileall
import io
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from astropy.io import fits

from benchmarks.compare import scores_table
from benchmarks.result import Result
from benchmarks.timing import run_command
from llrcore.toy import universe

RELEASE = "c5a392b"
_REPOSITORY = Path(__file__).parents[1]
_REFERENCE = _REPOSITORY / "tests/fixtures/version-1/reference"
_SIMULATION = "structure-100"
_FEW, _IN_RELEASE, _LARGE_PX = 200, 50, 4096


@dataclass(frozen=True)
class Seconds:
    """The wall and processor times of one piece of work, as ``[ours, the release's]``."""

    wall: np.ndarray
    cpu: np.ndarray

    def each_beyond(self, less: "Seconds", count: int) -> "Seconds":
        return Seconds((self.wall - less.wall) / count, (self.cpu - less.cpu) / count)

    def result(self, work: str, target: float | None, method: str = "") -> Result:
        ours, theirs = self.cpu
        note = f"Wall time against commit {RELEASE}; {ours:.3g} s of processor time against {theirs:.3g} s."
        ours, theirs = self.wall
        return Result(
            work=work, ours=ours, baseline=theirs, unit="s", min_ratio=target, note=f"{note} {method}".strip()
        )


class Trial:
    """A folder with the release's code and some toy galaxies."""

    def __init__(self, folder: Path, workers: int) -> None:
        self.folder, self._workers, self._runs = folder, workers, 0
        self._trees = _REPOSITORY, folder / RELEASE
        run_command("git", "-C", _REPOSITORY, "archive", "-o", folder / "code.tar", RELEASE)
        (release := self._trees[1]).mkdir()
        run_command("tar", "-xf", folder / "code.tar", "-C", release, "llrcore", "jobs")
        # Neither side pays for compiling, or for the first reading of the libraries from disk.
        for tree in self._trees:
            for package in ("llrcore", "jobs"):
                compileall.compile_dir(tree / package, quiet=1)
        run_command(sys.executable, "-c", "import astropy.wcs, scipy.stats, tensorflow")
        files = universe.simulation_files(0, _SIMULATION, _FEW)
        self._images = [fits.getdata(io.BytesIO(data)) for name, data in files if name.endswith(".fits")]

    def study(self, name: str, count: int, *, large: bool = False) -> Path:
        """Write a study of one simulation. Large images are the same galaxies on finer pixels."""
        (folder := self.folder / name).mkdir(parents=True)
        zoom = _LARGE_PX // len(self._images[0]) if large else 1
        for number in range(count):
            copy, place = divmod(number, _FEW)
            image = self._images[place] * np.float32(1 + copy / 100)  # or it would count as a repeat
            if large:
                image = np.kron(image, np.full((zoom, zoom), zoom**-2, "float32"))
                image = np.pad(image, (_LARGE_PX - len(image)) // 2, "edge")
            fits.writeto(folder / f"galaxy-{number}.fits", image)
        toy = universe.study(0)["simulations"][_SIMULATION]
        entry = {"images": "*.fits", "zero_point_mag": toy["zero_point_mag"]}
        entry["pixel_scale_arcsec"] = toy["pixel_scale_arcsec"] / zoom
        (study := folder / "study.yaml").write_text(yaml.safe_dump({"simulations": {"mine": entry}}))
        return study

    def time(self, command: str, given: Path, reports: int = 1) -> Seconds:
        """Run a command with each tree's code. It must leave this many ``reports``."""
        usages, llr = [], Path(sys.executable).with_name("llr")
        for tree in self._trees:
            self._runs += 1
            out = self.folder / f"out-{self._runs}"
            options = [] if command == "compare" else ["--reference", _REFERENCE, "--workers", self._workers]
            options += ["--out", out] if reports else []
            usages.append(run_command("env", f"PYTHONPATH={tree}:{tree}/jobs", llr, command, given, *options))
            if len(list(out.rglob("report.html"))) != reports:
                raise RuntimeError(f"`llr {command}` of {tree} did not write {reports} reports.")
        return Seconds(*np.transpose([(one.wall_s, one.cpu_s) for one in usages]))


def run(
    workers: int = 2, galaxies: int = 1600, releases: int = 6, simulations: int = 10, large: int = 6
) -> list[Result]:
    """The targets are for 20 ``releases`` and 100 ``simulations``, which take the release ten minutes."""
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder), workers)
        return [
            *_evaluate(trial, galaxies),
            _discover(trial, releases),
            _compare(trial, simulations),
            *_large_images(trial, large),
        ]


def _evaluate(trial: Trial, galaxies: int) -> list[Result]:
    few, many = (trial.time("evaluate", trial.study(str(count), count)) for count in (_FEW, galaxies))
    method = f"The difference between {galaxies:,} galaxies and {_FEW}."
    return [
        few.result(f"`llr evaluate`, {_FEW} galaxies", 2),
        many.each_beyond(few, galaxies - _FEW).result("`llr evaluate`, each further galaxy", 2, method),
    ]


def _discover(trial: Trial, releases: int) -> Result:
    for number in range(releases):
        trial.study(f"releases/v{number}", _IN_RELEASE).with_name("READY").touch()
    seconds = trial.time("discover", trial.folder / "releases", reports=releases)
    method = (
        f"Each has {_IN_RELEASE} galaxies. The target is for 20 (`--releases 20`), which share the imports."
    )
    return seconds.result(f"`llr discover`, {releases} releases", 4, method)


def _compare(trial: Trial, simulations: int) -> Result:
    table = trial.folder / "scores.parquet"
    scores_table((simulations + 2) * 500, 500, simulations).to_parquet(table, index=False)
    work, target = f"`llr compare`, {simulations} simulations of 500", 4 if simulations >= 100 else None
    method = "The target of 4× is judged only at its own size, `--simulations 100`."
    return trial.time("compare", table).result(work, target, method)


def _large_images(trial: Trial, count: int) -> list[Result]:
    studies = trial.study("small", count), trial.study("large", count, large=True)
    method = f"What {count} such images add to the same galaxies on small ones, over {count}."
    results = []
    for command, reports in (("check", 0), ("evaluate", 1)):
        small, large = (trial.time(command, study, reports) for study in studies)
        work = f"`llr {command}`, each image of {_LARGE_PX:,} px"
        results.append(large.each_beyond(small, count).result(work, 4, method))
    return results
