"""Taking the folders, buckets and servers out of text that will be given to others."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

_SCHEME = r"[A-Za-z][A-Za-z0-9+]+://"
_ROOT = rf"(?:{_SCHEME}/*|~?/+)"
_FOLDER = r"(?:[^\s/.,;:]+ ){0,4}[^\s/]+/+"
"""Its name may have spaces, but runs on past no punctuation, and so past no file's extension."""
_QUERY = re.compile(rf"({_SCHEME}[^\s?]*)\?\S*=\S*")
"""It may hold a signature or a key."""


def is_path(value: object) -> bool:
    """Say whether a value is an absolute path, one from ``~`` or a URL."""
    return isinstance(value, str) and bool(re.match(_ROOT, value))


def paths_in(value: Any) -> Iterator[str]:
    """Yield the paths in a JSON-like value."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from paths_in(part)
    elif is_path(value):
        yield value


def names_only(value: Any) -> Any:
    """Return a JSON-like value with each path cut to its file's name."""
    if isinstance(value, dict):
        return {key: names_only(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(names_only, value))
    return value.rpartition("/")[2] if is_path(value) else value


def table_without_folders(table: pd.DataFrame, known: Iterable[str]) -> pd.DataFrame:
    """Return a table with each path in its text cut to its file's name. IDs stay as they are.

    A URL also loses its query.

    Within a sentence, only the ``known`` paths and patterns show where an unusual folder's name ends.
    """
    folders = {folder for path in known for folder in _folders_with_spaces(path)}
    starts = [*sorted(folders, key=lambda folder: (-folder.count("/"), folder)), _ROOT + _FOLDER]
    starts.append(rf"{_SCHEME}[^\s/]+")  # a server or a bucket alone
    pattern = re.compile(rf"(?<![\w./)\]])(?:{'|'.join(starts)})(?:{_FOLDER})*")

    def cut(cells: pd.Series) -> pd.Series:
        names = cells.map(lambda cell: pattern.sub("", _QUERY.sub(r"\1", cell)), na_action="ignore")
        return names.astype(cells.dtype.name)

    kinds = {name: pd.api.types.infer_dtype(table[name].to_numpy()) for name in table if name != "id"}
    text = (name for name, kind in kinds.items() if kind == "string")
    return table.assign(**{name: cut(table[name]) for name in text})


def _folders_with_spaces(path: str) -> Iterator[str]:
    """Yield expressions for those above a path. A part with a wildcard stands for any one folder."""
    expression = ""
    for part in path.split("/")[:-1]:
        is_wild = bool(re.search(r"[*?[{]", part))
        expression += ("[^/]+" if is_wild else re.escape(part)) + "/"
        if is_wild or re.search(r"\s", part):
            yield expression
