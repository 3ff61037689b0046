"""Tables as Parquet and CSV."""

from collections.abc import Iterable

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

_FORMULA = r"^(?=[=+\-@\t\r])"


def from_parquet(data: bytes) -> pa.Table:
    """Decode a table in this thread. Arrow's own threads can abort Python as it exits."""
    return pq.ParquetFile(pa.BufferReader(data), pre_buffer=False).read(use_threads=False)


def to_csv(table: pd.DataFrame) -> bytes:
    """Encode a table for reading. Text that a spreadsheet would run as a formula gets a leading ``'``."""
    safe = table.replace(_FORMULA, "'", regex=True)
    safe.columns = table.columns.astype(str).str.replace(_FORMULA, "'", regex=True)
    text: str = safe.to_csv(index=False, lineterminator="\n")
    return text.encode()


def stack(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Join tables end to end. An empty one changes no column's type; numbers beside text become text."""
    tables = list(tables)
    filled = [table for table in tables if len(table)]
    joined = pd.concat(filled or tables[:1], ignore_index=True)
    is_text = {name: {table[name].dtype.kind == "O" for table in filled if name in table} for name in joined}
    return joined.astype({name: "str" for name, answers in is_text.items() if len(answers) > 1})
