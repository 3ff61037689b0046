"""What `Reference.score` gives, and how its maps reach the figures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from llrcore.columns import OBSERVED, TWINS
from llrcore.io.frames import stack
from llrcore.model.maps import Maps
from llrcore.reference import SavedReference
from llrcore.report.inputs import Results
from llrjobs.api import display
from llrjobs.pipeline.finished import with_maps


@dataclass(frozen=True, repr=False, eq=False)
class Scored:
    """The scores and maps of some simulated images. Pass it to `Reference.compare` for a verdict."""

    table: pd.DataFrame
    """One row for each image and training seed, as in a run's ``tables/scores``. You may add columns."""
    maps: dict[str, Maps]
    """The maps of each image, by ID."""
    rejects: pd.DataFrame
    """The images that could not be used: their ID is ``source``, beside the ``reason``."""
    findings: pd.DataFrame
    """What the checks found in these images."""
    profiles: pd.DataFrame
    """The mean ``llr_per_pixel`` of each ``id`` in rings at ``radius_arcsec``."""

    def __repr__(self) -> str:
        return display.of_scores(self.table, len(self.rejects), self.findings).text()

    def _repr_html_(self) -> str:
        return display.of_scores(self.table, len(self.rejects), self.findings).html()


def with_own_maps(results: Results, reference: SavedReference, scored: Sequence[Scored]) -> Results:
    """Add the maps of a reference, and of each simulation that has them for all of its images."""
    stored = with_maps(results, reference, [])
    maps: dict[str, dict[str, Maps]] = {}
    profiles = [stored.profiles]
    for one in scored:
        rows = one.table[["dataset", "id"]].astype("str").drop_duplicates()
        profiles.append(rows.merge(one.profiles, on="id"))
        for dataset, name in rows[rows["id"].isin(list(one.maps))].itertuples(index=False):
            maps.setdefault(dataset, {})[name] = one.maps[name]

    def load_maps(dataset: str, ids: Sequence[str]) -> Maps:
        if dataset in (OBSERVED, TWINS) and stored.load_maps:
            return stored.load_maps(dataset, ids)
        return Maps(*map(np.stack, zip(*(vars(maps[dataset][name]).values() for name in ids), strict=True)))

    ids = results.scores.groupby("dataset")["id"]
    lacking = {name for name, own in ids if not set(own.astype("str")) <= set(maps.get(name, ()))}
    lacking -= {OBSERVED, TWINS}
    rings = stack(profiles)
    return replace(
        stored,
        profiles=rings[~rings["dataset"].isin(lacking)],
        load_maps=load_maps,
        without_maps=frozenset(lacking),
    )
