"""A user's catalogue of the images that are given to `Reference.score`."""

from collections.abc import Mapping

import pandas as pd

from llrcore.errors import InputError
from llrcore.shards import beside_scores
from llrcore.stats.galaxies import checked_columns
from llrjobs.api.comparison import as_table


class Catalog:
    """Rows by ``id``, or no rows at all. Raises `InputError` for a table that cannot be used."""

    def __init__(self, table: pd.DataFrame | None) -> None:
        self._rows = None if table is None else _by_id(as_table(table).rename(columns=str))

    def require(self, name: str) -> None:
        """Refuse an image that it does not list."""
        if self._rows is not None and name not in self._rows.index:
            raise InputError(
                f"The catalog has no row whose `id` is {name!r}. Its IDs are such as "
                f"{self._rows.index[:3].tolist()}. Give the images as a dictionary by those IDs."
            )

    def of(self, names: Mapping[str, str]) -> pd.DataFrame:
        """Return a row for each image. ``names`` gives the ``id`` of its galaxy's row, by its own."""
        rows = pd.DataFrame() if self._rows is None else self._rows
        return rows.reindex(list(names.values())).set_axis(pd.Index(names, name="id")).reset_index()


def joined(scores: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the scores with the columns of their images' rows. A ``galaxy_id`` there comes first."""
    table = scores.merge(rows, how="left", on="id", suffixes=("", "_listed"))
    if "galaxy_id" in rows:
        table["galaxy_id"] = table.pop("galaxy_id_listed").fillna(table["galaxy_id"])
    return table


def _by_id(table: pd.DataFrame) -> pd.DataFrame:
    if "id" not in table or table["id"].astype("str").duplicated().any():
        raise InputError("The catalog needs a column `id`, with a different value in each row.")
    rows = beside_scores(table.drop(columns="galaxy_id", errors="ignore")).astype({"id": "str"})
    return checked_columns(rows).assign(**table.filter(["galaxy_id"]).astype("str")).set_index("id")
