"""What a file says of its run: the code, cosmology, box and units. Nothing here is guessed."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import h5py
import numpy as np

from llrcore.io.gadget.files import member

LENGTH, MASS, TIME, DENSITY = "length", "mass", "time", "density"
_KPC_CM, _MSUN_G, _GYR_S = 3.085678e21, 1.989e33, 3.15576e16
_CGS = {LENGTH: _KPC_CM, MASS: _MSUN_G, TIME: _GYR_S, DENSITY: _MSUN_G / _KPC_CM**3}
HUBBLE_TIME_GYR = 977.8
"""For 1 km/s/Mpc."""
_ROUNDING = 0.003
"""Codes round the parsec and the solar mass in their own ways. Across a box, that would move a galaxy."""

_GROUPS = ("Header", "Cosmology", "Units", "Parameters", "RuntimePars")
"""In order of trust. EAGLE's parameters are of single precision, in which its unit of mass is infinite."""
_SWIFT_FACTOR = "Conversion factor to CGS (not including cosmological corrections)"
_UNIT_ATTRIBUTES = (
    ("to_cgs", "a_scaling", "h_scaling"),
    ("CGSConversionFactor", "aexp-scale-exponent", "h-scale-exponent"),
    (_SWIFT_FACTOR, "a-scale exponent", "h-scale exponent"),
)
_ILLUSTRIS = (0.704, 0.2726, 75000)
"""Its h, Ωm and box, by which its snapshots are known: they state no units."""


@dataclass(frozen=True)
class CodeUnit:
    """So many kpc, M☉, Gyr or M☉/kpc³, times these powers of the scale factor and of h."""

    factor: float
    a_power: float = 0
    h_power: float = 0


TNG_UNITS = {LENGTH: CodeUnit(1, 1, -1), MASS: CodeUnit(1e10, 0, -1)}
_EAGLE_UNITS = TNG_UNITS | {LENGTH: CodeUnit(1000, 1, -1)}


@dataclass(frozen=True, kw_only=True)
class Header:
    """A fact that the file does not state is None. ``box`` and ``time`` are in the file's units.

    Only a run that is not cosmological has a ``time``, and its ``redshift`` is 0. ``files`` counts chunks.
    """

    hubble: float | None = None
    hubble_km_s_mpc: float | None = None
    omega_matter: float | None = None
    omega_lambda: float | None = None
    redshift: float | None = None
    time: float | None = None
    box: tuple[float, ...] | None = None
    files: int | None = None
    units: Mapping[str, CodeUnit] = field(default_factory=dict)


class Attributes:
    """The attributes of a file's header and parameters. Some writers store a scalar as an array."""

    def __init__(self, file: h5py.File, url: str) -> None:
        self._sets = [group.attrs for name in _GROUPS if (group := member(file, name, url)) is not None]

    def values(self, *names: str) -> Any:
        """Return the first of these that the file has, as a flat array, which is otherwise empty."""
        found = (attrs[name] for name in names for attrs in self._sets if name in attrs)
        return np.ravel(next(found, []))

    def number(self, *names: str) -> float | None:
        return float(values[0]) if len(values := self.values(*names)) and np.isfinite(values[0]) else None


def read_header(file: h5py.File, url: str) -> Header:
    stated = Attributes(file, url)
    hubble, omega_matter = (
        stated.number("HubbleParam", "h"),
        stated.number("Omega0", "Omega_Matter", "Omega_m"),
    )
    time, redshift = stated.number("Time"), stated.number("Redshift")
    scale_factor = stated.number("Scale-factor", "ExpansionFactor", "Time")
    cosmological = stated.number("ComovingIntegrationOn", "Cosmological run")
    if cosmological is None:
        agree = scale_factor is None or redshift is None or abs(scale_factor * (1 + redshift) - 1) < 1e-3
        cosmological = (redshift or 0) > 1e-6 or (agree and omega_matter != 0)
    if redshift is None and scale_factor:
        redshift = 1 / scale_factor - 1
    box, files = stated.values("BoxSize"), stated.number("NumFilesPerSnapshot", "NumFiles")
    units, rate = _units(stated), stated.number("Hubble")
    return Header(
        hubble=hubble or None,
        # Gadget-4 can leave h out of its units. It then states h = 1, and the Hubble constant apart.
        hubble_km_s_mpc=rate * hubble * HUBBLE_TIME_GYR / units[TIME].factor
        if rate and hubble and TIME in units
        else None,
        omega_matter=omega_matter,
        omega_lambda=stated.number("OmegaLambda", "Omega_Lambda", "Omega_lambda"),
        redshift=redshift if cosmological else 0,
        time=None if cosmological else time,
        box=tuple(np.broadcast_to(box, 3).tolist()) if len(box) else None,
        files=None if files is None else int(files),
        units=units,
    )


def dataset_unit(dataset: h5py.Dataset, quantity: str) -> CodeUnit | None:
    """Return the unit that a dataset's own attributes state, in the words of Arepo, EAGLE or SWIFT."""
    attrs = dataset.attrs
    for names in _UNIT_ATTRIBUTES:
        if all(name in attrs for name in names):
            cgs, a_power, h_power = (float(np.ravel(attrs[name])[0]) for name in names)
            is_physical = np.ravel(attrs.get("Value stored as physical", 0))[0]
            return _from_cgs(cgs, quantity, 0 if is_physical else a_power, h_power) if cgs > 0 else None
    return None


def _units(stated: Attributes) -> dict[str, CodeUnit]:
    """Return the units of a whole file: those that it states, or those of a simulation that it names."""
    swift = [stated.number(f"Unit {name}") for name in ("length in cgs (U_L)", "mass in cgs (U_M)")]
    length = swift[0] or stated.number("UnitLength_in_cm", "UnitLength_In_CGS")
    mass = swift[1] or stated.number("UnitMass_in_g", "UnitMass_In_CGS")
    if length and mass:
        h_power, speed = (
            0 if swift[0] else -1,
            stated.number("UnitVelocity_in_cm_per_s", "UnitVelocity_In_CGS"),
        )
        time = length / speed if speed else stated.number("Unit time in cgs (U_t)")
        sizes = {LENGTH: length, MASS: mass, TIME: time}
        return {name: _from_cgs(cgs, name, name == LENGTH, h_power) for name, cgs in sizes.items() if cgs}
    run = [stated.number(name) or 0 for name in ("HubbleParam", "Omega0", "BoxSize")]
    if len(stated.values("CutoutID")) or np.allclose(run, _ILLUSTRIS):
        return TNG_UNITS
    return _EAGLE_UNITS if re.search("(?i)eagle", str(stated.values("RunLabel"))) else {}


def _from_cgs(cgs: float, quantity: str, a_power: float, h_power: float) -> CodeUnit:
    factor = cgs / _CGS[quantity]
    nearest = 10.0 ** round(math.log10(factor))
    return CodeUnit(nearest if math.isclose(factor, nearest, rel_tol=_ROUNDING) else factor, a_power, h_power)
