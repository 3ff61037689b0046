"""The catalogue that belongs to a simulation, and its column of IDs."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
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
_ID_LABEL = re.compile(r"(?<!centro)id$|^id_|name$|^(sub)?(halo|find)|^gal(axy)?$|^(galaxy|group)_?n")
"""A column of ranks or row numbers may match files that are numbered from 0, so its name counts too."""
_SNAPSHOT_NUMBER = re.compile(r"(\d+)(\.[A-Za-z][^/]*)?\.hdf5$")
_OF_ANY_CATALOG = re.compile(
    r"cat(alog(ue)?)?|prop(ertie)?s|gal(axy|axies)|(sub)?halo(e?s)?|subfind|table|info|metadata"
)
_MOST_TABLES = 12
_LEAST_LOG_MASS = 9.5
_MAP = (
    "For results by mass and star formation, name its columns and their units, as in\n"
    "  columns: {log_mstar_msun: {name: mass, scale: linear, unit: Msun}, sfr_msun_yr: SFR}"
)


@dataclass(frozen=True)
class _Match:
    """The ``columns`` of a table that hold a ``share`` of a simulation's IDs under a ``naming``."""

    columns: list[str]
    naming: Naming
    share: float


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


def is_named_for(table: str, folder: str) -> bool:
    """Say whether a table's name and place show it to be the catalogue of the simulation in a folder.

    Equal IDs do not, since every simulation and snapshot numbers its galaxies from 0.
    """
    home, above = home_of(folder), urls.parent(table)
    own = _words(urls.name(home)) | _words(urls.name(folder))
    words = {word for word in _words(urls.name(_named_after(table))) if not _OF_ANY_CATALOG.fullmatch(word)}
    return words <= own and (bool(words) or above == folder or len(urls.folders(above)) == 1)


def group_catalogs_of(chunk: str, files: Files) -> list[str]:
    """Return the files of Subfind catalogues that lie where Arepo and Gadget put a snapshot's own."""
    folder, number = urls.parent(chunk), _number(chunk)
    near = [*files.listing(folder)]
    kinds = files.by_kind(url for url in near if _number(url) == number)
    if number and len({*map(without_chunk, kinds[Kind.CHUNK] + kinds[Kind.PARTICLES])}) > 1:
        return []  # several runs share the folder
    if number and urls.name(folder).startswith("snapdir"):
        near += files.listing(f"{urls.parent(folder)}/groups_{number}")
    found = files.by_kind(near)[Kind.GROUPCAT]
    return [url for url in found if not (number and _number(url)) or int(_number(url)) == int(number)]


def put_table(
    entry: Entry, tables: Sequence[str], naming: Naming, *, given: bool, trusted: Callable[[str], bool]
) -> Naming:
    """Choose the table that lists the galaxies, and return the IDs under which it does.

    The tables were ``given`` by the user, or else only lie beside the files. The user is asked to confirm
    one of those unless it is ``trusted``.
    """
    is_chosen = given and len(tables) == 1
    if is_chosen and _is_morphs(tables[0]):
        entry.put("catalog", tables[0])
        return naming
    namings = [naming]
    if tables and entry.keys.get("id_pattern") != FILL_IN:
        namings += naming.by_number()
    # There may be a table for each galaxy, such as its spectrum. A catalogue's name is like no other.
    shapes = Counter(map(shape_of, tables))
    matches, causes = {}, []
    for url in sorted(tables, key=lambda url: shapes[shape_of(url)])[:_MOST_TABLES]:
        try:
            if not _is_morphs(url) and (match := _id_columns(url, namings)):
                matches[url] = match, _unused_columns(url, match.columns[0])
        except InputError as error:
            if is_chosen:
                raise
            causes.append(f"A table was left out. {error}")
    entry.notes += causes[:3]
    if len(matches) > 1:
        entry.ask("catalog", f"Choose one of {', '.join(matches)}, or delete this key.")
    elif matches:
        [(url, (match, unused))] = matches.items()
        if given or trusted(url):
            entry.put("catalog", url, unused)
        else:
            doubt = "has these galaxies' IDs, as a table of another simulation or snapshot may. Is it theirs?"
            entry.ask("catalog", f"{url} {doubt} Give its path, or delete this key and `columns`.\n{unused}")
        _put_ids(entry, match)
        if match.naming is not naming:
            comment = "The catalogue knows a galaxy by the number in its name."
            entry.put("id_pattern", match.naming.id_pattern, comment)
        return match.naming
    elif is_chosen:
        entry.put("catalog", tables[0])
        example = min(naming.galaxies)
        entry.ask("columns.id", f"None was found with IDs such as {example}. `id_pattern` changes those.")
    elif len(tables) > len(causes):
        names = ", ".join(map(urls.name, tables[:3]))
        entry.notes.append(
            f"No table was taken as the catalogue, such as {names}. It needs a column such as `id`, with IDs "
            f"such as {min(naming.galaxies)}."
        )
    return naming


def _unused_columns(url: str, id_column: str) -> str:
    """Read a catalogue as a run would, and return a comment on the columns that the user may want."""
    rows = load_catalog(Catalogued.model_validate({"catalog": url, "columns": {"id": id_column}})).rows
    others = [name for name in rows if name not in columns.MAPPED]
    if others and not {columns.MASS, columns.SFR} <= set(rows):
        return f"These columns are not used: {', '.join(others[:30])}.\n{_MAP}"
    return ""


def _put_ids(entry: Entry, match: _Match) -> None:
    first, *others = match.columns
    if others:
        entry.ask("columns.id", f"It may be {' or '.join(match.columns)}.")
    elif match.share < 1:
        entry.ask("columns.id", f"It may be {first}, though that lacks some of these galaxies.")
    elif first != "id":
        entry.put("columns.id", first)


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


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.lower()))


def _number(url: str) -> str:
    return found[1] if (found := _SNAPSHOT_NUMBER.search(without_chunk(url))) else ""


def _is_field(url: str) -> bool:
    """Tell the web API's files of one field each, which make one catalogue, from whole catalogues."""
    return bool(re.search(r"(Subhalo|Group)[A-Z]", urls.name(url)))


def _is_morphs(url: str) -> bool:
    """Its flags remove galaxies, so it is used only when the user asks for it."""
    return isinstance(Catalogued.model_validate({"catalog": url}).catalog, MorphsCatalog)


def _id_columns(url: str, namings: Sequence[Naming]) -> _Match | None:
    """Find the columns with the IDs of at least half of the images or galaxies. Equal ones count once."""
    found, errors = dict[str, pd.Series](), []
    for label, values, _ in read_as_stored(url, None, (), {"id"}).columns:
        if values.ndim == 1 and _ID_LABEL.search(name := column_name(label)):
            try:
                ids = join_key(as_ids(as_series(values).rename(name), url).dropna())
            except InputError as error:
                errors.append(error)
                continue
            if not any(map(ids.equals, found.values())):
                found[name] = ids
    for naming in namings:
        wanted = [join_key(pd.Series([*ids], dtype="str")) for ids in (naming.ids, naming.galaxies)]
        shares = {name: max(one.isin(ids).mean() for one in wanted) for name, ids in found.items()}
        if names := [name for name, share in shares.items() if share >= 0.5]:
            return _Match(names, naming, shares[names[0]])
    if errors:
        raise errors[0]
    return None
