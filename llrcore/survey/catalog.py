"""Galaxy catalogues, joined to images by ID."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from llrcore import columns
from llrcore.errors import InputError
from llrcore.survey.tablefile import read_table

PROFILE = (*columns.MEASURED, "axis_ratio", "angle_deg")
"""The columns that give a twin from catalogue values."""

_SENTINELS = (-99, -999, -9999, -99.9, -99.99)
_RANGES = {
    columns.MASS: (3, 14, "log₁₀ of solar masses"),
    columns.SFR: (0, 1e5, "solar masses a year, not its logarithm"),
    "dec_deg": (-90, 90, "degrees"),
}
_NUMERIC = (*_RANGES, columns.CENTRAL, *columns.BOX_POSITION, *columns.SKY_POSITION, *PROFILE)
_SAME_GALAXY_ARCSEC = 2.0


def read_catalog(url: str, rename: Mapping[str, str]) -> pd.DataFrame:
    """Read a catalogue with an ``id`` column. Sentinels such as −999 in the known columns become missing.

    Raises
    ------
    InputError
        If an ID is repeated, or a known column holds values that cannot be in its unit.
    """
    table = read_table(url, required=["id"], numeric=_NUMERIC, rename=rename).dropna(subset="id")
    for column in table.columns.intersection(_NUMERIC):
        table[column] = table[column].astype("float64").mask(table[column].isin(_SENTINELS))
    if columns.MASS in table:
        table[columns.MASS] = table[columns.MASS].where(table[columns.MASS] > 0)

    def refuse(column: str, wrong: pd.Series, expected: str) -> None:
        if len(rows := table[wrong & table[column].notna()]):
            value, name = rows[column].iloc[0], rows["id"].iloc[0]
            raise InputError(f"{url}: {column} is {value:g} for ID {name}; expected {expected}.")

    for column, (low, high, unit) in _RANGES.items():
        if column in table:
            refuse(column, ~table[column].between(low, high), f"{low:g} to {high:g}, in {unit}")
    for column in table.columns.intersection([*columns.BOX_POSITION, *columns.SKY_POSITION]):
        refuse(column, np.isinf(table[column]), "a finite number")
    if columns.CENTRAL in table:
        refuse(columns.CENTRAL, ~table[columns.CENTRAL].isin([0, 1]), "1 for a central or 0 for a satellite")
    table = table.drop_duplicates()
    if (repeated := _join_key(table["id"]).duplicated()).any():
        raise InputError(f"{url} has different rows for the ID {table['id'][repeated].iloc[0]}.")
    return table


def rows_for(ids: pd.Series, catalog: pd.DataFrame) -> pd.DataFrame:
    """Return the catalogue's row for each ID, with the index of ``ids``; all missing where there is none."""
    return catalog.set_index(_join_key(catalog["id"])).reindex(_join_key(ids)).set_axis(ids.index)


def _join_key(ids: pd.Series) -> pd.Series:
    """Let the file ``00042.fits`` find the row ``42``, and the row ``42.0``."""
    return ids.str.replace(r"^0*(\d+)(?:\.0)?$", r"\1", regex=True).rename(None)


def repeats_on_sky(ra_deg: pd.Series, dec_deg: pd.Series) -> dict[int, int]:
    """Map the index of each galaxy within 2″ of an earlier one to that one's index."""
    known = ra_deg.notna() & dec_deg.notna()
    ra, dec = np.radians(ra_deg[known]), np.radians(dec_deg[known])
    points = np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
    pairs = KDTree(points).query_pairs(np.radians(_SAME_GALAXY_ARCSEC / 3600))
    return {ra.index[later]: ra.index[first] for first, later in sorted(pairs, reverse=True)}
