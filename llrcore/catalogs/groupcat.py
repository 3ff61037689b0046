"""Subfind group catalogues of TNG and Illustris: whole chunks, or the web API's files of one field."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from llrcore import columns
from llrcore.catalogs.morphs import read_morphs, well_measured
from llrcore.catalogs.settings import GroupCatalog
from llrcore.catalogs.stages import Catalog
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.tables.stored import check_size, open_hdf5, read_datasets

_STARS = 4
_MASS, _INNER_MASS = "Subhalo/SubhaloMassType", "Subhalo/SubhaloMassInRadType"
_RADIUS, _POSITION = "Subhalo/SubhaloHalfmassRadType", "Subhalo/SubhaloPos"
_SFR, _FLAG = "Subhalo/SubhaloSFRinRad", "Subhalo/SubhaloFlag"
_GROUP, _FIRST = "Subhalo/SubhaloGrNr", "Group/GroupFirstSub"
_MASS_30KPC = "Subhalo/StellarMasses_in_r30pkpc"
_SNAPSHOT_KEYS = ("HubbleParam", "Redshift", "Nsubgroups_Total", "Ngroups_Total")


def read_groupcat(source: GroupCatalog) -> Catalog:
    """Return the subhalos that have stars, in physical units but for their comoving positions."""
    fields, header = _read_fields(source.files)
    hubble = _stated(header, "HubbleParam", source, "hubble")
    redshift = _stated(header, "Redshift", source, "snapshot_redshift")
    if hubble is None:
        raise InputError(
            f"{source.files} does not state h. Set `hubble`: 0.6774 for TNG, 0.704 for Illustris."
        )
    count = len(fields[_MASS])
    ids = np.flatnonzero(fields[_MASS] > 0)
    own = {name: values[ids].astype("float64") for name, values in fields.items() if name != _FIRST}

    rows = pd.DataFrame({"id": pd.Series(ids).astype("str"), columns.MASS: _log(own[_MASS] * 1e10 / hubble)})
    if source.masses_30kpc:
        rows["log_mstar_bound_msun"] = rows[columns.MASS]
        rows[columns.MASS] = _log(masses := _masses_30kpc(source.masses_30kpc, count)[ids])
        if not 0.1 < (ratio := np.median(masses / (own[_MASS] * 1e10 / hubble))) < 10:
            raise InputError(f"{source.masses_30kpc} has {ratio:.2g} times the bound masses; expected M☉.")
    if _INNER_MASS in own:
        rows["log_mstar_2rhalf_msun"] = _log(own[_INNER_MASS] * 1e10 / hubble)
    if _SFR in own:
        rows[columns.SFR] = own[_SFR]
    if _GROUP in own and _FIRST in fields:
        if ((groups := fields[_GROUP][ids]) >= len(fields[_FIRST])).any():
            raise InputError(f"{source.files}: SubhaloGrNr names groups that GroupFirstSub does not have.")
        rows[columns.CENTRAL] = (fields[_FIRST][groups] == ids).astype("float64")
    if _POSITION in own:
        rows[list(columns.BOX_POSITION)] = own[_POSITION] / (1000 * hubble)
    if _RADIUS in own and redshift is not None:
        rows["half_mass_radius_kpc"] = own[_RADIUS] / (hubble * (1 + redshift))

    aperture = "within 30 kpc" if source.masses_30kpc else "of all bound stars"
    note = f"{count:,} subhalos in {source.files}, {len(ids):,} with stars; h = {hubble:g}; masses {aperture}"
    passes = {"not being galaxies (SubhaloFlag)": pd.Series(own[_FLAG] != 0)} if _FLAG in own else {}
    if source.morphs:
        rows = rows.merge(read_morphs(source.morphs, source.morphs_pixel_scale_arcsec), how="left", on="id")
        passes |= {f"having no row in {source.morphs}": rows["flag"].notna(), **well_measured(rows)}
    return Catalog(rows, [note], passes)


def _log(masses_msun: Any) -> Any:
    return np.log10(np.where(masses_msun >= 1e3, masses_msun.astype("float64"), np.nan))


def _stated(header: dict[str, float], key: str, source: GroupCatalog, setting: str) -> float | None:
    declared: float | None = getattr(source, setting)
    if declared is not None and abs(header.get(key, declared) - declared) > 1e-3:
        raise InputError(f"{source.files} states {key} = {header[key]:g}, but `{setting}` is {declared:g}.")
    return header.get(key, declared)


def _masses_30kpc(url: str, count: int) -> Any:
    with open_hdf5(url) as file:
        if _MASS_30KPC not in file or file[_MASS_30KPC].shape != (count,):
            raise InputError(f"{url} does not hold {_MASS_30KPC} for this snapshot's {count:,} subhalos.")
        return read_datasets(url, file[_MASS_30KPC])[0]


def _read_fields(pattern: str) -> tuple[dict[str, Any], dict[str, float]]:
    """Join each field over the files. A subhalo's ID is its row, so a chunk out of place would shift them."""
    files = sorted((file.url for file in urls.find(pattern)), key=_chunk_number)
    if not files:
        raise InputError(f"No group catalogue matches {pattern}.")
    parts, chunks, header = defaultdict(list), defaultdict(list), dict[str, float]()
    for url in files:
        with open_hdf5(url) as file:
            stated = file["Header"].attrs if "Header" in file else {}
            for key in set(_SNAPSHOT_KEYS) & set(stated):
                if header.setdefault(key, float(stated[key])) != float(stated[key]):
                    raise InputError(f"{pattern} matches several snapshots: {url} has another {key}.")
            for name in (_MASS, _INNER_MASS, _RADIUS, _POSITION, _SFR, _FLAG, _GROUP, _FIRST):
                if name in file and len(file[name]):
                    [values] = read_datasets(url, file[name])
                    parts[name].append(values[:, _STARS].copy() if name.endswith("Type") else values)
                    chunks[name].append(_chunk_number(url))
                    check_size(pattern, rows=sum(map(len, parts[name])))
    if _MASS not in parts:
        raise InputError(f"No file that matches {pattern} holds {_MASS}.")
    numbers = {_chunk_number(url) for url in files} - {-1}
    if absent := sorted(set(range(len(numbers))) - numbers):
        raise InputError(f"{pattern} matches no chunk {absent[0]}: a file is missing.")

    fields = {name: np.concatenate(values) for name, values in parts.items()}
    for name, values in fields.items():
        if len(chunks[name]) > 1 and (len(set(chunks[name])) < len(chunks[name]) or -1 in chunks[name]):
            raise InputError(f"{pattern} matches {name} more than once, or in chunks that have no numbers.")
        total = header.get("Ngroups_Total", len(values)) if name == _FIRST else header.get("Nsubgroups_Total")
        if len(values) != (expected := int(total or len(fields[_MASS]))):
            raise InputError(
                f"{pattern} has {len(values):,} of the {expected:,} rows of {name}: a file is missing."
            )
    return fields, header


def _chunk_number(url: str) -> int:
    return int(found[1]) if (found := re.search(r"\.(\d+)\.hdf5$", url)) else -1
