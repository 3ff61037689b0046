"""The catalogue that belongs to a simulation, and its column of IDs."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from llrcore import columns
from llrcore.catalogs.joins import join_key
from llrcore.catalogs.load import load_catalog
from llrcore.catalogs.settings import Catalogued, MorphsCatalog
from llrcore.errors import AccessError, InputError
from llrcore.io import urls
from llrcore.io.tables.cells import as_ids, as_series
from llrcore.io.tables.reading import column_name, read_as_stored
from llrjobs.study.blanks import FILL_IN
from llrjobs.study.drafting.entry import Entry, asked_for
from llrjobs.study.drafting.files import Files, Kind, shape_of, without_chunk
from llrjobs.study.drafting.identities import Naming
from llrjobs.study.drafting.patterns import pattern_for

_INNER_FOLDERS = re.compile(r"(?<=[^/])(/(output|snapdir_\d+|images|fits|data))+$")
_ID_LABEL = re.compile(r"id$|^id_|name$|^(sub)?(halo|find)|^gal(axy)?$|^(galaxy|group)_?n")
"""A column of ranks or row numbers may match files that are numbered from 0, so its name counts too."""
_SNAPSHOT_NUMBER = re.compile(r"(\d+)(\.[A-Za-z][^/]*)?\.hdf5$")
_MOST_TABLES = 12
_LEAST_LOG_MASS = 9.5
_MAP = (
    "For results by mass and star formation, name its columns and their units, as in\n"
    "  columns: {log_mstar_msun: {name: mass, scale: linear, unit: Msun}, sfr_msun_yr: SFR}"
)


def home_of(folder: str) -> str:
    """Return the folder that a simulation is named after: ``tng100`` for ``tng100/output/snapdir_099``."""
    return _INNER_FOLDERS.sub("", folder)


def tables_beside(folder: str, galaxies: Sequence[str], files: Files) -> list[str]:
    """Return the tables in a simulation's own folders, and those next to them that bear its name."""
    home = home_of(folder)
    near = [*files.listing(folder), *(url for url in _above(home, files) if _named_after(url) == home)]
    while folder != home:
        above = urls.parent(folder)
        others = {f"{above}/{name}" for name in urls.folders(above)} - {folder}
        near += [url for url in files.listing(above) if _named_after(url) not in others]
        folder = above
    return files.by_kind(set(near) - set(galaxies))[Kind.TABLE]


def group_catalogs_of(chunk: str, files: Files) -> list[str]:
    """Return the files of Subfind catalogues that lie where Arepo and Gadget put a snapshot's own."""
    folder, number = urls.parent(chunk), _number(chunk)
    near = [*files.listing(folder)]
    if number and urls.name(folder).startswith("snapdir"):
        near += files.listing(f"{urls.parent(folder)}/groups_{number}")
    found = files.by_kind(near)[Kind.GROUPCAT]
    return [url for url in found if not (number and _number(url)) or int(_number(url)) == int(number)]


def put_table(entry: Entry, tables: Sequence[str], naming: Naming, *, given: bool) -> Naming:
    """Choose the table that lists the galaxies, and return the IDs under which it does.

    The tables were ``given`` by the user, or else only lie beside the files.
    """
    if given and len(tables) == 1 and _is_morphs(tables[0]):
        entry.put("catalog", tables[0])
        return naming
    namings = [naming]
    if tables and entry.keys.get("id_pattern") != FILL_IN:
        namings += naming.by_number()
    # There may be a table for each galaxy, such as its spectrum. A catalogue's name is like no other.
    shapes = Counter(map(shape_of, tables))
    read = sorted(tables, key=lambda url: shapes[shape_of(url)])[:_MOST_TABLES]
    matches = {url: match for url in read if not _is_morphs(url) and (match := _id_columns(url, namings))}
    if len(matches) > 1:
        entry.ask("catalog", f"Choose one of {', '.join(map(urls.name, matches))}, or delete this key.")
    elif matches:
        [(url, (names, chosen))] = matches.items()
        if _put_matched(entry, url, names, given=given) and chosen is not naming:
            comment = "The catalogue knows a galaxy by the number in its name."
            entry.put("id_pattern", chosen.id_pattern, comment)
            return chosen
    elif given and len(tables) == 1:
        entry.put("catalog", tables[0])
        example = min(naming.galaxies)
        entry.ask("columns.id", f"None was found with IDs such as {example}. `id_pattern` changes those.")
    elif tables:
        names = [urls.name(url) for url in read[:3]]
        entry.notes.append(f"No table beside the files was taken as their catalogue: {', '.join(names)}.")
    return naming


def _put_matched(entry: Entry, url: str, id_columns: Sequence[str], *, given: bool) -> bool:
    """Put a catalogue in an entry, and say whether it could be read."""
    mapping = {} if id_columns[0] == "id" else {"id": id_columns[0]}
    try:
        rows = load_catalog(Catalogued.model_validate({"catalog": url, "columns": mapping})).rows
    except InputError as error:
        if given:
            raise
        entry.notes.append(f"A catalogue was left out. {error}")
        return False
    others = [name for name in rows if name not in columns.MAPPED]
    entry.put("catalog", url)
    if others and not {columns.MASS, columns.SFR} <= set(rows):
        entry.comments["catalog"] = f"These columns are not used: {', '.join(others[:30])}.\n{_MAP}"
    if len(id_columns) > 1:
        entry.ask("columns.id", f"It may be {' or '.join(id_columns)}.")
    elif mapping:
        entry.put("columns.id", id_columns[0])
    return True


def put_centres(entry: Entry, tables: Sequence[str]) -> None:
    """Take a snapshot's galaxies from a table of their centres."""
    if len(tables) != 1:
        entry.ask("catalog", f"Choose one of {', '.join(map(urls.name, tables))}." if tables else "")
        return
    entry.put("catalog", tables[0])
    labels = [column_name(label) for label, *_ in read_as_stored(tables[0], None, (), {"id"}).columns]
    if absent := [name for name in ("id", *columns.BOX_POSITION) if name not in labels]:
        entry.ask("columns", f"Name {', '.join(absent)} among {', '.join(labels[:60])}.")


def put_group_catalog(
    entry: Entry, chunks: Sequence[str], files: Files, *, hubble: float | None = None
) -> pd.DataFrame | None:
    """Put a Subfind catalogue in an entry, and return its rows if they can be read.

    ``hubble`` is that of its snapshot.
    """
    if len({without_chunk(url) for url in chunks if not _is_field(url)}) > 1:
        entry.ask("catalog", f"There are several, such as {chunks[0]} and {chunks[-1]}.")
        return None
    chunks = sorted({*chunks, *files.chunks_of(chunks[0])})
    keys, rows = {"format": "groupcat", "files": pattern_for(chunks, files.listing)}, []

    def read(trial: dict[str, Any]) -> None:
        rows.append(load_catalog(Catalogued.model_validate({"catalog": keys | trial})).rows)

    asked = asked_for(read, {"hubble": [hubble or 0.7]})
    for key, value in keys.items():
        entry.put(f"catalog.{key}", value)
    if asked and hubble:
        entry.put("catalog.hubble", hubble, "The catalogue does not state h, so this is the snapshot's.")
    elif asked:
        entry.ask("catalog.hubble")
    return rows[0] if rows else None


def put_cut(entry: Entry, rows: pd.DataFrame) -> int:
    """Keep the subhalos that are galaxies such as a survey has, and count them."""
    if count := int((rows.reindex(columns=[columns.MASS])[columns.MASS] >= _LEAST_LOG_MASS).sum()):
        comment = f"The cut of Zanisi et al. (2021) keeps {count:,} of {len(rows):,} subhalos with stars."
        entry.put(f"cuts.{columns.MASS}", [_LEAST_LOG_MASS, None], f"{comment} Make it match the survey's.")
    else:
        entry.ask("cuts", f"The catalogue has {', '.join(rows.select_dtypes('float64'))}.")
    return count


def _above(folder: str, files: Files) -> list[str]:
    with suppress(InputError, AccessError):  # it may be closed to this user
        return [] if (parent := urls.parent(folder)).endswith(":/") else files.listing(parent)
    return []


def _named_after(table: str) -> str:
    """Return the folder whose catalogue a table would be by its name: ``mine`` for ``mine_catalog.csv``."""
    return re.sub(r"(?i)([-_](cat|catalog|catalogue|props|properties))?\.\w+(\.(gz|bz2|xz))?$", "", table)


def _number(url: str) -> str:
    return found[1] if (found := _SNAPSHOT_NUMBER.search(without_chunk(url))) else ""


def _is_field(url: str) -> bool:
    """Tell the web API's files of one field each, which make one catalogue, from whole catalogues."""
    return bool(re.search(r"(Subhalo|Group)[A-Z]", urls.name(url)))


def _is_morphs(url: str) -> bool:
    """Its flags remove galaxies, so it is used only when the user asks for it."""
    return isinstance(Catalogued.model_validate({"catalog": url}).catalog, MorphsCatalog)


def _id_columns(url: str, namings: Sequence[Naming]) -> tuple[list[str], Naming] | None:
    """Name the columns with the IDs of half of the images or galaxies, and the naming that gives those."""
    found = {}
    with suppress(InputError):
        for label, values, _ in read_as_stored(url, None, (), {"id"}).columns:
            if values.ndim == 1 and _ID_LABEL.search(name := column_name(label)):
                with suppress(InputError):
                    found[name] = join_key(as_ids(as_series(values).rename(name), url).dropna())
    for naming in namings:
        wanted = [join_key(pd.Series([*ids], dtype="str")) for ids in (naming.ids, naming.galaxies)]
        names = [name for name, ids in found.items() if max(one.isin(ids).mean() for one in wanted) >= 0.5]
        if names:
            are_one = all(found[name].equals(found[names[0]]) for name in names)
            return ["id"] if "id" in names else names[:1] if are_one else names, naming
    return None
