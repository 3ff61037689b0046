"""From stored cells to IDs and numbers."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from llrcore.errors import InputError

_BLANKS = ["", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--", "---", "–", "—"]
_BLANK_IDS = [*_BLANKS, "-1", "-99", "-999", "-9999", str(-(2**63))]
_WORDS = {"true": "1", "yes": "1", "t": "1", "y": "1", "false": "0", "no": "0", "f": "0", "n": "0"}
_NUMBER = r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf(inity)?)"
_LEAST_EVIDENCE_BITS = 19


def as_series(values: Any) -> pd.Series:
    """Return a stored column with its blanks missing, and whole numbers still whole."""
    if isinstance(values, pd.Series):
        if values.dtype.kind != "O" or isinstance(values.dtype, pd.StringDtype):
            return values
        values = np.ma.masked_array(values.to_numpy(object), values.isna().to_numpy())
    blank, values = np.ma.getmaskarray(values), np.asarray(values)
    if values.dtype.kind in "iub":
        native = values.astype("uint8" if values.dtype.kind == "b" else values.dtype.newbyteorder("="))
        return pd.Series(pd.arrays.IntegerArray(native, blank))
    if values.dtype.kind == "f":
        return pd.Series(values.astype("float32" if values.itemsize <= 4 else "float64")).mask(blank)
    text = [
        cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in values.tolist()
    ]
    return pd.Series(text, dtype="str").mask(blank)


def as_text(values: pd.Series) -> pd.Series:
    """Return names, missing where blank."""
    text = values.astype("str").str.strip()
    return text.where(text != "")


def as_ids(values: pd.Series, url: str) -> pd.Series:
    """Return IDs as text, missing where blank or a sentinel.

    Raises
    ------
    InputError
        If they have lost digits to a float or a spreadsheet, or overflowed a small integer.
    """
    if values.dtype.kind == "f":
        exact = 2 ** (24 if values.dtype.itemsize == 4 else 53)
        ruined = values.notna() & ~((values.abs() < exact) & (values == values.round()))
        text = values.where(~ruined).astype("Int64").astype("str")
    else:
        text = as_text(values)
        ruined = text.str.fullmatch(r"-?\d([.,]\d+[eE]\+?|[eE]\+)\d+|\d{17,}[.,]0+") | _rounded(text)
    if ruined.any():
        raise InputError(
            f"{url}: the {values.name} {values[ruined].iloc[0]} has been through a spreadsheet or a "
            "floating-point number and lost digits. Export the table again with that column as text."
        )
    text = text.mask(text.str.lower().isin(_BLANK_IDS))
    if (
        values.dtype.kind == "i"
        and values.dtype.itemsize <= 4
        and (wrapped := text.str.startswith("-")).any()
    ):
        raise InputError(
            f"{url}: the {values.name} {text[wrapped].iloc[0]} is negative, so the IDs have overflowed their "
            f"{8 * values.dtype.itemsize}-bit column. Export the table again with 64-bit IDs."
        )
    return text


def _rounded(text: pd.Series) -> pd.Series:
    """Mark long IDs if all end as 15 digits or a float would leave them, and chance cannot explain it."""
    long = text.str.fullmatch(r"[1-9][0-9]{15,18}")
    numbers = pa.array(text[long].unique()).cast(pa.uint64()).to_numpy()
    decimal_step = 10 ** (np.log10(numbers).astype("uint64") - 14)
    binary_step = np.spacing(numbers.astype("float64")).clip(1).astype("uint64")
    # SDSS's specObjIDs end in ten zero bits by design.
    steps = [decimal_step, binary_step] if (numbers % 1024).any() else [decimal_step]
    return long & any(
        not (numbers % step).any() and np.log2(step).sum() > _LEAST_EVIDENCE_BITS for step in steps
    )


def as_numbers(values: pd.Series, url: str, *, must: bool, decimal_comma: bool) -> pd.Series:
    """Return a column as float64. Unless it ``must`` be numbers, words and long IDs stay text."""
    if values.dtype.kind in "iufb":
        numbers = pd.Series(values.to_numpy("float64", na_value=np.nan), values.index)
        is_id = values.dtype.kind in "iu" and not must and (numbers.abs() >= 2**53).any()
        return values.astype("str") if is_id else numbers
    text = as_text(values)
    with suppress(pa.ArrowInvalid):
        return _floats(text, must=must)
    cleaned = text.str.lower()
    words = _WORDS if must else {word: value for word, value in _WORDS.items() if len(word) > 1}
    cleaned = cleaned.replace(words).str.replace("−", "-").where(~cleaned.isin(_BLANKS))
    if decimal_comma:
        cleaned = cleaned.str.replace(",", ".")
    wrong = cleaned.notna() & ~cleaned.str.fullmatch(_NUMBER)
    if not wrong.any():
        return _floats(cleaned, must=must)
    if must:
        raise InputError(f"{url}, {_first(text, wrong)}; expected a plain number.")
    return text


def check_decimal_marks(table: pd.DataFrame, names: Collection[str], url: str, delimiter: str) -> None:
    """Refuse a number such as ``1,234`` where the rest of the table does not show what its mark means."""
    cells = [table[name] for name in table.columns.intersection(list(names))]
    if not any(column.str.contains(",", regex=False).any() for column in cells):
        return
    for mark in ",.":
        marked = [column[column.str.contains(mark, regex=False)] for column in cells]
        marked = [column for column in marked if len(column)]
        grouped = [column.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for column in marked]
        points = any(column.str.contains(".", regex=False).any() for column in cells)
        if marked and all(column.all() for column in grouped) and (points or delimiter != ";"):
            raise InputError(
                f"{url}, {_first(marked[0], grouped[0])}, where {mark!r} may mark decimals or thousands. "
                "Write numbers with a decimal point and no other mark."
            )


def _first(text: pd.Series, wrong: pd.Series) -> str:
    return f"{text.index.name} {wrong.idxmax()}: {text.name} is {text[wrong].iloc[0][:80]!r}"


def _floats(text: pd.Series, *, must: bool) -> pd.Series:
    """Convert plain numbers. Long whole ones are some other catalogue's IDs, which a float would ruin."""
    numbers = pd.Series(pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False), text.index)
    return text if not must and text[numbers.abs() >= 2**53].str.fullmatch(r"-?\d+").any() else numbers
