"""Tables as Parquet and CSV."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from llrcore.io import verbatim

OWN_TABLE = b"galaxy-llr"
"""The key, in a Parquet file's metadata, which says that its text is to be read as it stands."""
_TEXT = ("string", "categorical", "mixed", "mixed-integer")


def from_parquet(data: bytes) -> pa.Table:
    """Decode a table in this thread. Arrow's own threads can abort Python as it exits."""
    return pq.ParquetFile(pa.BufferReader(data), pre_buffer=False).read(use_threads=False)


def to_parquet(table: pd.DataFrame) -> bytes:
    """Encode a table that users may give to a command."""
    arrow, file = pa.Table.from_pandas(table, preserve_index=False), pa.BufferOutputStream()
    pq.write_table(arrow.replace_schema_metadata(arrow.schema.metadata | {OWN_TABLE: b"1"}), file)
    return bytes(file.getvalue())


def to_csv(table: pd.DataFrame) -> bytes:
    """Encode a table for people and other programs. `verbatim` says how its text is kept."""
    cells = np.vstack([table.columns.astype("str"), table.astype("str").to_numpy(object, na_value="")])
    is_text = np.ones(cells.shape, bool)
    is_text[1:] = [pd.api.types.infer_dtype(column) in _TEXT for _, column in table.items()]
    # All at once: a call costs as much as a thousand cells do.
    cells[is_text] = verbatim.encoded(pd.Series(cells[is_text], dtype="str"))
    return "".join(f"{','.join(row)}\n" for row in cells.tolist()).encode()


def stack(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Join tables end to end. An empty one changes no column's type; numbers beside text become text."""
    tables = list(tables)
    filled = [table for table in tables if len(table)]
    joined = pd.concat(filled or tables[:1], ignore_index=True)
    is_text = {name: {table[name].dtype.kind == "O" for table in filled if name in table} for name in joined}
    mixed = {name: joined[name].astype("str") for name, answers in is_text.items() if len(answers) > 1}
    return joined.copy().assign(**mixed)
