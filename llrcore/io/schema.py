"""The columns and types of a stored table, which are the same whether it has rows or not."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from llrcore.errors import InputError
from llrcore.io.manifest import Folder, FolderWriter


@dataclass(frozen=True)
class Schema:
    """``name`` is the file's, less its extension, and ``columns`` gives each column's pandas type.

    An ``open`` table may have further columns after these, such as a catalogue's.
    """

    name: str
    columns: Mapping[str, str]
    open: bool = False

    def of(self, rows: pd.DataFrame | Iterable[Any] = ()) -> pd.DataFrame:
        """Return a table, or rows that are mappings or dataclasses, in this form. Absent values are NaN."""
        table = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))
        others = [name for name in table if name not in self.columns]
        if others and not self.open:
            raise ValueError(f"The table {self.name} has no column {others[0]}.")
        # A copy joins the columns that `astype` has parted; pandas warns of over a hundred parts.
        return table.reindex(columns=[*self.columns, *others]).astype(self.columns).copy()

    def write(self, writer: FolderWriter, rows: pd.DataFrame | Iterable[Any], *, csv: bool = False) -> None:
        writer.write_table(self.name, self.of(rows), csv=csv)

    def read(self, folder: Folder) -> pd.DataFrame:
        try:
            return self.of(folder.read_table(self.name))
        except (ValueError, TypeError) as error:
            raise InputError(f"{folder.url}/{self.name}.parquet is not such a table: {error}") from error
