"""The SDSS field of each row of a catalogue."""

import pandas as pd

from llrcore.columns import SDSS_FIELD

_BITS = {"run": (32, 16), "rerun": (48, 11), "camcol": (29, 3), "field": (16, 12)}
"""Each number's lowest bit in an objID, and its count of bits."""

_OBJID = r"5[0-9]{17}|1[0-9]{18}"
"""Sky version 1, up to DR7, or 2."""


def sdss_fields(rows: pd.DataFrame) -> pd.DataFrame:
    """Return ``run``, ``rerun``, ``camcol`` and ``field`` for each row, with NaN where they are unknown.

    They are the catalogue's own columns, or else those that an ``id`` holds if it is a photometric objID.
    """
    numbers = rows["id"][rows["id"].str.fullmatch(_OBJID)].astype("int64")
    decoded = pd.DataFrame({name: numbers // 2**low % 2**bits for name, (low, bits) in _BITS.items()})
    decoded = decoded[decoded["camcol"].between(1, 6) & (decoded["run"] > 0)]
    return rows.reindex(columns=list(SDSS_FIELD)).astype("float64").fillna(decoded)
