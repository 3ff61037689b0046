"""The light of simple stellar populations, by age and metallicity: a user's table, or the built-in fit."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from llrcore.arrays import Array
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.tables.reading import column_name, read_table
from llrcore.io.tables.stored import open_hdf5, read_datasets
from llrcore.simulations.rendering import bc03

_TNG_AXES = ("LogAgeInGyr_bins", "LogMetallicity_bins")
_TNG_AB_BANDS = ("g", "r", "i", "z")
_AGE_GYR, _METALLICITY = 200, 0.2
"""No table of populations goes beyond these, unless it is in other units."""
_OLD_MAG = (3, 13)
"""One solar mass of the oldest stars, in any optical or infrared band."""


@dataclass(frozen=True)
class Populations:
    """``grid`` is the absolute AB magnitude of one solar mass formed, indexed ``[age, metallicity]``."""

    log_age_gyr: Array
    log_metallicity: Array
    grid: Array
    rest_frame: bool = False
    """Whether its band is known not to be blueshifted."""

    def magnitudes(self, age_gyr: Array, metallicity: Array) -> Array:
        """Interpolate in log age and log metallicity. Values beyond the grid take its edge's."""
        places = [
            np.interp(np.log10(np.maximum(values, 10 ** axis[0])), axis, np.arange(len(axis)))
            for values, axis in ((age_gyr, self.log_age_gyr), (metallicity, self.log_metallicity))
        ]
        return np.asarray(ndimage.map_coordinates(self.grid, places, order=1, mode="nearest"))


def built_in(band: str) -> Populations:
    """Return the fit to Bruzual & Charlot (2003). Raises `InputError` for a band that it lacks."""
    if band not in bc03.COEFFICIENTS:
        raise InputError(
            f"The built-in stellar populations have the bands {', '.join(bc03.COEFFICIENTS)}, not {band}. "
            "Set `render.populations` to a table that has it."
        )
    grid = np.array(bc03.COEFFICIENTS[band]) @ bc03.POWERS.T
    return Populations(bc03.LOG_AGE_GYR, bc03.LOG_METALLICITY, grid)


def read_populations(url: str, band: str) -> Populations:
    """Read IllustrisTNG's own file, or a table with ``age_gyr``, ``metallicity`` and ``mag_BAND``.

    Raises `InputError` unless it is a whole grid, in the units that those names state.
    """
    return _read(url, band, urls.stat(url))


@cache
def _read(url: str, band: str, _version: urls.File | None) -> Populations:
    found = _read_tng(url, band) or _read_rows(url, band)
    ages, metallicities, grid = found.log_age_gyr, found.log_metallicity, found.grid
    axes_rise = all(axis.ndim == 1 and (np.diff(axis) > 0).all() for axis in (ages, metallicities))
    if not (axes_rise and grid.shape == ages.shape + metallicities.shape and np.isfinite(grid).all()):
        raise InputError(f"{url} needs a magnitude for every pair of its ages and metallicities.")
    if not (grid.size and ages[0] <= -1 and 1 <= ages[-1] <= np.log10(_AGE_GYR)):
        raise InputError(f"{url} needs ages in Gyr, from 0.1 or less up to between 10 and {_AGE_GYR}.")
    if metallicities[-1] > np.log10(_METALLICITY):
        raise InputError(
            f"{url} has a metallicity of {10 ** metallicities[-1]:.3g}. "
            "Give mass fractions: the Sun's is 0.014."
        )
    if not _OLD_MAG[0] < (old := np.median(grid[-1])) < _OLD_MAG[1]:
        raise InputError(
            f"{url} gives its oldest stars a magnitude of {old:.3g}, where {_OLD_MAG[0]}–{_OLD_MAG[1]} is "
            "expected. Give the absolute AB magnitude of one solar mass formed."
        )
    return found


def _read_tng(url: str, band: str) -> Populations | None:
    if not re.search(r"\.(hdf5|hdf|h5)$", url.lower()):
        return None
    with open_hdf5(url) as file:
        if not all(name in file for name in _TNG_AXES):
            return None
        if band not in _TNG_AB_BANDS or f"Magnitude_{band}" not in file:
            raise InputError(f"{url} has no AB magnitudes in the band {band}.")
        datasets = read_datasets(url, *(file[name] for name in (*_TNG_AXES, f"Magnitude_{band}")))
        ages, metallicities, grid = (np.asarray(values, "float64").T for values in datasets)
        return Populations(ages, metallicities, grid, rest_frame=True)


def _read_rows(url: str, band: str) -> Populations:
    names = age, metallicity, mag = "age_gyr", "metallicity", column_name(f"mag_{band}")
    rows = read_table(url, required=names, numeric=names, only=())
    if rows.empty or not np.isfinite(rows).all(axis=None):
        raise InputError(f"{url} needs rows with a finite number under each of {', '.join(names)}.")
    if not (rows[[age, metallicity]] > 0).all(axis=None):
        raise InputError(f"{url} needs ages and metallicities above 0, not their logarithms.")
    if rows.duplicated([age, metallicity]).any():
        raise InputError(f"{url} has more than one row for the same age and metallicity.")
    if rows[age].nunique() * rows[metallicity].nunique() != len(rows):
        raise InputError(f"{url} needs a row for every pair of its ages and metallicities.")
    grid = rows.pivot(index=age, columns=metallicity, values=mag)
    return Populations(np.log10(grid.index.to_numpy()), np.log10(grid.columns.to_numpy()), grid.to_numpy())
