"""From a study's entry to the rows of its catalogue."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from llrcore import columns
from llrcore.catalogs import settings
from llrcore.catalogs.groupcat import read_groupcat
from llrcore.catalogs.joins import join_key
from llrcore.catalogs.meert import read_meert
from llrcore.catalogs.morphs import read_morphs, well_measured
from llrcore.catalogs.quantities import QUANTITIES, check_range, convert, from_sexagesimal, without_sentinels
from llrcore.catalogs.settings import Catalogued, Column
from llrcore.catalogs.stages import Catalog
from llrcore.errors import InputError
from llrcore.io.tables.cells import as_ids
from llrcore.io.tables.reading import ID_COLUMNS, AbsentColumnError, column_name, read_table


def load_catalog(entry: Catalogued) -> Catalog:
    """Read an entry's catalogue, whose paths are absolute, and apply its flags, ``columns`` and ``cuts``.

    Raises
    ------
    InputError
        If an ID has different rows, a known column cannot be in its unit, or no row is left.
    """
    url, source = entry.catalog_name, _read(entry)
    catalog = Catalog(_in_our_terms(source.rows, entry.columns, url), source.notes)
    for reason, kept in source.passes.items():
        catalog = catalog.keeping(kept, reason)
    catalog = catalog.keeping(catalog.rows["id"].notna(), "a blank ID")
    catalog = _without_repeats(catalog, url)
    for label, (low, high) in entry.cuts.items():
        if (name := column_name(label)) not in catalog.rows or catalog.rows[name].dtype.kind != "f":
            numeric = ", ".join(catalog.rows.select_dtypes("float64").columns[:60])
            raise InputError(f"`cuts` names {label}, but the columns of numbers in {url} are: {numeric}.")
        catalog = catalog.keeping(catalog.rows[name].notna(), f"having no {name}")
        low, high = -np.inf if low is None else low, np.inf if high is None else high
        # A float32 file holds 0.033 as 0.03299999982, which is still on the edge.
        within = catalog.rows[name].between(min(low, _single(low)), max(high, _single(high)))
        catalog = catalog.keeping(within, f"{name} outside {low:g} to {high:g}")
    if catalog.rows.empty:
        raise InputError(f"No row of {url} is left: {'; '.join(catalog.notes)}.")

    rows = catalog.rows.reset_index(drop=True)
    _check_sdss_fields(rows, url)
    counts = rows.reindex(columns=[columns.MASS, columns.SFR, columns.CENTRAL]).count()
    known = ", ".join(f"{count:,} have {name}" for name, count in counts.items())
    notes = [*catalog.notes, f"{len(rows):,} rows kept: {known}"]
    is_complete = len(rows) == len(source.rows) and all(counts[counts.index.isin(rows)] == len(rows))
    return replace(catalog, rows=rows, notes=notes, is_complete=is_complete)


def _in_our_terms(table: pd.DataFrame, mapping: Mapping[str, Column], url: str) -> pd.DataFrame:
    """Give a table our names and units, make its sentinels missing, and refuse impossible values."""
    units = table.attrs.get("units", {})
    sources = {name: Column(name=name) for name in table.columns.intersection(list(QUANTITIES))} | {**mapping}
    taken = {column_name(column.name) for column in mapping.values()}
    if absent := sorted(taken - set(table)):
        raise InputError(f"{url} has no column {absent[0]}. It has: {', '.join(table.columns[:60])}.")
    result = {
        name: without_sentinels(values, name) if values.dtype.kind == "f" else values
        for name, values in table.items()
        if name not in taken
    }
    for name, column in sources.items():
        if (theirs := column_name(column.name)) in taken and name not in mapping:
            continue
        values, unit = table[theirs], units.get(theirs, "")
        if name in columns.SKY_POSITION and values.dtype.kind != "f":
            values, unit = from_sexagesimal(values, name, column, url), ""
        if name in QUANTITIES:
            if values.dtype.kind != "f":
                raise InputError(f"{url}: {column.name} holds text, so it cannot be {name}.")
            values = convert(values, name, column, unit, url)
        result[name] = as_ids(values, url) if name in ID_COLUMNS and values.dtype.kind == "f" else values
    first = ["id", *(name for name in result if name != "id")]
    rows = pd.DataFrame(result, copy=False)[first]
    for name in rows.columns.intersection(list(QUANTITIES)):
        check_range(rows, name, url)
    return rows


def _read(entry: Catalogued) -> Catalog:
    match entry.catalog:
        case settings.MeertCatalog() as source:
            return read_meert(source)
        case settings.GroupCatalog() as source:
            return read_groupcat(source)
        case settings.MorphsCatalog() as source:
            rows = read_morphs(source.file, source.pixel_scale_arcsec)
            return Catalog(rows, [f"{len(rows):,} rows in {source.file}"], well_measured(rows))
        case settings.TableCatalog() as source:
            rows = _read_mapped(source, entry.columns)
            return Catalog(rows, [f"{len(rows):,} rows in {source.file}"])
    raise InputError("The entry has no `catalog`.")


def _read_mapped(source: settings.TableCatalog, mapping: Mapping[str, Column]) -> pd.DataFrame:
    theirs = {name: name for name in (*ID_COLUMNS, *QUANTITIES)}
    theirs |= {name: column_name(column.name) for name, column in mapping.items()}
    try:
        return read_table(
            source.file,
            required={theirs[name] for name in ("id", *mapping)},
            numeric=[theirs[name] for name in QUANTITIES if name not in columns.SKY_POSITION],
            flags=[theirs[columns.CENTRAL]],
            ids=[theirs[name] for name in ID_COLUMNS],
            table=source.table,
            names=source.names,
        )
    except AbsentColumnError as error:
        raise InputError(f"{error} Name the right one under `columns`, as in `id: objID`.") from None


def _without_repeats(catalog: Catalog, url: str) -> Catalog:
    """Keep one of identical rows. Their ID was not removed, since it is still there."""
    if not (repeated := join_key(catalog.rows["id"]).duplicated()).any():
        return catalog
    if (different := repeated & ~catalog.rows.duplicated()).any():
        raise InputError(f"{url} has different rows for the ID {catalog.rows['id'][different].iloc[0]}.")
    return replace(catalog.keeping(~repeated, "repeating a row"), removed=catalog.removed)


def _single(value: float) -> float:
    return float(np.float32(value)) if 1e-30 < abs(value) < 2**24 else value


def _check_sdss_fields(rows: pd.DataFrame, url: str) -> None:
    if {"run", "camcol", "field"} <= set(rows):
        for name in rows.columns.intersection(columns.SDSS_FIELD):
            values = pd.to_numeric(rows[name], errors="coerce")
            is_whole = values.between(0, 999_999) & (values == values.round())
            if (wrong := rows[name].notna() & ~is_whole).any():
                raise InputError(f"{url}: {name} is {rows[name][wrong].iloc[0]}; expected a whole number.")
