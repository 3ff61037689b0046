"""HDF5 files. A table is a dataset of records, or a group of datasets of one length."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py

from llrcore.errors import InputError
from llrcore.io.tables.stored import StoredTable, check_size, choose_table, opened
from llrcore.io.tables.typed import with_masks


@contextmanager
def open_hdf5(url: str) -> Iterator[h5py.File]:
    """Open a file that has no links to other files."""
    with opened(url, "HDF5") as stream, h5py.File(stream, "r") as file:
        if name := file.visititems_links(
            lambda name, link: name if isinstance(link, h5py.ExternalLink) else None
        ):
            raise _elsewhere(url, name)
        yield file


def read_dataset(dataset: h5py.Dataset, url: str) -> Any:
    """Return a dataset's values, if the file itself holds them and they are within the limits."""
    if dataset.is_virtual or dataset.external:
        raise _elsewhere(url, dataset.name)
    # A chunk is unpacked whole, and may be larger than its dataset.
    chunk_bytes = math.prod(dataset.chunks or ()) * dataset.dtype.itemsize
    check_size(url, rows=len(dataset), size=max(dataset.nbytes, chunk_bytes))
    return dataset[()]


def read_hdf5(url: str, choice: int | str | None) -> StoredTable:
    """Read one table. Datasets of another length than most of their group are not part of it."""
    tables: dict[str, list[h5py.Dataset]] = {}

    def collect(_: str, item: Any) -> None:
        if "pandas_type" in item.attrs:
            raise InputError(f"{url} is in pandas' own HDF5 layout. Save it with `to_parquet` instead.")
        if isinstance(item, h5py.Dataset) and item.shape and not item.name.endswith("__table_column_meta__"):
            tables.setdefault(item.name if item.dtype.names else item.parent.name, []).append(item)

    with open_hdf5(url) as file:
        file.visititems(collect)
        datasets = [*tables.values()][choose_table(url, list(tables), choice)]
        rows = Counter(map(len, datasets)).most_common(1)[0][0]
        datasets = [dataset for dataset in datasets if len(dataset) == rows]
        check_size(url, rows=rows, columns=len(datasets), size=sum(dataset.nbytes for dataset in datasets))
        columns = [(dataset.name.rpartition("/")[2], read_dataset(dataset, url)) for dataset in datasets]
        if (records := columns[0][1]).dtype.names:
            columns = [(name, records[name]) for name in records.dtype.names]
        return StoredTable("hdf5", rows, with_masks(columns), tables=list(tables))


def _elsewhere(url: str, name: str) -> InputError:
    return InputError(f"{url}: {name} refers to another file, which is not followed. Name that file itself.")
