"""What a simulation's particles say of themselves, and what the user must add."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from llrcore.checks.describe.particles import stars_facts
from llrcore.columns import MAPPED
from llrcore.errors import InputError
from llrcore.io.gadget.files import HDF5_SUFFIX
from llrcore.io.gadget.header import Header
from llrcore.io.tables.reading import column_name, read_as_stored
from llrcore.simulations.particles.assembly import MOST_PARTICLES
from llrcore.simulations.particles.hdf5 import STARS, open_particles
from llrcore.simulations.particles.layout import BANDS, Layout
from llrcore.simulations.particles.reading import read_file
from llrcore.simulations.particles.snapshot import Snapshot
from llrcore.simulations.particles.sources import FURTHEST_REDSHIFT, NEAREST_REDSHIFT
from llrcore.simulations.particles.tables import read_array
from llrcore.simulations.rendering.bc03 import COEFFICIENTS
from llrcore.simulations.rendering.light import luminosities
from llrcore.simulations.rendering.settings import Rendering
from llrjobs.study.drafting.entry import Entry, asked_for

_STAND_INS: dict[str, Sequence[Any]] = {
    "length_unit": ["kpc"],
    "mass_unit": ["Msun"],
    "hubble": [0.7],
    "omega_matter": [0.3],
    "snapshot_redshift": [0],
    "box_size": [0],
}
_NEEDED = {"x", "y", "z", "mass"}
_AGES = {"age_gyr", "formation_scale_factor"}


def star_columns(url: str) -> tuple[str, ...]:
    """Return the columns of a table, or none if it cannot be of one galaxy's stars."""
    if url.lower().endswith(".npy"):
        table = read_array(url)
        names, rows, width = tuple(table), len(table), table.shape[1]
    else:
        columns = read_as_stored(url, None, (), set()).columns
        names, rows = tuple(column_name(label) for label, *_ in columns), len(columns[0][1]) if columns else 0
        width = sum(values.shape[1] if values.ndim > 1 else 1 for _, values, _ in columns)
    is_catalog = set(names) & (set(MAPPED) - {"id"}) or ("id" in names and not _NEEDED & set(names))
    return () if is_catalog or width < len(_NEEDED) or rows <= Rendering().neighbours else names


def holds_a_box(url: str) -> bool:
    """Say whether a file's stars are too many, or too far apart, to be one galaxy."""
    if HDF5_SUFFIX.search(url):
        with suppress(InputError):
            with open_particles(url, Layout()) as file:
                if file.count(STARS) > MOST_PARTICLES:
                    return True
            return "snapshot" in asked_for(lambda trial: _read(url, trial), _STAND_INS | {"snapshot": [True]})
    return False


def put_particles(
    entry: Entry, files: Sequence[str], *, as_tables: bool, band: str
) -> tuple[str, list[float]]:
    """Ask for what files of one galaxy each do not state. Return their format, and their own redshifts."""
    if as_tables and not _put_table(entry, files[0], band):
        return "tables", [0]
    layout = {"table": 0} if "layout.table" in entry.keys else {}
    lit_in = band if band in COEFFICIENTS and "layout.columns" not in entry.keys else None

    def look_at(url: str) -> tuple[str, float]:
        for key in asked_for(lambda trial: _read(url, layout | trial, lit_in), _STAND_INS):
            entry.ask(f"layout.{key}")
        if as_tables:
            return "tables", 0
        with open_particles(url, Layout()) as file:
            return file.code, file.frame.header.redshift or 0

    codes, redshifts = zip(*entry.read_sample(files, look_at), strict=True)
    return " and ".join(sorted(set(codes))), list(redshifts)


def put_snapshot(entry: Entry, pattern: str, first_chunk: str) -> tuple[str, Header]:
    """Ask for what a snapshot does not state. Return its format, and its header."""

    def read(trial: dict[str, Any]) -> None:
        snapshot = Snapshot(pattern, Layout(**trial))
        with open_particles(snapshot.frame.url, snapshot.layout) as file:
            codes.append(file.code)
            stars_facts(file)

    codes = ["HDF5"]
    for key in sorted(asked_for(read, _STAND_INS), key=[*_STAND_INS].index):
        entry.ask(f"layout.{key}")
    with open_particles(first_chunk, Layout()) as file:
        return codes[-1], file.frame.header


def put_rendering(entry: Entry, given: Mapping[str, Any], own_redshifts: Sequence[float], band: str) -> None:
    """Place the galaxies as ``given``, or at their own redshift if that will do, and ask for their light."""
    own = max(own_redshifts)
    if "redshift" in given:
        entry.put("redshift", given["redshift"])
    elif own > FURTHEST_REDSHIFT:
        entry.ask("redshift", f"There is no K-correction, so it must be {FURTHEST_REDSHIFT} or less.")
    elif min(own_redshifts) < NEAREST_REDSHIFT:
        entry.ask("redshift")
    else:
        entry.notes.append(
            f"The galaxies are placed at their own redshift, {own:.3g}. `redshift` moves them."
        )
    if band not in COEFFICIENTS:
        entry.ask("render.populations", f"The built-in ones lack the band {band}.")
    if band not in set(BANDS):
        entry.ask("wavelength_um")


def _put_table(entry: Entry, url: str, band: str) -> bool:
    """Ask for the meaning of a table's columns, and say whether it can be read without that."""
    names = star_columns(url)
    tables = () if url.lower().endswith(".npy") else read_as_stored(url, None, (), set()).tables
    has_light = f"mag_{band}" in names or ("metallicity" in names and set(names) & _AGES)
    if len(tables) > 1:
        entry.ask("layout.table", f"The files hold {', '.join(tables[:30])}.")
    elif HDF5_SUFFIX.search(url):
        entry.put("layout.table", 0)
    if names[:1] == ("column_1",):
        entry.ask("layout.names", f"The tables have {len(names)} columns, and no header.")
    elif not (has_light and set(names) >= _NEEDED):
        entry.ask("layout.columns", f"The tables have {', '.join(names[:60])}.")
    if set(names) >= _NEEDED and len(tables) < 2:
        return True
    entry.ask("layout.length_unit")
    entry.ask("layout.mass_unit")
    return False


def _read(url: str, keys: Mapping[str, Any], band: str | None = None) -> None:
    """Read a galaxy, and with a ``band`` also find its stars' light."""
    layout = Layout(**{key: value for key, value in keys.items() if key in Layout.model_fields})
    stars = read_file(url, layout, gas=False).stars
    if band:
        luminosities(stars, Rendering(), band)
