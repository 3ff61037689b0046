"""How text is written to CSV so that it reads back unchanged.

Text that a reader would take for a number, a blank or a comment is quoted, which other programs ignore. Text
that a spreadsheet would run as a formula also gets a leading ``'``.
"""

import re

import pandas as pd

_FORMULA = r"'*[=+\-@\t\r]"
_PLAIN = r"""[A-Za-z_/'](?:[^,"\r\n\t]*[^,"\s])?"""
_WORDS = r"(?i:nan?|n/a|null|none|inf(?:inity)?|true|false|yes|no)"
_QUOTED = r'"(?<![^,\n]")((?:[^"]|"")*+)"(?![^,\r\n])'
_MARK = "\0"


def encoded(text: pd.Series) -> pd.Series:
    """Return cells as they stand in a file. A missing one is empty."""
    text = text.fillna("")
    text = text.mask(text.str.match(_FORMULA), "'" + text)
    bare = (text == "") | (text.str.fullmatch(_PLAIN) & ~text.str.fullmatch(_WORDS))
    return text.where(bare & ~text.str.contains(r"\pZ$"), '"' + text.str.replace('"', '""') + '"')


def set_aside(rows: str, width: int) -> tuple[str, list[str]]:
    """Replace the quoted cells of comma-separated rows by marks, and return the cells too.

    Quotes mean nothing where every cell has them, or where one is astray. Nor is a cell set aside that may be
    two rows, run together by a quotation mark that was not closed.
    """
    cells: list[str] = []

    def mark(found: re.Match[str]) -> str:
        if not found[1] or ("\n" in found[1] and found[1].count(",") >= width - 1):
            return found[0]
        cells.append(found[1].replace('""', '"'))
        return f"{_MARK}{len(cells) - 1}"

    bare = re.sub(_QUOTED, "", rows)
    if '"' in bare or not re.search(r"[^,\s]", bare):
        return rows, []
    return re.sub(_QUOTED, mark, rows), cells


def restored(column: pd.Series, cells: list[str]) -> tuple[pd.Series, pd.Series]:
    """Undo `set_aside` and the guard against formulas. Also say which cells had either."""
    marked = column.str.startswith(_MARK)
    if marked.any():
        column = column.copy()
        column[marked] = [cells[int(mark[1:])] for mark in column[marked]]
    guarded = column.str.match(f"'{_FORMULA}")
    return column.mask(guarded, column.str[1:]) if guarded.any() else column, marked | guarded
