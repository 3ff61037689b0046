"""The SDSS sample of Meert et al. (2015), with Mendel masses, MPA-JHU SFRs and Yang groups."""

from collections.abc import Sized
from typing import get_args

import numpy as np
import pandas as pd

from llrcore import columns
from llrcore.catalogs.joins import nearest_on_sky
from llrcore.catalogs.quantities import QUANTITIES, without_sentinels
from llrcore.catalogs.settings import MeertCatalog, MendelMass
from llrcore.catalogs.stages import Catalog
from llrcore.errors import InputError
from llrcore.io.tables.reading import read_table
from llrcore.io.tables.stored import read_numbers

_SERSIC_HDU = 3
_BAD_FIT = 2**20
_SPECTRUM = ["plate", "mjd", "fiberid"]
_CAST = {"objid": "id", "ra": "ra_deg", "dec": "dec_deg", "z": columns.REDSHIFT}
# A single Sérsic fit is kept in the bulge's columns, whose radius is semi-major and not circularised.
_FIT = {"m_tot": "mag", "r_bulge": "re_arcsec", "n_bulge": "sersic_n", "ba_bulge": "axis_ratio"}


def read_meert(source: MeertCatalog) -> Catalog:
    """Join the tables, and flag the galaxies whose Sérsic fit is bad or incomplete."""
    needed = [*_CAST, "galcount", *columns.SDSS_FIELD, *(_SPECTRUM if source.mpa_info else ())]
    cast = read_table(source.cast, required=needed, only=(), ids=["objid"], table=1)
    needed = [*_FIT, "pa_bulge", "finalflag"]
    fits = read_table(source.models, required=needed, numeric=needed, only=(), table=_SERSIC_HDU)
    _check_aligned(source.cast, cast, source.models, fits)
    rows = pd.concat([cast.rename(columns=_CAST), fits.rename(columns=_FIT)], axis=1)
    # GALFIT measures its angle from +y.
    rows["angle_deg"] = (without_sentinels(rows.pop("pa_bulge"), "angle_deg") + 90) % 180
    for name in rows.columns.intersection(list(QUANTITIES)):
        rows[name] = _possible(without_sentinels(rows[name], name), name)

    if source.masses:
        rows[columns.MASS] = _mendel_masses(source.masses, source, rows["galcount"])
    if source.mpa_info and source.mpa_sfr:
        rows[columns.SFR] = _mpa_sfrs(source.mpa_info, source.mpa_sfr, rows[_SPECTRUM])
    if source.yang_galaxies and source.yang_members:
        centrals = _yang_centrals(source.yang_galaxies, source.yang_members, source.yang_central, rows)
        rows[columns.CENTRAL] = centrals
    joined = {columns.MASS: source.masses, columns.SFR: source.mpa_sfr, columns.CENTRAL: source.yang_members}
    for name, url in joined.items():
        if url and rows[name].isna().all():
            raise InputError(f"{url} gives {name} for no galaxy of {source.cast}.")

    flag = rows["finalflag"].fillna(_BAD_FIT).astype("int64")
    passes = {
        "a bad fit (bit 20 of finalflag)": (flag >= 0) & (flag & _BAD_FIT == 0),
        "an incomplete Sérsic fit": rows[list(columns.PROFILE)].notna().all(axis=1),
    }
    return Catalog(rows, [f"{len(rows):,} galaxies in {source.cast}"], passes)


def _possible(values: pd.Series, name: str) -> pd.Series:
    """Drop the odd failed value of an archive whose units are known."""
    quantity = QUANTITIES[name]
    return values.where(values.between(quantity.low, quantity.high, "right" if quantity.positive else "both"))


def _check_aligned(url: str, table: Sized, other_url: str, other: Sized) -> None:
    if len(table) != len(other):
        raise InputError(
            f"{other_url} has {len(other):,} rows and {url} has {len(table):,}. They are joined row by row, "
            "so both must be whole and of one release."
        )


def _mendel_masses(url: str, source: MeertCatalog, galcount: pd.Series) -> pd.Series:
    names = ["galcount", "flag", *get_args(MendelMass)]
    table = pd.DataFrame(read_numbers(url, len(names)), columns=names)
    _check_aligned(source.cast, galcount, url, table)
    # Whether this file counts from 0 or 1 does not matter, but its order does.
    if (table["galcount"] - galcount).nunique() > 1:
        raise InputError(f"{url} is not in the order of galcount in {source.cast}.")
    masses = _possible(table[source.mass_column], columns.MASS)
    from_serexp_fit = source.mass_column in ("Tab5_Pymorph", "Tab5_Truncated")
    return masses.where(table["flag"] == 0) if from_serexp_fit else masses


def _mpa_sfrs(info_url: str, sfr_url: str, spectra: pd.DataFrame) -> pd.Series:
    """Return the median total SFR of each spectrum, from the DR7 or DR8 layout."""
    key = ["plateid", "mjd", "fiberid"]
    info = read_table(info_url, required=key, numeric=key, only=["reliable"], table=1)
    table = read_table(sfr_url, only=["median", "flag", "sfr_tot_p50"], table=1)
    if (name := next((name for name in ("sfr_tot_p50", "median") if name in table), None)) is None:
        raise InputError(f"{sfr_url} has neither MEDIAN (gal_totsfr) nor SFR_TOT_P50 (galSpecExtra).")
    _check_aligned(info_url, info, sfr_url, table)
    good = (table[name] > -99) & (info[key] > 0).all(axis=1)
    good &= (table.get("flag", 0) == 0) & (info.get("reliable", 1) != 0)
    # The files of specific SFRs and of masses have the same columns as that of SFRs.
    if abs(typical := table[name][good].median()) > 6:
        raise InputError(f"{sfr_url} has a median of {typical:.1f}, so it does not hold log₁₀ of total SFRs.")
    sfr = info[key][good].assign(sfr=_possible(10 ** table[name][good].clip(upper=99), columns.SFR))
    found = spectra.merge(sfr.drop_duplicates(key), how="left", left_on=_SPECTRUM, right_on=key)
    return found["sfr"].set_axis(spectra.index)


def _yang_centrals(galaxies_url: str, members_url: str, ranked_by: str, rows: pd.DataFrame) -> pd.Series:
    """Return 1 for a central and 0 for a satellite; missing for a galaxy in no group."""
    names = ["number", *columns.SKY_POSITION]
    places = pd.DataFrame(read_numbers(galaxies_url, 5)[:, [0, 2, 3]], columns=names)
    names = ["number", "vagc", "group", "brightest", "most_massive"]
    members = pd.DataFrame(read_numbers(members_url, len(names)), columns=names)
    if members["number"].duplicated().any() or not members["number"].isin(places["number"]).all():
        raise InputError(f"{members_url} does not list the galaxies of {galaxies_url}, once each.")
    ranks = members[members["group"] > 0].set_index("number")[ranked_by]
    if not np.isin(ranks, [1, 2]).all():
        raise InputError(f"{members_url} is not a list of members: its last two columns must be 1 or 2.")
    return nearest_on_sky(rows, places)["number"].map(2 - ranks)
