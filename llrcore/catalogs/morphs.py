"""The statmorph measurements of SKIRT images (Rodriguez-Gomez et al. 2019)."""

import numpy as np
import pandas as pd

from llrcore import columns
from llrcore.catalogs.quantities import without_sentinels
from llrcore.errors import InputError
from llrcore.io.tables.reading import read_table

_FLAGS = ["flag", "flag_sersic"]
_LEAST_SN_PER_PIXEL = 2.5


def read_morphs(url: str, pixel_scale_arcsec: float | None) -> pd.DataFrame:
    """Read every row. The file does not state its pixel scale, and without one there is no ``re_arcsec``."""
    needed = [*_FLAGS, "sn_per_pixel", "sersic_n", "sersic_rhalf", "sersic_ellip", "sersic_theta"]
    key = ["subfind_id"]
    table = read_table(
        url, required=[*key, *needed], numeric=needed, flags=_FLAGS, ids=key, only=columns.MORPHOLOGY
    )
    ids = table.pop("subfind_id")
    if ids.duplicated().any():
        raise InputError(f"{url} has several rows for the subhalo {ids[ids.duplicated()].iloc[0]}.")
    table = table.apply(lambda values: without_sentinels(values, ""))
    ratio, radius_px = (1 - table.pop("sersic_ellip")).abs(), table.pop("sersic_rhalf")
    # A fit that ends with a negative ellipticity has swapped its axes.
    swapped = ratio > 1
    table = table.assign(
        id=ids,
        axis_ratio=ratio.mask(swapped, 1 / ratio),
        angle_deg=(np.degrees(table.pop("sersic_theta")) + 90 * swapped) % 180,
        re_px=radius_px.mask(swapped, radius_px * ratio),
    )
    return table.assign(re_arcsec=table["re_px"] * pixel_scale_arcsec) if pixel_scale_arcsec else table


def well_measured(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the tests that the measurements' authors advise, as `Catalog.passes`."""
    return {
        "statmorph's flags": (rows[_FLAGS] == 0).all(axis=1),
        f"a signal to noise of at most {_LEAST_SN_PER_PIXEL}": rows["sn_per_pixel"] > _LEAST_SN_PER_PIXEL,
    }
