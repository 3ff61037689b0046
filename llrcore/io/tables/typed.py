"""Tables whose files state their types: FITS, Parquet, ECSV and VOTable."""

import io
import math
import re
from collections.abc import Collection
from typing import Any
from xml.parsers import expat

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from astropy.io import fits, votable
from astropy.table import Table

from llrcore.errors import InputError
from llrcore.io.fits.files import open_checked
from llrcore.io.tables.stored import StoredTable, check_size, choose_table, column_name, opened, read_all


def read_fits(url: str, choice: int | str | None, only: Collection[str] | None) -> StoredTable:
    """Read one table HDU. With ``only``, other columns are dropped at once."""
    with opened(url, "FITS") as stream:
        size = stream.seek(0, io.SEEK_END)
        with open_checked(stream) as hdus:
            tables = {number: hdu for number, hdu in enumerate(hdus) if not hdu.is_image}
            names = [hdu.name or str(number) for number, hdu in tables.items()]
            by_number = [hdu for number, hdu in tables.items() if str(number) == str(choice)]
            hdu = by_number[0] if by_number else [*tables.values()][choose_table(url, names, choice, first=1)]
            rows = hdu.header["NAXIS2"]
            check_size(url, rows=rows, size=hdu.size)
            if hdu.fileinfo()["datLoc"] + hdu.size > size:
                raise InputError(f"{url} is cut short: it ends before the last of its {rows:,} rows.")
            kept = [column for column in hdu.columns if only is None or column_name(column.name) in only]
            columns = [(column.name, _fits_values(hdu, column)) for column in kept]
            units = {column.name: column.unit for column in kept if column.unit}
    return StoredTable("fits", rows, columns, units, names)


def _fits_values(hdu: Any, column: Any) -> Any:
    values = np.array(hdu.data[column.name])
    if values.dtype.kind not in "iuf":
        return values
    stored = hdu.data.view(np.ndarray)[column.name]
    if isinstance(hdu, fits.TableHDU):
        # A blank cell of an ASCII table is undefined, though the library gives 0 for it.
        blank = np.isin(np.char.strip(stored), [b"", str(column.null).strip().encode()])
    elif isinstance(column.null, int):
        # The standard compares TNULL before scaling. Astropy writes that of long unsigned numbers after.
        blank = (stored == column.null) | ((values == column.null) & (values.itemsize >= 4))
    else:
        return values
    return np.ma.masked_array(values, blank)


def read_parquet(url: str) -> StoredTable:
    """Read a Parquet file in this thread. Arrow's own threads can abort Python as it exits."""
    with opened(url, "Parquet") as stream:
        data = pa.BufferReader(read_all(stream, url))
        _vet_parquet(data, url)
        table = pq.ParquetFile(data, pre_buffer=False).read(use_threads=False)
        # Whole numbers beside a blank would otherwise become floats.
        exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
        frame = table.to_pandas(types_mapper=exact.get, use_threads=False)
    frame = frame.reset_index(drop=frame.index.names == [None] or set(frame.index.names) <= set(frame))
    return StoredTable(
        "parquet", len(frame), with_masks([(str(name), values) for name, values in frame.items()])
    )


def _vet_parquet(data: pa.BufferReader, url: str) -> None:
    """Refuse a file past the limits. The sizes that it states count a repeated value only once."""
    facts = pq.read_metadata(data)
    check_size(url, rows=facts.num_rows, columns=facts.num_columns)
    size, repeated_text = 0, set()
    for group in map(facts.row_group, range(facts.num_row_groups)):
        for number in range(group.num_columns):
            chunk, width = group.column(number), max(facts.schema.column(number).length, 8)
            size += max(chunk.total_uncompressed_size, width * chunk.num_values)
            if chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page:
                repeated_text.add(chunk.path_in_schema)
    check_size(url, size=size)
    file = pq.ParquetFile(data, pre_buffer=False, read_dictionary=list(repeated_text))
    for column in file.read(list(repeated_text), use_threads=False).columns:
        for chunk in column.chunks if pa.types.is_dictionary(column.type) else ():
            size += pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices), min_count=0).as_py()
    check_size(url, size=size)


def read_ecsv(url: str) -> StoredTable:
    """Read Astropy's text format, whose header states types and units."""
    with opened(url, "ECSV in UTF-8") as stream:
        data = read_all(stream, url)
        check_size(url, rows=data.count(b"\n"))
        return _from_astropy(
            "ecsv", Table.read(data.decode("utf-8-sig").splitlines(), format="ascii.ecsv"), []
        )


def read_votable(url: str, choice: int | str | None) -> StoredTable:
    """Read one table of a VOTable that holds its own data."""
    with opened(url, "a VOTable") as stream:
        data = read_all(stream, url)
        _vet_xml(data, url)
        tables = list(votable.parse(io.BytesIO(data), verify="ignore").iter_tables())
        names = [table.name or table.ID or str(number) for number, table in enumerate(tables)]
        table = tables[choose_table(url, names, choice)].to_table(use_names_over_ids=True)
        return _from_astropy("votable", table, names)


def _vet_xml(data: bytes, url: str) -> None:
    """Refuse what would make Astropy open another file or address, or set aside too much memory."""
    rows, columns, row_bytes = len(re.findall(rb"<(?:\w+:)?TR\b", data)), 0, 0

    def element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal rows, columns, row_bytes
        tag = tag.rpartition(":")[2]
        if tag == "TD":
            return
        attributes = {key.rpartition(":")[2]: value for key, value in attributes.items()}
        if tag in ("FITS", "PARQUET", "CSV") or (tag == "STREAM" and "href" in attributes):
            raise InputError(
                f"{url} keeps its rows in another file or format. Save it as TABLEDATA or BINARY2."
            )
        if tag == "TABLE":
            rows = max(rows, int(attributes.get("nrows") or 0))
        if tag in ("FIELD", "PARAM"):
            shape = attributes.get("arraysize", "")
            size = 4 * math.prod(map(int, re.findall(r"\d+", shape)))
            columns, row_bytes = columns + (tag == "FIELD"), row_bytes + size * (tag == "FIELD")
            check_size(url, rows=rows, columns=columns, size=max(size, max(rows, 1) * row_bytes))

    def entity(*_: Any) -> None:
        raise InputError(f"{url} declares XML entities, which are not read. Save it again without them.")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.EntityDeclHandler = element, entity
    parser.Parse(data, True)


def _from_astropy(kind: str, table: Table, names: list[str]) -> StoredTable:
    columns = [
        (name, np.ma.masked_array(np.asarray(column), np.asarray(getattr(column, "mask", False))))
        for name, column in table.columns.items()
        if isinstance(column, np.ndarray)
    ]
    units = {name: str(table[name].unit) for name, _ in columns if table[name].unit}
    return StoredTable(kind, len(table), columns, units, names)


def with_masks(columns: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
    """Apply each ``name.mask`` column, which is how Astropy keeps blanks in a format that has none."""
    masks = {name.removesuffix(".mask"): np.asarray(mask) for name, mask in columns if name.endswith(".mask")}
    return [
        (name, np.ma.masked_array(np.asarray(values), masks[name]) if name in masks else values)
        for name, values in columns
        if not name.endswith(".mask")
    ]
