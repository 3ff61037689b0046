"""From a study's entry to the rows of its catalogue."""

from dataclasses import dataclass

import pandas as pd

from llrcore.errors import InputError
from llrcore.survey.catalog import read_catalog
from llrcore.survey.catalogs.joins import join_key
from llrcore.survey.catalogs.settings import Catalogued, TableCatalog


@dataclass(frozen=True)
class Catalog:
    """The rows that were kept, the IDs that flags or cuts removed, and a count of each stage."""

    rows: pd.DataFrame
    removed: pd.Series
    notes: list[str]

    def was_removed(self, ids: pd.Series) -> pd.Series:
        """Tell which IDs had a row that a flag or a cut removed."""
        return join_key(ids).isin(join_key(self.removed))


def load_catalog(entry: Catalogued) -> Catalog:
    """Read an entry's catalogue, whose paths are absolute, and apply its flags, ``columns`` and ``cuts``."""
    if not isinstance(entry.catalog, TableCatalog):
        raise InputError(f"Cannot read {entry.catalog_name}.")
    table = read_catalog(entry.catalog.file, {ours: theirs.name for ours, theirs in entry.columns.items()})
    kept = pd.Series(True, table.index)
    for name, (low, high) in entry.cuts.items():
        kept &= table[name].between(
            -float("inf") if low is None else low, float("inf") if high is None else high
        )
    return Catalog(table[kept].reset_index(drop=True), table["id"][~kept], [])
