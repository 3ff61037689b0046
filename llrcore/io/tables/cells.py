"""From stored cells to IDs and numbers."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from astropy.table import Table

from llrcore.errors import InputError

_NUMBER = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf(inity)?)"
_THOUSANDS = r"[+-]?[1-9]\d{0,2}([.,]\d{3})+"
_BLANKS = ["", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "---", "–", "—"]
_TRUTH = {"true": "1", "yes": "1", "t": "1", "y": "1", "false": "0", "no": "0", "f": "0", "n": "0"}


def as_series(values: Any) -> pd.Series:
    """Return a stored column as numbers or text, with its blanks missing and whole numbers still whole."""
    series = values if isinstance(values, pd.Series) else Table([values], copy=False).to_pandas().iloc[:, 0]
    if series.dtype == object:
        series = series.map(lambda cell: cell.decode(errors="replace") if isinstance(cell, bytes) else cell)
    return series if series.dtype.kind in "iuf" else series.astype("str").str.strip().replace("", None)


def as_ids(values: pd.Series, url: str) -> pd.Series:
    """Return IDs as text, missing where blank or a sentinel. Refuse any that lost digits or overflowed."""
    if values.dtype.kind == "f":
        exact = (values.abs() < 2 ** (24 if values.dtype.itemsize <= 4 else 53)) & (values == values.round())
        text, ruined = values.where(exact).astype("Int64").astype("str"), values.notna() & ~exact
    else:
        text = values.astype("str").str.strip()
        ruined = text.str.fullmatch(r"-?\d([.,]\d+[eE]\+?|[eE]\+)\d+|\d{17,}[.,]0+") | _rounded(text)
    text = text.mask(text.str.lower().isin([*_BLANKS, "-1", "-99", "-999", "-9999", str(-(2**63))]))
    cause = "has been through a spreadsheet or a floating-point number and lost digits"
    if values.dtype.kind == "i" and (bits := 8 * values.dtype.itemsize) <= 32:
        ruined, cause = text.str.startswith("-"), f"is negative: the IDs overflowed their {bits}-bit column"
    if ruined.any():
        raise InputError(f"{url}: the {values.name} {values[ruined].iloc[0]} {cause}. Export IDs as text.")
    return text


def _rounded(text: pd.Series) -> pd.Series:
    """Mark long IDs if all end as 15 digits or a float would leave them, with odds of 2⁻¹⁹ by chance."""
    long = text.str.fullmatch(r"[1-9][0-9]{15,18}")
    numbers = pa.array(text[long].unique()).cast(pa.uint64()).to_numpy()
    steps = [10 ** (np.log10(numbers).astype("uint64") - 14)]
    if (numbers % 1024).any():  # SDSS's specObjIDs end in ten zero bits by design
        steps.append(np.spacing(numbers.astype("float64")).clip(1).astype("uint64"))
    return long & any(not (numbers % step).any() and np.log2(step).sum() > 19 for step in steps)


def as_numbers(values: pd.Series, url: str, *, must: bool, flag: bool, decimal_comma: bool) -> pd.Series:
    """Return float64; or, unless it ``must``, text for words and long IDs. A ``flag`` may be yes or no."""
    if values.dtype.kind == "f":
        return values.astype("float64")
    try:  # cleaning takes six times as long as a cast, and a cast that fails in every row longer still
        _, numbers = (pa.array(part).cast(pa.float64(), safe=False) for part in (values.head(99), values))
    except pa.ArrowInvalid:
        text = values.str.lower().str.replace("−", "-").mask(lambda text: text.isin(_BLANKS))
        text = text.str.replace(",", ".") if decimal_comma else text
        if flag or (not must and text.dropna().isin(["true", "false", "yes", "no", "0", "1"]).all()):
            text = text.replace(_TRUTH)
        if (wrong := values[text.notna() & ~text.str.fullmatch(_NUMBER)]).size and must:
            raise InputError(f"{url}, {_first(wrong)}; expected a plain number.") from None
        if wrong.size:
            return values
        numbers = pa.array(text).cast(pa.float64())
    floats = pd.Series(numbers.to_numpy(zero_copy_only=False), values.index)
    has_ids = not must and values[floats.abs() >= 2**53].astype("str").str.fullmatch(r"-?\d+").any()
    return values.astype("str") if has_ids else floats


def doubtful_cell(columns: list[pd.Series], delimiter: str) -> str | None:
    """Name a cell such as ``1,234``, unless the columns show that its mark is a decimal one."""
    if any(map(len, commas := [_marked(one, ",") for one in columns])):
        points = [_marked(one, ".") for one in columns]
        for marked in (commas, points) if delimiter != ";" or any(map(len, points)) else ():
            if any(map(len, marked)) and all(one.str.fullmatch(_THOUSANDS).all() for one in marked):
                return _first(next(filter(len, marked)))
    return None


def _marked(column: pd.Series, mark: str) -> pd.Series:
    some = column[column.str.contains(mark, regex=False)].head(1000)
    return some[some.str.contains(rf"[{mark}]\d")]


def _first(cells: pd.Series) -> str:
    place = f"line {cells.index[0]}" if cells.index.name == "line" else f"row {cells.index[0] + 1}"
    return f"{place}: {cells.name} is {cells.iloc[0][:80]!r}"
