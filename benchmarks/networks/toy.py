"""Network pixels of the toy universe, made in memory where Astropy, GalSim and TensorFlow are absent."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.imaging.background import subtract_sky
from llrcore.imaging.fit import fit_sersic
from llrcore.imaging.pixels import PixelTransform
from llrcore.mock import toy_galaxy as toy
from llrcore.seeds import generator

_TRANSFORM = PixelTransform(1000 / toy.COUNTS_PER_NMGY)
_ELECTRONS_PER_NMGY = toy.GAIN * toy.COUNTS_PER_NMGY
_NIGHTS = [toy.random_night(generator(0, "toy night", night)) for night in range(8)]
_SKY_COUNTS = float(np.median([night.sky_counts for night in _NIGHTS]))

SKY_RMS = _TRANSFORM.sky_rms(np.sqrt(_SKY_COUNTS / toy.GAIN) / toy.COUNTS_PER_NMGY)


@dataclass(frozen=True)
class Universe:
    """Stored sets of images. Each is ``(n, 1, 32, 32)``; the 60% simulation has galaxies of its own."""

    folder: Path

    def images(self, name: str, *, twins: bool = False) -> Array:
        """Return the set ``train``, ``validation``, ``test`` or ``structure-60``, or its twins."""
        images: Array = np.load(self.folder / f"{name}.npy", mmap_mode="r")[:, int(twins)]
        return images


def make_universe(*, train: int, test: int) -> Universe:
    """Make the sets under ``build/``, unless they are there."""
    folder = Path("build", f"toy-pixels-{train}-{test}").absolute()
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["OPENBLAS_NUM_THREADS"], threads = "1", os.environ.get("OPENBLAS_NUM_THREADS", "")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for name, count in {"train": train, "validation": test, "test": test, "structure-60": test}.items():
            if not (file := folder / f"{name}.npy").exists():
                made = pool.map(partial(_galaxy, name), range(count), chunksize=32)
                np.save(file, np.stack([images for images in made if images is not None]))
    os.environ["OPENBLAS_NUM_THREADS"] = threads
    return Universe(folder)


def _galaxy(name: str, number: int) -> Array | None:
    """Return a galaxy's pixels and, unless it is simulated, its twin's; None if the fitter rejects it."""
    rng, night = generator(0, "toy pixels", name, number), _NIGHTS[number % len(_NIGHTS)]
    simulated = name == "structure-60"
    counts = night.observe(toy.random_galaxy(rng), rng, structure=0.6 if simulated else 1.0)
    with suppress(UnusableImageError):
        stamps = [subtract_sky(counts / toy.COUNTS_PER_NMGY)]
        model = fit_sersic(stamps[0], night.psf(), electrons_per_nmgy=_ELECTRONS_PER_NMGY).image
        if not simulated:
            light = rng.poisson(np.maximum(model, 0) * _ELECTRONS_PER_NMGY) / _ELECTRONS_PER_NMGY
            stamps.append(subtract_sky(light + night.field(light.shape, rng) / toy.COUNTS_PER_NMGY))
        return np.stack([_TRANSFORM.views(stamp.image, np.zeros(1)) for stamp in stamps])
    return None
