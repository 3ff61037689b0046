"""The columns of a Subfind group catalogue."""

from typing import Any

import numpy as np
import pandas as pd

from llrcore import columns
from llrcore.catalogs.morphs import read_morphs, well_measured
from llrcore.catalogs.settings import GroupCatalog
from llrcore.catalogs.stages import Catalog
from llrcore.catalogs.subfind import COUNT, FIRST, GROUP, POSITION, STARS, read_fields
from llrcore.errors import InputError
from llrcore.io.gadget.header import LENGTH, MASS, TNG_UNITS
from llrcore.io.tables.stored import open_hdf5, read_datasets

_MASS, _INNER_MASS = "Subhalo/SubhaloMassType", "Subhalo/SubhaloMassInRadType"
_RADIUS, _SFR, _FLAG = "Subhalo/SubhaloHalfmassRadType", "Subhalo/SubhaloSFRinRad", "Subhalo/SubhaloFlag"
_MASS_30KPC = "Subhalo/StellarMasses_in_r30pkpc"


def read_groupcat(source: GroupCatalog) -> Catalog:
    """Return the subhalos that have stars, in physical units but for their comoving positions."""
    names = (_MASS, COUNT, _INNER_MASS, _RADIUS, POSITION, _SFR, _FLAG, GROUP, FIRST)
    fields, header = read_fields(source.files, names, STARS)
    if (amounts := fields.get(_MASS, None if source.masses_30kpc else fields.get(COUNT))) is None:
        raise InputError(f"No file that matches {source.files} holds {_MASS}.")
    hubble = _stated(header.hubble, "HubbleParam", source, "hubble")
    redshift = _stated(header.redshift, "Redshift", source, "snapshot_redshift")
    if hubble is None:
        raise InputError(
            f"{source.files} does not state h. Set `hubble`: 0.6774 for TNG, 0.704 for Illustris."
        )
    units = header.units or TNG_UNITS
    comoving_kpc, msun = (units[name].factor * hubble ** units[name].h_power for name in (LENGTH, MASS))
    count, ids = len(amounts), np.flatnonzero(amounts > 0)
    own = {name: values[ids].astype("float64") for name, values in fields.items() if name != FIRST}

    rows = pd.DataFrame({"id": pd.Series(ids).astype("str")})
    if _MASS in own:
        rows[columns.MASS] = _log(own[_MASS] * msun)
    if source.masses_30kpc:
        rows["log_mstar_bound_msun"] = rows[columns.MASS]
        rows[columns.MASS] = _log(masses := _masses_30kpc(source.masses_30kpc, count)[ids])
        if not 0.1 < (ratio := np.median(masses / (own[_MASS] * msun))) < 10:
            raise InputError(f"{source.masses_30kpc} has {ratio:.2g} times the bound masses; expected M☉.")
    if _INNER_MASS in own:
        rows["log_mstar_2rhalf_msun"] = _log(own[_INNER_MASS] * msun)
    if _SFR in own:
        rows[columns.SFR] = own[_SFR]
    if GROUP in own and FIRST in fields:
        if ((groups := fields[GROUP][ids]) >= len(fields[FIRST])).any():
            raise InputError(f"{source.files}: SubhaloGrNr names groups that GroupFirstSub does not have.")
        rows[columns.CENTRAL] = (fields[FIRST][groups] == ids).astype("float64")
    if POSITION in own:
        rows[list(columns.BOX_POSITION)] = own[POSITION] * comoving_kpc / 1000
    if _RADIUS in own and redshift is not None:
        rows["half_mass_radius_kpc"] = own[_RADIUS] * comoving_kpc / (1 + redshift)
    if COUNT in own:
        rows["star_particles"] = own[COUNT]

    aperture = "within 30 kpc" if source.masses_30kpc else "of all bound stars"
    note = f"{count:,} subhalos in {source.files}, {len(ids):,} with stars; h = {hubble:g}; masses {aperture}"
    passes = {"not being galaxies (SubhaloFlag)": pd.Series(own[_FLAG] != 0)} if _FLAG in own else {}
    if source.morphs:
        rows = rows.merge(read_morphs(source.morphs, source.morphs_pixel_scale_arcsec), how="left", on="id")
        passes |= {f"having no row in {source.morphs}": rows["flag"].notna(), **well_measured(rows)}
    return Catalog(rows, [note], passes)


def _log(masses_msun: Any) -> Any:
    return np.log10(np.where(masses_msun >= 1e3, masses_msun.astype("float64"), np.nan))


def _stated(own: float | None, key: str, source: GroupCatalog, setting: str) -> float | None:
    declared: float | None = getattr(source, setting)
    if own is not None and declared is not None and abs(own - declared) > 1e-3:
        raise InputError(f"{source.files} states {key} = {own:g}, but `{setting}` is {declared:g}.")
    return declared if own is None else own


def _masses_30kpc(url: str, count: int) -> Any:
    with open_hdf5(url) as file:
        if _MASS_30KPC not in file or file[_MASS_30KPC].shape != (count,):
            raise InputError(f"{url} does not hold {_MASS_30KPC} for this snapshot's {count:,} subhalos.")
        return read_datasets(url, file[_MASS_30KPC])[0]
