"""Tables as their files store them, read within the limits, and the formats that are not text."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from statistics import mode
from typing import Any, BinaryIO, NamedTuple

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.io import fits, votable
from astropy.utils.xml.iterparser import get_xml_iterator

from llrcore.errors import InputError, LlrError
from llrcore.io import frames, limits, streams, urls
from llrcore.io.fits.files import open_checked
from llrcore.io.parquet_size import decoded_bytes

Columns = list[tuple[str, Any, object]]  # a label; values, which may be masked or vectors; a unit or None


class Stored(NamedTuple):
    """One table of a file. ``tables`` names all that it holds, and only plain text has a ``delimiter``.

    ``verbatim`` marks, by a column's label, the cells that are known to be text, whatever they look like.
    """

    format: str
    columns: Columns
    tables: Sequence[str] = ()
    delimiter: str = ""
    verbatim: Mapping[str, pd.Series] = {}


def check_size(url: str, *, rows: int = 0, columns: int = 0, size: int = 0) -> None:
    """Refuse a table past the limits, before it is read. A cell counts as at least 8 bytes."""
    most = {"rows": limits.MOST_ROWS, "columns": limits.MOST_COLUMNS, "bytes once read": limits.MOST_BYTES}
    for things, count in zip(most, (rows, columns, max(size, 8 * rows * columns)), strict=True):
        if count > most[things]:
            raise InputError(f"{url} has more than {most[things]:,} {things}. Save the part that you need.")


def choose_table(url: str, names: dict[int, str], choice: int | str | None) -> int:
    """Return the number of the table that ``choice`` numbers or names; by default, of the first."""
    for number, name in names.items():
        if choice is None or str(choice).strip("/").lower() in (str(number), name.strip("/").lower()):
            return number
    raise InputError(f"{url} has no table {choice}. It has: {', '.join([*names.values()][:30]) or 'none'}.")


@contextmanager
def opened(url: str, kind: str, *, whole: bool = True) -> Iterator[BinaryIO]:
    """Open a file, unpacked, for a library to read ``whole`` or in part. Its errors become `InputError`."""
    if (file := urls.stat(url)) is None:
        raise urls.MissingFileError(f"{url} does not exist, or is not a file.")
    if file.size == 0:
        raise InputError(f"{url} is empty, so it is not a table.")
    try:
        with warnings.catch_warnings(action="ignore"), streams.stored_stream(url) as stored:
            stream, size = streams.unpacked(stored, url), 0
            # This pass keeps nothing. Rows pack alike, so the start shows the whole size to within half.
            while stream is not stored and (block := stream.read(streams.BLOCK_BYTES)):
                if (size := size + len(block)) > limits.ANY_PACKING_BYTES:
                    if size > (most := limits.MOST_PACKING) * stored.tell():
                        raise InputError(f"{url} unpacks to more than {most} times its size. Decompress it.")
                    check_size(url, size=max(size, size * file.size // stored.tell() // 2))
            check_size(url, size=(size := file.size if whole and stream is stored else size))
            stream.seek(0)
            yield io.BytesIO(stream.read(size)) if size else stream  # `read()` would ask for 8 kB at a time
    except (LlrError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{url} is cut short, damaged or not {kind} ({str(error)[:200]}).") from error


def read_fits(url: str, choice: int | str | None) -> Stored:
    """Read one table HDU. `Table.read` would give 0 for an ASCII table's blank, and miss a scaled null."""
    with opened(url, "FITS", whole=False) as stream, open_checked(stream) as hdus:
        names = {number: hdu.name or str(number) for number, hdu in enumerate(hdus) if not hdu.is_image}
        hdu, columns = hdus[choose_table(url, names, choice)], Columns()
        check_size(url, rows=hdu.header["NAXIS2"], size=hdu.size)
        for column in hdu.columns:
            raw, null = hdu.data.view(np.ndarray)[column.name], column.null
            values = raw if column.format.endswith("A") else hdu.data[column.name]  # text is decoded if kept
            if isinstance(hdu, fits.TableHDU) and values.dtype.kind in "iuf":
                values = np.ma.array(values, mask=np.isin(np.char.strip(raw), [b"", str(null).encode()]))
            elif isinstance(null, int):  # the standard compares before scaling; Astropy writes it after
                values = np.ma.array(values, mask=(raw == null) | ((values == null) & (values.itemsize >= 4)))
            columns.append((column.name, values, column.unit))
        return Stored("fits", columns, [*names.values()])


def read_parquet(url: str, _: int | str | None) -> Stored:
    """Read a Parquet file in this thread. Arrow's own threads can abort Python as it exits."""
    with opened(url, "Parquet") as stream:
        facts = pq.read_metadata(pa.BufferReader(data := stream.read()))
        check_size(url, rows=facts.num_rows, columns=facts.num_columns)
        check_size(url, size=decoded_bytes(data, limits.MOST_BYTES))
        exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # else floats beside a blank
        frame = frames.from_parquet(data).to_pandas(types_mapper=exact.get, use_threads=False)
        frame = frame.reset_index(drop=frame.index.names == [None] or set(frame.index.names) <= set(frame))
        columns = {str(label): values for label, values in frame.items()}
        own = frames.OWN_TABLE in (facts.metadata or {})
        verbatim = {
            label: one.fillna("") != "" for label, one in columns.items() if own and one.dtype == "str"
        }
        return Stored("parquet", _with_masks(columns), verbatim=verbatim)


def read_votable(url: str, choice: int | str | None) -> Stored:
    """Read one table, unless Astropy would open another file or address, or set aside too much memory."""
    found: dict[str, list[int]] = {"TABLE": [], "TR": [], "FIELD": [], "PARAM": []}
    with opened(url, "a VOTable") as file, get_xml_iterator(io.BytesIO(data := file.read()).read) as events:
        if b"<!ENTITY" in data.replace(b"\0", b""):  # UTF-16 has zeros between the letters
            raise InputError(f"{url} declares XML entities, which are not read. Save it again without them.")
        for tag, attributes in ((tag, attributes) for is_start, tag, attributes, _ in events if is_start):
            if tag in ("FITS", "PARQUET", "CSV") or (tag == "STREAM" and "href" in attributes):
                raise InputError(f"{url} keeps its rows in another file or format. Save it as BINARY2.")
            if tag in found:
                shape = attributes.get("nrows" if tag == "TABLE" else "arraysize", "")
                found[tag].append(math.prod(map(int, re.findall(r"[\d_]+", shape))))
        rows, fields = max([len(found["TR"]), *found["TABLE"], 1]), found["FIELD"]
        check_size(url, rows=rows, columns=len(fields), size=4 * (rows * sum(fields) + sum(found["PARAM"])))
        tables = list(votable.parse(io.BytesIO(data), verify="ignore").iter_tables())
        names = {number: table.name or table.ID or str(number) for number, table in enumerate(tables)}
        table = tables[choose_table(url, names, choice)].to_table(use_names_over_ids=True)
        return Stored("votable", [(c.name, c.data, c.unit) for c in table.itercols()], [*names.values()])


@contextmanager
def open_hdf5(url: str) -> Iterator[h5py.File]:
    """Open a file that has no links to other files."""
    with opened(url, "HDF5", whole=False) as stream, h5py.File(stream, "r") as file:
        if name := file.visititems_links(lambda at, link: at if type(link) is h5py.ExternalLink else None):
            raise InputError(f"{url}: {name} refers to another file. Name that file itself.")
        yield file


def read_datasets(url: str, *datasets: h5py.Dataset) -> list[Any]:
    """Read values that the file itself holds. A chunk is unpacked whole, and may outsize its dataset."""
    if elsewhere := [one.name for one in datasets if one.is_virtual or one.external]:
        raise InputError(f"{url}: {elsewhere[0]} refers to another file. Name that file itself.")
    size = sum(max(one.size, math.prod(one.chunks or ())) * _dtype(one).itemsize for one in datasets)
    check_size(url, rows=len(datasets[0]), columns=len(datasets), size=size)
    arrays = [np.empty(one.shape, _dtype(one)) for one in datasets]
    for one, values in zip(datasets, arrays, strict=True):
        one.id.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return arrays


def _dtype(dataset: h5py.Dataset) -> Any:
    """Gadget-4 has integers of six bytes, for which NumPy has no type."""
    stored = dataset.id.get_type()
    is_odd = stored.get_class() == h5py.h5t.INTEGER and stored.get_size() in (3, 5, 6, 7)
    return np.dtype("int64") if is_odd else dataset.dtype


def read_hdf5(url: str, choice: int | str | None) -> Stored:
    """Read a dataset of records, or those datasets of a group that have its commonest length."""
    tables: dict[str, list[h5py.Dataset]] = {}

    def collect(path: str, item: Any) -> None:
        if "pandas_type" in item.attrs:
            raise InputError(f"{url} is in pandas' own HDF5 layout. Save it with `to_parquet` instead.")
        if isinstance(item, h5py.Dataset) and item.shape and not path.endswith("__table_column_meta__"):
            tables.setdefault(item.name if _dtype(item).names else item.parent.name, []).append(item)

    with open_hdf5(url) as file:
        file.visititems(collect)
        group = [*tables.values()][choose_table(url, dict(enumerate(tables)), choice)]
        rows = mode(map(len, group))
        kept = {one.name.rpartition("/")[2]: one for one in group if len(one) == rows}
        first, *_ = arrays = read_datasets(url, *kept.values())
        records = {label: first[label] for label in first.dtype.names or ()}
        return Stored("hdf5", _with_masks(records or dict(zip(kept, arrays, strict=True))), [*tables])


def _with_masks(columns: dict[str, Any]) -> Columns:
    """Apply each ``name.mask`` column, which is how Astropy keeps blanks in a format that has none."""
    for label in [label for label in columns if f"{label}.mask" in columns]:
        columns[label] = np.ma.array(np.asarray(columns[label]), mask=columns.pop(f"{label}.mask"))
    return [(label, values, None) for label, values in columns.items()]


def read_numbers(url: str, width: int) -> Any:
    """Read the first columns of rows of short numbers, in a fraction of the memory that text takes."""
    with opened(url, f"rows of at least {width} numbers") as stream:
        check_size(url, rows=(data := stream.read()).count(b"\n"))
        return np.loadtxt(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig"), ndmin=2)[:, range(width)]
