"""Timing a command with this code and with that of an earlier release.

Both score toy galaxies against a reference of format 1, which both can open. It needs the git history.
"""

import compileall
import io
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from astropy.io import fits

from benchmarks.result import Result
from benchmarks.timing import Usage, run_command
from llrcore.toy import universe

RELEASE = "c5a392b"
_REPOSITORY = Path(__file__).parents[1]
REFERENCE = _REPOSITORY / "tests/fixtures/version-1/reference"
_SIMULATION = "structure-100"
_DIFFERENT_GALAXIES = 200
LARGE_PX = 4096


@dataclass(frozen=True)
class Seconds:
    """The wall and processor times of one piece of work, as ``[ours, the release's]``."""

    wall: np.ndarray
    cpu: np.ndarray

    @classmethod
    def of(cls, usages: list[Usage]) -> "Seconds":
        return cls(*np.transpose([(one.wall_s, one.cpu_s) for one in usages]))

    def each_beyond(self, less: "Seconds", count: int) -> "Seconds":
        return Seconds((self.wall - less.wall) / count, (self.cpu - less.cpu) / count)

    def result(self, work: str, target: float | None = None, method: str = "") -> Result:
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
        files = universe.simulation_files(0, _SIMULATION, _DIFFERENT_GALAXIES)
        self._images = [fits.getdata(io.BytesIO(data)) for name, data in files if name.endswith(".fits")]

    def study(self, name: str, count: int, *, large: bool = False) -> Path:
        """Write a study of one simulation. Large images are the same galaxies on finer pixels."""
        (folder := self.folder / name).mkdir(parents=True)
        zoom = LARGE_PX // len(self._images[0]) if large else 1
        for number in range(count):
            copy, place = divmod(number, _DIFFERENT_GALAXIES)
            image = self._images[place] * np.float32(1 + copy / 100)  # or it would count as a repeat
            if large:
                image = np.kron(image, np.full((zoom, zoom), zoom**-2, "float32"))
                image = np.pad(image, (LARGE_PX - len(image)) // 2, "edge")
            fits.writeto(folder / f"galaxy-{number}.fits", image)
        toy = universe.study(0)["simulations"][_SIMULATION]
        entry = {"images": "*.fits", "zero_point_mag": toy["zero_point_mag"]}
        entry["pixel_scale_arcsec"] = toy["pixel_scale_arcsec"] / zoom
        (study := folder / "study.yaml").write_text(yaml.safe_dump({"simulations": {"mine": entry}}))
        return study

    def llr(self, *words: object, reports: int = 0) -> Seconds:
        """Run a command with each tree's code. It must leave this many ``reports`` under an ``--out``."""
        usages = []
        for tree in self._trees:
            self._runs += 1
            out = self.folder / f"out-{self._runs}"
            options = ["--out", out] if reports else []
            usages.append(_with_code(tree, Path(sys.executable).with_name("llr"), *words, *options))
            if len(list(out.rglob("report.html"))) != reports:
                raise RuntimeError(f"`llr {words[0]}` of {tree} did not write {reports} reports.")
            shutil.rmtree(out, ignore_errors=True)
        return Seconds.of(usages)

    def scoring(self, command: str, given: Path, reports: int = 1) -> Seconds:
        """Run a command that takes the reference."""
        return self.llr(command, given, "--reference", REFERENCE, "--workers", self._workers, reports=reports)

    def python(self, program: str, *arguments: object) -> Seconds:
        return Seconds.of(
            [_with_code(tree, sys.executable, "-c", program, *arguments) for tree in self._trees]
        )


@contextmanager
def beside_release(workers: int) -> Iterator[Trial]:
    with tempfile.TemporaryDirectory() as folder:
        yield Trial(Path(folder), workers)


def _with_code(tree: Path, *command: object) -> Usage:
    return run_command("env", f"PYTHONPATH={tree}:{tree}/jobs", "PYTHONSAFEPATH=1", *command)
