"""Units as simulators write them, such as ``ckpc/h`` and ``1e10 Msun/h``."""

import re
import warnings

import numpy as np
from astropy import units

_LITTLE_H = units.def_unit("little_h")
_COMOVING = r"\bc(?=[kM]?pc)"


def parse_unit(text: str) -> units.UnitBase | None:
    """Read a unit, in which a lone h is little h and not an hour, and comoving lengths are lengths."""
    text = re.sub(_COMOVING, "", re.sub(r"\bh\b", _LITTLE_H.name, text))
    with units.add_enabled_units([_LITTLE_H]), warnings.catch_warnings(action="ignore"):
        try:
            unit = units.Unit(text)
        except (ValueError, TypeError, ArithmeticError):
            return None
    is_plain = isinstance(unit, units.UnitBase) and 0 < unit.scale < np.inf
    return unit if is_plain or isinstance(unit, units.FunctionUnitBase) else None


def without_h(unit: units.UnitBase) -> tuple[units.UnitBase, float]:
    """Return the rest of a unit, and its power of h."""
    power = dict(zip(unit.bases, unit.powers, strict=True)).get(_LITTLE_H, 0)
    return unit / _LITTLE_H**power, float(power)


def is_comoving(text: str) -> bool:
    return bool(re.search(_COMOVING, text))
