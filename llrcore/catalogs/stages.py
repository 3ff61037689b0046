"""A catalogue on its way through flags and cuts."""

from dataclasses import dataclass, field

import pandas as pd

from llrcore.catalogs.joins import join_key


@dataclass(frozen=True)
class Catalog:
    """The rows that were kept, the IDs that flags or cuts removed, and a count of each stage.

    ``is_complete`` says that no row was removed, and that no column that subsets need has gaps.
    A reader returns all rows, with ``passes`` to map each reason for removal to the rows that it spares.
    """

    rows: pd.DataFrame
    notes: list[str]
    passes: dict[str, pd.Series] = field(default_factory=dict)
    removed: pd.Series = field(default_factory=lambda: pd.Series(dtype="str"))
    is_complete: bool = False

    def keeping(self, kept: pd.Series, reason: str) -> "Catalog":
        """Return what is left without the other rows. ``reason`` follows their count in the notes."""
        if (kept := kept.loc[self.rows.index]).all():
            return self
        return Catalog(
            self.rows[kept],
            [*self.notes, f"{(~kept).sum():,} removed for {reason}; {kept.sum():,} left"],
            removed=pd.concat([self.removed, self.rows["id"][~kept].dropna()], ignore_index=True),
        )

    def was_removed(self, ids: pd.Series) -> pd.Series:
        """Tell which IDs had a row that a flag or a cut removed."""
        return join_key(ids).isin(join_key(self.removed))
