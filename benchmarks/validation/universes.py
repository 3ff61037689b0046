"""What a universe must offer to be validated on, and its references."""

import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
import yaml

from llrcore.arrays import Array

BUILT_IN = ("benchmarks.validation.bulge_disc", "benchmarks.validation.flocculent")


class Universe(Protocol):
    """A module with galaxies of known structure, and a survey of them."""

    FINE_ARCSEC: float
    NIGHTS: int

    def random_galaxy(self, rng: np.random.Generator) -> Any:
        """Return a frozen dataclass, which `render` must follow when its fields are replaced.

        It has ``mag``, ``re_arcsec``, ``axis_ratio``, ``angle_rad``, ``quiescent``, ``log_mstar_msun`` and
        ``sfr_msun_yr``.
        """

    def render(self, galaxy: Any, *, structure: float = 1.0) -> Array:
        """Return it centred and noise-free, in nMgy per fine pixel. ``structure`` scales its features."""

    def night_files(self, seed: int, night: int, observed: int) -> Iterator[tuple[str, bytes]]:
        """Yield the paths and contents of one night's share of a survey of ``observed`` galaxies."""

    def study(self, seed: int) -> dict[str, Any]:
        """Return the study that reads those files."""


def load(module: str) -> Universe:
    return cast(Universe, import_module(module))


def write_night(module: str, folder: Path, seed: int, night: int, observed: int) -> None:
    for name, data in load(module).night_files(seed, night, observed):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def train(module: str, folder: Path, seed: int, **settings: Any) -> None:
    """Run the study of the nights in ``folder`` as a user would, which leaves ``folder/out/reference``."""
    (folder / "study.yaml").write_text(yaml.safe_dump(load(module).study(seed) | settings))
    command = [
        str(Path(sys.executable).with_name("llr")),
        "run",
        f"{folder}/study.yaml",
        f"--out={folder}/out",
    ]
    subprocess.run(command, check=True, stdout=sys.stderr)
