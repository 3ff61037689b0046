"""The toy universe as a user's files would be: FITS images, CSV catalogues and a study."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from astropy.io import fits

from llrcore import columns
from llrcore.arrays import Array
from llrcore.io.frames import to_csv
from llrcore.mock import toy_galaxy as toy
from llrcore.seeds import generator
from llrcore.surveys.units import magnitude

SIMULATIONS: dict[str, dict[str, Any]] = {
    "structure-100": {"structure": 1.0},
    "structure-60": {"structure": 0.6},
    "structure-25": {"structure": 0.25},
    "structure-160": {"structure": 1.6},
    "smooth-quiescent-cores": {"core": 0.0},
    "grainy": {"structure": 0.6, "particles": 6000},
}
SUITE = ("structure-100", "structure-60", "structure-25", "structure-160")
"""These have the galaxies of the first, and every other simulation has its own."""
NIGHTS = 8
_FIELD_SHAPE = (1024, 1536)
_BOX_MPC = 100.0

Files = Iterator[tuple[str, bytes]]


def night_files(seed: int, night: int, observed: int) -> Files:
    """Yield one night's PSF, empty field, cutouts and catalogue, out of ``observed`` galaxies in all."""
    rng = generator(seed, "toy night", night)
    weather = toy.random_night(rng)
    folder = f"survey/night-{night}"
    yield f"{folder}/psf.fits", _fits(weather.psf())
    yield f"{folder}/field-{night}.fits", _fits(weather.field(_FIELD_SHAPE, rng))
    rows = []
    for number in range(night, observed, NIGHTS):
        rng = generator(seed, "toy observed", number)
        galaxy = toy.random_galaxy(rng)
        yield f"{folder}/cutouts/{number}.fits", _fits(weather.observe(galaxy, rng))
        rows.append(_row(number, galaxy))
    yield f"{folder}/catalog.csv", to_csv(pd.DataFrame(rows))


def simulation_files(seed: int, name: str, count: int) -> Files:
    """Yield one simulation's noise-free images and its catalogue."""
    rows = []
    for number in range(count):
        rng = generator(seed, "toy simulated", SUITE[0] if name in SUITE else name, number)
        galaxy = toy.random_galaxy(rng)
        yield f"{name}/galaxy-{number}.fits", _fits(_simulated(galaxy, rng, **SIMULATIONS[name]))
        position = dict(zip(columns.BOX_POSITION, rng.uniform(0, _BOX_MPC, 3), strict=True))
        rows.append(_row(f"galaxy-{number}", galaxy) | position)
    yield f"{name}/catalog.csv", to_csv(pd.DataFrame(rows))


def study(seed: int) -> dict[str, Any]:
    """Return the study that reads these files."""
    nights = [f"survey/night-{night}" for night in range(NIGHTS)]

    def calibration(folder: str) -> dict[str, Any]:
        return {"zero_point_mag": round(magnitude(1 / toy.COUNTS_PER_NMGY), 4), "psf": f"{folder}/psf.fits"}

    return {
        "name": "toy-universe",
        "seed": seed,
        "survey": {"name": "toy universe"},
        "observed": [
            {"images": f"{night}/cutouts/*.fits", "catalog": f"{night}/catalog.csv", **calibration(night)}
            for night in nights
        ],
        "sky": [{"fields": f"{night}/field-*.fits", **calibration(night)} for night in nights],
        "simulations": {
            name: {
                "images": f"{name}/*.fits",
                "catalog": f"{name}/catalog.csv",
                "zero_point_mag": 22.5,
                "pixel_scale_arcsec": toy.PIXEL_ARCSEC / toy.OVERSAMPLING,
            }
            | ({"suite": "structure", "parameters": dict(SIMULATIONS[name])} if name in SUITE else {})
            for name in SIMULATIONS
        },
    }


def _simulated(
    galaxy: toy.ToyGalaxy, rng: np.random.Generator, particles: int = 0, **features: float
) -> Array:
    image = toy.render(galaxy, **features)
    return toy.with_particles(image, particles, rng) if particles else image


def _row(image_id: int | str, galaxy: toy.ToyGalaxy) -> dict[str, Any]:
    return {
        "id": image_id,
        columns.MASS: galaxy.log_mstar_msun,
        columns.SFR: galaxy.sfr_msun_yr,
        columns.CENTRAL: int(galaxy.is_central),
        "true_mag": galaxy.mag,
        "bulge_fraction": galaxy.bulge_fraction,
    }


def _fits(image: Array) -> bytes:
    fits.PrimaryHDU(image).writeto(file := io.BytesIO())
    return file.getvalue()
