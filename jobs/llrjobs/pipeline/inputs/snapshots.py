"""The galaxies that a catalogue chooses from a whole box, and the rows that hold each."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from llrcore.catalogs import subfind
from llrcore.catalogs.load import load_catalog
from llrcore.catalogs.settings import GroupCatalog
from llrcore.catalogs.stages import Catalog
from llrcore.columns import BOX_POSITION
from llrcore.errors import InputError
from llrcore.io.gadget.files import HDF5_SUFFIX, DamagedHdf5Error
from llrcore.simulations.particles.frame import Frame
from llrcore.simulations.particles.hdf5 import GAS, STARS, open_particles
from llrcore.simulations.particles.layout import Layout
from llrcore.simulations.particles.reading import Place
from llrcore.simulations.particles.snapshot import Snapshot
from llrcore.simulations.particles.sources import SnapshotGalaxies
from llrjobs.study.settings import SourceEntry, Study

RADIUS_KPC = 50.0
"""Beyond the corners of an SDSS cutout at a redshift of 0.05."""


def in_snapshot(entry: SourceEntry, study: Study) -> tuple[SnapshotGalaxies, Catalog]:
    """Return the galaxies of an entry's `snapshot` that pass its flags and cuts, and its catalogue."""
    source = entry.source(study.survey, study.seed)
    if not isinstance(source, SnapshotGalaxies):
        raise TypeError("The entry has no `snapshot`.")
    snapshot, catalog = Snapshot(source.pattern, source.layout), load_catalog(entry)
    _require_same_redshift(entry, snapshot.frame)
    rows, gas = catalog.rows, source.rendering.needs_gas
    if gas and not any(snapshot.rows[GAS]):
        raise InputError(f"{source.pattern} holds no gas ({GAS}), which `dust: resolved` needs.")
    if isinstance(entry.catalog, GroupCatalog) and entry.radius_kpc is None:
        places = _subhalos(snapshot, entry.catalog.files, rows["id"], gas=gas)
    else:
        centres = rows.reindex(columns=list(BOX_POSITION))
        if (unplaced := centres.isna().any(axis=1)).any():
            raise InputError(
                f"{entry.catalog_name} gives no centre for the ID {rows['id'][unplaced].iloc[0]}. Name its "
                f"comoving position under `columns`, as {', '.join(BOX_POSITION)}."
            )
        places = snapshot.around(centres.to_numpy(), entry.radius_kpc or RADIUS_KPC, gas=gas)
    return replace(source, files=snapshot.files, places=dict(zip(rows["id"], places, strict=True))), catalog


def require_own_catalog(entry: SourceEntry, url: str) -> None:
    """Refuse a group catalogue of another snapshot than that of one galaxy's file."""
    if isinstance(entry.catalog, GroupCatalog) and HDF5_SUFFIX.search(url):
        with suppress(DamagedHdf5Error), open_particles(url, entry.layout or Layout()) as file:
            if file.frame.header.redshift is not None:  # a table states none
                _require_same_redshift(entry, file.frame)


def _require_same_redshift(entry: SourceEntry, frame: Frame) -> None:
    """A subhalo's ID means another galaxy in every other snapshot."""
    if isinstance(entry.catalog, GroupCatalog):
        theirs = subfind.read_fields(entry.catalog.files, (), subfind.STARS)[1].redshift
        if theirs is not None and abs(frame.known_redshift - theirs) > 1e-4:
            raise InputError(
                f"{entry.catalog.files} is of redshift {theirs:.4f}, but {frame.url} is of "
                f"{frame.known_redshift:.4f}. Give the snapshot's own catalogue."
            )


def _subhalos(snapshot: Snapshot, pattern: str, ids: pd.Series, *, gas: bool) -> list[Place]:
    """Subfind's centres are in the snapshot's own unit."""
    chosen, runs = ids.astype("int64").to_numpy(), {}
    for kind, number in {STARS: subfind.STARS, **({GAS: subfind.GAS} if gas else {})}.items():
        members = subfind.read_members(pattern, number, sum(snapshot.rows[kind]))
        runs[kind] = snapshot.runs(kind, members.first[chosen], members.length[chosen])
    return snapshot.places(
        members.centre[chosen].astype("float64") * snapshot.kpc, runs[STARS], runs.get(GAS)
    )
