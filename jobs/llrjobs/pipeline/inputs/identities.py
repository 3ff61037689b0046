"""The IDs of a simulation's images and galaxies, across its snapshots and across its suite."""

from collections.abc import Iterator

import pandas as pd

from llrcore.findings import Finding
from llrcore.simulations.sources import id_prefix
from llrjobs.study.settings import SimulationEntry


def identified(
    files: pd.DataFrame, listed: pd.Series | None, dataset: str, entry: SimulationEntry, snapshot: str
) -> pd.DataFrame:
    """Give one snapshot's images their final IDs. ``listed`` is any ``galaxy_id`` of their catalogue.

    A galaxy whose cell is blank there has no counterpart: its own number may be another galaxy's elsewhere.
    """
    own, prefix = files["galaxy_id"], id_prefix(snapshot)
    galaxy = own if listed is None else listed.fillna(own)
    if entry.suite and listed is not None:
        files = files.assign(draw_id=prefix + _renamed(files["id"], own, galaxy))
    if not entry.same_galaxies:
        galaxy = prefix + galaxy
    if listed is not None and (entry.suite or entry.same_galaxies):
        galaxy = galaxy.where(listed.notna(), f"{dataset}/{prefix}" + own)
    files = files.assign(id=prefix + files["id"], galaxy_id=galaxy)
    return files.assign(snapshot=snapshot) if snapshot else files


def unanswered_snapshots(dataset: str, entry: SimulationEntry, files: pd.DataFrame) -> Iterator[Finding]:
    """Ask whether an ID that several snapshots have is one galaxy, which would otherwise count as many."""
    if len(entry.snapshots) < 2 or entry.same_galaxies:
        return
    own = files["galaxy_id"].drop_duplicates().str.partition("/")[2]
    if entry.same_galaxies is None and len(again := own[own.duplicated()]):
        message = (
            f"{dataset}: {again.nunique():,} IDs, such as {again.iloc[0]}, are in several of its snapshots. "
            "Set `same_galaxies: true` if an ID means one galaxy in all of them, or else `false`."
        )
        yield Finding(dataset, "same_or_other_galaxies", "blocking", message)
    else:
        message = (
            f"{dataset}: the galaxies of its snapshots count as independent. If they are the same ones at "
            "other times, its errors are too small: give each a `galaxy_id`, and set `same_galaxies: true`."
        )
        yield Finding(dataset, "independent_snapshots", "note", message)


def _renamed(ids: pd.Series, own: pd.Series, shared: pd.Series) -> pd.Series:
    """Return image IDs with the suite's name for the galaxy in place of the file's: 52-v0 becomes 17-v0."""
    rows = zip(ids, own, shared, strict=True)
    names = [f"-{name}-".replace(f"-{old}-", f"-{new}-", 1)[1:-1] for name, old, new in rows]
    renamed = pd.Series(names, ids.index, "str").loc[ids.sort_values().index]
    view = renamed.groupby(renamed).cumcount()
    return renamed.where(view == 0, renamed + "#" + view.astype("str"))
