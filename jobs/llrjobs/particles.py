"""One galaxy's particles for `api.Reference.score`: from a file, from arrays, or from pynbody or yt."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from os import PathLike, fspath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from llrcore.arrays import Array
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.gadget.files import HDF5_SUFFIX
from llrcore.io.gadget.header import Header
from llrcore.simulations.particles.assembly import BORN, MAGNITUDE, POSITION, Columns, centred, galaxy_of
from llrcore.simulations.particles.frame import Frame
from llrcore.simulations.particles.galaxy import Gas, Particles
from llrcore.simulations.particles.hdf5 import FORMATION, INITIAL_MASSES, STARS, open_particles
from llrcore.simulations.particles.layout import Layout
from llrcore.simulations.particles.reading import read_file
from llrjobs.study.wrong_keys import validated

__all__ = ["Particles", "from_arrays", "from_file", "from_pynbody", "from_yt"]

_UNITS = {
    POSITION: ("kpc", "kpc"),
    "mass_msun": ("Msun", "Msol"),
    "initial_mass_msun": ("Msun", "Msol"),
    "age_gyr": ("Gyr", "Gyr"),
    "density_msun_kpc3": ("Msun/kpc**3", "Msol kpc**-3"),
    "sfr_msun_yr": ("Msun/yr", "Msol yr**-1"),
}
"""As Astropy and yt write each, and as pynbody does."""
_YT_STARS = (STARS, "Stars", "star", "stars", "STAR")


def from_file(path: str | PathLike[str], *, gas: bool = False, **layout: Any) -> Particles:
    """Read a file as a study's ``particles`` does. ``layout`` has its keys; resolved dust needs ``gas``."""
    return read_file(urls.resolve(fspath(path)), validated(Layout, layout, "Wrong key"), gas=gas)


def from_arrays(
    position_kpc: ArrayLike,
    mass_msun: ArrayLike,
    *,
    initial_mass_msun: ArrayLike | None = None,
    age_gyr: ArrayLike | None = None,
    metallicity: ArrayLike | None = None,
    magnitudes: Mapping[str, ArrayLike] | None = None,
    gas: Mapping[str, ArrayLike] | None = None,
    redshift: float = 0,
    box_kpc: float | None = None,
) -> Particles:
    """Centre one galaxy's stars. Plain arrays are in the units of their names, and others are converted.

    Parameters
    ----------
    position_kpc
        Physical, with the shape (n, 3).
    metallicity
        Mass fractions.
    magnitudes
        By band: absolute, AB and in the rest frame. Light then needs no ages or metallicities.
    gas
        For resolved dust: ``position_kpc``, ``mass_msun``, ``density_msun_kpc3``, ``metallicity``,
        ``neutral_hydrogen_fraction`` of the whole mass, and perhaps ``sfr_msun_yr``.
    redshift
        The snapshot's.
    box_kpc
        The physical side of a periodic box, for a galaxy that may lie across its edge.

    Raises
    ------
    InputError
        If the arrays differ in length, or cannot be a galaxy in these units.
    """
    stars = {POSITION: position_kpc, "mass_msun": mass_msun, "initial_mass_msun": initial_mass_msun}
    stars |= {"age_gyr": age_gyr, "metallicity": metallicity}
    stars |= {MAGNITUDE + band: values for band, values in (magnitudes or {}).items()}
    names = [one.name for one in fields(Gas)]
    if gas is not None and not set(names[:2]) <= set(gas) <= set(names):
        raise InputError(f"`gas` needs {names[0]} and {names[1]}, and may have {', '.join(names[2:])}.")
    return _galaxy(stars, Header(redshift=redshift), box_kpc, gas)


def from_pynbody(galaxy: Any) -> Particles:
    """Take the stars of a pynbody snapshot, halo or filtered view. Its units are not changed.

    Raises `InputError` if pynbody's units are not those that its file states.
    """
    stars, whole, known = galaxy.star, galaxy.ancestor, galaxy.properties
    context = whole.conversion_context()
    if not len(stars):
        raise InputError("The pynbody object has no stars.")
    units = (whole.infer_original_units(name).ratio(name, **context) for name in ("kpc", "Msol"))
    _require_units_of_file(str(whole.filename), units, "pynbody")
    stored = {*stars.keys(), *stars.loadable_keys()}

    def first(*names: str) -> Any:
        return next((stars[name] for name in names if name in stored), None)

    initial, metals = (
        first("massform", *INITIAL_MASSES),
        first("smetals", "metals", "metal", "GFM_Metallicity"),
    )
    found = {POSITION: stars["pos"], "mass_msun": stars["mass"]}
    if initial is not None and str(initial.units) != "NoUnit()":  # otherwise it is estimated
        found["initial_mass_msun"] = initial
    found["metallicity"] = None if metals is None else np.asarray(metals).reshape(len(stars), -1)[:, 0]
    header = Header(
        hubble=known.get("h"), omega_matter=known.get("omegaM0"), redshift=1 / known.get("a", 1) - 1
    )
    if header.omega_matter and (born := first("aform", *FORMATION)) is not None:
        found[BORN] = born
    elif stored & {"tform", "age"}:
        found["age_gyr"] = stars["age"]
    box = known.get("boxsize")
    return _galaxy(found, header, box.ratio("kpc", **context) if hasattr(box, "ratio") else None)


def from_yt(region: Any, *, stars: str | None = None) -> Particles:
    """Take the stars of a yt data object, such as a sphere. ``stars`` names their particle type or filter.

    Raises `InputError` if yt's units are not those that its file states.
    """
    run, region = (region.ds, region) if hasattr(region, "ds") else (region, region.all_data())
    units = (float(unit.to(name)) for unit, name in ((run.length_unit, "kpc"), (run.mass_unit, "Msun")))
    _require_units_of_file(str(run.parameter_filename), units, "yt")
    available = set(run.derived_field_list)
    stars = stars or next((kind for kind in _YT_STARS if (kind, "particle_mass") in available), None)
    if (stars, "particle_mass") not in available:
        raise InputError(f"Set `stars` to the stars' particle type, of {', '.join(run.particle_types)}.")

    def first(*names: str) -> Any:
        return next((region[stars, name] for name in names if (stars, name) in available), None)

    found = {POSITION: first("particle_position"), "mass_msun": first("particle_mass")}
    if (initial := first(*INITIAL_MASSES, "particle_initial_mass")) is not None:
        found["initial_mass_msun"] = (
            run.arr(initial.d, "code_mass") if initial.units.is_dimensionless else initial
        )
    if (
        metals := first("SmoothedMetallicity", "metallicity", "particle_metallicity", "metallicity_fraction")
    ) is not None:
        found["metallicity"] = metals.to("dimensionless").d
    header = Header(redshift=0)
    if run.cosmological_simulation:
        header = Header(
            hubble=run.hubble_constant, omega_matter=run.omega_matter, redshift=run.current_redshift
        )
    if run.cosmological_simulation and (born := first(*FORMATION)) is not None:
        found[BORN] = born.d
    elif (age := first("age", "star_age")) is not None:
        found["age_gyr"] = age
    elif (formed := first("creation_time")) is not None:
        found["age_gyr"] = run.current_time - formed
    return _galaxy(found, header, run.domain_width.to("kpc").d if all(run.periodicity) else None)


def _galaxy(
    stars: Mapping[str, Any], header: Header, box_kpc: Any, gas: Mapping[str, Any] | None = None
) -> Particles:
    frame = Frame("The galaxy", Layout(), header)
    box = None if box_kpc is None else np.full(3, box_kpc, "float64")
    found, sphere = centred(_columns(stars), frame, box)
    return galaxy_of(found, None if gas is None else _columns(gas), sphere, frame.redshift)


def _columns(given: Mapping[str, Any]) -> Columns:
    columns = {name: _in_our_unit(name, values) for name, values in given.items() if values is not None}
    count = columns["mass_msun"].size
    for name, values in columns.items():
        if values.shape != (expected := (count, 3) if name == POSITION else (count,)):
            raise InputError(
                f"{name} has the shape {values.shape}; for {count:,} particles it must be {expected}."
            )
    return columns


def _in_our_unit(name: str, values: Any) -> Array:
    if hasattr(values, "to_physical"):  # swiftsimio keeps the scale factor apart from the unit
        values = values.to_physical()
    if name in _UNITS and hasattr(values, "to_value"):
        values = values.astype("float64").to_value(_UNITS[name][0])
    elif name in _UNITS and hasattr(values, "in_units"):
        values = values.in_units(_UNITS[name][1])
    return np.ma.filled(np.ma.masked_array(np.array(values, "float64"), np.ma.getmask(values)), np.nan)


def _require_units_of_file(path: str, units: Any, library: str) -> None:
    """Both libraries assume Gadget's usual units for an HDF5 file whose own they do not understand."""
    if not (HDF5_SUFFIX.search(path) and urls.stat(url := urls.resolve(path))):
        return
    stated: tuple[float, ...] = ()
    with open_particles(url, Layout()) as file:
        if file.frame.header.time is not None:
            raise InputError(f"{path} is an isolated run, whose times are no scale factors. Use `from_file`.")
        with suppress(InputError):  # it may state none
            stated = (file.kpc(STARS), file.msun(STARS)) if file.count(STARS) else ()
    for name, theirs, own in zip(("lengths", "masses"), units, stated, strict=False):
        if not math.isclose(theirs, own, rel_tol=0.01):
            raise InputError(
                f"{library} reads the {name} of {path} as {theirs / own:.4g} times what the file states. "
                "Read it with `from_file`, or as a study's `snapshot`."
            )
