"""Memory and time of rendering some galaxies of a large snapshot, against a box that holds only them."""

import tempfile
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import yaml

from benchmarks.result import Result
from benchmarks.timing import Usage, run_llr
from llrcore.arrays import Array
from llrcore.simulations.particles.assembly import MOST_PARTICLES

_EACH, _CHUNKS, _BOX, _HUBBLE = 20_000, 16, 75_000.0, 0.6774
_HEADER = {"HubbleParam": _HUBBLE, "Omega0": 0.3089, "Redshift": 0, "Time": 1, "BoxSize": _BOX}
_HEADER |= {"UnitLength_in_cm": 3.085678e21, "UnitMass_in_g": 1.989e43}
_WIDTHS: dict[str, tuple[int, ...]] = {"Coordinates": (3,), "GFM_StellarPhotometrics": (8,)}
_WIDTHS |= dict.fromkeys(("Masses", "GFM_InitialMass", "GFM_Metallicity", "GFM_StellarFormationTime"), ())


def run(stars: int = 100_000_000, galaxies: int = 40) -> list[Result]:
    """Time ``llr render`` with one worker, which reads and renders as the step that prepares images does."""
    lengths = np.full((stars - MOST_PARTICLES) // _EACH + 1, _EACH)
    lengths[0] = MOST_PARTICLES
    many = np.linspace(1, len(lengths) - 1, 4 * galaxies).astype(int).tolist()
    few = many[::4]
    with tempfile.TemporaryDirectory() as name:
        large, small = Path(name, "large"), Path(name, "small")
        _write_box(large, lengths, [0, *many])
        _write_box(small, lengths[few], range(galaxies))
        _render(small, [0])  # compiles the kernels, if they are not cached yet
        baseline, ours, more = _render(small, range(galaxies)), _render(large, few), _render(large, many)
        by_centres, largest = _render(large, few, by_centres=True), _render(large, [0])
    box = f"a box of {lengths.sum():,} stars"
    each_s = (more.cpu_s - ours.cpu_s) / (len(many) - len(few))
    return [
        Result(
            work=f"{galaxies} galaxies of {box}",
            ours=ours.cpu_s,
            baseline=baseline.cpu_s,
            unit="s",
            min_ratio=0.8,
            note=(
                "Processor time of `llr render`, with its start. The baseline's box holds only those "
                f"galaxies, of {_EACH:,} stars each. {len(many)} galaxies take {more.cpu_s:.1f} s, or "
                f"{each_s:.3f} s for each further one. With a table of centres in place of Subfind, which "
                f"costs one pass over the coordinates, {galaxies} take {by_centres.cpu_s:.1f} s. The files "
                "are sparse, so the disk's own speed plays no part."
            ),
        ),
        Result(
            work="A worker's memory on that box",
            ours=max(one.peak_gb for one in (largest, more, by_centres)),
            unit="GB",
            limit=2,
            note=(
                f"The peak is for a galaxy of {MOST_PARTICLES:,} stars, the most that are rendered, which "
                f"takes {largest.cpu_s:.0f} s. The {len(many)} galaxies need {more.peak_gb:.2f} GB."
            ),
        ),
    ]


def _centres(count: int) -> Array:
    return np.random.default_rng(0).uniform(0, _BOX, (count, 3))


def _write_box(folder: Path, lengths: Array, filled: Sequence[int]) -> None:
    """Write a snapshot and its catalogue. Only the ``filled`` subhalos' rows take room on disk."""
    folder.mkdir()
    first, centres = np.cumsum(lengths) - lengths, _centres(len(lengths))
    edges = np.linspace(0, lengths.sum(), _CHUNKS + 1).astype(int)
    for chunk, (start, stop) in enumerate(pairwise(edges)):
        with h5py.File(folder / f"snap_099.{chunk}.hdf5", "w") as file:
            file.create_group("Header").attrs.update(_HEADER | {"NumFilesPerSnapshot": _CHUNKS})
            stars = file.create_group("PartType4")
            for name, width in _WIDTHS.items():
                stars.create_dataset(
                    name, (stop - start, *width), "f8" if name == "Coordinates" else "f4", fill_time="never"
                )
            for number in filled:
                begin, end = max(first[number], start), min(first[number] + lengths[number], stop)
                for row in range(begin, end, _EACH):  # in pieces, since a child inherits our peak memory
                    count = min(_EACH, end - row)
                    for name, values in _stars(count, lengths[number], centres[number], row).items():
                        stars[name][row - start : row - start + count] = values
    with h5py.File(folder / "fof_subhalo_tab_099.0.hdf5", "w") as file:
        file.create_group("Header").attrs.update(_HEADER)
        counts = np.outer(lengths, np.arange(6) == 4)
        file.update(
            {"Subhalo/SubhaloLenType": counts, "Group/GroupLenType": counts, "Subhalo/SubhaloPos": centres}
        )
        file["Subhalo/SubhaloGrNr"] = np.arange(len(lengths))
        file["Subhalo/SubhaloMassType"] = np.zeros(counts.shape)


def _stars(count: int, in_galaxy: int, centre: Array, seed: int) -> dict[str, Array]:
    rng, mass = np.random.default_rng(seed), np.full(count, 1 / in_galaxy)
    return {
        "Coordinates": (centre + rng.laplace(size=(count, 3)) * [1.5, 1.5, 0.3]) % _BOX,
        "Masses": mass,
        "GFM_InitialMass": 1.7 * mass,
        "GFM_Metallicity": np.full(count, 0.02),
        "GFM_StellarFormationTime": rng.uniform(0.2, 1, count),
        "GFM_StellarPhotometrics": np.full((count, 8), -21 + 2.5 * np.log10(in_galaxy)),
    }


def _render(folder: Path, chosen: Sequence[int], *, by_centres: bool = False) -> Usage:
    """The catalogue's masses mark the chosen subhalos, for a cut to pick."""
    catalog = folder / "fof_subhalo_tab_099.0.hdf5"
    with h5py.File(catalog, "a") as file:
        masses = file["Subhalo/SubhaloMassType"]
        masses[:, 4], count = np.where(np.isin(np.arange(len(masses)), chosen), 1, 0.01), len(masses)
    entry: dict[str, object] = {"catalog": catalog.name, "cuts": {"log_mstar_msun": [10, None]}}
    if by_centres:
        centres = pd.DataFrame(_centres(count) / 1000 / _HUBBLE, columns=["x_mpc", "y_mpc", "z_mpc"])
        centres.iloc[list(chosen)].to_csv(folder / "centres.csv", index_label="id")
        entry = {"catalog": "centres.csv"}
    entry |= {"snapshot": "snap_099.*.hdf5", "redshift": 0.05}
    (folder / "study.yaml").write_text(
        yaml.safe_dump({"simulations": {"box": entry}, "max_reject_fraction": 0})
    )
    with tempfile.TemporaryDirectory() as out:
        return run_llr("render", folder / "study.yaml", "--out", out, "--workers", 1)
