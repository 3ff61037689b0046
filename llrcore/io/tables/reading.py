"""Users' tables in any format. IDs stay text from the file onwards."""

import re
from collections.abc import Collection, Sequence

import pandas as pd

from llrcore.errors import InputError
from llrcore.io.tables import cells, hdf5, text, typed
from llrcore.io.tables.stored import StoredTable, column_name

ID_COLUMNS = ("id", "galaxy_id")


def read_as_stored(
    url: str,
    *,
    table: int | str | None = None,
    names: Sequence[str] = (),
    wanted: Collection[str] = (),
    only: bool = False,
) -> StoredTable:
    """Read a file's first table, or ``table``, in the format that its name ends in. The default is text."""
    suffix = re.sub(r"\.(gz|bz2|xz)$", "", url.lower()).rpartition(".")[2]
    if suffix in ("fits", "fit", "fts"):
        return typed.read_fits(url, table, wanted if only else None)
    if suffix in ("parquet", "parq", "pq"):
        return typed.read_parquet(url)
    if suffix in ("hdf5", "hdf", "h5"):
        return hdf5.read_hdf5(url, table)
    if suffix in ("vot", "votable", "xml"):
        return typed.read_votable(url, table)
    return typed.read_ecsv(url) if suffix == "ecsv" else text.read_text(url, wanted, names)


def read_table(
    url: str,
    *,
    required: Collection[str] = (),
    numeric: Collection[str] = (),
    ids: Collection[str] = ID_COLUMNS,
    only: Collection[str] | None = None,
    table: int | str | None = None,
    names: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a table of float64 and text, with names as `column_name` gives them.

    Parameters
    ----------
    required
        Columns that must be there. In a text file they find the header, so titles above it are skipped.
        ``pos[0]`` is the first element of a column of vectors; such columns are otherwise left out.
    numeric, ids
        Columns that must hold numbers, and IDs, where present. Others become numbers if all their values are.
    only
        If given, columns that are neither here nor in ``required`` are left out.
    table, names
        Which table, of a file that holds several, and the header of a text file that has none.

    Returns
    -------
    The table. Its ``attrs["units"]`` maps a column to the unit that the file states for it.
    """
    kept = {*required, *(only or ())}
    stored = read_as_stored(url, table=table, names=names, wanted=kept, only=only is not None)
    if table is None and len(stored.tables) > 1:
        raise InputError(f"{url} holds several tables ({', '.join(stored.tables[:30])}). Set `table` to one.")
    found: dict[str, pd.Series] = {}
    for label, values in stored.columns:
        name = column_name(label)
        if values.ndim == 2:
            elements = {f"{name}[{k}]": k for k in range(values.shape[1])}
            found |= {
                element: cells.as_series(values[:, elements[element]]) for element in kept & set(elements)
            }
        elif name in found:
            # VizieR has such pairs as `Rmag` and `rmag`, which matter only if one of them is asked for.
            if name in {*kept, *numeric, *ids}:
                raise InputError(f"{url} has more than one column called {name}, ignoring case. Rename one.")
            found[f"{name}_{len(found) + 1}"] = cells.as_series(values)
        elif values.ndim == 1 and (only is None or name in kept):
            found[name] = cells.as_series(values)
    if absent := sorted(set(required) - set(found)):
        present = ", ".join(label[:40] for label, _ in stored.columns[:60]) or "none of those needed"
        raise AbsentColumnError(f"{url} has no column {', '.join(absent)}. It has: {present}.")

    frame = pd.DataFrame(found, copy=False)
    frame.index = (
        pd.RangeIndex(1, len(frame) + 1, name="row") if stored.lines is None else stored.lines[: len(frame)]
    )
    if stored.delimiter:
        cells.check_decimal_marks(frame, numeric, url, stored.delimiter)

    def converted(name: str) -> pd.Series:
        if name in ids:
            return cells.as_ids(frame[name], url)
        if name == "dataset":
            return cells.as_text(frame[name])
        must = name in numeric
        decimal_comma = stored.delimiter is not None and (must or stored.delimiter != ",")
        return cells.as_numbers(frame[name], url, must=must, decimal_comma=decimal_comma)

    result = pd.DataFrame({name: converted(name) for name in frame}, copy=False).reset_index(drop=True)
    result.attrs["units"] = {column_name(label): unit for label, unit in stored.units.items()}
    return result


class AbsentColumnError(InputError):
    """A table lacks a column that is needed."""
