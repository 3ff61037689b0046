"""A random sample of the SDSS galaxies that pass the cuts of Zanisi et al. (2021)."""

import pandas as pd

from llrcore.catalogs.joins import repeats_on_sky
from llrcore.catalogs.quantities import QUANTITIES
from llrcore.columns import MASS, REDSHIFT, SDSS_FIELD, SFR, SKY_POSITION
from llrcore.errors import InputError, TemporaryError
from llrcore.seeds import stable_hash
from llrjobs.fetch.skyserver import MATCHES, SkyServer

REDSHIFTS, LEAST_LOG_MASS = (0.033, 0.055), 9.5
MAGNITUDES = (14, 17.77)
"""Petrosian r, corrected for extinction: the limits of Meert et al. (2015), which the paper inherits."""

_LOG_SFR = "log_sfr"
_COLUMNS = {
    "id": "s.objID",
    **dict(zip(SKY_POSITION, ("s.photoRa", "s.photoDec"), strict=True)),
    **{name: f"s.{name}" for name in SDSS_FIELD},
    REDSHIFT: "s.z",
    MASS: "e.lgm_tot_p50",
    _LOG_SFR: "e.sfr_tot_p50",
}
_LEAST_LOG_SFR = -20
"""MPA-JHU writes −99 or −9999 where it has no estimate."""


def query(after: int = 0) -> str:
    """Return the SQL for the whole population, or for the objIDs ``after`` one.

    SpecPhoto has the best spectrum at each place, already joined to its primary detection. That saves a
    search of the billion photometric objects. Its ``ra`` and ``dec`` are the fibre's, and type 3 is a galaxy.
    """
    selected = "".join(f"\n  {theirs} AS {ours}," for ours, theirs in _COLUMNS.items())
    return f"""SELECT{selected}
  COUNT(*) OVER () AS {MATCHES}
FROM SpecPhoto AS s
  JOIN galSpecInfo AS i ON i.specObjID = s.specObjID
  JOIN galSpecExtra AS e ON e.specObjID = s.specObjID
WHERE s.class = 'GALAXY' AND s.type = 3 AND s.zWarning = 0 AND i.reliable = 1
  AND s.z BETWEEN {REDSHIFTS[0]} AND {REDSHIFTS[1]}
  AND e.lgm_tot_p50 BETWEEN {LEAST_LOG_MASS} AND {QUANTITIES[MASS].high}
  AND s.petroMag_r - s.extinction_r BETWEEN {MAGNITUDES[0]} AND {MAGNITUDES[1]}
  AND s.objID > {after}
ORDER BY s.objID, s.specObjID
"""


def population(server: SkyServer) -> pd.DataFrame:
    """Return every galaxy once, under our column names. A galaxy with no SFR stays, with a blank.

    One query gives them all, unless the server cuts it at a limit on rows. The next then starts there.
    """
    pages, after = [], 0
    while len(rows := server.query(query(after), list(_COLUMNS))):
        pages.append(page := _numbers(rows))
        if len(page) >= int(rows[MATCHES].iloc[0]):
            break
        if (last := int(page["id"].iloc[-1])) <= after:
            raise TemporaryError(f"{server.root} keeps sending the same rows. {server.remedy}")
        after = last
    if not pages:
        raise InputError(f"{server.root} has no galaxy that passes the cuts. {server.remedy}")
    galaxies = pd.concat(pages).drop_duplicates("id", ignore_index=True)
    galaxies = galaxies.drop(list(repeats_on_sky(*(galaxies[name] for name in SKY_POSITION))))
    log_sfr = galaxies.pop(_LOG_SFR)
    sfr = 10 ** log_sfr.where(log_sfr > _LEAST_LOG_SFR).clip(upper=99)
    return galaxies.assign(**{SFR: sfr.where(sfr <= QUANTITIES[SFR].high)})


def drawn(galaxies: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """Return a simple random sample without replacement.

    It follows from the seed and the IDs alone, so a larger sample with the same seed contains a smaller one.
    """
    order = galaxies["id"].map(lambda name: stable_hash(seed, "sdss-sample", name))
    return galaxies.loc[order.sort_values().index[:count]].sort_values("id", ignore_index=True)


def _numbers(rows: pd.DataFrame) -> pd.DataFrame:
    """An objID is too long for a float, so it is checked as an integer and stays text."""
    kinds = dict.fromkeys(_COLUMNS, "float64") | dict.fromkeys(("id", *SDSS_FIELD), "int64")
    try:
        return rows[list(_COLUMNS)].astype(kinds).astype({"id": "str"})
    except (ValueError, OverflowError) as error:
        raise TemporaryError(f"SkyServer's table is garbled ({error}). Run the command again.") from None
