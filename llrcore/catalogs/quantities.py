"""The columns that mean something to the pipeline: their units, sentinels and possible values."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from astropy import units

from llrcore import columns
from llrcore.catalogs.settings import Column
from llrcore.errors import InputError
from llrcore.io.little_h import parse_unit, without_h


@dataclass(frozen=True)
class Quantity:
    """A column's unit and range. Where it is ``positive``, zero and below mean missing."""

    unit: str
    low: float
    high: float
    expected: str
    positive: bool = False


_ANGLE = Quantity("deg", -360, 360, "degrees")
QUANTITIES = {
    columns.MASS: Quantity("Msun", 3, 14, "log₁₀ of solar masses", positive=True),
    columns.SFR: Quantity("Msun/yr", 0, 1e5, "solar masses a year, not its logarithm"),
    columns.CENTRAL: Quantity("", 0, 1, "1 for a central or 0 for a satellite"),
    columns.REDSHIFT: Quantity("", -0.1, 30, "redshift, not velocity"),
    "ra_deg": _ANGLE,
    "dec_deg": Quantity("deg", -90, 90, "degrees"),
    **dict.fromkeys(columns.BOX_POSITION, Quantity("Mpc", -1e9, 1e9, "Mpc")),
    "mag": Quantity("mag", -50, 50, "magnitudes"),
    "re_arcsec": Quantity("arcsec", 0, 1e6, "arcseconds", positive=True),
    "sersic_n": Quantity("", 0, 1e6, "a Sérsic index", positive=True),
    "axis_ratio": Quantity("", 0, 1, "the minor axis over the major", positive=True),
    "angle_deg": _ANGLE,
    columns.POSITION_ANGLE: _ANGLE,
}

_SENTINELS = np.array([-99, -99.9, -99.99, -99.999, -999, -999.9, -999.99, -999.999, -9999, -9999.9, -99999])
_SEXAGESIMAL = r"([+-]?)(\d{1,3})[ :]+(\d\d?(?:\.\d*$)?)(?:[ :]+(\d\d?(?:\.\d*)?))?"


def without_sentinels(values: pd.Series, name: str) -> pd.Series:
    """Make −99, −999 and the like missing. An angle may truly be −99, and a magnitude may not be +99."""
    sentinels = _SENTINELS[_SENTINELS < -360] if QUANTITIES.get(name) is _ANGLE else _SENTINELS
    if name == "mag":
        sentinels = np.concatenate([sentinels, -sentinels])
    return values.mask(values.isin([*sentinels, *sentinels.astype("float32").astype("float64")]))


def from_sexagesimal(text: pd.Series, name: str, column: Column, url: str) -> pd.Series:
    """Read ``12:30:49.4``, ``-00 30 12`` or ``+49 21.4`` as a number in the unit of its first part."""
    parts = text.str.extract(f"^{_SEXAGESIMAL}$")
    if (wrong := text.notna() & parts[1].isna()).any():
        raise InputError(f"{url}: {column.name} is {text[wrong].iloc[0]!r}; expected a plain number.")
    if name == "ra_deg" and column.unit is None:
        raise InputError(f"{url}: {column.name} is sexagesimal. Give it `unit: hourangle` under `columns`.")
    size = (parts[[1, 2, 3]].astype("float64") / [1, 60, 3600]).sum(axis=1, min_count=2)
    return size.mask(parts[0] == "-", -size)


def convert(values: pd.Series, name: str, column: Column, stated_unit: str, url: str) -> pd.Series:
    """Return a catalogue's values as our column ``name``. ``stated_unit`` is the file's, or empty."""
    quantity, is_log = QUANTITIES[name], name == columns.MASS
    _check_statements(name, column, stated_unit, url)
    declared_missing = np.isclose(values.to_numpy()[:, None], column.missing, rtol=1e-6, atol=0).any(axis=1)
    values = without_sentinels(values, name).mask(declared_missing)
    factor = _factor(name, column, url)
    with np.errstate(all="ignore"):
        if (column.scale or ("log" if is_log else "linear")) == "log":
            values = values + np.log10(factor) if is_log else 10**values * factor
        else:
            values = np.log10(values * factor) if is_log else values * factor
    return values.where(values > 0) if quantity.positive else values


def check_range(table: pd.DataFrame, name: str, url: str) -> None:
    """Refuse values that cannot be in the column's unit."""
    quantity, values = QUANTITIES[name], table[name]
    possible = values.isin([0, 1]) if name == columns.CENTRAL else values.between(quantity.low, quantity.high)
    if (wrong := values.notna() & ~possible).any():
        raise InputError(
            f"{url}: {name} is {values[wrong].iloc[0]:g} for ID {table['id'][wrong].iloc[0]}; expected "
            f"{quantity.low:g} to {quantity.high:g}: {quantity.expected}. In a study, `columns` can state "
            "its `scale`, its `unit` and the values that mean `missing`."
        )


def _factor(name: str, column: Column, url: str) -> float:
    """Return what turns the declared unit into ours."""
    if column.unit is None:
        return 1.0
    where, ours = f"{url}: the `unit` {column.unit!r} of {column.name}", QUANTITIES[name].unit
    if not isinstance(unit := parse_unit(column.unit), units.UnitBase):
        raise InputError(f"{where} is not one that Astropy reads, such as `1e10 Msun/h` or `arcmin`.")
    unit, power = without_h(unit)
    if bool(power) != (column.hubble is not None):
        raise InputError(f"{where} needs `hubble` if it holds h, and only then.")
    if not unit.is_equivalent(ours):
        raise InputError(f"{where} cannot be turned into {ours or 'a plain number'}.")
    with suppress(ArithmeticError):
        if 0 < (factor := float(unit.to(ours) * (column.hubble or 1) ** power)) < np.inf:
            return factor
    raise InputError(f"{where} is too large or too small to be meant.")


def _check_statements(name: str, column: Column, stated_unit: str, url: str) -> None:
    """Refuse to assume our scale and unit where the file, or the column's name, says otherwise."""
    logarithm = re.fullmatch(r"(?:\[|dex\(|log(?:10)?\()(.*)[\])]", stated_unit)
    named_log = name == columns.SFR and re.search(r"(?i)log|(?<![a-z])lg|_p50$", column.name)
    if (logarithm or named_log or stated_unit == "dex") and name != columns.MASS and column.scale is None:
        raise InputError(
            f"{url}: {column.name} seems to be a logarithm. Under `columns`, give {name} "
            "`scale: log` or `scale: linear`."
        )
    stated, ours = parse_unit(logarithm[1] if logarithm else stated_unit), QUANTITIES[name].unit
    agrees = (None, units.one, units.dex, units.Unit(ours), *([units.ABmag] if name == "mag" else []))
    if column.unit is None and stated not in agrees:
        raise InputError(
            f"{url} states that {column.name} is in {stated_unit}, but {name} is in {ours or 'no unit'}. "
            "Give its `unit` under `columns`."
        )
