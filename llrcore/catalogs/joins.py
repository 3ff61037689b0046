"""Finding a galaxy's row, by its ID or by its place on the sky."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from llrcore.arrays import Array
from llrcore.surveys.astrometry import unit_vectors

SAME_GALAXY_ARCSEC = 2.0


def join_key(ids: pd.Series) -> pd.Series:
    """Let the file ``00042.fits`` find the row ``42``, and the row ``42.0``."""
    return ids.astype("str").str.replace(r"^0*(\d+)(?:\.0)?$", r"\1", regex=True).rename(None)


def rows_for(ids: pd.Series, catalog: pd.DataFrame) -> pd.DataFrame:
    """Return the catalogue's row for each ID, with the index of ``ids``; all missing where there is none."""
    return catalog.set_index(join_key(catalog["id"])).reindex(join_key(ids)).set_axis(ids.index)


def repeats_on_sky(ra_deg: pd.Series, dec_deg: pd.Series) -> dict[int, int]:
    """Map the index of each galaxy within 2″ of an earlier one to that one's index."""
    index, points = _directions(ra_deg, dec_deg)
    pairs = KDTree(points).query_pairs(np.radians(SAME_GALAXY_ARCSEC / 3600))
    return {index[later]: index[first] for first, later in sorted(pairs, reverse=True)}


def nearest_on_sky(galaxies: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Return the nearest row of ``others`` within 2″ of each galaxy; all missing where there is none."""
    index, points = _directions(galaxies["ra_deg"], galaxies["dec_deg"])
    other_index, other_points = _directions(others["ra_deg"], others["dec_deg"])
    distance, nearest = KDTree(other_points, balanced_tree=False).query(
        points, distance_upper_bound=np.radians(SAME_GALAXY_ARCSEC / 3600)
    )
    found = np.isfinite(distance)
    return others.loc[other_index[nearest[found]]].set_axis(index[found]).reindex(galaxies.index)


def _directions(ra_deg: pd.Series, dec_deg: pd.Series) -> tuple[pd.Index, Array]:
    known = np.isfinite(ra_deg) & np.isfinite(dec_deg)
    return ra_deg.index[known], unit_vectors(ra_deg[known].to_numpy(), dec_deg[known].to_numpy())
