"""The catalogue columns that are measured from particles, and how they join a simulation's own."""

from collections.abc import Iterable

import pandas as pd

from llrcore.columns import BOX_POSITION, MASS, SFR
from llrcore.io.frames import stack
from llrcore.io.manifest import Folder
from llrcore.io.schema import Schema
from llrcore.simulations.sources import RECIPE, STAR_PARTICLES

MEASURED = Schema(
    "measured",
    {"id": "str"} | dict.fromkeys((MASS, SFR, *BOX_POSITION, STAR_PARTICLES), "float64") | {RECIPE: "str"},
)
_CATALOG_FIRST = (SFR, *BOX_POSITION)


def measured_in(folders: Iterable[Folder]) -> pd.DataFrame:
    """Return what some tasks have measured. Those that prepare images store nothing."""
    name = f"{MEASURED.name}.parquet"
    return stack([MEASURED.of(), *(MEASURED.read(folder) for folder in folders if name in folder.files)])


def with_measured(catalog: pd.DataFrame, measured: pd.DataFrame) -> pd.DataFrame:
    """Return a table that has an ``id`` with the rows of `MEASURED`.

    The mass within 30 kpc replaces a catalogue's, which is kept as ``catalog_log_mstar_msun``. A catalogue's
    SFR and position stay, since an SFR from young stars is noisier than one from the gas.
    """
    found = measured.set_index("id").reindex(catalog["id"]).set_axis(catalog.index).dropna(axis=1, how="all")
    changes = {f"catalog_{MASS}": catalog[MASS]} if MASS in catalog and MASS in found else {}
    for name, ours in found.items():
        theirs = catalog.get(name, ours)
        changes[name] = theirs.combine_first(ours) if name in _CATALOG_FIRST else ours.combine_first(theirs)
    return catalog.assign(**changes)
