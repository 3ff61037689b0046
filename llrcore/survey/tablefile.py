"""Users' tables, as CSV, TSV, Parquet or FITS. IDs stay text from the file onwards."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from astropy.table import Table

from llrcore.errors import InputError, UnusableImageError
from llrcore.store import urls
from llrcore.store.tables import from_parquet
from llrcore.survey.fitsfile import FITS_SUFFIX, open_fits

_TEXT_COLUMNS = ("id", "galaxy_id", "dataset")
_BLANKS = ["", "nan", "na", "n/a", "#n/a", "null", "none", "--"]
_HEADER_SEARCH_LINES = 200
_MOST_COLUMNS = 16384


def column_name(label: object) -> str:
    """Return a column's name in lower case, with underscores for spaces and hyphens."""
    return re.sub(r"[\s\-]+", "_", str(label).strip().lower())


def read_table(
    url: str,
    *,
    required: Collection[str] = (),
    numeric: Collection[str] = (),
    rename: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Read a table, with names as `column_name` gives them.

    Parameters
    ----------
    required
        Columns that must be there. In a text file they find the header, so titles above it are skipped.
    numeric
        Columns that must hold numbers, where present. Others become numbers if all their values are.
    rename
        Maps a name to use to the file's name for that column.
    """
    theirs = {column_name(ours): column_name(label) for ours, label in (rename or {}).items()}
    wanted = {theirs.get(column, column) for column in required} | set(theirs.values())
    decimal_comma = False
    if url.lower().endswith((".parquet", ".pq")):
        table = _read_parquet(url)
    elif FITS_SUFFIX.search(url):
        table = _read_fits(url)
    else:
        table, decimal_comma = _read_text(url, wanted)
    table.columns = [column_name(label) for label in table.columns]
    if absent := sorted(wanted - set(table.columns)):
        raise InputError(f"{url} has no column {', '.join(absent)}. It has: {', '.join(table.columns[:30])}.")
    table = table.drop(columns=[ours for ours in theirs if ours in table and ours not in theirs.values()])
    table = table.rename(columns={label: ours for ours, label in theirs.items()})
    if len(repeated := table.columns[table.columns.duplicated()]):
        raise InputError(f"{url} has more than one column called {repeated[0]}.")
    for column in table.columns:
        if column in _TEXT_COLUMNS:
            table[column] = _as_text(table[column], url)
        elif pd.api.types.is_float_dtype(table[column]):
            table[column] = table[column].astype("float64")
        else:
            table[column] = _as_numbers(table[column], url, decimal_comma, must=column in numeric)
    return table.reset_index(drop=True)


def _read_parquet(url: str) -> pd.DataFrame:
    try:
        table = from_parquet(urls.read(url))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{url} is not a readable Parquet file: {error}") from error
    # Whole numbers beside a blank would otherwise become floats.
    frame = table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get)
    return frame.reset_index(drop=frame.index.name is None)


def _read_fits(url: str) -> pd.DataFrame:
    try:
        tables = [hdu.data for hdu in open_fits(url) if hdu.data is not None and not hdu.is_image]
    except UnusableImageError as error:
        raise InputError(f"{url}: {error}.") from error
    if not tables:
        raise InputError(f"{url} holds no table.")
    table = Table(tables[0])
    for column in tables[0].columns:
        if isinstance(column.null, int):
            table[column.name] = np.ma.masked_equal(table[column.name], column.null + (column.bzero or 0))
    table.convert_bytestring_to_unicode()
    return table[[name for name in table.colnames if table[name].ndim == 1]].to_pandas()


def _read_text(url: str, wanted: set[str]) -> tuple[pd.DataFrame, bool]:
    """Return the cells as text, indexed by line number, and whether a comma may be a decimal mark."""
    data = urls.read(url)
    try:
        lines = [line.decode("utf-8-sig") for line in data[: 1 << 20].splitlines()[:_HEADER_SEARCH_LINES]]
    except UnicodeDecodeError as error:
        raise InputError(
            f"{url} is not UTF-8 text. Save it as CSV in UTF-8, or as Parquet or FITS."
        ) from error

    def likeness(candidate: tuple[int, str]) -> tuple[int, bool, int, int]:
        cells = [column_name(cell.strip(' #"')) for cell in lines[candidate[0]].split(candidate[1])]
        return len(wanted & set(cells)), sum(map(bool, cells)) > 1, -candidate[0], len(cells)

    def short_or_long(row: Any) -> str:
        return "skip" if not row.text.strip(" \t,;") or row.text.startswith("#") else "error"

    start, delimiter = max(
        ((n, d) for n in range(len(lines)) for d in ",;\t"), key=likeness, default=(0, ",")
    )
    try:
        cells = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=start, autogenerate_column_names=True),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=short_or_long,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={f"f{k}": pa.large_string() for k in range(_MOST_COLUMNS)}
            ),
        ).to_pandas()
    except pa.ArrowInvalid as error:
        raise InputError(f"{url} is not a table whose header is on line {start + 1}: {error}") from error
    del data
    for column in cells:
        cells[column] = cells[column].astype("str").str.strip()
    cells.index += start + 1
    names, body = cells.iloc[0].str.strip('#" '), cells.iloc[1:]
    if not (kept := (body != "").any(axis=1) & ~body["f0"].str.startswith("# ")).all():
        body = body[kept]
    return body.loc[:, names != ""].set_axis(list(names[names != ""]), axis=1).rename_axis(
        "line"
    ), delimiter != ","


def _as_text(values: pd.Series, url: str) -> pd.Series:
    if pd.api.types.is_float_dtype(values):
        exact = 2 ** (24 if values.dtype.itemsize == 4 else 53)
        ruined = values.notna() & ((values.abs() >= exact) | (values % 1 != 0))
        text = values.where(~ruined).astype("Int64").astype("str")
    else:
        text = values.astype("str").str.strip()
        ruined = text.str.fullmatch(r"\d[.,]\d+[eE]\+\d+") & (values.name != "dataset")
    if ruined.any():
        raise InputError(
            f"{url}: the {values.name} {values[ruined].iloc[0]} has been through a floating-point number and "
            "lost digits. Export the table again with that column as text."
        )
    return text.where(text != "")


def _as_numbers(values: pd.Series, url: str, decimal_comma: bool, *, must: bool) -> pd.Series:
    text = values.astype("str")
    with suppress(pa.ArrowInvalid):
        return _floats(text.where(text != ""), must=must)
    text = text.str.strip()
    cleaned = text.str.lower().replace({"true": "1", "yes": "1", "false": "0", "no": "0"})
    cleaned = cleaned.str.replace("−", "-").where(~cleaned.isin(_BLANKS))
    if decimal_comma:
        cleaned = cleaned.str.replace(",", ".")
    wrong = cleaned.notna() & ~cleaned.str.fullmatch(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf)")
    if not wrong.any():
        return _floats(cleaned, must=must)
    if must:
        place = f"{values.index.name or 'row'} {wrong.idxmax()}"
        raise InputError(
            f"{url}, {place}: {values.name} is {text[wrong].iloc[0]!r}; expected a plain number."
        )
    return text.where(text != "")


def _floats(text: pd.Series, *, must: bool) -> pd.Series:
    """Convert plain numbers. Long whole ones are some other catalogue's IDs, which a float would ruin."""
    numbers = pd.Series(pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False), text.index)
    return text if not must and text[numbers.abs() >= 2**53].str.isdigit().any() else numbers
