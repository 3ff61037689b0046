"""The stars and gas in an HDF5 file of Arepo, Gadget, EAGLE, GIZMO or SWIFT, in physical units."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import h5py
import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError
from llrcore.io.gadget.files import DamagedHdf5Error, member, open_in_part
from llrcore.io.gadget.header import DENSITY, LENGTH, MASS, TIME, Attributes, dataset_unit, read_header
from llrcore.simulations.particles.assembly import BORN, MAGNITUDE, Columns, rows_of
from llrcore.simulations.particles.frame import Frame
from llrcore.simulations.particles.layout import BANDS, Layout

STARS, GAS = "PartType4", "PartType0"
BLOCK_ROWS = 2**19
_MOST_WIDTH = 256

_MASSES = ("Masses", "Mass")
INITIAL_MASSES = ("GFM_InitialMass", "InitialMass", "InitialMasses")
_WITH_WIND = "GFM_StellarFormationTime"
FORMATION = (_WITH_WIND, "StellarFormationTime", "BirthScaleFactors", "BirthTimes")
_METALLICITY = (
    "GFM_Metallicity",
    "SmoothedMetallicity",
    "SmoothedMetalMassFractions",
    "MetalMassFractions",
    "Metallicity",
)
_TNG_MAGNITUDES = {"g": 4, "r": 5, "i": 6, "z": 7}
"""The columns of ``GFM_StellarPhotometrics`` that are AB magnitudes. The others are Vega's."""
_HYDROGEN = 0.76


@contextmanager
def open_particles(url: str, layout: Layout) -> Iterator["ParticleFile"]:
    with open_in_part(url) as file:
        yield ParticleFile(file, url, layout)


def blocks(start: int, stop: int) -> Iterator[slice]:
    """Divide rows into pieces that take little memory."""
    return (slice(first, min(first + BLOCK_ROWS, stop)) for first in range(start, stop, BLOCK_ROWS))


class ParticleFile:
    """One open file. A ``kind`` of particle is `STARS` or `GAS`."""

    def __init__(self, file: h5py.File, url: str, layout: Layout) -> None:
        self.url, self._file = url, file
        self.frame = Frame(url, layout, read_header(file, url))
        self._found: dict[str, Any] = {}

    @property
    def code(self) -> str:
        """The family of codes whose names its datasets have."""
        names = {name for kind in (STARS, GAS) for name in self.member(kind) or ()}
        marks = {
            "arepo": any(name.startswith("GFM_") for name in names) or len(self.stated.values("CutoutID")),
            "swift": names & {"InitialMasses", "MetalMassFractions", "BirthScaleFactors", "SmoothingLengths"},
            "gizmo": "ParticleChildIDsNumber" in names or len(self.stated.values("GIZMO_version")),
        }
        return next((code for code, found in marks.items() if found), "gadget")

    @cached_property
    def stated(self) -> Attributes:
        return Attributes(self._file, self.url)

    def member(self, path: str) -> Any:
        if path not in self._found:
            self._found[path] = member(self._file, path, self.url)
        return self._found[path]

    def count(self, kind: str) -> int:
        """Count the rows, wind among them. The header's own counts are often stale."""
        if (coordinates := self.member(f"{kind}/Coordinates")) is not None:
            return len(coordinates)
        if kind in (STARS, GAS) and any(getattr(one, "size", 0) for one in self._datasets(kind)):
            raise InputError(f"{self.url} lacks {kind}/Coordinates. Save or download it with them.")
        return 0

    @property
    def has_light(self) -> bool:
        """Whether its stars have ages or magnitudes."""
        return self._dataset(STARS, *FORMATION, "GFM_StellarPhotometrics", "Luminosities") is not None

    def kpc(self, kind: str) -> float:
        """Return the unit of the coordinates."""
        return self.frame.factor(LENGTH, dataset_unit(self._dataset(kind, "Coordinates"), LENGTH))

    def msun(self, kind: str, dataset: h5py.Dataset | None = None) -> float:
        """Return the unit of a dataset of masses. If it states none, that is the present masses' unit."""
        stating = (one for one in (dataset, self._dataset(kind, *_MASSES)) if one is not None)
        return self.frame.factor(MASS, next(filter(None, (dataset_unit(one, MASS) for one in stating)), None))

    def positions_kpc(self, kind: str, rows: slice) -> Array:
        if (coordinates := self._dataset(kind, "Coordinates")).shape[1:] != (3,):
            raise DamagedHdf5Error(self.url, f"has {kind}/Coordinates of the shape {coordinates.shape}")
        return _read(coordinates, rows) * self.kpc(kind)

    def masses_msun(self, kind: str, rows: slice) -> Array:
        if (masses := self._dataset(kind, *_MASSES)) is not None:
            return _read(masses, rows) * self.msun(kind, masses)
        table, place = self.stated.values("MassTable"), int(kind[-1])
        if len(table) <= place or not table[place] > 0:
            raise InputError(f"{self.url} lacks {kind}/Masses. Save or download it with them.")
        return np.full(rows.stop - rows.start, float(table[place]) * self.frame.factor(MASS))

    def are_stars(self, rows: slice) -> Array:
        """Tell stars from the wind that Arepo keeps among them, with a formation time of 0 or less."""
        if (formed := self._dataset(STARS, _WITH_WIND)) is None:
            return np.ones(rows.stop - rows.start, bool)
        return ~(_read(formed, rows) <= 0)

    def columns(self, kind: str, rows: slice, position_kpc: Array, kept: Array) -> Columns:
        """Return all that the file has of the ``kept`` among some rows, given their positions."""
        found = {"position_kpc": position_kpc, "mass_msun": self.masses_msun(kind, rows)}
        found |= self._of_stars(rows) if kind == STARS else self._of_gas(rows)
        if (metals := self._dataset(kind, *_METALLICITY)) is not None:
            whole_msun = found.get("initial_mass_msun", found["mass_msun"])
            found["metallicity"] = self._metallicity(metals, rows, whole_msun)
        return rows_of(found, kept & self.are_stars(rows) if kind == STARS else kept)

    def _of_stars(self, rows: slice) -> Columns:
        found, now = {}, self.frame.header.time
        if now is not None and (self.count("PartType2") or self.count("PartType3")):
            raise InputError(
                f"{self.url} is an isolated run with disc or bulge particles, which have no ages. Give "
                "all of its stars as a table, with `age_gyr`."
            )
        if (initial := self._dataset(STARS, *INITIAL_MASSES)) is not None:
            found["initial_mass_msun"] = _read(initial, rows) * self.msun(STARS, initial)
        if (formed := self._dataset(STARS, *FORMATION)) is not None and now is None:
            found[BORN] = _read(formed, rows)
        elif formed is not None:
            if TIME not in self.frame.header.units:
                raise InputError(
                    f"{self.url} is not cosmological, and does not state its unit of time. Give its stars "
                    "as a table, with `age_gyr`."
                )
            found["age_gyr"] = (now - _read(formed, rows)) * self.frame.factor(TIME)
        return found | {MAGNITUDE + band: values for band, values in self._magnitudes(rows).items()}

    def _magnitudes(self, rows: slice) -> Columns:
        if (photometrics := self._dataset(STARS, "GFM_StellarPhotometrics")) is not None:
            values = photometrics[rows]
            return {band: values[:, column].copy() for band, column in _TNG_MAGNITUDES.items()}
        luminosities, names = (
            self._dataset(STARS, "Luminosities"),
            self.member("SubgridScheme/NamedColumns/Luminosities"),
        )
        if luminosities is None or names is None:
            return {}
        bands = [name.removeprefix("GAMA_") for name in names.asstr()[:_MOST_WIDTH]]
        with np.errstate(divide="ignore", invalid="ignore"):
            values = -2.5 * np.log10(luminosities[rows])  # SWIFT's are in maggies at 10 pc
        return {band: values[:, bands.index(band)].copy() for band in BANDS if band in bands}

    def _of_gas(self, rows: slice) -> Columns:
        found = {}
        if (density := self._dataset(GAS, "Density", "Densities")) is not None:
            own = dataset_unit(density, DENSITY)
            unit = self.frame.physical(own) if own else self.msun(GAS) / self.kpc(GAS) ** 3
            found["density_msun_kpc3"] = _read(density, rows) * unit
        if (neutral := self._dataset(GAS, "NeutralHydrogenAbundance")) is not None:
            found["neutral_hydrogen_fraction"] = _read(neutral, rows) * _HYDROGEN
        # Gadget and its forks write M☉/yr whatever their units. A negative rate records an earlier time.
        if (rate := self._dataset(GAS, "StarFormationRate")) is not None:
            found["sfr_msun_yr"] = _read(rate, rows).clip(0)
        return found

    def _metallicity(self, metals: h5py.Dataset, rows: slice, whole_msun: Array) -> Array:
        """GIZMO's first column is the total. Magneticum's are the masses of helium and of each metal."""
        values = _read(metals, rows)
        if values.ndim == 1:
            return values
        if (unit := dataset_unit(metals, MASS)) and unit.factor >= 1:
            return np.asarray(values[:, 1:].sum(axis=1) * self.frame.physical(unit) / whole_msun)
        return values[:, 0].copy()

    def _datasets(self, kind: str) -> list[Any]:
        return [self.member(f"{kind}/{name}") for name in self.member(kind) or ()]

    def _dataset(self, kind: str, *names: str) -> Any:
        """Return the first of these that the file has."""
        for name in names:
            if (dataset := self.member(f"{kind}/{name}")) is not None:
                if len(dataset) != self.count(kind) or dataset.size > _MOST_WIDTH * len(dataset):
                    raise DamagedHdf5Error(
                        self.url,
                        f"has {kind}/{name} of the shape {dataset.shape}, for {self.count(kind):,} particles",
                    )
                return dataset
        return None


def _read(dataset: h5py.Dataset, rows: slice) -> Array:
    return np.asarray(dataset[rows], "float64")
