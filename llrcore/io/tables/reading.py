"""Users' tables in any format, and the rules for text. IDs stay text from the file onwards."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from itertools import islice
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from astropy.io import ascii
from astropy.table import Column, Table

from llrcore.errors import InputError
from llrcore.io import verbatim
from llrcore.io.tables import cells, stored
from llrcore.io.tables.stored import Columns, Stored, check_size, choose_table, opened

ID_COLUMNS = ("id", "galaxy_id")
_READER_BY_ENDING = {
    "fits|fit|fts": stored.read_fits,
    "parquet|parq|pq": stored.read_parquet,
    "hdf5|hdf|h5": stored.read_hdf5,
    "vot|votable|xml": stored.read_votable,
}
_IPAC_HEADER = r"\|.*\n(\|[ -]*[cdfilr][a-z]*[ -]*)+\| *$"  # names, above types such as char and double
_READER_BY_LINE = {"# %ECSV": ascii.Ecsv, "Byte-by-byte Description": ascii.Mrt, _IPAC_HEADER: ascii.Ipac}
_DELIMITERS = ",;\t| "
_NO_ROW = r"[ \t,;|]*$|[ \t]*#(?!N/A|[A-Z/0]+[!?]).*"  # a spreadsheet's #N/A or #DIV/0! is no comment


class AbsentColumnError(InputError):
    """A table lacks a column that is needed."""


def column_name(label: object) -> str:
    """Return a column's name in lower case, with underscores for spaces and hyphens."""
    return re.sub(r"[\s\-]+", "_", str(label).strip().lower())


def read_table(
    url: str,
    *,
    required: Collection[str] = (),
    numeric: Collection[str] = (),
    flags: Collection[str] = (),
    ids: Collection[str] = ID_COLUMNS,
    only: Collection[str] | None = None,
    table: int | str | None = None,
    names: Sequence[str] = (),
) -> pd.DataFrame:
    """Read float64 and text, named by `column_name`, with ``attrs`` of their ``units`` and ``labels``.

    ``required`` columns must be there; ``pos[0]`` is an element of a vector. ``numeric`` ones must be
    numbers, or yes and no if also ``flags``. With ``only``, those neither in it nor required are left out.
    """
    kept, found, units = {*required, *(only or ())}, dict[str, pd.Series](), {}
    _, columns, tables, delimiter, marks = read_as_stored(url, table, names, kept)
    texts = dict[str, pd.Series]()
    if table is None and len(tables) > 1:
        raise InputError(f"{url} holds several tables ({', '.join(tables[:30])}). Set `table` to one.")
    for label, values, unit in columns:
        if (stem := column_name(label)) in found and stem in {*kept, *numeric, *ids}:
            raise InputError(f"{url} has more than one column called {stem}, ignoring case. Rename one.")
        stem = f"{stem}_{len(found) + 1}" if stem in found else stem
        parts = {f"{stem}[{k}]": one for k, one in enumerate(values.T)} if values.ndim > 1 else {stem: values}
        for name, part in parts.items():
            if part.ndim == 1 and (name in kept or (only is None and values.ndim == 1)):
                found[name], units[name] = cells.as_series(part).rename(name), str(unit or "")
        if stem in found and stem not in numeric and label in marks and marks[label].any():
            texts[stem] = values[marks[label]]
    if absent := sorted(set(required) - set(found)):
        present = ", ".join(label[:40] for label, *_ in columns[:60])
        raise AbsentColumnError(f"{url} has no column {', '.join(absent)}. It has: {present}.")
    if delimiter and (cell := cells.doubtful_cell([found[n] for n in found if n in numeric], delimiter)):
        raise InputError(f"{url}, {cell}, which may mark decimals or thousands. Write only decimal points.")
    commas_are_decimal = delimiter not in ("", ",") and not cells.doubtful_cell([*found.values()], delimiter)
    for name, values in found.items():
        if name in ids:
            if name in texts:  # a spreadsheet quotes 5,87E+17 too
                values = values.mask(~texts[name].str.contains(",").reindex(values.index, fill_value=True))
            found[name] = cells.as_ids(values, url)
        elif name == "dataset" or name in texts:
            found[name] = values.astype("str")
        else:
            comma = bool(delimiter) if (must := name in numeric) else commas_are_decimal
            found[name] = cells.as_numbers(values, url, must=must, flag=name in flags, decimal_comma=comma)
    for name, text in texts.items():
        found[name].loc[text.index] = text
    frame = pd.DataFrame(found, copy=False).reset_index(drop=True)
    frame.attrs["units"] = units
    frame.attrs["labels"] = {column_name(label): label.strip() for label, *_ in reversed(columns)}
    return frame


def read_as_stored(url: str, choice: int | str | None, names: Sequence[str], wanted: set[str]) -> Stored:
    """Read the chosen or first table. A name's ending gives the format, and the start of text its kind."""
    for ending, read in _READER_BY_ENDING.items():
        if re.search(rf"\.({ending})(\.(gz|bz2|xz))?$", url.lower()):
            return read(url, choice)
    with opened(url, "a table in UTF-8 text") as stream:
        if "\0" in (text := io.TextIOWrapper(stream, "utf-8-sig").read()):
            raise ValueError("it holds bytes of zero")
        check_size(url, rows=text.count("\n") - 1000)
        for line, reader in _READER_BY_LINE.items():
            if re.search(f"(?m)^{line}", text[: 2**20]):
                return Stored(reader.__name__.lower(), _read_described(reader, text))
        parts = re.split(r"#Table\t(\S+):", text)  # VizieR's tables follow one another
        if tables := parts[1::2]:
            place = 2 + 2 * choose_table(url, dict(enumerate(tables)), choice)
            text = "\n" * "".join(parts[:place]).count("\n") + parts[place]
        return _read_delimited(url, text, names, wanted)._replace(tables=tables)


def _read_described(kind: type[ascii.BaseReader], text: str) -> Columns:
    """Read text that describes its columns. IPAC's and MRT's cells stay text, as IDs can outgrow int64."""
    reader = ascii.get_reader(kind, fill_values=[("", "0")], converters={"*": [(np.array, ascii.AllType)]})
    reader.header.ipac_definition = "right"  # by default a digit or a sign under a bar is lost
    table = Table(reader.read([line for line in text.split("\n") if line.strip()]), masked=True)
    if 0 < len(text.rpartition("\n")[2].rstrip()) <= getattr(reader.cols[-1], "start", 0):
        raise ValueError("it ends before the last cell of a row")
    for null, _, *labels in reader.data.fill_values:  # matched as text, so that 0.00 has escaped `?=0`
        for label in labels if np.isfinite(number := pd.to_numeric(null, errors="coerce")) else ():
            table[label].mask |= pd.to_numeric(np.asarray(table[label]), errors="coerce") == number
    return [(one.name, one.data, one.unit) for one in table.itercols() if isinstance(one, Column)]


def _read_delimited(url: str, text: str, names: Sequence[str], wanted: set[str]) -> Stored:
    """Read cells as text, indexed by line. pandas would pad a short row, and takes ten times as long."""
    start, delimiter, labels = _find_header(text, names, wanted)
    check_size(url, rows=text.count("\n") - start, columns=len(labels))
    text, quoted = _without_comments(text, start, delimiter, labels)
    text = "\n".join(map(_single_spaced, text.split("\n"))) if delimiter == " " else text
    keys = [str(k) for k in range(len(labels))]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text.encode()),
        pyarrow.csv.ReadOptions(use_threads=False, skip_rows=start, column_names=keys),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string())),
    ).to_pandas(use_threads=False)
    table = table.apply(lambda column: column.str.strip())
    table.index = pd.RangeIndex(start + 1, start + 1 + len(table), name="line")
    for column in map(table.get, keys if '"' in text else ()):  # an open quote takes in the next row
        if (rows := column[column.str.contains("\n")].str.count(f"[{delimiter}]") >= len(keys) - 1).any():
            raise InputError(f"{url}, line {rows.idxmax()}: a quotation mark is not closed.")
    table, units = table[(table != "").any(axis=1) & (table != labels).any(axis=1)], dict[str, str]()
    for line, row in table.head(2).iterrows():  # VizieR rules off its header, and a row of units, with dashes
        if row.str.fullmatch("-+").all() and row.str.len().max() > 1:
            units, table = dict(table.iloc[0]) if line > table.index[0] else {}, table.loc[line + 1 :]
            break
    columns, marks = Columns(), {}
    for key, label in zip(keys, labels, strict=True):
        if label:
            values, marks[label] = verbatim.restored(table[key], quoted)
            columns.append((label, values, units.get(key)))
    return Stored("text", columns, delimiter=delimiter, verbatim=marks)


def _without_comments(text: str, start: int, delimiter: str, labels: list[str]) -> tuple[str, list[str]]:
    """Blank the lines that hold no row, and set aside the cells that `frames.to_csv` would have quoted."""
    *above, rows = f"{text}\n\n".split("\n", start)
    quoted: list[str] = []
    if delimiter == "," and '"' in rows and above and not above[-1].startswith('"'):
        rows, quoted = verbatim.set_aside(rows, len(labels))
    if column_name(labels[0]) == "dataset" and delimiter != " ":
        # A name may start with #, and other programs write it without quotes.
        def unless_comment(found: re.Match[str]) -> str:
            row = _split(found[0], delimiter)
            is_row = len(row) == len(labels) and row != labels
            return f'"{found[1]}"{found[2]}' if is_row else found[0]

        rows = re.sub(rf'(?m)^(#[^"\n{delimiter}]*)(.*)', unless_comment, rows)
    return re.sub(rf"(?m)\n(?:{_NO_ROW})", "\n", "\n".join([*above, rows])), quoted


def _find_header(text: str, names: Sequence[str], wanted: set[str]) -> tuple[int, str, list[str]]:
    """Return the number of lines above the rows, the delimiter and the labels."""
    filled = ((n, line[0]) for n, line in enumerate(re.finditer("(?m)^.*", text)) if line[0].strip())
    if not (lines := dict(islice(filled, 1000))):
        raise ValueError("it is blank")
    body = [n for n, line in lines.items() if not re.match(_NO_ROW, line)][:50] or [*lines]
    rows = {(n, mark): _split(lines[n], mark) for n in lines if n <= body[-1] for mark in _DELIMITERS}
    width = {mark: mode(len(rows[n, mark]) for n in body[::-1]) for mark in _DELIMITERS}
    if names:
        if not (fitting := [mark for mark in _DELIMITERS if width[mark] == len(names)]):
            raise ValueError(f"its rows do not have the {len(names)} columns that `names` lists")
        return body[0], fitting[0], list(names)

    def likeness(n: int, mark: str) -> tuple[float, ...]:
        """Rank a line as the header: by the wanted names in it, then by its width, then by its words."""
        filled = [cell for cell in rows[n, mark] if cell]
        words = sum(not re.fullmatch(r"[+.,-]*\d[\d.,eE+-]*", cell) for cell in filled) / (len(filled) or 1)
        fits = len(rows[n, mark]) == width[mark] and len(filled) > 1
        named = len(wanted & set(map(column_name, filled)))
        return named, fits, words, mark != " ", n in body, len(filled), -abs(n - body[0])

    n, mark = max(rows, key=lambda place: likeness(*place))
    named, _, words, *_ = likeness(n, mark)
    if not named and words <= 0.5:
        return body[0], mark, [f"column_{k + 1}" for k in range(width[mark])]
    return n + 1, mark, rows[n, mark]


def _split(line: str, delimiter: str) -> list[str]:
    line = _single_spaced(line.lstrip("# ")) if delimiter == " " else line
    return [cell.strip('#" \t\xa0') for cell in next(csv.reader([line[:100_000]], delimiter=delimiter))]


def _single_spaced(line: str) -> str:
    return " ".join(re.findall(r'"[^"]*"(?!\S)|\S+', line) if '"' in line else line.split())
