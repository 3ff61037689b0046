"""Tables as UTF-8 text, divided by commas, semicolons, tabs, bars or spaces."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from llrcore.arrays import Array
from llrcore.errors import InputError
from llrcore.io.limits import MOST_COLUMNS
from llrcore.io.tables.stored import StoredTable, check_size, column_name, opened, read_all

_DELIMITERS = ",;\t| "
_HEADER_SEARCH_LINES = 1000
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")
# A spreadsheet's errors, such as #N/A and #DIV/0!, are cells and not comments.
_COMMENT = r"#(?!N/A|[A-Z/0]+[!?])"
_WORD = re.compile(rb'"[^"]*"(?!\S)|\S+')


def read_text(url: str, wanted: Collection[str], names: Sequence[str]) -> StoredTable:
    """Return the cells as text. The header is ``names``, or else the line that best holds ``wanted``.

    Columns without either are called ``column_1`` and so on.
    """
    with opened(url, "text") as stream:
        data = read_all(stream, url)
    check_size(url, rows=max(data.count(b"\n"), data.count(b"\r")) - _HEADER_SEARCH_LINES)
    top = data[: 2**20].splitlines()[:_HEADER_SEARCH_LINES]
    lines = [line.decode("utf-8-sig", "replace") for line in top]
    if any("\0" in line for line in lines):
        raise _not_utf8(url)
    start, delimiter, names = _layout(url, lines, set(wanted), names)
    width = len(_split(lines[start], delimiter))
    check_size(url, rows=data.count(b"\n"), columns=width)
    if delimiter == " ":
        data = b"\n".join(map(_single_spaced, data.removeprefix(b"\xef\xbb\xbf").splitlines()))
    cells = _parse(url, data, start, delimiter)
    del data

    units = {}
    if not names:
        names, cells = list(cells.iloc[0].str.strip('#" ')), cells.iloc[1:]
        # VizieR rules its header off with dashes, below a row of units.
        for depth, (_, row) in enumerate(cells.iloc[:2].iterrows()):
            if row.str.fullmatch("-+").all() and row.str.len().max() > 1:
                units = dict(zip(names, cells.iloc[0], strict=True)) if depth else {}
                cells = cells.iloc[depth + 1 :]
                break
    if len(names) != cells.shape[1]:
        raise InputError(f"{url}, line {start + 1}: expected {len(names)} columns, not {cells.shape[1]}.")
    repeats_header = (cells == list(names)).all(axis=1)
    hashed = cells["f0"][cells["f0"].str.startswith("#")]
    comment = cells.index.isin(hashed.index[hashed.str.match(_COMMENT)])
    if not (kept := (cells != "").any(axis=1) & ~comment & ~repeats_header).all():
        cells = cells[kept]
    columns = [(name, cells[column]) for name, column in zip(names, cells, strict=True) if name]
    return StoredTable("text", len(cells), columns, units, lines=cells.index, delimiter=delimiter)


def read_numbers(url: str, least_columns: int) -> Array:
    """Read headerless rows of short numbers divided by spaces, in a fraction of the memory of `read_text`."""
    with opened(url, "rows of numbers") as stream:
        data = read_all(stream, url)
        check_size(url, rows=data.count(b"\n"))
        numbers = np.loadtxt(io.TextIOWrapper(io.BytesIO(data), "utf-8-sig"), ndmin=2)
    if numbers.shape[1] < least_columns:
        raise InputError(f"{url} has {numbers.shape[1]} columns; expected at least {least_columns}.")
    return numbers


def _not_utf8(url: str) -> InputError:
    return InputError(
        f"{url} is not UTF-8 text. Save it as CSV in UTF-8, or end its name in .fits, .parquet, .hdf5 or "
        ".vot if it is one of those."
    )


def _single_spaced(line: bytes) -> bytes:
    if line.lstrip().startswith(b"#"):
        return b"#" + b" ".join(_WORD.findall(line.lstrip(b"# \t")))
    return b" ".join(_WORD.findall(line) if b'"' in line else line.split())


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = _single_spaced(line.encode()).decode()
    return [cell.strip('#" \t\xa0') for cell in next(csv.reader([line[:100_000]], delimiter=delimiter))]


def _layout(
    url: str, lines: list[str], wanted: set[str], names: Sequence[str]
) -> tuple[int, str, Sequence[str]]:
    """Return the first line to parse, the delimiter, and the columns' names unless that line has them."""
    filled = [n for n, line in enumerate(lines) if line.strip(_DELIMITERS + '#"')]
    body = [n for n in filled if not re.match(_COMMENT, lines[n].lstrip())]
    if not filled:
        raise InputError(f"{url} is not a table: it starts with no text.")
    # A header is among the comments at the top, or a few lines below them.
    filled = [n for n in filled if n <= (body[:50] or filled)[-1]]
    cells = {(n, delimiter): _split(lines[n], delimiter) for n in filled for delimiter in _DELIMITERS}
    usual = {
        delimiter: Counter(len(cells[n, delimiter]) for n in (body[:50] or filled)[::-1]).most_common(1)[0][0]
        for delimiter in _DELIMITERS
    }

    def is_data(row: list[str]) -> bool:
        return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in row) >= sum(map(bool, row))

    def likeness(candidate: tuple[int, str]) -> tuple[int, ...]:
        (n, delimiter), row = candidate, cells[candidate]
        named = sum(map(bool, row))
        return (
            len(wanted & set(map(column_name, row))),
            len(row) == usual[delimiter] and named > 1,
            not any(map(_NUMBER.fullmatch, row)),
            not is_data(row),
            delimiter != " ",
            n in body,
            named,
            -n if n in body else n,
        )

    if names:
        fitting = [delimiter for delimiter in _DELIMITERS if usual[delimiter] == len(names)]
        if not (fitting and body):
            raise InputError(f"The rows of {url} do not have the {len(names)} columns that `names` lists.")
        return body[0], fitting[0], names
    start, delimiter = best = max(cells, key=likeness)
    if is_data(cells[best]) and not likeness(best)[0] and body:
        return body[0], delimiter, [f"column_{k + 1}" for k in range(usual[delimiter])]
    return start, delimiter, ()


def _parse(url: str, data: bytes, start: int, delimiter: str) -> pd.DataFrame:
    """Return the rows from line ``start`` on, indexed by line number, in columns ``f0``, ``f1`` and so on."""
    skipped, wrong = [], []

    def short_or_long(row: Any) -> str:
        if row.text.strip(_DELIMITERS) and not re.match(_COMMENT, row.text.lstrip()):
            wrong.append(row)
            return "error"
        skipped.append(row.number)
        return "skip"

    try:
        data.decode("utf-8")
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data if data.endswith(b"\n") else data + b"\n"),
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=start, autogenerate_column_names=True),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=short_or_long,
            ),
            pyarrow.csv.ConvertOptions(
                column_types={f"f{k}": pa.large_string() for k in range(MOST_COLUMNS)}
            ),
        )
    except UnicodeDecodeError as error:
        raise _not_utf8(url) from error
    except pa.ArrowInvalid as error:
        causes = [
            f"line {row.number} has {row.actual_columns} cells, not {row.expected_columns}: {row.text[:80]!r}"
            for row in wrong
        ]
        raise InputError(f"{url} is not a table from line {start + 1} on: {[*causes, error][0]}") from error
    check_size(url, rows=table.num_rows, columns=table.num_columns)
    cells = pd.DataFrame({name: table[name].to_pandas().str.strip() for name in table.column_names})
    numbers = np.arange(start + 1, start + 1 + len(cells) + len(skipped))
    cells.index = pd.Index(numbers[~np.isin(numbers, skipped)][: len(cells)], name="line")
    # A quote that is never closed takes in every later row, and in the last column nothing else shows it.
    last = cells.iloc[:, -1]
    swallowed = last.str.contains("[\r\n]") & (last.str.count(re.escape(delimiter)) >= cells.shape[1] - 1)
    if swallowed.any():
        raise InputError(f"{url}, line {swallowed.idxmax()}: a quotation mark is not closed.")
    return cells
